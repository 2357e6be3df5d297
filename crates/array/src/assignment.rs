//! `x[key] = value` and `x[key] += value`, which give the array as it is afterwards.

use itertools::Itertools;
use matforge_ir::{Element, Extent, NodeId};

use crate::indexing::Selection;
use crate::windows::{Run, Start};
use crate::{Binary, Builder, Object, Problem, Result, Value};

/// So many positions of a slice with gaps are written one by one, with no loop.
const MAX_UNROLLED_POSITIONS: usize = 16;

impl Builder {
    /// `x` after `x[key] = new`. Of several indices that name one element, the last counts.
    pub fn set(&mut self, value: Value, key: &Object, new: Value) -> Result<Value> {
        self.update(value, key, None, new)
    }

    /// `x` after `x[key] += operand` and its like, or without an operation after `x[key] = operand`.
    pub fn update(
        &mut self,
        value: Value,
        key: &Object,
        operation: Option<Binary>,
        operand: Value,
    ) -> Result<Value> {
        let selection = self.selection(value, key)?;
        // A mask picks an unknown number of elements, so the operand must be the same for all.
        let shape =
            selection.shape(if selection.mask.is_some() { &[Extent::Fixed(1)] } else { &selection.spread });
        let extra = self.rank(operand).saturating_sub(shape.len());
        let own = self.shape(operand);
        let mut sizes = own.iter().rev().zip(shape.iter().rev().pad_using(own.len(), |_| &Extent::Fixed(1)));
        if !sizes.all(|(own, size)| own == size || *own == Extent::Fixed(1))
            || extra > 0 && operation.is_some()
        {
            let problem = match selection.mask {
                Some(_)
                    if extra == 0
                        && own.len() >= shape.len() - selection.place
                        && own[own.len() + selection.place - shape.len()] != Extent::Fixed(1) =>
                {
                    Problem::NotImplemented("assigning a different value to each place of a mask")
                }
                _ => Problem::Assignment,
            };
            let target = self.zeros_of(self.ty(value).element, &shape);
            let target = self.value(target, None)?;
            return Err(self.blame_both(problem, [target, operand]));
        }
        let mut operand = if extra > 0 { self.with_shape(operand, &own[extra..])? } else { operand };
        if let Some(mask) = selection.mask {
            return self.update_masked(value, &selection, mask, operation, operand);
        }
        if let Some(operation) = operation {
            let old = self.get(value, key)?;
            operand = self.in_place(operation, old, operand)?;
        }
        let [value, operand] = self.agreed(value, operand)?;
        let [base, new] = [self.node(value)?, self.node(operand)?];
        let new = self.stretch(new, &shape);
        let new = if selection.arrays.is_empty() { new } else { self.scattered(base, &selection, new)? };
        let node = self.write(base, &selection.runs, new)?;
        self.value(node, value.weak_class())
    }

    /// `x` after `x += operand` and its like, which keep the shape and the type of `x`.
    pub fn in_place(&mut self, operation: Binary, value: Value, operand: Value) -> Result<Value> {
        let result = self.binary(operation, value, operand)?;
        self.stored_in(value, result).map_err(|error| self.blame_both(error.problem, [value, operand]))
    }

    /// A result that takes the place of `value`, as with `out=`.
    pub fn stored_in(&mut self, value: Value, result: Value) -> Result<Value> {
        if value.is_weak() && self.rank(value) == 0 {
            Ok(result)
        } else if self.shape(result) != self.shape(value) {
            Err(Problem::Assignment.into())
        } else if value.is_weak() {
            Ok(result)
        } else {
            self.cast_into(result, self.ty(value).element)
        }
    }

    /// A value as an assignment converts it to an array's type.
    pub(crate) fn assigned_as(&mut self, value: Value, element: Element) -> Result<Value> {
        if value.is_weak() && self.ty(value).element.is_complex() && !element.is_complex() {
            return Err(self.blame(Problem::Cast(Element::C128, element), value, None));
        }
        self.typed_as(value, element)
    }

    /// The array and what is assigned to it, in one type.
    fn agreed(&mut self, value: Value, new: Value) -> Result<[Value; 2]> {
        let element = self.ty(value).element;
        if self.is_numpy {
            return Ok([self.harden(value)?, self.assigned_as(new, element)?]);
        }
        let common = self.common(&[value, new])?;
        if !value.is_weak() && common.element != element {
            return Err(self.blame_both(Problem::Cast(self.ty(new).element, element), [value, new]));
        }
        self.in_common([value, new], common)
    }

    /// The part of `base` that the runs select, with `new` at the positions of the index arrays.
    fn scattered(&mut self, base: NodeId, selection: &Selection, new: NodeId) -> Result<NodeId> {
        let part = self.cut(base, &selection.runs);
        self.for_each_index(&selection.spread, selection.most_unrolled, part, &mut |builder, part, index| {
            let runs = builder.indexed_runs(part, selection, index)?;
            let piece = builder.cut(new, &selection.runs_of(index));
            builder.write(part, &runs, piece)
        })
    }

    fn update_masked(
        &mut self,
        value: Value,
        selection: &Selection,
        (first, mask): (usize, Value),
        operation: Option<Binary>,
        operand: Value,
    ) -> Result<Value> {
        let counts = selection.runs.iter().map(|run| run.count).collect_vec();
        let covered = first..first + self.rank(mask);
        let mut new = operand;
        if self.rank(operand) > 0 {
            let shape = selection.shape(&[Extent::Fixed(1)]);
            let mut units = counts.clone();
            units[covered.clone()].fill(Extent::Fixed(1));
            let node = self.node(operand)?;
            let node = self.stretch(node, &shape);
            let node = self.reshaped(node, &units);
            new = self.value(node, operand.weak_class())?;
        }
        let old = |builder: &mut Self, value: Value| {
            let node = builder.node(value)?;
            let node = builder.cut(node, &selection.runs);
            builder.value(node, value.weak_class())
        };
        if let Some(operation) = operation {
            let old = old(self, value)?;
            new = self.in_place(operation, old, new)?;
        }
        let [value, new] = self.agreed(value, new)?;
        let mask = self.expand_dims(
            mask,
            &(covered.end..counts.len()).map(|axis| (axis - first) as i64).collect_vec(),
        )?;
        let old = old(self, value)?;
        let part = self.select(mask, new, old)?;
        let [base, part] = [self.node(value)?, self.node(part)?];
        let node = self.write(base, &selection.runs, part)?;
        self.value(node, value.weak_class())
    }

    /// `base` with `part` on one run of each axis. `part` may lack or add axes of size 1.
    fn write(&mut self, base: NodeId, runs: &[Run], part: NodeId) -> Result<NodeId> {
        let part = self.reshaped(part, &runs.iter().map(|run| run.count).collect_vec());
        let Some(axis) = runs.iter().position(|run| run.step != 1) else {
            return Ok(self.overwrite(base, &runs.iter().map(|run| run.start).collect_vec(), part));
        };
        let (Run { start, step, count }, mut runs) = (runs[axis], runs.to_vec());
        let position = |builder: &mut Self, number: Value| {
            let position =
                builder.formula([number], |[number]| number * step as i64 + Self::start_value(start))?;
            builder.start_of(position)
        };
        if step == -1 {
            let size = self.size(count)?;
            let last = self.binary(Binary::Sub, size, Value::integer(1))?;
            let backwards = Run { start: self.start_of(last)?, step, count };
            runs[axis] = Run { start: position(self, last)?, step: 1, count };
            let part = self.cut_axis(part, axis, backwards);
            return self.write(base, &runs, part);
        }
        self.for_each_index(&[count], MAX_UNROLLED_POSITIONS, base, &mut |builder, base, index: &[Start]| {
            runs[axis] = Run::one(position(builder, Self::start_value(index[0]))?);
            let piece = builder.cut_axis(part, axis, Run::one(index[0]));
            builder.write(base, &runs, piece)
        })
    }
}
