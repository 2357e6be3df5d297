//! Finds the triple and the CPU that a user's words name.

use matforge_ir::{Error, Result};
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_llvm::inkwell::targets::{TargetMachine, TargetTriple};
use matforge_llvm::{Cpu, initialize_targets};

/// Where a CPU's name is looked up when neither the module's triple nor the host's knows it.
const OTHER_TRIPLES: [&str; 5] = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "amdgcn-amd-amdhsa",
    "nvptx64-nvidia-cuda",
    "riscv64-unknown-linux-gnu",
];

/// A target as a user gives it. The default is every CPU of the host's architecture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetSpec {
    /// `native`, or an LLVM CPU name such as `x86-64-v3`.
    pub cpu: Option<String>,
    /// The target triple, where the CPU's name does not settle it.
    pub triple: Option<String>,
}

/// A target that LLVM knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Its triple.
    pub triple: String,
    /// LLVM's name for the CPU; empty for the triple's baseline.
    pub cpu: String,
    /// The features that are added to or removed from those of the CPU.
    pub features: String,
}

impl TargetSpec {
    /// The CPU that this program runs on.
    pub fn native() -> Self {
        Self { cpu: Some("native".to_owned()), triple: None }
    }

    /// Looks the target up.
    pub fn resolve(&self) -> Result<Target> {
        self.resolve_near("")
    }

    /// Replaces a module's target. With neither a CPU nor a triple it keeps its own, or takes the host's triple.
    pub fn retarget(&self, module: &Module) -> Result<()> {
        initialize_targets();
        let handle = matforge_llvm::Module::from(module);
        let own = handle.triple();
        if *self == Self::default() && !own.is_empty() {
            return Ok(());
        }
        let target = self.resolve_near(&own)?;
        if target.triple != own {
            target.describe_in(module)?;
        }
        if self.cpu.is_some() || target.triple != own && !own.is_empty() {
            let attributes =
                [("target-cpu", &*target.cpu), ("target-features", &target.features), ("tune-cpu", "")];
            for function in
                handle.functions().into_iter().filter(|function| function.blocks().next().is_some())
            {
                for (key, value) in attributes {
                    function.set_attribute(key, Some(value).filter(|value| !value.is_empty()));
                }
            }
        }
        Ok(())
    }

    /// Tries the triple `own` first, unless the user gave one.
    fn resolve_near(&self, own: &str) -> Result<Target> {
        initialize_targets();
        let (cpu, features) = match self.cpu.as_deref() {
            Some("native") => (
                TargetMachine::get_host_cpu_name().to_string(),
                TargetMachine::get_host_cpu_features().to_string(),
            ),
            name => (name.unwrap_or_default().to_owned(), String::new()),
        };
        let host = host_triple();
        let candidates = match self.triple.as_deref() {
            Some(triple) => vec![triple],
            None => [own, &host].into_iter().chain(OTHER_TRIPLES).collect(),
        };
        if let Some(triple) = candidates.into_iter().find(|triple| has_cpu(triple, &cpu, &features)) {
            return Ok(Target { triple: triple.to_owned(), cpu, features });
        }
        Err(Error::Invalid(match &self.triple {
            Some(triple) if !has_cpu(triple, "", "") => format!("LLVM knows no target triple '{triple}'"),
            Some(triple) => format!(
                "LLVM knows no CPU '{cpu}' for {triple}; `llc-22 -mtriple={triple} -mcpu=help` lists them"
            ),
            None => format!(
                "unknown target '{cpu}'; give native, an LLVM CPU name such as x86-64-v3, or --triple as well"
            ),
        }))
    }
}

impl Target {
    /// An empty module with this target's triple and data layout.
    pub fn new_module<'a>(&self, context: &'a Context) -> Result<Module<'a>> {
        let module = context.create_module("matforge");
        self.describe_in(&module)?;
        Ok(module)
    }

    /// LLVM's generator of position-independent code for this target.
    pub fn machine(&self) -> Result<TargetMachine> {
        let machine = matforge_llvm::machine(&self.triple, &self.cpu, &self.features);
        machine.ok_or_else(|| Error::Unsupported(format!("LLVM cannot generate code for {}", self.triple)))
    }

    fn describe_in(&self, module: &Module) -> Result<()> {
        module.set_data_layout(&self.machine()?.get_target_data().get_data_layout());
        module.set_triple(&TargetTriple::create(&self.triple));
        Ok(())
    }
}

/// The first part of a triple, in one spelling.
pub(crate) fn architecture(triple: &str) -> &str {
    match triple.split('-').next().unwrap_or_default() {
        "amd64" | "x86_64h" => "x86_64",
        "arm64" | "arm64e" => "aarch64",
        other => other,
    }
}

pub(crate) fn host_triple() -> String {
    TargetMachine::get_default_triple().as_str().to_string_lossy().into_owned()
}

fn has_cpu(triple: &str, name: &str, features: &str) -> bool {
    // LLVM lists 32-bit CPUs under x86-64 too, and aborts when asked to compile for one.
    let needs_64_bits = architecture(triple) == "x86_64" && !name.is_empty();
    Cpu::new(triple, name, features).is_some_and(|cpu| !needs_64_bits || cpu.has("64bit"))
}
