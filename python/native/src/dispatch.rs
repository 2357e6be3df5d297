//! The cached call: finds a trace whose guards hold, and replays it.

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use smallvec::SmallVec;

use crate::function::Compiled;
use crate::launch::Launch;
use crate::steps::{Frame, Object, Ref, Step, Stop};

/// A new trace can fail its own guards only if another thread changes what it reads.
const ATTEMPTS: usize = 4;

type Steps<'py> = Vec<(String, Vec<Ref>, Object<'py>)>;
/// Its code, the slot of each input, and for each result any array that it goes into.
type Kernel<'py> = (Bound<'py, Compiled>, Vec<Ref>, Vec<Option<Ref>>);

/// One trace.
#[pyclass(frozen, module = "matforge._native")]
pub struct Entry {
    positional: usize,
    keywords: Py<PyTuple>,
    constants: Py<PyTuple>,
    guards: Vec<Step>,
    launch: Option<Launch>,
    /// Steps that raise where the traced code would have.
    checks: Vec<Step>,
    effects: Vec<Step>,
    returned: Ref,
}

#[pymethods]
impl Entry {
    #[new]
    fn new<'py>(
        parameters: (usize, Bound<'py, PyTuple>),
        constants: Vec<Object<'py>>,
        guards: Steps<'py>,
        launch: Option<Kernel<'py>>,
        effects: (usize, Steps<'py>),
        returned: Ref,
    ) -> PyResult<Self> {
        let parse = |steps: Steps| steps.into_iter().map(Step::parse).collect::<PyResult<_>>();
        let (count, mut checks) = effects;
        let effects = checks.split_off(count);
        Ok(Self {
            positional: parameters.0,
            constants: PyTuple::new(parameters.1.py(), constants)?.unbind(),
            keywords: parameters.1.unbind(),
            guards: parse(guards)?,
            launch: launch.map(|(code, inputs, results)| Launch::new(code, inputs, results)).transpose()?,
            checks: parse(checks)?,
            effects: parse(effects)?,
            returned,
        })
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.constants)
    }
}

impl Entry {
    /// `arguments` ends with the values of the keywords `names`.
    fn call<'py>(
        &self,
        py: Python<'py>,
        arguments: &[Object<'py>],
        names: &[Object<'py>],
    ) -> Result<Object<'py>, Stop> {
        let keywords = self.keywords.bind(py).as_slice();
        let is_same = |(a, b): (&Object, &Object)| a.is(b) || a.eq(b).unwrap_or(false);
        if arguments.len() - names.len() != self.positional
            || keywords.len() != names.len()
            || !keywords.iter().zip(names).all(is_same)
        {
            return Err(Stop::Mismatch);
        }
        let mut frame = Frame::new(self.constants.bind(py), arguments);
        frame.run(&self.guards).map_err(|stop| match stop {
            // Such as a division by zero, which a new trace meets in the user's own code.
            Stop::Error(error) if error.is_instance_of::<PyException>(py) => Stop::Mismatch,
            other => other,
        })?;
        if let Some(launch) = &self.launch {
            launch.run(&mut frame)?;
        }
        frame.run(&self.checks).map_err(|stop| match stop {
            Stop::Error(error) if error.is_instance_of::<PyException>(py) => Stop::Failed(error),
            other => other,
        })?;
        frame.run(&self.effects)?;
        Ok(frame.get(self.returned).clone())
    }
}

/// The base of `matforge.Jit`, which has the methods `_miss` and `_fall_back`.
#[pyclass(frozen, subclass, module = "matforge._native")]
pub struct Dispatcher {
    /// The traces, in the order in which they are tried.
    #[pyo3(get)]
    entries: Py<PyList>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*arguments, **_keywords))]
    fn new(arguments: &Bound<PyTuple>, _keywords: Option<&Bound<PyDict>>) -> Self {
        Self { entries: PyList::empty(arguments.py()).unbind() }
    }

    #[pyo3(signature = (*positional, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let py = this.py();
        let (mut names, mut all) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 8]>::new());
        let mut arguments = positional.as_slice();
        if let Some(keywords) = keywords {
            all.extend(positional);
            for (name, value) in keywords {
                names.push(name);
                all.push(value);
            }
            arguments = &all;
        }
        let dictionary = || keywords.map_or_else(|| PyDict::new(py), Bound::clone);
        let fall_back = |error: Option<PyErr>| {
            this.call_method1(intern!(py, "_fall_back"), (error, positional, dictionary()))
        };
        let attempt =
            |entry: Object<'py>| match entry.cast_exact::<Entry>()?.get().call(py, arguments, &names) {
                Ok(returned) => Ok(Some(returned)),
                Err(Stop::Mismatch) => Ok(None),
                Err(Stop::Overlap) => fall_back(None).map(Some),
                Err(Stop::Failed(error)) => fall_back(Some(error)).map(Some),
                Err(Stop::Error(error)) => Err(error),
            };
        for entry in this.get().entries.bind(py) {
            if let Some(returned) = attempt(entry)? {
                return Ok(returned);
            }
        }
        for _ in 0..ATTEMPTS {
            if let Some(returned) =
                attempt(this.call_method1(intern!(py, "_miss"), (positional, dictionary()))?)?
            {
                return Ok(returned);
            }
        }
        Err(PyRuntimeError::new_err("what the function reads keeps changing while it is traced"))
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.entries)
    }
}
