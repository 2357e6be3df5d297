//! Finds the machine that a function is compiled for.

use std::collections::HashMap;

use matforge_llvm::{Cpu, Function};
use matforge_loops::{Features, Machine};

/// The machine of each function of one module. Remembers what it has looked up.
#[derive(Default)]
pub struct Machines(HashMap<[String; 4], Machine>);

struct Description {
    architecture: &'static str,
    cpu: Cpu,
    tuned_for: String,
}

impl Features for Description {
    fn has(&self, architecture: &str, feature: &str) -> bool {
        self.architecture == architecture && self.cpu.has(feature)
    }

    fn tuned_for(&self) -> &str {
        &self.tuned_for
    }
}

impl Machines {
    /// The machine that a function's own attributes describe.
    pub fn of(&mut self, function: Function) -> Machine {
        if function.has_attribute("noimplicitfloat") {
            return Machine::PORTABLE;
        }
        let keys = ["target-cpu", "target-features", "tune-cpu", "prefer-vector-width"];
        let attributes = keys.map(|key| function.attribute(key).unwrap_or_default());
        let select = |attributes: &[String; 4]| {
            select(&function.module().triple(), attributes).unwrap_or(Machine::PORTABLE)
        };
        *self.0.entry(attributes).or_insert_with_key(select)
    }
}

fn select(triple: &str, [name, features, tuned_for, width]: &[String; 4]) -> Option<Machine> {
    let (architecture, baseline) = match triple.split('-').next()? {
        "x86_64" | "x86_64h" | "amd64" => ("x86_64", "x86-64"),
        "aarch64" | "arm64" | "arm64e" => ("aarch64", "generic"),
        _ => return None,
    };
    let name = if name.is_empty() || name == "generic" { baseline } else { name };
    let tuned_for = if tuned_for.is_empty() { name } else { tuned_for }.to_owned();
    let description = Description { architecture, cpu: Cpu::new(triple, name, features)?, tuned_for };
    Some(Machine::select(&description, width.parse().map_or(usize::MAX, |bits: usize| bits / 8)))
}

/// Stops LLVM from splitting the machine's widest vectors, as it would on Intel CPUs.
pub fn allow_full_width(function: Function, machine: Machine) {
    const KEY: &str = "min-legal-vector-width";
    let bits = machine.vector_bytes * 8;
    // Without the attribute every width is legal.
    if bits > 256
        && function
            .attribute(KEY)
            .and_then(|value| value.parse().ok())
            .is_some_and(|legal: usize| legal < bits)
    {
        function.set_attribute(KEY, Some(&bits.to_string()));
    }
}
