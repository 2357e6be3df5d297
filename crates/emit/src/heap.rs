//! Memory that is too large for a thread's stack.

use matforge_llvm::{Builder, Function, Module, Opcode, Predicate, Value};
use matforge_loops::code::SCRATCH_ALIGNMENT;

/// The most that one function takes from the stack.
pub const MAX_STACK_BYTES: usize = 64 * 1024;

/// Whether code for this module can call `malloc`.
pub fn has_heap(module: Module) -> bool {
    let triple = module.triple();
    !["nvptx", "amdgcn", "r600", "spir", "bpf", "dxil"].iter().any(|prefix| triple.starts_with(prefix))
}

/// Memory from `malloc`.
pub struct HeapBlock {
    /// What `malloc` returned.
    raw: Value,
    /// The usable part, aligned to a cache line.
    pub start: Value,
}

impl HeapBlock {
    /// Allocates `bytes`, with no branch in the builder's function. The program traps if there is no memory,
    /// as it would on overflowing its stack: a matrix expression has no way to report it.
    pub fn allocate(builder: &Builder, bytes: Value) -> Self {
        let padded = builder.binary(Opcode::LLVMAdd, bytes, builder.index(SCRATCH_ALIGNMENT as i64));
        let returned = builder.context.tuple(&[builder.context.pointer(0)]);
        let raw = builder.field(builder.call(allocator(builder.function()).0, returned, &[padded]), 0);
        let address = builder.cast(Opcode::LLVMPtrToInt, raw, bytes.ty());
        let negated = builder.binary(Opcode::LLVMSub, builder.index(0), address);
        let skipped = builder.binary(Opcode::LLVMAnd, negated, builder.index(SCRATCH_ALIGNMENT as i64 - 1));
        Self { raw, start: builder.offset(raw, skipped) }
    }

    /// Frees the block here.
    pub fn free(self, builder: &Builder) {
        builder.call(free(builder.function()).0, builder.context.tuple(&[]), &[self.raw]);
    }

    /// Frees the block wherever `function` returns or unwinds.
    pub fn free_on_exit(self, function: Function) {
        function.call_on_exit(free(function), self.raw);
    }
}

fn free(caller: Function) -> Function {
    let context = caller.module().context();
    caller.module().declare("free", context.tuple(&[]).function(&[context.pointer(0)]))
}

fn allocator(caller: Function) -> Function {
    let (module, context) = (caller.module(), caller.module().context());
    let pointer = context.pointer(0);
    let function =
        caller.add_helper("matforge.allocate", context.tuple(&[pointer]).function(&[context.int(64)]));
    let [entry, failed, done] = [(); 3].map(|()| function.add_block());
    let builder = Builder::at_end(entry);
    let malloc = module.declare("malloc", pointer.function(&[module.size_type()]));
    let raw =
        builder.call(malloc.0, pointer, &[builder.resize(function.parameters()[0], module.size_type())]);
    builder.branch(builder.compare(Predicate::LLVMIntEQ, raw, pointer.zero()), failed, done);
    builder.move_to(failed);
    builder.trap();
    builder.move_to(done);
    builder.return_tuple(&[raw]);
    function
}
