//! The Rust types of elements.

use std::fmt::Debug;

use half::{bf16, f16};

use crate::typed::Passing;
use crate::{Argument, Complex, Element, Fixed, View};

/// A Rust type that is one of the language's element types.
pub trait Primitive: Copy + Debug + PartialEq + 'static + sealed::Sealed {
    /// Which one it is.
    const ELEMENT: Element;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! primitives {
    ($($rust:ty as $passed:ty = $element:expr,)*) => {$(
        impl sealed::Sealed for $rust {}
        impl Primitive for $rust {
            const ELEMENT: Element = $element;
        }

        // SAFETY: this is the C type of a scalar input.
        unsafe impl Argument for $rust {
            type Borrowed<'a> = Self;
            type Passed = $passed;

            #[inline]
            fn pass(argument: Self) -> $passed {
                argument.into()
            }

            fn describe() -> (Passing, View<'static>) {
                (Passing::Value, Self::layout(std::ptr::null()))
            }
        }
    )*};
}

primitives! {
    bool as bool = Element::Bool,
    i8 as i8 = Element::Int(8),
    i16 as i16 = Element::Int(16),
    i32 as i32 = Element::Int(32),
    i64 as i64 = Element::Int(64),
    u8 as u8 = Element::UInt(8),
    u16 as u16 = Element::UInt(16),
    u32 as u32 = Element::UInt(32),
    u64 as u64 = Element::UInt(64),
    f16 as f32 = Element::F16,
    bf16 as f32 = Element::BF16,
    f32 as f32 = Element::F32,
    f64 as f64 = Element::F64,
}

impl sealed::Sealed for Complex<f32> {}
impl Primitive for Complex<f32> {
    const ELEMENT: Element = Element::C64;
}

impl sealed::Sealed for Complex<f64> {}
impl Primitive for Complex<f64> {
    const ELEMENT: Element = Element::C128;
}
