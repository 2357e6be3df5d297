//! Lists the schedules worth trying for a stage, the most promising first.

mod guess;
mod strides;

use itertools::Itertools;
use matforge_ir::{Element, Extent};
use matforge_loops::{Advice, Buffer, Cover, Expr, Machine, Packing, Schedule, Stage, Sum, Tail};

use crate::explore::Problem;
use crate::{Goal, Target};
use strides::stride_bytes;
pub use strides::{axes_by_speed, fastest_axis};

/// The most vector multiply-adds that are worth writing out with no loop. Beyond this, code that must be
/// decoded again and again loses to loops.
const MAX_UNROLLED_WORK: usize = 260;
/// The most multiply-adds, over all kinds of tile, that are written out so that sums need no loop.
const MAX_WRITTEN_OUT_SUMS: usize = 400;
/// A stage of this many multiply-adds is so short that any trick may pay.
const MAX_TINY_WORK: usize = 100;
/// Two multipliers, each busy for four cycles, need this many independent sums.
const SUMS_IN_FLIGHT: usize = 8;
/// A larger operand is always packed: the cost model knows nothing of caches, and would not see the gain.
const MAX_UNPACKED_BYTES: usize = 64 * 1024;

/// A schedule, with two quick guesses at its cycles.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub schedule: Schedule,
    /// It cannot be faster than this.
    pub bound: f32,
    /// What decides the order of trial.
    pub guess: f32,
}

/// The lanes of the widest type in a stage.
pub fn lanes_of(stage: &Stage, buffers: &[Buffer], machine: Machine) -> usize {
    let element = |part: &Expr| match part {
        Expr::Read(read) => buffers[read.buffer].ty.element,
        Expr::Apply(_, element, _) | Expr::Constant(element, _) => *element,
        Expr::Position => Element::Int(32),
        Expr::Size(_) | Expr::Counter(_) => Element::Int(64),
        Expr::Sum(sum) => sum.element,
        Expr::Linear(_) => buffers[stage.output].ty.element,
    };
    stage.value.parts().into_iter().map(|part| machine.lanes(element(part))).min().unwrap_or(1)
}

/// The vector operations of a stage, were every lane used.
pub fn work(stage: &Stage, buffers: &[Buffer], machine: Machine) -> usize {
    stage.operations().div_ceil(lanes_of(stage, buffers, machine))
}

/// Whether a stage is small enough to do without loops.
pub fn can_unroll(stage: &Stage, buffers: &[Buffer], machine: Machine) -> bool {
    stage.extents.iter().all(|extent| extent.fixed().is_some())
        && !stage.has_workspace()
        && work(stage, buffers, machine) <= MAX_UNROLLED_WORK
}

/// The schedules for a stage whose operands have their homes. `must_unroll` says that one is in registers.
pub fn candidates(problem: &Problem, must_unroll: bool) -> Vec<Candidate> {
    let Problem { stage, buffers, target: Target { machine, goal, .. }, .. } = problem;
    let (machine, goal) = (*machine, *goal);
    if let Some(linear) = stage.value.as_linear() {
        return crate::routines::candidates(stage, linear, buffers[stage.output].ty.element, machine);
    }
    let is_tiny = work(stage, buffers, machine) <= MAX_TINY_WORK;
    let lister = Lister {
        stage,
        buffers,
        machine,
        must_unroll,
        has_free_layout: problem.has_free_layout(),
        goal,
        is_tiny,
        lanes: lanes_of(stage, buffers, machine),
    };
    let mut found = vec![];
    for (row_axis, column_axis) in lister.axis_pairs() {
        for cover in lister.covers(row_axis, column_axis) {
            let base = Schedule { cover, ..Schedule::plain(row_axis, column_axis, cover.width) };
            found.extend(
                lister
                    .tiles(base)
                    .filter(|schedule| lister.suits(schedule))
                    .map(|schedule| lister.complete(schedule)),
            );
        }
        found.extend(lister.dot_products(row_axis, column_axis));
    }
    found.sort_by(|a, b| a.guess.total_cmp(&b.guess));
    found
}

fn is_uncached(stage: &Stage, schedule: &Schedule, element: Element) -> bool {
    let column_bytes = stage.expected_extent(schedule.row_axis) * element.bytes();
    stage.value.sums().any(|sum| column_bytes.saturating_mul(stage.terms(sum)) > MAX_UNPACKED_BYTES)
}

/// The schedule with no loops over its sums, if the code stays small. That is a little faster whatever the
/// tile, so trials do without it, and take a fraction of the time.
pub fn with_sums_written_out(stage: &Stage, schedule: Schedule) -> Schedule {
    let rows = schedule.row_runs(stage.expected_extent(schedule.row_axis));
    let kinds =
        rows.into_iter().cartesian_product(schedule.column_runs(stage.expected_extent(schedule.column_axis)));
    let vectors: usize = kinds.map(|((height, _), (width, _))| schedule.cover.count(height, width)).sum();
    let all_terms = stage.value.sums().map(|sum| stage.terms(sum)).fold(0, usize::saturating_add);
    let is_fixed = stage.extents.iter().all(|extent| extent.fixed().is_some());
    match stage.value.sums().map(|sum| stage.terms(sum)).max() {
        Some(depth)
            if is_fixed && !schedule.is_dot && all_terms.saturating_mul(vectors) <= MAX_WRITTEN_OUT_SUMS =>
        {
            Schedule { depth, ..schedule }
        }
        _ => schedule,
    }
}

/// Small changes to a good schedule that are too fine to guess at.
pub fn variations(stage: &Stage, schedule: Schedule) -> Vec<Schedule> {
    if stage.value.as_linear().is_some() {
        return vec![];
    }
    let mut found = vec![];
    let longest = stage.value.sums().map(|sum| stage.terms(sum)).max().unwrap_or(0);
    let vectors = schedule.cover.count(schedule.rows, schedule.columns);
    if stage.value.sums().any(|sum| sum.freedom.reorder) && vectors < SUMS_IN_FLIGHT {
        let counts =
            [1, 2, 4].into_iter().filter(|&count| count != schedule.partial_sums && 2 * count <= longest);
        found.extend(counts.map(|count| Schedule {
            partial_sums: count,
            depth: schedule.depth.max(count),
            ..schedule
        }));
    }
    let is_in_doubt = stage.value.sums().any(|sum| !is_uncached(stage, &schedule, sum.element));
    if is_in_doubt
        && !schedule.is_unrolled
        && !schedule.is_dot
        && schedule.column_axis.is_some()
        && !stage.advice.packs_block
    {
        let packing = if schedule.packing == Packing::None { Packing::Panel } else { Packing::None };
        found.push(Schedule { packing, ..schedule });
    }
    found
}

struct Lister<'a> {
    stage: &'a Stage,
    buffers: &'a [Buffer],
    machine: Machine,
    must_unroll: bool,
    has_free_layout: bool,
    goal: Goal,
    is_tiny: bool,
    lanes: usize,
}

impl Lister<'_> {
    fn extent(&self, axis: Option<usize>) -> usize {
        self.stage.expected_extent(axis)
    }

    fn is_fixed(&self, axis: Option<usize>) -> bool {
        axis.is_none_or(|axis| self.stage.extents[axis].fixed().is_some())
    }

    /// Whether tiles fit the blocks of the stage, which come in powers of two of vectors, and its panels.
    fn suits(&self, schedule: &Schedule) -> bool {
        let Schedule { row_axis, rows, cover, .. } = *schedule;
        let is_one_row = self.is_fixed(row_axis) && rows >= self.extent(row_axis);
        let is_even = self.is_fixed(row_axis) || rows.div_ceil(cover.group).is_power_of_two();
        // Panels come from the second cache, which is too slow for taller tiles.
        let suits_panels = (is_one_row || cover.group == cover.width) && rows <= 4 * cover.width;
        is_even && (!self.stage.advice.packs_block || suits_panels)
    }

    /// The axis of the stage along which the elements of an operand are adjacent.
    fn fastest_axis(&self, expr: &Expr) -> Option<usize> {
        expr.reads().find_map(|read| fastest_axis(read, self.buffers, &self.stage.extents))
    }

    fn axis_pairs(&self) -> Vec<(Option<usize>, Option<usize>)> {
        let order = self.buffers[self.stage.output].home.layout.axes.iter().map(|&(axis, _)| axis);
        let axes = order.filter(|&axis| self.stage.extents[axis] != Extent::Fixed(1)).collect_vec();
        match axes[..] {
            [] | [_] => vec![(axes.first().copied(), None)],
            _ => {
                let Advice { row_axis, packs_block } = self.stage.advice;
                let row_axis = row_axis.filter(|axis| axes.contains(axis));
                let is_packable = |pair: &[usize]| {
                    let mut factors = self.stage.value.sums().flat_map(|sum| &sum.factors);
                    factors
                        .any(|factor| factor.depends_on(Some(pair[0])) && !factor.depends_on(Some(pair[1])))
                };
                let pairs = axes
                    .into_iter()
                    .permutations(2)
                    .filter(|pair| row_axis.is_none_or(|axis| pair[0] == axis));
                // A sparse factor skips the most where each vector has just one of its elements.
                let is_sparse = |axis: usize| {
                    let factors = self.stage.value.sums().flat_map(|sum| &sum.factors);
                    factors
                        .flat_map(Expr::picks)
                        .flat_map(|read| &read.index)
                        .any(|index| index.axis == Some(axis))
                };
                let pairs =
                    pairs.max_set_by_key(|pair| (packs_block && is_packable(pair), !is_sparse(pair[0])));
                pairs.into_iter().map(|pair| (Some(pair[0]), Some(pair[1]))).collect()
            }
        }
    }

    fn covers(&self, row_axis: Option<usize>, column_axis: Option<usize>) -> Vec<Cover> {
        let (rows, columns) = (self.extent(row_axis), self.extent(column_axis));
        let element = self.buffers[self.stage.output].ty.element;
        let widest = self.lanes.min((rows * columns).next_power_of_two());
        let mut widths = vec![widest];
        if widest > self.machine.segment_lanes(element).min(4) && rows < widest {
            widths.push(widest / 2);
        }
        if element == Element::Int(64) {
            widths.push(1);
        }
        let mut covers = vec![];
        for width in widths.into_iter().dedup() {
            // Several columns to a vector cost shuffles. That pays where it fills lanes, or where the stage is tiny.
            let may_pay = rows % width != 0 && rows < 4 * width || self.is_tiny;
            let lowest = if columns > 1 && may_pay && self.is_fixed(row_axis) {
                (width / 4).max(2).min(width)
            } else {
                width
            };
            for group in std::iter::successors(Some(width), |group| Some(group / 2))
                .take_while(|&group| group >= lowest)
            {
                let left = if self.is_fixed(row_axis) { rows % group } else { 0 };
                let is_packable = columns > 1 && left > 0;
                let tails = [
                    (Tail::Overlap, left > 0 && rows > group && (group == width || 2 * left > group)),
                    (Tail::Pad, left == 0 || group == width || 2 * left > group),
                    (Tail::Pack, is_packable && 2 * left <= group && rows > group),
                    (Tail::Flat, is_packable && group == width && !left.is_power_of_two()),
                ];
                covers.extend(tails.into_iter().filter(|&(_, is_new)| is_new).map(|(tail, _)| Cover {
                    width,
                    group,
                    tail,
                }));
            }
            if columns > 1 && rows > width && rows < 4 * width && rows % width != 0 && self.is_fixed(row_axis)
            {
                covers.push(Cover { width, group: rows, tail: Tail::Flat });
            }
        }
        covers
    }

    /// Each column of a tile reads its terms from a stream of its own. Streams that lie far apart are hard to
    /// prefetch, and those a power of two apart share a few sets of the cache.
    fn most_columns(&self, schedule: &Schedule) -> usize {
        let factors = self.stage.value.sums().flat_map(|sum| &sum.factors);
        let strides = factors
            .flat_map(Expr::reads)
            .filter_map(|read| stride_bytes(read, self.buffers, schedule.column_axis?));
        let most = |stride: usize| match stride {
            ..1024 => usize::MAX,
            _ if stride.is_multiple_of(1024) => 8,
            _ => 14,
        };
        strides.map(most).min().unwrap_or(usize::MAX)
    }

    /// For each height, the widest tile whose sums and operands fit in the registers, and the whole stage as one tile.
    fn tiles(&self, base: Schedule) -> impl Iterator<Item = Schedule> {
        let (rows, columns, cover) = (self.extent(base.row_axis), self.extent(base.column_axis), base.cover);
        let (waiting, most_columns) = (waiting_sums(&self.stage.value), self.most_columns(&base));
        let budget = if waiting == 0 { self.machine.registers / 2 } else { self.machine.registers - 1 };
        let needs = move |height: usize, width: usize| {
            let operands = height.div_ceil(cover.group).min((cover.group * width).div_ceil(cover.width));
            cover.count(height, width) * waiting.max(1) + if waiting == 0 { 0 } else { operands }
        };
        let heights =
            (1..=rows.div_ceil(cover.group).min(budget)).map(move |groups| (groups * cover.group).min(rows));
        let fitting = heights.filter_map(move |height| {
            let width =
                (1..=columns.min(most_columns)).take_while(|&width| needs(height, width) <= budget).last();
            Some((height, width.or((height <= cover.group).then_some(1))?))
        });
        let whole = (cover.count(rows, columns) <= self.machine.registers
            && self.is_fixed(base.row_axis)
            && self.is_fixed(base.column_axis))
        .then_some((rows, columns));
        let sizes = fitting.chain(whole).map(move |(height, width)| {
            let filling = (cover.width / cover.group).max(1);
            let width = if width < columns && width > filling { width - width % filling } else { width };
            Schedule { rows: height, columns: width, ..base }
        });
        sizes.unique_by(move |schedule| (schedule.row_runs(rows), schedule.column_runs(columns)))
    }

    /// Schedules with vectors along the sum, where every factor has its elements adjacent that way.
    fn dot_products(&self, row_axis: Option<usize>, column_axis: Option<usize>) -> Option<Candidate> {
        let suits = |sum: &Sum| {
            let is_adjacent =
                |factor: &Expr| self.fastest_axis(factor).is_none_or(|axis| Some(&axis) == sum.axes.last());
            sum.freedom.reorder && self.stage.terms(sum) > 1 && sum.factors.iter().all(is_adjacent)
        };
        if self.lanes == 1 || self.stage.advice.row_axis.is_some() || !self.stage.value.sums().any(suits) {
            return None;
        }
        let rows = self.lanes.min(self.extent(row_axis)).min(SUMS_IN_FLIGHT);
        let cover = Cover { width: self.lanes, group: rows.next_power_of_two(), tail: Tail::Pad };
        let schedule =
            Schedule { rows, cover, is_dot: true, ..Schedule::plain(row_axis, column_axis, self.lanes) };
        Some(self.complete(schedule))
    }
}

/// The most sums whose tiles are in registers at once.
fn waiting_sums(expr: &Expr) -> usize {
    match expr {
        Expr::Read(_)
        | Expr::Constant(..)
        | Expr::Position
        | Expr::Size(_)
        | Expr::Counter(_)
        | Expr::Linear(_) => 0,
        Expr::Apply(_, _, operands) => operands.iter().map(waiting_sums).sum(),
        // Not `waiting_sums(seed).max(1)`: optimised builds with Rust 1.95 drop a `max` around a tail call.
        Expr::Sum(sum) => {
            sum.seed.as_ref().filter(|seed| seed.sums().next().is_some()).map_or(1, waiting_sums)
        }
    }
}
