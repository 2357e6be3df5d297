//! Memory that is too large for a thread's stack.

use matforge_llvm::{Block, Builder, Function, Module, Opcode, Predicate, Value};
use matforge_loops::code::SCRATCH_ALIGNMENT;

/// The most that one function takes from the stack.
pub const MAX_STACK_BYTES: usize = 64 * 1024;

/// The stack that a function with run-time sizes sets aside. Every call probes each page of it.
const SMALL_SCRATCH_BYTES: usize = 16 * 1024;

/// Whether code for this module can call `malloc`.
pub fn has_heap(module: Module) -> bool {
    let triple = module.triple();
    !["nvptx", "amdgcn", "r600", "spir", "bpf", "dxil"].iter().any(|prefix| triple.starts_with(prefix))
}

/// Stack memory that is fixed on entry to `function`.
pub fn stack_memory(function: Function, bytes: usize) -> Value {
    let entry = function.blocks().next().expect("the function is being built");
    let builder = entry
        .instructions()
        .next()
        .map_or_else(|| Builder::at_end(entry), |first| Builder::before(first, first));
    builder.alloca(bytes, SCRATCH_ALIGNMENT)
}

/// Memory from `malloc`.
pub struct HeapBlock {
    /// What `malloc` returned, or null if the memory is on the stack after all.
    raw: Value,
    /// The usable part, aligned to a cache line.
    pub start: Value,
}

impl HeapBlock {
    /// Allocates `bytes`, with no branch in the builder's function. The program traps if there is no memory,
    /// as it would on overflowing its stack: a matrix expression has no way to report it.
    pub fn allocate(builder: &Builder, bytes: Value) -> Self {
        let (caller, context) = (builder.function(), builder.context);
        let helper = caller.add_helper("matforge.allocate", context.pointer(0).function(&[bytes.ty()]));
        let (inner, failed) = (Builder::at_end(helper.add_block()), helper.add_block());
        inner.return_value(malloc(&inner, helper.parameters()[0], failed));
        Builder::at_end(failed).trap();
        let raw = builder.call(helper.0, context.pointer(0), &[bytes]);
        Self { raw, start: aligned(builder, raw) }
    }

    /// Takes `bytes` from the stack if they fit, else from the heap. Goes to `failed` if there is no memory.
    pub(crate) fn allocate_unless_small(builder: &Builder, bytes: Value, failed: Block) -> Self {
        if bytes.is_constant() {
            let raw = malloc(builder, bytes, failed);
            return Self { raw, start: aligned(builder, raw) };
        }
        let (function, small) = (builder.function(), builder.block());
        let (stack, [large, done]) =
            (stack_memory(function, SMALL_SCRATCH_BYTES), [(); 2].map(|()| function.add_block()));
        builder.branch(
            builder.compare(Predicate::LLVMIntULE, bytes, builder.index(SMALL_SCRATCH_BYTES as i64)),
            done,
            large,
        );
        builder.move_to(large);
        let raw = malloc(builder, bytes, failed);
        let (start, allocated) = (aligned(builder, raw), builder.block());
        builder.jump(done);
        builder.move_to(done);
        let [raw, start] = [(raw.ty().zero(), raw), (stack, start)].map(|(if_small, if_large)| {
            let phi = builder.phi(raw.ty());
            phi.add_incoming(if_small, small);
            phi.add_incoming(if_large, allocated);
            phi
        });
        Self { raw, start }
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

/// Room for `bytes` at any alignment. Goes to `failed` if there is none.
fn malloc(builder: &Builder, bytes: Value, failed: Block) -> Value {
    let (module, pointer) = (builder.function().module(), builder.context.pointer(0));
    let padded = builder.binary(Opcode::LLVMAdd, bytes, builder.index(SCRATCH_ALIGNMENT as i64));
    let malloc = module.declare("malloc", pointer.function(&[module.size_type()]));
    let raw = builder.call(malloc.0, pointer, &[builder.resize(padded, module.size_type())]);
    let done = builder.function().add_block();
    builder.branch(builder.compare(Predicate::LLVMIntEQ, raw, pointer.zero()), failed, done);
    builder.move_to(done);
    raw
}

fn aligned(builder: &Builder, raw: Value) -> Value {
    let address = builder.cast(Opcode::LLVMPtrToInt, raw, builder.context.int(64));
    let negated = builder.binary(Opcode::LLVMSub, builder.index(0), address);
    builder.offset(raw, builder.binary(Opcode::LLVMAnd, negated, builder.index(SCRATCH_ALIGNMENT as i64 - 1)))
}
