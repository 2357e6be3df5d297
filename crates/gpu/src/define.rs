//! Plans a function, and adds its kernels to a module.

use itertools::Itertools;
use matforge_compile::{Aliasing, Argument, Status, arguments, signature, sizes_that_must_not_be_zero};
use matforge_ir::{Element, Error, Failure, Function, Graph, Kind, Result};
use matforge_llvm::Module;
use matforge_plan::{ExpressionReport, FunctionReport, buffer_name, stages_for_gpu};

use crate::launches::Launches;
use crate::memory::Memory;
use crate::steps::steps;
use crate::{Formula, Gpu, Program};

/// No device has more memory, and sizes below this cannot wrap round.
const MAX_WORKSPACE_BYTES: usize = 1 << 46;

/// Adds the kernels of `function` to the module.
pub fn define(module: Module, function: &Function, gpu: Gpu) -> Result<(Program, FunctionReport)> {
    let staged = stages_for_gpu(&supported(&function.graph)?, &signature(function, Aliasing::None))?;
    let mut memory = Memory::new(function, &staged.buffers);
    let steps = steps(&staged.stages, &memory.arrays, gpu)?;
    memory.place_temporaries(&steps);
    let detours = memory.add_detours(&steps);

    let names = function.inputs.iter().map(|input| input.name.clone()).collect_vec();
    let (name, failures, mut lines) = (&function.name, size_failures(function), vec![]);
    let mut launches = Launches { module, gpu, name, memory, launches: vec![], failures };
    for (number, step) in steps.iter().enumerate() {
        let outputs = step.stages().iter().map(|stage| stage.output).unique();
        let kept = outputs.filter(|&buffer| launches.memory.is_kept(buffer, &steps, number)).collect_vec();
        let outputs = kept.iter().map(|&buffer| buffer_name(&staged.buffers, buffer, &names)).join(", ");
        let summaries = launches.add(step, &|buffer| kept.contains(&buffer));
        lines.extend(summaries.iter().map(|summary| format!("{outputs}: {summary}")));
    }
    detours.into_iter().for_each(|(copy, is_taken)| launches.add_plain(&copy, is_taken));
    let Launches { memory, launches, mut failures, .. } = launches;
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
    if failures.contains(&Failure::IndexOutOfBounds) || failures.contains(&Failure::NegativePower) {
        return Err(Error::Unsupported(
            "on a GPU, an index or an exponent that must be checked at run time".to_owned(),
        ));
    }
    if graph.nodes().any(|(_, node)| node.kind == Kind::Loop) {
        return Err(Error::Unsupported("on a GPU, a loop too long to be written out".to_owned()));
    }
    plain.results.truncate(graph.results.len());
    Ok(matforge_rewrite::without_structure(&plain))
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
    let broken = function.graph.requirements.iter().map(|requirement| {
        let matters: Formula = requirement.within.iter().map(|&count| Formula::from(count)).product();
        (Formula::is_negative(requirement.size) * matters, Status::InvalidSize as i32)
    });
    too_short.chain(broken).chain(sizes_that_must_not_be_zero(function).map(is_empty)).collect()
}
