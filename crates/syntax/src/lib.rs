//! The kernel language: .mf text to graphs. docs/language.md is its reference.
//!
//! This crate finds names, arguments and the places of errors. What an operation means is decided by
//! `matforge-array`.
//!
//! ```
//! use matforge_syntax::{Options, parse};
//!
//! let source = "fn gram(A: f32[N, 3]) -> (G: f32[3, 3]) { G = A.T @ A }";
//! let functions = parse(source, "gram.mf", Options::default())?;
//! assert_eq!(functions[0].sizes, ["N"]);
//! # Ok::<(), matforge_syntax::Diagnostics>(())
//! ```

mod call;
mod diagnostic;
mod evaluate;
mod explain;
mod file;
mod function;
mod lexer;
pub mod limits;
mod names;
mod parser;
mod sharing;
mod statements;
mod tree;

pub use diagnostic::Diagnostics;
use matforge_ir::Function;

/// How a file is to be understood.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Keep source order and round every step, so that every CPU gives the same bits.
    pub strict: bool,
}

/// The functions of a file, in source order and with their calls inlined. Errors cite `file_name`.
pub fn parse(source: &str, file_name: &str, options: Options) -> Result<Vec<Function>, Diagnostics> {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    lexer::tokens(source)
        .and_then(|tokens| parser::definitions(source, &tokens))
        .map_err(|error| vec![error])
        .and_then(|definitions| file::functions(&definitions, options))
        .map_err(|errors| Diagnostics::render(&errors, source, file_name))
}
