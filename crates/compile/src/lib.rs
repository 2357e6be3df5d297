//! Turns a [`matforge_ir::Function`] into a function with a C signature, and those into objects, shared
//! libraries and headers.

mod build;
mod define;
mod dispatch;
mod failures;
mod header;
mod link;
mod names;
mod output;
mod target;

pub use build::{build, explain};
pub use define::{Aliasing, Argument, Status, arguments, define};
pub use failures::{outcome_bits, outcome_symbol};
pub use header::header;
pub use output::{Format, build_module};
pub use target::{Target, TargetSpec};
