//! The main loop of a product: while the waves multiply one step's tiles, later ones are on their way.

use itertools::{Itertools, iproduct};
use matforge_ir::Extent;
use matforge_llvm::Value;

use super::Product;
use super::staging::{DEPTH_BYTES, Staging, Step};
use super::tile::{Place, Tile};
use crate::int::Int;
use crate::kernel::{Grid, Kernel, WAVE};
use crate::{Formula, Operator};

/// With fewer groups than this, a large GPU is better filled by smaller tiles.
const ENOUGH_GROUPS: u64 = 96;
/// The steps in shared memory when the hardware copies them. Three on their way hide the latency of device memory.
const COPIED_STAGES: usize = 4;

/// The size of a group's tile, and its number of waves, along each side.
fn choose_tile(product: &Product) -> ([usize; 2], [usize; 2]) {
    let extents = [0, 1].map(|side| product.extent(side).expected());
    if extents.iter().all(|&extent| extent <= 16) {
        return ([16; 2], [1; 2]);
    }
    let up_to = |limit: usize| extents.map(|extent| extent.min(limit).next_power_of_two().max(32));
    let large = up_to(128);
    let is_enough = product.tiles(large).constant().is_none_or(|tiles| tiles >= ENOUGH_GROUPS);
    match product.unit.accumulator().bytes() {
        _ if is_enough && product.unit.is_matrix_unit() => (large, [2; 2]),
        // Ordinary multiplications need more registers for their operands, so a thread has fewer sums.
        4 if is_enough && large == [128; 2] => (large, [4, 2]),
        _ => (up_to(64), [2; 2]),
    }
}

/// Builds the kernel.
pub fn build(kernel: &Kernel, product: &Product) -> Grid {
    let ((size, waves), unit) = (choose_tile(product), &product.unit);
    let threads = WAVE * waves[0] * waves[1];
    let tile = Tile::new(kernel, product, size, kernel.group(), unit.has_modifiers());
    let stagings = [0, 1].map(|side| Staging::new(&tile, side, threads));
    let (wave, span) = (kernel.thread() / WAVE, [0, 1].map(|side| size[side] / waves[side]));
    let corner = [wave / waves[1] * span[0], wave % waves[1] * span[1]];
    let firsts = [0, 1]
        .map(|side| (0..span[side]).step_by(unit.shape()[side]).map(|first| corner[side] + first).collect());
    let stages = if stagings.iter().any(|staging| staging.copied.is_some()) { COPIED_STAGES } else { 2 };
    let pipeline = Pipeline { tile: &tile, stagings, firsts, stages };

    let (places, length) = (pipeline.places(), unit.run_length());
    let sums = pipeline.run(places.iter().map(|&place| tile.seed(place, length)).collect());
    // A few rows at a time, so that the operands of the work after the sum fit in registers.
    for sums in places.into_iter().zip(sums).collect_vec().chunks(32 / length) {
        tile.finish(sums, length);
    }
    let summary = format!("{}x{} tiles on {}, in {stages} stages", size[0], size[1], unit.name());
    Grid { groups: product.tiles(size), threads, shared_bytes: stages * pipeline.stage_bytes(), summary }
}

struct Pipeline<'k> {
    tile: &'k Tile<'k>,
    stagings: [Staging<'k>; 2],
    /// Along each side, the first row of each of the wave's fragments.
    firsts: [Vec<Int<'k>>; 2],
    /// The steps that shared memory holds.
    stages: usize,
}

impl<'k> Pipeline<'k> {
    fn stage_bytes(&self) -> usize {
        self.stagings.iter().map(|staging| staging.shared.bytes()).sum()
    }

    /// Where a factor's tile of a step is in shared memory.
    fn start(&self, step: Int<'k>, side: usize) -> Int<'k> {
        step.narrow() % self.stages * self.stage_bytes() + side * self.stagings[0].shared.bytes()
    }

    /// Where each of the thread's runs of sums is, fragment by fragment.
    fn places(&self) -> Vec<Place<'k>> {
        let within = self.tile.product.unit.places(self.tile.kernel.thread() % WAVE);
        let places = iproduct!(&self.firsts[0], &self.firsts[1], &within);
        places.map(|(&row, &column, within)| [row + within[0], column + within[1]]).collect()
    }

    fn depth(&self) -> usize {
        DEPTH_BYTES / self.stagings[0].shared.element.bytes()
    }

    /// The summed axes, with the number of steps along each.
    fn summed_axes(&self) -> Vec<(usize, Formula)> {
        let Product { stage, sum, depth, .. } = self.tile.product;
        let others =
            sum.axes.iter().filter(|&axis| axis != depth).map(|&axis| (axis, stage.extents[axis].into()));
        [(*depth, Formula::from(stage.extents[*depth]).div_ceil(self.depth()))]
            .into_iter()
            .chain(others)
            .collect()
    }

    /// The tile of the sum that a step takes. The ragged one comes first, which spares the loop its masks.
    fn step(&self, number: Int<'k>) -> Step<'k> {
        let (kernel, axes, mut point) = (self.tile.kernel, self.summed_axes(), self.tile.origin.clone());
        let (depth, count) = axes[0].clone();
        let is_whole =
            matches!(self.tile.product.stage.extents[depth], Extent::Fixed(size) if size % self.depth() == 0);
        let is_first = number.constant() == Some(0);
        match axes.len() {
            1 if is_whole => point[depth] = number,
            1 => point[depth] = if is_first { kernel.computed(count) } else { number } - 1,
            _ => kernel.locate(number, &axes, &mut point),
        }
        point[depth] = point[depth] * self.depth();
        Step { point, is_masked: is_first || axes.len() > 1 }
    }

    fn start_copies(&self, number: Int<'k>, steps: Int<'k>) {
        let kernel = self.tile.kernel;
        if self.stages == COPIED_STAGES {
            kernel.when(number.is_below(steps), || {
                for (side, staging) in self.stagings.iter().enumerate() {
                    if let Some(read) = staging.copied {
                        staging.start_copy(read, &self.step(number), self.start(number, side));
                    }
                }
            });
            kernel.builder.intrinsic("llvm.nvvm.cp.async.commit.group", kernel.void(), &[]);
        }
    }

    /// Brings a step's tiles through registers, if there is such a step. `meanwhile` runs while they are loading.
    fn bring<T>(&self, number: Int<'k>, steps: Int<'k>, meanwhile: impl FnOnce() -> T) -> T {
        let (kernel, exists, step) = (self.tile.kernel, number.is_below(steps), self.step(number));
        let sides = self.stagings.iter().enumerate().filter(|(_, staging)| staging.copied.is_none());
        let fetched = kernel
            .values_when(exists, || sides.clone().flat_map(|(_, staging)| staging.fetch(&step)).collect());
        let result = meanwhile();
        kernel.when(exists, || {
            let mut fetched = fetched.into_iter();
            sides.for_each(|(side, staging)| staging.deposit(&step, &mut fetched, self.start(number, side)));
        });
        result
    }

    /// The sums after all the steps.
    fn run(&self, seeds: Vec<Value>) -> Vec<Value> {
        let (kernel, unit) = (self.tile.kernel, &self.tile.product.unit);
        let count: Formula = self.summed_axes().into_iter().map(|(_, count)| count).product();
        let steps = kernel.computed(count.clone());
        (0..self.stages - 1).for_each(|number| self.start_copies(kernel.int(number), steps));
        self.bring(kernel.int(0), steps, || ());
        let body = |number: Int<'k>, sums: &[Value]| {
            if self.stages == COPIED_STAGES {
                let pending = kernel.int(self.stages - 2).narrow().value;
                kernel.builder.intrinsic("llvm.nvvm.cp.async.wait.group", kernel.void(), &[pending]);
            }
            // This step's tiles are complete, and no wave still reads those of the one before.
            kernel.barrier();
            self.start_copies(number + (self.stages - 1), steps);
            self.bring(number + 1, steps, || self.multiply(number, sums))
        };
        let seeds = seeds.into_iter().map(|seed| unit.pack(kernel, seed)).collect_vec();
        // Outside the loop, the first instructions can take the seeds' signs and constants as modifiers.
        let peeled = usize::from(unit.has_modifiers());
        let mut sums = seeds;
        if peeled > 0 {
            // A sum of nothing multiplies one tile of zeros.
            kernel.when(steps.is_below(1), || {
                self.stagings.iter().enumerate().for_each(|(side, staging)| {
                    staging.clear(self.start(kernel.int(0), side));
                })
            });
            sums = body(kernel.int(0), &sums);
        }
        if count.apply(Operator::Sub, peeled).constant() != Some(0) {
            sums = kernel.repeat([kernel.int(peeled), steps, kernel.int(1)], &sums, body);
        }
        sums.into_iter().map(|sum| unit.unpack(kernel, sum)).collect()
    }

    fn multiply(&self, step: Int<'k>, sums: &[Value]) -> Vec<Value> {
        let (kernel, Product { unit, sum, .. }) = (self.tile.kernel, self.tile.product);
        let (mut sums, subtracts) = (sums.to_vec(), sum.is_negated && !self.tile.is_flipped);
        let runs = sums.len() / (self.firsts[0].len() * self.firsts[1].len());
        for depth in (0..self.depth()).step_by(unit.shape()[2]) {
            let load = |side: usize, first: Int<'k>| {
                let shared = self.stagings[side].shared;
                let address = |row: Int<'k>, further: Int<'k>| {
                    kernel.shared(self.start(step, side) + shared.offset(first + row, further + depth))
                };
                unit.load(kernel, side, shared, &address)
            };
            let columns = self.firsts[1].iter().map(|&first| load(1, first)).collect_vec();
            for (&first, sums) in self.firsts[0].iter().zip(sums.chunks_mut(runs * columns.len())) {
                let row = load(0, first);
                for (&column, sums) in columns.iter().zip(sums.chunks_mut(runs)) {
                    unit.multiply(kernel, [row, column], sums, subtracts);
                }
            }
        }
        sums
    }
}
