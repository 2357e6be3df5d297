//! Completes a schedule from its tile, and guesses its time without lowering it.

use itertools::Itertools;
use matforge_loops::{Assembly, Cover, Expr, Packing, Read, Role, Schedule, Sum, Tail};

use super::{Candidate, Lister, MAX_TINY_WORK, SUMS_IN_FLIGHT, fastest_axis, is_uncached};
use crate::Goal;

impl Lister<'_> {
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
    pub(super) fn complete(&self, mut schedule: Schedule) -> Candidate {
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
