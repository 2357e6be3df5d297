//! Turns a [`matforge_ir::Function`] into a function with a C signature, and those into objects, shared
//! libraries and headers.

mod build;
mod define;
mod dispatch;
mod failures;
mod header;
mod link;
mod mlir;
mod names;
mod output;
mod target;

pub use build::{build, explain, naming_function};
pub use define::{Aliasing, Argument, Status, arguments, define, signature, sizes_that_must_not_be_zero};
pub use failures::{outcome_bits, outcome_symbol};
pub use header::{Declaration, header, status_enumeration};
pub use link::link_shared;
pub use mlir::Plain;
pub use names::check as check_names;
pub use output::{Format, build_module, generate_for};
pub use target::{Target, TargetSpec};
