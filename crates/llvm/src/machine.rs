//! LLVM's code generators.

use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};

/// Registers every target that LLVM was built with.
pub fn initialize_targets() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| Target::initialize_all(&InitializationConfig::default()));
}

/// The generator of position-independent code for a target, if LLVM has one.
pub fn machine(triple: &str, cpu: &str, features: &str) -> Option<TargetMachine> {
    initialize_targets();
    let (triple, level) = (TargetTriple::create(triple), OptimizationLevel::Default);
    let target = Target::from_triple(&triple).ok()?;
    target.create_target_machine(&triple, cpu, features, level, RelocMode::PIC, CodeModel::Default)
}
