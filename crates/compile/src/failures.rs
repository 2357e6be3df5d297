//! How a function reports the checks of its graph.
//!
//! Each check becomes a result in [`FAILURE_SPACE`], at an address whose top bits are its status. The kernel
//! returns the least address that was given a true value: the first failure, with its position.

use itertools::Itertools;
use matforge_ir::{Failure, Function, Graph, Order};
use matforge_llvm::{Builder, Module, Opcode, Predicate, Type, Value};
use matforge_loops::code::FAILURE_SPACE;
use matforge_loops::{Layout, Place, Port};
use matforge_plan::Signature;

/// The bits of an address that hold the position. No array has more elements.
const POSITION_BITS: i64 = 48;

/// A graph without checks, and the failure that each of its added results stands for.
pub(crate) struct Checked {
    pub graph: Graph,
    failures: Vec<Failure>,
}

impl Checked {
    /// Adds the ports of the new results to `signature`.
    pub fn new(graph: &Graph, signature: &mut Signature) -> Self {
        let (graph, failures) = graph.with_checks_as_results();
        let added = &graph.results[graph.results.len() - failures.len()..];
        signature.outputs.extend(added.iter().map(|&flags| Port {
            layout: Layout::ordered(Order::RowMajor, graph[flags].ty.rank()),
            place: Place::Memory { alignment: 1, address_space: FAILURE_SPACE },
        }));
        Self { graph, failures }
    }

    /// The kernel's arguments for the added results.
    pub fn pointers(&self, builder: &Builder) -> Vec<Value> {
        let pointer = |&failure: &Failure| {
            let address = builder.index((failure as i64) << POSITION_BITS);
            builder.cast(Opcode::LLVMIntToPtr, address, builder.context.pointer(FAILURE_SPACE))
        };
        self.failures.iter().map(pointer).collect()
    }
}

/// What a compiled function returns: the status, and if it can fail a check, the position in 32 more bits.
pub fn outcome_bits(function: &Function) -> u32 {
    if function.graph.can_fail() { 64 } else { 32 }
}

/// The outcome of a kernel that returned `first`, or nothing as it has no checks.
pub(crate) fn outcome(builder: &Builder, first: Option<Value>, ty: Type) -> Value {
    let Some(first) = first else { return ty.zero() };
    let [succeeded, failed] = [(); 2].map(|()| builder.function().add_block());
    builder.branch(builder.compare(Predicate::LLVMIntEQ, first, builder.index(-1)), succeeded, failed);
    Builder::at_end(succeeded).return_value(ty.zero());
    builder.move_to(failed);
    let with = |opcode, value, constant| builder.binary(opcode, value, builder.index(constant));
    let position = with(Opcode::LLVMAnd, first, (1 << POSITION_BITS) - 1);
    let position = builder.intrinsic("llvm.umin", ty, &[position, builder.index(u32::MAX.into())]);
    let (status, position) =
        (with(Opcode::LLVMLShr, first, POSITION_BITS), with(Opcode::LLVMShl, position, 32));
    builder.binary(Opcode::LLVMOr, status, position)
}

/// The symbol of the C function that returns the whole outcome.
pub fn outcome_symbol(function: &Function) -> String {
    let prefix = if function.graph.can_fail() { "matforge_locate_" } else { "" };
    format!("{prefix}{}", function.name)
}

/// Adds `int NAME(…)`, which returns the status alone, if [`outcome_symbol`] is another function.
pub(crate) fn define_status_only(module: Module, function: &Function) {
    let (symbol, status) = (outcome_symbol(function), module.context().int(32));
    let whole = module.functions().into_iter().find(|whole| whole.0.name() == symbol);
    let Some(whole) = whole.filter(|_| symbol != function.name) else { return };
    let types = whole.parameters().iter().map(|parameter| parameter.ty()).collect_vec();
    let plain = module.declare(&function.name, status.function(&types));
    let builder = Builder::at_end(plain.add_block());
    let outcome = builder.call(whole.0, module.context().int(outcome_bits(function)), &plain.parameters());
    outcome.allow_tail_call();
    builder.return_value(builder.resize(outcome, status));
}
