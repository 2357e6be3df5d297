//! Runs a kernel on arrays in a card's memory.

use itertools::Itertools;
use matforge::gpu::{Card, LoadedKernel, Stream};
use matforge::{Compiler, View, ViewMut};
use matforge_ir::{Element, Parameter};
use numpy::{PyArrayDescr, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::dtype::{dtype_of, element_of};
use crate::error::raised;
use crate::layout::data;

/// A NumPy array with an argument's layout, and the argument's address on the card. A scalar input is the array.
type Described<'py> = (Bound<'py, PyUntypedArray>, usize);

/// A function's code on one card.
#[pyclass(frozen, module = "matforge._native")]
pub struct OnCard(LoadedKernel);

impl OnCard {
    pub fn load(function: matforge_ir::Function, card: u16) -> matforge::Result<Self> {
        let target = if Card::open(card)?.capability()? == 90 { "sm_90" } else { "sm_80" };
        Compiler::new().target(target).compile_for_gpu(&function.into())?.load(card).map(Self)
    }

    fn inputs<'a>(&self, inputs: &'a [Described]) -> PyResult<Vec<View<'a>>> {
        let view = |((array, address), parameter): (&Described, &Parameter)| {
            let element = element_of(&array.dtype())?;
            let start = if parameter.is_real_scalar() {
                data(array)
            } else {
                std::ptr::without_provenance_mut(*address)
            };
            // SAFETY: the host reads only scalars, which the array holds.
            Ok(unsafe { View::from_raw(start, element, array.shape(), &strides(array, element)) })
        };
        inputs.iter().zip(&self.0.signature().inputs).map(view).collect()
    }
}

#[pymethods]
impl OnCard {
    /// The type and the shape of each result.
    fn results<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Described>,
    ) -> PyResult<Vec<(Bound<'py, PyArrayDescr>, Vec<usize>)>> {
        let signature = self.0.signature();
        let sizes = signature.sizes_for(self.inputs(&inputs)?).map_err(raised)?;
        signature
            .results
            .iter()
            .map(|result| Ok((dtype_of(py, result.ty.element)?, result.ty.resolve(&sizes))))
            .collect()
    }

    /// Queues a call. `allocate` gives the address of a number of bytes on the card.
    fn launch(
        &self,
        inputs: Vec<Described>,
        results: Vec<Described>,
        allocate: &Bound<PyAny>,
        stream: usize,
    ) -> PyResult<()> {
        let view = |(array, address): &Described| {
            let (start, element) = (std::ptr::without_provenance_mut(*address), element_of(&array.dtype())?);
            // SAFETY: the host never touches it.
            PyResult::Ok(unsafe {
                ViewMut::from_raw(start, element, array.shape(), &strides(array, element))
            })
        };
        let results: Vec<_> = results.iter().map(view).try_collect()?;
        let call = self.0.bind(self.inputs(&inputs)?, results).map_err(raised)?;
        let workspace = match call.workspace_bytes() {
            0 => 0,
            bytes => allocate.call1((bytes,))?.extract()?,
        };
        // SAFETY: the addresses are those of live arrays, whose library frees memory in the order of this stream.
        allocate.py().detach(|| unsafe { call.launch(workspace, Stream(stream)) }).map_err(raised)
    }
}

/// In elements.
fn strides(array: &Bound<PyUntypedArray>, element: Element) -> Vec<isize> {
    array.strides().iter().map(|stride| stride / element.bytes().cast_signed()).collect()
}
