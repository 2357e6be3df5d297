//! Runs a kernel on NumPy's arrays.

use matforge::{CallError, View, ViewMut};
use matforge_ir::{Element, Parameter};
use numpy::npyffi::PY_ARRAY_API;
use numpy::{PyArrayDescr, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use smallvec::SmallVec;

use crate::dtype::dtype_of;
use crate::error::raised;
use crate::function::Compiled;
use crate::layout::{Array, as_plain_array, data, may_overlap};
use crate::memory::new_array;
use crate::steps::{Frame, Ref, Stop};

/// With fewer elements in all, a call is over before another thread could use the GIL, and getting it back
/// can take milliseconds.
const FEWEST_ELEMENTS_WITHOUT_GIL: usize = 4096;

pub struct Launch {
    compiled: Py<Compiled>,
    inputs: Vec<Ref>,
    /// The type of each result, and the caller's array that it goes into.
    results: Vec<(Py<PyArrayDescr>, Option<Ref>)>,
}

/// The views in it are valid while the frame keeps their arrays.
struct Detached<'a, 'b>(&'a mut matforge::Bound<'b>);

// SAFETY: it never leaves the thread. PyO3 asks for `Send` only to keep Python objects out, and it has none.
unsafe impl Send for Detached<'_, '_> {}

impl Detached<'_, '_> {
    fn run(self) -> Result<(), CallError> {
        self.0.run()
    }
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
        let mut copies = SmallVec::<[_; 2]>::new();
        for ((dtype, destination), parameter) in self.results.iter().zip(&signature.results) {
            let array = match destination {
                Some(at) if self.can_write(frame, frame.get(*at).cast().map_err(PyErr::from)?) => {
                    frame.get(*at).clone()
                }
                _ => {
                    let sizes = parameter.ty.shape.iter().map(|extent| extent.resolve(&frame.symbols));
                    copies.extend(destination.map(|at| (at, frame.results.len())));
                    new_array(dtype.bind(py), &sizes.collect::<SmallVec<[_; 6]>>())?.into_any()
                }
            };
            frame.results.push(array);
        }

        let mut numbers = SmallVec::<[u64; 8]>::new();
        let mut elements = 0;
        for &at in &self.inputs {
            let object = frame.get(at);
            numbers.push(match (as_plain_array(object), object) {
                (Some(array), _) => {
                    elements += array.len();
                    0
                }
                (None, number) if number.is_instance_of::<PyFloat>() => number.extract::<f64>()?.to_bits(),
                (None, number) => number.extract::<i64>()?.cast_unsigned(),
            });
        }
        let input = |((&at, parameter), number): ((&Ref, &Parameter), &u64)| {
            let element = parameter.ty.element;
            // SAFETY: the frame keeps the array, and `numbers` outlives the call.
            unsafe {
                match as_plain_array(frame.get(at)) {
                    Some(array) => {
                        View::from_raw(data(array), element, array.shape(), &strides(array, element))
                    }
                    None => View::from_raw(std::ptr::from_ref(number).cast(), element, &[], &[]),
                }
            }
        };
        let result = |(array, parameter): (&Bound<PyAny>, &Parameter)| {
            // SAFETY: it is a new array, or one whose guards say that it is writable and that no other
            // result shares its memory. No input that is read does either.
            unsafe {
                let (array, element): (&Array, _) = (array.cast_unchecked(), parameter.ty.element);
                elements += array.len();
                ViewMut::from_raw(data(array), element, array.shape(), &strides(array, element))
            }
        };
        let inputs = self.inputs.iter().zip(&signature.inputs).zip(&numbers).map(input);
        let results = frame.results.iter().zip(&signature.results).map(result);
        let mut bound = kernel.bind(inputs, results).map_err(raised)?;
        let call = Detached(&mut bound);
        match if elements < FEWEST_ELEMENTS_WITHOUT_GIL { call.run() } else { py.detach(|| call.run()) } {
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

/// In elements, whose size is a power of two.
fn strides(array: &Array, element: Element) -> SmallVec<[isize; 6]> {
    array.strides().iter().map(|stride| stride >> element.bytes().trailing_zeros()).collect()
}
