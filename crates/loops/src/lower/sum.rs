//! Computes a sum of products for the vectors of one tile.

use itertools::Itertools;
use matforge_ir::{Extent, Op, Scalar};
use smallvec::SmallVec;

use super::tile::Tiler;
use super::view::{Origin, View, extent_value};
use crate::builder::Builder;
use crate::code::{IndexOp, Value};
use crate::schedule::{Lane, Lanes};
use crate::{Expr, Sum};

/// The accumulators of a sum in progress: one per vector, for each partial sum.
struct Accumulators<'a> {
    sum: &'a Sum<View>,
    vectors: Vec<Lanes>,
    /// How many terms one multiplication covers: 1, or a vector's lanes in a dot product.
    stride: usize,
    /// `None` before the first term.
    values: Vec<Option<Value>>,
    /// The partial sum that takes the next term.
    turn: usize,
}

/// For each vector, the first that needs the same elements of a factor.
type Sharing = Vec<usize>;

impl Tiler<'_> {
    pub fn sum(&mut self, sum: &Sum<View>, vectors: &[Lanes]) -> Vec<Value> {
        self.depth_axis = None;
        let seeds = sum.seed.as_ref().map(|seed| self.evaluate(seed, vectors));
        if self.schedule.is_dot && sum.freedom.reorder && !sum.axes.is_empty() {
            let mut values = vectors.iter().map(|lanes| self.dot_products(sum, lanes)).collect_vec();
            for (value, seed) in values.iter_mut().zip(seeds.into_iter().flatten()) {
                *value = self.builder.compute(Op::Add, sum.element, &[seed, *value]);
            }
            return values;
        }
        self.accumulate(sum, vectors.to_vec(), 1, seeds)
    }

    /// One vector of sums, each computed with vectors along the summed axis.
    fn dot_products(&mut self, sum: &Sum<View>, lanes: &Lanes) -> Value {
        let terms = sum.axes.last().map_or(1, |&axis| self.builder.expected(self.extents[axis]));
        let width = self.schedule.cover.width.min(terms.next_power_of_two());
        let along_sum = |&lane: &Lane| (0..width as u16).map(|depth| Some(Lane { depth, ..lane })).collect();
        let mut totals =
            self.accumulate(sum, lanes.iter().flatten().map(along_sum).collect(), width, None).into_iter();
        let per_lane = lanes.iter().map(|lane| lane.and_then(|_| totals.next())).collect();
        add_across(self.builder, sum, per_lane)
    }

    fn accumulate(
        &mut self,
        sum: &Sum<View>,
        vectors: Vec<Lanes>,
        stride: usize,
        seeds: Option<Vec<Value>>,
    ) -> Vec<Value> {
        let count = vectors.len();
        let mut values = seeds.into_iter().flatten().map(Some).collect_vec();
        values.resize(count * if sum.freedom.reorder { self.schedule.partial_sums } else { 1 }, None);
        let mut accumulators = Accumulators { sum, vectors, stride, values, turn: 0 };
        self.depth_axis = sum.axes.last().copied();
        self.sum_over(&mut accumulators, &sum.axes, &sum.factors);
        self.depth_axis = None;
        (0..count)
            .map(|vector| {
                let parts = accumulators.values[vector..].iter().step_by(count).flatten().copied();
                let total = parts
                    .tree_reduce(|a, b| self.builder.compute(sum.combiner.clone(), sum.element, &[a, b]));
                total
                    .unwrap_or_else(|| identity(self.builder, sum, accumulators.vectors[vector].len(), false))
            })
            .collect()
    }

    fn sum_over(&mut self, accumulators: &mut Accumulators, axes: &[usize], factors: &[Expr<View>]) {
        let Some((&axis, inner)) = axes.split_first() else {
            return self.add_terms(accumulators, factors, 1);
        };
        let unit = if inner.is_empty() { accumulators.stride } else { 1 };
        let step = if inner.is_empty() { self.schedule.depth * unit } else { 1 };
        let body =
            |tiler: &mut Self, accumulators: &mut Accumulators, factors: &[Expr<View>], terms: usize| {
                if inner.is_empty() {
                    return tiler.add_terms(accumulators, factors, terms);
                }
                for _ in 0..terms {
                    tiler.sum_over(accumulators, inner, factors);
                    tiler.origins[axis].constant += 1;
                    tiler.origins[axis].remaining -= 1;
                }
            };
        match self.extents[axis] {
            Extent::Fixed(extent) => {
                // A spare lane reads into the next column, which the last column does not have.
                let has_spare_lanes = accumulators.vectors.iter().flatten().any(Option::is_none);
                let iterations = extent.saturating_sub(has_spare_lanes.into()) / step;
                let looped = if iterations > 1 && !self.unrolls(axis) { iterations * step } else { 0 };
                if looped > 0 {
                    let count = self.builder.index(iterations as i64);
                    let span = Span {
                        axis,
                        start: None,
                        count,
                        expected: iterations,
                        step,
                        remaining: extent - looped + step,
                    };
                    self.sum_loop(accumulators, factors, span, body);
                }
                self.origins[axis] = Origin { variable: None, constant: looped, remaining: extent - looped };
                body(self, accumulators, factors, extent - looped);
            }
            extent => {
                let (mut left, mut start) = (extent_value(self.builder, extent), self.builder.index(0));
                for (number, step) in [step, unit, 1].into_iter().dedup().enumerate() {
                    let count = self.builder.arithmetic_with(IndexOp::Div, left, step);
                    let expected = if number == 0 { self.builder.expected(extent) / step } else { 1 };
                    let span = Span { axis, start: Some(start), count, expected, step, remaining: step };
                    self.sum_loop(accumulators, factors, span, body);
                    let done = self.builder.arithmetic_with(IndexOp::Mul, count, step);
                    start = self.builder.arithmetic(IndexOp::Add, start, done);
                    left = self.builder.arithmetic(IndexOp::Sub, left, done);
                }
            }
        }
    }

    fn sum_loop(
        &mut self,
        accumulators: &mut Accumulators,
        factors: &[Expr<View>],
        span: Span,
        body: impl Fn(&mut Self, &mut Accumulators, &[Expr<View>], usize),
    ) {
        // An empty sum is +0, and only a run-time extent can be empty.
        let is_exact = !accumulators.sum.freedom.reorder && span.start.is_none();
        let widths = accumulators.vectors.iter().map(|lanes| lanes.len()).cycle();
        let start = |(value, lanes): (&Option<Value>, usize)| {
            value.unwrap_or_else(|| identity(self.builder, accumulators.sum, lanes, is_exact))
        };
        let mut carried = accumulators.values.iter().zip(widths).map(start).collect_vec();
        let counter = self.builder.begin_loop(span.count, span.expected, &mut carried);
        let mut position = self.builder.arithmetic_with(IndexOp::Mul, counter, span.step);
        if let Some(start) = span.start {
            position = self.builder.arithmetic(IndexOp::Add, position, start);
        }
        self.origins[span.axis] = Origin { variable: Some(position), constant: 0, remaining: span.remaining };
        let mut advance = |view: &View| view.advanced(self.builder, &self.origins, span.axis..span.axis + 1);
        let factors = factors.iter().map(|factor| factor.map(&mut advance)).collect_vec();
        accumulators.values = carried.into_iter().map(Some).collect();
        if Some(span.axis) == self.depth_axis {
            self.fetch_next_terms(&factors, &accumulators.vectors);
        }
        body(self, accumulators, &factors, span.step);
        let mut next = accumulators.values.iter().flatten().copied().collect_vec();
        self.builder.end_loop(counter, &mut next);
        accumulators.values = next.into_iter().map(Some).collect();
    }

    /// Adds `terms` terms from the current origin, with no loop.
    fn add_terms(&mut self, accumulators: &mut Accumulators, factors: &[Expr<View>], terms: usize) {
        let Accumulators { sum, vectors, stride, values, turn } = accumulators;
        let sharing = factors.iter().map(|factor| self.sharing(factor, vectors)).collect_vec();
        let is_sparse =
            |factor: &Expr<View>| sum.freedom.reorder && sum.dot.is_none() && factor.picks().next().is_some();
        let sparse_sides = factors.iter().positions(is_sparse).filter(|_| factors.len() == 2).collect_vec();
        for first in (0..terms).step_by(*stride) {
            // The last vector of a dot product steps back over terms that it then leaves out.
            let fresh = (terms - first).min(*stride);
            let skipped = if first > 0 { *stride - fresh } else { 0 };
            let counts = |lane: usize| *stride == 1 || (skipped..skipped + fresh).contains(&lane);
            let place = |(index, lane): (usize, &Option<Lane>)| {
                let lane = lane.filter(|_| index < skipped + fresh || *stride == 1)?;
                Some(Lane { depth: lane.depth + (first - skipped) as u16, ..lane })
            };
            let mut operands = vec![None; factors.len() * vectors.len()];
            for (vector, lanes) in vectors.iter().enumerate() {
                let term = (0..factors.len()).map(|side| {
                    *operands[side * vectors.len() + sharing[side][vector]].get_or_insert_with(|| {
                        let lanes: Lanes = lanes.iter().enumerate().map(place).collect();
                        self.vector(&factors[side], &lanes, &mut std::iter::empty())
                    })
                });
                let mut term: SmallVec<[_; 2]> = term.collect();
                let side_that_is =
                    |number| sparse_sides.iter().find(|&&side| self.builder.is_all(term[side], number));
                if side_that_is(0).is_some() {
                    continue;
                }
                if let Some(&side) = side_that_is(1).filter(|_| !sum.is_negated) {
                    term.remove(side);
                }
                let total = &mut values[*turn * vectors.len() + vector];
                let mut next = match (&term[..], *total) {
                    (&[a, b], total) => multiply_add(self.builder, sum, [a, b], total),
                    (_, Some(total)) => {
                        self.builder.compute(sum.combiner.clone(), sum.element, &[total, term[0]])
                    }
                    (_, None) => term[0],
                };
                if fresh < *stride {
                    let kept = total.unwrap_or_else(|| identity(self.builder, sum, *stride, false));
                    next = self.builder.shuffle(
                        (0..*stride).map(|lane| Some((if counts(lane) { next } else { kept }, lane))),
                    );
                }
                *total = Some(next);
            }
            *turn = (*turn + 1) % (values.len() / vectors.len());
        }
    }

    fn sharing(&self, factor: &Expr<View>, vectors: &[Lanes]) -> Sharing {
        let [by_row, by_column, _] = self.axes().map(|axis| factor.reads().any(|view| view.depends_on(axis)));
        let seen = |lane: &Option<Lane>| {
            lane.map(|lane| (lane.row * u16::from(by_row), lane.column * u16::from(by_column)))
        };
        let first_alike = |lanes: &Lanes| {
            vectors.iter().position(|other| other.iter().map(seen).eq(lanes.iter().map(seen)))
        };
        vectors.iter().filter_map(first_alike).collect()
    }
}

/// One loop along a summed axis.
#[derive(Clone, Copy)]
struct Span {
    axis: usize,
    /// Where it starts, if the extent is known only at run time.
    start: Option<Value>,
    count: Value,
    expected: usize,
    step: usize,
    /// The elements left in its last iteration.
    remaining: usize,
}

/// What a sum of no terms is. An exact one leaves even the sign of a zero term as it is.
fn identity(builder: &mut Builder, sum: &Sum<View>, lanes: usize, is_exact: bool) -> Value {
    if sum.combiner == Op::Add {
        return builder.zero(sum.element, lanes, is_exact);
    }
    builder.constant(
        sum.element,
        std::iter::repeat_n(Scalar::identity(&sum.combiner, sum.element).to_bits(sum.element), lanes),
    )
}

/// `total ± a * b`
fn multiply_add(
    builder: &mut Builder,
    sum: &Sum<View>,
    [mut a, b]: [Value; 2],
    total: Option<Value>,
) -> Value {
    let element = sum.element;
    if let Some(dot) = sum.dot {
        let zero = builder.zero(element, builder.lanes(a), false);
        let start = total.filter(|_| !sum.is_negated).unwrap_or(zero);
        let terms = builder.compute(Op::DotAdd(dot), element, &[a, b, start]);
        return if sum.is_negated {
            builder.compute(Op::Sub, element, &[total.unwrap_or(zero), terms])
        } else {
            terms
        };
    }
    let fuses = sum.freedom.fuse && builder.machine.has_fma && element.is_float();
    if sum.is_negated && (fuses || total.is_none()) {
        a = builder.compute(Op::Neg, element, &[a]);
    }
    match total {
        None => builder.compute(Op::Mul, element, &[a, b]),
        Some(total) if fuses => builder.compute(Op::MulAdd, element, &[a, b, total]),
        Some(total) => {
            let product = builder.compute(Op::Mul, element, &[a, b]);
            builder.compute(if sum.is_negated { Op::Sub } else { Op::Add }, element, &[total, product])
        }
    }
}

/// A vector whose lane `i` is the sum of the lanes of `vectors[i]`.
fn add_across(builder: &mut Builder, sum: &Sum<View>, mut vectors: Vec<Option<Value>>) -> Value {
    let (element, lanes) = (sum.element, vectors.len());
    for value in vectors.iter_mut().flatten() {
        while builder.lanes(*value) > lanes {
            let half = builder.lanes(*value) / 2;
            let halves = [0, half].map(|start| builder.slice(*value, start, half));
            *value = builder.compute(sum.combiner.clone(), element, &halves);
        }
        if builder.lanes(*value) < lanes {
            let (own, zero) = (builder.lanes(*value), identity(builder, sum, 1, false));
            *value = builder
                .shuffle((0..lanes).map(|lane| Some(if lane < own { (*value, lane) } else { (zero, 0) })));
        }
    }
    // Each round adds neighbours in two vectors and packs the sums into one: neighbouring lanes within a
    // segment first, then neighbouring segments.
    let segment = builder.machine.segment_lanes(element).min(lanes);
    while vectors.len() > 1 {
        let (unit, span) = if lanes / vectors.len() < segment { (1, segment) } else { (segment, lanes) };
        let add_pair = |pair: &[Option<Value>]| {
            pair[0].or(pair[1])?;
            let terms = [0, 1].map(|parity| {
                builder.shuffle((0..lanes).map(|to| {
                    let from = (to % span / unit * 2 + parity) * unit + to % unit;
                    Some((pair[from / span]?, to - to % span + from % span))
                }))
            });
            Some(builder.compute(sum.combiner.clone(), element, &terms))
        };
        vectors = vectors.chunks(2).map(add_pair).collect();
    }
    vectors[0].expect("a vector has a lane that matters")
}
