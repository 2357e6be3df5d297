//! One thread's problem, unrolled, element by element.

use std::cell::RefCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use matforge_ir::{Extent, indices};
use matforge_llvm::Value;
use matforge_loops::{Expr, Read, Stage};

use super::{Records, long_axes, problem_shape, slot};
use crate::array::Run;
use crate::int::Int;
use crate::kernel::Kernel;
use crate::{Formula, routine};

pub struct Thread<'k> {
    kernel: &'k Kernel<'k>,
    records: &'k Records<'k>,
    /// Its position along each axis that counts problems.
    problem: Vec<Int<'k>>,
    /// What it has computed, by buffer and slot.
    values: BTreeMap<(usize, usize), Value>,
    /// What this stage has loaded from shared memory. The next loads it again, which spares the registers.
    loaded: RefCell<BTreeMap<(usize, usize), Option<Value>>>,
}

impl<'k> Thread<'k> {
    pub fn new(kernel: &'k Kernel, records: &'k Records<'k>, extents: &[Extent]) -> Self {
        let axes = extents.iter().map(|&extent| Formula::from(extent)).enumerate().rev().collect_vec();
        let mut problem = vec![kernel.int(0); axes.len()];
        kernel.locate(records.first + kernel.thread(), &axes, &mut problem);
        Self { kernel, records, problem, values: BTreeMap::new(), loaded: RefCell::default() }
    }

    fn point(&self, shape: &[Extent], at: &[usize]) -> Vec<Int<'k>> {
        let mut point = at.iter().map(|&position| self.kernel.int(position)).collect_vec();
        long_axes(shape).into_iter().zip(&self.problem).for_each(|(axis, &position)| point[axis] = position);
        point
    }

    pub fn run(&mut self, stage: &Stage) {
        let (write, shape) = (stage.written(), problem_shape(&stage.extents[..stage.rank]));
        let padded = |mut at: Vec<usize>| {
            at.resize(stage.extents.len(), 0);
            at
        };
        let mut elements = vec![];
        if let Expr::Linear(linear) = &stage.value {
            let (outer, own) = shape.split_at(linear.first_own_axis);
            for outer in indices(outer) {
                let operands = |operand: &Expr, positions: &[(usize, usize)]| {
                    let mut at = padded(outer.clone());
                    positions.iter().for_each(|&(axis, position)| at[axis] = position);
                    self.evaluate(operand, stage, &at)
                };
                let solved = routine::solve(self.kernel, stage, linear, own, &operands).into_iter();
                elements.extend(solved.map(|(index, value)| ([&outer[..], &index].concat(), value)));
            }
        } else {
            elements.extend(
                indices(&shape).map(|at| (at.clone(), self.evaluate(&stage.value, stage, &padded(at)))),
            );
        }
        for (at, value) in elements {
            self.values.insert((stage.output, slot(&write, &at, self.kernel.arrays)), value);
        }
        self.loaded.get_mut().clear();
    }

    fn evaluate(&self, expr: &Expr, stage: &Stage, at: &[usize]) -> Value {
        let kernel = self.kernel;
        kernel.evaluate(expr, 1, &mut |leaf| {
            let from_memory = || kernel.leaf(leaf, &self.point(&stage.extents, at), Run::ONE);
            match leaf {
                Expr::Read(read) => {
                    let (buffer, slot) = (read.buffer, slot(read, at, kernel.arrays));
                    let copied = || {
                        *self
                            .loaded
                            .borrow_mut()
                            .entry((buffer, slot))
                            .or_insert_with(|| self.records.read(buffer, slot))
                    };
                    self.values.get(&(buffer, slot)).copied().or_else(copied).unwrap_or_else(from_memory)
                }
                Expr::Sum(sum) => {
                    let seed = sum.seed.as_ref().map(|seed| self.evaluate(seed, stage, at));
                    let sizes = sum.axes.iter().map(|&axis| stage.extents[axis].expected()).collect_vec();
                    let total = indices(&sizes).fold(seed, |total, term| {
                        let mut at = at.to_vec();
                        sum.axes.iter().zip(term).for_each(|(&axis, position)| at[axis] = position);
                        let factors = sum.factors.iter().map(|factor| self.evaluate(factor, stage, &at));
                        Some(kernel.add_term(sum, total, &factors.collect_vec()))
                    });
                    total.unwrap_or(kernel.nothing(sum, 1))
                }
                _ => from_memory(),
            }
        })
    }

    /// Stores what it has computed of a buffer: in its record, if that has a place for it.
    pub fn write(&self, buffer: usize) {
        let kernel = self.kernel;
        let shape = &kernel.arrays[buffer].ty.shape;
        let whole = Read::whole(buffer, shape.len());
        for at in indices(&problem_shape(shape)) {
            let slot = slot(&whole, &at, kernel.arrays);
            let Some(&value) = self.values.get(&(buffer, slot)) else { continue };
            if !self.records.write(buffer, slot, value) {
                kernel.store(&whole, &self.point(shape, &at), Run::ONE, value);
            }
        }
    }
}
