//! Conversions between element types, with no call into any library.
//!
//! f16 and bf16 values are 16-bit integers here. LLVM's own types for them would call compiler-rt.

use matforge_ir::Element;
use matforge_llvm::{Builder, FloatPredicate, Opcode, Predicate, Type, Value};

/// The type that holds an element in a standalone function.
pub fn carrier(element: Element) -> Element {
    if matches!(element, Element::F16 | Element::BF16) { Element::UInt(16) } else { element }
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
        if from == Element::BF16 {
            return self.reinterpret(self.with(bits, LLVMShl, 16), Element::F32);
        }
        let magnitude = self.with(self.with(bits, LLVMAnd, 0x7fff), LLVMShl, 13);
        let normal = self.with(magnitude, LLVMAdd, (127 - 15) << 23);
        let special = self.with(magnitude, LLVMOr, 0xff << 23);
        // A subnormal is read with a leading one, which is then subtracted.
        let subnormal =
            self.with_float(self.with(magnitude, LLVMAdd, (127 - 14) << 23), LLVMFSub, (127 - 14) << 23);
        let large = self.builder.select(self.is_below(magnitude, 0x1f << 23), normal, special);
        let unsigned = self.builder.select(self.is_below(magnitude, 1 << 23), subnormal, large);
        let sign = self.with(self.with(bits, LLVMAnd, 0x8000), LLVMShl, 16);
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
        let (number, nan) = if to == Element::BF16 {
            (rounded(16), 0x7fc0)
        } else {
            // Adding 0.5 leaves a subnormal's bits at the end of the fraction, rounded by the hardware.
            let subnormal = self.with(self.with_float(magnitude, LLVMFAdd, 126 << 23), LLVMSub, 126 << 23);
            let normal = self.with(rounded(13), LLVMSub, (127 - 15) << 10);
            let finite = builder.select(self.is_below(magnitude, (127 - 14) << 23), subnormal, normal);
            (builder.select(self.is_below(magnitude, (127 + 16) << 23), finite, self.word(0x7c00)), 0x7e00)
        };
        let unsigned = builder.select(self.is_below(magnitude, 0x7f80_0001), number, self.word(nan));
        let sign = self.with(self.with(bits, LLVMLShr, 16), LLVMAnd, 0x8000);
        builder.resize(builder.binary(LLVMOr, unsigned, sign), self.ty(Element::UInt(16)))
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
    use Element::{BF16, Bool, F16, F32, F64, Int};
    let lanewise = Lanewise::like(builder, value);
    let result = lanewise.ty(carrier(to));
    match (from, to) {
        _ if from == to => value,
        (F16 | BF16, _) => convert(builder, lanewise.widen(value, from), F32, to),
        (F32, F16 | BF16) => lanewise.narrow(value, to),
        (F64, F16 | BF16) => lanewise.narrow(lanewise.round_to_odd(value), to),
        (_, F16 | BF16) => {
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
