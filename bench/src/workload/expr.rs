//! Expression trees. The constructors check shapes.

use std::fmt;

use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Scalar,
    /// Rows and columns.
    Matrix(usize, usize),
}

impl Shape {
    /// Rows and columns, where a scalar has one of each.
    pub fn extents(self) -> (usize, usize) {
        match self {
            Self::Scalar => (1, 1),
            Self::Matrix(rows, columns) => (rows, columns),
        }
    }

    pub fn elements(self) -> usize {
        let (rows, columns) = self.extents();
        rows * columns
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => write!(formatter, "a scalar"),
            Self::Matrix(rows, columns) => write!(formatter, "a {rows}x{columns} matrix"),
        }
    }
}

pub struct Expr {
    pub op: Op,
    pub shape: Shape,
}

pub enum Op {
    Variable(usize),
    Transpose(Box<Expr>),
    Product(Box<Expr>, Box<Expr>),
    /// `+` or `-` of equal shapes, or `*` with a scalar on the left.
    Elementwise(char, Box<Expr>, Box<Expr>),
}

impl Expr {
    pub fn transposed(self) -> Result<Self> {
        let Shape::Matrix(rows, columns) = self.shape else { bail!("cannot transpose a scalar") };
        Ok(Self { op: Op::Transpose(self.into()), shape: Shape::Matrix(columns, rows) })
    }

    pub fn product(self, right: Self) -> Result<Self> {
        match (self.shape, right.shape) {
            (Shape::Matrix(rows, depth), Shape::Matrix(right_rows, columns)) if depth == right_rows => {
                Ok(Self { op: Op::Product(self.into(), right.into()), shape: Shape::Matrix(rows, columns) })
            }
            (left, right) => bail!("cannot apply `@` to {left} and {right}"),
        }
    }

    pub fn elementwise(self, operator: char, right: Self) -> Result<Self> {
        let scales = operator == '*';
        let (left, right) = if scales && self.shape != Shape::Scalar { (right, self) } else { (self, right) };
        let fits = left.shape == if scales { Shape::Scalar } else { right.shape };
        ensure!(fits, "cannot apply `{operator}` to {} and {}", left.shape, right.shape);
        Ok(Self { shape: right.shape, op: Op::Elementwise(operator, left.into(), right.into()) })
    }

    /// The same value, with `(A @ B) @ C` turned into `A @ (B @ C)` wherever that is less work.
    pub fn in_cheaper_order(&self) -> Self {
        let reordered = |operand: &Self| Box::new(operand.in_cheaper_order());
        let op = match &self.op {
            Op::Variable(index) => Op::Variable(*index),
            Op::Transpose(operand) => Op::Transpose(reordered(operand)),
            Op::Elementwise(operator, left, right) => {
                Op::Elementwise(*operator, reordered(left), reordered(right))
            }
            Op::Product(left, c) => match &left.op {
                Op::Product(a, b)
                    if let ((m, k), (l, n)) = (a.shape.extents(), c.shape.extents())
                        && k * n * (l + m) < m * l * (k + n) =>
                {
                    let right =
                        Self { op: Op::Product(reordered(b), reordered(c)), shape: Shape::Matrix(k, n) };
                    return Self { op: Op::Product(reordered(a), right.into()), shape: self.shape }
                        .in_cheaper_order();
                }
                _ => Op::Product(reordered(left), reordered(c)),
            },
        };
        Self { op, shape: self.shape }
    }

    /// The elements of the biggest value in the tree.
    pub fn largest_value(&self) -> usize {
        self.shape.elements().max(match &self.op {
            Op::Variable(_) => 0,
            Op::Transpose(operand) => operand.largest_value(),
            Op::Product(left, right) | Op::Elementwise(_, left, right) => {
                left.largest_value().max(right.largest_value())
            }
        })
    }
}
