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
    /// Where only a call can tell whether the block reaches past the array's end, the array is padded for it.
    array: Tensor,
    /// The position of its first element.
    starts: Vec<NodeId>,
    /// Its size along each axis of the array. It may reach past the array's end.
    block: Vec<Size>,
    /// The axes of the vector that run along the array, in the order of the array's axes.
    axes: Vec<usize>,
    /// Which elements of the block take part.
    mask: Option<Tensor>,
    /// What is read in place of the others.
    filler: NodeId,
}

impl Importer<'_> {
    /// `array` is the number of that operand. Its indices follow it, then any padding value, then any mask.
    fn transfer(&mut self, operation: &Operation, array: usize, shape: &[Size]) -> Result<Transfer> {
        let (first, mut array) = (array + 1, self.tensor(operation, array)?);
        let rank = array.shape.len();
        let map = match operation.attribute("permutation_map") {
            Some(_) => operation.map("permutation_map")?,
            None if shape.len() > rank => {
                return Err(unsupported("the vector has more axes than the memref"));
            }
            None => Map::projection(rank, rank - shape.len()..rank),
        };
        let along = map.results.iter().enumerate().filter_map(|(own, index)| Some((index.bare()?, own)));
        let has_filler = operation.name == "vector.transfer_read";
        let filler = match has_filler {
            true => self.node(operation, first + rank)?,
            false => self.builder.graph.constant(self.builder.element(array.node), Scalar::Int(0)),
        };
        let own_mask =
            Some(first + rank + usize::from(has_filler)).filter(|&own| own < operation.operands.len());
        let mask = own_mask.map(|own| self.tensor(operation, own)).transpose()?.or(self.mask.clone());
        let in_bounds = operation.integers::<bool>("in_bounds")?;

        let mut starts: Vec<_> =
            (first..first + rank).map(|number| self.node(operation, number)).try_collect()?;
        let (mut block, mut axes) = (vec![Size::from(1); rank], vec![]);
        for (axis, own) in along.sorted() {
            block[axis] = shape[own].clone();
            axes.push(own);
            let is_static = self.room(&array.shape[axis], starts[axis]).is_some();
            if !is_static && (mask.is_some() || in_bounds.get(own) != Some(&true)) {
                if self.builder.constant_of(starts[axis]) != Some(Scalar::Int(0)) {
                    let end = self.builder.size(&array.shape[axis]);
                    starts[axis] = self.builder.apply(Op::Min, &[starts[axis], end]);
                }
                array = self.builder.pad(&array, axis, [0.into(), shape[own].clone()], filler)?;
            }
        }
        let mask = mask.map(|mask| self.builder.reshape(&mask, &block)).transpose()?;
        Ok(Transfer { array, starts, block, axes, mask, filler })
    }

    /// The elements of an axis from `start` on, if that is known now.
    fn room(&self, whole: &Size, start: NodeId) -> Option<usize> {
        Some((whole.fixed()? as i64).saturating_sub(self.builder.form_of(start)?.fixed()?).max(0) as usize)
    }

    /// The part of the block that is inside the array: its cuts in the array, and in the block.
    fn inside(&mut self, transfer: &Transfer) -> [Vec<Cut>; 2] {
        let (mut in_array, mut in_block) = (vec![], vec![]);
        for ((&start, size), whole) in transfer.starts.iter().zip(&transfer.block).zip(&transfer.array.shape)
        {
            let size = Size::from(size.factor.min(self.room(whole, start).unwrap_or(usize::MAX)));
            in_block.push(self.builder.cut(0, 1, size.clone()));
            in_array.push(Cut { start, step: 1, size });
        }
        [in_array, in_block]
    }

    /// The block, with the filler outside the array.
    fn block(&mut self, transfer: &Transfer) -> Result<Tensor> {
        let [in_array, in_block] = self.inside(transfer);
        let (part, padding) = (
            self.builder.slice(&transfer.array, &in_array)?,
            self.builder.splat(transfer.filler, &transfer.block),
        );
        self.builder.replace(&padding, &in_block, &part)
    }

    pub(super) fn transfer_read(&mut self, operation: &Operation) -> Result<Tensor> {
        let shape = self.declared_shape(operation, 0)?;
        let transfer = self.transfer(operation, 0, &shape)?;
        let mut block = self.block(&transfer)?;
        if let Some(mask) = &transfer.mask {
            let padding = self.builder.splat(transfer.filler, &transfer.block);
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
        let transfer = self.transfer(operation, 1, &vector.shape)?;
        let turned = self.builder.permute(&vector, &transfer.axes);
        let mut block = self.builder.reshape(&turned, &transfer.block)?;
        if let Some(mask) = &transfer.mask {
            let old = self.block(&transfer)?;
            block.node = self.builder.apply(Op::Select, &[mask.node, block.node, old.node]);
        }
        let [in_array, in_block] = self.inside(&transfer);
        let part = self.builder.slice(&block, &in_block)?;
        let padded = self.builder.replace(&transfer.array, &in_array, &part)?;
        let shape = self.tensor(operation, 1)?.shape;
        let cuts = shape.into_iter().map(|size| self.builder.cut(0, 1, size)).collect_vec();
        let contents = self.builder.slice(&padded, &cuts)?;
        self.write(&self.value(operation, 1)?, contents)
    }
}
