//! Keeps LLVM's x86 back end from rebuilding the shuffles that the planner chose.
//!
//! Left alone it turns blends of broadcasts into one insertion per lane, pairs of shuffles into slow
//! horizontal adds, and a negated broadcast into a scalar load, a negation and a shuffle. A fence is no
//! instruction, but no rewrite looks through it.

use matforge_ir::{Element, Op};
use matforge_llvm::{Block, Builder, Function, Opcode, Value};
use matforge_loops::Kernel;
use matforge_loops::code::Inst;

/// Whether to fence each value of a kernel in `function`.
pub fn values_to_fence(kernel: &Kernel, function: Function) -> Vec<bool> {
    let mut fenced = vec![false; kernel.code.len()];
    if !function.module().triple().starts_with("x86_64") || function.has_attribute("optnone") {
        return fenced;
    }
    let moves_lanes = |inst: &Inst| match inst {
        Inst::Shuffle([a, b], mask) => {
            let moves =
                mask.iter().enumerate().any(|(to, from)| from.is_some_and(|from| usize::from(from) != to));
            moves && kernel.lanes(*a).max(kernel.lanes(*b)) > 1
        }
        _ => false,
    };
    for (user, _) in &kernel.code {
        let is_negation = matches!(user, Inst::Compute(Op::Neg, _));
        for operand in user.operands() {
            let source = &kernel.code[operand.index()].0;
            fenced[operand.index()] |= match source {
                Inst::LoadRepeated(_) => is_negation || moves_lanes(user),
                Inst::Shuffle(..) => is_negation || moves_lanes(source) && !matches!(user, Inst::Store(..)),
                _ => false,
            };
        }
    }
    fenced
}

/// The same value, behind a fence if it is a vector of 32-bit or 64-bit lanes.
pub fn fence(builder: &Builder, value: Value) -> Value {
    let (float, lanes) = match (value.ty().element().map(Element::bytes), value.ty().lanes()) {
        (Some(4), Some(lanes)) => (Element::F32, lanes),
        (Some(8), Some(lanes)) => (Element::F64, lanes),
        _ => return value,
    };
    // Only floats can be fenced.
    let floats = builder.cast(Opcode::LLVMBitCast, value, builder.context.element(float).vector(lanes));
    builder.cast(
        Opcode::LLVMBitCast,
        builder.intrinsic("llvm.arithmetic.fence", floats.ty(), &[floats]),
        value.ty(),
    )
}

/// LLVM's schedulers compare each access to memory with every store before it in a block, back to the last
/// instruction with side effects. Such an instruction now and then keeps a long block from taking seconds.
pub struct Barriers {
    is_wanted: bool,
    block: Option<Block>,
    accesses: usize,
}

impl Barriers {
    /// More than a CPU has in flight, so nothing is lost by not moving accesses across a barrier.
    const FIRST: usize = 1024;
    /// A block that needs one barrier is long enough for its compile time to matter most.
    const INTERVAL: usize = 128;

    pub fn new(function: Function) -> Self {
        Self { is_wanted: crate::heap::has_heap(function.module()), block: None, accesses: 0 }
    }

    pub fn before(&mut self, builder: &Builder, inst: &Inst) {
        if !self.is_wanted || !matches!(inst, Inst::Load(_) | Inst::LoadRepeated(_) | Inst::Store(..)) {
            return;
        }
        if self.block.replace(builder.block()) != Some(builder.block()) {
            self.accesses = 0;
        }
        self.accesses += 1;
        if self.accesses >= Self::FIRST && self.accesses.is_multiple_of(Self::INTERVAL) {
            builder.opaque(builder.index(0), true);
        }
    }
}
