//! Finished graphs, and their code.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::slice;

use itertools::Itertools;
use matforge::{Compiler, Kernel, Signature};
use matforge_compile::TargetSpec;
use matforge_ir::{Extent, Kind, Type};
use numpy::PyArrayDescr;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::dtype::dtype_of;
use crate::error::raised;
use crate::gpu::OnCard;
use crate::object::Size;

/// Its name, its element type and its shape.
type Input<'a, 'py> = (&'a str, Bound<'py, PyArrayDescr>, Vec<Size>);

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The functions of a file.
#[pyfunction]
pub fn load(path: PathBuf, strict: bool) -> PyResult<Vec<Function>> {
    let module = Compiler::new().strict(strict).load(path).map_err(raised)?;
    Ok(module.functions().iter().map(|function| Function(function.clone().into())).collect())
}

/// A graph with its inputs and results.
#[pyclass(frozen, eq, hash, module = "matforge._native")]
#[derive(PartialEq)]
pub struct Function(pub matforge_ir::Function);

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.graph.hash(state);
    }
}

/// A function's code for this CPU.
#[pyclass(frozen, module = "matforge._native")]
pub struct Compiled {
    pub kernel: Kernel,
    /// Whether the results depend on each input.
    pub is_read: Vec<bool>,
    pub can_fail: bool,
}

impl Function {
    pub fn has_room(&self, symbols: &[usize]) -> bool {
        self.0.graph.requirements.iter().all(|requirement| requirement.holds(symbols))
    }
}

#[pymethods]
impl Function {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn signature(&self) -> String {
        Signature::of(&self.0).to_string()
    }

    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Input<'_, 'py>>> {
        let inputs = self.0.inputs.iter();
        let shape = |ty: &Type| ty.shape.iter().copied().map_into().collect();
        inputs.map(|input| Ok((&*input.name, dtype_of(py, input.ty.element)?, shape(&input.ty)))).collect()
    }

    /// For each of the last results, the input that it replaces.
    #[getter]
    fn written(&self) -> Vec<usize> {
        self.0.mlir.iter().flat_map(|interface| interface.written.clone()).collect()
    }

    /// Whether the graph is right for these run-time sizes. `x[2:]`, say, is built for two rows or more.
    fn suits(&self, symbols: Vec<usize>) -> bool {
        self.has_room(&symbols)
    }

    #[getter]
    fn has_requirements(&self) -> bool {
        !self.0.graph.requirements.is_empty()
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        serde_json::to_vec(&(VERSION, &self.0)).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        match serde_json::from_slice::<(&str, matforge_ir::Function)>(bytes) {
            Ok((VERSION, function)) => function.graph.verify().map(|()| Self(function)).map_err(raised),
            _ => Err(PyValueError::new_err(format!(
                "the kernel was not pickled by matforge's version {VERSION}"
            ))),
        }
    }

    fn compile(&self, py: Python) -> PyResult<Compiled> {
        let kernel = py.detach(|| Compiler::new().compile(&self.0.clone().into())).map_err(raised)?;
        let uses = self.0.graph.use_counts();
        let is_read = self.0.graph.inputs().iter().map(|input| uses[input.index()] > 0).collect();
        Ok(Compiled { kernel, is_read, can_fail: self.0.graph.can_fail() })
    }

    fn load_on_card(&self, py: Python, card: u16) -> PyResult<OnCard> {
        py.detach(|| OnCard::load(self.0.clone(), card)).map_err(raised)
    }

    fn explain(&self, py: Python) -> PyResult<String> {
        let reports =
            py.detach(|| matforge_compile::explain(slice::from_ref(&self.0), &TargetSpec::native()));
        Ok(reports.map_err(raised)?.iter().join(""))
    }

    /// The run-time sizes that some value has on two axes, and those that a product sums over.
    fn inner_sizes(&self) -> (BTreeSet<usize>, BTreeSet<usize>) {
        let (graph, mut repeated, mut summed) = (&self.0.graph, BTreeSet::new(), BTreeSet::new());
        for (_, node) in graph.nodes() {
            repeated.extend(node.ty.shape.iter().copied().flat_map(Extent::symbols).duplicates());
            if let Kind::Contract(maps, _) = &node.kind {
                let extents = graph.loop_extents(maps, &node.operands);
                summed.extend(maps.summed().flat_map(|number| extents[number].symbols()));
            }
        }
        (repeated, summed)
    }
}
