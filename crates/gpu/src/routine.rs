//! Factorisations and substitutions: one small matrix for each thread, unrolled.

use std::collections::BTreeMap;

use itertools::Itertools;
use matforge_emit::apply;
use matforge_ir::{Arithmetic, Element, Freedom, Op, Scalar, indices};
use matforge_llvm::Value;
use matforge_loops::{Expr, Linear, Stage};

use crate::Formula;
use crate::array::Run;
use crate::kernel::{Grid, Kernel, WAVE};

/// The code grows with the cube of the side.
pub const MAX_SIDE: usize = 16;

/// Gives an element of an operand, from the position along each of the problem's own axes.
pub type Operands<'a> = &'a dyn Fn(&Expr, &[(usize, usize)]) -> Value;

/// The numbers of a factorisation.
struct Floats<'k> {
    kernel: &'k Kernel<'k>,
    element: Element,
    freedom: Freedom,
}

impl Arithmetic for Floats<'_> {
    type Number = Value;

    fn whole(&mut self, value: usize) -> Value {
        self.kernel.splat(self.element, Scalar::Int(value as i128).to_bits(self.element), 1)
    }

    fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        apply(&self.kernel.builder, &op, self.element, self.element, operands)
    }

    fn subtract_product(&mut self, total: Value, [a, b]: [Value; 2]) -> Value {
        let negated = self.apply(Op::Neg, &[a]);
        if self.freedom.fuse {
            return self.apply(Op::MulAdd, &[negated, b, total]);
        }
        let product = self.apply(Op::Mul, &[negated, b]);
        self.apply(Op::Add, &[total, product])
    }
}

/// Whether a thread can hold one matrix of a stage.
pub fn fits(stage: &Stage, linear: &Linear) -> bool {
    stage.extents[linear.axes[0]].fixed().is_some_and(|side| side <= MAX_SIDE)
}

/// Each element of one problem's result, which has this shape, by its index. Those that mean nothing are zero.
pub fn solve(
    kernel: &Kernel,
    stage: &Stage,
    linear: &Linear,
    shape: &[usize],
    operands: Operands,
) -> BTreeMap<Vec<usize>, Value> {
    let mut floats =
        Floats { kernel, element: kernel.arrays[stage.output].ty.element, freedom: linear.freedom };
    let read = |_: &mut Floats, operand: usize, index: &[usize]| {
        let is_right_side = linear.routine.has_right_sides() && operand + 1 == linear.operands.len();
        let axes = if is_right_side { [linear.axes[0], stage.rank - 1] } else { linear.axes };
        operands(&linear.operands[operand], &axes.into_iter().zip(index.iter().copied()).collect_vec())
    };
    let (size, zero) = ([shape[shape.len() - 2], shape[shape.len() - 1]], floats.whole(0));
    indices(shape).map(|index| (index, zero)).chain(linear.routine.run(&mut floats, size, read)).collect()
}

/// Builds the kernel of a stage that is in no batch. Each right side has a thread of its own.
pub fn build(kernel: &Kernel, stage: &Stage, linear: &Linear) -> Grid {
    let (first, last) = (linear.first_own_axis, stage.rank - 1);
    let sides = Some(last).filter(|_| linear.routine.has_right_sides());
    let axes = sides
        .into_iter()
        .chain((0..first).rev())
        .map(|axis| (axis, Formula::from(stage.extents[axis])))
        .collect_vec();
    let shape =
        (first..=last).map(|axis| if Some(axis) == sides { 1 } else { stage.extents[axis].expected() });
    let problems: Formula = axes.iter().map(|(_, extent)| extent.clone()).product();
    let number = kernel.group().wide() * WAVE + kernel.thread();
    kernel.when(number.is_below(kernel.computed(problems.clone())), || {
        let mut origin = vec![kernel.int(0); stage.extents.len()];
        kernel.locate(number, &axes, &mut origin);
        let point = |positions: &[(usize, usize)]| {
            let mut point = origin.clone();
            positions.iter().for_each(|&(axis, position)| point[axis] = point[axis] + position);
            point
        };
        let operands = |operand: &Expr, positions: &[_]| {
            kernel.evaluate(operand, 1, &mut |leaf| kernel.leaf(leaf, &point(positions), Run::ONE))
        };
        for (index, value) in solve(kernel, stage, linear, &shape.collect_vec(), &operands) {
            kernel.store(&stage.written(), &point(&(first..).zip(index).collect_vec()), Run::ONE, value);
        }
    });
    let summary = format!("{} with one problem for each thread", linear.routine);
    Grid { groups: problems.div_ceil(WAVE), threads: WAVE, shared_bytes: 0, summary }
}
