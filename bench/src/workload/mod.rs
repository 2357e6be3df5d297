//! The kernels to measure: what they compute, apart from any language or library.

mod expr;
mod flops;
mod parse;
mod reference;
mod suite;

use serde::Deserialize;

pub use self::expr::{Expr, Op, Shape};
pub use self::flops::fewest_flops;
pub use self::reference::evaluate;
pub use self::suite::Suite;

/// From 48x48 up, compilers that unroll a whole product take minutes.
pub const LARGE_ELEMENTS: usize = 48 * 48;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    F32,
    F64,
    I32,
}

impl Element {
    pub fn c_type(self) -> &'static str {
        match self {
            Self::F32 => "float",
            Self::F64 => "double",
            Self::I32 => "int",
        }
    }

    /// Also its name in the .mf language.
    pub fn rust_type(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I32 => "i32",
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }
}

/// A function from matrices and scalars to one matrix. Its variables are numbered: first the inputs,
/// then the definitions.
pub struct Kernel {
    pub name: String,
    pub element: Element,
    pub inputs: Vec<Shape>,
    pub definitions: Vec<Expr>,
    pub result: Expr,
}

impl Kernel {
    /// The definitions, then the result.
    pub fn statements(&self) -> impl Iterator<Item = &Expr> {
        self.definitions.iter().chain([&self.result])
    }

    pub fn is_large(&self) -> bool {
        self.statements().any(|statement| statement.largest_value() >= LARGE_ELEMENTS)
    }

    /// An f64 kernel over `A` (2x3), `B` (3x2), `x` (2x1) and the scalar `k`.
    #[cfg(test)]
    pub fn for_test(body: &str) -> anyhow::Result<Self> {
        let inputs = [
            ("A", Shape::Matrix(2, 3)),
            ("B", Shape::Matrix(3, 2)),
            ("x", Shape::Matrix(2, 1)),
            ("k", Shape::Scalar),
        ];
        parse::parse("test", Element::F64, &inputs, body)
    }
}
