//! A stage: one buffer computed from others, in one pass.

use matforge_ir::{Element, Extent, Freedom, Op, Order};

/// What is computed, with no word on how. `R` is how it refers to an operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr<R = Read> {
    /// An element of a buffer.
    Read(R),
    /// An elementwise operation, and the type of its result.
    Apply(Op, Element, Vec<Expr<R>>),
    /// A sum of products.
    Sum(Box<Sum<R>>),
}

/// An element of a buffer, chosen by the axes of the stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    /// The buffer.
    pub buffer: usize,
    /// The axis of the stage that indexes each axis of the buffer.
    pub axes: Vec<usize>,
    /// The buffer is dense in this order, and is read as if its shape were that of `axes`.
    pub reshape: Option<Order>,
}

/// `seed ± Σ factors[0] * factors[1]`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sum<R = Read> {
    /// The axes that are summed, outermost first.
    pub axes: Vec<usize>,
    /// What is multiplied. They hold no sums.
    pub factors: [Expr<R>; 2],
    /// What the sum starts from.
    pub seed: Option<Expr<R>>,
    /// The products are subtracted.
    pub is_negated: bool,
    /// The type of the sum.
    pub element: Element,
    /// How it may be rounded.
    pub freedom: Freedom,
}

impl<R> Expr<R> {
    /// The expression and all within it.
    pub fn parts(&self) -> Vec<&Self> {
        let mut parts = vec![self];
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            match part {
                Self::Read(_) => {}
                Self::Apply(_, _, operands) => parts.extend(operands),
                Self::Sum(sum) => parts.extend(sum.factors.iter().chain(&sum.seed)),
            }
            next += 1;
        }
        parts
    }

    /// Every read in the expression.
    pub fn reads(&self) -> impl Iterator<Item = &R> {
        self.parts()
            .into_iter()
            .filter_map(|part| if let Self::Read(read) = part { Some(read) } else { None })
    }

    /// Every sum in the expression.
    pub fn sums(&self) -> impl Iterator<Item = &Sum<R>> {
        self.parts()
            .into_iter()
            .filter_map(|part| if let Self::Sum(sum) = part { Some(&**sum) } else { None })
    }

    /// The same expression with each read replaced.
    pub fn map<S>(&self, replace: &mut impl FnMut(&R) -> S) -> Expr<S> {
        match self {
            Self::Read(read) => Expr::Read(replace(read)),
            Self::Apply(op, element, operands) => Expr::Apply(
                op.clone(),
                *element,
                operands.iter().map(|operand| operand.map(replace)).collect(),
            ),
            Self::Sum(sum) => Expr::Sum(Box::new(Sum {
                axes: sum.axes.clone(),
                factors: [sum.factors[0].map(replace), sum.factors[1].map(replace)],
                seed: sum.seed.as_ref().map(|seed| seed.map(replace)),
                is_negated: sum.is_negated,
                element: sum.element,
                freedom: sum.freedom,
            })),
        }
    }
}

impl Expr {
    /// Whether the value changes along an axis of the stage.
    pub fn depends_on(&self, axis: Option<usize>) -> bool {
        axis.is_some_and(|axis| self.reads().any(|read| read.axes.contains(&axis)))
    }
}

/// One buffer, computed from others in one pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// The buffer that is written.
    pub output: usize,
    /// The number of axes of that buffer.
    pub rank: usize,
    /// The extent of each axis: those of the output, then those that are summed.
    pub extents: Vec<Extent>,
    /// The value of each element.
    pub value: Expr,
    /// Spare lanes must repeat real elements, since an operation on others could trap or raise a flag.
    pub needs_real_lanes: bool,
}

impl Stage {
    /// Copies one buffer to another of the same shape.
    pub fn copy(from: usize, to: usize, shape: &[Extent]) -> Self {
        let value = Expr::Read(Read { buffer: from, axes: (0..shape.len()).collect(), reshape: None });
        Self { output: to, rank: shape.len(), extents: shape.to_vec(), value, needs_real_lanes: false }
    }

    /// The extent of an axis, or what it is taken to be if it is known only at run time. No axis has extent 1.
    pub fn expected_extent(&self, axis: Option<usize>) -> usize {
        axis.map_or(1, |axis| self.extents[axis].expected())
    }
}
