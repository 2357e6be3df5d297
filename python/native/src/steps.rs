//! Runs the steps that a trace recorded: guards before the kernel, and effects after it.

use itertools::{Itertools, iproduct};
use numpy::npyffi::PY_ARRAY_API;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};
use pyo3::{ffi, intern};
use smallvec::SmallVec;

use crate::function::Function;
use crate::layout::{Pattern, as_plain_array, has_distinct_elements, is_writable, may_overlap};
use crate::object::Extent;

/// A slot, or if it is negative a constant, counted from -1.
pub type Ref = isize;
pub type Object<'py> = Bound<'py, PyAny>;

/// What a load gives if there is no such item or attribute.
const MISSING: Ref = -1;

/// Those down to `Store` fill the next slot. The others check.
enum Operation {
    /// `(object, name)`, without the class's own `__getattr__`.
    Attribute,
    /// `(mapping, key)`, without a dictionary's own `__getitem__`.
    Item,
    /// Of a list or a tuple.
    Element(usize),
    /// `(function, *arguments)`
    Call,
    Size(matforge_ir::Extent),
    Tuple,
    /// The kernel's result of this number.
    Result(usize),
    /// The element of an array of rank 0.
    Scalar,
    /// `(dictionary, key, value)`
    Store,
    Is,
    /// `(object, class)`, exactly.
    Type,
    /// The same type and value. Floats have the same bits.
    Equal,
    Length(usize),
    /// `(dictionary, tuple)`: it has these keys, in this order.
    Keys,
    Array(Py<Pattern>),
    Writable,
    /// The run-time sizes suit this graph.
    Sizes(Py<Function>),
    /// No two are the same object.
    Distinct,
    /// None of this many arrays shares memory with a later one.
    Apart(usize),
}

pub struct Step {
    operation: Operation,
    refs: SmallVec<[Ref; 3]>,
}

/// Why the steps stopped.
pub enum Stop {
    /// The trace does not suit the call.
    Mismatch,
    /// It would, but arguments share memory in a way that it knows nothing of.
    Overlap,
    /// The values admit no result, and nothing has been changed.
    Failed(PyErr),
    Error(PyErr),
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Self {
        Self::Error(error)
    }
}

impl Step {
    pub fn parse((name, refs, detail): (String, Vec<Ref>, Object)) -> PyResult<Self> {
        let operation = match name.as_str() {
            "attribute" => Operation::Attribute,
            "item" => Operation::Item,
            "element" => Operation::Element(detail.extract()?),
            "call" => Operation::Call,
            "size" => Operation::Size(detail.cast::<Extent>()?.get().0),
            "tuple" => Operation::Tuple,
            "result" => Operation::Result(detail.extract()?),
            "scalar" => Operation::Scalar,
            "store" => Operation::Store,
            "is" => Operation::Is,
            "type" => Operation::Type,
            "equal" => Operation::Equal,
            "length" => Operation::Length(detail.extract()?),
            "keys" => Operation::Keys,
            "array" => Operation::Array(detail.cast_into()?.unbind()),
            "sizes" => Operation::Sizes(detail.cast_into()?.unbind()),
            "writable" => Operation::Writable,
            "distinct" => Operation::Distinct,
            "apart" => Operation::Apart(detail.extract()?),
            _ => return Err(PyValueError::new_err(format!("there is no step `{name}`"))),
        };
        Ok(Self { operation, refs: refs.into() })
    }
}

/// The state of one call.
pub struct Frame<'a, 'py> {
    pub py: Python<'py>,
    constants: &'a [Object<'py>],
    arguments: &'a [Object<'py>],
    slots: SmallVec<[Object<'py>; 24]>,
    pub symbols: SmallVec<[usize; 4]>,
    pub results: SmallVec<[Object<'py>; 4]>,
}

impl<'a, 'py> Frame<'a, 'py> {
    #[inline]
    pub fn new(constants: &'a Bound<'py, PyTuple>, arguments: &'a [Object<'py>]) -> Self {
        let (slots, symbols, results) = Default::default();
        Self { py: constants.py(), constants: constants.as_slice(), arguments, slots, symbols, results }
    }

    #[inline]
    pub fn get(&self, at: Ref) -> &Object<'py> {
        match usize::try_from(at) {
            Ok(slot) => self.arguments.get(slot).unwrap_or_else(|| &self.slots[slot - self.arguments.len()]),
            Err(_) => &self.constants[!at as usize],
        }
    }

    #[inline]
    pub fn run(&mut self, steps: &[Step]) -> Result<(), Stop> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    #[inline]
    fn step(&mut self, Step { operation, refs }: &Step) -> Result<(), Stop> {
        let py = self.py;
        let operand = |position: usize| self.get(refs[position]);
        let check = |holds: bool| if holds { Ok(()) } else { Err(Stop::Mismatch) };
        let loaded = match operation {
            Operation::Attribute => self.attribute(operand(0), operand(1)),
            Operation::Item => item(operand(0), operand(1))?.unwrap_or_else(|| self.get(MISSING).clone()),
            Operation::Element(index) => match operand(0).cast::<PyTuple>() {
                Ok(tuple) => tuple.get_item(*index)?,
                Err(_) => operand(0).cast::<PyList>().map_err(PyErr::from)?.get_item(*index)?,
            },
            Operation::Call => self.call(refs)?,
            Operation::Size(extent) => {
                let Ok(size) = extent.resolve(&self.symbols).into_pyobject(py);
                size.into_any()
            }
            Operation::Tuple => PyTuple::new(py, refs.iter().map(|&at| self.get(at)))?.into_any(),
            Operation::Result(number) => self.results[*number].clone(),
            Operation::Scalar => {
                let array = as_plain_array(operand(0)).ok_or(Stop::Mismatch)?.clone().into_ptr();
                // SAFETY: NumPy takes over the reference, and returns a new one.
                unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Return(py, array.cast()))? }
            }
            Operation::Store => {
                operand(0).set_item(operand(1), operand(2))?;
                py.None().into_bound(py)
            }
            Operation::Is => return check(operand(0).is(operand(1))),
            Operation::Type => return check(operand(0).get_type_ptr().cast() == operand(1).as_ptr()),
            Operation::Equal => return check(is_equal(operand(0), operand(1))?),
            Operation::Length(length) => {
                let own = operand(0).cast::<PyTuple>().map(|tuple| tuple.len());
                return check(
                    own.or_else(|_| operand(0).cast::<PyList>().map(|list| list.len())).ok() == Some(*length),
                );
            }
            Operation::Keys => return check(has_keys(operand(0), operand(1))?),
            Operation::Array(pattern) => {
                let mut symbols = std::mem::take(&mut self.symbols);
                let matches = pattern.get().matches(self.get(refs[0]), &mut symbols);
                self.symbols = symbols;
                return check(matches);
            }
            Operation::Writable => {
                let array = operand(0).cast().map_err(PyErr::from)?;
                check(is_writable(array))?;
                return if has_distinct_elements(array) { Ok(()) } else { Err(Stop::Overlap) };
            }
            Operation::Sizes(function) => return check(function.get().has_room(&self.symbols)),
            Operation::Distinct => return check(self.are_distinct(refs)),
            Operation::Apart(written) => return self.check_apart(refs, *written),
        };
        self.slots.push(loaded);
        Ok(())
    }

    fn attribute(&self, object: &Object<'py>, name: &Object<'py>) -> Object<'py> {
        // SAFETY: both are alive, and the result is a new reference or an error.
        let found = unsafe {
            Bound::from_owned_ptr_or_err(
                self.py,
                ffi::PyObject_GenericGetAttr(object.as_ptr(), name.as_ptr()),
            )
        };
        found.unwrap_or_else(|_| self.get(MISSING).clone())
    }

    fn call(&self, refs: &[Ref]) -> PyResult<Object<'py>> {
        let arguments: SmallVec<[_; 4]> = refs[1..].iter().map(|&at| self.get(at).as_ptr()).collect();
        let function = self.get(refs[0]).as_ptr();
        // SAFETY: the frame keeps them all alive, and the result is a new reference or an error.
        unsafe {
            let result =
                ffi::PyObject_Vectorcall(function, arguments.as_ptr(), arguments.len(), std::ptr::null_mut());
            Bound::from_owned_ptr_or_err(self.py, result)
        }
    }

    fn are_distinct(&self, refs: &[Ref]) -> bool {
        let mut addresses: SmallVec<[_; 24]> = refs.iter().map(|&at| self.get(at).as_ptr()).collect();
        addresses.sort_unstable();
        addresses.iter().tuple_windows().all(|(a, b)| a != b)
    }

    fn check_apart(&self, refs: &[Ref], written: usize) -> Result<(), Stop> {
        for pair in iproduct!(0..written, 0..refs.len()).filter(|(first, second)| first < second) {
            let [a, b] = [pair.0, pair.1].map(|position| self.get(refs[position]));
            if may_overlap(a.cast().map_err(PyErr::from)?, b.cast().map_err(PyErr::from)?) {
                let numpy = self.py.import(intern!(self.py, "numpy"))?;
                if numpy.call_method1(intern!(self.py, "shares_memory"), (a, b))?.is_truthy()? {
                    return Err(Stop::Overlap);
                }
            }
        }
        Ok(())
    }
}

fn item<'py>(mapping: &Object<'py>, key: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    match mapping.cast::<PyDict>() {
        Ok(dictionary) => dictionary.get_item(key),
        Err(_) => mapping.contains(key)?.then(|| mapping.get_item(key)).transpose(),
    }
}

fn has_keys(dictionary: &Object, keys: &Object) -> PyResult<bool> {
    let (dictionary, keys) = (dictionary.cast::<PyDict>()?, keys.cast::<PyTuple>()?.as_slice());
    let is_same = |((own, _), key): ((Object, Object), &Object)| is_equal(&own, key).unwrap_or(false);
    Ok(dictionary.len() == keys.len() && dictionary.iter().zip(keys).all(is_same))
}

fn is_equal(a: &Object, b: &Object) -> PyResult<bool> {
    if a.is(b) || a.get_type_ptr() != b.get_type_ptr() {
        return Ok(a.is(b));
    }
    match (a.cast::<PyFloat>(), b.cast::<PyFloat>()) {
        (Ok(a), Ok(b)) => Ok(a.value().to_bits() == b.value().to_bits()),
        _ => a.eq(b),
    }
}
