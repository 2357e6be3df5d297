//! The graph that a trace builds. What each function means is up to `matforge-array`.

use itertools::Itertools;
use matforge_array::{Object, Scan, library};
use matforge_ir::{Order, Parameter, Structure, Type};
use numpy::{PyArrayDescr, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::dtype::{dtype_of, element_of};
use crate::error::building;
use crate::function::Function;
use crate::layout::{Axes, axes_of};
use crate::object::{Size, Value, from_python, to_python};

/// The signature of the builder's function of this name, if it has one.
#[pyfunction]
pub fn signature(name: &str) -> Option<String> {
    library::find(name).filter(|function| function.name == name).map(|function| function.signature())
}

#[pyclass(module = "matforge._native")]
pub struct Builder {
    inner: matforge_array::Builder,
    inputs: Vec<(Type, Axes)>,
    scans: Vec<Scan>,
}

#[pymethods]
impl Builder {
    #[new]
    fn new(strict: bool) -> Self {
        Self { inner: matforge_array::Builder::numpy(strict), inputs: vec![], scans: vec![] }
    }

    /// Adds an input with the element type and the layout of `example`.
    fn input(&mut self, example: &Bound<PyUntypedArray>, shape: Vec<Size>) -> PyResult<Value> {
        let ty =
            Type { element: element_of(&example.dtype())?, shape: shape.into_iter().map_into().collect() };
        let value = building(|| self.inner.input(ty.clone()))?;
        self.inputs.push((ty, axes_of(example)));
        Ok(Value(value))
    }

    /// Adds an input that is a Python number, and so takes the type of the arrays that it meets.
    fn weak_input(&mut self, example: &Bound<PyUntypedArray>) -> PyResult<Value> {
        let element = element_of(&example.dtype())?;
        let value = self.inner.weak_input(element);
        self.inputs.push((Type::fixed(element, &[]), Axes::new()));
        Ok(Value(value))
    }

    #[pyo3(name = "type")]
    fn ty<'py>(&self, py: Python<'py>, value: Value) -> PyResult<(Bound<'py, PyArrayDescr>, Vec<Size>)> {
        let Type { element, shape } = self.inner.ty(value.0);
        Ok((dtype_of(py, element)?, shape.into_iter().map_into().collect()))
    }

    fn invoke<'py>(
        &mut self,
        name: &str,
        arguments: &Bound<'py, PyAny>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let positional = self.object(arguments)?;
        let names: Vec<String> = keywords.keys().extract()?;
        let values = self.object(&keywords.values())?;
        let named = names.iter().map(String::as_str).zip(values.items().iter().cloned()).collect_vec();
        to_python(arguments.py(), &building(|| self.inner.invoke(name, positional.items(), &named))?)
    }

    /// A number or a nested list as one value.
    fn array(&mut self, object: &Bound<PyAny>) -> PyResult<Value> {
        match self.object(object)? {
            Object::Array(value) => Ok(Value(value)),
            other => building(|| self.inner.array_of(&other)).map(Value),
        }
    }

    fn complex(&mut self, real: Value, imaginary: Value) -> PyResult<Value> {
        building(|| self.inner.complex(real.0, imaginary.0)).map(Value)
    }

    fn get(&mut self, array: Value, key: &Bound<PyAny>) -> PyResult<Value> {
        let key = self.object(key)?;
        building(|| self.inner.get(array.0, &key)).map(Value)
    }

    fn set(&mut self, array: Value, key: &Bound<PyAny>, new: Value) -> PyResult<Value> {
        let key = self.object(key)?;
        building(|| self.inner.set(array.0, &key, new.0)).map(Value)
    }

    fn assume(&mut self, matrices: Value, structure: &str) -> PyResult<Value> {
        let all = [Structure::Symmetric, Structure::Lower, Structure::Upper, Structure::Diagonal];
        let structure = all.into_iter().find(|own| own.name() == structure);
        let structure = structure.ok_or_else(|| PyValueError::new_err("there is no such structure"))?;
        building(|| self.inner.assume(matrices.0, structure)).map(Value)
    }

    /// Inlines a function.
    fn call(&mut self, function: &Function, arguments: Vec<Value>) -> PyResult<Vec<Value>> {
        building(|| self.inner.call(&function.0, &unwrapped(&arguments))).map(wrapped)
    }

    /// Starts a loop. Gives the carried values, and one row of each array.
    fn begin_scan(
        &mut self,
        first: Vec<Value>,
        arrays: Vec<Value>,
        length: Size,
        is_reversed: bool,
    ) -> PyResult<(Vec<Value>, Vec<Value>)> {
        let (first, arrays) = (unwrapped(&first), unwrapped(&arrays));
        let (scan, carried, rows) =
            building(|| self.inner.begin_scan(&first, &arrays, Some(length.into()), is_reversed))?;
        self.scans.push(scan);
        Ok((wrapped(carried), wrapped(rows)))
    }

    /// Ends the innermost loop. Gives the last carried values, and the outputs of all steps.
    fn end_scan(&mut self, next: Vec<Value>, outputs: Vec<Value>) -> PyResult<(Vec<Value>, Vec<Value>)> {
        let scan = self.scans.pop().ok_or_else(|| PyValueError::new_err("no scan has begun"))?;
        let (last, stacked) =
            building(|| self.inner.end_scan(scan, &unwrapped(&next), &unwrapped(&outputs)))?;
        Ok((wrapped(last), wrapped(stacked)))
    }

    /// Each result has the layout of its example, or else is row-major.
    fn finish(
        &self,
        name: String,
        input_names: Vec<String>,
        symbols: usize,
        results: Vec<(Value, Option<Bound<PyUntypedArray>>)>,
    ) -> PyResult<Function> {
        let values = results.iter().map(|(value, _)| value.0).collect_vec();
        let graph = building(|| self.inner.clone().finish(&values))?;
        let input = |(name, (ty, axes)): (String, &(Type, Axes))| Parameter {
            axes: axes.to_vec(),
            ..Parameter::new(name, ty.clone(), Order::RowMajor)
        };
        let result = |(number, (value, example)): (usize, &(Value, Option<Bound<PyUntypedArray>>))| {
            let mut result =
                Parameter::new(format!("result{number}"), self.inner.ty(value.0), Order::RowMajor);
            if let Some(example) = example {
                result.axes = axes_of(example).to_vec();
            }
            result
        };
        Ok(Function(matforge_ir::Function {
            name,
            sizes: (0..symbols).map(|number| matforge_ir::Extent::Symbol(number).to_string()).collect(),
            inputs: input_names.into_iter().zip_eq(&self.inputs).map(input).collect(),
            results: results.iter().enumerate().map(result).collect(),
            graph,
            mlir: None,
        }))
    }
}

impl Builder {
    fn object(&mut self, object: &Bound<PyAny>) -> PyResult<Object> {
        from_python(&mut self.inner, object)
    }
}

fn unwrapped(values: &[Value]) -> Vec<matforge_array::Value> {
    values.iter().map(|value| value.0).collect()
}

fn wrapped(values: Vec<matforge_array::Value>) -> Vec<Value> {
    values.into_iter().map(Value).collect()
}
