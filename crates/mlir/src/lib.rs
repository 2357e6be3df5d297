//! MLIR text and bytecode to graphs. docs/mlir.md lists what is accepted.
//!
//! `mlir-opt` verifies the file and prints it in the generic form, in which every operation has the same syntax
//! and a named `linalg` operation shows its maps and its body. No pass runs, so errors name what the user wrote.

mod import;
mod normalise;
mod size;
mod stop;
mod tensors;
mod text;

use matforge_ir::{Freedom, Function, Result};

/// Whether a file holds MLIR, going by its name or by the start of its contents.
pub fn is_mlir(contents: &[u8], file_name: &str) -> bool {
    normalise::is_bytecode(contents)
        || [".mlir", ".mlirbc"].iter().any(|end| file_name.to_ascii_lowercase().ends_with(end))
}

/// The public functions of a file, in source order and with their calls inlined. Errors cite `file_name`.
///
/// `strict` keeps the source's order of operations, and rounds every step.
pub fn import(contents: &[u8], file_name: &str, strict: bool) -> Result<Vec<Function>> {
    let generic = normalise::generic_form(contents, file_name)?;
    let tables = text::Tables::of(&generic, file_name);
    let freedom = if strict { Freedom::NONE } else { Freedom::ALL };
    import::functions(&text::operations(&generic, &tables)?, freedom)
}
