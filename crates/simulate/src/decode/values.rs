//! The registers of constants, and of values that are only others rearranged.

use itertools::Itertools;
use matforge_ir::{Element, Result};
use matforge_llvm::{Opcode, Type, Value};

use super::{Decoder, Registers};
use crate::code::{Cell, Register, Step};
use crate::number::{Format, mask};

impl Decoder<'_> {
    /// The width of each register of a value. An integer of over 64 bits takes several.
    pub fn widths(&self, ty: Type) -> Vec<u32> {
        if let Some(count) = ty.member_count() {
            return (0..count).flat_map(|index| self.widths(ty.member(index))).collect();
        }
        let bits = self.module.bits_of(ty) as u32;
        (0..bits).step_by(64).map(|start| (bits - start).min(64)).collect()
    }

    /// The width of a scalar, or of a vector's lanes, that arithmetic can be done on.
    pub fn width(&self, ty: Type) -> Result<u32> {
        self.widths(ty.scalar()).into_iter().exactly_one().map_err(|_| self.unsupported())
    }

    pub fn float_format(&self, ty: Type) -> Result<Format> {
        match ty.element() {
            Some(Element::F16) => Ok(Format::F16),
            Some(Element::BF16) => Ok(Format::BF16),
            Some(Element::F32) => Ok(Format::F32),
            Some(Element::F64) => Ok(Format::F64),
            _ => Err(self.unsupported()),
        }
    }

    fn register(&mut self, cell: Cell) -> Register {
        self.code.registers.push(cell);
        self.code.registers.len() as Register - 1
    }

    /// A new register, which holds poison until a step writes it.
    pub fn undefined(&mut self) -> Register {
        self.register(Cell { bits: 0, undefined_by: self.source() })
    }

    pub fn fresh(&mut self, count: usize) -> Registers {
        (0..count).map(|_| self.undefined()).collect()
    }

    pub fn constant(&mut self, bits: u64) -> Register {
        if let Some(&register) = self.constants.get(&bits) {
            return register;
        }
        let register = self.register(Cell::new(bits));
        self.constants.insert(bits, register);
        register
    }

    pub fn value(&mut self, value: Value) -> Result<Registers> {
        if let Some(registers) = self.values.get(&value) {
            return Ok(registers.clone());
        }
        let widths = self.widths(value.ty());
        if value.is_undefined() {
            Ok(vec![self.undefined(); widths.len()])
        } else if value.operator().is_some() {
            // A constant expression is computed where it is used.
            self.instruction(value)
        } else if let Some((ty, initial)) = value.as_variable() {
            let address = self.variable(value, ty, initial)?;
            let registers = vec![self.constant(address)];
            self.values.insert(value, registers.clone());
            Ok(registers)
        } else if let Some(count) = value.ty().member_count() {
            let members: Option<Vec<_>> = (0..count).map(|index| value.member(index)).collect();
            self.concatenate(members.ok_or_else(|| self.unsupported())?)
        } else {
            let bits = value.constant_bits().map(i128::from).or_else(|| value.to_string().parse().ok());
            let bits = bits.ok_or_else(|| self.unsupported())?;
            let parts = widths.into_iter().zip((0..).step_by(64));
            Ok(parts
                .map(|(width, start)| self.constant((bits >> start.min(127)) as u64 & mask(width)))
                .collect())
        }
    }

    pub fn concatenate(&mut self, values: impl IntoIterator<Item = Value>) -> Result<Registers> {
        values.into_iter().map(|value| self.value(value)).flatten_ok().collect()
    }

    pub fn scalar(&mut self, value: Value) -> Result<Register> {
        self.value(value)?.into_iter().exactly_one().map_err(|_| self.unsupported())
    }

    /// An operand that must be a constant integer.
    pub fn immediate(&self, value: Value) -> Result<u64> {
        value.as_constant().ok_or_else(|| self.unsupported())
    }

    /// Cuts the bits of registers of the widths `from`, lowest first, into registers of the widths `to`.
    pub fn recut(&mut self, registers: &[Register], from: &[u32], to: &[u32]) -> Registers {
        let spans = |widths: &[u32]| {
            let next = |end: &mut u32, &width| Some(std::mem::replace(end, *end + width)..*end);
            widths.iter().scan(0, next).collect_vec()
        };
        let from = spans(from);
        let mut cut = |wanted: std::ops::Range<u32>| {
            let mut result = None;
            for (&register, held) in registers.iter().zip(&from) {
                if *held == wanted {
                    return register;
                }
                if held.start < wanted.end && wanted.start < held.end {
                    let (down, up) =
                        (wanted.start.saturating_sub(held.start), held.start.saturating_sub(wanted.start));
                    let kept = mask(wanted.end - wanted.start);
                    let piece = move |bits: u64| bits >> down << up & kept;
                    result = Some(match result {
                        None => self.compute([register], move |[bits]| piece(bits)),
                        Some(lower) => {
                            self.compute([register, lower], move |[bits, lower]| piece(bits) | lower)
                        }
                    });
                }
            }
            result.unwrap_or(crate::code::ZERO)
        };
        spans(to).into_iter().map(&mut cut).collect()
    }

    /// The bits of some values, as elements of one width.
    pub fn unpack(&mut self, values: &[Value], width: u32) -> Result<Registers> {
        let registers = self.concatenate(values.iter().copied())?;
        let widths = values.iter().flat_map(|value| self.widths(value.ty())).collect_vec();
        let count = widths.iter().sum::<u32>() / width;
        Ok(self.recut(&registers, &widths, &vec![width; count as usize]))
    }

    /// Elements of one width, as a value of some type.
    pub fn pack(&mut self, registers: &[Register], width: u32, ty: Type) -> Registers {
        self.recut(registers, &vec![width; registers.len()], &self.widths(ty))
    }

    pub fn rearrange(&mut self, opcode: Opcode, instruction: Value) -> Result<Registers> {
        let operand = |index| instruction.operand(index);
        let (mut first, ty) = (self.value(operand(0))?, operand(0).ty());
        match opcode {
            Opcode::LLVMBitCast => Ok(self.recut(&first, &self.widths(ty), &self.widths(instruction.ty()))),
            Opcode::LLVMFreeze => {
                Ok(first.into_iter().map(|from| self.define(|to| Step::Freeze { to, from })).collect())
            }
            Opcode::LLVMSelect => {
                let (then, otherwise) = (self.value(operand(1))?, self.value(operand(2))?);
                let each = then.len() / first.len();
                let options = otherwise.into_iter().zip(then).enumerate();
                Ok(options
                    .map(|(index, (no, yes))| self.choose(first[index / each], vec![no, yes]))
                    .collect())
            }
            Opcode::LLVMExtractValue | Opcode::LLVMInsertValue => {
                let (mut start, mut member) = (0, ty);
                for index in instruction.indices() {
                    start += (0..index).map(|before| self.widths(member.member(before)).len()).sum::<usize>();
                    member = member.member(index);
                }
                let range = start..start + self.widths(member).len();
                if opcode == Opcode::LLVMExtractValue {
                    return Ok(first[range].to_vec());
                }
                first.splice(range, self.value(operand(1))?);
                Ok(first)
            }
            _ if ty.lanes() != Some(first.len()) => Err(self.unsupported()),
            Opcode::LLVMShuffleVector => {
                first.extend(self.value(operand(1))?);
                let poison = self.undefined();
                Ok(instruction
                    .mask()
                    .into_iter()
                    .map(|lane| lane.map_or(poison, |lane| first[lane]))
                    .collect())
            }
            Opcode::LLVMExtractElement => {
                let known = operand(1).as_constant().and_then(|lane| first.get(lane as usize).copied());
                let index = self.scalar(operand(1))?;
                Ok(vec![known.unwrap_or_else(|| self.choose(index, first))])
            }
            _ => {
                let (new, index) = (self.scalar(operand(1))?, self.scalar(operand(2))?);
                for (lane, register) in (0..).zip(&mut first) {
                    *register = match operand(2).as_constant() {
                        Some(index) if index == lane => new,
                        Some(_) => *register,
                        None => {
                            let is_chosen = self.compute([index], move |[index]| (index == lane).into());
                            self.choose(is_chosen, vec![*register, new])
                        }
                    };
                }
                Ok(first)
            }
        }
    }
}
