//! Whole matrices from the part that their structure reads.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Freedom, Graph, Kind, NodeId, Op, Scalar, Structure, Type, indices};

/// The side of the largest matrix whose elements are told apart one by one.
const MAX_SIDE: usize = 32;

/// The rows and the columns of an array of small matrices.
pub fn small_size(ty: &Type) -> Option<[usize; 2]> {
    let [.., rows, columns] = ty.shape[..] else { return None };
    let size = [rows.fixed()?, columns.fixed()?];
    (size.iter().all(|side| (1..=MAX_SIDE).contains(side)) && !ty.element.is_complex()).then_some(size)
}

/// Matrices that take each element, in row-major order, from the same place in one of `pieces`.
pub fn picked(graph: &mut Graph, pieces: &[NodeId]) -> NodeId {
    let (distinct, ty) = (pieces.iter().copied().unique().collect_vec(), graph[pieces[0]].ty.clone());
    if let [only] = distinct[..] {
        return only;
    }
    let number = |piece| distinct.iter().take_while(|&other| other != piece).count() as u64;
    let (element, axes) = (Element::UInt(8), vec![ty.rank() - 2, ty.rank() - 1]);
    let table = Type { element, shape: ty.shape[axes[0]..].to_vec() };
    let mut numbers = graph.add(Kind::Constant(pieces.iter().map(number).collect()), vec![], table);
    if ty.rank() > 2 {
        numbers = graph.add(Kind::Broadcast(axes), vec![numbers], Type { element, ..ty });
    }
    graph.elementwise(Op::Pick, Freedom::ALL, &[&[numbers], &distinct[..]].concat())
}

/// What `Kind::Structured` gives for `value`. Small matrices become a pick if `may_pick`.
pub fn completed(graph: &mut Graph, value: NodeId, structure: Structure, may_pick: bool) -> NodeId {
    let ty = graph[value].ty.clone();
    let other = if structure == Structure::Symmetric {
        graph.transposed(value)
    } else {
        let zero = graph.constant(ty.element, Scalar::Int(0));
        graph.splat(zero, &ty.shape)
    };
    if let Some(size) = small_size(&ty).filter(|_| may_pick) {
        let piece = |at: Vec<usize>| {
            if structure.source([at[0], at[1]]) == Some([at[0], at[1]]) { value } else { other }
        };
        return picked(graph, &indices(&size).map(piece).collect_vec());
    }
    let element = Element::Int(32);
    let [row, column] = [2, 1].map(|from_end| {
        let axis = ty.rank() - from_end;
        let positions = graph.add(Kind::Iota, vec![], Type { element, shape: vec![ty.shape[axis]] });
        graph.add(Kind::Broadcast(vec![axis]), vec![positions], Type { element, shape: ty.shape.clone() })
    });
    let (comparison, operands) = match structure {
        Structure::Symmetric | Structure::Lower => (Comparison::LessOrEqual, [column, row]),
        Structure::Upper => (Comparison::LessOrEqual, [row, column]),
        Structure::Diagonal => (Comparison::Equal, [row, column]),
    };
    let is_read = graph.elementwise(Op::Compare(comparison), Freedom::ALL, &operands);
    graph.elementwise(Op::Select, Freedom::ALL, &[is_read, value, other])
}
