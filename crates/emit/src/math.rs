//! `exp` and `tanh` of f32 and f64, on whole vectors and with no library.
//!
//! They use only operations that round the same way on every CPU, so their results are the same everywhere.

use std::f64::consts::{LN_2, LOG2_E};

use matforge_ir::{Element, Scalar};
use matforge_llvm::{Builder, FloatPredicate, Opcode, Value};

use crate::convert::Lanewise;

/// `ln 2` less [`LN_2`].
const LN_2_ERROR: f64 = 2.319_046_813_846_299_6e-17;

struct Floats<'a> {
    lanewise: Lanewise<'a>,
    builder: &'a Builder,
    element: Element,
    integer: Element,
    fraction_bits: u32,
    exponent_bias: u64,
}

impl<'a> Floats<'a> {
    fn like(builder: &'a Builder, value: Value, element: Element) -> Self {
        let (bits, fraction_bits, exponent_bias) =
            if element == Element::F32 { (32, 23, 127) } else { (64, 52, 1023) };
        Self {
            lanewise: Lanewise::like(builder, value),
            builder,
            element,
            integer: Element::Int(bits),
            fraction_bits,
            exponent_bias,
        }
    }

    fn constant(&self, value: f64) -> Value {
        self.lanewise.bits(self.element, Scalar::Float(value).to_bits(self.element))
    }

    fn add(&self, a: Value, b: Value) -> Value {
        self.builder.binary(Opcode::LLVMFAdd, a, b)
    }

    fn mul(&self, a: Value, b: Value) -> Value {
        self.builder.binary(Opcode::LLVMFMul, a, b)
    }

    /// `value`, or `limit` if it lies beyond. NaN stays.
    fn clamp(&self, value: Value, beyond: FloatPredicate, limit: f64) -> Value {
        let limit = self.constant(limit);
        self.builder.select(self.builder.compare_floats(beyond, value, limit), limit, value)
    }

    /// A number whose last bits are the integer nearest to `value`, and that integer.
    fn round(&self, value: Value) -> (Value, Value) {
        let shift = 1.5 * f64::from(self.fraction_bits).exp2();
        let shifted = self.add(value, self.constant(shift));
        (shifted, self.add(shifted, self.constant(-shift)))
    }

    /// Two to the power of what [`Floats::round`] left in `shifted`.
    fn power_of_two(&self, shifted: Value) -> Value {
        let with = |value, opcode, constant| {
            self.builder.binary(opcode, value, self.lanewise.bits(self.integer, constant))
        };
        let biased =
            with(self.lanewise.reinterpret(shifted, self.integer), Opcode::LLVMAdd, self.exponent_bias);
        self.lanewise.reinterpret(with(biased, Opcode::LLVMShl, self.fraction_bits.into()), self.element)
    }

    /// Splits `x` into `n ln 2 + r`. Returns `n` as [`Floats::round`] does, and `exp(r) - 1`.
    fn reduce(&self, x: Value) -> ((Value, Value), Value) {
        let (shifted, n) = self.round(self.mul(x, self.constant(LOG2_E)));
        // The leading part of ln 2 is short enough for its product with n to be exact.
        let scale = f64::from(self.fraction_bits - 12).exp2();
        let leading = (LN_2 * scale).floor() / scale;
        let r = [leading, LN_2 - leading + LN_2_ERROR]
            .iter()
            .fold(x, |r, part| self.add(r, self.mul(n, self.constant(-part))));
        // Taylor's series, to the first term that is too small to matter for |r| <= ln 2 / 2.
        let degree = if self.element == Element::F32 { 7 } else { 13 };
        let coefficient = |power: u32| self.constant(1.0 / (1..=power).map(f64::from).product::<f64>());
        let higher = (2..degree)
            .rev()
            .fold(coefficient(degree), |sum, power| self.add(self.mul(sum, r), coefficient(power)));
        ((shifted, n), self.add(r, self.mul(self.mul(r, r), higher)))
    }
}

/// Within 2 units in the last place.
pub fn exp(builder: &Builder, x: Value, element: Element) -> Value {
    let floats = Floats::like(builder, x, element);
    // Beyond this the result is 0 or infinite.
    let limit = (floats.exponent_bias + u64::from(floats.fraction_bits) + 3) as f64 * LN_2;
    let x = floats.clamp(
        floats.clamp(x, FloatPredicate::LLVMRealOGT, limit),
        FloatPredicate::LLVMRealOLT,
        -limit,
    );
    let ((_, n), less_one) = floats.reduce(x);
    // 2^n may not be a float even where the result is, so it is applied in two halves.
    let (first, half) = floats.round(floats.mul(n, floats.constant(0.5)));
    let (second, _) = floats.round(builder.binary(Opcode::LLVMFSub, n, half));
    [first, second].iter().fold(floats.add(less_one, floats.constant(1.0)), |result, &part| {
        floats.mul(result, floats.power_of_two(part))
    })
}

/// Within 4 units in the last place.
pub fn tanh(builder: &Builder, x: Value, element: Element) -> Value {
    let floats = Floats::like(builder, x, element);
    // tanh 20 rounds to 1.
    let magnitude =
        floats.clamp(builder.intrinsic("llvm.fabs", x.ty(), &[x]), FloatPredicate::LLVMRealOGT, 20.0);
    let ((shifted, _), less_one) = floats.reduce(floats.add(magnitude, magnitude));
    // exp(2|x|) - 1, with no cancellation near 0.
    let power = floats.power_of_two(shifted);
    let grown = floats.add(floats.mul(power, less_one), floats.add(power, floats.constant(-1.0)));
    let quotient = builder.binary(Opcode::LLVMFDiv, grown, floats.add(grown, floats.constant(2.0)));
    builder.intrinsic("llvm.copysign", x.ty(), &[quotient, x])
}
