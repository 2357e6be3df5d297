//! Sorts arrays by their strides into the layouts that kernels are compiled for.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use matforge_ir::{Element, Extent, Stride};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API, PyArray_CheckExact};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::dtype::element_of;
use crate::object::Size;

/// Each axis with its stride, the fastest first.
pub type Axes = SmallVec<[(usize, Stride); 4]>;
pub type Array<'py> = Bound<'py, PyUntypedArray>;

/// Up to this distance, neighbours share a vector, so a stride is worth compiling in.
const LONGEST_FIXED_STRIDE: isize = 4;

/// The array itself, unless it is of a subclass.
pub fn as_plain_array<'a, 'py>(object: &'a Bound<'py, PyAny>) -> Option<&'a Array<'py>> {
    // SAFETY: the object is alive, and is an array if the check holds.
    unsafe { (PyArray_CheckExact(object.py(), object.as_ptr()) != 0).then(|| object.cast_unchecked()) }
}

pub fn data(array: &Array) -> *mut u8 {
    // SAFETY: the array is alive.
    unsafe { (*array.as_array_ptr()).fields.data.cast() }
}

/// Whether a kernel can load the elements where they are.
#[pyfunction]
pub fn is_readable(array: &Array) -> bool {
    let dtype = array.dtype();
    dtype.is_native_byteorder() != Some(false) && has_whole_strides(array, dtype.itemsize())
}

fn has_whole_strides(array: &Array, bytes: usize) -> bool {
    let is_whole = |(&size, &stride): (&usize, &isize)| size < 2 || stride % bytes as isize == 0;
    array.is_aligned() && (array.is_c_contiguous() || array.shape().iter().zip(array.strides()).all(is_whole))
}

pub fn is_writable(array: &Array) -> bool {
    // SAFETY: the array is alive.
    unsafe { (*array.as_array_ptr()).fields.flags & NPY_ARRAY_WRITEABLE != 0 }
}

/// Whether no two elements share memory. Interleaved axes are taken to.
pub fn has_distinct_elements(array: &Array) -> bool {
    array.is_contiguous() || {
        let axes = array.strides().iter().map(|stride| stride.unsigned_abs()).zip(array.shape());
        let mut long = axes.filter(|&(_, &size)| size > 1).sorted();
        long.try_fold(1, |covered, (stride, size)| (stride >= covered).then(|| covered + stride * (size - 1)))
            .is_some()
    }
}

/// The addresses from the first byte of the array to the last.
pub fn span(array: &Array) -> Range<usize> {
    if array.is_empty() {
        return 0..0;
    }
    let mut span = data(array).addr()..data(array).addr() + array.dtype().itemsize();
    for (&size, &stride) in array.shape().iter().zip(array.strides()) {
        let end = if stride < 0 { &mut span.start } else { &mut span.end };
        *end = end.wrapping_add_signed(stride * (size as isize - 1));
    }
    span
}

pub fn may_overlap(a: &Array, b: &Array) -> bool {
    let (a, b) = (span(a), span(b));
    a.start < b.end && b.start < a.end
}

pub fn axes_of(array: &Array) -> Axes {
    let (shape, bytes) = (array.shape(), array.dtype().itemsize() as isize);
    let mut axes: Axes = (0..shape.len()).rev().map(|axis| (axis, Stride::Gapless)).collect();
    if array.is_c_contiguous() {
        return axes;
    }
    let stride = |axis: usize| array.strides()[axis] / bytes;
    axes.sort_by_key(|&(axis, _)| (shape[axis] < 2, stride(axis) == 0, stride(axis).abs(), Reverse(axis)));
    let mut gapless = 1;
    for (position, (axis, kind)) in axes.iter_mut().enumerate().filter(|(_, (axis, _))| shape[*axis] > 1) {
        let stride = stride(*axis);
        *kind = match stride {
            _ if stride == gapless => Stride::Gapless,
            _ if stride == 0 || (position == 0 && stride.abs() <= LONGEST_FIXED_STRIDE) => {
                Stride::Fixed(stride)
            }
            _ => Stride::Any,
        };
        gapless = stride * shape[*axis] as isize;
    }
    axes
}

/// The arrays that a trace suits.
#[pyclass(frozen, module = "matforge._native")]
pub struct Pattern {
    dtype: Py<PyArrayDescr>,
    element: Element,
    shape: Vec<Extent>,
    /// `None` for row-major.
    axes: Option<Axes>,
}

#[pymethods]
impl Pattern {
    #[new]
    fn new(example: &Array, shape: Vec<Size>) -> PyResult<Self> {
        Ok(Self {
            dtype: example.dtype().unbind(),
            element: element_of(&example.dtype())?,
            shape: shape.into_iter().map_into().collect(),
            axes: (!example.is_c_contiguous()).then(|| axes_of(example)),
        })
    }
}

impl Pattern {
    /// A run-time size gets its value from the first axis that has it. They appear in the order of their numbers.
    #[inline]
    pub fn matches(&self, object: &Bound<PyAny>, symbols: &mut SmallVec<[usize; 4]>) -> bool {
        let Some(array) = as_plain_array(object) else { return false };
        // SAFETY: the array and both descriptors are alive.
        let has_type = unsafe {
            let (own, expected) = ((*array.as_array_ptr()).fields.descr, self.dtype.as_ptr().cast());
            own == expected || PY_ARRAY_API.PyArray_EquivTypes(array.py(), own, expected) != 0
        };
        let fits = |(&extent, &size): (&Extent, &usize)| match extent {
            Extent::Symbol(number) if number == symbols.len() => {
                symbols.push(size);
                size > 0
            }
            _ => extent.resolve(symbols) == size,
        };
        has_type
            && array.ndim() == self.shape.len()
            && self.shape.iter().zip(array.shape()).all(fits)
            && has_whole_strides(array, self.element.bytes())
            && self.axes.as_ref().map_or_else(|| array.is_c_contiguous(), |axes| *axes == axes_of(array))
    }
}
