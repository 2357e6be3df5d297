//! The largest programs that are accepted.

pub use matforge_array::limits::{ELEMENTS, LOOP_DEPTH, NODES, RANK, SIZE};

/// The length of a file.
pub const SOURCE_BYTES: usize = 4 << 20;
/// The length of a name.
pub const NAME_BYTES: usize = 256;
/// The depth of brackets and signs in an expression, and of lists in lists.
pub const NESTING: usize = 100;
/// The items of a list, with those of the lists in it.
pub const LIST_ITEMS: usize = 1 << 20;
/// The operations built, inlined or computed while compiling one file.
pub const STEPS: usize = 4_000_000;
/// The errors that are reported for one file.
pub const ERRORS: usize = 20;
