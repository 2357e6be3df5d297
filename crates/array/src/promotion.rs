//! NumPy's rules for mixing element types.

use matforge_ir::Element;

use crate::value::Class;
use crate::{Builder, Problem, Result, Value};

/// The narrowest float or complex type that holds every value of a type, or failing that f64.
pub(crate) fn inexact(element: Element) -> Element {
    match element.bytes() {
        _ if Class::of(element) >= Class::Float => element,
        1 => Element::F16,
        2 => Element::F32,
        _ => Element::F64,
    }
}

/// The narrowest complex type that holds every value of a type, or failing that c128.
pub(crate) fn complex(element: Element) -> Element {
    if inexact(element).part() == Element::F64 { Element::C128 } else { Element::C64 }
}

/// `promote_types(a, b)`
pub(crate) fn promote(a: Element, b: Element) -> Element {
    use Element::{Bool, F32, F64, Int, UInt};
    let wider = |a: Element, b: Element| if a.bytes() > b.bytes() { a } else { b };
    match (a, b) {
        (Bool, other) | (other, Bool) => other,
        _ if a.is_complex() || b.is_complex() => wider(complex(a), complex(b)),
        (Int(_), Int(_)) | (UInt(_), UInt(_)) => wider(a, b),
        (Int(_), UInt(64)) | (UInt(64), Int(_)) => F64,
        (Int(signed), UInt(unsigned)) | (UInt(unsigned), Int(signed)) => Int(signed.max(2 * unsigned)),
        // f16 and bf16.
        _ if inexact(a) != inexact(b) && inexact(a).bytes() == inexact(b).bytes() => F32,
        _ => wider(inexact(a), inexact(b)),
    }
}

impl Builder {
    /// The value in the type of an array that is updated with it, as by `+=` or `out=`. It may lose precision,
    /// but not change its kind for a lesser one.
    pub fn cast_into(&mut self, value: Value, element: Element) -> Result<Value> {
        let own = self.ty(value).element;
        let kind = |element: Element| (Class::of(element), matches!(element, Element::Int(_)));
        let fits = value.weak_class().map_or(kind(own) <= kind(element), |class| class <= Class::of(element));
        if !fits {
            return Err(self.blame(Problem::Cast(own, element), value, None));
        }
        self.typed_as(value, element)
    }

    /// The value as an array of its own type, which no longer takes that of another operand.
    pub fn harden(&mut self, value: Value) -> Result<Value> {
        self.typed_as(value, self.ty(value).element)
    }
}
