//! Parses, retargets and prints LLVM modules.

use anyhow::{Context as _, Result, anyhow, bail};
use matforge_llvm::Cpu;
use matforge_llvm::inkwell::OptimizationLevel;
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_llvm::inkwell::targets::{
    CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};

/// Where a CPU's name is looked up when neither the module's triple nor the host's knows it.
const OTHER_TRIPLES: [&str; 5] = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "amdgcn-amd-amdhsa",
    "nvptx64-nvidia-cuda",
    "riscv64-unknown-linux-gnu",
];

/// Parses and verifies text or bitcode.
pub fn parse<'a>(context: &'a Context, bytes: &[u8], name: &str) -> Result<Module<'a>> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    matforge_llvm::parse(context, bytes, name).map_err(|message| anyhow!("{}", message.trim_end()))
}

pub fn serialize(module: &Module, as_bitcode: bool) -> Vec<u8> {
    if as_bitcode {
        module.write_bitcode_to_memory().as_slice().to_vec()
    } else {
        module.print_to_string().to_bytes().to_vec()
    }
}

/// Replaces the module's target. With neither a CPU nor a triple it keeps its own, or takes the host's triple.
pub fn retarget(module: &Module, cpu: Option<&str>, triple: Option<&str>) -> Result<()> {
    Target::initialize_all(&InitializationConfig::default());
    let handle = matforge_llvm::Module::from(module);
    let (own, host) =
        (handle.triple(), TargetMachine::get_default_triple().as_str().to_string_lossy().into_owned());
    if cpu.is_none() && triple.is_none() && !own.is_empty() {
        return Ok(());
    }
    let (name, features) = match cpu {
        Some("native") => (
            TargetMachine::get_host_cpu_name().to_string(),
            TargetMachine::get_host_cpu_features().to_string(),
        ),
        _ => (cpu.unwrap_or_default().to_owned(), String::new()),
    };
    let candidates = match triple {
        Some(triple) => vec![triple],
        None => [own.as_str(), &host].into_iter().chain(OTHER_TRIPLES).collect(),
    };
    let Some(chosen) = candidates.into_iter().find(|triple| Cpu::new(triple, &name, "").is_some()) else {
        match triple {
            Some(triple) if Cpu::new(triple, "", "").is_none() => {
                bail!("LLVM knows no target triple '{triple}'")
            }
            Some(triple) => bail!(
                "LLVM knows no CPU '{name}' for {triple}; `llc-22 -mtriple={triple} -mcpu=help` lists them"
            ),
            None => bail!(
                "unknown target '{name}'; give native, an LLVM CPU name such as x86-64-v3, or --triple as well"
            ),
        }
    };
    if chosen != own {
        let triple = TargetTriple::create(chosen);
        let target =
            Target::from_triple(&triple).map_err(|message| anyhow!("{}", message.to_string_lossy()))?;
        let machine = target
            .create_target_machine(
                &triple,
                &name,
                &features,
                OptimizationLevel::Default,
                RelocMode::PIC,
                CodeModel::Default,
            )
            .with_context(|| format!("LLVM cannot generate code for {chosen}"))?;
        module.set_triple(&triple);
        module.set_data_layout(&machine.get_target_data().get_data_layout());
    }
    if cpu.is_some() || chosen != own && !own.is_empty() {
        for function in handle.functions().into_iter().filter(|function| function.blocks().next().is_some()) {
            for (key, value) in
                [("target-cpu", name.as_str()), ("target-features", &features), ("tune-cpu", "")]
            {
                function.set_attribute(key, Some(value).filter(|value| !value.is_empty()));
            }
        }
    }
    Ok(())
}
