//! RDNA3 and RDNA4, in waves of 32.

use itertools::Itertools;
use matforge_ir::{Error, Result};
use matforge_llvm::Value;

use super::{Architecture, Decoder, Registers, fragment};
use crate::code::{Collective, GROUP_ID, LANE_ID, Product, Step, THREAD_ID};
use crate::number::{Format, mask};

/// A WMMA as the hardware sees it. The lists of modifier bits are for A, B and C.
struct Wmma<'a> {
    /// The types in its name: that of C and D, and then that of A and B, or of each.
    types: Vec<&'a str>,
    depth: usize,
    a: Value,
    b: Value,
    c: Addend<'a>,
    neg_lo: [bool; 3],
    neg_hi: [bool; 3],
    /// A 16-bit C and D are in the high halves of their registers.
    is_high: bool,
    /// The other halves of D are those of C.
    is_tied: bool,
    clamps: bool,
}

enum Addend<'a> {
    Registers(Value),
    Constant(&'a str),
}

/// Reads `f32.16x16x16.f16`, with any separator, into its types and its depth.
fn parse_name(name: &str, separator: char) -> Option<(Vec<&str>, usize)> {
    let mut types = name.split(separator).filter(|&word| word != "tied").collect_vec();
    let depth = types.get(1)?.strip_prefix("16x16x")?.parse().ok()?;
    types.remove(1);
    (types.len() > 1).then_some((types, depth))
}

/// The bits of an inline constant. An integer stands for its bits whatever the format.
fn inline_constant(text: &str, format: Format) -> Option<u64> {
    if let Ok(integer) = text.parse::<i64>() {
        return (-16..=64).contains(&integer).then_some(integer as u64 & mask(format.width()));
    }
    let value: f64 = text.parse().ok()?;
    let is_inline = [0.5, 1.0, 2.0, 4.0].contains(&value.abs())
        || value as f32 == (0.5 * std::f64::consts::FRAC_1_PI) as f32;
    is_inline.then(|| if format.is_integer() { Format::F32 } else { format }.write(value))
}

impl Decoder<'_> {
    /// An intrinsic, by its name after `llvm.amdgcn.`.
    pub fn amd(&mut self, name: &str, call: Value) -> Result<Registers> {
        match name {
            _ if let Some(axis) = name.strip_prefix("workitem.id.") => Ok(vec![THREAD_ID + self.axis(axis)?]),
            _ if let Some(axis) = name.strip_prefix("workgroup.id.") => Ok(vec![GROUP_ID + self.axis(axis)?]),
            _ if let Some(name) = name.strip_prefix("wmma.") => self.wmma_intrinsic(name, call),
            "s.barrier" | "s.barrier.wait" => self.effect(Step::Barrier),
            "wave.barrier" => self.effect(Step::Wave(Collective::Barrier)),
            "s.barrier.signal" | "sched.barrier" | "sched.group.barrier" | "iglp.opt" | "s.setprio" => {
                Ok(Vec::new())
            }
            "mbcnt.lo" => {
                let operands = [self.scalar(call.operand(0))?, self.scalar(call.operand(1))?, LANE_ID];
                let count =
                    |[bits, base, lane]: [u64; 3]| u64::from((bits & !(!0 << lane)).count_ones()) + base;
                Ok(vec![self.compute(operands, move |operands| count(operands) & mask(32))])
            }
            "mbcnt.hi" => self.value(call.operand(1)),
            "readfirstlane" => {
                let registers = self.value(call.operand(0))?.into_iter();
                Ok(registers
                    .map(|from| self.define(|to| Step::Wave(Collective::First { to, from })))
                    .collect())
            }
            "ballot" => {
                let from = self.scalar(call.operand(0))?;
                Ok(vec![self.define(|to| Step::Wave(Collective::Ballot { to, from }))])
            }
            "readlane" => {
                let lane = self.scalar(call.operand(1))?;
                self.exchange(call.operand(0), lane)
            }
            "ds.bpermute" => {
                let address = self.scalar(call.operand(0))?;
                let lane = self.compute([address], |[address]| address / 4);
                self.exchange(call.operand(1), lane)
            }
            "permlane16" | "permlanex16" => {
                let operands = [self.scalar(call.operand(2))?, self.scalar(call.operand(3))?, LANE_ID];
                let crossing = if name == "permlanex16" { 16 } else { 0 };
                let lane = self.compute(operands, move |[low, high, lane]| {
                    (high << 32 | low) >> (lane % 16 * 4) & 15 | (lane & 16 ^ crossing)
                });
                self.exchange(call.operand(1), lane)
            }
            "cvt.f32.fp8" | "cvt.f32.bf8" => {
                let format = if name == "cvt.f32.fp8" { Format::E4M3 } else { Format::E5M2 };
                let (word, byte) = (self.scalar(call.operand(0))?, self.immediate(call.operand(1))?);
                Ok(vec![self.compute([word], move |[word]| {
                    Format::F32.write(format.read(word >> (8 * byte) & 0xff))
                })])
            }
            _ => Err(self.unsupported()),
        }
    }

    fn wmma_intrinsic(&mut self, name: &str, call: Value) -> Result<Registers> {
        let (types, depth) = parse_name(name, '.').ok_or_else(|| self.unsupported())?;
        let (flags, matrices): (Vec<_>, Vec<_>) =
            call.operands().partition(|&operand| self.module.bits_of(operand.ty()) == 1);
        let flags = flags.into_iter().map(|flag| flag.as_constant() == Some(1)).collect_vec();
        let (signed_a, signed_b, clamps, is_high) = match *flags {
            [signed_a, signed_b, clamps] => (signed_a, signed_b, clamps, false),
            [is_high] => (false, false, false, is_high),
            _ => Default::default(),
        };
        let [a, b, c] = matrices.try_into().map_err(|_| self.unsupported())?;
        let (c, is_tied) = (Addend::Registers(c), name.ends_with(".tied"));
        let (neg_lo, neg_hi) = ([signed_a, signed_b, false], [false; 3]);
        self.wmma(Wmma { types, depth, a, b, c, neg_lo, neg_hi, is_high, is_tied, clamps }, call)
    }

    /// One WMMA, among instructions that only wait.
    pub fn amd_assembly(&mut self, text: &str, constraints: &str, call: Value) -> Result<Registers> {
        let only_waits = |line: &str| {
            ["v_nop", "s_nop", "s_wait", "s_delay_alu"].iter().any(|word| line.starts_with(word))
        };
        let lines = text.lines().map(str::trim).filter(|line| !only_waits(line)).collect_vec();
        match *lines {
            [] if call.ty().member_count() == Some(0) => Ok(Vec::new()),
            [line] => {
                let wmma = parse_assembly(line, constraints, call).ok_or_else(|| self.unsupported())?;
                if !constraints.starts_with("=&") {
                    return Err(Error::Invalid(format!("D may overlap A or B in `{}`", call.definition())));
                }
                self.wmma(wmma, call)
            }
            _ => Err(self.unsupported()),
        }
    }

    fn wmma(&mut self, wmma: Wmma, call: Value) -> Result<Registers> {
        let Wmma { ref types, depth, neg_lo, neg_hi, .. } = wmma;
        let is_rdna3 = self.architecture == Architecture::Rdna3;
        let invalid = |problem: &str| Error::Invalid(format!("{problem} in `{}`", call.definition()));
        let format = |name: &str, is_signed| match name {
            "f32" => Ok(Format::F32),
            "f16" => Ok(Format::F16),
            "bf16" => Ok(Format::BF16),
            "i32" => Ok(Format::Signed(32)),
            "fp8" if !is_rdna3 => Ok(Format::E4M3),
            "bf8" if !is_rdna3 => Ok(Format::E5M2),
            "iu8" | "iu4" => {
                let width = if name == "iu8" { 8 } else { 4 };
                Ok(if is_signed { Format::Signed(width) } else { Format::Unsigned(width) })
            }
            _ => Err(self.unsupported()),
        };
        let formats = [
            format(types[1], neg_lo[0])?,
            format(types[types.len() - 1], neg_lo[1])?,
            format(types[0], true)?,
        ];
        for (operand, format) in formats.into_iter().enumerate() {
            let has_signs = format.width() >= 16 && !format.is_integer();
            let says_signed = format.is_integer() && operand < 2;
            if !has_signs && (neg_hi[operand] || neg_lo[operand] && !says_signed) {
                return Err(invalid("a modifier that this type forbids"));
            }
        }

        let mut factors = Vec::new();
        for (operand, value) in [wmma.a, wmma.b].into_iter().enumerate() {
            let format = formats[operand];
            let mut registers = self.unpack(&[value], format.width())?;
            let count = registers.len();
            if count != if is_rdna3 { depth } else { depth / 2 } {
                return Err(invalid("an operand of another generation's size"));
            }
            for (element, register) in registers.iter_mut().enumerate() {
                if format.width() == 16 && [neg_lo, neg_hi][element % 2][operand] {
                    *register = self.compute([*register], |[bits]| bits ^ 0x8000);
                }
            }
            factors.push(fragment(format, registers, |lane, element| {
                let k = match (is_rdna3, format.width()) {
                    (true, _) => element,
                    (false, 16) => 8 * (element / 4) + 4 * (lane / 16) + element % 4,
                    (false, _) => count * (lane / 16) + element,
                };
                lane % 16 * depth + k
            }));
        }
        let [a, b] = factors.try_into().map_err(|_| self.unsupported())?;

        // RDNA3 spends a whole register on each element of C and D.
        let format = formats[2];
        let stride = if is_rdna3 { 32 / format.width() as usize } else { 1 };
        let mut slots = match wmma.c {
            Addend::Registers(value) => self.unpack(&[value], format.width())?,
            Addend::Constant(text) => {
                let bits = inline_constant(text, format).ok_or_else(|| invalid("not an inline constant"))?;
                vec![self.constant(bits); 8 * stride]
            }
        };
        let first = usize::from(wmma.is_high);
        if slots.len() != 8 * stride || first >= stride {
            return Err(invalid("an addend of another generation's size"));
        }
        let [flipped, cleared] =
            [neg_lo[2], neg_hi[2]].map(|is_set| if is_set { format.sign_bit() } else { 0 });
        let modify = |&slot| match flipped | cleared {
            0 => slot,
            _ => self.compute([slot], move |[bits]| bits & !cleared ^ flipped),
        };
        let addend = slots[first..].iter().step_by(stride).map(modify).collect();
        if !wmma.is_tied {
            slots.fill(self.undefined());
        }
        let result = self.fresh(8);
        slots[first..].iter_mut().step_by(stride).zip(&result).for_each(|(slot, &register)| *slot = register);
        let [c, d] = [addend, result].map(|registers| {
            fragment(format, registers, |lane, element| {
                let row = if is_rdna3 { 2 * element + lane / 16 } else { 8 * (lane / 16) + element };
                16 * row + lane % 16
            })
        });
        let product = Product { rows: 16, columns: 16, depth, a, b, c, d, saturates: wmma.clamps };
        self.push(Step::Wave(Collective::Product(Box::new(product))));
        Ok(self.pack(&slots, format.width(), call.ty()))
    }
}

/// Reads `v_wmma_f32_16x16x16_f16 $0, $1, $2, $0 neg_lo:[1,0,0]`.
fn parse_assembly<'a>(line: &'a str, constraints: &str, call: Value) -> Option<Wmma<'a>> {
    let mut words = line.split_whitespace().map(|word| word.trim_end_matches(','));
    let (types, depth) = parse_name(words.next()?.strip_prefix("v_wmma_")?, '_')?;
    let ["$0", a, b, c] = words.next_array()? else { return None };
    let tied = constraints.split(',').position(|constraint| constraint == "0");
    let input = |word: &str| match word.strip_prefix('$')?.parse().ok()? {
        0 => call.operands().nth(tied? - 1),
        number => call.operands().nth(number - 1),
    };
    let is_tied = c == "$0";
    let c = if c.starts_with('$') { Addend::Registers(input(c)?) } else { Addend::Constant(c) };
    let (a, b, none) = (input(a)?, input(b)?, [false; 3]);
    let mut wmma =
        Wmma { types, depth, a, b, c, neg_lo: none, neg_hi: none, is_high: false, is_tied, clamps: false };
    for word in words {
        let (name, list) = word.split_once(':').unwrap_or((word, ""));
        let bits = || list.trim_matches(['[', ']']).split(',').map(|bit| bit == "1").collect_array::<3>();
        match name {
            "neg_lo" => wmma.neg_lo = bits()?,
            "neg_hi" => wmma.neg_hi = bits()?,
            "op_sel" => wmma.is_high = bits()?[2],
            "clamp" => wmma.clamps = true,
            _ => return None,
        }
    }
    Some(wmma)
}
