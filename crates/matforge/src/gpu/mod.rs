//! Functions that are compiled for a GPU, and the calls that a host makes to run them.

mod card;
mod simulate;
#[cfg(test)]
mod tests;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use itertools::Itertools;
use matforge_cuda::{Argument, TensorMap};
use matforge_gpu::{Built, Call, Formula, Gpu, KernelArgument, Program};
use matforge_runtime::{CallError, Input, Output, Signature};

pub use card::{DeviceCall, LoadedKernel};
pub use matforge_cuda::{Card, Error as CardError, Stream};

use crate::{Compiler, Error, Function, Result};

/// A function that is compiled for a GPU. Clones share its code.
#[derive(Clone)]
pub struct GpuKernel {
    signature: Arc<Signature>,
    gpu: Gpu,
    built: Arc<Built>,
}

/// A launch whose formulas have been worked out.
struct Launch {
    /// Its place among the program's launches.
    number: usize,
    groups: u32,
    arguments: Vec<Argument>,
}

impl Compiler {
    /// Whether the target is a GPU, for [`Compiler::compile_for_gpu`].
    pub fn targets_gpu(&self) -> bool {
        self.gpu().is_some()
    }

    fn gpu(&self) -> Option<Gpu> {
        Gpu::named(self.target.as_deref()?)
    }

    /// Compiles a function for the GPU that [`Compiler::target`] names. It needs no card.
    pub fn compile_for_gpu(&self, function: &Function) -> Result<GpuKernel> {
        let gpu = self.gpu().ok_or_else(|| {
            let (target, known) =
                (self.target.as_deref().unwrap_or("native"), Gpu::ALL.map(|gpu| gpu.name).join(", "));
            Error::invalid(format!("the target must be a GPU ({known}), not '{target}'"))
        })?;
        let built =
            catch_unwind(AssertUnwindSafe(|| matforge_gpu::build(std::slice::from_ref(&function.0), gpu)))
                .map_err(|_| Error::internal(format!("compiling `{}` panicked", function.0.name)))??;
        Ok(GpuKernel { signature: function.signature().into(), gpu, built: built.into() })
    }
}

impl GpuKernel {
    /// What it takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    fn program(&self) -> &Program {
        &self.built.programs[0]
    }

    /// Runs the kernel in the simulator, as [`Kernel::call`](crate::Kernel::call) would on the CPU.
    pub fn simulate(&self, inputs: &[&dyn Input], results: &mut [&mut dyn Output]) -> Result<()> {
        let inputs = inputs.iter().map(|input| input.as_input());
        simulate::run(
            self,
            self.signature.stage(inputs, results.iter_mut().map(|result| result.as_output()), true)?,
        )
    }

    /// The size of the workspace, unless a call with these arguments must be refused.
    fn check(&self, words: &[u64], processors: u64) -> Result<usize> {
        let (program, call) = (self.program(), Call { arguments: words, workspace: 0, processors });
        if let Some((_, status)) = program.failures.iter().find(|(formula, _)| formula.evaluate(call) != 0) {
            CallError::check(*status as u64)?;
        }
        Ok(program.workspace_bytes.evaluate(call).try_into().map_err(|_| CallError::OutOfMemory)?)
    }

    fn launches(&self, call: Call) -> Result<Vec<Launch>> {
        let all = |formulas: &[Formula]| formulas.iter().map(|formula| formula.evaluate(call)).collect_vec();
        let argument = |argument: &KernelArgument| match argument {
            KernelArgument::Computed(formula) => Argument::Word(formula.evaluate(call)),
            KernelArgument::Scalar(position) => Argument::Word(call.arguments[*position]),
            KernelArgument::TensorMap(map) => Argument::TensorMap(TensorMap {
                address: map.address.evaluate(call),
                element_bytes: map.element_bytes,
                sizes: all(&map.sizes),
                strides: all(&map.strides),
                tile: map.tile.iter().map(|&size| size as u32).collect(),
            }),
        };
        let mut launches = Vec::new();
        for (number, launch) in self.program().launches.iter().enumerate() {
            let groups = launch.groups.evaluate(call).try_into();
            let groups = groups.map_err(|_| CallError::Shape("a size is too large".to_owned()))?;
            if groups > 0 {
                launches.push(Launch {
                    number,
                    groups,
                    arguments: launch.arguments.iter().map(argument).collect(),
                });
            }
        }
        Ok(launches)
    }
}

impl fmt::Debug for GpuKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GpuKernel({} for {})", self.signature, self.gpu.name)
    }
}
