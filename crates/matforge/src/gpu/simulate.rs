//! Runs a program's launches in the simulator.

use itertools::Itertools;
use matforge_cuda::Argument;
use matforge_gpu::{Call, WORKSPACE_ALIGNMENT};
use matforge_runtime::Staged;
use matforge_simulate::{Launch, Memory};

use super::GpuKernel;
use crate::{Error, Result};

/// So few that small problems make a group take several tiles in turn.
const PROCESSORS: u64 = 3;
/// The simulator keeps some twenty bytes of history for each byte that can be written.
const MOST_WRITABLE_BYTES: usize = 1 << 27;

pub fn run(kernel: &GpuKernel, Staged { mut words, mut blocks }: Staged) -> Result<()> {
    let mut memory = Memory::default();
    let check_size = |bytes: usize| match bytes {
        ..=MOST_WRITABLE_BYTES => Ok(()),
        _ => Err(Error::invalid(format!(
            "the simulator holds {MOST_WRITABLE_BYTES} bytes of results and temporaries, not {bytes}"
        ))),
    };
    let result_bytes = blocks.iter().filter(|block| block.is_result()).map(|block| block.bytes().len()).sum();
    check_size(result_bytes)?;
    let mut starts = Vec::new();
    for block in &blocks {
        starts.push(match block.is_result() {
            true => memory.output(&block.name, block.bytes().len(), block.alignment),
            false => memory.input(&block.name, block.bytes(), block.alignment),
        });
        words[block.position] += starts[starts.len() - 1];
    }
    let workspace_bytes = kernel.check(&words, PROCESSORS)?;
    check_size(workspace_bytes.saturating_add(result_bytes))?;
    let workspace = memory.output("workspace", workspace_bytes, WORKSPACE_ALIGNMENT);
    for launch in kernel.launches(Call { arguments: &words, workspace, processors: PROCESSORS })? {
        let word = |argument| match argument {
            Argument::Word(word) => Ok(word),
            Argument::TensorMap(map) => memory.tensor_map(map),
        };
        let arguments: Vec<_> = launch.arguments.into_iter().map(word).try_collect()?;
        let own = &kernel.program().launches[launch.number];
        let shape = Launch {
            grid: [launch.groups, 1, 1],
            block: [own.threads as u32, 1, 1],
            shared_bytes: own.shared_bytes,
        };
        matforge_simulate::launch(&kernel.built.ir, &own.kernel, &shape, &arguments, &mut memory)?;
    }
    for (block, start) in blocks.iter_mut().zip(starts).filter(|(block, _)| block.is_result()) {
        block.deliver(memory.read(start, block.bytes())?)?;
    }
    Ok(())
}
