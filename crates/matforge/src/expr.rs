//! NumPy's operations on the values of a [`Definition`].

use std::{ops, ptr};

use itertools::Itertools;
use matforge_array::{Binary, Builder, Subscript, Unary, Value};
use matforge_runtime::{Extent, Primitive};

use crate::Structure;
use crate::definition::{Definition, Size};

/// An array or a scalar in a function that is being defined.
///
/// Operators are elementwise and broadcast, as in NumPy; [`Expr::matmul`] is `@`. No operation fails by
/// itself: [`Definition::finish`] reports the first mistake.
#[derive(Clone, Copy, Debug)]
pub struct Expr<'a> {
    pub(crate) definition: &'a Definition,
    pub(crate) value: Value,
}

/// An [`Expr`], or a literal that takes the other operand's element type.
pub trait Operand<'a> {
    /// The operand as a value of `definition`.
    fn in_definition(self, definition: &'a Definition) -> Expr<'a>;
}

impl<'a> Operand<'a> for Expr<'a> {
    fn in_definition(self, definition: &'a Definition) -> Self {
        if ptr::eq(self.definition, definition) {
            self
        } else {
            definition.refuse("an operand belongs to another function")
        }
    }
}

macro_rules! unary {
    ($($name:ident),*) => {$(
        #[doc = concat!("`", stringify!($name), "(self)`")]
        pub fn $name(self) -> Self {
            self.definition.call(stringify!($name), &[&self])
        }
    )*};
}

macro_rules! binary {
    ($($name:ident),*) => {$(
        #[doc = concat!("`", stringify!($name), "(self, other)`")]
        pub fn $name(self, other: impl Operand<'a>) -> Self {
            self.definition.call(stringify!($name), &[&self, &other.in_definition(self.definition)])
        }
    )*};
}

macro_rules! reductions {
    ($($name:ident $reduction:ident),*) => {$(
        #[doc = concat!("`", stringify!($name), "(self, axes)`, over all axes for `None`.")]
        pub fn $name(self, axes: Option<&[i64]>) -> Self {
            self.apply(|builder, value| builder.reduce(matforge_array::Reduction::$reduction, value, axes, false))
        }
    )*};
}

impl<'a> Expr<'a> {
    unary!(
        abs, sign, square, sqrt, cbrt, exp, expm1, log, log1p, floor, ceil, rint, isnan, isfinite, conj,
        real, imag
    );
    unary!(sin, cos, tan, arcsin, arccos, arctan, sinh, cosh, tanh, erf, ravel);
    binary!(minimum, maximum, power, floor_divide, hypot, arctan2, cross, kron);
    binary!(equal, not_equal, less, less_equal, greater, greater_equal);
    reductions!(sum Sum, prod Product, mean Mean, min Min, max Max, any Any, all All);

    /// `self @ other`
    pub fn matmul(self, other: Self) -> Self {
        self.combine(other, Builder::matmul)
    }

    /// `dot(self, other)`
    pub fn dot(self, other: Self) -> Self {
        self.combine(other, Builder::dot)
    }

    /// `outer(self, other)`
    pub fn outer(self, other: Self) -> Self {
        self.combine(other, Builder::outer)
    }

    /// `trace(self)`
    pub fn trace(self) -> Self {
        self.apply(|builder, value| builder.trace(value, 0, [0, 1]))
    }

    /// `solve(self, right)`
    pub fn solve(self, right: Self) -> Self {
        self.combine(right, Builder::solve)
    }

    /// `solve_triangular(self, right, lower=…, unit_diagonal=…)`
    pub fn solve_triangular(self, right: Self, lower: bool, unit_diagonal: bool) -> Self {
        self.combine(right, |builder, a, b| builder.solve_triangular(a, b, lower, unit_diagonal))
    }

    /// `cho_solve((self, lower), right)`
    pub fn cho_solve(self, lower: bool, right: Self) -> Self {
        self.combine(right, |builder, factor, b| builder.cho_solve(factor, lower, b))
    }

    /// `inv(self)`
    pub fn inv(self) -> Self {
        self.apply(Builder::inv)
    }

    /// `cholesky(self)`, the lower factor.
    pub fn cholesky(self) -> Self {
        self.apply(|builder, value| builder.cholesky(value, false))
    }

    /// `det(self)`
    pub fn det(self) -> Self {
        self.apply(Builder::det)
    }

    /// `slogdet(self)`: the sign of the determinant, and the logarithm of its size.
    pub fn slogdet(self) -> [Self; 2] {
        [0, 1].map(|part| self.apply(|builder, value| Ok(builder.slogdet(value)?[part])))
    }

    /// The matrices of this structure that part of `self` gives, as a mark on a parameter does.
    pub fn assume(self, structure: Structure) -> Self {
        self.apply(|builder, value| builder.assume(value, structure))
    }

    /// `self.T`, of rank 2 or less.
    pub fn t(self) -> Self {
        self.apply(Builder::t)
    }

    /// `self.mT`, which swaps the last two axes.
    pub fn mt(self) -> Self {
        self.apply(Builder::mt)
    }

    /// `transpose(self, axes)`
    pub fn transpose(self, axes: &[i64]) -> Self {
        self.apply(|builder, value| builder.transpose(value, Some(axes)))
    }

    /// `reshape(self, shape)`
    pub fn reshape(self, shape: impl IntoIterator<Item: Into<Size>>) -> Self {
        let shape: Vec<Option<Extent>> = self.definition.known_extents(shape).into_iter().map(Some).collect();
        self.apply(|builder, value| builder.reshape(value, &shape))
    }

    /// `self[subscripts]`
    pub fn slice(self, subscripts: &[Subscript]) -> Self {
        self.apply(|builder, value| builder.index(value, subscripts))
    }

    /// `self.astype(T)`
    pub fn astype<T: Primitive>(self) -> Self {
        self.apply(|builder, value| builder.astype(value, T::ELEMENT))
    }

    /// `where(self, then, otherwise)`
    pub fn select(self, then: impl Operand<'a>, otherwise: impl Operand<'a>) -> Self {
        let [then, otherwise] =
            [then.in_definition(self.definition), otherwise.in_definition(self.definition)];
        self.apply(|builder, value| builder.select(value, then.value, otherwise.value))
    }

    fn binary(self, operation: Binary, other: impl Operand<'a>) -> Self {
        self.combine(other, |builder, left, right| builder.binary(operation, left, right))
    }

    pub(crate) fn apply(
        self,
        operation: impl FnOnce(&mut Builder, Value) -> matforge_array::Result<Value>,
    ) -> Self {
        self.definition.build(|builder| operation(builder, self.value))
    }

    fn combine(
        self,
        other: impl Operand<'a>,
        operation: impl FnOnce(&mut Builder, Value, Value) -> matforge_array::Result<Value>,
    ) -> Self {
        let other = other.in_definition(self.definition);
        self.apply(|builder, value| operation(builder, value, other.value))
    }
}

impl Definition {
    /// `einsum(subscripts, operands...)`
    pub fn einsum<'a>(&'a self, subscripts: &str, operands: &[Expr<'a>]) -> Expr<'a> {
        let operands = self.values(operands);
        self.build(|builder| builder.einsum(subscripts, &operands))
    }

    /// `concatenate(parts, axis)`
    pub fn concatenate<'a>(&'a self, parts: &[Expr<'a>], axis: i64) -> Expr<'a> {
        let parts = self.values(parts);
        self.build(|builder| builder.concatenate(&parts, axis))
    }

    /// `eye(size)`, which takes the element type of the operand that it meets.
    pub fn eye(&self, size: impl Into<Size>) -> Expr<'_> {
        let size = self.known_extents([size])[0];
        self.build(|builder| builder.eye(size, size, 0))
    }

    /// `full(shape, value)`. Made of a literal, it takes the element type of the operand that it meets.
    pub fn full<'a>(
        &'a self,
        shape: impl IntoIterator<Item: Into<Size>>,
        value: impl Operand<'a>,
    ) -> Expr<'a> {
        let (shape, value) = (self.known_extents(shape), value.in_definition(self));
        self.build(|builder| builder.full(&shape, value.value))
    }

    pub(crate) fn values<'a>(&'a self, operands: &[Expr<'a>]) -> Vec<Value> {
        operands.iter().map(|operand| operand.in_definition(self).value).collect_vec()
    }
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(|builder, value| builder.unary(Unary::Neg, value))
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(|builder, value| builder.unary(Unary::Not, value))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Expr<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$operation, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Rem rem Mod, Shl shl ShiftLeft, Shr shr ShiftRight);

macro_rules! literal {
    ($literal:ty: $($trait:ident $method:ident),*) => {
        impl<'a> Operand<'a> for $literal {
            fn in_definition(self, definition: &'a Definition) -> Expr<'a> {
                Expr { definition, value: self.into() }
            }
        }

        $(impl<'a> ops::$trait<Expr<'a>> for $literal {
            type Output = Expr<'a>;

            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                self.in_definition(other.definition).$method(other)
            }
        })*
    };
}

literal!(f64: Add add, Sub sub, Mul mul, Div div);
literal!(i64: Add add, Sub sub, Mul mul, Div div);
literal!(bool:);
