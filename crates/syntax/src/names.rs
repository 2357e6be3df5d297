//! The names that are predefined.

use matforge_array::{Object, Value};
use matforge_ir::Element;

/// The element types, by name.
pub const ELEMENTS: [(&str, Element); 17] = [
    ("bool", Element::Bool),
    ("f8e4m3", Element::F8E4M3),
    ("f8e5m2", Element::F8E5M2),
    ("f16", Element::F16),
    ("bf16", Element::BF16),
    ("f32", Element::F32),
    ("f64", Element::F64),
    ("c64", Element::C64),
    ("c128", Element::C128),
    ("i8", Element::Int(8)),
    ("i16", Element::Int(16)),
    ("i32", Element::Int(32)),
    ("i64", Element::Int(64)),
    ("u8", Element::UInt(8)),
    ("u16", Element::UInt(16)),
    ("u32", Element::UInt(32)),
    ("u64", Element::UInt(64)),
];

/// What a name means if the function does not define it.
pub fn predefined(name: &str) -> Option<Object> {
    Some(match name {
        "None" | "newaxis" => Object::None,
        "pi" => Value::from(std::f64::consts::PI).into(),
        "inf" => Value::from(f64::INFINITY).into(),
        "nan" => Value::from(f64::NAN).into(),
        _ => Object::Element(element(name)?),
    })
}

pub fn element(name: &str) -> Option<Element> {
    ELEMENTS.iter().find(|(own, _)| *own == name).map(|&(_, element)| element)
}

/// The name here of an element type that is spelt as in NumPy or C.
pub fn shortened(name: &str) -> String {
    let spellings = [("double", "f64"), ("float", "f"), ("complex", "c"), ("uint", "u"), ("int", "i")];
    spellings.into_iter().fold(name.to_owned(), |name, (long, short)| name.replace(long, short))
}
