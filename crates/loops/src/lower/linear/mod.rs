//! Lowers a stage that factorises or solves: written out if it is small, and else in a workspace.

mod blocked;
mod grid;

use std::ops::Range;

use itertools::Itertools;
use matforge_ir::{Arithmetic, Element, Extent, Freedom, Op, Routine, Scalar};

use super::nest::Job;
use super::registers::Registers;
use super::scatter::scatter;
use super::tile::Tiler;
use super::view::{Origin, Storage, View};
use crate::builder::Builder;
use crate::code::Value;
use crate::schedule::Lanes;
use crate::{Expr, Linear, Schedule};

pub use grid::workspace_bytes;

/// Vectors of one type, as the numbers of an algorithm.
pub struct Vectors<'a, 'b> {
    pub tiler: &'a mut Tiler<'b>,
    pub element: Element,
    pub lanes: usize,
    pub freedom: Freedom,
    /// Every lane has the same pivots.
    pub has_one_matrix: bool,
    /// The index 0.
    pub zero: Value,
}

impl<'a, 'b> Vectors<'a, 'b> {
    pub fn new(tiler: &'a mut Tiler<'b>, element: Element, lanes: usize, freedom: Freedom) -> Self {
        Self { zero: tiler.builder.index(0), tiler, element, lanes, freedom, has_one_matrix: false }
    }
    pub fn builder(&mut self) -> &mut Builder {
        self.tiler.builder
    }
}

impl Arithmetic for Vectors<'_, '_> {
    type Number = Value;

    fn whole(&mut self, value: usize) -> Value {
        let bits = Scalar::Int(value as i128).to_bits(self.element);
        self.tiler.builder.constant(self.element, std::iter::repeat_n(bits, self.lanes))
    }

    fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        let element = if let Op::Compare(_) = op { Element::Bool } else { self.element };
        self.builder().compute(op, element, operands)
    }

    /// A branch that is predicted takes the search for pivots off the path that everything waits for.
    fn if_any(
        &mut self,
        conditions: &[Value],
        numbers: &mut [Value],
        change: impl FnOnce(&mut Self, &mut [Value]),
    ) {
        if !self.has_one_matrix {
            return change(self, numbers);
        }
        let builder = self.builder();
        let any = conditions.iter().copied().reduce(|a, b| builder.compute(Op::Or, Element::Bool, &[a, b]));
        let Some(any) = any else { return };
        let any = builder.slice(any, 0, 1);
        let count = builder.index_from(any);
        let counter = builder.begin_loop(count, 0, numbers);
        change(self, numbers);
        self.builder().end_loop(counter, numbers);
    }

    fn subtract_product(&mut self, total: Value, [a, b]: [Value; 2]) -> Value {
        if self.freedom.fuse && self.builder().machine.has_fma {
            let negated = self.apply(Op::Neg, &[a]);
            return self.apply(Op::MulAdd, &[negated, b, total]);
        }
        let product = self.apply(Op::Mul, &[a, b]);
        self.apply(Op::Sub, &[total, product])
    }
}

impl Tiler<'_> {
    /// Computes a whole stage. Returns its vectors if the output is in registers.
    pub fn routine(&mut self, linear: &Linear<View>, job: &Job, workspace: Option<Value>) -> Registers {
        let (lane_axis, [_, last]) = (self.schedule.row_axis, linear.matrix_axes());
        let is_batch = |axis: &usize| !linear.own_axes().contains(axis);
        let mut plain =
            (0..job.outer_axes).filter(|axis| is_batch(axis) && Some(*axis) != lane_axis).collect_vec();
        let mut results = Registers::default();
        if let Some(workspace) = workspace {
            self.plain_loops(&plain, &mut |tiler| match lane_axis.filter(is_batch) {
                Some(_) => {
                    tiler.along_rows(&mut |tiler, count| tiler.blocked(linear, job, workspace, Some(count)))
                }
                None => tiler.blocked(linear, job, workspace, None),
            });
            return results;
        }
        // Right sides are taken all at once if the schedule says so, and else one vector at a time.
        let takes_all = self.schedule.column_axis == Some(last);
        if linear.routine.has_right_sides() && lane_axis != Some(last) && !takes_all {
            plain.push(last);
        }
        self.plain_loops(&plain, &mut |tiler| {
            tiler.along_rows(&mut |tiler, count| tiler.written_out(linear, job, count, &mut results));
        });
        results
    }

    /// Solves `count` problems, or `count` right sides, one in each lane and with no loop.
    fn written_out(&mut self, linear: &Linear<View>, job: &Job, count: usize, results: &mut Registers) {
        let (Linear { routine, freedom, operands, axes, .. }, [rows, last]) = (linear, linear.matrix_axes());
        let is_one_column = routine.has_right_sides() && self.schedule.column_axis != Some(last);
        let size =
            [self.extents[rows].expected(), if is_one_column { 1 } else { self.extents[last].expected() }];
        // Spare lanes repeat a real problem, since dividing by whatever they held could be slow.
        let lanes: Lanes = self.schedule.cover.vectors(count, 1).swap_remove(0);
        let real: Lanes = lanes.iter().map(|lane| lane.or(lanes[count - 1])).collect();

        let own_axes = linear.own_axes().collect_vec();
        own_axes
            .iter()
            .filter(|&&axis| axis != last || !is_one_column)
            .for_each(|&axis| self.origins[axis] = Origin::default());
        let mut advance = |view: &View| view.advanced(self.builder, &self.origins, 0..job.outer_axes);
        let operands = operands.iter().map(|operand| operand.map(&mut advance)).collect_vec();
        let output = advance(job.output);
        let place = |tiler: &mut Tiler, axes: &[usize], index: &[usize]| {
            for (&axis, &constant) in
                axes.iter().zip(index).filter(|(axis, _)| !is_one_column || **axis != last)
            {
                let remaining = tiler.extents[axis].expected() - constant;
                tiler.origins[axis] = Origin { variable: None, constant, remaining };
            }
        };
        let mut vectors = Vectors::new(self, output.element, lanes.len(), *freedom);
        let lane_axis = vectors.tiler.schedule.row_axis;
        vectors.has_one_matrix =
            lanes.len() == 1 || !operands[0].reads().any(|view| view.depends_on(lane_axis));
        let elements = routine.run(&mut vectors, size, |vectors, operand, index| {
            let is_right_side = routine.has_right_sides() && operand + 1 == operands.len();
            place(vectors.tiler, &if is_right_side { [axes[0], last] } else { *axes }, index);
            let varies = operands[operand].reads().any(|view| view.depends_on(lane_axis));
            let wanted = if is_right_side && varies && count > 1 { &lanes } else { &real };
            vectors.tiler.vector(&operands[operand], wanted, &mut std::iter::empty())
        });

        let (mut own, mut padding) = (Registers::default(), vec![]);
        let tile = if let Storage::Memory(_) = output.storage { &mut own } else { results };
        for (index, value) in elements {
            place(self, &own_axes, &index);
            let addresses = self.addresses(&output, &lanes);
            tile.add(value, addresses.iter().map(|address| address.map(|address| address.key())));
            padding.extend(self.padding_after(&output, &addresses));
        }
        let Schedule { cover, scatter: assembly, .. } = self.schedule;
        scatter(self.builder, &own, &padding, cover.width, assembly, &mut self.choices.scatter);
    }
}

impl<R> Linear<R> {
    /// The axes of the output that belong to one problem.
    pub fn own_axes(&self) -> Range<usize> {
        self.first_own_axis..self.first_own_axis + self.routine.result_rank()
    }

    /// Those along the rows and the columns.
    pub fn matrix_axes(&self) -> [usize; 2] {
        [2, 1].map(|from_end| self.own_axes().end - from_end)
    }
    /// The size of its matrices, if its code is short enough to do without loops over them.
    pub fn written_out_size(&self, extents: &[Extent]) -> Option<usize> {
        // Each limit is about a thousand instructions, most of them selections where rows are exchanged.
        let limit = match self.routine {
            Routine::Lu => 9,
            Routine::Cholesky | Routine::LuSolve => 16,
            Routine::Substitute(_) => 24,
        };
        extents[self.axes[0]].fixed().filter(|&size| size <= limit)
    }
}

impl<R> Expr<R> {
    /// The routine, if that is what a stage with this value computes.
    pub fn as_linear(&self) -> Option<&Linear<R>> {
        if let Self::Linear(linear) = self { Some(linear) } else { None }
    }
}
