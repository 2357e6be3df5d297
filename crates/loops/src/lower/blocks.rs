//! Opens and closes the loops that stages share.

use itertools::{Itertools, izip};

use super::view::{extent_value, largest_value};
use crate::builder::{Block, Builder};
use crate::code::{IndexOp, Share, Value};
use crate::{Cut, Expr, Loop, Stage};

/// A loop whose body is being lowered.
pub struct OpenLoop {
    pub id: usize,
    counter: Value,
    /// The blocks of the loops around it.
    outer: Vec<Block>,
    /// Where its threads start.
    fork: Option<Value>,
}

impl OpenLoop {
    /// Opens a loop. If `workers` threads share it, also returns the number of the thread.
    pub fn open(builder: &mut Builder, own: &Loop, workers: Option<Value>) -> (Self, Option<Value>) {
        let extents = own.cuts.iter().map(|cut| extent_value(builder, cut.extent)).collect_vec();
        let counts = own.cuts.iter().zip(&extents).map(|(cut, &all)| blocks(builder, all, cut)).collect_vec();
        let (mut count, mut first) = (builder.product(counts.iter().copied()), builder.index(0));
        let expected = own.cuts.iter().map(|cut| builder.expected(cut.extent).div_ceil(cut.size));
        let expected = expected.fold(1, usize::saturating_mul);
        let fork = workers.map(|workers| builder.fork(workers, count));
        if fork.is_some() {
            [first, count] = [Share::First, Share::Count].map(|part| builder.share(part));
        }
        let worker = fork.map(|_| builder.share(Share::Worker));
        let counter = builder.begin_loop(count, expected, &mut []);
        let number = builder.arithmetic(IndexOp::Add, counter, first);
        let following = builder.arithmetic_with(IndexOp::Add, number, 1);
        let [(starts, _), (nexts, wraps)] = [(number, false), (following, !builder.blocks.is_empty())]
            .map(|(number, may_wrap)| starts(builder, own, &counts, number, may_wrap));
        // The outer blocks move on only after the last iteration.
        let outer = builder.blocks.clone();
        for (position, Block { start, next, .. }) in outer.iter().copied().enumerate() {
            let step = builder.arithmetic(IndexOp::Sub, next, start);
            let step = builder.arithmetic(IndexOp::Mul, step, wraps);
            builder.blocks[position].next = builder.arithmetic(IndexOp::Add, start, step);
        }
        for (cut, extent, start, next) in izip!(&own.cuts, extents, starts, nexts) {
            let rest = builder.arithmetic(IndexOp::Sub, extent, start);
            let size = builder.arithmetic_with(IndexOp::Min, rest, cut.size);
            builder.blocks.push(Block { start, size, next, most: cut.size });
        }
        (Self { id: own.id, counter, outer, fork }, worker)
    }

    pub fn close(self, builder: &mut Builder) {
        builder.blocks = self.outer;
        builder.end_loop(self.counter, &mut []);
        if let Some(fork) = self.fork {
            builder.join(fork);
        }
    }
}

/// Where each block starts in the iteration of this number, and how often the loop has wrapped round by then.
fn starts(
    builder: &mut Builder,
    own: &Loop,
    counts: &[Value],
    mut number: Value,
    may_wrap: bool,
) -> (Vec<Value>, Value) {
    let (mut starts, mut wraps) = (vec![], number);
    for (position, (cut, &count)) in own.cuts.iter().zip(counts).enumerate().rev() {
        wraps = builder.arithmetic(IndexOp::Div, number, count);
        if position > 0 || may_wrap {
            let whole = builder.arithmetic(IndexOp::Mul, wraps, count);
            number = builder.arithmetic(IndexOp::Sub, number, whole);
        }
        starts.insert(0, builder.arithmetic_with(IndexOp::Mul, number, cut.size));
        number = wraps;
    }
    (starts, wraps)
}

fn blocks(builder: &mut Builder, extent: Value, cut: &Cut) -> Value {
    let rounded_up = builder.arithmetic_with(IndexOp::Add, extent, cut.size - 1);
    builder.arithmetic_with(IndexOp::Div, rounded_up, cut.size)
}

/// How many threads are worth waking for the loop at `level` around `stages`.
pub fn workers<'a>(builder: &mut Builder, stages: impl Iterator<Item = &'a Stage>, level: usize) -> Value {
    let (mut operations, mut iterations) = (builder.index(0), builder.index(1));
    for stage in stages {
        let mut count = |loops: &[Loop]| {
            let cuts = loops.iter().flat_map(|own| &own.cuts);
            let counts = cuts.map(|cut| {
                let extent = largest_value(builder, &stage.nest, cut.extent);
                blocks(builder, extent, cut)
            });
            let counts = counts.collect_vec();
            builder.product(counts)
        };
        iterations = count(&stage.nest.0[level..=level]);
        let (repeats, own) = (count(&stage.nest.0[level..]), operations_of(builder, stage));
        let own = builder.arithmetic(IndexOp::Mul, repeats, own);
        operations = builder.arithmetic(IndexOp::Add, operations, own);
    }
    let workers = builder.workers(operations);
    let iterations = builder.arithmetic_with(IndexOp::Max, iterations, 1);
    builder.arithmetic(IndexOp::Min, workers, iterations)
}

/// The time of one run of a stage, roughly, in multiply-adds of one byte.
fn operations_of(builder: &mut Builder, stage: &Stage) -> Value {
    /// What an element that is read, computed or written costs beside a term of a sum.
    const PART_WEIGHT: usize = 4;
    let mut product = |axes: &mut dyn Iterator<Item = usize>| {
        let extents = axes.map(|axis| largest_value(builder, &stage.nest, stage.extents[axis])).collect_vec();
        builder.product(extents)
    };
    let elements = product(&mut (0..stage.rank));
    let terms = stage.value.sums().map(|sum| product(&mut sum.axes.iter().copied())).collect_vec();
    let parts = stage.value.parts();
    let each = builder.index((PART_WEIGHT * (parts.len() + 1)) as i64);
    let each = terms.into_iter().fold(each, |sum, terms| builder.arithmetic(IndexOp::Add, sum, terms));
    let bytes = parts.iter().map(|part| if let Expr::Sum(sum) = part { sum.element.bytes() } else { 4 });
    let bytes = builder.index(bytes.max().unwrap_or(1) as i64);
    builder.product([elements, each, bytes])
}
