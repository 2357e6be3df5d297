//! Chooses the blocks of a large product, by a model of the bytes that move between the caches.

use itertools::Itertools;
use matforge_loops::Machine;

// Cycles per byte, rounded from timings on Zen 5.
/// Copying from or to memory, with no arithmetic to hide behind.
const COPY: f64 = 0.12;
/// Reading while the multipliers are busy.
const STREAM: f64 = 0.015;
/// The same from memory, which is the least that a product can then take.
const STREAM_FROM_MEMORY: f64 = 0.5;
/// One pass over partial sums that stay in the cache, and over those that do not.
const ACCUMULATE: [f64; 2] = [0.04, 0.12];
/// Transposing in registers.
const TURN: f64 = 0.08;
/// Starting a run of adjacent elements costs as much as this many more bytes.
const RUN_START_BYTES: f64 = 256.0;
/// The share of its time that a product may give for being cut in two, so that threads can share it.
const WORTH_OF_TASKS: f64 = 0.08;

/// The share of the cache for the packed block. The next block and the other arrays pass through the rest.
const MOST_ROWS: f64 = 0.35;
/// The same where it is used for so many columns that the next block can come from further away.
const MOST_REUSED_ROWS: f64 = 0.5;
const MANY_USES: usize = 256;
/// How many granules one of the starts of the search has along each axis but the rows.
const WIDE_START: usize = 32;
/// The share for sums that are read back across their vectors, and so must stay in it.
const MOST_TURNED_SUMS: f64 = 0.4;
/// How many times the size of its own cache a core can count on finding in the shared one.
const SHARED_CACHE: f64 = 12.0;

/// An array of a product.
#[derive(Clone)]
pub struct Array {
    /// The axes of the stage that move through it, the fastest first.
    pub axes: Vec<usize>,
    pub element_bytes: usize,
    /// It can be packed while compiling.
    pub is_constant: bool,
}

impl Array {
    pub fn bytes(&self, sizes: &[usize]) -> f64 {
        self.axes.iter().map(|&axis| sizes[axis] as f64).product::<f64>() * self.element_bytes as f64
    }
}

/// A product whose vectors run along one axis.
pub struct Model<'a> {
    pub machine: Machine,
    /// The extent of each axis: those of the output, then the summed ones.
    pub sizes: &'a [usize],
    pub rank: usize,
    pub row_axis: usize,
    /// The bytes of one sum, and how many fill a vector.
    pub sum_bytes: usize,
    pub lanes: usize,
    /// The terms must be added in order, so only the outermost summed axis may be cut.
    pub keeps_order: bool,
    /// The block of another sum is kept meanwhile.
    pub has_other_sums: bool,
    /// The factor that varies along the rows. It is packed.
    pub rows: &'a Array,
    /// The other, which is read an element at a time.
    pub columns: &'a Array,
    pub copies_columns: bool,
    pub output: &'a Array,
}

impl Model<'_> {
    /// Blocks along an axis come in multiples of this, so that they hold whole tiles.
    pub fn granule(&self, axis: usize) -> usize {
        let is_column = |axis: &&usize| **axis < self.rank && !self.rows.axes.contains(axis);
        let longest_column = self.columns.axes.iter().filter(is_column).max_by_key(|&&axis| self.sizes[axis]);
        match axis {
            _ if axis == self.row_axis => 2 * self.lanes,
            _ if longest_column == Some(&axis) => 12,
            _ if axis >= self.rank && self.sizes[axis] > 16 => 4,
            _ => 1,
        }
    }

    /// Whether the sums are stored across their vectors.
    pub fn turns_output(&self) -> bool {
        self.output.axes.first() != Some(&self.row_axis)
    }

    /// The best block along each axis, and the cycles that the product then takes.
    pub fn best(&self) -> (f64, Vec<usize>) {
        let mut least =
            (0..self.sizes.len()).map(|axis| self.granule(axis).min(self.sizes[axis])).collect_vec();
        for axis in (self.rank..least.len()).filter(|&axis| self.keeps_order && self.sizes[axis] > 1).skip(1)
        {
            least[axis] = self.sizes[axis];
        }
        let unsplit = [&least[..self.rank], &self.sizes[self.rank..]].concat();
        // A whole axis joins its runs to the next axis's, which growing it by steps would not foresee.
        let mut joined = least.clone();
        joined[self.rows.axes[0]] = self.sizes[self.rows.axes[0]];
        // Nor would it foresee that sums which leave the cache pay for themselves in fewer passes.
        let widen = |(axis, &size): (usize, &usize)| {
            if axis == self.row_axis { size } else { (WIDE_START * size).min(self.sizes[axis]) }
        };
        let wide = least.iter().enumerate().map(widen).collect_vec();
        let starts = [unsplit, joined, wide].into_iter().filter(|blocks| self.fits(blocks)).chain([least]);
        let grown = starts.map(|blocks| self.grown(blocks));
        grown.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a start")
    }

    /// Grows whichever block gains most for its growth, while one gains and all fit.
    fn grown(&self, blocks: Vec<usize>) -> (f64, Vec<usize>) {
        let mut best = (self.cycles(&blocks), blocks);
        loop {
            let doubled = (0..self.sizes.len()).cartesian_product([2, 4]).map(|(axis, factor)| {
                let mut blocks = best.1.clone();
                blocks[axis] = (factor * blocks[axis]).min(self.sizes[axis]);
                blocks
            });
            let priced =
                doubled.filter(|blocks| self.fits(blocks)).map(|blocks| (self.cycles(&blocks), blocks));
            let volume = |blocks: &[usize]| blocks.iter().map(|&size| (size as f64).ln()).sum::<f64>();
            let gain = |(cycles, blocks): &(f64, Vec<usize>)| {
                (best.0 - cycles) / (volume(blocks) - volume(&best.1)).max(0.1)
            };
            match priced.max_by(|a, b| gain(a).total_cmp(&gain(b))) {
                Some(next) if next.0 < best.0 => best = next,
                _ => return best,
            }
        }
    }

    fn accumulates(&self, blocks: &[usize]) -> bool {
        self.turns_output() || blocks[self.rank..] != self.sizes[self.rank..]
    }

    fn summed(&self, array: &Array) -> Array {
        Array { element_bytes: self.sum_bytes, ..array.clone() }
    }

    fn fits(&self, blocks: &[usize]) -> bool {
        let share = |array: &Array| self.summed(array).bytes(blocks) / self.machine.cache_bytes as f64;
        // With several axes of rows, the columns are read again for each, and so must stay in the cache too.
        let row_axes = self.rows.axes.iter().filter(|&&axis| axis < self.rank && blocks[axis] > 1);
        let most_columns = if row_axes.count() > 1 {
            0.25
        } else if self.copies_columns {
            1.0
        } else {
            f64::MAX
        };
        let most_sums = if self.turns_output() { MOST_TURNED_SUMS } else { 2.0 };
        let uses = (0..self.rank)
            .filter(|axis| !self.rows.axes.contains(axis))
            .map(|axis| blocks[axis])
            .fold(1, usize::saturating_mul);
        share(self.rows) <= if uses >= MANY_USES { MOST_REUSED_ROWS } else { MOST_ROWS }
            && share(self.columns) <= most_columns
            && (!(self.accumulates(blocks) || self.has_other_sums) || share(self.output) <= most_sums)
    }

    fn cycles(&self, blocks: &[usize]) -> f64 {
        let count = |axis: usize| self.sizes[axis].div_ceil(blocks[axis]) as f64;
        let traffic = |array: &Array, cost: f64| {
            let whole = array.axes.iter().take_while(|&&axis| blocks[axis] == self.sizes[axis]).count();
            let run =
                Array { axes: array.axes.iter().copied().take(whole + 1).collect(), ..*array }.bytes(blocks);
            let passes: f64 = (0..self.rank).filter(|axis| !array.axes.contains(axis)).map(count).product();
            array.bytes(self.sizes) * passes * cost * (1.0 + RUN_START_BYTES / run)
        };
        let rows = self.sizes[self.row_axis];
        let terms = self.sizes.iter().map(|&size| size as f64).product::<f64>() / rows as f64;
        let multiplying =
            terms * rows.div_ceil(self.lanes) as f64 / f64::from(self.machine.multiplies_per_cycle());
        let turn = |is_turned: bool| if is_turned { TURN } else { 0.0 };
        let is_spilled =
            self.summed(self.output).bytes(blocks) > MOST_TURNED_SUMS * self.machine.cache_bytes as f64;
        let passes = 1.0 + (self.rank..self.sizes.len()).map(count).product::<f64>();
        let accumulating = if self.accumulates(blocks) {
            ACCUMULATE[usize::from(is_spilled)] * passes + turn(self.turns_output())
        } else {
            0.0
        };
        let is_far = self.columns.bytes(self.sizes) > SHARED_CACHE * self.machine.cache_bytes as f64;
        let total = multiplying.max(if is_far { traffic(self.columns, STREAM_FROM_MEMORY) } else { 0.0 })
            + traffic(
                self.rows,
                if self.rows.is_constant {
                    STREAM
                } else {
                    COPY + turn(self.rows.axes.first() != Some(&self.row_axis))
                },
            )
            + traffic(self.columns, if self.copies_columns { COPY } else { STREAM })
            + traffic(self.output, if self.accumulates(blocks) { 2.0 * COPY } else { 2.0 * STREAM })
            + self.summed(self.output).bytes(self.sizes) * accumulating;
        total * (1.0 + WORTH_OF_TASKS / (0..self.rank).map(count).product::<f64>())
    }
}
