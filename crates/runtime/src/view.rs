//! Borrowed arrays of any type and layout.

use std::marker::PhantomData;

use smallvec::{SmallVec, smallvec};

use crate::{CallError, Element, Order, Primitive};

pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

/// Which other shapes an array may stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// None.
    Exact,
    /// Any with as many elements, which are then in the parameter's order.
    Flat,
    /// A row or a column is also a vector, and a single element a scalar.
    Matrix,
}

/// A borrowed array, of any element type and with any strides.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub(crate) start: *mut u8,
    pub(crate) element: Element,
    pub(crate) shape: PerAxis<usize>,
    /// In elements.
    pub(crate) strides: PerAxis<isize>,
    pub(crate) form: Form,
    memory: PhantomData<&'a [u8]>,
}

/// A borrowed array that a kernel may write. No two of its elements share memory.
#[derive(Debug)]
pub struct ViewMut<'a>(pub(crate) View<'a>);

impl<'a> View<'a> {
    /// Gives a shape to a slice, which must have just as many elements.
    pub fn new<T: Primitive>(elements: &'a [T], shape: &[usize], order: Order) -> Result<Self, CallError> {
        Self::gapless(elements.as_ptr().cast_mut().cast(), T::ELEMENT, shape, order).filling(elements.len())
    }

    /// The array whose first element is at `start`. Strides count elements, and may be negative or zero.
    ///
    /// # Safety
    ///
    /// Every element must be aligned, valid and unchanged for `'a`.
    pub unsafe fn from_raw(start: *const u8, element: Element, shape: &[usize], strides: &[isize]) -> Self {
        assert_eq!(shape.len(), strides.len(), "each axis has one stride");
        let (shape, strides) = (shape.into(), strides.into());
        Self { start: start.cast_mut(), element, shape, strides, form: Form::Exact, memory: PhantomData }
    }

    /// The caller vouches for the memory.
    pub(crate) fn strided<T: Primitive>(
        start: *const T,
        shape: &[usize],
        strides: &[isize],
        form: Form,
    ) -> Self {
        // SAFETY: as the caller vouches.
        Self { form, ..unsafe { Self::from_raw(start.cast(), T::ELEMENT, shape, strides) } }
    }

    /// The caller vouches for the memory.
    pub(crate) fn gapless(start: *mut u8, element: Element, shape: &[usize], order: Order) -> Self {
        let (mut strides, mut stride): (PerAxis<_>, _) = (smallvec![0; shape.len()], 1isize);
        for axis in fastest_first(order, shape.len()) {
            strides[axis] = stride;
            // Only an array with no elements can overflow.
            stride = stride.wrapping_mul(shape[axis] as isize);
        }
        Self { start, element, shape: shape.into(), strides, form: Form::Exact, memory: PhantomData }
    }

    fn filling(self, length: usize) -> Result<Self, CallError> {
        if element_count(&self.shape) == Some(length) {
            return Ok(self);
        }
        Err(CallError::Shape(format!("{length} elements cannot have the shape {:?}", self.shape)))
    }

    /// Drops the axes of size 1 that a matrix has only because its type must have two.
    pub(crate) fn lower_rank(&mut self, rank: usize) {
        while self.form == Form::Matrix
            && self.shape.len() > rank
            && let Some(axis) = self.shape.iter().rposition(|&size| size == 1)
        {
            self.shape.remove(axis);
            self.strides.remove(axis);
        }
    }
}

impl<'a> ViewMut<'a> {
    /// Gives a shape to a slice, which must have just as many elements.
    pub fn new<T: Primitive>(
        elements: &'a mut [T],
        shape: &[usize],
        order: Order,
    ) -> Result<Self, CallError> {
        let length = elements.len();
        View::gapless(elements.as_mut_ptr().cast(), T::ELEMENT, shape, order).filling(length).map(Self)
    }

    /// Like [`View::from_raw`].
    ///
    /// # Safety
    ///
    /// Every element must be aligned and valid, have memory of its own, and be reached by nothing else for `'a`.
    pub unsafe fn from_raw(start: *mut u8, element: Element, shape: &[usize], strides: &[isize]) -> Self {
        Self(unsafe { View::from_raw(start, element, shape, strides) })
    }

    /// Copies every element of an array of the same type and shape.
    pub(crate) fn copy_from(&mut self, source: &View) {
        let target = &self.0;
        assert!(target.element == source.element && target.shape == source.shape);
        if !target.shape.contains(&0) {
            // SAFETY: both views are valid for their shape, and only this one can reach its memory.
            unsafe { copy_axis(0, target, target.start, source, source.start) }
        }
    }
}

unsafe fn copy_axis(axis: usize, target: &View, to: *mut u8, source: &View, from: *const u8) {
    let bytes = target.element.bytes();
    let Some(&size) = target.shape.get(axis) else {
        return unsafe { to.copy_from_nonoverlapping(from, bytes) };
    };
    if axis + 1 == target.shape.len() && target.strides[axis] == 1 && source.strides[axis] == 1 {
        return unsafe { to.copy_from_nonoverlapping(from, size * bytes) };
    }
    for index in 0..size as isize {
        let [to_offset, from_offset] =
            [target, source].map(|view| index * view.strides[axis] * bytes as isize);
        unsafe { copy_axis(axis + 1, target, to.offset(to_offset), source, from.offset(from_offset)) }
    }
}

/// [`Order::axes`] without its allocation, which would cost more than a small kernel.
fn fastest_first(order: Order, rank: usize) -> impl Iterator<Item = usize> {
    (0..rank).map(move |position| if order == Order::RowMajor { rank - 1 - position } else { position })
}

/// `None` on overflow.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        Some(0)
    } else {
        shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
    }
}
