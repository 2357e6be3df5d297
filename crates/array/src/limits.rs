//! The largest arrays and graphs that a [`Builder`](crate::Builder) accepts.

use matforge_ir::Extent;

use crate::{Problem, Result};

/// The number of axes of an array.
pub const RANK: usize = 32;
/// One fixed size. Positions along an axis are 32-bit integers.
pub const SIZE: usize = i32::MAX as usize;
/// The product of an array's fixed sizes.
pub const ELEMENTS: usize = 1 << 36;
/// The nodes that a function's results need, with one for each part of a concatenation.
pub const NODES: usize = 5_000;

/// Loops within each other, with one for each axis of an index array.
pub const LOOP_DEPTH: usize = 16;

/// Checks that an array may have this shape.
pub fn check(shape: &[Extent]) -> Result<()> {
    let sizes = || shape.iter().filter_map(|extent| extent.fixed());
    let elements = sizes().fold(1, |count: usize, size| count.saturating_mul(size.max(1)));
    if shape.len() > RANK {
        Err(Problem::TooManyAxes.into())
    } else if elements > ELEMENTS || sizes().any(|size| size > SIZE) {
        Err(Problem::TooManyElements.into())
    } else {
        Ok(())
    }
}
