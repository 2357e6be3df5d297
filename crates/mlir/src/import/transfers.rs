//! Vectors that are read from tensors and memrefs, and written to them.

use itertools::Itertools;
use matforge_ir::{NodeId, Op, Scalar};

use super::{Importer, Value};
use crate::size::Size;
use crate::stop::{Result, unsupported};
use crate::tensors::{Cut, Field, Nest, Tensor};
use crate::text::{Map, Operation};

/// The block of an array that a vector covers.
struct Transfer {
    array: Tensor,
    /// The position of its first element.
    starts: Vec<NodeId>,
    /// Its size along each axis of the array. It may reach past the array's end.
    block: Vec<Size>,
    /// The axes of the vector that run along the array, in the order of the array's axes.
    axes: Vec<usize>,
    /// Which elements of the block take part.
    mask: Option<Tensor>,
}

impl Importer<'_> {
    /// `array` is the number of that operand. Its indices follow it, then `gap` other operands, then any mask.
    fn transfer(
        &mut self,
        operation: &Operation,
        array: usize,
        shape: &[Size],
        gap: usize,
    ) -> Result<Transfer> {
        let (first, array) = (array + 1, self.tensor(operation, array)?);
        let rank = array.shape.len();
        let map = match operation.attribute("permutation_map") {
            Some(_) => operation.map("permutation_map")?,
            None if shape.len() > rank => {
                return Err(unsupported("the vector has more axes than the memref"));
            }
            None => Map::projection(rank, rank - shape.len()..rank),
        };
        let along = map.results.iter().enumerate().filter_map(|(own, index)| Some((index.bare()?, own)));
        let (mut block, mut axes) = (vec![Size::from(1); rank], vec![]);
        for (axis, own) in along.sorted() {
            block[axis] = shape[own].clone();
            axes.push(own);
        }
        let own_mask = (first + rank + gap < operation.operands.len())
            .then(|| self.tensor(operation, first + rank + gap));
        let mask = own_mask.transpose()?.or(self.mask.clone());
        Ok(Transfer {
            starts: (first..first + rank).map(|number| self.node(operation, number)).try_collect()?,
            mask: mask.map(|mask| self.builder.reshape(&mask, &block)).transpose()?,
            array,
            block,
            axes,
        })
    }

    /// The part of the block that is inside the array: its cuts in the array, and in the block.
    fn inside(&mut self, transfer: &Transfer) -> Result<[Vec<Cut>; 2]> {
        let (mut in_array, mut in_block) = (vec![], vec![]);
        for ((&start, size), whole) in transfer.starts.iter().zip(&transfer.block).zip(&transfer.array.shape)
        {
            let room = (whole.known()? as i64).saturating_sub(self.known(start, "its position")?);
            let size = Size::from(size.factor.min(room.max(0) as usize));
            in_block.push(self.builder.cut(0, 1, size.clone()));
            in_array.push(Cut { start, step: 1, size });
        }
        Ok([in_array, in_block])
    }

    /// The block, with `filler` outside the array.
    fn block(&mut self, transfer: &Transfer, filler: NodeId) -> Result<Tensor> {
        let [in_array, in_block] = self.inside(transfer)?;
        let (part, padding) =
            (self.builder.slice(&transfer.array, &in_array)?, self.builder.splat(filler, &transfer.block));
        self.builder.replace(&padding, &in_block, &part)
    }

    pub(super) fn transfer_read(&mut self, operation: &Operation) -> Result<Tensor> {
        let (element, shape) = (operation.result_type()?.element, self.declared_shape(operation, 0)?);
        let transfer = self.transfer(operation, 0, &shape, 1)?;
        let filler = match operation.name {
            "vector.load" => self.builder.graph.constant(element, Scalar::Int(0)),
            _ => self.node(operation, 1 + transfer.starts.len())?,
        };
        let mut block = self.block(&transfer, filler)?;
        if let Some(mask) = &transfer.mask {
            let padding = self.builder.splat(filler, &transfer.block);
            block.node = self.builder.apply(Op::Select, &[mask.node, block.node, padding.node]);
        }
        let sizes = transfer.axes.iter().map(|&axis| shape[axis].clone()).collect_vec();
        let (field, nest) = (
            Field { tensor: self.builder.reshape(&block, &sizes)?, loops: transfer.axes },
            Nest { sizes: shape },
        );
        Ok(self.builder.spread(&nest, &field, &nest.others(&[])).tensor)
    }

    pub(super) fn transfer_write(&mut self, operation: &Operation) -> Result<Option<Value>> {
        let vector = self.tensor(operation, 0)?;
        let transfer = self.transfer(operation, 1, &vector.shape, 0)?;
        let turned = self.builder.permute(&vector, &transfer.axes);
        let mut block = self.builder.reshape(&turned, &transfer.block)?;
        if let Some(mask) = &transfer.mask {
            let unused = self.builder.graph.constant(self.builder.element(block.node), Scalar::Int(0));
            let old = self.block(&transfer, unused)?;
            block.node = self.builder.apply(Op::Select, &[mask.node, block.node, old.node]);
        }
        let [in_array, in_block] = self.inside(&transfer)?;
        let part = self.builder.slice(&block, &in_block)?;
        self.write_part(&self.value(operation, 1)?, &in_array, &part)
    }
}
