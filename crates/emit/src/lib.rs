//! Translates the loop IR to LLVM IR, one instruction at a time. It makes no choice about tiling, and emits
//! only target-independent IR, dot-product instructions aside.

mod arithmetic;
mod convert;
mod division;
mod dots;
mod failures;
mod fences;
mod heap;
mod math;
mod number;
mod target;
mod threads;
mod translate;
pub mod vectors;

pub use arithmetic::{apply, constant};
pub use convert::{carrier, convert};
pub use heap::{HeapBlock, MAX_STACK_BYTES, has_heap};
pub use target::{Machines, allow_full_width};
pub use threads::{Body, Threads, provide_threads};
pub use translate::{Host, emit, llvm_type};
