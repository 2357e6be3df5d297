//! What an expression can stand for while compiling.

use std::rc::Rc;

use matforge_array::{Subscript, Value};
use matforge_ir::{Element, Extent};

/// The element types, by name.
pub const ELEMENTS: [(&str, Element); 15] = [
    ("bool", Element::Bool),
    ("f8e4m3", Element::F8E4M3),
    ("f8e5m2", Element::F8E5M2),
    ("f16", Element::F16),
    ("bf16", Element::BF16),
    ("f32", Element::F32),
    ("f64", Element::F64),
    ("i8", Element::Int(8)),
    ("i16", Element::Int(16)),
    ("i32", Element::Int(32)),
    ("i64", Element::Int(64)),
    ("u8", Element::UInt(8)),
    ("u16", Element::UInt(16)),
    ("u32", Element::UInt(32)),
    ("u64", Element::UInt(64)),
];

#[derive(Clone)]
pub enum Object<'s> {
    Array(Value),
    /// A run-time size.
    Size(Extent),
    Element(Element),
    Text(&'s str),
    Sequence(Rc<Sequence<'s>>),
    /// A slice or `...`.
    Subscript(Subscript),
    None,
}

/// A list or a tuple.
pub struct Sequence<'s> {
    pub items: Vec<Object<'s>>,
    /// How deep sequences nest in it, itself included.
    pub depth: usize,
    /// Its items and theirs. Names let a short program share a list many times over.
    pub total: usize,
}

impl<'s> Sequence<'s> {
    pub fn new(items: Vec<Object<'s>>) -> Self {
        let (mut depth, mut total) = (1, items.len());
        for item in &items {
            if let Object::Sequence(inner) = item {
                depth = depth.max(inner.depth + 1);
                total += inner.total;
            }
        }
        Self { items, depth, total }
    }
}

impl<'s> Object<'s> {
    /// What a name means if the function does not define it.
    pub fn predefined(name: &str) -> Option<Self> {
        Some(match name {
            "None" | "newaxis" => Self::None,
            "pi" => Self::Array(std::f64::consts::PI.into()),
            "inf" => Self::Array(f64::INFINITY.into()),
            "nan" => Self::Array(f64::NAN.into()),
            _ => Self::Element(element(name)?),
        })
    }

    pub fn size(extent: Extent) -> Self {
        match extent {
            Extent::Fixed(size) => Self::Array(Value::integer(size as i128)),
            _ => Self::Size(extent),
        }
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Sequence(Rc::new(Sequence::new(items.into_iter().collect())))
    }

    /// The items of a sequence, or else the object alone.
    pub fn items(&self) -> &[Self] {
        if let Self::Sequence(sequence) = self { &sequence.items } else { std::slice::from_ref(self) }
    }

    pub fn extent(&self) -> Option<Extent> {
        match self {
            Self::Size(extent) => Some(*extent),
            _ => self.integer()?.try_into().ok().map(Extent::Fixed),
        }
    }

    /// A constant integer. One beyond 64 bits is as far out of any range as the last that fits.
    pub fn integer(&self) -> Option<i64> {
        let Self::Array(value) = self else { return None };
        Some(value.as_integer()?.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

pub fn element(name: &str) -> Option<Element> {
    ELEMENTS.iter().find(|(own, _)| *own == name).map(|&(_, element)| element)
}

/// The name here of an element type that is spelt as in NumPy or C.
pub fn shortened(name: &str) -> String {
    name.replace("double", "f64").replace("float", "f").replace("uint", "u").replace("int", "i")
}
