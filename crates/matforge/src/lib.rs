//! A matrix compiler: write a formula in NumPy's notation, and call it as machine code for this CPU.
//!
//! ```
//! let kernel = matforge::compile("fn gram(A: f32[N, 2]) -> (G: f32[2, 2]) { G = A.T @ A }")?;
//! let mut gram = [[0f32; 2]; 2];
//! kernel.call(&[&[[1f32, 2.0], [3.0, 4.0], [5.0, 6.0]]], &mut [&mut gram])?;
//! assert_eq!(gram, [[35.0, 44.0], [44.0, 56.0]]);
//! # Ok::<(), matforge::Error>(())
//! ```
//!
//! - A [`Compiler`] parses `.mf` text, or starts a [`Definition`] that is written with operators.
//! - A [`Kernel`] is called on slices, arrays, and with the features of those names, `ndarray` and `nalgebra`
//!   values. [`Kernel::typed`] does the checks once, for kernels that take nanoseconds.
//! - [`gpu`] compiles for GPUs, and runs kernels on an NVIDIA card or in a simulator.
//! - [`build`] compiles ahead of time, for programs that must not need LLVM.

pub mod build;
mod calls;
mod compiler;
mod definition;
mod error;
mod expr;
pub mod gpu;
mod jit;
pub mod measure;
mod threads;

pub use calls::CallArgument;
pub use compiler::{Compiler, Function, Module, compile};
pub use definition::{Definition, Layout, Size};
pub use error::{Error, Result};
pub use expr::{Expr, Operand};
pub use matforge_array::Subscript;
pub use matforge_ir::Structure;
pub use matforge_ir::{Classification, ContractionKind, Error as CompileError, IndexingMaps};
pub use matforge_runtime::*;
pub use matforge_syntax::Diagnostics;
pub use threads::{set_threads, threads};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/gpu-running.md")]
struct GpuGuide;
