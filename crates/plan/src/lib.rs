//! Decides how a graph is computed: which values get a buffer, where each buffer lives, and how each stage
//! is tiled. Candidates are priced by lowering them. This crate knows nothing of LLVM or of front ends.

mod candidates;
mod describe;
mod overlap;
mod program;
mod report;
mod search;
mod stages;
mod views;

use matforge_ir::{Error, Extent, Graph, Result};
use matforge_loops::{Estimate, Kernel, Machine, Plan, Port, lower};

pub use describe::describe;
pub use overlap::{Overlap, OverlapKind};
pub use report::{ExpressionReport, FunctionReport};

/// How a kernel meets its caller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// One for each input of the graph.
    pub inputs: Vec<Port>,
    /// One for each result. Results never overlap each other.
    pub outputs: Vec<Port>,
    /// The inputs and results that may share memory.
    pub overlaps: Vec<Overlap>,
}

/// How hard the planner looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// The fastest code.
    Speed,
    /// Compact code, found quickly.
    Size,
}

/// What a kernel is planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// What it runs on.
    pub machine: Machine,
    /// What matters most.
    pub goal: Goal,
    /// The program can read the floating-point flags, so no operation may raise one that the source would not.
    pub observes_flags: bool,
}

/// A graph, compiled as far as the loop IR.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The graph after rewriting.
    pub graph: Graph,
    /// What was decided.
    pub plan: Plan,
    /// The code.
    pub kernel: Kernel,
    /// What the code is expected to cost.
    pub estimate: Estimate,
}

/// Rewrites, plans and lowers a graph.
pub fn compile(graph: &Graph, signature: &Signature, target: Target) -> Result<Compiled> {
    // The passes recurse along the graph, which may be one long chain.
    let stack = STACK_BYTES_PER_NODE * graph.nodes().len() + (256 << 10);
    stacker::maybe_grow(stack, 2 * stack, || find_best(graph, signature, target))
}

const STACK_BYTES_PER_NODE: usize = 8 << 10;

fn find_best(graph: &Graph, signature: &Signature, target: Target) -> Result<Compiled> {
    graph.verify()?;
    let symbols = count_symbols(graph, signature);
    let mut best: Option<Compiled> = None;
    let variants = matforge_rewrite::rewrite(graph).into_iter();
    for graph in variants.take(if target.goal == Goal::Speed { usize::MAX } else { 1 }) {
        graph.verify()?;
        let program = stages::form_stages(&graph, signature, target);
        for mut plan in search::search(&program, symbols, target) {
            overlap::add_detours(&mut plan, &signature.overlaps);
            let kernel = lower(&plan);
            let estimate = Estimate::of(&kernel, &target.machine);
            if best.as_ref().is_none_or(|best| estimate.score() < best.estimate.score()) {
                best = Some(Compiled { graph: graph.clone(), plan, kernel, estimate });
            }
        }
    }
    best.ok_or_else(|| Error::Internal(format!("no plan for {graph}")))
}

fn count_symbols(graph: &Graph, signature: &Signature) -> usize {
    let sizes = graph.nodes().flat_map(|(_, node)| node.ty.shape.iter().copied());
    let ports = signature.inputs.iter().chain(&signature.outputs);
    let strides = ports.flat_map(|port| port.layout.axes.iter().filter_map(|&(_, stride)| stride));
    let count = |extent| if let Extent::Symbol(number) = extent { number + 1 } else { 0 };
    sizes.chain(strides).map(count).max().unwrap_or(0)
}
