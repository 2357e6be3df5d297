//! Executes a GPU kernel's LLVM IR lane by lane.
//!
//! The IR is decoded once into scalar steps. Each thread then runs until it needs its wave or its group, so the
//! order of execution is fixed. Faults do not depend on that order: every byte of memory remembers who touched it
//! and when, and an access that no barrier orders after a conflicting one is a race.
//!
//! Poison and uninitialised memory spread through arithmetic, and are a fault once they reach a branch, an address
//! or global memory.
//!
//! The crate knows nothing of the code generator. It states the fragment layouts itself, so that a mistake in
//! either place gives wrong results.

mod code;
mod decode;
mod memory;
mod number;
mod order;
mod run;

use matforge_ir::{Error, Result};
use matforge_llvm::inkwell::context::Context;

pub use matforge_cuda::TensorMap;
pub use memory::Memory;

/// How many threads run a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Groups along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a group along x, y and z.
    pub block: [u32; 3],
    /// The size of dynamic shared memory.
    pub shared_bytes: usize,
}

/// Runs the function `kernel` of a module for amdgcn or nvptx64, given the bits of each argument.
///
/// A fault is [`Error::Invalid`], and names the thread and the instruction.
pub fn launch(ir: &str, kernel: &str, launch: &Launch, arguments: &[u64], memory: &mut Memory) -> Result<()> {
    let context = Context::create();
    let module = matforge_llvm::parse(&context, ir.as_bytes(), kernel).map_err(Error::Invalid)?;
    let function = matforge_llvm::Module::from(&module)
        .functions()
        .into_iter()
        .find(|function| function.0.name() == kernel && function.blocks().next().is_some())
        .ok_or_else(|| Error::Invalid(format!("the module defines no kernel `{kernel}`")))?;
    let code = decode::decode(function, launch, arguments, memory)?;
    run::run(&code, launch, memory).map_err(|fault| Error::Invalid(format!("in kernel `{kernel}`, {fault}")))
}
