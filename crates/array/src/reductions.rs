//! `sum`, `max`, `min` and `trace`.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Freedom, Kind, NodeId, Op, Order};

use crate::products::accumulator;
use crate::value::Class;
use crate::weak::Common;
use crate::{Builder, Problem, Result, Subscript, Value};

/// A way to combine the elements along some axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// `sum`. Truth values and signed integers give i64, and unsigned integers u64.
    Sum,
    /// `max`
    Max,
    /// `min`
    Min,
}

impl Builder {
    /// `sum(x, axis, keepdims)` and its like. Without `axes`, it combines all elements.
    pub fn reduce(
        &mut self,
        reduction: Reduction,
        value: Value,
        axes: Option<&[i64]>,
        keep_axes: bool,
    ) -> Result<Value> {
        let shape = self.shape(value);
        let mut axes = axes.map_or_else(|| Ok((0..shape.len()).collect()), |axes| self.axes(value, axes))?;
        axes.sort_unstable();
        let operand = self.node(value)?;
        let (node, class) = if reduction == Reduction::Sum {
            let element = match self.graph[operand].ty.element {
                Element::Bool | Element::Int(_) => Element::Int(64),
                Element::UInt(_) => Element::UInt(64),
                float => float,
            };
            let terms = self.graph.convert(operand, accumulator(element));
            let sum = self.combine(Op::Add, terms, &axes);
            (
                self.graph.convert(sum, element),
                Common { element, class: value.weak_class() }.at_least(Class::Integer).class,
            )
        } else {
            let (op, name) = if reduction == Reduction::Max { (Op::Max, "max") } else { (Op::Min, "min") };
            if let Some(&empty) = axes.iter().find(|&&axis| shape[axis] == Extent::Fixed(0)) {
                return Err(self.blame(Problem::EmptyReduction(name), value, Some(empty)));
            }
            (self.combine(op, operand, &axes), value.weak_class())
        };
        if !keep_axes {
            return self.value(node, class);
        }
        let mut kept = shape;
        axes.iter().for_each(|&axis| kept[axis] = Extent::Fixed(1));
        let node = self.graph.reshape(node, Order::RowMajor, &kept);
        self.value(node, class)
    }

    /// Reduces a node along ascending axes.
    pub(crate) fn combine(&mut self, op: Op, node: NodeId, axes: &[usize]) -> NodeId {
        if axes.is_empty() {
            return node;
        }
        let ty = &self.graph[node].ty;
        let freedom = if ty.element.is_float() { self.freedom } else { Freedom::ALL };
        let shape = (0..ty.rank()).filter(|axis| !axes.contains(axis)).map(|axis| ty.shape[axis]).collect();
        let node = self.derive(Kind::Reduce(op, axes.to_vec(), freedom), node, shape);
        self.unless_empty(node)
    }

    /// `trace(x, offset, axis1, axis2)`. NumPy's defaults are 0 and `[0, 1]`.
    pub fn trace(&mut self, value: Value, offset: i64, axes: [i64; 2]) -> Result<Value> {
        let shape = self.shape(value);
        if shape.len() < 2 {
            return Err(self.blame(
                Problem::Rank { operation: "trace", expected: "rank 2 or more" },
                value,
                None,
            ));
        }
        let axes = self.axes(value, &axes)?;
        let mut square = vec![Subscript::ALL; shape.len()];
        if offset != 0 || shape[axes[0]] != shape[axes[1]] {
            let starts = [offset.saturating_neg().max(0), offset.max(0)];
            let mut length = i64::MAX;
            for (&axis, start) in axes.iter().zip(starts) {
                let run_time = || self.blame(Problem::RunTimeSize("slicing"), value, Some(axis));
                length = length.min(shape[axis].fixed().ok_or_else(run_time)? as i64 - start).max(0);
            }
            for (&axis, start) in axes.iter().zip(starts) {
                square[axis] =
                    Subscript::Range { start: Some(start), stop: Some(start + length), step: None };
            }
        }
        let square = self.index(value, &square)?;
        let labels = (0..shape.len()).map(|axis| if axis == axes[1] { axes[0] } else { axis }).collect_vec();
        let node = self.node(square)?;
        let diagonal = self.diagonal(node, &labels);
        let axis =
            diagonal.labels.iter().positions(|&label| label == axes[0]).map(|axis| axis as i64).collect_vec();
        let diagonal = self.value(diagonal.node, value.weak_class())?;
        self.reduce(Reduction::Sum, diagonal, Some(&axis), false)
    }
}
