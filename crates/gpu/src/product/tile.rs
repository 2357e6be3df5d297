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
    /// The sums are kept with the opposite sign, for instructions that cannot subtract.
    pub is_flipped: bool,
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
    pub fn new(
        kernel: &'k Kernel,
        product: &'k Product,
        size: [usize; 2],
        number: Int<'k>,
        can_subtract: bool,
    ) -> Self {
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
        Self { kernel, product, size, origin, is_flipped: product.sum.is_negated && !can_subtract }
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

    /// What the sums of `length` neighbours start from, in the unit's type.
    pub fn seed(&self, place: Place<'k>, length: usize) -> Value {
        let (kernel, sum) = (self.kernel, &self.product.sum);
        let element = self.product.unit.accumulator();
        let Some(seed) = &sum.seed else { return kernel.splat(element, 0, length) };
        let (run, points) = self.runs(place, length);
        let part = |(point, _): &(Vec<Int<'k>>, _)| {
            kernel.evaluate(seed, run.length, &mut |leaf| kernel.leaf(leaf, point, run))
        };
        let seed = kernel.convert(kernel.join(&points.iter().map(part).collect_vec()), sum.element, element);
        if self.is_flipped { kernel.apply(&Op::Neg, element, &[seed]) } else { seed }
    }

    /// Does the work after the sums, each of `length` neighbours, and stores the results. All the loads come first,
    /// so that they are in flight together.
    pub fn finish(&self, sums: &[(Place<'k>, Value)], length: usize) {
        let (kernel, Product { stage, sum, unit, .. }) = (self.kernel, self.product);
        let (element, mut results) = (unit.accumulator(), vec![]);
        for &(place, mut total) in sums {
            if self.is_flipped {
                // Unlike a negation, this leaves a zero positive.
                total = kernel.apply(&Op::Sub, element, &[total.ty().zero(), total]);
            }
            let (run, points) = self.runs(place, length);
            let parts = kernel.split(kernel.convert(total, element, sum.element), run.length);
            for ((point, is_inside), part) in points.into_iter().zip(parts) {
                let value = kernel.evaluate(&stage.value, run.length, &mut |leaf| match leaf {
                    Expr::Sum(_) => part,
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
