//! Moves negations to where they cost nothing: into sums, scalars and other negations.
//!
//! Rounding to nearest is symmetric, so every step here keeps the result, the sign of a zero sum aside.

use matforge_ir::{Freedom, Graph, Kind, NodeId, Op};

use crate::rebuild::rebuild;

/// Lifts signs out of products and views until a sum or a scalar takes them.
pub fn fold_signs(graph: &Graph) -> Graph {
    let uses = graph.use_counts();
    rebuild(graph, |new, id, copies| {
        let node = &graph[id];
        let operands = copies.of_all(&node.operands);
        let negated: Vec<_> = operands.iter().map(|&operand| negation_of(new, operand)).collect();
        match (&node.kind, &negated[..]) {
            (Kind::Elementwise(Op::Neg, _), _) => {
                Some(negate(new, operands[0], uses[node.operands[0].index()] == 1))
            }
            (Kind::Elementwise(Op::Add, freedom), &[_, Some(b)]) => {
                Some(new.elementwise(Op::Sub, *freedom, &[operands[0], b]))
            }
            (Kind::Elementwise(Op::Add, freedom), &[Some(a), None]) => {
                Some(new.elementwise(Op::Sub, *freedom, &[operands[1], a]))
            }
            (Kind::Elementwise(Op::Sub, freedom), &[_, Some(b)]) => {
                Some(new.elementwise(Op::Add, *freedom, &[operands[0], b]))
            }
            // Splitting a multiply-add could change its rounding, unless any order is allowed.
            (Kind::Elementwise(Op::MulAdd, Freedom::ALL), _) => {
                let product = new.elementwise(Op::Mul, Freedom::ALL, &operands[..2]);
                Some(new.elementwise(Op::Add, Freedom::ALL, &[product, operands[2]]))
            }
            (Kind::Elementwise(Op::Mul, _) | Kind::Contract(..) | Kind::Permute(_), _) => {
                let plain = negated.iter().zip(&operands).map(|(inner, &outer)| inner.unwrap_or(outer));
                let value = new.add(node.kind.clone(), plain.collect(), node.ty.clone());
                let is_negative = negated.iter().flatten().count() % 2 == 1;
                Some(if is_negative { negate(new, value, true) } else { value })
            }
            _ => None,
        }
    })
}

fn negation_of(graph: &Graph, value: NodeId) -> Option<NodeId> {
    matches!(graph[value].kind, Kind::Elementwise(Op::Neg, _)).then(|| graph[value].operands[0])
}

/// `-value`. A value that nothing else uses may be rebuilt with the sign inside.
fn negate(graph: &mut Graph, value: NodeId, is_private: bool) -> NodeId {
    if let Some(inner) = negation_of(graph, value) {
        return inner;
    }
    let node = graph[value].clone();
    if let Some(scalar) = graph.splat_of(value) {
        let scalar = negate(graph, scalar, false);
        return graph.splat(scalar, &node.ty.shape);
    }
    if is_private
        && let Kind::Elementwise(Op::Mul, freedom) = node.kind
        && let Some(side) = node.operands.iter().position(|&operand| graph.splat_of(operand).is_some())
    {
        let mut operands = node.operands;
        operands[side] = negate(graph, operands[side], false);
        return graph.elementwise(Op::Mul, freedom, &operands);
    }
    graph.elementwise(Op::Neg, Freedom::ALL, &[value])
}
