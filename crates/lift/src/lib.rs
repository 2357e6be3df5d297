//! Replaces the matrix code of LLVM functions with matforge's kernels.
//!
//! `lower_function` is the whole pipeline. Each block is cut into regions, each region becomes a graph, and
//! each graph a kernel. Between regions a small value is held in vectors and a large one in memory.

mod apply;
mod clobbers;
mod control_flow;
mod elements;
mod frame;
mod held;
mod kernels;
mod operation;
mod region;
mod report;
mod shapes;
mod slots;
mod steps;
mod volatile;

use matforge_emit::Machines;
use matforge_ir::{Error, Order};
use matforge_llvm::{Aliases, Function, Module, Value};
use matforge_plan::{FunctionReport, Goal, Target};

pub use elements::expose_elements_early;

use control_flow::ControlFlow;
use kernels::Kernels;

/// What IR does not record about itself, and what the user asks for.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How the lanes of a vector are the elements of a matrix.
    pub layout: Order,
    /// A value that is used with two shapes is an error, not a reshape.
    pub verify_shapes: bool,
    /// Every product may use fused multiply-adds, whatever its flags.
    pub allow_contract: bool,
    /// Describe every expression, even where no remark is wanted.
    pub report: bool,
}

/// Why a function could not be lowered. It may be left half done.
pub struct Failure {
    /// The function.
    pub function: Function,
    /// The instruction at fault, if one is.
    pub at: Option<Value>,
    /// The cause.
    pub error: Error,
}

/// An error at an instruction.
type Fault = (Value, Error);

/// Lowers every function that has matrix code, and returns what became of each.
pub fn lower_module(module: Module, options: Options) -> Vec<Result<FunctionReport, Failure>> {
    lower_functions(module, |_| true, options)
}

/// The same for some of the functions.
pub fn lower_functions(
    module: Module,
    is_wanted: impl Fn(Function) -> bool,
    options: Options,
) -> Vec<Result<FunctionReport, Failure>> {
    let (mut machines, mut kernels) = (Machines::default(), Kernels::default());
    let mut outcomes = vec![];
    for function in module.functions() {
        if !is_wanted(function) || !shapes::has_matrix_code(function) {
            continue;
        }
        let target = target_of(function, &mut machines);
        let attempt =
            std::panic::AssertUnwindSafe(|| lower_function(function, target, options, &mut kernels));
        outcomes.push(match std::panic::catch_unwind(attempt) {
            Ok(outcome) => outcome.map_err(|(at, error)| Failure { function, at: Some(at), error }),
            Err(_) => {
                Err(Failure { function, at: None, error: Error::Internal("lowering panicked".to_owned()) })
            }
        });
    }
    for function in module.functions() {
        if function.0.name().starts_with("llvm.matrix.") && function.0.users().next().is_none() {
            function.erase();
        }
    }
    outcomes
}

fn target_of(function: Function, machines: &mut Machines) -> Target {
    let wants_little = ["optnone", "optsize", "minsize"].into_iter().any(|name| function.has_attribute(name));
    Target {
        machine: machines.of(function),
        goal: if wants_little { Goal::Size } else { Goal::Speed },
        observes_flags: function.has_attribute("strictfp"),
    }
}

fn lower_function(
    function: Function,
    target: Target,
    options: Options,
    kernels: &mut Kernels,
) -> Result<FunctionReport, Fault> {
    function.simplify_control_flow();
    let flow = ControlFlow::of(function);
    let aliases = Aliases::new(function);
    elements::expose_elements(function, target.machine, &aliases);
    let matrices = shapes::infer_shapes(&flow, target, options)?;
    let steps = steps::form_steps(&matrices, &flow, &aliases);
    let slots = slots::assign_slots(&matrices, &flow, &steps);
    apply::apply_steps(function, &matrices, &steps, &slots, &aliases, kernels)
}
