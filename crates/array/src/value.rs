//! The handle to an array.

use matforge_ir::{Element, NodeId, Scalar};

/// An array or a scalar of one [`Builder`](crate::Builder). A literal suits any builder.
///
/// Literals, `eye`, `zeros`, `ones`, `full` and whatever is computed from them alone are *weak*: they take
/// the element type of the operand that they meet. To [`Builder::numpy`](crate::Builder::numpy) only scalars are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value(pub(crate) Form);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Typed(NodeId),
    /// The node has the type that NumPy would give it alone: bool, i64, f64 or c128.
    Weak(NodeId, Class),
    Literal(Scalar, Class),
}

/// A family of element types. A weak value fits any type of its class or of a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    Truth,
    Integer,
    Float,
    Complex,
}

impl Class {
    pub(crate) fn of(element: Element) -> Self {
        match element {
            Element::Bool => Self::Truth,
            Element::Int(_) | Element::UInt(_) => Self::Integer,
            Element::C64 | Element::C128 => Self::Complex,
            _ => Self::Float,
        }
    }

    /// The type that NumPy gives a Python number of this class.
    pub(crate) fn default_element(self) -> Element {
        match self {
            Self::Truth => Element::Bool,
            Self::Integer => Element::Int(64),
            Self::Float => Element::F64,
            Self::Complex => Element::C128,
        }
    }
}

impl Value {
    /// An integer literal.
    pub fn integer(value: i128) -> Self {
        Self(Form::Literal(Scalar::Int(value), Class::Integer))
    }

    /// The number, if this is an integer literal or was computed from such.
    pub fn as_integer(self) -> Option<i128> {
        match self.0 {
            Form::Literal(Scalar::Int(value), Class::Integer) => Some(value),
            _ => None,
        }
    }

    /// The truth value, if this is a literal one.
    pub fn as_bool(self) -> Option<bool> {
        match self.0 {
            Form::Literal(value, Class::Truth) => Some(value != Scalar::Int(0)),
            _ => None,
        }
    }

    /// Whether it takes the element type of the operand that it meets.
    pub fn is_weak(self) -> bool {
        self.weak_class().is_some()
    }

    pub(crate) fn typed_node(self) -> Option<NodeId> {
        if let Form::Typed(node) = self.0 { Some(node) } else { None }
    }

    pub(crate) fn weak_class(self) -> Option<Class> {
        match self.0 {
            Form::Typed(_) => None,
            Form::Weak(_, class) | Form::Literal(_, class) => Some(class),
        }
    }

    pub(crate) fn as_literal(self) -> Option<Scalar> {
        if let Form::Literal(value, _) = self.0 { Some(value) } else { None }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self(Form::Literal(Scalar::Int(value.into()), Class::Truth))
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::integer(value.into())
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self(Form::Literal(Scalar::Float(value), Class::Float))
    }
}
