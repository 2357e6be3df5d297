//! Plans a function, and adds its kernels to a module.

use itertools::Itertools;
use matforge_compile::{Aliasing, Argument, Status, arguments, signature, sizes_that_must_not_be_zero};
use matforge_ir::{Element, Error, Failure, Function, Graph, Kind, Result};
use matforge_llvm::Module;
use matforge_plan::{ExpressionReport, FunctionReport, buffer_name, stages_for_gpu};

use crate::kernel::Kernel;
use crate::memory::Memory;
use crate::steps::{Step, steps};
use crate::{Formula, Gpu, Launch, Program, batch, plain};

/// No device has more memory, and sizes below this cannot wrap round.
const MAX_WORKSPACE_BYTES: usize = 1 << 46;
/// HIP counts the threads of a launch in 32 bits.
const MAX_THREADS: usize = u32::MAX as usize;

/// Adds the kernels of `function` to the module.
pub fn define(module: Module, function: &Function, gpu: Gpu) -> Result<(Program, FunctionReport)> {
    let staged = stages_for_gpu(&supported(&function.graph)?, &signature(function, Aliasing::None))?;
    let mut memory = Memory::new(function, &staged.buffers);
    let mut steps = steps(&staged.stages, &memory.arrays, gpu)?;
    memory.place_temporaries(&steps);
    let (planned, mut conditions) = (steps.len(), vec![Formula::from(1); steps.len()]);
    for (copy, is_taken) in memory.add_detours(&steps) {
        steps.push(Step::Plain(copy));
        conditions.push(is_taken);
    }

    let names = function.inputs.iter().map(|input| input.name.clone()).collect_vec();
    let (mut launches, mut lines, mut failures) = (Vec::<Launch>::new(), vec![], size_failures(function));
    for (number, (step, mut condition)) in steps.iter().zip(conditions).enumerate() {
        let is_kept = |buffer| memory.is_kept(buffer, &steps, number);
        // The copy of a detour is too rare to deserve two versions.
        for is_hopeful in [true, false].into_iter().skip(usize::from(number >= planned)) {
            let kernel = Kernel::new(module, gpu, &memory.arrays, is_hopeful);
            let grid = match step {
                Step::Plain(stage) => plain::build(&kernel, stage),
                Step::Batch(batch) => batch::build(&kernel, batch, &is_kept),
                Step::Product(product) => product.build(&kernel),
            };
            let name = kernel_name(module, function);
            if number < planned {
                let outputs =
                    step.stages().iter().map(|stage| stage.output).unique().filter(|&buffer| is_kept(buffer));
                let outputs = outputs.map(|buffer| buffer_name(&staged.buffers, buffer, &names)).join(", ");
                let case = if is_hopeful { "" } else { ", for ragged sizes and unaligned arrays" };
                lines.push(format!("{outputs}: {}{case} ({name})", grid.summary));
            }
            failures.push((grid.groups.clone() - MAX_THREADS / grid.threads, Status::InvalidSize as i32));
            let (launch, unmet) = kernel.finish(name, grid);
            launches.push(Launch {
                groups: launch.groups.clone() * condition.clone() * unmet.is_zero(),
                ..launch
            });
            condition = condition * unmet.is_nonzero();
            if condition.constant() == Some(0) {
                break;
            }
        }
    }
    failures.push((memory.workspace_bytes.clone() - MAX_WORKSPACE_BYTES, Status::OutOfMemory as i32));
    let failures = failures.into_iter().filter(|(failed, _)| failed.constant() != Some(0)).unique().collect();
    let program =
        Program { name: function.name.clone(), failures, workspace_bytes: memory.workspace_bytes, launches };
    let expression = ExpressionReport::of_plan(&function.graph, &staged.graph, lines, &names);
    Ok((program, FunctionReport::of_expression(function, expression, gpu.name)))
}

/// The graph as a GPU runs it.
fn supported(graph: &Graph) -> Result<Graph> {
    let is_too_wide = |element: &Element| element.part().bytes() > 8;
    if let Some(element) = graph.nodes().map(|(_, node)| node.ty.element).find(is_too_wide) {
        return Err(Error::Unsupported(format!("{element} on a GPU")));
    }
    // A launch has no status. A factorisation that fails shows it by infinities or NaN, but a bad index would not.
    let (mut plain, failures) = graph.with_checks_as_results();
    if failures.contains(&Failure::IndexOutOfBounds) {
        return Err(Error::Unsupported("on a GPU, an index that must be checked at run time".to_owned()));
    }
    if graph.nodes().any(|(_, node)| matches!(node.kind, Kind::Extract(_) | Kind::Insert | Kind::Loop)) {
        return Err(Error::Unsupported("on a GPU, a loop or a subscript at a run-time position".to_owned()));
    }
    plain.results.truncate(graph.results.len());
    Ok(matforge_rewrite::without_structure(&plain))
}

/// A symbol that every tool accepts, and that no other kernel of the module has.
fn kernel_name(module: Module, function: &Function) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let stem = function.name.replace(|letter| !is_plain(letter), "_");
    let stem =
        if stem.starts_with(|first: char| first.is_ascii_alphabetic()) { stem } else { format!("k{stem}") };
    let taken = module.functions().into_iter().map(|other| other.0.name()).collect_vec();
    (0..).map(|number| format!("{stem}_{number}")).find(|name| !taken.contains(name)).expect("one is free")
}

fn size_failures(function: &Function) -> Vec<(Formula, i32)> {
    let too_short = arguments(function).into_iter().enumerate().filter_map(|(position, argument)| {
        let Argument::LeadingDimension(array) = argument else { return None };
        Some((
            Formula::from(array.ty.shape[array.axes[0].0]) - Formula::Argument(position),
            Status::InvalidSize as i32,
        ))
    });
    let is_empty = |extent| (Formula::from(extent).is_zero(), Status::EmptyReduction as i32);
    too_short.chain(sizes_that_must_not_be_zero(function).map(is_empty)).collect()
}
