//! Integers in a kernel, with Rust's operators.

use std::ops;

use matforge_llvm::{Builder, Opcode, Predicate, Value};

/// A 32-bit or a 64-bit integer. Where the two meet, the narrower is not negative and is widened.
#[derive(Clone, Copy)]
pub struct Int<'a> {
    pub builder: &'a Builder,
    pub value: Value,
}

/// What an [`Int`] can be combined with.
pub trait Operand<'a> {
    /// Both, in one type.
    fn beside(self, other: Int<'a>) -> [Value; 2];
}

impl<'a> Operand<'a> for usize {
    fn beside(self, other: Int<'a>) -> [Value; 2] {
        [other.value, other.value.ty().unsigned(self as u64)]
    }
}

impl<'a> Operand<'a> for Int<'a> {
    fn beside(self, other: Self) -> [Value; 2] {
        let is_mixed = self.value.ty() != other.value.ty();
        [other, self].map(|int| if is_mixed { int.wide().value } else { int.value })
    }
}

impl<'a> Int<'a> {
    pub fn wide(self) -> Self {
        self.with(self.builder.resize(self.value, self.builder.context.int(64)))
    }

    pub fn narrow(self) -> Self {
        self.with(self.builder.resize(self.value, self.builder.context.int(32)))
    }

    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn constant(self) -> Option<usize> {
        self.value.as_constant().map(|value| value as usize)
    }

    pub fn is_below(self, other: impl Operand<'a>) -> Value {
        let [a, b] = other.beside(self);
        self.builder.compare(Predicate::LLVMIntULT, a, b)
    }

    pub fn min(self, other: impl Operand<'a>) -> Self {
        let [a, b] = other.beside(self);
        self.with(self.builder.select(self.builder.compare(Predicate::LLVMIntULT, a, b), a, b))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $opcode:ident),*) => {$(
        impl<'a, T: Operand<'a>> ops::$name<T> for Int<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let [a, b] = other.beside(self);
                self.with(self.builder.binary(Opcode::$opcode, a, b))
            }
        }
    )*};
}
operators!(
    Add add LLVMAdd, Sub sub LLVMSub, Mul mul LLVMMul, Div div LLVMUDiv, Rem rem LLVMURem, BitXor bitxor LLVMXor
);
