//! The main loop of a product: while the waves multiply one step's tiles, later ones are on their way.

use itertools::{Itertools, iproduct};
use matforge_ir::Extent;
use matforge_llvm::Value;

use super::Product;
use super::shared::{DEPTH_BYTES, Spot};
use super::staging::{Staging, Step, run_of};
use super::tile::{Place, Tile};
use crate::int::Int;
use crate::kernel::{Grid, Kernel, WAVE};
use crate::{Formula, Vendor};

/// With fewer groups than this, a large GPU is better filled by smaller tiles.
const ENOUGH_GROUPS: u64 = 96;
/// The steps in shared memory when the hardware copies them. Three on their way hide the latency of device memory.
const COPIED_STAGES: usize = 4;

/// The size of a group's tile, and its number of waves, along each side.
fn choose_tile(kernel: &Kernel, product: &Product) -> ([usize; 2], [usize; 2]) {
    let extents = [0, 1].map(|side| product.extent(side).expected());
    if extents.iter().all(|&extent| extent <= 16) {
        return ([16; 2], [1; 2]);
    }
    let up_to = |limit: usize| extents.map(|extent| extent.min(limit).next_power_of_two().max(32));
    let large = up_to(128);
    let is_enough = product.tiles(large).constant().is_none_or(|tiles| tiles >= ENOUGH_GROUPS);
    // Narrow loads each take a register and an address, which leaves no room for many sums.
    let is_narrow =
        |side: usize| run_of(kernel, product, side).length * product.unit.factors()[side].bytes() < 8;
    let is_enough = is_enough && !is_narrow(0) && !is_narrow(1) && kernel.is_hopeful;
    match product.unit.accumulator().bytes() {
        _ if is_enough && product.unit.is_matrix_unit() => (large, [2; 2]),
        // Ordinary multiplications need more registers for their operands, so a thread has fewer sums.
        4 if is_enough && large == [128; 2] => (large, [4, 2]),
        _ => (up_to(64), [2; 2]),
    }
}

/// Builds the kernel.
pub fn build(kernel: &Kernel, product: &Product) -> Grid {
    let ((size, waves), unit) = (choose_tile(kernel, product), &product.unit);
    let threads = WAVE * waves[0] * waves[1];
    let tile = Tile::new(kernel, product, size, kernel.group());
    let stagings = [0, 1].map(|side| Staging::new(&tile, side, threads));
    let stages = if stagings.iter().any(|staging| staging.copied.is_some()) { COPIED_STAGES } else { 2 };
    let pipeline = Pipeline { tile: &tile, stagings, waves, stages };

    let length = unit.run_length();
    let sums = pipeline
        .run(pipeline.places(kernel.thread()).into_iter().map(|place| tile.start(place, length)).collect());
    let places = pipeline.places(kernel.fresh_thread(threads));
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
    /// The number of waves along each side.
    waves: [usize; 2],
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

    /// The first row and column of the wave's part of the tile.
    fn corner(&self, thread: Int<'k>) -> Place<'k> {
        let (wave, size) = (thread / WAVE, self.tile.size);
        [wave / self.waves[1] * (size[0] / self.waves[0]), wave % self.waves[1] * (size[1] / self.waves[1])]
    }

    /// Where each of the wave's fragments starts along a side, from its corner.
    fn fragments(&self, side: usize) -> Vec<usize> {
        (0..self.tile.size[side] / self.waves[side]).step_by(self.tile.product.unit.shape()[side]).collect()
    }

    /// Where each of the thread's runs of sums is, fragment by fragment.
    fn places(&self, thread: Int<'k>) -> Vec<Place<'k>> {
        let (corner, within) = (self.corner(thread), self.tile.product.unit.places(thread % WAVE));
        let places = iproduct!(self.fragments(0), self.fragments(1), &within);
        places
            .map(|(row, column, within)| [corner[0] + within[0] + row, corner[1] + within[1] + column])
            .collect()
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
        let ((depth, count), number) = (axes[0].clone(), number.wide());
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

    /// Brings a step's tiles through registers to their place for step `place`, if the step `exists`.
    /// `meanwhile` runs while they are loading.
    fn bring<T>(&self, [number, place]: [Int<'k>; 2], exists: Value, meanwhile: impl FnOnce() -> T) -> T {
        let (kernel, step) = (self.tile.kernel, self.step(number));
        let sides = self.stagings.iter().enumerate().filter(|(_, staging)| staging.copied.is_none());
        let fetched = kernel
            .values_when(exists, || sides.clone().flat_map(|(_, staging)| staging.fetch(&step)).collect());
        kernel.keep_order();
        let result = meanwhile();
        kernel.when(exists, || {
            let mut fetched = fetched.into_iter();
            sides.for_each(|(side, staging)| staging.deposit(&step, &mut fetched, self.start(place, side)));
        });
        result
    }

    /// One step, and the loads of those that follow. With `repeats_last`, a step after the last is the last again.
    fn advance(&self, [number, steps]: [Int<'k>; 2], sums: &[Value], repeats_last: bool) -> Vec<Value> {
        let (kernel, next) = (self.tile.kernel, number + 1);
        if self.stages == COPIED_STAGES {
            let pending = kernel.word(self.stages - 2).value;
            kernel.builder.intrinsic("llvm.nvvm.cp.async.wait.group", kernel.void(), &[pending]);
        }
        // This step's tiles are complete, and no wave still reads those of the one before.
        kernel.barrier();
        self.start_copies(number + (self.stages - 1), steps);
        let (brought, exists) =
            if repeats_last { (next.min(steps - 1), kernel.all([])) } else { (next, next.is_below(steps)) };
        self.bring([brought, next], exists, || self.multiply(number, sums))
    }

    /// The sums after all the steps.
    fn run(&self, starts: Vec<Value>) -> Vec<Value> {
        let (kernel, unit) = (self.tile.kernel, &self.tile.product.unit);
        let count: Formula = self.summed_axes().into_iter().map(|(_, count)| count).product();
        let (first, steps) = (kernel.word(0), kernel.computed(count.clone()).narrow());
        (0..self.stages - 1).for_each(|number| self.start_copies(kernel.word(number), steps));
        self.bring([first; 2], first.is_below(steps), || ());
        let mut sums = starts.into_iter().map(|start| unit.pack(kernel, start)).collect_vec();
        // On AMD the first step stands apart. Its instructions can then take the seeds' signs and constants as
        // modifiers, and the loop needs no branch, round which LLVM would copy the sums.
        let is_peeled = kernel.gpu.vendor() == Vendor::Amd;
        if is_peeled {
            // A sum of nothing multiplies one tile of zeros.
            kernel.when(steps.is_below(1), || {
                (0..2).for_each(|side| self.stagings[side].clear(self.start(first, side)))
            });
            sums = self.advance([first, steps], &sums, false);
        }
        if (count - usize::from(is_peeled)).constant() != Some(0) {
            let range = [kernel.word(is_peeled.into()), steps, kernel.word(1)];
            sums = kernel.repeat(range, &sums, |number, sums| self.advance([number, steps], sums, is_peeled));
        }
        sums.into_iter().map(|sum| unit.unpack(kernel, sum)).collect()
    }

    fn multiply(&self, step: Int<'k>, sums: &[Value]) -> Vec<Value> {
        let (kernel, Product { unit, sum, .. }) = (self.tile.kernel, self.tile.product);
        let (mut sums, subtracts) = (sums.to_vec(), sum.is_negated && unit.has_modifiers());
        let (corner, [rows, columns]) =
            (self.corner(kernel.thread()), [0, 1].map(|side| self.fragments(side)));
        let runs = sums.len() / (rows.len() * columns.len());
        for depth in (0..self.depth()).step_by(unit.shape()[2]) {
            let load = |side: usize, first: usize| {
                let shared = self.stagings[side].shared;
                let address = |[row, own]: [Int<'k>; 2], further: usize| {
                    let spot = Spot { own: [corner[side] + row, own], fixed: [first, depth + further] };
                    shared.address(kernel, self.start(step, side), spot)
                };
                unit.load(kernel, side, shared, &address)
            };
            let columns = columns.iter().map(|&first| load(1, first)).collect_vec();
            let mut rows = rows.iter().map(|&first| load(0, first));
            let mut next = rows.next();
            for sums in sums.chunks_mut(runs * columns.len()) {
                // The next row loads while this one is multiplied. Any more would not fit in RDNA3's registers.
                let row = std::mem::replace(&mut next, rows.next()).expect("each row has its sums");
                for (&column, sums) in columns.iter().zip(sums.chunks_mut(runs)) {
                    unit.multiply(kernel, [row, column], sums, subtracts);
                }
                kernel.keep_order();
            }
        }
        sums
    }
}
