//! Runs a kernel on NumPy's arrays.

use matforge::CallError;
use matforge_ir::{Element, Parameter, Scalar};
use numpy::npyffi::PY_ARRAY_API;
use numpy::{PyArrayDescr, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use smallvec::SmallVec;

use crate::dtype::dtype_of;
use crate::error::raised;
use crate::function::Compiled;
use crate::layout::{Array, as_plain_array, data, may_overlap};
use crate::memory::{new_array, with_same_strides};
use crate::steps::{Frame, Ref, Stop};

/// With fewer elements in all, a call is over before another thread could use the GIL, and getting it back
/// can take milliseconds.
const FEWEST_ELEMENTS_WITHOUT_GIL: usize = 4096;

/// The arguments of a kernel's C function.
type Words = SmallVec<[u64; 24]>;

pub struct Launch {
    compiled: Py<Compiled>,
    inputs: Vec<Ref>,
    /// The type of each result, and the caller's array that it goes into.
    results: Vec<(Py<PyArrayDescr>, Option<Ref>)>,
}

impl Launch {
    pub fn new(
        compiled: Bound<Compiled>,
        inputs: Vec<Ref>,
        destinations: Vec<Option<Ref>>,
    ) -> PyResult<Self> {
        let parameters = compiled.get().kernel.signature().results.iter();
        let dtypes = parameters.map(|result| Ok(dtype_of(compiled.py(), result.ty.element)?.unbind()));
        let results = dtypes.collect::<PyResult<Vec<_>>>()?.into_iter().zip(destinations).collect();
        Ok(Self { compiled: compiled.unbind(), inputs, results })
    }

    /// Fills the frame's results. Its guards have held, so the inputs have the kernel's types.
    pub fn run(&self, frame: &mut Frame) -> Result<(), Stop> {
        let (py, kernel) = (frame.py, &self.compiled.get().kernel);
        let signature = kernel.signature();
        let mut words = Words::new();
        for &size in &frame.symbols {
            words.push(size as u64);
        }
        let mut elements = 0;
        for (&at, parameter) in self.inputs.iter().zip(&signature.inputs) {
            let object = frame.get(at);
            match as_plain_array(object) {
                Some(array) if parameter.is_real_scalar() => {
                    words.push(scalar_word(array, parameter.ty.element))
                }
                Some(array) => elements += push_array(&mut words, array, parameter),
                None if object.is_instance_of::<PyFloat>() => words.push(object.extract::<f64>()?.to_bits()),
                None => words.push(object.extract::<i64>()?.cast_unsigned()),
            }
        }
        let mut copies = vec![];
        for ((dtype, destination), parameter) in self.results.iter().zip(&signature.results) {
            let array = if let Some(at) = *destination {
                let destination: &Array = frame.get(at).cast().map_err(PyErr::from)?;
                if self.can_write(frame, destination) {
                    destination.clone()
                } else {
                    copies.push((at, frame.results.len()));
                    with_same_strides(destination)?
                }
            } else {
                let mut shape = SmallVec::<[_; 6]>::new();
                for extent in &parameter.ty.shape {
                    shape.push(extent.resolve(&frame.symbols));
                }
                new_array(dtype.bind(py), &shape)?
            };
            elements += push_array(&mut words, &array, parameter);
            frame.results.push(array.into_any());
        }

        // SAFETY: the guards have matched each array to its parameter, and the frame keeps them alive. A result
        // is a new array, or a writable one that shares no memory with another, nor with an input that is read.
        let call = || unsafe { kernel.call_unchecked(&words) };
        match if elements < FEWEST_ELEMENTS_WITHOUT_GIL { call() } else { py.detach(call) } {
            Ok(()) => {}
            Err(error @ CallError::Failed { .. }) => return Err(Stop::Failed(raised(error))),
            Err(error) => return Err(raised(error).into()),
        }
        for (at, number) in copies {
            let [to, from] = [frame.get(at), &frame.results[number]].map(|array| array.as_ptr().cast());
            // SAFETY: both are arrays.
            if unsafe { PY_ARRAY_API.PyArray_CopyInto(py, to, from) } < 0 {
                return Err(PyErr::fetch(py).into());
            }
        }
        Ok(())
    }

    /// Whether a result can go straight into this array: the kernel neither reads it nor stops half-way.
    fn can_write(&self, frame: &Frame, array: &Array) -> bool {
        let read = self.inputs.iter().zip(&self.compiled.get().is_read).filter(|(_, is_read)| **is_read);
        !self.compiled.get().can_fail
            && !read
                .filter_map(|(&at, _)| as_plain_array(frame.get(at)))
                .any(|input| may_overlap(input, array))
    }
}

/// Gives the number of its elements.
#[inline]
fn push_array(words: &mut Words, array: &Array, parameter: &Parameter) -> usize {
    words.push(data(array).expose_provenance() as u64);
    for &(axis, stride) in &parameter.axes {
        if stride.is_run_time() {
            words.push((array.strides()[axis] / parameter.ty.element.bytes() as isize) as u64);
        }
    }
    array.len()
}

fn scalar_word(array: &Array, element: Element) -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: an array of rank 0 has one element, and a real one fits.
    unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(data(array), element.bytes()) };
    let bits = u64::from_le_bytes(bytes);
    if element.is_narrow_float() { Scalar::from_bits(bits, element).to_bits(Element::F32) } else { bits }
}
