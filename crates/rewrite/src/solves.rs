//! Writes small factorisations out as elementwise nodes, for targets that give each problem a thread.

use itertools::Itertools;
use matforge_ir::{
    Arithmetic, Extent, Freedom, Graph, Kind, NodeId, Op, Order, Routine, Scalar, Type, indices,
};

use crate::rebuild::rebuild;
use crate::structure::without_structure;

/// The graph without checks, structure, or routines on matrices of fixed size. A problem that would fail its
/// check gets infinities or NaN. A routine on `n` by `n` matrices becomes about `n³` nodes.
pub fn expand_solves(graph: &Graph) -> Graph {
    let plain = rebuild(graph, |new, id, copies| {
        let operands = copies.of_all(&graph[id].operands);
        match graph[id].kind {
            Kind::Check(_) => Some(operands[0]),
            Kind::Linear(routine, freedom) => expand(new, routine, freedom, &operands, &graph[id].ty),
            _ => None,
        }
    });
    without_structure(&plain)
}

/// Nodes that hold one number for each problem.
struct Nodes<'a> {
    graph: &'a mut Graph,
    ty: Type,
    freedom: Freedom,
}

impl Arithmetic for Nodes<'_> {
    type Number = NodeId;

    fn whole(&mut self, value: usize) -> NodeId {
        let scalar = self.graph.constant(self.ty.element, Scalar::Int(value as i128));
        self.graph.splat(scalar, &self.ty.shape)
    }

    fn apply(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        self.graph.elementwise(op, self.freedom, operands)
    }
}

fn expand(
    graph: &mut Graph,
    routine: Routine,
    freedom: Freedom,
    operands: &[NodeId],
    ty: &Type,
) -> Option<NodeId> {
    let (batch, own) = ty.shape.split_at(ty.rank() - routine.result_rank());
    let own: Vec<usize> = own.iter().map(|extent| extent.fixed()).collect::<Option<_>>()?;

    let mut nodes = Nodes { graph, ty: Type { element: ty.element, shape: batch.to_vec() }, freedom };
    let size = [own[own.len() - 2], own[own.len() - 1]];
    let elements = routine.run(&mut nodes, size, |nodes, operand, index| {
        let parts = (batch.len()..).zip(index);
        let one = parts.fold(operands[operand], |part, (axis, &at)| nodes.graph.part(part, axis, at..at + 1));
        nodes.graph.reshape(one, Order::RowMajor, batch)
    });
    let (zero, elements) = (nodes.whole(0), elements.into_iter().into_group_map());
    let one = [batch, &vec![Extent::Fixed(1); own.len()]].concat();
    let cell =
        |index| graph.reshape(elements.get(&index).map_or(zero, |found| found[0]), Order::RowMajor, &one);
    let mut parts = indices(&own).map(cell).collect_vec();
    for (axis, &extent) in own.iter().enumerate().rev() {
        parts = parts.chunks(extent).map(|run| graph.concatenate(run, batch.len() + axis)).collect();
    }
    parts.pop()
}
