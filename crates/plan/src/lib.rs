//! Decides how a graph is computed: which values get a buffer, where each buffer lives, and how each stage
//! is tiled. Candidates are priced by lowering them. This crate knows nothing of LLVM or of front ends.

mod candidates;
mod complex;
mod describe;
mod dots;
mod explore;
mod gpu;
mod merge;
mod nesting;
mod overlap;
mod program;
mod report;
mod routines;
mod search;
mod stages;
mod views;

use matforge_ir::{Error, Extent, Graph, Kind, Result};
use matforge_loops::{Estimate, Kernel, Machine, Plan, Port, lower};

pub use describe::{buffer_name, describe};
pub use dots::may_use_dot_products;
pub use gpu::{Staged, stages_for_gpu};
pub use matforge_rewrite::use_structure;
pub use overlap::{Overlap, OverlapKind};
pub use report::{ContractionReport, ExpressionReport, FunctionReport};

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

/// The passes recurse along the graph, which may be one long chain.
const STACK_BYTES_PER_NODE: usize = 8 << 10;

/// Rewrites, plans and lowers a graph.
pub fn compile(graph: &Graph, signature: &Signature, target: Target) -> Result<Compiled> {
    Planner::default().compile(graph, signature, target)
}

/// Compiles many graphs, and searches only once for each stage that they have in common.
#[derive(Default)]
pub struct Planner {
    explored: search::Explored,
}

impl Planner {
    /// Rewrites, plans and lowers a graph.
    pub fn compile(&mut self, graph: &Graph, signature: &Signature, target: Target) -> Result<Compiled> {
        graph.verify()?;

        let stack = STACK_BYTES_PER_NODE * graph.nodes().len() + (256 << 10);
        stacker::maybe_grow(stack, 2 * stack, || {
            let variants = matforge_rewrite::rewrite(graph).into_iter().take(if target.goal == Goal::Speed {
                usize::MAX
            } else {
                1
            });
            let all = variants
                .map(|graph| self.compile_as_it_is(graph, signature, target))
                .collect::<Result<Vec<_>>>()?;
            let best = all.into_iter().min_by(|a, b| a.estimate.score().total_cmp(&b.estimate.score()));
            best.ok_or_else(|| Error::Internal(format!("no plan for {graph}")))
        })
    }

    fn compile_as_it_is(&mut self, graph: Graph, signature: &Signature, target: Target) -> Result<Compiled> {
        if graph.is_complex() {
            let real = matforge_rewrite::simplify(&graph.with_real_parts());
            return self.compile_as_it_is(real, &complex::real_signature(&graph, signature), target);
        }
        graph.verify()?;
        let grouped = dots::with_dot_products(&graph, target.machine).filter(|_| !target.observes_flags);
        let (mut program, symbols) = (
            stages::form_stages(grouped.as_ref().unwrap_or(&graph), signature, target),
            count_symbols(&graph, signature),
        );
        nesting::add_loops(&mut program, target, &mut |part| {
            search::price(part, symbols, target, &mut self.explored)
        });
        let mut plan = search::search(&program, symbols, target, &mut self.explored);
        overlap::add_detours(&mut plan, &signature.overlaps);
        let kernel = lower(&plan);
        let estimate = Estimate::of(&kernel, &target.machine);
        Ok(Compiled { graph, plan, kernel, estimate })
    }
}

fn count_symbols(graph: &Graph, signature: &Signature) -> usize {
    let sizes = graph.nodes().flat_map(|(_, node)| node.ty.shape.iter().copied());
    let ports = signature.inputs.iter().chain(&signature.outputs);
    let strides = ports.flat_map(|port| port.layout.axes.iter().filter_map(|&(_, stride)| stride));
    let counts = graph.nodes().filter_map(|(_, node)| match node.kind {
        Kind::Size(size) | Kind::Counter(_, size) => Some(size),
        _ => None,
    });
    sizes.chain(counts).chain(strides).flat_map(Extent::symbols).max().map_or(0, |last| last + 1)
}
