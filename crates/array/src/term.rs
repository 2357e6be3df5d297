//! Rust's operators on values, for operations that are defined by a formula in others.

use std::cell::{OnceCell, RefCell};
use std::{mem, ops};

use matforge_ir::{Element, Math};

use crate::{Binary, Builder, Error, Result, Unary, Value};

/// A builder, and the first operation that it refused.
pub(crate) struct Workspace {
    builder: RefCell<Builder>,
    error: OnceCell<Error>,
}

/// A value within [`Builder::formula`].
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    workspace: &'a Workspace,
    pub value: Value,
}

impl From<Term<'_>> for Value {
    fn from(term: Term) -> Self {
        term.value
    }
}

impl Builder {
    /// What `formula` makes of `values`.
    pub(crate) fn formula<const N: usize>(
        &mut self,
        values: [Value; N],
        formula: impl for<'a> FnOnce([Term<'a>; N]) -> Term<'a>,
    ) -> Result<Value> {
        let workspace =
            Workspace { builder: mem::replace(self, Self::new(true)).into(), error: OnceCell::new() };
        let value = formula(values.map(|value| Term { workspace: &workspace, value })).value;
        *self = workspace.builder.into_inner();
        workspace.error.into_inner().map_or(Ok(value), Err)
    }
}

impl Term<'_> {
    /// Any operation of the builder. It does nothing once there is an error.
    pub fn then(self, operation: impl FnOnce(&mut Builder, Value) -> Result<Value>) -> Self {
        let Workspace { builder, error } = self.workspace;
        if error.get().is_some() {
            return self;
        }
        let value = operation(&mut builder.borrow_mut(), self.value).unwrap_or_else(|refusal| {
            error.get_or_init(|| refusal);
            self.value
        });
        Self { value, ..self }
    }

    pub fn unary(self, operation: Unary) -> Self {
        self.then(|builder, value| builder.unary(operation, value))
    }

    pub fn binary(self, operation: Binary, other: impl Into<Value>) -> Self {
        self.then(|builder, value| builder.binary(operation, value, other.into()))
    }

    pub fn math(self, function: Math) -> Self {
        self.unary(Unary::Math(function))
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.binary(Binary::CopySign, sign)
    }

    pub fn equals(self, other: impl Into<Value>) -> Self {
        self.binary(Binary::Equal, other)
    }

    pub fn below(self, other: impl Into<Value>) -> Self {
        self.binary(Binary::Less, other)
    }

    pub fn above(self, other: impl Into<Value>) -> Self {
        self.binary(Binary::Greater, other)
    }

    pub fn select(self, then: impl Into<Value>, otherwise: impl Into<Value>) -> Self {
        self.then(|builder, value| builder.select(value, then.into(), otherwise.into()))
    }

    pub fn astype(self, element: Element) -> Self {
        self.then(|builder, value| builder.astype(value, element))
    }

    /// The real and the imaginary part.
    pub fn parts(self) -> [Self; 2] {
        [Unary::Real, Unary::Imaginary].map(|part| self.unary(part))
    }

    /// The complex number that has this real part.
    pub fn with_imaginary(self, imaginary: impl Into<Value>) -> Self {
        self.then(|builder, value| builder.complex(value, imaginary.into()))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        impl<T: Into<Value>> ops::$trait<T> for Term<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$operation, other)
            }
        }

        impl<'a> ops::$trait<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, other: Term<'a>) -> Term<'a> {
                Term { value: self.into(), ..other }.binary(Binary::$operation, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
