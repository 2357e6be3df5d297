//! Checks that a graph is well formed:
//!
//! - each node has as many operands as its kind takes;
//! - elementwise operands have the result's shape and, unless the operation is external, its element type;
//! - a broadcast or permutation names distinct axes, and keeps their extents;
//! - a reshape keeps the number of elements;
//! - a contraction's maps have its operands' ranks, use every loop, and give each loop one extent.

use itertools::Itertools;

use crate::{Contraction, Error, Graph, Kind, Node, Op, Result, Type};

impl Graph {
    /// Checks the invariants that every layer relies on.
    pub fn verify(&self) -> Result<()> {
        for (id, node) in self.nodes() {
            self.check(node).map_err(|cause| {
                let operands = node.operands.iter().map(|&operand| &self[operand].ty).format(", ");
                Error::Internal(format!("node {} from ({operands}) to {}: {cause}", id.index(), node.ty))
            })?;
        }
        Ok(())
    }

    fn check(&self, node: &Node) -> Verdict {
        let operands = node.operands.iter().map(|&operand| &self[operand].ty).collect_vec();
        let count = match &node.kind {
            Kind::Input(_) => 0,
            Kind::Elementwise(Op::External(_), _) => operands.len().max(1),
            Kind::Elementwise(Op::MulAdd, _) => 3,
            Kind::Elementwise(Op::Add | Op::Sub | Op::Mul, _) | Kind::Contract(..) => 2,
            Kind::Elementwise(Op::Neg, _) | Kind::Broadcast(_) | Kind::Permute(_) | Kind::Reshape(_) => 1,
        };
        require(operands.len() == count, "wrong number of operands")?;
        let converts = matches!(node.kind, Kind::Elementwise(Op::External(_), _));
        require(converts || operands.iter().all(|ty| ty.element == node.ty.element), "element types differ")?;
        match &node.kind {
            Kind::Input(_) => Ok(()),
            Kind::Elementwise(..) => {
                require(operands.iter().all(|ty| ty.shape == node.ty.shape), "shapes differ")
            }
            Kind::Broadcast(axes) => check_axes(operands[0], axes, &node.ty),
            Kind::Permute(axes) => {
                require(operands[0].rank() == node.ty.rank(), "ranks differ")?;
                check_axes(&node.ty, axes, operands[0])
            }
            Kind::Reshape(_) => {
                let size = |ty: &Type| ty.fixed_shape().map(|shape| shape.iter().product::<usize>());
                require(size(operands[0]) == size(&node.ty), "sizes differ")
            }
            Kind::Contract(maps, _) => self.check_contraction(maps, node),
        }
    }

    fn check_contraction(&self, maps: &Contraction, node: &Node) -> Verdict {
        require(maps.operands.iter().flatten().unique().count() == maps.loops(), "a loop indexes nothing")?;
        let loops = Type { element: node.ty.element, shape: self.loop_extents(maps, &node.operands) };
        for (map, &operand) in maps.operands.iter().zip(&node.operands) {
            let extents = map.iter().map(|&index| &loops.shape[index]);
            require(extents.eq(&self[operand].ty.shape), "a loop has two extents")?;
        }
        check_axes(&node.ty, &maps.result, &loops)
    }
}

type Verdict = std::result::Result<(), &'static str>;

fn require(holds: bool, cause: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(cause) }
}

/// Axis `i` of `part` must be axis `axes[i]` of `whole`.
fn check_axes(part: &Type, axes: &[usize], whole: &Type) -> Verdict {
    require(axes.iter().all_unique(), "an axis is repeated")?;
    let extents = axes.iter().map(|&axis| whole.shape.get(axis));
    require(extents.eq(part.shape.iter().map(Some)), "extents differ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Element, Freedom, Order};

    #[test]
    fn each_invariant_is_enforced() {
        let add = Kind::Elementwise(Op::Add, Freedom::NONE);
        let matmul = Kind::Contract(Contraction::matmul(), Freedom::NONE);
        for (kind, operands, element, shape, cause) in [
            (add.clone(), 1, Element::F32, [2, 3], "wrong number of operands"),
            (add.clone(), 2, Element::F64, [2, 3], "element types differ"),
            (add, 2, Element::F32, [3, 2], "shapes differ"),
            (Kind::Permute(vec![1, 1]), 1, Element::F32, [3, 3], "an axis is repeated"),
            (Kind::Permute(vec![1, 0]), 1, Element::F32, [2, 3], "extents differ"),
            (Kind::Reshape(Order::RowMajor), 1, Element::F32, [2, 2], "sizes differ"),
            (matmul, 2, Element::F32, [2, 3], "a loop has two extents"),
        ] {
            let mut graph = Graph::default();
            let input = graph.input(Type::fixed(Element::F32, &[2, 3]));
            assert_eq!(graph.verify(), Ok(()));
            graph.add(kind, vec![input; operands], Type::fixed(element, &shape));
            let message = graph.verify().unwrap_err().to_string();
            assert!(message.ends_with(cause), "{message}");
        }
    }
}
