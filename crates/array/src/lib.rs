//! NumPy's meaning of each array operation, built on the graph.
//!
//! The kernel language, the Rust API and Python all describe their expressions to a [`Builder`], so broadcasting,
//! result types and shape checks are written once. This crate knows nothing of source text.
//!
//! ```
//! use matforge_array::{Binary, Builder, Value};
//! use matforge_ir::{Element, Type};
//!
//! let mut builder = Builder::new(false);
//! let a = builder.input(Type::fixed(Element::F32, &[4, 3]))?;
//! let transposed = builder.t(a)?;
//! let gram = builder.matmul(transposed, a)?;
//! let halved = builder.binary(Binary::Mul, Value::from(0.5), gram)?;
//! assert_eq!(builder.finish(&[halved])?.to_string(), "0.5 * (x0.T @ x0)");
//! # Ok::<(), matforge_array::Error>(())
//! ```

mod assignment;
mod builder;
mod calls;
mod complex;
mod creation;
mod einsum;
mod elementwise;
mod error;
mod indexing;
mod joins;
pub mod library;
pub mod limits;
mod linalg;
mod loops;
mod norms;
mod object;
mod operation;
mod positions;
mod products;
mod promotion;
mod rearrangements;
mod reductions;
mod term;
mod value;
mod views;
mod weak;
mod windows;

pub use builder::Builder;
pub use error::{Error, Operand, Problem, Result};
pub use indexing::Subscript;
pub use joins::Block;
pub use loops::{Loop, Scan};
pub use object::{Object, Sequence};
pub use operation::{Binary, Unary};
pub use reductions::Reduction;
pub use value::Value;
