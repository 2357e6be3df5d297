//! Runs a program's launches on an NVIDIA card.

#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use itertools::Itertools;

use matforge_cuda::{Buffer, Card, Function, Stream};
use matforge_gpu::{Call, Family, Vendor, WORKSPACE_ALIGNMENT};
use matforge_runtime::{Block, Input, Output, Signature, Staged, View, ViewMut};

use super::GpuKernel;
use crate::{Error, Result};

/// Long beside the wait for the card at its end.
const ROUND: Duration = Duration::from_millis(20);
const ROUNDS: usize = 10;

/// A [`GpuKernel`] that is ready to run on one card.
pub struct LoadedKernel {
    kernel: GpuKernel,
    card: Card,
    processors: u64,
    /// One for each launch of the program.
    functions: Vec<Function>,
}

/// A call on arrays in a card's memory, whose shapes have been checked.
pub struct DeviceCall<'a> {
    loaded: &'a LoadedKernel,
    words: Vec<u64>,
    workspace_bytes: usize,
}

/// A call on copies of the host's arrays.
struct Uploaded<'a> {
    call: DeviceCall<'a>,
    arrays: Vec<(Block<'a>, Buffer)>,
    workspace: Buffer,
}

impl GpuKernel {
    /// Has NVIDIA's driver compile the kernel for the card of this number.
    pub fn load(&self, card: u16) -> Result<LoadedKernel> {
        let gpu = self.gpu;
        if gpu.vendor() == Vendor::Amd {
            let advice = "simulate it, or compile it with a header and launch it through HIP";
            return Err(Error::invalid(format!(
                "matforge cannot launch code for {} itself; {advice}",
                gpu.name
            )));
        }
        let card = Card::open(card)?;
        // Code with `wgmma` runs on Hopper alone.
        let capability = card.capability()?;
        if capability < 80 || gpu.family == Family::Hopper && capability != 90 {
            let advice = if capability < 80 { "matforge needs 8.0 or more" } else { "compile for sm_80" };
            let (name, major, minor) = (card.name()?, capability / 10, capability % 10);
            let problem = format!(
                "code for {} does not run on {name}, of compute capability {major}.{minor}",
                gpu.name
            );
            return Err(Error::invalid(format!("{problem}; {advice}")));
        }
        let module = card.load(&self.built.code)?;
        let launches = self.program().launches.iter();
        let functions =
            launches.map(|own| module.function(&own.kernel, own.threads as u32, own.shared_bytes as u32));
        Ok(LoadedKernel {
            kernel: self.clone(),
            card,
            processors: card.processors()?.into(),
            functions: functions.try_collect()?,
        })
    }
}

impl LoadedKernel {
    /// What it takes and gives.
    pub fn signature(&self) -> &Signature {
        self.kernel.signature()
    }

    /// Checks the shapes and strides of arrays in the card's memory, which [`View::from_raw`] describes. Scalar inputs
    /// are in the host's memory, and are read now.
    pub fn bind<'a>(
        &self,
        inputs: impl IntoIterator<Item = View<'a>>,
        results: impl IntoIterator<Item = ViewMut<'a>>,
    ) -> Result<DeviceCall<'_>> {
        self.call_with(self.signature().words(inputs, results)?)
    }

    fn call_with(&self, words: Vec<u64>) -> Result<DeviceCall<'_>> {
        Ok(DeviceCall { loaded: self, workspace_bytes: self.kernel.check(&words, self.processors)?, words })
    }

    /// Copies the host's arrays to the card, runs the kernel, and copies the results back.
    pub fn call(&self, inputs: &[&dyn Input], results: &mut [&mut dyn Output]) -> Result<()> {
        let mut uploaded = self.upload(inputs, results)?;
        uploaded.run(1)?;
        for (block, buffer) in uploaded.arrays.iter_mut().filter(|(block, _)| block.is_result()) {
            block.deliver(&buffer.download()?)?;
        }
        Ok(())
    }

    /// The seconds that one run takes on the card, without the copies, in the best of several rounds. The results are
    /// not written.
    pub fn best_time(&self, inputs: &[&dyn Input], results: &mut [&mut dyn Output]) -> Result<f64> {
        let uploaded = self.upload(inputs, results)?;
        let (mut best, mut runs) = (f64::INFINITY, 1);
        for _ in 0..ROUNDS {
            let start = Instant::now();
            uploaded.run(runs)?;
            best = best.min(start.elapsed().as_secs_f64() / f64::from(runs));
            runs = (ROUND.as_secs_f64() / best.max(1e-7)).ceil() as u32;
        }
        Ok(best)
    }

    fn upload<'a>(
        &'a self,
        inputs: &'a [&dyn Input],
        results: &'a mut [&mut dyn Output],
    ) -> Result<Uploaded<'a>> {
        let (inputs, results) = (
            inputs.iter().map(|input| input.as_input()),
            results.iter_mut().map(|result| result.as_output()),
        );
        let Staged { mut words, blocks } = self.signature().stage(inputs, results, false)?;
        let mut arrays = Vec::new();
        for block in blocks {
            let buffer = match block.is_result() {
                true => self.card.allocate(block.bytes().len())?,
                false => self.card.upload(block.bytes())?,
            };
            words[block.position] += buffer.address();
            arrays.push((block, buffer));
        }
        let call = self.call_with(words)?;
        Ok(Uploaded { workspace: self.card.allocate(call.workspace_bytes)?, call, arrays })
    }
}

impl Uploaded<'_> {
    fn run(&self, times: u32) -> Result<()> {
        // SAFETY: each array and the workspace has a buffer of its own, which outlives the wait.
        let queued = (0..times)
            .try_for_each(|_| unsafe { self.call.launch(self.workspace.address(), Stream::default()) });
        let finished = self.call.loaded.card.synchronize();
        queued.and(finished.map_err(Error::from))
    }
}

impl DeviceCall<'_> {
    /// The card's memory that the call needs for temporaries.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// Queues the call on a stream of the card's primary context, and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// The arrays, and [`DeviceCall::workspace_bytes`] at `workspace`, must be in the card's memory and stay valid
    /// until the call has run. A result may overlap inputs, but not another result, and nothing the workspace.
    pub unsafe fn launch(&self, workspace: u64, stream: Stream) -> Result<()> {
        let LoadedKernel { kernel, processors, functions, .. } = self.loaded;
        if !workspace.is_multiple_of(WORKSPACE_ALIGNMENT as u64) {
            return Err(Error::invalid(format!(
                "the workspace must start at a multiple of {WORKSPACE_ALIGNMENT}"
            )));
        }
        for launch in kernel.launches(Call { arguments: &self.words, workspace, processors: *processors })? {
            // SAFETY: the arguments are the program's own, and the caller vouches for their memory.
            unsafe { functions[launch.number].launch(launch.groups, &launch.arguments, stream) }?;
        }
        Ok(())
    }
}
