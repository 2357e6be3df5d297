//! `mma.sync` with `ldmatrix`. Two instructions of 16 by 8 make a square, so that both factors load alike.
//!
//! The layouts are those of the PTX ISA's "Matrix Fragments for mma.m16n8k16" and "mma.m16n8k32".

use itertools::Itertools;
use matforge_ir::Element;
use matforge_llvm::Value;

use super::{Address, Place, SharedTile, Unit};
use crate::int::Int;
use crate::kernel::{Kernel, WAVE};

pub struct Mma {
    pub factors: [Element; 2],
}

impl Mma {
    fn intrinsic(&self) -> String {
        let sign = |side: usize| if let Element::Int(_) = self.factors[side] { "s8" } else { "u8" };
        let types = match self.factors {
            [Element::F16, _] => "f32.f32".to_owned(),
            [Element::BF16, _] => "bf16".to_owned(),
            [a, b] if a == b => sign(0).to_owned(),
            _ => format!("{}.{}", sign(0), sign(1)),
        };
        format!("llvm.nvvm.mma.m16n8k{}.row.col.{types}", self.shape()[2])
    }
}

impl Unit for Mma {
    fn name(&self) -> String {
        format!("mma.sync.m16n8k{} for {}", self.shape()[2], self.factors.iter().dedup().join(" and "))
    }

    fn factors(&self) -> [Element; 2] {
        self.factors
    }

    fn accumulator(&self) -> Element {
        if self.factors[0].is_float() { Element::F32 } else { Element::Int(32) }
    }

    fn shape(&self) -> [usize; 3] {
        [16, 16, 32 / self.factors[0].bytes()]
    }

    fn run_length(&self) -> usize {
        2
    }

    fn places<'k>(&self, lane: Int<'k>) -> Vec<Place<'k>> {
        (0..4).map(|run| [lane / 4 + run % 2 * 8, lane % 4 * 2 + run / 2 * 8]).collect()
    }

    /// Four blocks of eight lines of 16 bytes: the upper rows and the lower, at the first depths and then the last.
    fn load<'k>(&self, kernel: &'k Kernel, _: usize, tile: SharedTile, address: Address<'_, 'k>) -> Value {
        let lane = kernel.thread() % WAVE;
        let (row, depth, line) = (lane / 8 % 2 * 8, lane / 16 * (self.shape()[2] / 2), lane % 8);
        let (address, order) = match tile.is_along_depth {
            true => (address([row + line, depth], 0), ""),
            false => (address([row, depth + line], 0), ".trans"),
        };
        let words = kernel.builder.context.tuple(&[kernel.ty(Element::Int(32), 1); 4]);
        kernel.builder.intrinsic(
            &format!("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4{order}.b16"),
            words,
            &[address],
        )
    }

    fn multiply(&self, kernel: &Kernel, [row, column]: [Value; 2], sums: &mut [Value], _: bool) {
        let builder = &kernel.builder;
        let word = match self.factors[0] {
            Element::F16 => builder.context.element(Element::F16).vector(2),
            _ => builder.context.int(32),
        };
        let result = builder.context.tuple(&[kernel.ty(self.accumulator(), 1); 4]);
        for (half, sums) in sums.chunks_mut(2).enumerate() {
            let blocks = [(row, 0), (row, 1), (row, 2), (row, 3), (column, half), (column, half + 2)];
            let factors =
                blocks.map(|(blocks, block)| kernel.reinterpret(builder.field(blocks, block), word));
            let addends = sums.iter().flat_map(|&run| kernel.split(run, 1));
            let totals = builder.intrinsic(
                &self.intrinsic(),
                result,
                &factors.into_iter().chain(addends).collect_vec(),
            );
            for (run, sum) in sums.iter_mut().enumerate() {
                *sum = kernel.join(&[0, 1].map(|lane| builder.field(totals, 2 * run + lane)));
            }
        }
    }

    fn can_transpose(&self) -> bool {
        self.factors[0].bytes() == 2
    }
}
