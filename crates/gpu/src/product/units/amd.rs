//! WMMA on RDNA3 and RDNA4, in waves of 32.
//!
//! A lane holds part of one column of the instruction's result. So the factors change places, and it holds part of a
//! row of ours: eight neighbours, which one instruction stores.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::Element;
use matforge_llvm::{Opcode, Type, Value};

use super::{Address, Place, SharedTile, Unit};
use crate::Family;
use crate::int::Int;
use crate::kernel::{Kernel, VECTOR_BYTES, WAVE};

pub struct Wmma {
    pub family: Family,
    pub factors: [Element; 2],
    pub accumulator: Element,
}

impl Wmma {
    /// RDNA3 gives each 16-bit sum a whole register.
    fn has_spaced_sums(&self) -> bool {
        self.family == Family::Rdna3 && self.accumulator.bytes() == 2
    }

    fn mnemonic(&self) -> String {
        let byte_float = |side: usize| if self.factors[side] == Element::F8E4M3 { "fp8" } else { "bf8" };
        let factors = match self.factors[0] {
            Element::Int(_) | Element::UInt(_) => "iu8".to_owned(),
            Element::F8E4M3 | Element::F8E5M2 => format!("{}.{}", byte_float(1), byte_float(0)),
            half => half.to_string(),
        };
        format!("wmma.{}.16x16x16.{factors}", self.accumulator)
    }
}

/// The type that the intrinsics have for so many elements.
fn operand_type(kernel: &Kernel, element: Element, lanes: usize) -> Type {
    match element {
        Element::F16 => kernel.builder.context.element(element).vector(lanes),
        _ if element.bytes() == 1 => kernel.ty(Element::Int(32), lanes / 4),
        _ => kernel.ty(element, lanes),
    }
}

impl Unit for Wmma {
    fn name(&self) -> String {
        format!("v_{}", self.mnemonic().replace('.', "_"))
    }

    fn factors(&self) -> [Element; 2] {
        self.factors
    }

    fn accumulator(&self) -> Element {
        self.accumulator
    }

    fn shape(&self) -> [usize; 3] {
        [16; 3]
    }

    fn run_length(&self) -> usize {
        8
    }

    fn places<'k>(&self, lane: Int<'k>) -> Vec<Place<'k>> {
        vec![[lane % 16, lane / 16 * 8]]
    }

    fn load<'k>(&self, kernel: &'k Kernel, side: usize, tile: SharedTile, address: Address<'_, 'k>) -> Value {
        let (lane, bytes) = (kernel.thread() % WAVE, tile.element.bytes());
        let load = |own, further, length: usize| {
            kernel.builder.load(kernel.ty(tile.element, length), address(own, further), length * bytes)
        };
        if self.family == Family::Rdna4 {
            // Each half of the wave holds half the depth. Any order of it will do, if both factors have the same.
            return load([lane % 16, lane / 16 * 8], 0, 8);
        }
        // A lane's sums are every other row of the instruction's result, so those rows are given our neighbours.
        let row = if side == 1 { lane % 2 * 8 + lane % 16 / 2 } else { lane % 16 };
        let length = VECTOR_BYTES / bytes;
        kernel.join(
            &(0..16).step_by(length).map(|depth| load([row, kernel.word(0)], depth, length)).collect_vec(),
        )
    }

    fn multiply(&self, kernel: &Kernel, [mut row, column]: [Value; 2], sums: &mut [Value], subtracts: bool) {
        let (builder, lanes) = (&kernel.builder, vectors::lanes(row));
        if subtracts {
            row = builder.binary(Opcode::LLVMXor, row, kernel.splat(self.factors[0], 0x8000, lanes));
        }
        let [a, b] = [column, row]
            .map(|value| kernel.reinterpret(value, operand_type(kernel, self.factors[0], lanes)));
        let flag = |is_set: bool| builder.context.int(1).unsigned(is_set.into());
        let is_signed = |side: usize| flag(matches!(self.factors[side], Element::Int(_)));
        let arguments = match self.accumulator {
            Element::F32 => vec![a, b, sums[0]],
            Element::Int(_) => vec![is_signed(1), a, is_signed(0), b, sums[0], flag(false)],
            _ => vec![a, b, sums[0], flag(false)],
        };
        sums[0] = builder.intrinsic(&format!("llvm.amdgcn.{}", self.mnemonic()), sums[0].ty(), &arguments);
    }

    fn has_modifiers(&self) -> bool {
        self.factors[0].bytes() == 2
    }

    fn pack(&self, kernel: &Kernel, mut run: Value) -> Value {
        if self.has_spaced_sums() {
            run = kernel.builder.shuffle(run, run, (0..16).map(|lane| (lane % 2 == 0).then_some(lane / 2)));
        }
        kernel.reinterpret(run, operand_type(kernel, self.accumulator, vectors::lanes(run)))
    }

    fn unpack(&self, kernel: &Kernel, held: Value) -> Value {
        let spacing = if self.has_spaced_sums() { 2 } else { 1 };
        let run = kernel.builder.shuffle(held, held, (0..8).map(|lane| Some(spacing * lane)));
        kernel.reinterpret(run, kernel.ty(self.accumulator, 8))
    }
}
