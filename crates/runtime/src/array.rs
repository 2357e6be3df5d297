//! Owned arrays whose element type is known only at run time.

use std::{fmt, slice};

use crate::view::element_count;
use crate::{CallError, Element, Input, Order, Output, Primitive, Scalar, Type, View, ViewMut};

/// Vector loads that straddle cache lines cost up to twice as much.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// An owned, gapless array of any element type.
#[derive(Clone)]
pub struct Array {
    element: Element,
    shape: Vec<usize>,
    order: Order,
    length: usize,
    memory: Vec<CacheLine>,
}

impl Array {
    /// An array of zeros.
    pub fn zeros(element: Element, shape: &[usize], order: Order) -> Result<Self, CallError> {
        let length = element_count(shape).ok_or(CallError::OutOfMemory)?;
        let bytes = length.checked_mul(element.bytes()).ok_or(CallError::OutOfMemory)?;
        let (lines, mut memory) = (bytes.div_ceil(size_of::<CacheLine>()), Vec::new());
        memory.try_reserve_exact(lines).map_err(|_| CallError::OutOfMemory)?;
        memory.resize(lines, CacheLine([0; _]));
        Ok(Self { element, shape: shape.to_vec(), order, length, memory })
    }

    /// Copies elements in this machine's byte order. Nothing is allocated unless they fill the shape.
    pub fn from_bytes(
        element: Element,
        shape: &[usize],
        order: Order,
        bytes: &[u8],
    ) -> Result<Self, CallError> {
        if element_count(shape).and_then(|count| count.checked_mul(element.bytes())) != Some(bytes.len()) {
            let ty = Type::fixed(element, shape);
            return Err(CallError::Shape(format!("{} bytes of data do not make {ty}", bytes.len())));
        }
        let mut array = Self::zeros(element, shape, order)?;
        array.bytes_mut().copy_from_slice(bytes);
        if element == Element::Bool {
            array.bytes_mut().iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(array)
    }

    /// Converts `values` to fill the array in its own order. Elements beyond them are zero. A complex
    /// element takes two, one for each part.
    pub fn from_values(
        element: Element,
        shape: &[usize],
        order: Order,
        values: impl IntoIterator<Item = Scalar>,
    ) -> Result<Self, CallError> {
        let mut array = Self::zeros(element, shape, order)?;
        let part = element.part();
        for (bytes, value) in array.bytes_mut().chunks_mut(part.bytes()).zip(values) {
            bytes.copy_from_slice(&value.to_bits(part).to_le_bytes()[..part.bytes()]);
        }
        Ok(array)
    }

    /// A copy in the given order.
    pub fn copy_of(view: &View, order: Order) -> Result<Self, CallError> {
        let mut array = Self::zeros(view.element, &view.shape, order)?;
        array.as_output().copy_from(view);
        Ok(array)
    }

    /// The type of each element.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The order of the elements in memory.
    pub fn order(&self) -> Order {
        self.order
    }

    /// The elements in memory order, if `T` is their type.
    pub fn as_slice<T: Primitive>(&self) -> Option<&[T]> {
        // SAFETY: the memory is aligned and long enough, and a bool is only ever written as 0 or 1.
        (T::ELEMENT == self.element)
            .then(|| unsafe { slice::from_raw_parts(self.memory.as_ptr().cast(), self.length) })
    }

    /// The elements in memory order, whatever their type. A complex one gives its two parts.
    pub fn values(&self) -> impl Iterator<Item = Scalar> {
        let part = self.element.part();
        self.bytes().chunks(part.bytes()).map(move |bytes| scalar_from_bytes(bytes, part))
    }

    /// The elements as they lie in memory.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `zeros` initialised at least this many.
        unsafe { slice::from_raw_parts(self.memory.as_ptr().cast(), self.length * self.element.bytes()) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe {
            slice::from_raw_parts_mut(self.memory.as_mut_ptr().cast(), self.length * self.element.bytes())
        }
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "elements are read and written as little-endian");

pub(crate) fn scalar_from_bytes(bytes: &[u8], element: Element) -> Scalar {
    Scalar::from_bits(bits_from_bytes(bytes), element)
}

pub(crate) fn bits_from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Input for Array {
    fn as_input(&self) -> View<'_> {
        View::gapless(self.memory.as_ptr().cast_mut().cast(), self.element, &self.shape, self.order)
    }
}

impl Output for Array {
    fn as_output(&mut self) -> ViewMut<'_> {
        ViewMut(View::gapless(self.memory.as_mut_ptr().cast(), self.element, &self.shape, self.order))
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} ", Type::fixed(self.element, &self.shape), self.order)?;
        f.debug_list().entries(self.values()).finish()
    }
}
