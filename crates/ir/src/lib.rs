//! The expression graph that every front end builds and every later layer reads.
//!
//! This crate knows nothing of LLVM, memory layouts or targets.

mod error;
mod graph;
pub mod interpret;
mod print;
mod types;
mod verify;

pub use error::{Error, Result};
pub use graph::{Contraction, External, Freedom, Graph, Kind, Node, NodeId, Op};
pub use types::{Element, Extent, Order, Type, indices};
