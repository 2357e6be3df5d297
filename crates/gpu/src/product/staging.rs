//! Moves a factor's tile from device memory to shared memory, 16 bytes at a time.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::Element;
use matforge_llvm::Value;
use matforge_loops::{Expr, Read};

use super::tile::Tile;
use crate::Vendor;
use crate::array::Run;
use crate::int::Int;
use crate::kernel::{Kernel, VECTOR_BYTES};

/// The bytes of each row of a factor that one step takes.
pub const DEPTH_BYTES: usize = 64;
/// Shared memory serves this many consecutive bytes at once.
const BANK_BYTES: usize = 128;

/// How a factor's tile lies in shared memory. Rows of the tile are rows or columns of the result.
#[derive(Clone, Copy)]
pub struct SharedTile {
    pub rows: usize,
    pub element: Element,
    /// Neighbours in memory are neighbours along the sum, and not in the next row.
    pub is_along_depth: bool,
    /// Conflicts between banks are avoided by gaps, whose offsets fit in AMD's instructions, and not by a swizzle.
    is_padded: bool,
}

impl SharedTile {
    /// A gap after each row spreads eight rows over the banks. One after each eight rows does that for the stores
    /// of a transposition, and for RDNA3's order of rows.
    const ROW_GAP: usize = VECTOR_BYTES;
    const BLOCK_GAP: usize = BANK_BYTES / 2;

    pub fn bytes(self) -> usize {
        self.rows * (DEPTH_BYTES + if self.is_padded { Self::ROW_GAP + Self::BLOCK_GAP / 8 } else { 0 })
    }

    /// The distance in bytes from the tile's start to an element.
    pub fn offset<'k>(self, row: Int<'k>, depth: Int<'k>) -> Int<'k> {
        let bytes = self.element.bytes();
        if self.is_padded {
            return row * (DEPTH_BYTES + Self::ROW_GAP) + row / 8 * Self::BLOCK_GAP + depth * bytes;
        }
        let (line, along, pitch) =
            if self.is_along_depth { (row, depth, DEPTH_BYTES) } else { (depth, row, self.rows * bytes) };
        let turn = line / (BANK_BYTES / pitch).max(1) % (pitch.min(BANK_BYTES) / VECTOR_BYTES);
        line * pitch + ((along * bytes) ^ (turn * VECTOR_BYTES))
    }
}

/// One thread's part in moving one factor.
pub struct Staging<'k> {
    tile: &'k Tile<'k>,
    side: usize,
    factor: &'k Expr,
    pub shared: SharedTile,
    /// The elements that are loaded together. A chunk of 16 bytes is one run or several.
    run: Run,
    /// The row and the depth at which each of the thread's chunks starts.
    chunks: Vec<[Int<'k>; 2]>,
    /// So many chunks in a row are at consecutive depths, and are transposed together.
    transposed: Option<usize>,
    /// The read that the hardware copies by itself, if that is all there is to do.
    pub copied: Option<&'k Read>,
}

/// The tile of the sum that a step takes.
pub struct Step<'k> {
    /// The tile's origin, moved along the summed axes.
    pub point: Vec<Int<'k>>,
    /// It may pass the end of the sum, where zeros must stand in.
    pub is_masked: bool,
}

impl<'k> Staging<'k> {
    pub fn new(tile: &'k Tile<'k>, side: usize, threads: usize) -> Self {
        let (kernel, product) = (tile.kernel, tile.product);
        let (factor, element, rows) =
            (&product.sum.factors[side], product.unit.factors()[side], tile.size[side]);
        let moves = |read: &Read| kernel.arrays[read.buffer].axes(read);
        let order = factor.reads().map(moves).max_by_key(Vec::len).unwrap_or_default();
        let axes = [product.depth, product.sides[side]];
        let axis = order.into_iter().find(|axis| axes.contains(axis)).unwrap_or(product.depth);
        let (length, depth) = (VECTOR_BYTES / element.bytes(), DEPTH_BYTES / element.bytes());
        let run = Run { axis, length: kernel.granule(product.stage.extents[axis], length) };

        let is_nvidia = kernel.gpu.vendor() == Vendor::Nvidia;
        let is_along_depth = axis == product.depth || !product.unit.can_transpose();
        let shared = SharedTile { rows, element, is_along_depth, is_padded: !is_nvidia };
        let count = rows * DEPTH_BYTES / VECTOR_BYTES / threads;
        let transposed = (is_along_depth && axis != product.depth).then_some(count.min(length));
        let chunk = |turn: usize| {
            let number = kernel.thread() + turn / transposed.unwrap_or(1) * threads;
            match transposed {
                Some(group) => {
                    [number / (depth / group) * length, number % (depth / group) * group + turn % group]
                }
                None if is_along_depth => [number / (depth / length), number % (depth / length) * length],
                None => [number % (rows / length) * length, number / (rows / length)],
            }
        };
        let is_copyable = |read: &&Read| {
            is_nvidia
                && transposed.is_none()
                && run.length == length
                && kernel.obstacles(read, run, true).is_some_and(|all| kernel.assume(all))
        };
        let copied = if let Expr::Read(read) = factor { Some(read).filter(is_copyable) } else { None };
        Self { tile, side, factor, shared, run, chunks: (0..count).map(chunk).collect(), transposed, copied }
    }

    fn kernel(&self) -> &'k Kernel<'k> {
        self.tile.kernel
    }

    /// Where each run of a chunk is read, and whether it is within the sum, where that is in doubt.
    /// Rows past the end repeat the last, since their sums are never stored.
    fn runs(&self, step: &Step<'k>, chunk: [Int<'k>; 2]) -> Vec<(Vec<Int<'k>>, Option<Value>)> {
        let (product, bytes) = (self.tile.product, self.shared.element.bytes());
        let locate = |first: usize| {
            let mut point = step.point.clone();
            let mut along = |axis: usize, start: Int<'k>, size: usize| match axis == self.run.axis {
                _ if axis == product.depth && !step.is_masked => {
                    point[axis] = point[axis] + (start + if axis == self.run.axis { first } else { 0 });
                    None
                }
                true => self.tile.step(&mut point, axis, start + first, [size, self.run.length]),
                false => self.tile.step(&mut point, axis, start, [size, 1]),
            };
            along(product.sides[self.side], chunk[0], self.shared.rows);
            let is_inside = along(product.depth, chunk[1], DEPTH_BYTES / bytes);
            (point, is_inside)
        };
        (0..VECTOR_BYTES / bytes).step_by(self.run.length).map(locate).collect()
    }

    fn destination(&self, start: Int<'k>, [row, depth]: [Int<'k>; 2]) -> Value {
        self.kernel().shared(start + self.shared.offset(row, depth))
    }

    /// Fills the tile at `start` in shared memory with zeros.
    pub fn clear(&self, start: Int<'k>) {
        let kernel = self.kernel();
        for turn in 0..self.chunks.len() {
            let number = kernel.thread() * self.chunks.len() + turn;
            let (across, length) = (DEPTH_BYTES / VECTOR_BYTES, VECTOR_BYTES / self.shared.element.bytes());
            let place = self.destination(start, [number / across, number % across * length]);
            kernel.builder.store(kernel.splat(self.shared.element, 0, length), place, VECTOR_BYTES);
        }
    }

    /// Starts the hardware's copy of a step's tile to `start` in shared memory.
    pub fn start_copy(&self, read: &Read, step: &Step<'k>, start: Int<'k>) {
        let (kernel, builder) = (self.kernel(), &self.kernel().builder);
        for &chunk in &self.chunks {
            let (point, is_inside) = self.runs(step, chunk).remove(0);
            let from = kernel.element_address(read.buffer, kernel.position(read, &point));
            let [all, none] = [VECTOR_BYTES, 0].map(|bytes| kernel.int(bytes).narrow().value);
            let taken = is_inside.map(|is_inside| builder.select(is_inside, all, none));
            let name =
                format!("llvm.nvvm.cp.async.cg.shared.global.16{}", if taken.is_some() { ".s" } else { "" });
            let arguments = [self.destination(start, chunk), from].into_iter().chain(taken).collect_vec();
            builder.intrinsic(&name, kernel.void(), &arguments);
        }
    }

    /// Starts the loads of a step's tile. Nothing waits for them until [`Staging::deposit`].
    pub fn fetch(&self, step: &Step<'k>) -> Vec<Value> {
        let points = self.chunks.iter().flat_map(|&chunk| self.runs(step, chunk));
        let leaves = self.leaves();
        let fetch = |(point, _): (Vec<_>, _)| {
            leaves.iter().map(|leaf| self.kernel().leaf(leaf, &point, self.run)).collect_vec()
        };
        points.flat_map(fetch).collect()
    }

    fn leaves(&self) -> Vec<&'k Expr> {
        self.factor
            .parts()
            .into_iter()
            .filter(|part| matches!(part, Expr::Read(_) | Expr::Position))
            .unique()
            .collect()
    }

    /// Computes the factor from what was fetched, and stores it at `start` in shared memory.
    pub fn deposit(&self, step: &Step<'k>, fetched: &mut dyn Iterator<Item = Value>, start: Int<'k>) {
        let (kernel, builder, leaves) = (self.kernel(), &self.kernel().builder, self.leaves());
        let mut compute = |(_, is_inside): (_, Option<Value>)| {
            let values = fetched.take(leaves.len()).collect_vec();
            let value = kernel.evaluate(self.factor, self.run.length, &mut |leaf| {
                values[leaves.iter().position(|&other| other == leaf).expect("every leaf is fetched")]
            });
            is_inside.map_or(value, |is_inside| builder.select(is_inside, value, value.ty().zero()))
        };
        let chunk = |&chunk: &[Int<'k>; 2]| {
            kernel.join(&self.runs(step, chunk).into_iter().map(&mut compute).collect_vec())
        };
        let values = self.chunks.iter().map(chunk).collect_vec();
        let store = |value: Value, place| {
            builder.store(
                value,
                self.destination(start, place),
                vectors::lanes(value) * self.shared.element.bytes(),
            );
        };
        let Some(group) = self.transposed else {
            return values.into_iter().zip(&self.chunks).for_each(|(value, &chunk)| store(value, chunk));
        };
        for (values, chunks) in values.chunks(group).zip(self.chunks.chunks(group)) {
            for row in 0..vectors::lanes(values[0]) {
                let column = values.iter().map(|&value| builder.extract(value, row)).collect_vec();
                store(kernel.join(&column), [chunks[0][0] + row, chunks[0][1]]);
            }
        }
    }
}
