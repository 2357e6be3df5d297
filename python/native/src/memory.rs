//! Memory for results. Large ones are aligned, on huge pages, and reuse what earlier results gave back, since
//! the system takes longer to hand out fresh pages than a kernel takes to fill them.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::layout::{Array, data, span};

/// Below this, stores that straddle cache lines cost less than an allocation of our own.
const SMALLEST_BLOCK: usize = 32 << 10;
const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// The most that is kept after its arrays are gone.
const SPARE_BYTES: usize = 256 << 20;
const SPARE_BLOCKS: usize = 16;

struct Allocation(NonNull<u8>, Layout);

// SAFETY: it owns plain memory.
unsafe impl Send for Allocation {}
unsafe impl Sync for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `take` allocated it with this layout.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}

/// The oldest first. It is locked only under the GIL, so a forked child never finds it held.
static SPARE: Mutex<Vec<Allocation>> = Mutex::new(Vec::new());

fn take(bytes: usize) -> Option<Allocation> {
    let mut spare = SPARE.lock().ok()?;
    let fits = |block: &Allocation| (bytes..=bytes.saturating_add(bytes / 4)).contains(&block.1.size());
    if let Some(position) = spare.iter().rposition(fits) {
        return Some(spare.remove(position));
    }
    let layout =
        Layout::from_size_align(bytes, if bytes >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE }).ok()?;
    // SAFETY: the size is not zero.
    let start = NonNull::new(unsafe { alloc(layout) })?;
    #[cfg(target_os = "linux")]
    if bytes >= HUGE_PAGE {
        // SAFETY: it is only advice, about memory that is ours.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
    }
    Some(Allocation(start, layout))
}

/// The `base` of a large result.
#[pyclass(frozen, module = "matforge._native")]
struct Block(Option<Allocation>);

impl Drop for Block {
    fn drop(&mut self) {
        let (Some(own), Ok(mut spare)) = (self.0.take(), SPARE.lock()) else { return };
        if own.1.size() <= SPARE_BYTES {
            spare.push(own);
        }
        while spare.len() > SPARE_BLOCKS
            || spare.iter().map(|block| block.1.size()).sum::<usize>() > SPARE_BYTES
        {
            spare.remove(0);
        }
    }
}

fn allocate(bytes: usize, shape: &[usize]) -> PyResult<Allocation> {
    take(bytes)
        .ok_or_else(|| PyMemoryError::new_err(format!("there is no memory for a result of shape {shape:?}")))
}

/// A row-major array whose elements are not initialised.
#[inline]
pub fn new_array<'py>(dtype: &Bound<'py, PyArrayDescr>, shape: &[usize]) -> PyResult<Array<'py>> {
    let bytes = shape.iter().fold(dtype.itemsize(), |bytes, &size| bytes.saturating_mul(size));
    let own = if bytes < SMALLEST_BLOCK { None } else { Some((allocate(bytes, shape)?, 0)) };
    // SAFETY: the memory holds every element.
    unsafe { array_in(own, dtype, shape, ptr::null()) }
}

/// The same with the layout of another array, gaps included.
pub fn with_same_strides<'py>(other: &Array<'py>) -> PyResult<Array<'py>> {
    if other.is_c_contiguous() {
        return new_array(&other.dtype(), other.shape());
    }
    let span = span(other);
    let own = (allocate(span.len(), other.shape())?, data(other).addr() - span.start);
    // SAFETY: the memory holds every element, as the other's span does.
    unsafe { array_in(Some(own), &other.dtype(), other.shape(), other.strides().as_ptr()) }
}

/// `own` is the memory and the offset of the first element. Without it NumPy allocates. Null strides are row-major.
#[inline]
unsafe fn array_in<'py>(
    own: Option<(Allocation, usize)>,
    dtype: &Bound<'py, PyArrayDescr>,
    shape: &[usize],
    strides: *const isize,
) -> PyResult<Array<'py>> {
    let py = dtype.py();
    let (data, flags) = match &own {
        Some((memory, offset)) => (memory.0.as_ptr().wrapping_add(*offset), NPY_ARRAY_WRITEABLE),
        None => (ptr::null_mut(), 0),
    };
    // SAFETY: NumPy takes over the references to the descriptor and to the base, and only reads the rest.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            dtype.clone().into_dtype_ptr(),
            shape.len() as _,
            shape.as_ptr().cast_mut().cast(),
            strides.cast_mut(),
            data.cast(),
            flags,
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        if let Some((memory, _)) = own {
            let base = Bound::new(py, Block(Some(memory)))?.into_ptr();
            if PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base) < 0 {
                return Err(PyErr::fetch(py));
            }
        }
        Ok(array.cast_into_unchecked())
    }
}
