//! The kernel for any stage: a thread for a few elements, or a team of threads for one long sum.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::Extent;
use matforge_llvm::Value;
use matforge_loops::{Expr, Stage, Sum};

use crate::Formula;
use crate::array::{Array, Run};
use crate::evaluate::element_of;
use crate::int::Int;
use crate::kernel::{Grid, Kernel, VECTOR_BYTES, WAVE};

const THREADS: usize = 256;
/// The threads of a transposition, along the result's rows and across them. The cache joins their narrow reads.
const PATCH: [usize; 2] = [16, THREADS / 16];
const MAX_THREADS: usize = 1024;
/// A large GPU needs about this many threads to keep its memory busy.
const ENOUGH_THREADS: usize = 1 << 17;
/// What a run-time size is taken to be. Work is sent to a GPU because it is large.
const TYPICAL_EXTENT: usize = 4096;
/// A member of a team takes at least this many terms, to pay for combining the members' totals.
const TERMS_PER_MEMBER: usize = 4;

/// The threads that share each sum, along its innermost axis.
#[derive(Clone, Copy)]
struct Team {
    size: usize,
    /// The distance between members' thread numbers: 1 where the terms are neighbours in memory.
    spacing: usize,
}

impl Team {
    fn of(stage: &Stage, arrays: &[Array]) -> Self {
        let alone = Self { size: 1, spacing: 1 };
        let Ok(sum) = stage.value.sums().exactly_one() else { return alone };
        let Some(&axis) = sum.axes.last().filter(|_| sum.freedom.reorder) else { return alone };
        let outputs = stage.extents[..stage.rank]
            .iter()
            .map(|extent| extent.fixed().unwrap_or(TYPICAL_EXTENT))
            .fold(1, usize::saturating_mul);
        let terms = stage.extents[axis].fixed().unwrap_or(TYPICAL_EXTENT);
        let widest = sum
            .factors
            .iter()
            .flat_map(Expr::reads)
            .map(|read| arrays[read.buffer].axes(read))
            .max_by_key(Vec::len);
        let is_adjacent = widest.is_none_or(|axes| axes.first() == Some(&axis));
        let spacing = if is_adjacent { 1 } else { outputs.min(WAVE / 2).next_power_of_two() };
        let wanted = (ENOUGH_THREADS / outputs).max(if is_adjacent { WAVE } else { 1 });
        match wanted.min(terms / TERMS_PER_MEMBER).min(MAX_THREADS / spacing) {
            0 | 1 => alone,
            size => Self { size: 1 << size.ilog2(), spacing },
        }
    }
}

/// The axis along which a transposed operand has its neighbours, if it and the result's are long enough for patches.
fn crossing_axis(stage: &Stage, arrays: &[Array]) -> Option<usize> {
    let fastest = *arrays[stage.output].axes(&stage.written()).first()?;
    let orders = stage.value.reads().map(|read| arrays[read.buffer].axes(read));
    let crossing =
        orders.filter(|axes| axes.contains(&fastest)).map(|axes| axes[0]).find(|&axis| axis != fastest)?;
    let is_long = [fastest, crossing].iter().all(|&axis| stage.extents[axis].expected() >= WAVE);
    (is_long && stage.value.sums().next().is_none()).then_some(crossing)
}

/// Builds the kernel of one stage.
pub fn build(kernel: &Kernel, stage: &Stage) -> Grid {
    let (write, team) = (stage.written(), Team::of(stage, kernel.arrays));
    let output = &kernel.arrays[stage.output];
    let order = output.axes(&write);
    let run = match order.first() {
        Some(&axis) if stage.value.sums().next().is_none() => {
            let widest = stage.value.parts().iter().map(|part| element_of(part, kernel.arrays).bytes()).max();
            let limit = (VECTOR_BYTES / widest.unwrap_or(1)).clamp(1, 4);
            Run { axis, length: kernel.granule(stage.extents[axis], limit) }
        }
        _ => Run::ONE,
    };
    let count = |axis| Formula::from(stage.extents[axis]) / if axis == run.axis { run.length } else { 1 };
    // The threads of a group lie along the result's fastest axis, or else in a patch of that and of an operand's.
    let patch = crossing_axis(stage, kernel.arrays)
        .map_or(vec![], |axis| vec![(order[0], PATCH[0]), (axis, PATCH[1])]);
    let side = |axis| patch.iter().find(|own| own.0 == axis).map_or(1, |own| own.1);
    let axes = order.iter().map(|&axis| (axis, count(axis).div_ceil(side(axis)))).collect_vec();
    let area: usize = patch.iter().map(|own| own.1).product();
    let runs = axes.iter().map(|(_, count)| count.clone()).product::<Formula>() * area;

    let threads = THREADS.max(team.size * team.spacing);
    let (thread, per_group) = (kernel.thread(), threads / team.size);
    let member = thread / team.spacing % team.size;
    let own = thread / (team.spacing * team.size) * team.spacing + thread % team.spacing;
    let (number, end) = (kernel.group().wide() * per_group + own, kernel.computed(runs.clone()));
    let (mut point, mut conditions) =
        (vec![kernel.int(0); stage.extents.len()], vec![number.is_below(end), member.is_below(1)]);
    // Threads past the end repeat the last run, since a team's barriers need them.
    kernel.locate(number.min(end - 1) / area, &axes, &mut point);
    for (&(axis, side), within) in patch.iter().zip([thread % PATCH[0], thread / PATCH[0]]) {
        point[axis] = point[axis] * side + within;
        conditions.push(point[axis].is_below(kernel.computed(count(axis))));
    }
    if run.length > 1 {
        point[run.axis] = point[run.axis] * run.length;
    }
    let thread_sums = Sums { kernel, stage, team, member };
    let total = (team.size > 1)
        .then(|| stage.value.sums().next().map(|sum| thread_sums.in_team(sum, &point)))
        .flatten();
    kernel.when(kernel.all(conditions), || {
        kernel.store(&write, &point, run, thread_sums.evaluate(&stage.value, &point, run, total));
    });
    let bytes = stage.value.sums().next().filter(|_| team.size > 1).map_or(0, |sum| sum.element.bytes());
    let summary = match (team.size, run.length) {
        (1, 1) => "one element for each thread".to_owned(),
        (1, length) => format!("{length} elements for each thread"),
        (size, _) => format!("{size} threads for each sum"),
    };
    Grid { groups: runs.div_ceil(per_group), threads, shared_bytes: threads * bytes, summary }
}

/// One thread's work on the sums of a stage.
struct Sums<'k> {
    kernel: &'k Kernel<'k>,
    stage: &'k Stage,
    team: Team,
    member: Int<'k>,
}

impl<'k> Sums<'k> {
    /// `terms` is the total of the terms of the stage's only sum, if a team has found it.
    fn evaluate(&self, expr: &Expr, point: &[Int<'k>], run: Run, terms: Option<Value>) -> Value {
        let kernel = self.kernel;
        kernel.evaluate(expr, run.length, &mut |leaf| {
            let Expr::Sum(sum) = leaf else { return kernel.leaf(leaf, point, run) };
            let seed = sum.seed.as_ref().map(|seed| self.evaluate(seed, point, run, None));
            match (seed, terms) {
                (Some(seed), Some(terms)) => kernel.apply(&sum.combiner, sum.element, &[seed, terms]),
                (None, Some(terms)) => terms,
                (_, None) => self.add_terms(sum, &sum.axes, point, seed.unwrap_or(kernel.nothing(sum, 1))),
            }
        })
    }

    /// `total`, with this member's terms along `axes`.
    fn add_terms(&self, sum: &Sum, axes: &[usize], point: &[Int<'k>], total: Value) -> Value {
        /// Loads that are in flight together.
        const UNROLLED: usize = 4;
        let kernel = self.kernel;
        let Some((&axis, inner)) = axes.split_first() else {
            let factors = sum.factors.iter().map(|factor| self.evaluate(factor, point, Run::ONE, None));
            return kernel.add_term(sum, Some(total), &factors.collect_vec());
        };
        let add = |total: Value, position: Int<'k>| {
            let mut point = point.to_vec();
            point[axis] = position;
            self.add_terms(sum, inner, &point, total)
        };
        let (extent, step) = (self.stage.extents[axis], if inner.is_empty() { self.team.size } else { 1 });
        let (mut start, mut total) =
            (if inner.is_empty() { self.member.wide() } else { kernel.int(0) }, total);
        if inner.is_empty() && !matches!(extent, Extent::Fixed(size) if size < UNROLLED * step) {
            let end = kernel.computed(Formula::from(extent) / (UNROLLED * step) * (UNROLLED * step));
            total = kernel.repeat([start, end, kernel.int(UNROLLED * step)], &[total], |first, total| {
                vec![(0..UNROLLED).fold(total[0], |total, term| add(total, first + term * step))]
            })[0];
            start = start + end;
        }
        let range = [start, kernel.computed(extent), kernel.int(step)];
        kernel.repeat(range, &[total], |position, total| vec![add(total[0], position)])[0]
    }

    /// The total of all the terms, in the team's first member.
    fn in_team(&self, sum: &Sum, point: &[Int<'k>]) -> Value {
        let (kernel, bytes) = (self.kernel, sum.element.bytes());
        let slot = |distance: usize| kernel.shared((kernel.thread() + distance * self.team.spacing) * bytes);
        let load =
            |distance| vectors::load(&kernel.builder, kernel.ty(sum.element, 1), slot(distance), bytes, 1);
        let store = |value| vectors::store(&kernel.builder, value, slot(0), bytes, 1);
        store(self.add_terms(sum, &sum.axes, point, kernel.nothing(sum, 1)));
        for distance in (0..self.team.size.ilog2()).rev().map(|power| 1 << power) {
            kernel.barrier();
            kernel.when(self.member.is_below(distance), || {
                store(kernel.apply(&sum.combiner, sum.element, &[load(0), load(distance)]));
            });
        }
        load(0)
    }
}
