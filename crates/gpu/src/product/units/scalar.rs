//! Types with no matrix instruction: each lane has one sum, and multiplies 16 bytes of each factor in turn.

use matforge_ir::{Element, Op};
use matforge_llvm::Value;

use super::{Address, Place, SharedTile, Unit};
use crate::int::Int;
use crate::kernel::{Kernel, VECTOR_BYTES, WAVE};

/// Eight neighbours of 4 bytes fill a sector of device memory.
const COLUMNS: usize = 8;

pub struct Multiply {
    pub element: Element,
}

impl Unit for Multiply {
    fn name(&self) -> String {
        format!("{} multiply-adds", self.element)
    }

    fn factors(&self) -> [Element; 2] {
        [self.element; 2]
    }

    fn accumulator(&self) -> Element {
        self.element
    }

    fn shape(&self) -> [usize; 3] {
        [WAVE / COLUMNS, COLUMNS, VECTOR_BYTES / self.element.bytes()]
    }

    fn run_length(&self) -> usize {
        1
    }

    fn places<'k>(&self, lane: Int<'k>) -> Vec<Place<'k>> {
        vec![[lane / COLUMNS, lane % COLUMNS]]
    }

    fn load<'k>(&self, kernel: &'k Kernel, side: usize, _: SharedTile, address: Address<'_, 'k>) -> Value {
        let row = self.places(kernel.thread() % WAVE)[0][side];
        kernel.builder.load(
            kernel.ty(self.element, self.shape()[2]),
            address([row, kernel.word(0)], 0),
            VECTOR_BYTES,
        )
    }

    fn multiply(&self, kernel: &Kernel, factors: [Value; 2], sums: &mut [Value], _: bool) {
        for depth in 0..self.shape()[2] {
            let [a, b] = factors.map(|factor| kernel.builder.extract(factor, depth));
            sums[0] = kernel.apply(&Op::MulAdd, self.element, &[a, b, sums[0]]);
        }
    }

    fn is_matrix_unit(&self) -> bool {
        false
    }
}
