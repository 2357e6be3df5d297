//! Turns a [`matforge_ir::Function`] into a function with a C signature.

mod define;

pub use define::{Aliasing, Argument, Status, arguments, define};
