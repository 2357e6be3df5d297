//! Whole matrices from the part that their structure reads.

use matforge_ir::{Comparison, Element, Freedom, Graph, Kind, NodeId, Op, Scalar, Structure, Type, indices};

/// A larger mask is computed from positions, not stored.
const MAX_TABLE: usize = 4096;

/// What `Kind::Structured` gives for `value`.
pub fn completed(graph: &mut Graph, value: NodeId, structure: Structure) -> NodeId {
    let ty = graph[value].ty.clone();
    let other = if structure == Structure::Symmetric {
        graph.transposed(value)
    } else {
        let zero = graph.constant(ty.element, Scalar::Int(0));
        graph.splat(zero, &ty.shape)
    };
    let is_read = mask(graph, &ty, structure);
    graph.elementwise(Op::Select, Freedom::ALL, &[is_read, value, other])
}

/// Whether each element of an array is read where it stands.
fn mask(graph: &mut Graph, ty: &Type, structure: Structure) -> NodeId {
    let axes = [ty.rank() - 2, ty.rank() - 1];
    let whole = |element| Type { element, shape: ty.shape.clone() };
    let matrix = Type { element: Element::Bool, shape: ty.shape[axes[0]..].to_vec() };
    if let Some(shape) = matrix.fixed_shape().filter(|shape| shape[0] * shape[1] <= MAX_TABLE) {
        let is_read = |at: Vec<usize>| u64::from(structure.source([at[0], at[1]]) == Some([at[0], at[1]]));
        let table = graph.add(Kind::Constant(indices(&shape).map(is_read).collect()), vec![], matrix);
        return graph.add(Kind::Broadcast(axes.to_vec()), vec![table], whole(Element::Bool));
    }
    let element = Element::Int(32);
    let [row, column] = axes.map(|axis| {
        let positions = graph.add(Kind::Iota, vec![], Type { element, shape: vec![ty.shape[axis]] });
        graph.add(Kind::Broadcast(vec![axis]), vec![positions], whole(element))
    });
    let (comparison, operands) = match structure {
        Structure::Symmetric | Structure::Lower => (Comparison::LessOrEqual, [column, row]),
        Structure::Upper => (Comparison::LessOrEqual, [row, column]),
        Structure::Diagonal => (Comparison::Equal, [row, column]),
    };
    graph.elementwise(Op::Compare(comparison), Freedom::ALL, &operands)
}
