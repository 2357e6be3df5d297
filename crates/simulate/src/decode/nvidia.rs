//! NVIDIA's warps and tensor cores. The layouts are those of the PTX ISA's "Matrix Fragments" sections.

use itertools::Itertools;
use matforge_ir::Result;
use matforge_llvm::Value;

use super::{Decoder, Registers, fragment};
use crate::code::{Collective, GROUP_ID, LANE_ID, Product, Register, Step, THREAD_ID, WAVE};
use crate::number::Format;

impl Decoder<'_> {
    /// An intrinsic, by its name after `llvm.nvvm.`.
    pub fn nvidia(&mut self, name: &str, call: Value) -> Result<Registers> {
        match *name.split('.').collect_vec() {
            ["read", "ptx", "sreg", "tid", axis] => Ok(vec![THREAD_ID + self.axis(axis)?]),
            ["read", "ptx", "sreg", "ctaid", axis] => Ok(vec![GROUP_ID + self.axis(axis)?]),
            ["read", "ptx", "sreg", kind @ ("ntid" | "nctaid"), axis] => {
                let sizes = if kind == "ntid" { self.launch.block } else { self.launch.grid };
                Ok(vec![self.constant(sizes[self.axis(axis)? as usize].into())])
            }
            ["read", "ptx", "sreg", "laneid"] => Ok(vec![LANE_ID]),
            ["read", "ptx", "sreg", "warpsize"] => Ok(vec![self.constant(WAVE as u64)]),
            ["barrier", "cta", "sync", .., "all"] => self.effect(Step::Barrier),
            ["bar", "warp", "sync"] => self.effect(Step::Wave(Collective::Barrier)),
            ["vote", "ballot", "sync"] => {
                let from = self.scalar(call.operand(1))?;
                Ok(vec![self.define(|to| Step::Wave(Collective::Ballot { to, from }))])
            }
            ["shfl", "sync", mode, "i32" | "f32"] => self.shuffle(mode, call),
            ["cp", "async", "commit", "group"] => self.effect(Step::CommitCopies),
            ["cp", "async", "wait", "group"] => {
                self.effect(Step::AwaitCopies { left: self.immediate(call.operand(0))? as usize })
            }
            ["cp", "async", "wait", "all"] => {
                self.push(Step::CommitCopies);
                self.effect(Step::AwaitCopies { left: 0 })
            }
            ["cp", "async", "ca" | "cg", "shared", "global", bytes, ..] => {
                let bytes: usize = bytes.parse().map_err(|_| self.unsupported())?;
                let (to, from) = (self.pointer(call.operand(0))?, self.pointer(call.operand(1))?);
                let taken = match call.operands().nth(2) {
                    Some(taken) => self.scalar(taken)?,
                    None => self.constant(bytes as u64),
                };
                self.effect(Step::StartCopy { to, from, bytes, taken })
            }
            ["ldmatrix", "sync", "aligned", "m8n8", _, ref order @ .., "b16"] => {
                let (pointer, to) =
                    (self.pointer(call.operand(0))?, self.fresh(2 * self.widths(call.ty()).len()));
                let is_transposed = order == ["trans"];
                self.push(Step::Wave(Collective::LoadMatrices { pointer, is_transposed, to: to.clone() }));
                Ok(self.pack(&to, 16, call.ty()))
            }
            ["internal", "addrspace", "wrap"] => self.value(call.operand(0)),
            ["mma", shape, "row", "col", ref types @ ..] => self.mma(shape, types, call),
            _ => Err(self.unsupported()),
        }
    }

    /// Each lane reads `value` from the lane that its register `lane` names.
    pub fn exchange(&mut self, value: Value, lane: Register) -> Result<Registers> {
        let registers = self.value(value)?.into_iter();
        Ok(registers
            .map(|from| self.define(|to| Step::Wave(Collective::Exchange { to, from, lane })))
            .collect())
    }

    fn shuffle(&mut self, mode: &str, call: Value) -> Result<Registers> {
        let wanted: fn(i64, i64, i64) -> i64 = match mode {
            "up" => |lane, operand, _| lane - operand,
            "down" => |lane, operand, _| lane + operand,
            "bfly" => |lane, operand, _| lane ^ operand,
            _ => |lane, operand, segment| lane & segment | operand & !segment,
        };
        let (is_up, operands) =
            (mode == "up", [LANE_ID, self.scalar(call.operand(2))?, self.scalar(call.operand(3))?]);
        let lane = self.compute(operands, move |[lane, operand, control]| {
            let [lane, operand, clamp, segment] =
                [lane, operand, control, control >> 8].map(|bits| bits as i64 & 31);
            let (wanted, limit) = (wanted(lane, operand, segment), lane & segment | clamp & !segment);
            let is_inside = if is_up { wanted >= limit } else { wanted <= limit };
            (if is_inside { wanted } else { lane }) as u64
        });
        self.exchange(call.operand(1), lane)
    }

    /// With f16 factors the name gives the types of D and C, and otherwise those of A and B.
    fn mma(&mut self, shape: &str, types: &[&str], call: Value) -> Result<Registers> {
        let depth: Option<usize> = shape.strip_prefix("m16n8k").and_then(|depth| depth.parse().ok());
        let depth = depth.ok_or_else(|| self.unsupported())?;
        let types_only = types.strip_prefix(&["satfinite"]).unwrap_or(types);
        let byte = |name| if name == "s8" { Format::Signed(8) } else { Format::Unsigned(8) };
        let (a, b, sum) = match *types_only {
            ["f32", "f32"] => (Format::F16, Format::F16, Format::F32),
            ["f16", "f16"] => (Format::F16, Format::F16, Format::F16),
            ["bf16"] => (Format::BF16, Format::BF16, Format::F32),
            [both @ ("s8" | "u8")] => (byte(both), byte(both), Format::Signed(32)),
            [a @ ("s8" | "u8"), b] => (byte(a), byte(b), Format::Signed(32)),
            _ => return Err(self.unsupported()),
        };
        // A register holds `packed` neighbours along k, and the four lanes of a quad hold the next ones.
        let packed = 32 / a.width() as usize;
        let k =
            |lane: usize, element: usize, block: usize| packed * (4 * block + lane % 4) + element % packed;
        let operands = call.operands().collect_vec();
        let (left, rest) = operands.split_at(16 * depth / WAVE / packed);
        let (right, addend) = rest.split_at(left.len() / 2);
        let a = fragment(a, self.unpack(left, a.width())?, |lane, element| {
            let register = element / packed;
            (lane / 4 + 8 * (register % 2)) * depth + k(lane, element, register / 2)
        });
        let b = fragment(b, self.unpack(right, b.width())?, |lane, element| {
            lane / 4 * depth + k(lane, element, element / packed)
        });
        let result = self.fresh(4);
        let [c, d] = [self.unpack(addend, sum.width())?, result.clone()].map(|registers| {
            fragment(sum, registers, |lane, element| {
                (lane / 4 + 8 * (element / 2)) * 8 + 2 * (lane % 4) + element % 2
            })
        });
        let product =
            Product { rows: 16, columns: 8, depth, a, b, c, d, saturates: types_only.len() < types.len() };
        self.push(Step::Wave(Collective::Product(Box::new(product))));
        Ok(self.pack(&result, sum.width(), call.ty()))
    }
}
