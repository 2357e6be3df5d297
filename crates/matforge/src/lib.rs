//! A matrix compiler.

mod compiler;
mod error;
mod jit;
pub mod measure;

pub use compiler::{Compiler, Function, Module, compile};
pub use error::{Error, Result};
pub use matforge_ir::Error as CompileError;
pub use matforge_runtime::*;
pub use matforge_syntax::Diagnostics;
