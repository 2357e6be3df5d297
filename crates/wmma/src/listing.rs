//! Disassembled machine code, and the ways through it.

use std::ops::RangeInclusive;

use itertools::Itertools;
use matforge_ir::{Error, Result};

const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// The machine code of one function.
pub struct Listing {
    /// The function's symbol.
    pub name: String,
    pub(crate) instructions: Vec<Instruction>,
}

/// How many instructions go to the vector ALU, WMMAs included.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub all: usize,
    pub in_loops: usize,
}

pub(crate) struct Instruction {
    pub address: u64,
    pub text: String,
}

impl Listing {
    /// Disassembles every function of an object or a code object for the GPU named `cpu`.
    pub fn of_object(object: &[u8], cpu: &str) -> Result<Vec<Self>> {
        let functions = matforge_llvm::disassemble(object, TRIPLE, cpu).map_err(Error::Internal)?;
        let instruction = |(address, text)| Instruction { address, text };
        let listing = |(name, lines): (_, Vec<_>)| Self {
            name,
            instructions: lines.into_iter().map(instruction).collect(),
        };
        Ok(functions.into_iter().map(listing).collect())
    }

    pub(crate) fn vector_instructions(&self) -> Counts {
        let (mut counts, mut loop_start) = (Counts { all: 0, in_loops: 0 }, usize::MAX);
        for (position, instruction) in self.instructions.iter().enumerate().rev() {
            loop_start = self.successors(position).into_iter().fold(loop_start, usize::min);
            counts.all += usize::from(instruction.is_vector());
            counts.in_loops += usize::from(instruction.is_vector() && loop_start <= position);
        }
        counts
    }

    /// The positions of the instructions that can come right after the one at `position`.
    pub(crate) fn successors(&self, position: usize) -> Vec<usize> {
        let (instruction, next) = (&self.instructions[position], position + 1);
        let following = (next < self.instructions.len()).then_some(next);
        let at = |address: Option<u64>| {
            let found =
                self.instructions.binary_search_by_key(&address, |instruction| Some(instruction.address));
            // A jump that cannot be followed may lead anywhere.
            found.map_or(0..self.instructions.len(), |position| position..position + 1)
        };
        let target = || {
            let words = i64::from(instruction.number(0)? as i16);
            instruction.address.checked_add_signed(4 + 4 * words)
        };
        match instruction.mnemonic() {
            "s_endpgm" => Vec::new(),
            "s_branch" => at(target()).collect(),
            "s_setpc_b64" if instruction.operands().eq(["s[30:31]"]) => Vec::new(),
            "s_setpc_b64" => at(self.far_target(position)).collect(),
            name if name.starts_with("s_cbranch") => at(target()).chain(following).collect(),
            _ => following.into_iter().collect(),
        }
    }

    /// A long jump adds a literal to the address that follows its `s_getpc_b64`.
    fn far_target(&self, position: usize) -> Option<u64> {
        let start =
            self.instructions[..position].iter().rposition(|each| each.mnemonic() == "s_getpc_b64")?;
        let sequence = &self.instructions[start + 1..position];
        let addition =
            sequence.iter().find(|each| ["s_add_u32", "s_add_co_u32"].contains(&each.mnemonic()))?;
        sequence[0].address.checked_add_signed((addition.number(2)? as i32).into())
    }
}

impl Instruction {
    pub fn mnemonic(&self) -> &str {
        self.text.split_whitespace().next().unwrap_or_default()
    }

    pub fn is_vector(&self) -> bool {
        self.text.starts_with("v_")
    }

    pub fn is_product(&self) -> bool {
        self.text.starts_with("v_wmma_") || self.text.starts_with("v_swmmac_")
    }

    /// Operands, and then modifiers.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.text.split_whitespace().skip(1).map(|word| word.trim_end_matches(','))
    }

    pub fn number(&self, operand: usize) -> Option<i64> {
        let text = self.operands().nth(operand)?.trim_start_matches("lit(").trim_end_matches(')');
        text.strip_prefix("0x").map_or(text.parse(), |digits| i64::from_str_radix(digits, 16)).ok()
    }

    /// The vector registers of an operand such as `v7`, `v7.l` or `v[8:15]`.
    pub fn registers(&self, operand: usize) -> Option<RangeInclusive<u32>> {
        let text = self.operands().nth(operand)?.strip_prefix('v')?.split('.').next()?;
        let numbers: Vec<u32> =
            text.trim_matches(['[', ']']).split(':').map(str::parse).try_collect().ok()?;
        Some(*numbers.first()?..=*numbers.last()?)
    }
}
