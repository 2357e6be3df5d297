//! The expression graph that every front end builds and every later layer reads.
//!
//! This crate knows nothing of LLVM, memory layouts or targets.

mod check;
mod classify;
mod complex;
mod dot;
mod error;
mod extent;
mod function;
mod graph;
pub mod interpret;
mod kind;
mod linear;
mod minifloat;
mod mlir;
mod nesting;
mod op;
mod print;
mod scalar;
mod structure;
mod types;
mod verify;

pub use check::Failure;
pub use classify::{Classification, ContractionKind, IndexingMaps};
pub use dot::Dot;
pub use error::{Error, Result};
pub use extent::{Extent, Formula, Linear};
pub use function::{Function, Parameter, Stride};
pub use graph::{Graph, Node, NodeId};
pub use kind::{Contraction, External, Freedom, Kind, Window};
pub use linear::{Arithmetic, Routine, Triangle};
pub use minifloat::Minifloat;
pub use mlir::{Container, Declared, MlirInterface};
pub use nesting::Requirement;
pub use op::{Comparison, Math, Op, Rounding};
pub use scalar::Scalar;
pub use structure::Structure;
pub use types::{Element, Order, Type, indices};
