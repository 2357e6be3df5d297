//! LLVM values with Rust's operators, in which longer sequences of instructions can be written as formulas.

use std::{array, ops};

use matforge_ir::{Comparison, Element, Op, Scalar};
use matforge_llvm::{Builder, Opcode, Predicate, Value};

use crate::arithmetic::{apply, compute};
use crate::convert::Lanewise;

/// A scalar or a vector of truth values, integers, f32 or f64.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub builder: &'a Builder,
    pub value: Value,
    pub element: Element,
}

/// A [`Number`], or a constant that takes the type of the one that it meets.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Number<'a>) -> Number<'a>;
}

impl<'a> Operand<'a> for Number<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Number<'a>) -> Number<'a> {
        other.like(self)
    }
}

impl<'a> Number<'a> {
    /// A constant of the same type.
    pub fn like(self, value: f64) -> Self {
        self.with_bits(Scalar::Float(value).to_bits(self.element))
    }

    /// The same, from its bits.
    pub fn with_bits(self, bits: u64) -> Self {
        Self { value: Lanewise::like(self.builder, self.value).bits(self.element, bits), ..self }
    }

    pub fn width(self) -> u32 {
        8 * self.element.bytes() as u32
    }

    /// The first for f32, the second for f64.
    pub fn by_precision<T>(self, single: T, double: T) -> T {
        if self.element == Element::F32 { single } else { double }
    }

    pub fn fraction_bits(self) -> u32 {
        self.by_precision(23, 52)
    }

    pub fn exponent_bias(self) -> u32 {
        self.by_precision(127, 1023)
    }

    fn unary(self, op: Op, element: Element) -> Self {
        Self { value: apply(self.builder, &op, self.element, element, &[self.value]), element, ..self }
    }

    pub fn binary(self, op: Op, other: impl Operand<'a>) -> Self {
        let value = compute(self.builder, &op, self.element, &[self.value, other.beside(self).value]);
        Self { value, element: if let Op::Compare(_) = op { Element::Bool } else { self.element }, ..self }
    }

    pub fn convert(self, element: Element) -> Self {
        self.unary(Op::Convert, element)
    }

    pub fn bitcast(self, element: Element) -> Self {
        self.unary(Op::Bitcast, element)
    }

    /// The bits of a float.
    pub fn bits(self) -> Self {
        self.bitcast(Element::UInt(self.width()))
    }

    /// A float with only these of its bits.
    pub fn masked(self, mask: u64) -> Self {
        let bits = self.bits();
        (bits & bits.with_bits(mask & (u64::MAX >> (64 - self.width())))).bitcast(self.element)
    }

    pub fn abs(self) -> Self {
        self.unary(Op::Abs, self.element)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Op::Sqrt, self.element)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.binary(Op::CopySign, sign)
    }

    pub fn equals(self, other: impl Operand<'a>) -> Self {
        self.binary(Op::Compare(Comparison::Equal), other)
    }

    pub fn differs(self, other: impl Operand<'a>) -> Self {
        self.binary(Op::Compare(Comparison::NotEqual), other)
    }

    pub fn below(self, other: impl Operand<'a>) -> Self {
        self.binary(Op::Compare(Comparison::Less), other)
    }

    pub fn above(self, other: impl Operand<'a>) -> Self {
        other.beside(self).below(self)
    }

    pub fn is_nan(self) -> Self {
        self.differs(self)
    }

    pub fn is_finite(self) -> Self {
        self.abs().below(f64::INFINITY)
    }

    /// Whether a float's sign bit is set.
    pub fn has_sign(self) -> Self {
        self.bitcast(Element::Int(self.width())).below(0.0)
    }

    /// `then` in the lanes where this truth value holds.
    pub fn select(self, then: impl Operand<'a>, otherwise: Self) -> Self {
        Self {
            value: self.builder.select(self.value, then.beside(otherwise).value, otherwise.value),
            ..otherwise
        }
    }

    /// The lesser. NaN stays.
    pub fn at_most(self, limit: impl Operand<'a>) -> Self {
        self.above(limit).select(limit, self)
    }

    /// The greater. NaN stays.
    pub fn at_least(self, limit: impl Operand<'a>) -> Self {
        self.below(limit).select(limit, self)
    }

    /// Whether a truth value holds in some lane. A spare lane may be poison, on which nothing may branch.
    fn any(self) -> Value {
        let (builder, truth) = (self.builder, self.builder.freeze(self.value));
        let Some(lanes) = truth.ty().lanes() else { return truth };
        let mask = builder.cast(Opcode::LLVMBitCast, truth, builder.context.int(lanes as u32));
        builder.compare(Predicate::LLVMIntNE, mask, mask.ty().zero())
    }

    /// The same, with some fixed value in each lane that is poison.
    pub fn frozen(self) -> Self {
        Self { value: self.builder.freeze(self.value), ..self }
    }

    /// Applies `step` to `state` for as long as some lane of this condition holds. `step` gives the next
    /// state and condition, and also runs on the lanes that are done.
    pub fn repeat<const N: usize>(
        self,
        state: [Self; N],
        step: impl FnOnce([Self; N]) -> ([Self; N], Self),
    ) -> [Self; N] {
        let builder = self.builder;
        let (before, [body, exit]) = (builder.block(), [(); 2].map(|()| builder.function().add_block()));
        builder.branch(self.any(), body, exit);
        builder.move_to(body);
        let phi = |start: Self| {
            let value = builder.phi(start.value.ty());
            value.add_incoming(start.value, before);
            Self { value, ..start }
        };
        let current = state.map(phi);
        let (next, condition) = step(current);
        let latch = builder.block();
        builder.close_loop(condition.any(), body, exit);
        builder.move_to(exit);
        array::from_fn(|index| {
            let last = phi(state[index]);
            [current[index], last].iter().for_each(|phi| phi.value.add_incoming(next[index].value, latch));
            last
        })
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Number<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Op::$op, other)
            }
        }

        impl<'a> ops::$trait<Number<'a>> for f64 {
            type Output = Number<'a>;

            fn $method(self, other: Number<'a>) -> Number<'a> {
                other.like(self).binary(Op::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Shl shl ShiftLeft, Shr shr ShiftRight);

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Op::Neg, self.element)
    }
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ 1.0
    }
}
