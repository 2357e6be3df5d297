//! Checks that a graph is well formed:
//!
//! - each node has as many operands as its kind takes;
//! - elementwise operands have the result's shape and, unless the operation says otherwise, its element type;
//! - a permutation names distinct axes; it and a broadcast keep their extents;
//! - a slice lies inside its operand; a concatenation and a reduction keep the other axes;
//! - a reshape keeps the number of elements;
//! - a contraction's maps have its operands' ranks, use every loop, and give each loop one extent.

use itertools::{Itertools, izip};

use crate::linear::shapes_fit;
use crate::{Contraction, Element, Error, Extent, Graph, Kind, Node, Op, Result, Type, Window};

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
            Kind::Input(_) | Kind::Constant(_) | Kind::Iota => Some(0),
            Kind::Size(_) | Kind::Empty | Kind::Counter(..) => Some(0),
            Kind::Extract(_) => Some(1 + node.ty.rank()),
            Kind::Insert => Some(2 + node.ty.rank()),
            Kind::Carried(_) | Kind::Final => Some(2),
            Kind::Elementwise(op, _) => op.arity(),
            Kind::Concatenate(_) | Kind::Loop => None,
            Kind::Linear(routine, _) => Some(routine.operand_ranks().len()),
            Kind::Contract(..) | Kind::Check(_) => Some(2),
            _ => Some(1),
        };
        require(operands.len() == count.unwrap_or(operands.len().max(1)), "wrong number of operands")?;
        check_elements(node, &operands)?;
        let result = &node.ty;
        match &node.kind {
            Kind::Input(_) | Kind::Empty => Ok(()),
            Kind::Size(_) | Kind::Counter(..) => require(is_position(result), "it is no i64 scalar"),
            Kind::Extract(_) | Kind::Insert => {
                let (arrays, starts) = operands.split_at(operands.len() - result.rank());
                require(starts.iter().all(|start| is_position(start)), "a start is no i64 scalar")?;
                require(arrays.iter().all(|ty| ty.rank() == result.rank()), "ranks differ")?;
                require(arrays.len() == 1 || arrays[0] == result, "types differ")
            }
            Kind::Carried(_) | Kind::Final => require(operands[1] == result, "types differ"),
            Kind::Loop => require(
                operands[1..].chunks(2).all(|pair| pair.len() == 2 && pair[0] == pair[1]),
                "types differ",
            ),
            Kind::Constant(bits) => require(result.count() == (bits.len(), vec![]), "sizes differ"),
            Kind::Iota => {
                require(result.rank() == 1 && result.element == Element::Int(32), "it is no i32 vector")
            }
            Kind::Elementwise(..) => {
                require(operands.iter().all(|ty| ty.shape == result.shape), "shapes differ")
            }
            Kind::Broadcast(axes) => {
                let fits = |(&axis, own): (&usize, &Extent)| {
                    result.shape.get(axis).is_some_and(|extent| extent == own || *own == Extent::Fixed(1))
                };
                require(
                    axes.len() == operands[0].rank() && axes.iter().zip(&operands[0].shape).all(fits),
                    "extents differ",
                )
            }
            Kind::Permute(axes) => {
                require(operands[0].rank() == result.rank(), "ranks differ")?;
                check_axes(result, axes, operands[0])
            }
            Kind::Reshape(_) => require(operands[0].count() == result.count(), "sizes differ"),
            Kind::Slice(windows) => {
                require(
                    windows.len() == result.rank() && operands[0].rank() == result.rank(),
                    "ranks differ",
                )?;
                require(
                    izip!(windows, &result.shape, &operands[0].shape).all(is_inside),
                    "a window is out of range",
                )
            }
            Kind::Concatenate(axis) => {
                let others = |ty: &Type| without(&ty.shape, &[*axis]);
                require(operands.iter().all(|ty| others(ty) == others(result)), "shapes differ")?;
                let length = |ty: &Type| ty.shape.get(*axis)?.fixed();
                let total: Option<usize> = operands.iter().map(|ty| length(ty)).sum();
                require(total.is_some() && total == length(result), "extents differ")
            }
            Kind::Reduce(op, axes, _) => {
                require(op.can_reduce(), "it cannot combine that way")?;
                require(
                    axes.is_sorted() && operands[0].rank() == result.rank() + axes.len(),
                    "ranks differ",
                )?;
                require(without(&operands[0].shape, axes) == result.shape, "extents differ")
            }
            Kind::Contract(maps, _) => self.check_contraction(maps, node),
            Kind::Linear(routine, _) => require(shapes_fit(*routine, &operands, result), "shapes differ"),
            Kind::Structured(_) => require(operands[0] == result && result.rank() >= 2, "it is no matrix"),
            Kind::Check(_) => require(operands[0] == result, "types differ"),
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

fn check_elements(node: &Node, operands: &[&Type]) -> Verdict {
    let are = |element: Element, operands: &[&Type]| operands.iter().all(|ty| ty.element == element);
    let own = node.ty.element;
    let agree = match &node.kind {
        Kind::Elementwise(Op::External(_) | Op::Convert, _) => true,
        Kind::Extract(_) | Kind::Insert => are(own, &operands[..operands.len() - node.ty.rank()]),
        Kind::Carried(_) | Kind::Loop | Kind::Final => true,
        Kind::Check(_) => operands[1].element == Element::Bool,
        Kind::Elementwise(Op::Compare(_), _) => own == Element::Bool && are(operands[0].element, operands),
        Kind::Elementwise(Op::Pick, _) => operands[0].element.is_integer() && are(own, &operands[1..]),
        Kind::Elementwise(Op::Select, _) => operands[0].element == Element::Bool && are(own, &operands[1..]),
        Kind::Elementwise(Op::Complex, _) => own.is_complex() && are(own.part(), operands),
        Kind::Elementwise(op @ (Op::Real | Op::Imaginary), _) => {
            op.takes(operands[0].element) && own == operands[0].element.part()
        }
        Kind::Elementwise(op @ Op::Bitcast, _) => {
            op.takes(own) && op.takes(operands[0].element) && own.bytes() == operands[0].element.bytes()
        }
        Kind::Elementwise(op, _) | Kind::Reduce(op, ..) => op.takes(own) && are(own, operands),
        _ => are(own, operands),
    };
    require(agree, "element types differ")
}

fn is_position(ty: &Type) -> bool {
    *ty == Type::fixed(Element::Int(64), &[])
}

fn without(shape: &[Extent], axes: &[usize]) -> Vec<Extent> {
    shape.iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, &extent)| extent).collect()
}

fn is_inside((window, part, whole): (&Window, &Extent, &Extent)) -> bool {
    let (Some(part), Some(whole)) = (part.fixed(), whole.fixed()) else {
        return part == whole && *window == Window::WHOLE;
    };
    let last = window.start.checked_add_signed(window.step * (part as isize - 1));
    part == 0 || window.start < whole && last.is_some_and(|last| last < whole)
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
    use crate::{Freedom, Order};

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
