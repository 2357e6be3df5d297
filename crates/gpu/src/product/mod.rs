//! Kernels for a stage whose sum is a matrix product. Each group computes a tile of the result from tiles of the
//! factors, which pass through shared memory. Only the [`units`] know a vendor's instructions.

mod hopper;
mod packing;
mod pipeline;
mod shared;
mod staging;
mod tile;
mod units;

use std::rc::Rc;

use itertools::Itertools;
use matforge_ir::{Element, Extent, Op};
use matforge_loops::{Expr, Stage, Sum};

use crate::Gpu;
use crate::array::Array;
use crate::evaluate::element_of;
use crate::kernel::{Grid, Kernel};
use units::Unit;

/// With fewer rows or columns, ordinary multiplications gain nothing from tiles.
const MIN_SCALAR_EXTENT: usize = 16;

/// `finish(seed ± Σ factors[0] * factors[1])`.
#[derive(Clone)]
pub struct Product {
    /// The stage, whose value is the work after the sum.
    pub stage: Stage,
    /// The factors in the types that the unit takes, and the rest of the sum.
    sum: Sum,
    /// The axes of the stage along which only the first factor moves, and only the second.
    sides: [usize; 2],
    /// The summed axis that tiles are cut along.
    depth: usize,
    unit: Rc<dyn Unit>,
}

impl Product {
    /// The stage as a product, if it is one.
    pub fn of(stage: &Stage, arrays: &[Array], gpu: Gpu) -> Option<Self> {
        let stage = Stage { value: gather_into_sum(&stage.value), ..stage.clone() };
        let mut sum = stage.value.sums().exactly_one().ok()?.clone();
        if sum.factors.len() != 2 || sum.combiner != Op::Add || !(sum.freedom.reorder && sum.freedom.fuse) {
            return None;
        }
        // An axis that is contiguous makes wide loads, unless it is so short that most of a tile would be empty.
        let best = |axes: Vec<usize>, factor: &Expr| {
            let is_fastest =
                |axis| factor.reads().any(|read| arrays[read.buffer].axes(read).first() == Some(&axis));
            let merit = |&axis: &usize| {
                (stage.extents[axis].expected().min(32), is_fastest(axis), stage.extents[axis].expected())
            };
            axes.into_iter().max_by_key(merit)
        };
        let side = |own: usize| {
            let moves = |factor: usize, axis: usize| sum.factors[factor].depends_on(Some(axis));
            let axes = (0..stage.rank).filter(|&axis| moves(own, axis) && !moves(1 - own, axis));
            best(axes.collect(), &sum.factors[own]).filter(|&axis| stage.extents[axis] != Extent::Fixed(1))
        };
        let (mut sides, depth) = ([side(0)?, side(1)?], best(sum.axes.clone(), &sum.factors[0])?);
        // A lane holds neighbours along the second side, so that is where they should be adjacent in memory.
        if arrays[stage.output].axes(&stage.written()).into_iter().find(|axis| sides.contains(axis))
            == Some(sides[0])
        {
            sides.reverse();
            sum.factors.reverse();
        }
        let (narrow, signs): (Vec<_>, Vec<bool>) =
            sum.factors.iter().map(|factor| unwidened(factor, arrays)).unzip();
        let elements = [0, 1].map(|side| element_of(&narrow[side], arrays));
        let unit = match units::matrix_unit(gpu, elements, sum.element) {
            Some(unit) => {
                sum.is_negated ^= signs[0] ^ signs[1];
                let converted = narrow.into_iter().zip(elements).zip(unit.factors());
                sum.factors = converted.map(|((factor, from), to)| converted_to(factor, from, to)).collect();
                unit
            }
            None if sides.iter().any(|&axis| stage.extents[axis].expected() < MIN_SCALAR_EXTENT) => {
                return None;
            }
            None => units::scalar_unit(sum.element)?,
        };
        Some(Self { stage, sum, sides, depth, unit })
    }

    /// Whether matrix instructions do it, and it is large enough to fill a good part of one.
    pub fn fills_matrix_unit(&self) -> bool {
        let sizes =
            self.sides.iter().chain([&self.depth]).map(|&axis| self.stage.extents[axis].expected().min(16));
        self.unit.is_matrix_unit() && sizes.product::<usize>() >= 1024
    }

    pub fn is_on_matrix_unit(&self) -> bool {
        self.unit.is_matrix_unit()
    }

    pub fn build(&self, kernel: &Kernel) -> Grid {
        pipeline::build(kernel, self)
    }

    /// Whether some call could run on Hopper's `wgmma`.
    pub fn can_use_wgmma(&self, arrays: &[Array], gpu: Gpu) -> bool {
        hopper::suits(self, gpu) && (0..2).all(|side| hopper::could_fetch(self, side, arrays))
    }

    pub fn build_for_wgmma(&self, kernel: &Kernel) -> Grid {
        hopper::build(kernel, self)
    }
}

fn converted_to(value: Expr, from: Element, to: Element) -> Expr {
    if from == to { value } else { Expr::Apply(Op::Convert, to, vec![value]) }
}

/// A factor before it was widened, and whether it is to be negated.
fn unwidened(factor: &Expr, arrays: &[Array]) -> (Expr, bool) {
    let Expr::Apply(op, element, operands) = factor else { return (factor.clone(), false) };
    let inner = || unwidened(&operands[0], arrays);
    match op {
        Op::Convert if element.holds_all_of(element_of(&operands[0], arrays)) => {
            // A narrow integer wraps when it is negated, so its sign must stay inside.
            if element.is_float() { inner() } else { (operands[0].clone(), false) }
        }
        Op::Neg => {
            let (value, is_negated) = inner();
            (value, !is_negated)
        }
        Op::Abs if element.is_float() => {
            let (value, _) = inner();
            (Expr::Apply(Op::Abs, element_of(&value, arrays), vec![value]), false)
        }
        _ => (factor.clone(), false),
    }
}

/// Moves signs and addends into a sum that may be reordered, where the instructions take them for nothing.
fn gather_into_sum(expr: &Expr) -> Expr {
    let Expr::Apply(op, element, operands) = expr else { return expr.clone() };
    let operands = operands.iter().map(gather_into_sum).collect_vec();
    let negated = |value: &Expr| Expr::Apply(Op::Neg, *element, vec![value.clone()]);
    let is_free = |sum: &Sum| sum.combiner == Op::Add && sum.freedom.reorder;
    let with = |sum: &Sum, seed, flips: bool| {
        Expr::Sum(Box::new(Sum { seed, is_negated: sum.is_negated ^ flips, ..sum.clone() }))
    };
    match (op, &operands[..]) {
        (Op::Neg, [Expr::Sum(sum)]) if is_free(sum) => with(sum, sum.seed.as_ref().map(negated), true),
        (Op::Add | Op::Sub, [Expr::Sum(sum), other]) if is_free(sum) && sum.seed.is_none() => {
            with(sum, Some(if *op == Op::Sub { negated(other) } else { other.clone() }), false)
        }
        (Op::Add | Op::Sub, [other, Expr::Sum(sum)]) if is_free(sum) && sum.seed.is_none() => {
            with(sum, Some(other.clone()), *op == Op::Sub)
        }
        _ => Expr::Apply(op.clone(), *element, operands),
    }
}
