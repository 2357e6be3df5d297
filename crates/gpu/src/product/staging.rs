//! Moves a factor's tile from device memory to shared memory, 16 bytes at a time.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_llvm::Value;
use matforge_loops::{Expr, Read};

use super::Product;
use super::shared::{DEPTH_BYTES, SharedTile, Spot};
use super::tile::Tile;
use crate::array::{Array, Run, Source};
use crate::int::Int;
use crate::kernel::{Kernel, VECTOR_BYTES};
use crate::{Formula, Vendor};

/// One thread's part in moving one factor.
pub struct Staging<'k> {
    tile: &'k Tile<'k>,
    side: usize,
    factor: &'k Expr,
    pub shared: SharedTile,
    /// The elements that are loaded together. A chunk of 16 bytes is one run or several.
    run: Run,
    /// Where each of the thread's chunks starts.
    chunks: Vec<Spot<'k>>,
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

/// Where a run of a factor is read.
struct Site<'k> {
    point: Vec<Int<'k>>,
    /// A point before it, which is the same in every thread: this one, moved by some rows and some depth.
    anchor: (Vec<Int<'k>>, [usize; 2]),
    /// Whether it is within the sum, where that is in doubt.
    is_inside: Option<Value>,
}

/// Of a factor's two axes, that along which it has neighbours in memory, as far as it has any.
pub fn fastest_axis(product: &Product, side: usize, arrays: &[Array]) -> usize {
    let moves = |read: &Read| arrays[read.buffer].axes(read);
    let order = product.sum.factors[side].reads().map(moves).max_by_key(Vec::len).unwrap_or_default();
    let axes = [product.depth, product.sides[side]];
    order.into_iter().find(|axis| axes.contains(axis)).unwrap_or(product.depth)
}

/// The elements of a factor that are loaded together.
pub fn run_of(kernel: &Kernel, product: &Product, side: usize) -> Run {
    let axis = fastest_axis(product, side, kernel.arrays);
    let length = VECTOR_BYTES / product.unit.factors()[side].bytes();
    Run { axis, length: kernel.granule(product.stage.extents[axis], length) }
}

impl<'k> Staging<'k> {
    pub fn new(tile: &'k Tile<'k>, side: usize, threads: usize) -> Self {
        let (kernel, product) = (tile.kernel, tile.product);
        let (factor, element, rows) =
            (&product.sum.factors[side], product.unit.factors()[side], tile.size[side]);
        let (length, depth) = (VECTOR_BYTES / element.bytes(), DEPTH_BYTES / element.bytes());
        let run @ Run { axis, .. } = run_of(kernel, product, side);
        let is_nvidia = kernel.gpu.vendor() == Vendor::Nvidia;
        let is_along_depth = axis == product.depth || !product.unit.can_transpose();
        let shared = SharedTile { rows, element, is_along_depth, is_padded: !is_nvidia };
        let count = rows * DEPTH_BYTES / VECTOR_BYTES / threads;
        let transposed = (is_along_depth && axis != product.depth).then_some(count.min(length));
        let group = transposed.unwrap_or(1);
        let locate = |number: Int<'k>| match transposed {
            Some(_) => [number / (depth / group) * length, number % (depth / group) * group],
            None if is_along_depth => [number / (depth / length), number % (depth / length) * length],
            None => [number % (rows / length) * length, number / (rows / length)],
        };
        let chunk = |turn: usize| {
            let [row, depth] =
                locate(kernel.int(turn / group * threads)).map(|int| int.constant().expect("it is folded"));
            Spot { own: locate(kernel.thread()), fixed: [row, depth + turn % group] }
        };
        let is_copyable = |read: &&Read| {
            is_nvidia
                && transposed.is_none()
                && run.length == length
                && kernel.arrays[read.buffer].obstacles(read, run, true).is_some_and(|all| kernel.assume(all))
        };
        let copied = if let Expr::Read(read) = factor { Some(read).filter(is_copyable) } else { None };
        Self { tile, side, factor, shared, run, chunks: (0..count).map(chunk).collect(), transposed, copied }
    }

    fn kernel(&self) -> &'k Kernel<'k> {
        self.tile.kernel
    }

    /// Where each run of a chunk is read. Rows past the end repeat the last, since their sums are never stored.
    fn sites(&self, step: &Step<'k>, chunk: Spot<'k>) -> Vec<Site<'k>> {
        let (product, bytes) = (self.tile.product, self.shared.element.bytes());
        let axes = [(product.sides[self.side], self.shared.rows), (product.depth, DEPTH_BYTES / bytes)];
        let locate = |first: usize| {
            let mut site =
                Site { point: step.point.clone(), anchor: (step.point.clone(), [0; 2]), is_inside: None };
            site.anchor.0[product.depth] = self.kernel().int(0);
            for (number, (axis, size)) in axes.into_iter().enumerate() {
                let (first, length) = if axis == self.run.axis { (first, self.run.length) } else { (0, 1) };
                let (own, fixed) = (chunk.own[number], chunk.fixed[number] + first);
                site.is_inside = None;
                if axis == product.depth && !step.is_masked {
                    site.point[axis] = site.point[axis] + own + fixed;
                } else {
                    site.is_inside =
                        self.tile.step(&mut site.point, axis, own.wide() + fixed, [size, length]);
                }
                if site.is_inside.is_none() {
                    site.anchor.1[number] = fixed;
                }
            }
            site
        };
        (0..VECTOR_BYTES / bytes).step_by(self.run.length).map(locate).collect()
    }

    /// Fills the tile at `start` in shared memory with zeros.
    pub fn clear(&self, start: Int<'k>) {
        let (kernel, element) = (self.kernel(), self.shared.element);
        let (across, length) = (DEPTH_BYTES / VECTOR_BYTES, VECTOR_BYTES / element.bytes());
        for turn in 0..self.chunks.len() {
            let number = kernel.thread() * self.chunks.len() + turn;
            let spot = Spot { own: [number / across, number % across * length], fixed: [0; 2] };
            kernel.builder.store(
                kernel.splat(element, 0, length),
                self.shared.address(kernel, start, spot),
                VECTOR_BYTES,
            );
        }
    }

    /// Starts the hardware's copy of a step's tile to `start` in shared memory.
    pub fn start_copy(&self, read: &Read, step: &Step<'k>, start: Int<'k>) {
        let (kernel, builder) = (self.kernel(), &self.kernel().builder);
        for &chunk in &self.chunks {
            let Site { point, is_inside, .. } = self.sites(step, chunk).remove(0);
            let [all, none] = [VECTOR_BYTES, 0].map(|bytes| kernel.word(bytes).value);
            let taken = is_inside.map(|is_inside| builder.select(is_inside, all, none));
            let name =
                format!("llvm.nvvm.cp.async.cg.shared.global.16{}", if taken.is_some() { ".s" } else { "" });
            let ends = [self.shared.address(kernel, start, chunk), kernel.address(read, &point)];
            builder.intrinsic(&name, kernel.void(), &ends.into_iter().chain(taken).collect_vec());
        }
    }

    /// Whether a read is best addressed as AMD's loads can be: by a base that the wave shares, and 32 bits for each
    /// lane. That spares the vector ALU all 64-bit additions.
    fn is_anchored(&self, read: &Read) -> bool {
        let (kernel, product) = (self.kernel(), self.tile.product);
        let array = &kernel.arrays[read.buffer];
        let reach = array.terms(read).into_iter().map(|(index, stride)| {
            let count = match index.axis {
                Some(axis) if axis == product.depth => product.stage.extents[axis].into(),
                Some(axis) if axis == product.sides[self.side] => self.shared.rows.into(),
                _ => Formula::from(0),
            };
            count * stride * index.step.cast_unsigned()
        });
        kernel.gpu.vendor() == Vendor::Amd
            && matches!(array.source, Source::Memory(_))
            && self.run.length > 1
            && kernel.assume([reach.sum::<Formula>() * array.ty.element.bytes() / (1 << 31)])
    }

    /// Starts the loads of a step's tile. Nothing waits for them until [`Staging::deposit`].
    pub fn fetch(&self, step: &Step<'k>) -> Vec<Value> {
        let (kernel, product, leaves) = (self.kernel(), self.tile.product, self.leaves());
        let fetch = |site: &Site<'k>, leaf: &Expr| match leaf {
            Expr::Read(read) if self.is_anchored(read) => {
                let [mut anchor, mut base] = [(); 2].map(|()| site.anchor.0.clone());
                for (axis, by) in [product.sides[self.side], product.depth].into_iter().zip(site.anchor.1) {
                    anchor[axis] = anchor[axis] + by;
                    // LLVM would move a constant to the end of the address, where it takes vector additions.
                    base[axis] = base[axis] + kernel.hidden(by);
                }
                let address = |point: &[Int<'k>]| {
                    kernel.builder.offset(
                        kernel.address(read, &base),
                        kernel.distance(read, &anchor, point).wide().value,
                    )
                };
                kernel.load_at(read, &site.point, self.run, &address)
            }
            _ => kernel.leaf(leaf, &site.point, self.run),
        };
        let sites = self.chunks.iter().flat_map(|&chunk| self.sites(step, chunk));
        sites.flat_map(|site| leaves.iter().map(|leaf| fetch(&site, leaf)).collect_vec()).collect()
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
        let mut compute = |Site { is_inside, .. }| {
            let values = fetched.take(leaves.len()).collect_vec();
            let value = kernel.evaluate(self.factor, self.run.length, &mut |leaf| {
                values[leaves.iter().position(|&other| other == leaf).expect("every leaf is fetched")]
            });
            is_inside.map_or(value, |is_inside| builder.select(is_inside, value, value.ty().zero()))
        };
        let chunk = |&chunk: &Spot<'k>| {
            kernel.join(&self.sites(step, chunk).into_iter().map(&mut compute).collect_vec())
        };
        let values = self.chunks.iter().map(chunk).collect_vec();
        let store = |value: Value, place| {
            builder.store(
                value,
                self.shared.address(kernel, start, place),
                vectors::lanes(value) * self.shared.element.bytes(),
            );
        };
        let Some(group) = self.transposed else {
            return values.into_iter().zip(&self.chunks).for_each(|(value, &chunk)| store(value, chunk));
        };
        for (values, chunks) in values.chunks(group).zip(self.chunks.chunks(group)) {
            for row in 0..vectors::lanes(values[0]) {
                let column = values.iter().map(|&value| builder.extract(value, row)).collect_vec();
                let Spot { own, fixed } = chunks[0];
                store(kernel.join(&column), Spot { own, fixed: [fixed[0] + row, fixed[1]] });
            }
        }
    }
}
