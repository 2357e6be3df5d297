//! The arguments and results of the builder's functions, as Python objects.

use std::sync::Arc;

use matforge_array::{Builder, Object};
use numpy::PyArrayDescr;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyEllipsis, PyFloat, PyInt, PyList, PySlice, PyString, PyTuple};

use crate::dtype::element_of;
use crate::error::{Refusal, building};

/// An array in one builder's graph.
#[pyclass(frozen, eq, from_py_object, module = "matforge._native")]
#[derive(Clone, Copy, PartialEq)]
pub struct Value(pub matforge_array::Value);

/// A size that is known only at run time.
#[pyclass(frozen, eq, hash, from_py_object, module = "matforge._native")]
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Extent(pub matforge_ir::Extent);

#[pymethods]
impl Extent {
    #[new]
    fn new(symbol: usize) -> Self {
        Self(matforge_ir::Extent::Symbol(symbol))
    }

    fn resolve(&self, symbols: Vec<usize>) -> usize {
        self.0.resolve(&symbols)
    }

    fn symbols(&self) -> Vec<usize> {
        self.0.symbols().collect()
    }
}

/// An `int` or an [`Extent`].
#[derive(FromPyObject, IntoPyObject, Clone, Copy)]
pub enum Size {
    Fixed(usize),
    Variable(Extent),
}

impl From<Size> for matforge_ir::Extent {
    fn from(size: Size) -> Self {
        match size {
            Size::Fixed(size) => Self::Fixed(size),
            Size::Variable(extent) => extent.0,
        }
    }
}

impl From<matforge_ir::Extent> for Size {
    fn from(extent: matforge_ir::Extent) -> Self {
        extent.fixed().map_or(Self::Variable(Extent(extent)), Self::Fixed)
    }
}

pub fn from_python(builder: &mut Builder, object: &Bound<PyAny>) -> PyResult<Object> {
    let mut items =
        || object.try_iter()?.map(|item| from_python(builder, &item?)).collect::<PyResult<Vec<_>>>();
    Ok(if object.is_instance_of::<PyTuple>() {
        Object::tuple(items()?)
    } else if object.is_instance_of::<PyList>() {
        Object::list(items()?)
    } else if let Ok(value) = object.cast::<Value>() {
        value.get().0.into()
    } else if let Ok(extent) = object.cast::<Extent>() {
        Object::Size(extent.get().0)
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Object::Array(truth.is_true().into())
    } else if object.is_instance_of::<PyInt>() {
        let too_large = |_| Refusal::new_err(("the integer is too large", false));
        matforge_array::Value::integer(object.extract().map_err(too_large)?).into()
    } else if let Ok(number) = object.cast::<PyFloat>() {
        Object::Array(number.value().into())
    } else if let Ok(number) = object.cast::<PyComplex>() {
        building(|| builder.complex(number.real().into(), number.imag().into()))?.into()
    } else if let Ok(text) = object.cast::<PyString>() {
        Object::Text(text.to_str()?.into())
    } else if let Ok(dtype) = object.cast::<PyArrayDescr>() {
        Object::Element(element_of(dtype)?)
    } else if object.is_instance_of::<PySlice>() {
        let mut bound = |name| from_python(builder, &object.getattr(name)?);
        Object::Slice(Arc::new([bound("start")?, bound("stop")?, bound("step")?]))
    } else if object.is_instance_of::<PyEllipsis>() {
        Object::Ellipsis
    } else if object.is_none() {
        Object::None
    } else {
        return Err(Refusal::new_err((
            format!("it has an argument of type {}", object.get_type().name()?),
            false,
        )));
    })
}

pub fn to_python<'py>(py: Python<'py>, object: &Object) -> PyResult<Bound<'py, PyAny>> {
    match object {
        Object::Array(value) => Value(*value).into_bound_py_any(py),
        Object::Sequence(_) => {
            let items: PyResult<Vec<_>> = object.items().iter().map(|item| to_python(py, item)).collect();
            Ok(PyTuple::new(py, items?)?.into_any())
        }
        _ => Err(Refusal::new_err(("its result is not an array", true))),
    }
}
