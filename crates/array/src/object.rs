//! The arguments and results of NumPy's functions.

use std::sync::Arc;

use itertools::Itertools;
use matforge_ir::{Element, Extent};

use crate::{Builder, Problem, Result, Value};

/// Anything that a function can be given.
#[derive(Clone, Debug)]
pub enum Object {
    /// An array or a number.
    Array(Value),
    /// A run-time size.
    Size(Extent),
    /// An element type.
    Element(Element),
    /// A string.
    Text(Arc<str>),
    /// A list or a tuple.
    Sequence(Arc<Sequence>),
    /// `start:stop:step`
    Slice(Arc<[Object; 3]>),
    /// `...`
    Ellipsis,
    /// `None`
    None,
}

/// A list or a tuple.
#[derive(Debug)]
pub struct Sequence {
    /// What it holds.
    pub items: Vec<Object>,
    /// As a subscript, a tuple has an item for each axis, while a list is an array.
    pub is_tuple: bool,
    /// How deep sequences nest in it, itself included.
    pub depth: usize,
    /// Its items and theirs. Names let a short program share a list many times over.
    pub total: usize,
}

impl Object {
    /// `(items…)`
    pub fn tuple(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::sequence(items.into_iter().map_into().collect(), true)
    }

    /// `[items…]`
    pub fn list(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::sequence(items.into_iter().map_into().collect(), false)
    }

    fn sequence(items: Vec<Self>, is_tuple: bool) -> Self {
        let (mut depth, mut total) = (1, items.len());
        for item in &items {
            if let Self::Sequence(inner) = item {
                depth = depth.max(inner.depth + 1);
                total = total.saturating_add(inner.total);
            }
        }
        Self::Sequence(Arc::new(Sequence { items, is_tuple, depth, total }))
    }

    /// `start:stop:step`
    pub fn slice(start: impl Into<Self>, stop: impl Into<Self>, step: impl Into<Self>) -> Self {
        Self::Slice(Arc::new([start.into(), stop.into(), step.into()]))
    }

    /// The items of a sequence, or else the object alone.
    pub fn items(&self) -> &[Self] {
        if let Self::Sequence(sequence) = self { &sequence.items } else { std::slice::from_ref(self) }
    }

    /// A constant integer. One beyond 64 bits is as far out of any range as the last that fits.
    pub fn integer(&self) -> Option<i64> {
        let Self::Array(value) = self else { return None };
        Some(value.as_integer()?.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// Whether it is `None`.
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self::Array(value)
    }
}

impl From<i64> for Object {
    fn from(integer: i64) -> Self {
        Self::Array(integer.into())
    }
}

impl From<Extent> for Object {
    fn from(size: Extent) -> Self {
        size.fixed().map_or(Self::Size(size), |size| Self::Array(Value::integer(size as i128)))
    }
}

impl<T: Into<Object>> From<Option<T>> for Object {
    fn from(object: Option<T>) -> Self {
        object.map_or(Self::None, Into::into)
    }
}

impl Builder {
    /// An object as an operand. A sequence is `array(object)`.
    pub fn array_of(&mut self, object: &Object) -> Result<Value> {
        match object {
            Object::Array(value) => Ok(*value),
            Object::Size(size) => self.size(*size),
            Object::Sequence(sequence) => {
                self.steps += sequence.total;
                let (mut lengths, mut level) = (vec![], vec![object]);
                let length = |item: &&Object| matches!(item, Object::Sequence(_)).then(|| item.items().len());
                while let Ok(Some(length)) = level.iter().map(length).all_equal_value() {
                    lengths.push(length);
                    level = level.into_iter().flat_map(Object::items).collect();
                }
                let has_lists = level.iter().any(|item| length(item).is_some());
                let items: Vec<_> = level.into_iter().map(|item| self.array_of(item)).try_collect()?;
                match self.array(&lengths, &items) {
                    Err(error) if has_lists && error.problem == Problem::Parts => Err(Problem::Ragged.into()),
                    array => array,
                }
            }
            _ => Err(self.expected("an array", object).into()),
        }
    }

    /// The size that an object stands for.
    pub fn size_of(&self, object: &Object) -> Option<Extent> {
        match object {
            Object::Size(size) => Some(*size),
            Object::Array(value) => self.extent_of(*value),
            _ => None,
        }
    }

    /// The complaint that an object is not `what`.
    pub fn expected(&self, what: &'static str, found: &Object) -> Problem {
        Problem::Expected { what, found: self.describe(found) }
    }

    /// A few words for an object.
    pub fn describe(&self, object: &Object) -> String {
        match object {
            Object::Array(value) => match value.as_integer() {
                Some(integer) => format!("the integer {integer}"),
                None => self.spell(&self.ty(*value)),
            },
            Object::Size(size) => format!("the run-time size `{}`", self.spell_size(*size)),
            Object::Element(element) => format!("the type `{element}`"),
            Object::Text(_) => "a string".into(),
            Object::Sequence(sequence) => format!("a sequence of {}", sequence.items.len()),
            Object::Slice(_) | Object::Ellipsis => "a slice".into(),
            Object::None => "`None`".into(),
        }
    }
}
