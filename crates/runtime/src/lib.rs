//! Calls compiled kernels from safe Rust.
//!
//! This is the boundary with generated code. It knows nothing of LLVM, so a program whose kernels were
//! compiled ahead of time depends on this crate alone.

#![allow(unsafe_code)]

mod array;
mod element;
mod error;
mod kernel;
mod layout;
mod operands;
mod remote;
mod signature;
mod typed;
mod view;

pub use array::Array;
pub use element::Primitive;
pub use error::CallError;
pub use half::{bf16, f16};
pub use kernel::{Bound, Entry, Kernel};
pub use matforge_ir::{Element, Extent, Failure, Formula, Order, Parameter, Scalar, Stride, Type};
pub use num_complex::Complex;
pub use operands::{Fixed, Input, Output};
pub use remote::{Block, Staged};
pub use signature::Signature;
pub use typed::{Argument, Arguments, Typed};
pub use view::{View, ViewMut};
