//! Conversions between element types, with no call into any library.
//!
//! Floats narrower than f32 are integers here. LLVM's own types for them would call compiler-rt.

use matforge_ir::{Element, Minifloat};
use matforge_llvm::{Builder, FloatPredicate, Opcode, Predicate, Type, Value};

/// The type that holds an element in a standalone function.
pub fn carrier(element: Element) -> Element {
    if element.is_narrow_float() { Element::UInt(8 * element.bytes() as u32) } else { element }
}

/// Arithmetic on all the lanes of one length.
#[derive(Clone, Copy)]
pub struct Lanewise<'a> {
    pub builder: &'a Builder,
    lanes: Option<usize>,
}

impl<'a> Lanewise<'a> {
    pub fn like(builder: &'a Builder, value: Value) -> Self {
        Self { builder, lanes: value.ty().lanes() }
    }

    pub fn ty(self, element: Element) -> Type {
        let scalar = self.builder.context.element(element);
        self.lanes.map_or(scalar, |lanes| scalar.vector(lanes))
    }

    /// These bits in every lane.
    pub fn bits(self, element: Element, bits: u64) -> Value {
        let width = if element == Element::Bool { 1 } else { 8 * element.bytes() as u32 };
        let scalar = self.builder.context.int(width).unsigned(bits);
        self.reinterpret(self.lanes.map_or(scalar, |lanes| Value::vector(&vec![scalar; lanes])), element)
    }

    pub fn reinterpret(self, value: Value, element: Element) -> Value {
        self.builder.cast(Opcode::LLVMBitCast, value, self.ty(element))
    }

    fn word(self, bits: u32) -> Value {
        self.bits(Element::UInt(32), bits.into())
    }

    /// `value op constant`, on 32-bit integers.
    fn with(self, value: Value, opcode: Opcode, constant: u32) -> Value {
        self.builder.binary(opcode, value, self.word(constant))
    }

    fn is_below(self, value: Value, constant: u32) -> Value {
        self.builder.compare(Predicate::LLVMIntSLT, value, self.word(constant))
    }

    /// `value op constant`, on 32-bit integers that are the bits of floats.
    fn with_float(self, value: Value, opcode: Opcode, constant: u32) -> Value {
        let [a, b] = [value, self.word(constant)].map(|bits| self.reinterpret(bits, Element::F32));
        self.reinterpret(self.builder.binary(opcode, a, b), Element::UInt(32))
    }

    fn widen(self, value: Value, from: Element) -> Value {
        use Opcode::{LLVMAdd, LLVMAnd, LLVMFSub, LLVMOr, LLVMShl};
        let bits = self.builder.resize(value, self.ty(Element::UInt(32)));
        let Some(format) = from.minifloat() else {
            return self.reinterpret(self.with(bits, LLVMShl, 16), Element::F32);
        };
        let (shift, least_normal) = (23 - format.fraction_bits, (128 - format.bias) << 23);
        let magnitude = self.with(self.with(bits, LLVMAnd, format.sign() - 1), LLVMShl, shift);
        let normal = self.with(magnitude, LLVMAdd, (127 - format.bias) << 23);
        let special = self.with(magnitude, LLVMOr, 0xff << 23);
        // A subnormal is read with a leading one, which is then subtracted.
        let subnormal = self.with_float(self.with(magnitude, LLVMAdd, least_normal), LLVMFSub, least_normal);
        let large = self.builder.select(self.is_below(magnitude, format.overflow << shift), normal, special);
        let unsigned = self.builder.select(self.is_below(magnitude, 1 << 23), subnormal, large);
        let sign = self.with(self.with(bits, LLVMAnd, format.sign()), LLVMShl, format.sign().leading_zeros());
        self.reinterpret(self.builder.binary(LLVMOr, unsigned, sign), Element::F32)
    }

    /// Rounds f32 to nearest, ties to even.
    fn narrow(self, value: Value, to: Element) -> Value {
        use Opcode::{LLVMAdd, LLVMAnd, LLVMFAdd, LLVMLShr, LLVMOr, LLVMSub};
        let (builder, bits) = (self.builder, self.reinterpret(value, Element::UInt(32)));
        let magnitude = self.with(bits, LLVMAnd, 0x7fff_ffff);
        let rounded = |dropped: u32| {
            let odd = self.with(self.with(magnitude, LLVMLShr, dropped), LLVMAnd, 1);
            self.with(
                builder.binary(LLVMAdd, self.with(magnitude, LLVMAdd, (1 << (dropped - 1)) - 1), odd),
                LLVMLShr,
                dropped,
            )
        };
        let (number, nan) = to.minifloat().map_or_else(
            || (rounded(16), 0x7fc0),
            |Minifloat { fraction_bits, bias, overflow, nan }| {
                // Adding this leaves a subnormal's bits at the end of the fraction, rounded by the hardware.
                let shifter = (151 - bias - fraction_bits) << 23;
                let subnormal = self.with(self.with_float(magnitude, LLVMFAdd, shifter), LLVMSub, shifter);
                let normal = self.with(rounded(23 - fraction_bits), LLVMSub, (127 - bias) << fraction_bits);
                let finite = builder.select(self.is_below(magnitude, (128 - bias) << 23), subnormal, normal);
                (builder.select(self.is_below(finite, overflow), finite, self.word(overflow)), nan)
            },
        );
        let width = 8 * to.bytes() as u32;
        let unsigned = builder.select(self.is_below(magnitude, 0x7f80_0001), number, self.word(nan));
        let sign = self.with(self.with(bits, LLVMLShr, 32 - width), LLVMAnd, 1 << (width - 1));
        builder.resize(builder.binary(LLVMOr, unsigned, sign), self.ty(Element::UInt(width)))
    }

    /// Rounds f64 towards zero and sets the last bit if that lost anything, so that rounding again is exact.
    fn round_to_odd(self, value: Value) -> Value {
        let builder = self.builder;
        let nearest = builder.cast(Opcode::LLVMFPTrunc, value, self.ty(Element::F32));
        let back = builder.cast(Opcode::LLVMFPExt, nearest, value.ty());
        let [exact, rounded] =
            [value, back].map(|value| builder.intrinsic("llvm.fabs", value.ty(), &[value]));
        let [grew, differs] = [FloatPredicate::LLVMRealOGT, FloatPredicate::LLVMRealONE].map(|predicate| {
            builder.resize(builder.compare_floats(predicate, rounded, exact), self.ty(Element::UInt(32)))
        });
        let truncated = builder.binary(Opcode::LLVMSub, self.reinterpret(nearest, Element::UInt(32)), grew);
        self.reinterpret(builder.binary(Opcode::LLVMOr, truncated, differs), Element::F32)
    }
}

/// What [`matforge_ir::Op::Convert`] does to a scalar or a vector, in a standalone function.
pub fn convert(builder: &Builder, value: Value, from: Element, to: Element) -> Value {
    use Element::{Bool, F32, F64, Int};
    let lanewise = Lanewise::like(builder, value);
    let result = lanewise.ty(carrier(to));
    match (from, to) {
        _ if from == to => value,
        _ if from.is_narrow_float() => convert(builder, lanewise.widen(value, from), F32, to),
        (F32, _) if to.is_narrow_float() => lanewise.narrow(value, to),
        (F64, _) if to.is_narrow_float() => lanewise.narrow(lanewise.round_to_odd(value), to),
        _ if to.is_narrow_float() => {
            let through = if from.bytes() <= 2 { F32 } else { F64 };
            convert(builder, convert(builder, value, from, through), through, to)
        }
        (F32 | F64, Bool) => builder.compare_floats(FloatPredicate::LLVMRealUNE, value, value.ty().zero()),
        (_, Bool) => builder.compare(Predicate::LLVMIntNE, value, value.ty().zero()),
        (F32, F64) => builder.cast(Opcode::LLVMFPExt, value, result),
        (F64, F32) => builder.cast(Opcode::LLVMFPTrunc, value, result),
        (F32 | F64, Int(_)) => builder.intrinsic("llvm.fptosi.sat", result, &[value]),
        (F32 | F64, _) => builder.intrinsic("llvm.fptoui.sat", result, &[value]),
        (Int(_), F32 | F64) => builder.cast(Opcode::LLVMSIToFP, value, result),
        (_, F32 | F64) => builder.cast(Opcode::LLVMUIToFP, value, result),
        (Int(_), _) if to.bytes() > from.bytes() => builder.cast(Opcode::LLVMSExt, value, result),
        _ => builder.resize(value, result),
    }
}
