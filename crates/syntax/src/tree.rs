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
}

pub struct Statement<'s> {
    pub targets: Vec<Word<'s>>,
    /// The parts of the right side, operands before users, so that nothing recurses over a long sum.
    pub expressions: Vec<Expression<'s>>,
}

/// A position in [`Statement::expressions`].
pub type ExpressionId = usize;

pub struct Expression<'s> {
    pub form: Form<'s>,
    pub span: Span,
}

pub enum Form<'s> {
    Literal(Value),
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
    Index(ExpressionId, Vec<ExpressionId>),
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
