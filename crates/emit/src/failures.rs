//! Stores to [`FAILURE_SPACE`](matforge_loops::code::FAILURE_SPACE), which only note the least address that
//! is given a true value.

use matforge_llvm::{Builder, Opcode, Predicate, Value};

use crate::vectors::lanes;

/// The least such address so far, in a stack slot. It starts with all bits set.
#[derive(Clone, Copy)]
pub struct FirstFailure(pub Value);

impl FirstFailure {
    pub fn new(builder: &Builder) -> Self {
        let entry = builder.function().blocks().next().expect("the function is being built");
        let start = entry.instructions().next();
        let builder = start.map_or_else(|| Builder::at_end(entry), |first| Builder::before(first, first));
        let slot = builder.alloca(8, 8);
        builder.store(builder.index(-1), slot, 8);
        Self(slot)
    }

    /// Takes the place of storing the first `count` lanes of `truths` at `address`.
    pub fn note(self, builder: &Builder, truths: Value, address: Value, count: usize) {
        let (context, word) = (builder.context, builder.context.int(64));
        let bits = builder.cast(Opcode::LLVMBitCast, truths, context.int(lanes(truths) as u32));
        let bits = builder.resize(builder.resize(bits, context.int(count as u32)), word);
        let [failed, done] = [(); 2].map(|()| builder.function().add_block());
        let none = builder.compare(Predicate::LLVMIntEQ, bits, word.zero());
        builder.branch(none, done, failed);
        builder.move_to(failed);
        let lane = builder.intrinsic("llvm.cttz", word, &[bits, context.int(1).constant(1)]);
        let own = builder.binary(Opcode::LLVMAdd, builder.cast(Opcode::LLVMPtrToInt, address, word), lane);
        builder.store(builder.intrinsic("llvm.umin", word, &[own, self.address(builder)]), self.0, 8);
        builder.jump(done);
        builder.move_to(done);
    }

    pub fn address(self, builder: &Builder) -> Value {
        builder.load(builder.context.int(64), self.0, 8)
    }
}
