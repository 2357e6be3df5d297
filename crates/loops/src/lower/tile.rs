//! Computes the vectors of one tile.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Op};
use smallvec::SmallVec;

use super::gather::{Addresses, gather};
use super::prefetch::Prefetcher;
use super::registers::assemble;
use super::view::{Key, Origin, Storage, View, extent_value};
use crate::builder::Builder;
use crate::code::Value;
use crate::schedule::{Lane, Lanes};
use crate::{Expr, Schedule};

/// Which of a schedule's choices changed the code, so that trying the alternative is worth the time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    /// [`Schedule::gather`]
    pub gather: bool,
    /// [`Schedule::scatter`]
    pub scatter: bool,
}

/// The state of lowering one stage.
pub struct Tiler<'a> {
    pub builder: &'a mut Builder,
    pub schedule: Schedule,
    pub extents: &'a [Extent],
    /// The current position along each axis of the stage.
    pub origins: Vec<Origin>,
    /// The axis along a tile's depth, within a sum.
    pub depth_axis: Option<usize>,
    /// The axes that have no loop whatever the schedule, so that picks along them are made now.
    pub unrolled_axes: SmallVec<[usize; 4]>,
    /// The rows that are left over at run time make one vector under a mask, instead of a tile each.
    pub masks_tail: bool,
    /// The number of those rows, while their tile is computed.
    pub tail: Option<Value>,
    pub prefetcher: Option<Prefetcher>,
    pub choices: Choices,
}

impl Tiler<'_> {
    pub fn axes(&self) -> [Option<usize>; 3] {
        [self.schedule.row_axis, self.schedule.column_axis, self.depth_axis]
    }

    pub fn unrolls(&self, axis: usize) -> bool {
        self.schedule.is_unrolled || self.unrolled_axes.contains(&axis)
    }

    pub fn addresses(&mut self, view: &View, lanes: &[Option<Lane>]) -> Addresses {
        let axes = self.axes();
        lanes
            .iter()
            .map(|lane| lane.map(|lane| view.address(self.builder, &self.origins, &axes, lane)))
            .collect()
    }

    /// The padding that follows those of `addresses` that end a run of the output.
    pub fn padding_after(&self, output: &View, addresses: &Addresses) -> Vec<Key> {
        let Some((axis, Some(extent))) = output.fastest else { return vec![] };
        let is_known = self.origins[axis].variable.is_none() || output.local_axis.is_some();
        let last =
            addresses.iter().flatten().filter(|address| is_known && address.phase + 1 == extent as i64);
        last.flat_map(|last| (1..=output.padding).map(|by| last.moved(by as i64).key())).collect()
    }

    /// The value of `expr` in each of `vectors`.
    pub fn evaluate(&mut self, expr: &Expr<View>, vectors: &[Lanes]) -> Vec<Value> {
        match expr {
            Expr::Sum(sum) => self.sum(sum, vectors),
            // Sums come first, all vectors at once. The rest goes a vector at a time, to keep few values alive.
            _ => {
                let mut sums = vec![];
                self.evaluate_sums(expr, vectors, &mut sums);
                let one = |(index, lanes): (usize, &Lanes)| {
                    self.vector(expr, lanes, &mut sums.iter().map(|sum| sum[index]))
                };
                vectors.iter().enumerate().map(one).collect_vec()
            }
        }
    }

    fn evaluate_sums(&mut self, expr: &Expr<View>, vectors: &[Lanes], sums: &mut Vec<Vec<Value>>) {
        match expr {
            Expr::Read(_)
            | Expr::Constant(..)
            | Expr::Position
            | Expr::Size(_)
            | Expr::Counter(_)
            | Expr::Linear(_) => {}
            Expr::Apply(Op::Pick, element, operands) if expr.sums().next().is_some() => {
                sums.push(self.pick(*element, operands, vectors))
            }
            Expr::Apply(_, _, operands) => {
                operands.iter().for_each(|operand| self.evaluate_sums(operand, vectors, sums))
            }
            Expr::Sum(sum) => sums.push(self.sum(sum, vectors)),
        }
    }

    /// One vector of `expr`, given that vector of each of its outermost sums.
    pub fn vector(
        &mut self,
        expr: &Expr<View>,
        lanes: &[Option<Lane>],
        sums: &mut dyn Iterator<Item = Value>,
    ) -> Value {
        match expr {
            Expr::Read(view) => self.read(view, lanes),
            Expr::Constant(element, bits) => self.builder.constant(*element, lanes.iter().map(|_| *bits)),
            Expr::Position => self.position(lanes),
            Expr::Size(size) => {
                let size = extent_value(self.builder, *size);
                self.builder.spread(size, Element::Int(64), lanes.len())
            }
            Expr::Counter(depth) => {
                self.builder.spread(self.builder.blocks[*depth].start, Element::Int(64), lanes.len())
            }
            Expr::Apply(Op::Pick, element, operands) => match expr.sums().next() {
                Some(_) => sums.next().expect("sums are evaluated first"),
                None => self.pick(*element, operands, &[lanes.into()])[0],
            },
            Expr::Apply(op, element, operands) => {
                let values: SmallVec<[_; 3]> =
                    operands.iter().map(|operand| self.vector(operand, lanes, sums)).collect();
                self.builder.compute(op.clone(), *element, &values)
            }
            Expr::Linear(_) => unreachable!("a routine is a whole stage"),
            Expr::Sum(_) => sums.next().expect("sums are evaluated first"),
        }
    }

    fn position(&mut self, lanes: &[Option<Lane>]) -> Value {
        let (element, origin) = (Element::Int(32), self.origins[0]);
        let own =
            lanes.iter().map(|lane| origin.constant as u64 + lane.map_or(0, |lane| u64::from(lane.row)));
        let own = self.builder.constant(element, own);
        let Some(variable) = origin.variable else { return own };
        let start = self.builder.spread(variable, element, lanes.len());
        self.builder.compute(Op::Add, element, &[start, own])
    }

    fn read(&mut self, view: &View, lanes: &[Option<Lane>]) -> Value {
        let addresses = self.addresses(view, lanes);
        if let (Some(limit), Some(first), true) =
            (self.tail, addresses[0], view.depends_on(self.schedule.row_axis))
        {
            return self.builder.load_some(view.element, first.key(), limit, lanes.len());
        }
        let (assembly, had_choice) = (self.schedule.gather, &mut self.choices.gather);
        match &view.storage {
            Storage::Memory(_) => gather(self.builder, view.element, &addresses, assembly, had_choice),
            Storage::Registers(registers) => {
                let mut keys: SmallVec<[_; 16]> =
                    addresses.iter().map(|address| address.map(|address| address.key())).collect();
                // A broadcast is shared more often, and matched better by LLVM, if it fills the spare lanes too.
                if let Ok(&only) = keys.iter().flatten().all_equal_value() {
                    keys.fill(Some(only));
                }
                assemble(self.builder, &registers.locate(&keys), assembly, had_choice)
            }
        }
    }
}
