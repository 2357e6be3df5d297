//! Which tile of the result a group computes, how its sums start, and how they become the result.

use itertools::Itertools;
use matforge_ir::{Extent, Op};
use matforge_llvm::Value;
use matforge_loops::Expr;

use super::Product;
use crate::Formula;
use crate::array::Run;
use crate::int::Int;
use crate::kernel::Kernel;

/// Tiles are taken in bands of this many rows, so that groups which run together share operands in the cache.
const BAND: usize = 8;

/// The row and the column, within a tile, of the first of some neighbours along a row.
pub type Place<'k> = [Int<'k>; 2];

/// One tile of a product.
pub struct Tile<'k> {
    pub kernel: &'k Kernel<'k>,
    pub product: &'k Product,
    /// Its rows and columns.
    pub size: [usize; 2],
    /// Its first element, along each axis of the stage.
    pub origin: Vec<Int<'k>>,
}

impl Product {
    pub(super) fn extent(&self, side: usize) -> Extent {
        self.stage.extents[self.sides[side]]
    }

    /// The axes of the result that tiles do not span, each with its size.
    pub fn batch_axes(&self) -> Vec<(usize, Formula)> {
        let axes = (0..self.stage.rank).rev().filter(|axis| !self.sides.contains(axis));
        axes.map(|axis| (axis, self.stage.extents[axis].into())).collect()
    }

    fn tiles_along(&self, size: [usize; 2]) -> [Formula; 2] {
        [0, 1].map(|side| Formula::from(self.extent(side)).div_ceil(size[side]))
    }

    /// The number of tiles of this size.
    pub(super) fn tiles(&self, size: [usize; 2]) -> Formula {
        self.batch_axes().into_iter().map(|(_, size)| size).chain(self.tiles_along(size)).product()
    }
}

impl<'k> Tile<'k> {
    /// The tile of this number, a 32-bit integer.
    pub fn new(kernel: &'k Kernel, product: &'k Product, size: [usize; 2], number: Int<'k>) -> Self {
        let [rows, columns] = product.tiles_along(size).map(|count| kernel.computed(count).narrow());
        let mut origin = vec![kernel.int(0); product.stage.extents.len()];
        let batch = product.batch_axes();
        let mut within = number;
        if !batch.is_empty() {
            kernel.locate((number / (rows * columns)).wide(), &batch, &mut origin);
            within = number % (rows * columns);
        }
        let (first, rest) = (within / (columns * BAND) * BAND, within % (columns * BAND));
        let height = match rows.constant() {
            Some(rows) if rows <= BAND || rows % BAND == 0 => kernel.int(rows.min(BAND)).narrow(),
            _ => (rows - first).min(BAND),
        };
        for (side, position) in [first + rest % height, rest / height].into_iter().enumerate() {
            origin[product.sides[side]] = position.wide() * size[side];
        }
        Self { kernel, product, size, origin }
    }

    /// Moves `point` along an axis whose tiles are `size` long. Where that could pass the end it stops at the
    /// last run of `length`, and returns whether it did not have to.
    pub fn step(
        &self,
        point: &mut [Int<'k>],
        axis: usize,
        by: Int<'k>,
        [size, length]: [usize; 2],
    ) -> Option<Value> {
        let (extent, wanted) = (self.product.stage.extents[axis], point[axis] + by);
        point[axis] = wanted;
        if extent.fixed().is_some_and(|extent| extent % size == 0) {
            return None;
        }
        let end = self.kernel.computed(extent);
        point[axis] = wanted.min(end - length);
        Some(wanted.is_below(end))
    }

    /// The runs that make up `length` neighbours from a place: where each is, and whether it is in the result.
    /// One that is not may read an addend while another thread updates it in place, but its value is never stored.
    fn runs(&self, place: Place<'k>, length: usize) -> (Run, Vec<(Vec<Int<'k>>, Value)>) {
        let [rows, columns] = self.product.sides;
        let run = Run { axis: columns, length: self.kernel.granule(self.product.extent(1), length) };
        let locate = |first: usize| {
            let mut point = self.origin.clone();
            let row = self.step(&mut point, rows, place[0], [self.size[0], 1]);
            let column = self.step(&mut point, columns, place[1] + first, [self.size[1], run.length]);
            (point, self.kernel.all(row.into_iter().chain(column)))
        };
        (run, (0..length).step_by(run.length).map(locate).collect())
    }

    /// The sum's seed along a run, in the unit's type.
    fn seed(&self, point: &[Int<'k>], run: Run) -> Value {
        let (kernel, Product { sum, unit, .. }) = (self.kernel, self.product);
        let Some(seed) = &sum.seed else { return kernel.splat(unit.accumulator(), 0, run.length) };
        let seed = kernel.evaluate(seed, run.length, &mut |leaf| kernel.leaf(leaf, point, run));
        kernel.convert(seed, sum.element, unit.accumulator())
    }

    /// What the sums of `length` neighbours start from. A unit with modifiers takes the seed and the sign at no cost.
    /// For the others they are left to [`Tile::finish`], which keeps their addresses out of the main loop.
    pub fn start(&self, place: Place<'k>, length: usize) -> Value {
        if !self.product.unit.has_modifiers() {
            return self.kernel.splat(self.product.unit.accumulator(), 0, length);
        }
        let (run, points) = self.runs(place, length);
        self.kernel.join(&points.iter().map(|(point, _)| self.seed(point, run)).collect_vec())
    }

    /// Does the work after the sums, each of `length` neighbours, and stores the results. All the loads come first,
    /// so that they are in flight together.
    pub fn finish(&self, sums: &[(Place<'k>, Value)], length: usize) {
        let (kernel, Product { stage, sum, unit, .. }) = (self.kernel, self.product);
        let (element, mut results) = (unit.accumulator(), vec![]);
        for &(place, totals) in sums {
            let (run, points) = self.runs(place, length);
            for ((point, is_inside), mut total) in points.into_iter().zip(kernel.split(totals, run.length)) {
                if !unit.has_modifiers() && (sum.seed.is_some() || sum.is_negated) {
                    let op = if sum.is_negated { Op::Sub } else { Op::Add };
                    total = kernel.apply(&op, element, &[self.seed(&point, run), total]);
                }
                let value = kernel.evaluate(&stage.value, run.length, &mut |leaf| match leaf {
                    Expr::Sum(_) => kernel.convert(total, element, sum.element),
                    _ => kernel.leaf(leaf, &point, run),
                });
                results.push((point, run, is_inside, value));
            }
        }
        for (point, run, is_inside, value) in results {
            kernel.when(is_inside, || kernel.store(&stage.written(), &point, run, value));
        }
    }
}
