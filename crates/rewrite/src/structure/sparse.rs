//! Tells a product which elements of a small factor are zeros and ones, so that it can skip their terms.

use itertools::Itertools;
use matforge_ir::{Extent, Graph, Kind, NodeId, Order, Scalar, Type};
use rustc_hash::FxHashMap;

use super::cells::{At, Cell, Cells};
use super::masks::{picked, small_size};
use crate::rebuild::Copies;

/// At least one element in this many must be zero.
const MIN_ZEROS: usize = 4;
/// Each term that is left becomes code of its own.
const MAX_TERMS: usize = 320;
/// A factor is built whole if it would take more scalars than this, or more operations on scalars.
const MAX_PIECES: usize = 128;
const MAX_OPERATIONS: usize = 48;

/// A factor, and how many of its elements are zeros and how many ones.
pub struct Sparse {
    pub node: NodeId,
    pub zeros: usize,
    pub ones: usize,
}

/// `factor` as a pick among constants and its other elements, if enough of it is known.
pub fn sparse(
    old: &Graph,
    new: &mut Graph,
    copies: &Copies,
    cells: &mut Cells,
    factor: NodeId,
) -> Option<Sparse> {
    let ty = &old[factor].ty;
    let size = small_size(ty).filter(|_| cells.is_patchwork(factor))?;
    let all = cells.of_matrix(factor, size);
    let [zeros, ones] = [0, 1].map(|number| all.iter().filter(|cell| cell.is(number)).count());
    if zeros == 0 || MIN_ZEROS * zeros < all.len() || all.len() - zeros > MAX_TERMS {
        return None;
    }
    let batch = &ty.shape[..ty.rank() - 2];
    let mut scalars = Scalars { old, new, copies, cells, batch, operations: FxHashMap::default() };
    // A matrix whose other elements all lie where they are in one array is read from there.
    let in_place = |(number, cell): (usize, &Cell)| match cell {
        Cell::Of(id, index) => {
            let own =
                (0..batch.len()).map(At::Batch).chain([number / size[1], number % size[1]].map(At::Fixed));
            Some(
                (old[*id].ty == *ty && index.iter().copied().eq(own) && !scalars.is_computed(*id))
                    .then_some(*id),
            )
        }
        Cell::Number(_) => None,
    };
    let source = all.iter().enumerate().filter_map(in_place).all_equal_value().ok().flatten();
    let build = |scalars: &mut Scalars, whole: Option<NodeId>| {
        let piece = |cell: &Cell| match (cell, whole) {
            (Cell::Of(..), Some(whole)) => copies.of(whole),
            _ => {
                let scalar = scalars.node(cell, ty.element);
                scalars.new.add(Kind::Broadcast((0..batch.len()).collect()), vec![scalar], ty.clone())
            }
        };
        all.iter().map(piece).collect_vec()
    };
    let mut pieces = build(&mut scalars, source);
    if pieces.iter().unique().count() > MAX_PIECES || scalars.operations.len() > MAX_OPERATIONS {
        pieces = build(&mut scalars, Some(factor));
    }
    (pieces.iter().unique().count() <= 2 * MAX_PIECES).then(|| Sparse {
        node: picked(new, &pieces),
        zeros,
        ones,
    })
}

/// Builds single elements, as nodes with the shape of the batch, so that a matrix need not be put together.
struct Scalars<'a, 'b> {
    old: &'a Graph,
    new: &'a mut Graph,
    copies: &'a Copies,
    cells: &'a mut Cells<'b>,
    batch: &'a [Extent],
    operations: FxHashMap<(NodeId, Vec<At>), NodeId>,
}

impl Scalars<'_, '_> {
    fn is_computed(&self, id: NodeId) -> bool {
        let node = &self.old[id];
        let is_real = |&operand: &NodeId| !self.old[operand].ty.element.is_complex();
        matches!(node.kind, Kind::Elementwise(..))
            && self.cells.is_patchwork(id)
            && node.operands.iter().all(is_real)
    }

    fn node(&mut self, cell: &Cell, element: matforge_ir::Element) -> NodeId {
        let ty = Type { element, shape: self.batch.to_vec() };
        let (id, index) = match cell {
            Cell::Of(id, index) => (*id, index),
            Cell::Number(number) => {
                // A zero is skipped whatever its sign.
                let scalar = self.new.constant(element, if cell.is(0) { Scalar::Int(0) } else { *number });
                return self.new.splat(scalar, self.batch);
            }
        };
        let key = (id, index.clone());
        if let Some(&node) = self.operations.get(&key) {
            return node;
        }
        if self.is_computed(id) && self.operations.len() <= MAX_OPERATIONS {
            // It is counted before its operands, which bounds the depth.
            self.operations.insert(key.clone(), id);
            let old = self.old;
            let operand = |&operand: &NodeId| {
                let cell = self.cells.at(operand, index.clone(), 0);
                self.node(&cell, old[operand].ty.element)
            };
            let operands = old[id].operands.iter().map(operand).collect();
            let node = self.new.add(old[id].kind.clone(), operands, ty);
            self.operations.insert(key, node);
            return node;
        }
        let (mut node, mut axes, mut shape) = (self.copies.of(id), vec![], vec![]);
        for (axis, at) in index.iter().enumerate() {
            match *at {
                At::Fixed(at) => node = self.new.part(node, axis, at..at + 1),
                At::Batch(own) => {
                    axes.push(own);
                    shape.push(self.batch[own]);
                }
            }
        }
        let node = self.new.reshape(node, Order::RowMajor, &shape);
        if axes.iter().copied().eq(0..self.batch.len()) {
            node
        } else {
            self.new.add(Kind::Broadcast(axes), vec![node], ty)
        }
    }
}
