//! Instructions and intrinsics that work lane by lane.

use itertools::Itertools;
use matforge_ir::{Result, Scalar};
use matforge_llvm::{Opcode, Predicate, Value};

use super::{Decoder, Registers};
use crate::code::{Step, ZERO};
use crate::number::{Format, mask, signed};

impl Decoder<'_> {
    /// Applies `operation` to each lane of the operands, and cuts its result to the width of the instruction's type.
    /// A scalar operand serves every lane.
    fn lanewise(
        &mut self,
        instruction: Value,
        operation: impl Fn([u64; 3]) -> Option<u64> + Copy + 'static,
    ) -> Result<Registers> {
        let operands: Vec<_> = instruction.operands().map(|operand| self.value(operand)).try_collect()?;
        let kept = mask(self.width(instruction.ty())?);
        let mut lane = |lane: usize| {
            let from =
                [0, 1, 2].map(|index| operands.get(index).map_or(ZERO, |lanes| lanes[lane % lanes.len()]));
            let operation = Box::new(move |operands| Some(operation(operands)? & kept));
            self.define(|to| Step::Compute { to, from, operation })
        };
        Ok((0..instruction.ty().lanes().unwrap_or(1)).map(&mut lane).collect())
    }

    /// An `f64` has over twice the precision of the narrower types, so rounding twice is rounding once.
    fn floats(
        &mut self,
        instruction: Value,
        operation: impl Fn(f64, f64) -> f64 + Copy + 'static,
    ) -> Result<Registers> {
        let (from, to) =
            (self.float_format(instruction.operand(0).ty())?, self.float_format(instruction.ty())?);
        self.lanewise(instruction, move |[a, b, _]| Some(to.write(operation(from.read(a), from.read(b)))))
    }

    /// An operation whose `nuw` and `nsw` flags make an overflow poison.
    fn wrapping(
        &mut self,
        instruction: Value,
        exact: impl Fn(i128, i128, u64) -> Option<i128> + Copy + 'static,
    ) -> Result<Registers> {
        let width = self.width(instruction.ty())?;
        let [no_unsigned, no_signed] =
            if instruction.is_constant() { [false; 2] } else { instruction.wrap_flags() };
        self.lanewise(instruction, move |[a, b, _]| {
            let result = exact(a.into(), b.into(), b)?;
            let wraps_unsigned = no_unsigned && result as u128 > mask(width).into();
            let wraps_signed = no_signed
                && exact(signed(a, width).into(), signed(b, width).into(), b)?
                    != signed(result as u64, width).into();
            (!wraps_unsigned && !wraps_signed).then_some(result as u64)
        })
    }

    pub fn arithmetic(&mut self, opcode: Opcode, instruction: Value) -> Result<Registers> {
        use Opcode::*;
        let (first, ty) = (instruction.operand(0), instruction.ty());
        if matches!(opcode, LLVMTrunc | LLVMZExt) && ty.lanes().is_none() {
            let registers = self.value(first)?;
            return Ok(self.recut(&registers, &self.widths(first.ty()), &self.widths(ty)));
        }
        let width = self.width(first.ty())?;
        let extend = move |bits| signed(bits, width);
        let shift = move |count: u64| (count < width.into()).then_some(count);
        if matches!(opcode, LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem) {
            for divisor in self.value(instruction.operand(1))? {
                self.push(Step::Require(divisor, "division by zero"));
            }
        }
        match opcode {
            LLVMAdd => self.wrapping(instruction, |a, b, _| Some(a + b)),
            LLVMSub => self.wrapping(instruction, |a, b, _| Some(a - b)),
            LLVMMul => self.wrapping(instruction, |a, b, _| Some(a.wrapping_mul(b))),
            LLVMShl => self.wrapping(instruction, move |a, _, count| Some(a << shift(count)?)),
            LLVMLShr => self.lanewise(instruction, move |[a, b, _]| Some(a >> shift(b)?)),
            LLVMAShr => self.lanewise(instruction, move |[a, b, _]| Some((extend(a) >> shift(b)?) as u64)),
            LLVMUDiv => self.lanewise(instruction, |[a, b, _]| a.checked_div(b)),
            LLVMURem => self.lanewise(instruction, |[a, b, _]| a.checked_rem(b)),
            LLVMSDiv => {
                self.lanewise(instruction, move |[a, b, _]| Some(extend(a).checked_div(extend(b))? as u64))
            }
            LLVMSRem => {
                self.lanewise(instruction, move |[a, b, _]| Some(extend(a).checked_rem(extend(b))? as u64))
            }
            LLVMAnd => self.lanewise(instruction, |[a, b, _]| Some(a & b)),
            LLVMOr => self.lanewise(instruction, |[a, b, _]| Some(a | b)),
            LLVMXor => self.lanewise(instruction, |[a, b, _]| Some(a ^ b)),
            LLVMICmp => {
                let predicate = instruction.predicate();
                self.lanewise(instruction, move |[a, b, _]| Some(compare(predicate, a, b, width).into()))
            }
            LLVMTrunc | LLVMZExt | LLVMPtrToInt | LLVMIntToPtr => {
                self.lanewise(instruction, |[a, ..]| Some(a))
            }
            LLVMSExt => self.lanewise(instruction, move |[a, ..]| Some(extend(a) as u64)),
            LLVMFNeg => self.lanewise(instruction, move |[a, ..]| Some(a ^ 1 << (width - 1))),
            LLVMFAdd => self.floats(instruction, |a, b| a + b),
            LLVMFSub => self.floats(instruction, |a, b| a - b),
            LLVMFMul => self.floats(instruction, |a, b| a * b),
            LLVMFDiv => self.floats(instruction, |a, b| a / b),
            LLVMFRem => self.floats(instruction, |a, b| a % b),
            LLVMFPTrunc | LLVMFPExt => self.floats(instruction, |a, _| a),
            LLVMFCmp => {
                // A predicate's number has a bit for each outcome that satisfies it.
                let (format, accepted) =
                    (self.float_format(first.ty())?, instruction.float_predicate() as u64);
                self.lanewise(instruction, move |[a, b, _]| {
                    let outcome = format.read(a).partial_cmp(&format.read(b));
                    Some(accepted >> outcome.map_or(3, |order| [2, 0, 1][(order as i8 + 1) as usize]))
                })
            }
            LLVMSIToFP | LLVMUIToFP => {
                let element = ty.element().ok_or_else(|| self.unsupported())?;
                let read =
                    move |bits| if opcode == LLVMSIToFP { extend(bits).into() } else { i128::from(bits) };
                self.lanewise(instruction, move |[a, ..]| Some(Scalar::Int(read(a)).to_bits(element)))
            }
            LLVMFPToSI | LLVMFPToUI => self.float_to_integer(instruction, opcode == LLVMFPToSI, false),
            _ => Err(self.unsupported()),
        }
    }

    fn float_to_integer(
        &mut self,
        instruction: Value,
        is_signed: bool,
        saturates: bool,
    ) -> Result<Registers> {
        let (format, width) =
            (self.float_format(instruction.operand(0).ty())?, self.width(instruction.ty())?);
        let least = if is_signed { -1 << (width - 1) } else { 0 };
        self.lanewise(instruction, move |[a, ..]| {
            let value = format.read(a);
            let clamped = (value as i128).clamp(least, least + i128::from(mask(width)));
            (saturates || clamped == value as i128 && !value.is_nan()).then_some(clamped as u64)
        })
    }

    /// `llvm.vector.reduce.NAME`, on integers.
    pub fn reduction(&mut self, name: &str, call: Value) -> Result<Registers> {
        let combine: fn(u64, u64, u32) -> u64 = match name {
            "add" => |a, b, _| a.wrapping_add(b),
            "mul" => |a, b, _| a.wrapping_mul(b),
            "and" => |a, b, _| a & b,
            "or" => |a, b, _| a | b,
            "xor" => |a, b, _| a ^ b,
            "umin" => |a, b, _| a.min(b),
            "umax" => |a, b, _| a.max(b),
            "smin" => |a, b, width| signed(a, width).min(signed(b, width)) as u64,
            "smax" => |a, b, width| signed(a, width).max(signed(b, width)) as u64,
            _ => return Err(self.unsupported()),
        };
        let (width, lanes) = (self.width(call.ty())?, self.value(call.operand(0))?);
        let step = |a, b| self.compute([a, b], move |[a, b]| combine(a, b, width) & mask(width));
        Ok(lanes.into_iter().reduce(step).into_iter().collect())
    }

    /// A target-independent intrinsic, by its name without `llvm.` and types.
    pub fn mathematics(&mut self, name: &str, call: Value) -> Result<Registers> {
        let first = call.operands().next().ok_or_else(|| self.unsupported())?;
        let width = self.width(first.ty())?;
        let (extend, sign) = (move |bits| signed(bits, width), 1u64 << (width - 1));
        let funnel = move |[high, low, count]: [u64; 3]| {
            (u128::from(high) << width | u128::from(low), count % u64::from(width))
        };
        match name {
            "smin" => self.lanewise(call, move |[a, b, _]| Some(extend(a).min(extend(b)) as u64)),
            "smax" => self.lanewise(call, move |[a, b, _]| Some(extend(a).max(extend(b)) as u64)),
            "umin" => self.lanewise(call, |[a, b, _]| Some(a.min(b))),
            "umax" => self.lanewise(call, |[a, b, _]| Some(a.max(b))),
            "scmp" => self.lanewise(call, move |[a, b, _]| Some(extend(a).cmp(&extend(b)) as i64 as u64)),
            "ucmp" => self.lanewise(call, |[a, b, _]| Some(a.cmp(&b) as i64 as u64)),
            "abs" => self.lanewise(call, move |[a, ..]| Some(extend(a).unsigned_abs())),
            "usub.sat" => self.lanewise(call, |[a, b, _]| Some(a.saturating_sub(b))),
            "uadd.sat" => self.lanewise(call, move |[a, b, _]| Some(a.saturating_add(b).min(mask(width)))),
            "sadd.sat" | "ssub.sat" => {
                let (factor, most) = (if name == "sadd.sat" { 1 } else { -1 }, i128::from(sign - 1));
                self.lanewise(call, move |[a, b, _]| {
                    Some((i128::from(extend(a)) + factor * i128::from(extend(b))).clamp(-most - 1, most)
                        as u64)
                })
            }
            "ctpop" => self.lanewise(call, |[a, ..]| Some(a.count_ones().into())),
            "ctlz" => self.lanewise(call, move |[a, ..]| Some((a.leading_zeros() + width - 64).into())),
            "cttz" => self.lanewise(call, move |[a, ..]| Some(a.trailing_zeros().min(width).into())),
            "bswap" => self.lanewise(call, move |[a, ..]| Some(a.swap_bytes() >> (64 - width))),
            "bitreverse" => self.lanewise(call, move |[a, ..]| Some(a.reverse_bits() >> (64 - width))),
            "fshl" | "fshr" => {
                let is_left = name == "fshl";
                self.lanewise(call, move |operands| {
                    let (both, count) = funnel(operands);
                    Some(if is_left { both << count >> width } else { both >> count } as u64)
                })
            }
            "ptrmask" => self.lanewise(call, |[a, b, _]| Some(a & b)),
            "fptosi.sat" | "fptoui.sat" => self.float_to_integer(call, name == "fptosi.sat", true),
            "fabs" => self.lanewise(call, move |[a, ..]| Some(a & !sign)),
            "copysign" => self.lanewise(call, move |[a, b, _]| Some(a & !sign | b & sign)),
            "canonicalize" => self.floats(call, |a, _| a),
            "sqrt" => self.floats(call, |a, _| a.sqrt()),
            "floor" => self.floats(call, |a, _| a.floor()),
            "ceil" => self.floats(call, |a, _| a.ceil()),
            "trunc" => self.floats(call, |a, _| a.trunc()),
            "round" => self.floats(call, |a, _| a.round()),
            "rint" | "nearbyint" | "roundeven" => self.floats(call, |a, _| a.round_ties_even()),
            "exp" => self.floats(call, |a, _| a.exp()),
            "exp2" => self.floats(call, |a, _| a.exp2()),
            "log" => self.floats(call, |a, _| a.ln()),
            "log2" => self.floats(call, |a, _| a.log2()),
            "minnum" | "minimumnum" => self.floats(call, f64::min),
            "maxnum" | "maximumnum" => self.floats(call, f64::max),
            "minimum" => self.floats(call, minimum),
            "maximum" => self.floats(call, |a, b| -minimum(-a, -b)),
            "fma" | "fmuladd" => match self.float_format(first.ty())? {
                Format::F32 => self.lanewise(call, |operands| {
                    let [a, b, c] = operands.map(|bits| f32::from_bits(bits as u32));
                    Some(a.mul_add(b, c).to_bits().into())
                }),
                format => self.lanewise(call, move |[a, b, c]| {
                    Some(format.write(format.read(a).mul_add(format.read(b), format.read(c))))
                }),
            },
            "is.fpclass" => {
                let format = self.float_format(first.ty())?;
                self.lanewise(call, move |[a, classes, _]| Some(classes >> class(a, format)))
            }
            _ => Err(self.unsupported()),
        }
    }
}

fn compare(predicate: Predicate, a: u64, b: u64, width: u32) -> bool {
    use Predicate::*;
    let order = match predicate {
        LLVMIntSGT | LLVMIntSGE | LLVMIntSLT | LLVMIntSLE => signed(a, width).cmp(&signed(b, width)),
        _ => a.cmp(&b),
    };
    match predicate {
        LLVMIntEQ => order.is_eq(),
        LLVMIntNE => order.is_ne(),
        LLVMIntUGT | LLVMIntSGT => order.is_gt(),
        LLVMIntUGE | LLVMIntSGE => order.is_ge(),
        LLVMIntULT | LLVMIntSLT => order.is_lt(),
        LLVMIntULE | LLVMIntSLE => order.is_le(),
    }
}

/// NaN wins, and -0 is less than 0.
fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::min_by(a, b, f64::total_cmp) }
}

/// The bit of `llvm.is.fpclass`'s mask that stands for a float.
fn class(bits: u64, format: Format) -> u32 {
    let (infinity, magnitude) = (format.write(f64::INFINITY), bits & !format.sign_bit());
    let least_normal = 1 << infinity.trailing_zeros();
    if magnitude > infinity {
        return u32::from(magnitude & least_normal >> 1 != 0);
    }
    let rank = [1, least_normal, infinity].into_iter().filter(|&bound| magnitude >= bound).count() as u32;
    if magnitude == bits { 6 + rank } else { 5 - rank }
}
