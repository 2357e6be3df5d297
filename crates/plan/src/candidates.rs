//! Lists the schedules worth trying for a stage, the most promising first.

use itertools::Itertools;
use matforge_ir::{Element, Extent};
use matforge_loops::{
    Advice, Assembly, Buffer, Cover, Expr, Layout, Machine, Packing, Read, Role, Schedule, Stage, Sum, Tail,
};

use crate::explore::Problem;
use crate::{Goal, Target};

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

/// The axes of a stage that move through a read, from the one with the least stride to that with the greatest.
pub fn axes_by_speed(read: &Read, buffers: &[Buffer], extents: &[Extent]) -> Vec<usize> {
    let order = match read.reshape {
        Some((order, _)) => order.axes(read.index.len()),
        None => buffers[read.buffer].home.layout.axes.iter().map(|&(axis, _)| axis).collect(),
    };
    order
        .into_iter()
        .filter_map(|axis| read.index[axis].axis)
        .filter(|&axis| extents[axis] != Extent::Fixed(1))
        .collect()
}

/// About how far a read moves with each step along an axis of its stage, if it does.
fn stride_bytes(read: &Read, buffers: &[Buffer], axis: usize) -> Option<usize> {
    let Buffer { ty, home, .. } = &buffers[read.buffer];
    let (layout, shape) = match &read.reshape {
        Some((order, shape)) => (&Layout::ordered(*order, shape.len()), shape),
        None => (&home.layout, &ty.shape),
    };
    let mut gapless = 1_usize;
    layout.axes.iter().find_map(|&(own, given)| {
        let stride = given.map_or(gapless, Extent::expected);
        gapless = stride.wrapping_mul(shape[own].expected());
        (read.index[own].axis == Some(axis)).then(|| stride.wrapping_mul(ty.element.bytes()))
    })
}

/// The first of [`axes_by_speed`].
pub fn fastest_axis(read: &Read, buffers: &[Buffer], extents: &[Extent]) -> Option<usize> {
    axes_by_speed(read, buffers, extents).first().copied()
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

    /// How many arrays outside the products, the output among them, do not have adjacent elements along the rows.
    fn turned_operands(&self, row_axis: Option<usize>) -> usize {
        let (stage, output) = (self.stage, Read::whole(self.stage.output, self.stage.rank));
        let is_outer =
            |read: &&Read| read.index.iter().all(|index| index.axis.is_none_or(|axis| axis < stage.rank));
        let reads = stage.value.reads().filter(is_outer).chain((!self.has_free_layout).then_some(&output));
        let moves = |read: &&Read| read.index.iter().any(|index| index.axis == row_axis);
        reads
            .filter(moves)
            .filter(|read| fastest_axis(read, self.buffers, &stage.extents) != row_axis)
            .count()
    }

    /// Fills in what follows from the tile, and guesses the time.
    fn complete(&self, mut schedule: Schedule) -> Candidate {
        let Schedule { row_axis, column_axis, cover, .. } = schedule;
        let (rows, columns) = (self.extent(row_axis), self.extent(column_axis));
        let kinds = schedule
            .row_runs(rows)
            .into_iter()
            .cartesian_product(schedule.column_runs(columns))
            .collect_vec();
        let total = |of: &dyn Fn(usize, usize) -> usize| -> f32 {
            kinds
                .iter()
                .map(|&((height, down), (width, across))| (of(height, width) * down * across) as f32)
                .sum()
        };
        let others = (0..self.stage.rank).filter(|&axis| ![row_axis, column_axis].contains(&Some(axis)));
        let repeats: f32 = others.map(|axis| self.extent(Some(axis)) as f32).product();
        let sum_terms: usize = self.stage.value.sums().map(|sum| self.stage.terms(sum)).sum();
        let longest = self.stage.value.sums().map(|sum| self.stage.terms(sum)).max().unwrap_or(0);
        let per_tile =
            if schedule.is_dot { schedule.rows } else { cover.count(schedule.rows, schedule.columns) };
        let steps = if schedule.is_dot { longest.div_ceil(cover.width) } else { longest };

        // An operand whose elements are not adjacent along the rows is transposed on the way in.
        let is_packed_now = |factor: &Expr| matches!(factor, Expr::Read(read) if matches!(self.buffers[read.buffer].role, Role::Constant(_)));
        let is_across = |factor: &Expr| {
            factor.depends_on(row_axis)
                && self.fastest_axis(factor) != row_axis
                && (self.is_tiny || !is_packed_now(factor))
        };
        let transposes =
            !schedule.is_dot && self.stage.value.sums().any(|sum| sum.factors.iter().any(is_across));
        let element = self.buffers[self.stage.output].ty.element;
        let is_uncached = is_uncached(self.stage, &schedule, element);
        schedule.is_unrolled = self.must_unroll;
        let is_reused = !self.must_unroll && !schedule.is_dot && columns > schedule.columns;
        schedule.packing = match self.stage.advice.packs_block {
            true => Packing::Block,
            false if is_reused && (transposes || is_uncached) => Packing::Panel,
            false => Packing::None,
        };
        let is_packed = schedule.packing != Packing::None;
        let is_shuffled = transposes && !is_packed || cover.group < cover.width && !schedule.is_dot;
        schedule.gather = if is_shuffled || !self.machine.has_broadcast_loads {
            Assembly::Shuffles
        } else {
            Assembly::Pieces
        };
        if cover.group < self.machine.segment_lanes(element) && !schedule.is_dot {
            schedule.scatter = Assembly::Shuffles;
        }
        let reorders = self.stage.value.sums().any(|sum| sum.freedom.reorder);
        if reorders && 2 * per_tile <= SUMS_IN_FLIGHT && steps >= 8 {
            schedule.partial_sums = 2;
        }
        let has_fixed_terms =
            self.stage.extents[self.stage.rank..].iter().all(|extent| extent.fixed().is_some());
        schedule.depth = if steps * per_tile <= MAX_TINY_WORK && has_fixed_terms {
            steps.max(1)
        } else if schedule.gather == Assembly::Shuffles {
            self.machine.segment_lanes(element).clamp(2, 8)
        } else if self.goal == Goal::Speed
            && (kinds.len() <= 4 && has_fixed_terms || schedule.packing == Packing::Block)
        {
            4
        } else {
            2
        };

        let tiles = total(&|_, _| 1);
        let (multiplies, loads, extra) = if schedule.is_dot {
            let elements = (rows * columns) as f32;
            (elements * steps as f32, (elements + tiles) * steps as f32, 2.0 * elements)
        } else {
            let vectors = total(&|height, width| cover.count(height, width));
            let operand_vectors =
                |factor: &Expr| match (factor.depends_on(row_axis), factor.depends_on(column_axis)) {
                    (true, true) => vectors,
                    (true, false) => total(&|height, _| height.div_ceil(cover.group)),
                    (false, true) => {
                        total(&|_, width| (cover.group * width).div_ceil(cover.width).min(width))
                    }
                    (false, false) => tiles,
                };
            let operands: f32 = self
                .stage
                .value
                .sums()
                .next()
                .map_or(0.0, |sum| sum.factors.iter().map(operand_vectors).sum());
            let shuffles = match (transposes, is_packed) {
                (false, _) => 0.0,
                (true, true) => (rows.div_ceil(cover.width) * longest) as f32,
                (true, false) => total(&|height, _| height.div_ceil(cover.width) * longest),
            };
            // Along a batch, every vector that holds several columns is put together from pieces.
            let is_batch = |sum: &Sum| sum.factors.iter().all(|factor| factor.depends_on(column_axis));
            let mixed = match cover {
                _ if cover.group < cover.width && self.stage.value.sums().any(is_batch) => {
                    operands * sum_terms as f32
                }
                Cover { tail: Tail::Flat, .. } => 0.25 * vectors * sum_terms as f32,
                _ if cover.group < cover.width => 0.25 * operands * sum_terms as f32 + vectors,
                _ => 0.0,
            };
            (vectors * sum_terms as f32, operands * sum_terms as f32, vectors + shuffles + mixed)
        };
        // A large transposition shares its shuffles best in tiles as wide as a segment.
        let segment = self.machine.segment_lanes(element).min(columns);
        let is_turn = sum_terms == 0
            && !(self.is_tiny && self.stage.nest.0.is_empty())
            && self.turned_operands(row_axis) > 0;
        let narrowness =
            if is_turn { (segment as f32 / schedule.columns as f32).max(1.0).sqrt() } else { 1.0 };
        if is_turn {
            (schedule.gather, schedule.scatter) = (Assembly::Shuffles, Assembly::Shuffles);
        }
        let turning = self.turned_operands(row_axis) as f32 * (rows * columns) as f32 * 0.4 * narrowness;
        let rate = self.machine.multiplies_per_cycle();
        let waiting =
            if per_tile * schedule.partial_sums < SUMS_IN_FLIGHT { 2.0 * tiles * steps as f32 } else { 0.0 };
        let guess =
            (multiplies / rate).max(loads / 2.0).max(waiting) + 0.15 * loads + 0.7 * extra + turning + tiles;
        Candidate { schedule, bound: repeats * multiplies / rate, guess: repeats * guess }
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
