//! `linalg.pack` and `linalg.unpack`: padding, a reshape and a transpose.

use itertools::Itertools;
use matforge_ir::Scalar;

use super::{Importer, Value};
use crate::size::Size;
use crate::stop::{Result, invalid};
use crate::tensors::inverse;
use crate::text::Operation;

/// How an unpacked array is tiled.
struct Tiling {
    /// The tile of each axis that has one.
    tiles: Vec<Option<usize>>,
    /// Takes the array in which each tiled axis is split in two to the packed one.
    permutation: Vec<usize>,
}

impl Importer<'_> {
    fn tiling(&mut self, operation: &Operation, rank: usize, mut first_tile: usize) -> Result<Tiling> {
        let (tiled, mut tiles) = (operation.integers::<usize>("inner_dims_pos")?, vec![None; rank]);
        for (&axis, tile) in tiled.iter().zip(self.mixed(operation, "static_inner_tiles", &mut first_tile)?) {
            let tile = Some(self.builder.as_size(tile)?.known()?).filter(|&tile| tile > 0);
            tiles[axis] = Some(tile.ok_or_else(|| invalid("a tile has size 0"))?);
        }
        let outer = |axis: usize| axis + tiles[..axis].iter().flatten().count();
        let given = operation.integers("outer_dims_perm")?;
        let order = if given.is_empty() { (0..rank).collect() } else { given };
        let permutation =
            order.into_iter().map(outer).chain(tiled.iter().map(|&axis| outer(axis) + 1)).collect();
        Ok(Tiling { tiles, permutation })
    }

    pub(super) fn pack(&mut self, operation: &Operation) -> Result<Option<Value>> {
        let (mut source, packed) = (self.tensor(operation, 0)?, self.tensor(operation, 1)?);
        let has_filler = operation.integers::<usize>("operandSegmentSizes")?[2] == 1;
        let filler = match has_filler {
            true => self.node(operation, 2)?,
            false => self.builder.graph.constant(self.builder.element(source.node), Scalar::Int(0)),
        };
        let Tiling { tiles, permutation } =
            self.tiling(operation, source.shape.len(), 2 + usize::from(has_filler))?;
        let split = inverse(&permutation).iter().map(|&axis| packed.shape[axis].clone()).collect_vec();
        for (axis, padded) in joined(&split, &tiles).iter().enumerate() {
            match (padded.fixed(), source.shape[axis].fixed()) {
                (Some(padded), Some(own)) if padded > own && tiles[axis].is_some() => {
                    source = self.builder.pad(&source, axis, [0.into(), (padded - own).into()], filler)?;
                }
                _ if has_filler && tiles[axis].is_some() && *padded != source.shape[axis] => {
                    source.shape[axis].known()?;
                }
                _ => {}
            }
            padded.equate(&source.shape[axis])?;
        }
        let source = self.builder.reshape(&source, &split)?;
        let packed = self.builder.permute(&source, &permutation);
        self.write(&self.value(operation, 1)?, packed)
    }

    pub(super) fn unpack(&mut self, operation: &Operation) -> Result<Option<Value>> {
        let (packed, destination) = (self.tensor(operation, 0)?, self.tensor(operation, 1)?);
        let Tiling { tiles, permutation } = self.tiling(operation, destination.shape.len(), 2)?;
        let split = self.builder.permute(&packed, &inverse(&permutation));
        let mut padded = self.builder.reshape(&split, &joined(&split.shape, &tiles))?;
        for axis in tiles.iter().positions(Option::is_some) {
            let cut = self.builder.cut(0, 1, destination.shape[axis].clone());
            padded = self.builder.take(&padded, axis, &cut)?;
        }
        self.write(&self.value(operation, 1)?, padded)
    }
}

/// The shape in which each tiled axis is whole again.
fn joined(split: &[Size], tiles: &[Option<usize>]) -> Vec<Size> {
    let mut sizes = split.iter();
    tiles.iter().map(|tile| Size::product(sizes.by_ref().take(1 + tile.iter().len()))).collect()
}
