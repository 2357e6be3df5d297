//! LLVM's code generators.

use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};

/// Registers every target that LLVM was built with.
pub fn initialize_targets() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let all = InitializationConfig::default();
        #[cfg(not(feature = "static"))]
        Target::initialize_all(&all);
        // A program that carries its own LLVM runs its code itself, so it leaves out other CPUs.
        #[cfg(feature = "static")]
        {
            #[cfg(target_arch = "x86_64")]
            Target::initialize_x86(&all);
            #[cfg(target_arch = "aarch64")]
            Target::initialize_aarch64(&all);
            Target::initialize_amd_gpu(&all);
            Target::initialize_nvptx(&all);
        }
    });
}

/// The generator of position-independent code for a target, if LLVM has one.
pub fn machine(triple: &str, cpu: &str, features: &str) -> Option<TargetMachine> {
    initialize_targets();
    let (triple, level) = (TargetTriple::create(triple), OptimizationLevel::Default);
    let target = Target::from_triple(&triple).ok()?;
    target.create_target_machine(&triple, cpu, features, level, RelocMode::PIC, CodeModel::Default)
}
