//! The most arithmetic that one core can do.

use anyhow::Result;
use matforge::Compiler;

use crate::workload::Element;

/// What compilers assume when no CPU is named.
const BASELINE: &str = if cfg!(target_arch = "x86_64") { "x86-64" } else { "generic" };

/// In GFLOP/s, with the widest vectors of the CPU that the flags name.
pub struct Peak {
    pub f32: f64,
    pub f64: f64,
}

impl Peak {
    pub fn measure(flags: &str) -> Result<Self> {
        // On Arm, -march names a version of the architecture, and -mcpu a CPU.
        let named = flags
            .split_whitespace()
            .filter_map(|flag| flag.strip_prefix("-march=").or(flag.strip_prefix("-mcpu=")));
        let compiler =
            Compiler::new().target(named.rev().find(|name| !name.starts_with("armv")).unwrap_or(BASELINE));
        let peak = |element| matforge::measure::peak(&compiler, element).map(|rate| rate / 1e9);
        Ok(Self { f32: peak(matforge::Element::F32)?, f64: peak(matforge::Element::F64)? })
    }

    pub fn of(&self, element: Element) -> Option<f64> {
        match element {
            Element::F32 => Some(self.f32),
            Element::F64 => Some(self.f64),
            Element::I32 => None,
        }
    }
}
