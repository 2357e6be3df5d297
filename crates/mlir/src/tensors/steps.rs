//! Loops whose steps depend on each other.

use itertools::Itertools;
use matforge_ir::{Element, Kind, NodeId, Type};

use super::indices::INDEX;
use super::{Builder, Cut, Field};
use crate::size::Size;
use crate::stop::Result;

impl Builder {
    /// Returns the counter, and replaces each first value with what the loop carries into a step.
    pub fn begin_loop(&mut self, count: &Size, values: &mut [NodeId]) -> Result<NodeId> {
        // An inner loop needs a higher number.
        let number = self.graph.nodes().len();
        let counter = self.graph.add(Kind::Counter(number, count.extent()?), vec![], Type::fixed(INDEX, &[]));
        for (slot, value) in values.iter_mut().enumerate() {
            *value =
                self.graph.add(Kind::Carried(slot), vec![counter, *value], self.graph[*value].ty.clone());
        }
        Ok(counter)
    }

    /// The values that the last step gives.
    pub fn end_loop(&mut self, counter: NodeId, carried: &[NodeId], next: &[NodeId]) -> Vec<NodeId> {
        let operands = [&counter].into_iter().chain(carried.iter().interleave(next)).copied().collect();
        let whole = self.graph.add(Kind::Loop, operands, Type::fixed(Element::Bool, &[]));
        let last = |&own: &NodeId| self.graph.add(Kind::Final, vec![whole, own], self.graph[own].ty.clone());
        carried.iter().map(last).collect()
    }

    /// A field at the current step of one of its nest's loops.
    pub fn at_step(&mut self, field: &Field, number: usize, counter: NodeId) -> Result<Field> {
        let Some(axis) = field.loops.iter().position(|&own| own == number) else { return Ok(field.clone()) };
        let part = self.extract(&field.tensor, axis, &Cut { start: counter, step: 1, size: 1.into() })?;
        let (mut shape, mut loops) = (part.shape.clone(), field.loops.clone());
        shape.remove(axis);
        loops.remove(axis);
        Ok(Field { tensor: self.reshape(&part, &shape)?, loops })
    }
}
