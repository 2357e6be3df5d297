//! NumPy's element types and ours.

use matforge_ir::Element;
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;

use crate::error::Refusal;

/// The element type, whatever the byte order.
pub fn element_of(dtype: &Bound<PyArrayDescr>) -> PyResult<Element> {
    let bits = 8 * dtype.itemsize() as u32;
    Ok(match (dtype.kind(), bits) {
        (b'b', _) => Element::Bool,
        (b'i', _) => Element::Int(bits),
        (b'u', _) => Element::UInt(bits),
        (b'f', 16) => Element::F16,
        (b'f', 32) => Element::F32,
        (b'f', 64) => Element::F64,
        (b'c', 64) => Element::C64,
        (b'c', 128) => Element::C128,
        (b'V', 16) if dtype.typeobj().name()? == "bfloat16" => Element::BF16,
        _ => return Err(Refusal::new_err((format!("there is no element type {dtype}"), true))),
    })
}

/// NumPy has bfloat16 only with the package `ml_dtypes`.
pub fn dtype_of(py: Python<'_>, element: Element) -> PyResult<Bound<'_, PyArrayDescr>> {
    let kind = match element {
        Element::BF16 => return PyArrayDescr::new(py, py.import("ml_dtypes")?.getattr("bfloat16")?),
        Element::Bool => 'b',
        Element::Int(_) => 'i',
        Element::UInt(_) => 'u',
        Element::C64 | Element::C128 => 'c',
        _ => 'f',
    };
    PyArrayDescr::new(py, format!("{kind}{}", element.bytes()))
}

/// Whether kernels can compute with this type.
#[pyfunction]
pub fn supports(dtype: &Bound<PyArrayDescr>) -> bool {
    element_of(dtype).is_ok()
}
