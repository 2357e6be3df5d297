//! Finds stages that can run side by side along one axis.

use std::cmp::Reverse;

use itertools::Itertools;
use matforge_ir::{Extent, Order};
use matforge_loops::{Cut, Index, Machine, Read, Stage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{accesses, can_cut, footprint, moves, product, size, total_footprint};
use crate::candidates::{fastest_axis, work};
use crate::program::Program;

/// Fewer small problems gain nothing from a loop of their own.
const MIN_SMALL_BATCH: usize = 8;
/// An axis this long leaves enough chunks for threads.
const LONG_AXIS: usize = 32;
/// A product whose shared operand, or whose part of one item, is larger needs packing more than it needs fusion.
const MAX_UNPACKED_BYTES: usize = 8 << 10;

/// The first cache cannot keep a line for each of this many rows, so each must be used in runs of some bytes.
const MANY_ROWS: usize = 64;
const RUN_BYTES: usize = 256;

/// Stages whose work at one position of an axis, an item, needs nothing from their work at another.
pub struct Batch {
    /// The position of each stage and its axis, in order.
    pub members: Vec<(usize, usize)>,
    /// The number of items.
    pub extent: Extent,
    /// For each buffer that the stages write, its axis.
    pub written: FxHashMap<usize, usize>,
}

impl Batch {
    pub fn stages<'a>(&'a self, program: &'a Program) -> impl Iterator<Item = (&'a Stage, usize)> + Clone {
        self.members.iter().map(|&(position, axis)| (&program.stages[position], axis))
    }

    /// The most bytes that one stage touches for one item, and the most that one shares between all items.
    pub fn bytes(&self, program: &Program) -> (usize, usize) {
        let each = self.stages(program).map(|(stage, axis)| item_and_shared_bytes(program, stage, axis));
        each.fold((0, 0), |(item, shared), own| (item.max(own.0), shared.max(own.1)))
    }

    /// Whether the batch is too large to stay in the cache from one stage to the next.
    pub fn is_large(&self, program: &Program, machine: Machine) -> bool {
        self.stages(program).any(|(stage, _)| is_large(program, stage, machine))
    }

    /// Whether it is one large product, cut along an axis that only one factor has.
    pub fn is_better_blocked(&self, program: &Program, machine: Machine) -> bool {
        let &[(position, axis)] = &self.members[..] else { return false };
        let (stage, (item, shared)) = (&program.stages[position], self.bytes(program));
        let is_batched = |sum: &matforge_loops::Sum| sum.factors.iter().all(|own| own.depends_on(Some(axis)));
        item.max(shared) > MAX_UNPACKED_BYTES
            && product::main_sum(program, stage, machine).is_some_and(|sum| !is_batched(sum))
    }
}

fn is_large(program: &Program, stage: &Stage, machine: Machine) -> bool {
    let is_open = |extent: &Extent| stage.nest.largest(*extent).fixed().is_none();
    stage.extents.iter().any(is_open) || total_footprint(program, stage) > machine.cache_bytes / 2
}

fn item_and_shared_bytes(program: &Program, stage: &Stage, axis: usize) -> (usize, usize) {
    let (own, shared): (Vec<_>, Vec<_>) =
        accesses(stage).into_iter().unique().partition(|read| moves(read, axis));
    let total = |reads: Vec<Read>| {
        reads.iter().map(|read| footprint(program, stage, read, Some(axis))).fold(0, usize::saturating_add)
    };
    (total(own), total(shared))
}

/// The fewest items that a chunk needs so as to use whole lines, where an array has many rows along `axis`.
pub fn least_items(program: &Program, stage: &Stage, axis: usize) -> usize {
    let least = |read: &Read| {
        let bytes = program.buffers[read.buffer].ty.element.bytes();
        let is_along = fastest_axis(read, &program.buffers, &stage.extents) == Some(axis);
        if is_along && footprint(program, stage, read, Some(axis)) >= MANY_ROWS * bytes {
            RUN_BYTES / bytes
        } else {
            1
        }
    };
    accesses(stage).iter().map(least).max().unwrap_or(1)
}

/// The best batch that ends with the stage at `last`.
pub fn find(program: &Program, last: usize, machine: Machine) -> Option<Batch> {
    let stage = &program.stages[last];
    let is_large = is_large(program, stage, machine);
    let has_matrices = |stage: &Stage| accesses(stage).iter().any(|read| read.index.len() > 2);
    let is_worth_it = |&axis: &usize| match stage.extents[axis] {
        Extent::Fixed(extent) => is_large && extent > 1 || extent >= MIN_SMALL_BATCH && has_matrices(stage),
        extent => Cut::depth_of(extent).is_none(),
    };
    let slowest_first = program.buffers[stage.output].home.layout.axes.iter().rev().map(|&(axis, _)| axis);
    let batches = slowest_first
        .filter(is_worth_it)
        .filter_map(|axis| Some((grow(program, last, axis, machine)?, axis)));
    let merit = |(batch, axis): &(Batch, usize)| {
        let works = batch.stages(program).map(|(stage, _)| work(stage, &program.buffers, machine));
        let fits = batch.bytes(program).0 <= machine.cache_bytes / 2;
        Reverse((
            works
                .fold(0, usize::saturating_add)
                .saturating_mul(1 + usize::from(fits && size(stage, *axis) >= LONG_AXIS)),
            fits,
            if fits { size(stage, *axis).min(LONG_AXIS) } else { 0 },
        ))
    };
    batches.min_by_key(merit).map(|(batch, _)| batch)
}

/// The axis of a buffer that a read goes through in step with `axis` of its stage, if it does.
pub fn in_step(program: &Program, stage: &Stage, read: &Read, axis: usize) -> Option<usize> {
    let own = read.index.iter().positions(|index| index.axis == Some(axis)).exactly_one().ok()?;
    let extent = Some(&stage.extents[axis]);
    let survives = |(order, shape): &(Order, Vec<Extent>)| {
        *order == Order::RowMajor && own == 0 && shape.first() == extent
    };
    let is_whole = program.buffers[read.buffer].ty.shape.get(own) == extent;
    (read.index[own] == Index::along(axis) && is_whole && read.reshape.as_ref().is_none_or(survives))
        .then_some(own)
}

/// Goes back from `last`, and takes every stage that can wait until then and keep in step.
fn grow(program: &Program, last: usize, axis: usize, machine: Machine) -> Option<Batch> {
    let nest = &program.stages[last].nest;
    let mut batch =
        Batch { members: vec![], extent: program.stages[last].extents[axis], written: FxHashMap::default() };
    // For each buffer of the members, the axis along which all of them are in step.
    let mut along = FxHashMap::<usize, Option<usize>>::default();
    // The buffers of the stages that were passed over, which will run before the batch.
    let (mut passed_reads, mut passed_writes) = (FxHashSet::default(), FxHashSet::default());
    for (position, stage) in program.stages[..=last].iter().enumerate().rev() {
        if stage.nest.shared_with(nest) < nest.0.len() {
            break;
        }
        let can_wait =
            !passed_reads.contains(&stage.output) && !stage.buffers().any(|own| passed_writes.contains(&own));
        let steps_along = |own: usize| {
            let mut steps = FxHashMap::<usize, Option<usize>>::default();
            for read in accesses(stage) {
                let step = in_step(program, stage, &read, own);
                let before = steps.get(&read.buffer).or(along.get(&read.buffer)).copied().unwrap_or(step);
                steps.insert(read.buffer, step.filter(|_| step == before));
            }
            let is_written = |buffer: &usize| *buffer == stage.output || batch.written.contains_key(buffer);
            let (item, shared) = item_and_shared_bytes(program, stage, own);
            let is_safe = steps.iter().all(|(buffer, step)| step.is_some() || !is_written(buffer));
            let is_narrow = item.saturating_mul(least_items(program, stage, own)) <= machine.cache_bytes / 2;
            let is_fusible = is_narrow || least_items(program, stage, own) == 1;
            (is_safe && (is_fusible || position == last) && shared <= item.max(machine.cache_bytes / 2))
                .then_some((own, steps, is_fusible))
        };
        let can_join = can_wait && stage.nest == *nest && can_cut(program, stage);
        let suits = |&own: &usize| {
            can_join
                && stage.splits_along(own)
                && stage.extents[own] == batch.extent
                && (position < last || own == axis)
        };
        if let Some((own, steps, is_fusible)) = (0..stage.rank).filter(suits).find_map(steps_along) {
            along.extend(steps);
            batch.members.push((position, own));
            batch.written.insert(stage.output, own);
            if !is_fusible {
                break;
            }
        } else if position == last {
            return None;
        } else {
            passed_reads.extend(stage.value.reads().map(|read| read.buffer));
            passed_writes.insert(stage.output);
        }
    }
    batch.members.reverse();
    Some(batch)
}
