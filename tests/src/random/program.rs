//! The syntax tree of a random function, with the memory and the integers that it is called with.

use super::element::Element;

/// The number of pointers that `runtime/driver.c` passes.
pub const MAX_OPERANDS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type {
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
}

impl Type {
    pub fn with_shape(self, rows: usize, columns: usize) -> Self {
        Self { rows, columns, ..self }
    }

    pub fn transposed(self) -> Self {
        self.with_shape(self.columns, self.rows)
    }

    pub fn size(self) -> usize {
        self.rows * self.columns
    }
}

/// An index, stride, trip count or condition.
#[derive(Clone, Copy, Debug)]
pub enum Integer {
    Constant(usize),
    /// An entry of [`Program::arguments`].
    Argument(usize),
    /// The counter of the enclosing loop at this depth.
    Counter(usize),
    /// The same, reduced to a range.
    CounterModulo(usize, usize),
}

impl std::fmt::Display for Integer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Constant(value) => write!(f, "{value}"),
            Self::Argument(index) => write!(f, "n[{index}]"),
            Self::Counter(depth) => write!(f, "i{depth}"),
            Self::CounterModulo(depth, modulus) => write!(f, "i{depth} % {modulus}"),
        }
    }
}

/// A pointer parameter. Operands that share a buffer may overlap.
#[derive(Debug)]
pub struct Operand {
    pub ty: Type,
    pub buffer: usize,
    /// In elements from the start of the buffer.
    pub offset: usize,
    /// With a stride, the operand is reached through the column-major builtins.
    pub stride: Option<Integer>,
    pub is_volatile: bool,
    pub is_restrict: bool,
}

/// An array of its own, next to unmapped pages.
#[derive(Debug)]
pub struct Buffer {
    pub element: Element,
    pub length: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Variable(usize),
    Operand(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// A matrix, or a scalar with a 1x1 type.
#[derive(Debug)]
pub struct Expression {
    pub ty: Type,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Read(Place),
    Product(Box<Expression>, Box<Expression>),
    Transpose(Box<Expression>),
    /// One side may be a scalar. It must be for multiplication and division.
    Elementwise(Operator, Box<Expression>, Box<Expression>),
    Cast(Box<Expression>),
    Reshape(Box<Expression>),
    /// The outermost operation is done by another function, with operands and result passed by value.
    Call {
        body: Box<Expression>,
        may_inline: bool,
    },
    Constant(f64),
    Converted(Integer),
    Subscript(Box<Expression>, Integer, Integer),
}

impl Expression {
    pub fn children(&self) -> Vec<&Expression> {
        match &self.kind {
            Kind::Read(_) | Kind::Constant(_) | Kind::Converted(_) => vec![],
            Kind::Product(left, right) | Kind::Elementwise(_, left, right) => vec![left, right],
            Kind::Transpose(inner)
            | Kind::Cast(inner)
            | Kind::Reshape(inner)
            | Kind::Call { body: inner, .. }
            | Kind::Subscript(inner, ..) => vec![inner],
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.kind, Kind::Constant(_) | Kind::Converted(_) | Kind::Subscript(..))
    }

    /// The two factors, if Clang would contract this expression with a sum around it.
    pub fn contractible_factors(&self) -> Option<(&Expression, &Expression)> {
        match &self.kind {
            Kind::Elementwise(Operator::Multiply, left, right) if self.ty.element.is_float() => {
                Some((left, right))
            }
            _ => None,
        }
    }
}

#[derive(Debug)]
pub enum Statement {
    Declare(usize, Expression),
    Assign(Place, Expression),
    AssignElement(Place, Integer, Integer, Expression),
    Loop { depth: usize, trips: Integer, body: Vec<Statement> },
    Branch { condition: Integer, then: Vec<Statement>, otherwise: Vec<Statement> },
}

#[derive(Debug, Default)]
pub struct Program {
    pub seed: u64,
    pub arguments: Vec<usize>,
    pub buffers: Vec<Buffer>,
    pub operands: Vec<Operand>,
    pub variables: Vec<Type>,
    pub body: Vec<Statement>,
}

impl Program {
    pub fn type_of(&self, place: Place) -> Type {
        match place {
            Place::Variable(index) => self.variables[index],
            Place::Operand(index) => self.operands[index].ty,
        }
    }

    pub fn stride_of(&self, place: Place) -> Option<Integer> {
        match place {
            Place::Variable(_) => None,
            Place::Operand(index) => self.operands[index].stride,
        }
    }

    /// The value of a stride or trip count.
    pub fn value_of(&self, integer: Integer) -> usize {
        match integer {
            Integer::Constant(value) => value,
            Integer::Argument(index) => self.arguments[index],
            Integer::Counter(_) | Integer::CounterModulo(..) => unreachable!("a counter has many values"),
        }
    }

    /// Every expression and subexpression.
    pub fn expressions(&self) -> Vec<&Expression> {
        let mut statements: Vec<_> = self.body.iter().collect();
        let mut found = Vec::new();
        while let Some(statement) = statements.pop() {
            match statement {
                Statement::Declare(_, value)
                | Statement::Assign(_, value)
                | Statement::AssignElement(.., value) => found.push(value),
                Statement::Loop { body, .. } => statements.extend(body),
                Statement::Branch { then, otherwise, .. } => statements.extend(then.iter().chain(otherwise)),
            }
        }
        let mut next = 0;
        while let Some(&expression) = found.get(next) {
            found.extend(expression.children());
            next += 1;
        }
        found
    }

    /// Whether a float becomes an integer, which infinities and NaNs would make undefined.
    pub fn truncates_floats(&self) -> bool {
        self.expressions().iter().any(|expression| match &expression.kind {
            Kind::Cast(source) => source.ty.element.is_float() && !expression.ty.element.is_float(),
            _ => false,
        })
    }
}
