//! The syntax tree.

use std::ops::Range;

use matforge_array::{Binary, Unary, Value};
use matforge_ir::{Order, Structure};

/// A range of bytes of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

/// A name or a number, and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Word<'s> {
    pub text: &'s str,
    pub span: Span,
}

pub struct Definition<'s> {
    pub name: Word<'s>,
    pub inputs: Vec<Declaration<'s>>,
    pub results: Vec<Declaration<'s>>,
    pub statements: Vec<Statement<'s>>,
}

pub struct Declaration<'s> {
    pub name: Word<'s>,
    pub element: Word<'s>,
    pub sizes: Vec<Size<'s>>,
    pub order: Order,
    pub strided: Option<Span>,
    pub structure: Option<Structure>,
    pub span: Span,
}

pub enum Size<'s> {
    Fixed(usize),
    Named(Word<'s>),
    /// Such as `N - 1`.
    Formula(Parts<'s>),
}

pub enum Statement<'s> {
    Assignment(Assignment<'s>),
    For(For<'s>),
}

pub struct Assignment<'s> {
    pub targets: Vec<Target<'s>>,
    /// That of `+=` and its like.
    pub operator: Option<(Infix, Span)>,
    pub value: Parts<'s>,
}

/// A name, and any subscripts after it.
pub struct Target<'s> {
    pub name: Word<'s>,
    pub keys: Vec<Parts<'s>>,
    pub span: Span,
}

pub struct For<'s> {
    pub variable: Word<'s>,
    /// The arguments of `range`.
    pub bounds: Vec<Parts<'s>>,
    pub is_reversed: bool,
    /// All before the body.
    pub span: Span,
    pub body: Vec<Statement<'s>>,
}

impl<'s> Statement<'s> {
    /// Some statements and all within them.
    pub fn all(statements: &[Self]) -> impl Iterator<Item = &Self> {
        let mut pending = vec![statements.iter()];
        std::iter::from_fn(move || {
            loop {
                match pending.last_mut()?.next() {
                    None => _ = pending.pop(),
                    Some(statement) => {
                        if let Self::For(own) = statement {
                            pending.push(own.body.iter());
                        }
                        return Some(statement);
                    }
                }
            }
        })
    }

    /// The names that it gives a value, leaving out any body.
    pub fn assigned(&self) -> Vec<Word<'s>> {
        match self {
            Self::Assignment(own) => own.targets.iter().map(|target| target.name).collect(),
            Self::For(own) => vec![own.variable],
        }
    }

    /// Its expressions, leaving out any body.
    pub fn expressions(&self) -> Vec<&Expression<'s>> {
        match self {
            Self::Assignment(own) => {
                own.targets.iter().flat_map(|target| &target.keys).chain([&own.value]).flatten().collect()
            }
            Self::For(own) => own.bounds.iter().flatten().collect(),
        }
    }
}

/// The parts of an expression, operands before users, so that nothing recurses over a long sum.
pub type Parts<'s> = Vec<Expression<'s>>;

/// A position in [`Parts`].
pub type ExpressionId = usize;

pub struct Expression<'s> {
    pub form: Form<'s>,
    pub span: Span,
}

pub enum Form<'s> {
    Literal(Value),
    /// Such as `2j`.
    Imaginary(f64),
    Text(&'s str),
    Ellipsis,
    Name(Word<'s>),
    Tuple(Vec<ExpressionId>),
    List(Vec<ExpressionId>),
    /// `start:stop:step`
    Range([Option<ExpressionId>; 3]),
    Unary(Unary, ExpressionId),
    /// The span is the operator's.
    Infix(Infix, Span, [ExpressionId; 2]),
    Attribute(ExpressionId, Word<'s>),
    Index(ExpressionId, ExpressionId),
    Call(Call<'s>),
}

#[derive(Clone, Copy)]
pub enum Infix {
    Matmul,
    Elementwise(Binary),
}

pub struct Call<'s> {
    pub name: Word<'s>,
    /// It is written `x.name(…)`, and `x` is the first argument.
    pub is_method: bool,
    pub positional: Vec<ExpressionId>,
    pub keywords: Vec<(Word<'s>, ExpressionId)>,
}
