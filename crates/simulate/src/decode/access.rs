//! Variables, addresses, loads and stores.

use itertools::{Itertools, izip};
use matforge_ir::Result;
use matforge_llvm::inkwell::llvm_sys::LLVMAtomicRMWBinOp;
use matforge_llvm::{Opcode, Type, Value};

use super::{Decoder, Registers};
use crate::code::{ONE, Operation, Pointer, Register, Step, Transfer};
use crate::memory::{PRIVATE_WINDOW, Region, SHARED_WINDOW};
use crate::number::{mask, signed};

/// Both vendors number their address spaces alike.
fn window(pointer: Type) -> u64 {
    match pointer.scalar().address_space() {
        3 => SHARED_WINDOW,
        5 => PRIVATE_WINDOW,
        _ => 0,
    }
}

impl Decoder<'_> {
    /// Makes room for a global variable, and returns its address.
    pub fn variable(&mut self, variable: Value, ty: Type, initial: Option<Value>) -> Result<u64> {
        let (name, size, alignment) =
            (variable.to_string(), self.module.size_of(ty), variable.alignment().max(1));
        if window(variable.ty()) != SHARED_WINDOW {
            let mut bytes = vec![0; size];
            initial.and_then(|value| self.encode(value, &mut bytes)).ok_or_else(|| self.unsupported())?;
            return Ok(self.memory.input(&name, &bytes, alignment));
        }
        let mut append = |size| {
            Region::append(&mut self.code.shared, SHARED_WINDOW, format!("`{name}`"), size, alignment as u64)
        };
        let address = match initial {
            Some(_) => append(size),
            None => *self.dynamic_shared.get_or_insert_with(|| append(self.launch.shared_bytes)),
        };
        Ok(address - SHARED_WINDOW)
    }

    fn encode(&self, constant: Value, bytes: &mut [u8]) -> Option<()> {
        let ty = constant.ty();
        match ty.member_count() {
            _ if constant.is_undefined() => {}
            Some(count) => {
                for index in 0..count {
                    self.encode(constant.member(index)?, &mut bytes[self.module.offset_of(ty, index)..])?;
                }
            }
            None => {
                let (bits, size) = (constant.constant_bits()?, self.module.size_of(ty));
                bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
        Some(())
    }

    pub fn pointer(&mut self, value: Value) -> Result<Pointer> {
        Ok(Pointer { register: self.scalar(value)?, window: window(value.ty()) })
    }

    /// The width of the pieces in which a value of some type moves to and from memory.
    fn stored_width(&self, ty: Type) -> Result<u32> {
        let widths = self.widths(ty);
        let width = widths.iter().copied().all_equal_value().unwrap_or(8);
        if ty.is_structure() || widths.iter().any(|width| width % 8 != 0) {
            return Err(self.unsupported());
        }
        Ok(width)
    }

    fn transfer(
        &mut self,
        pointer: Value,
        alignment: usize,
        width: u32,
        registers: Registers,
    ) -> Result<Transfer> {
        let (pointer, alignment, element_bytes) =
            (self.pointer(pointer)?, alignment as u64, width as usize / 8);
        Ok(Transfer { pointer, alignment, element_bytes, registers, guard: ONE })
    }

    pub fn access(&mut self, opcode: Opcode, instruction: Value) -> Result<Registers> {
        let (first, ty) = (instruction.operand(0), instruction.ty());
        match opcode {
            Opcode::LLVMAlloca => {
                let size = self.module.size_of(instruction.source_type()) * self.immediate(first)? as usize;
                let (name, alignment) = ("a private variable".to_owned(), instruction.alignment() as u64);
                let address = Region::append(&mut self.code.private, PRIVATE_WINDOW, name, size, alignment);
                Ok(vec![self.constant(address - window(ty))])
            }
            Opcode::LLVMLoad => {
                let width = self.stored_width(ty)?;
                let registers = self.fresh(self.module.bits_of(ty) / width as usize);
                let transfer = self.transfer(first, instruction.alignment(), width, registers.clone())?;
                self.push(Step::Load(transfer));
                Ok(self.pack(&registers, width, ty))
            }
            Opcode::LLVMStore => {
                let width = self.stored_width(first.ty())?;
                let registers = self.unpack(&[first], width)?;
                let transfer =
                    self.transfer(instruction.operand(1), instruction.alignment(), width, registers)?;
                self.effect(Step::Store(transfer))
            }
            Opcode::LLVMAtomicRMW => {
                let (width, old) = (self.width(ty)?, self.fresh(1));
                let transfer = self.transfer(first, instruction.alignment(), width, old.clone())?;
                let operand = self.scalar(instruction.operand(1))?;
                let operation =
                    atomic(instruction.atomic_operation(), width).ok_or_else(|| self.unsupported())?;
                self.push(Step::Atomic { transfer, operand, operation });
                Ok(old)
            }
            Opcode::LLVMAddrSpaceCast => {
                let (shift, kept) = (window(first.ty()).wrapping_sub(window(ty)), mask(self.width(ty)?));
                let cast = move |[address]: [u64; 1]| address.wrapping_add(shift) & kept;
                Ok(self.value(first)?.into_iter().map(|address| self.compute([address], cast)).collect())
            }
            _ => Ok(vec![self.element_pointer(instruction)?]),
        }
    }

    fn element_pointer(&mut self, instruction: Value) -> Result<Register> {
        let (mut address, kept) = (self.scalar(instruction.operand(0))?, mask(self.width(instruction.ty())?));
        let mut outer = instruction.source_type().array(0);
        for index in instruction.operands().skip(1) {
            let (register, width) = (self.scalar(index)?, self.width(index.ty())?);
            let field = if outer.is_structure() { self.immediate(index)? as usize } else { 0 };
            let offset = self.module.offset_of(outer, field) as u64;
            let stride = if outer.is_structure() { 0 } else { self.module.size_of(outer.member(0)) as i64 };
            address = self.compute([address, register], move |[address, index]| {
                address.wrapping_add(offset).wrapping_add_signed(signed(index, width).wrapping_mul(stride))
                    & kept
            });
            outer = outer.member(field);
        }
        Ok(address)
    }

    /// One transfer for each lane of a masked load or store, whose pointer is the argument `place`.
    fn masked(
        &mut self,
        call: Value,
        place: usize,
        ty: Type,
        registers: &[Register],
    ) -> Result<Vec<Transfer>> {
        let (base, guards) = (self.pointer(call.operand(place))?, self.value(call.operand(place + 1))?);
        let (stated, element_bytes) =
            (call.argument_alignment(place, ty.scalar()), self.stored_width(ty)? as usize / 8);
        let lanes = izip!((0..).step_by(element_bytes), registers, guards);
        let transfer = |(offset, &register, guard): (u64, &Register, Register)| {
            let pointer = Pointer { window: base.window + offset, ..base };
            let alignment = 1 << (stated as u64 | offset).trailing_zeros();
            Transfer { pointer, alignment, element_bytes, registers: vec![register], guard }
        };
        Ok(lanes.map(transfer).collect())
    }

    pub fn masked_load(&mut self, call: Value) -> Result<Registers> {
        let others = self.value(call.operand(2))?;
        let loaded = self.fresh(others.len());
        let transfers = self.masked(call, 0, call.ty(), &loaded)?;
        let lane = |(transfer, other, loaded): (Transfer, Register, Register)| {
            let guard = transfer.guard;
            self.push(Step::Load(transfer));
            self.choose(guard, vec![other, loaded])
        };
        Ok(izip!(transfers, others, loaded).map(lane).collect())
    }

    pub fn masked_store(&mut self, call: Value) -> Result<Registers> {
        let stored = self.value(call.operand(0))?;
        for transfer in self.masked(call, 1, call.operand(0).ty(), &stored)? {
            self.push(Step::Store(transfer));
        }
        Ok(Vec::new())
    }

    /// `memset`, `memcpy` or `memmove` of a constant length, which the optimiser makes of loads and stores.
    pub fn block_write(&mut self, call: Value) -> Result<Registers> {
        let (from, length) = (call.operand(1), self.immediate(call.operand(2))? as usize);
        let alignment = |argument| call.argument_alignment(argument, self.module.context().int(8));
        let [to_alignment, from_alignment] = [0, 1].map(alignment);
        let bytes = if from.ty().is_pointer() {
            let bytes = self.fresh(length);
            let transfer = self.transfer(from, from_alignment, 8, bytes.clone())?;
            self.push(Step::Load(transfer));
            bytes
        } else {
            vec![self.scalar(from)?; length]
        };
        let transfer = self.transfer(call.operand(0), to_alignment, 8, bytes)?;
        self.effect(Step::Store(transfer))
    }
}

fn atomic(operation: LLVMAtomicRMWBinOp, width: u32) -> Option<Operation> {
    use LLVMAtomicRMWBinOp::*;
    let combine: fn(u64, u64, u32) -> u64 = match operation {
        LLVMAtomicRMWBinOpXchg => |_, new, _| new,
        LLVMAtomicRMWBinOpAdd => |old, new, _| old.wrapping_add(new),
        LLVMAtomicRMWBinOpAnd => |old, new, _| old & new,
        LLVMAtomicRMWBinOpOr => |old, new, _| old | new,
        LLVMAtomicRMWBinOpUMax => |old, new, _| old.max(new),
        LLVMAtomicRMWBinOpUMin => |old, new, _| old.min(new),
        LLVMAtomicRMWBinOpMax => |old, new, width| signed(old, width).max(signed(new, width)) as u64,
        LLVMAtomicRMWBinOpMin => |old, new, width| signed(old, width).min(signed(new, width)) as u64,
        _ => return None,
    };
    Some(Box::new(move |[old, new, _]| Some(combine(old, new, width))))
}
