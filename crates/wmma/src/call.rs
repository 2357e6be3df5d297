//! What a call of a WMMA intrinsic asks for.

use itertools::Itertools;
use matforge_llvm::Value;

/// The type of C and D.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sum {
    F32,
    F16,
    BF16,
    I32,
}

impl Sum {
    pub fn width(self) -> usize {
        if matches!(self, Self::F16 | Self::BF16) { 16 } else { 32 }
    }
}

/// A dense WMMA on 16-bit floats or 8-bit integers, in a wave of 32.
pub struct Wmma {
    pub call: Value,
    pub mnemonic: String,
    pub is_rdna3: bool,
    pub sum: Sum,
    /// The positions of A, B and C among the arguments.
    pub positions: [usize; 3],
    /// Whether integers in A and in B are signed.
    pub are_signed: [bool; 2],
    pub clamps: bool,
    /// A 16-bit C and D are in the high halves of their registers.
    pub is_high: bool,
    /// The other halves of D are those of C.
    pub is_tied: bool,
}

impl Wmma {
    /// Whether modifiers are allowed on the other types, and safe in waves of 64, is not settled.
    pub fn of(call: Value) -> Option<Self> {
        let name = call.intrinsic()?.strip_prefix("amdgcn.wmma.")?;
        let (name, is_tied) = name.strip_suffix(".tied").map_or((name, false), |name| (name, true));
        let [sum, "16x16x16", "f16" | "bf16" | "iu8"] = name.split('.').collect_array()? else { return None };
        let (sum, positions, factor_width) = match sum {
            "f32" => (Sum::F32, [0, 1, 2], 16),
            "f16" => (Sum::F16, [0, 1, 2], 16),
            "bf16" => (Sum::BF16, [0, 1, 2], 16),
            _ => (Sum::I32, [1, 3, 4], 8),
        };
        let bits = |value: Value| call.block().function().module().bits_of(value.ty());
        let is_rdna3 = match (bits(call.operand(positions[0])) / factor_width, bits(call)) {
            (16, 256) => true,
            (8, held) if held == 8 * sum.width() => false,
            _ => return None,
        };
        let flag = |position| call.operand(position).as_constant() == Some(1);
        let (is_integer, is_high) = (sum == Sum::I32, sum.width() == 16 && flag(3));
        (is_rdna3 || !is_high).then(|| Self {
            call,
            mnemonic: format!("v_wmma_{}", name.replace('.', "_")),
            is_rdna3,
            sum,
            positions,
            are_signed: [0, 2].map(|position| is_integer && flag(position)),
            clamps: is_integer && flag(5),
            is_high,
            is_tied,
        })
    }

    /// Whether the instruction reads this element of C. RDNA3 spends a whole register on each.
    pub fn reads_addend(&self, element: usize) -> bool {
        !self.is_rdna3 || self.sum.width() == 32 || element % 2 == usize::from(self.is_high)
    }
}

/// The text and constraints of a WMMA in inline assembly.
pub fn assembly_of(instruction: Value) -> Option<[String; 2]> {
    instruction.inline_assembly().filter(|[text, _]| text.contains("v_wmma_"))
}

/// Whether this is a matrix instruction of any kind, in any form.
pub fn is_product(instruction: Value) -> bool {
    let is_intrinsic = |name: &str| name.starts_with("amdgcn.wmma.") || name.starts_with("amdgcn.swmmac.");
    instruction.intrinsic().is_some_and(is_intrinsic) || assembly_of(instruction).is_some()
}
