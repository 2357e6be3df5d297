//! The memory behind a function's slots: its stack up to a limit, and one block of the heap beyond.

use matforge_emit::{HeapBlock, MAX_STACK_BYTES, has_heap};
use matforge_llvm::{Builder, Function, Value};
use matforge_loops::code::SCRATCH_ALIGNMENT;

pub struct Frame {
    /// The address of each slot.
    pub slots: Vec<Value>,
    pub alignment: usize,
    heap: Option<HeapBlock>,
}

impl Frame {
    /// Allocates slots of these sizes on entry to the function.
    pub fn open(function: Function, sizes: &[usize]) -> Self {
        let first = function.instructions().next().expect("a function with matrix code has a body");
        let builder = Builder::before(first, first);
        let mut stack_left = if can_use_heap(function) { MAX_STACK_BYTES } else { usize::MAX };
        let mut heap_bytes = 0;
        // A coroutine's stack moves to memory from `operator new`, which ignores any greater alignment.
        let alignment = if function.has_attribute("presplitcoroutine") { 8 } else { SCRATCH_ALIGNMENT };
        let mut place = |&bytes: &usize| match stack_left.checked_sub(bytes) {
            Some(left) => {
                stack_left = left;
                Ok(builder.alloca(bytes, alignment))
            }
            None => {
                let offset = heap_bytes;
                heap_bytes += bytes.next_multiple_of(SCRATCH_ALIGNMENT);
                Err(offset)
            }
        };
        let places: Vec<_> = sizes.iter().map(&mut place).collect();
        let heap = (heap_bytes > 0).then(|| HeapBlock::allocate(&builder, builder.index(heap_bytes as i64)));
        let on_heap = |offset: usize| {
            builder.offset(heap.as_ref().expect("it was allocated").start, builder.index(offset as i64))
        };
        Self {
            slots: places.into_iter().map(|place| place.unwrap_or_else(on_heap)).collect(),
            alignment,
            heap,
        }
    }

    /// Frees the heap block on every way out. This changes the function's blocks.
    pub fn close(self, function: Function) {
        if let Some(heap) = self.heap {
            heap.free_on_exit(function);
        }
    }
}

fn can_use_heap(function: Function) -> bool {
    // LLVM cannot add a cleanup where exceptions use funclets. A coroutine returns at every suspension, and
    // moves its stack to the heap itself.
    let triple = function.module().triple();
    let may_need_funclet =
        (triple.contains("msvc") || triple.starts_with("wasm")) && !function.has_attribute("nounwind");
    has_heap(function.module())
        && !function.has_funclets()
        && !may_need_funclet
        && !function.has_attribute("presplitcoroutine")
}
