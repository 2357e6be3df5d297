//! Tests of the language through its public function.

mod errors;
mod limits;
mod mutations;
mod promotion;
mod reference;
mod values;

use matforge_ir::Function;
use matforge_syntax::{Diagnostics, Options};

/// Parses a file, and verifies the graphs if it is accepted.
fn parse(source: &str) -> Result<Vec<Function>, Diagnostics> {
    let functions = matforge_syntax::parse(source, "k.mf", Options::default())?;
    for function in &functions {
        assert_eq!(function.graph.verify(), Ok(()), "in:\n{source}");
    }
    Ok(functions)
}

fn error_of(source: &str) -> String {
    parse(source).map(drop).expect_err(source).to_string()
}
