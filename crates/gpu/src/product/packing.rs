//! Copies of a product's factors, in the form that Hopper's copy engine takes.
//!
//! Ragged rows, a transposed 8-bit factor and elementwise work all keep a product from `wgmma`. For a large one, a
//! pass over each such factor costs much less than that.

use itertools::Itertools;
use matforge_ir::{Extent, Type};
use matforge_loops::{Expr, Layout, Read, Stage};

use super::{Product, hopper, staging};
use crate::array::{Array, Source};
use crate::{Formula, Gpu};

/// From this many rows, columns and terms on, the copies and their launches pay.
const MIN_EXTENT: usize = 256;
const MIN_MULTIPLICATIONS: usize = 1 << 29;
/// Rows of a copy start at multiples of a cache line.
const LINE_BYTES: usize = 128;

/// A product that reads copies.
pub struct Packed {
    pub product: Product,
    /// The stages that make the copies, which are new arrays.
    pub stages: Vec<Stage>,
    /// Zero in the calls that are large enough.
    pub shortfall: Formula,
}

impl Product {
    /// Adds arrays for the copies, which have no place in memory yet. `None` if copies can never pay.
    pub fn packed(&self, arrays: &mut Vec<Array>, gpu: Gpu) -> Option<Packed> {
        let own =
            [self.sides[0], self.sides[1], self.depth].map(|axis| Formula::from(self.stage.extents[axis]));
        let work: Formula = self.stage.extents.iter().map(|&extent| Formula::from(extent)).product();
        let lacking = own
            .into_iter()
            .map(|extent| Formula::from(MIN_EXTENT) - extent)
            .chain([Formula::from(MIN_MULTIPLICATIONS) - work]);
        let lacking = lacking.collect_vec();
        if !hopper::suits(self, gpu)
            || lacking.iter().any(|lack| lack.constant().is_some_and(|lack| lack > 0))
        {
            return None;
        }
        // If both may do as they are, only a call can tell which is at fault.
        let could_do = [0, 1].map(|side| hopper::could_fetch(self, side, arrays));
        let (mut product, mut stages) = (self.clone(), vec![]);
        for side in (0..2).filter(|&side| !could_do[side] || could_do[1 - side]) {
            let (factor, element) = (&self.sum.factors[side], self.unit.factors()[side]);
            let extent =
                |(axis, &extent)| if factor.depends_on(Some(axis)) { extent } else { Extent::Fixed(1) };
            let shape = self.stage.extents.iter().enumerate().map(extent).collect_vec();
            let fastest = if self.unit.can_transpose() {
                staging::fastest_axis(self, side, arrays)
            } else {
                self.depth
            };
            let order =
                [fastest, self.depth, self.sides[side]].into_iter().chain((0..shape.len()).rev()).unique();
            stages.push(Stage::new(arrays.len(), &shape, factor.clone()));
            product.sum.factors[side] = Expr::Read(Read::whole(arrays.len(), shape.len()));
            arrays.push(Array {
                layout: Layout::dense(order),
                ty: Type { element, shape },
                source: Source::Memory(Formula::Workspace),
                symbols: [].into(),
                row_multiple: LINE_BYTES / element.bytes(),
            });
        }
        Some(Packed { product, stages, shortfall: lacking.into_iter().sum() })
    }
}
