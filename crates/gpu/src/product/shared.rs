//! How a factor's tile lies in shared memory.

use matforge_ir::Element;
use matforge_llvm::Value;

use crate::int::Int;
use crate::kernel::{Kernel, VECTOR_BYTES};

/// The bytes of each row of a factor that one step takes.
pub const DEPTH_BYTES: usize = 64;
/// Shared memory serves this many consecutive bytes at once.
const BANK_BYTES: usize = 128;
/// A gap after each row spreads eight rows over the banks. One after each eight rows does that for the stores of a
/// transposition, and for RDNA3's order of rows.
const ROW_GAP: usize = VECTOR_BYTES;
const BLOCK_GAP: usize = BANK_BYTES / 2;

/// A row and a depth in a tile: the sum of a part that depends on the thread and one that does not.
/// Adding the rows never carries into the next block of eight.
#[derive(Clone, Copy)]
pub struct Spot<'k> {
    pub own: [Int<'k>; 2],
    pub fixed: [usize; 2],
}

/// A factor's tile. Its rows are rows or columns of the result.
#[derive(Clone, Copy)]
pub struct SharedTile {
    pub rows: usize,
    pub element: Element,
    /// Neighbours in memory are neighbours along the sum, and not in the next row.
    pub is_along_depth: bool,
    /// Conflicts between banks are avoided by gaps, whose offsets fit in AMD's instructions, and not by a swizzle.
    pub is_padded: bool,
}

impl SharedTile {
    pub fn bytes(self) -> usize {
        self.rows * (DEPTH_BYTES + if self.is_padded { ROW_GAP + BLOCK_GAP / 8 } else { 0 })
    }

    /// The address of an element of the tile at `start`.
    pub fn address<'k>(self, kernel: &'k Kernel, start: Int<'k>, Spot { own, fixed }: Spot<'k>) -> Value {
        if self.is_padded {
            let fixed = self.offset(fixed.map(|fixed| kernel.word(fixed)));
            return kernel.builder.offset(kernel.shared(start + self.offset(own)), fixed.value);
        }
        kernel.shared(start + self.offset([own[0] + fixed[0], own[1] + fixed[1]]))
    }

    fn offset<'k>(self, [row, depth]: [Int<'k>; 2]) -> Int<'k> {
        let bytes = self.element.bytes();
        if self.is_padded {
            return row * (DEPTH_BYTES + ROW_GAP) + row / 8 * BLOCK_GAP + depth * bytes;
        }
        let (line, along, pitch) =
            if self.is_along_depth { (row, depth, DEPTH_BYTES) } else { (depth, row, self.rows * bytes) };
        let turn = line / (BANK_BYTES / pitch).max(1) % (pitch.min(BANK_BYTES) / VECTOR_BYTES);
        line * pitch + ((along * bytes) ^ (turn * VECTOR_BYTES))
    }
}
