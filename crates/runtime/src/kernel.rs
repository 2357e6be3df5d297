//! A compiled function, and calls whose arguments are checked at run time.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, slice};

use smallvec::SmallVec;

use crate::array::{bits_from_bytes, scalar_from_bytes};
use crate::layout::StandIn;
use crate::{Array, CallError, Element, Input, Output, Parameter, Signature, View, ViewMut};

type PerParameter<T> = SmallVec<[T; 8]>;

/// The two ways into a compiled function.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// `int NAME(sizes, inputs, results)`. The real type depends on the signature.
    pub direct: unsafe extern "C" fn(),
    /// Calls `direct`, with each argument read from the start of one word. Its status is in the low 32 bits.
    pub packed: unsafe extern "C" fn(*const u64) -> u64,
}

/// A compiled function. Clones share its code, which is freed with the last of them.
#[derive(Clone)]
pub struct Kernel {
    signature: Arc<Signature>,
    pub(crate) entry: Entry,
    _code: Arc<dyn Any + Send + Sync>,
}

/// A kernel with checked arguments, to be run any number of times.
pub struct Bound<'a> {
    kernel: &'a Kernel,
    words: SmallVec<[u64; 16]>,
    /// Stand-ins for the arguments that do not have their parameter's layout. Results have a destination.
    copies: Vec<(StandIn, Option<ViewMut<'a>>)>,
}

impl Kernel {
    /// Wraps compiled code.
    ///
    /// # Safety
    ///
    /// `entry` must be what matforge compiled from a function of this signature, for a CPU that this one can
    /// stand in for, and must stay valid until `code` is dropped.
    pub unsafe fn from_raw(signature: Signature, entry: Entry, code: impl Any + Send + Sync) -> Self {
        Self { signature: signature.into(), entry, _code: Arc::new(code) }
    }

    /// What it takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Checks the arguments, infers the run-time sizes from them, and writes the results.
    ///
    /// An argument that does not have its parameter's layout goes through a copy.
    pub fn call(&self, inputs: &[&dyn Input], results: &mut [&mut dyn Output]) -> Result<(), CallError> {
        let inputs = inputs.iter().map(|input| input.as_input());
        self.bind(inputs, results.iter_mut().map(|result| result.as_output()))?.run()
    }

    /// Like [`Kernel::call`], but returns the results as new arrays, each in its declared order.
    pub fn evaluate(&self, inputs: &[&dyn Input]) -> Result<Vec<Array>, CallError> {
        let mut results = self.signature.new_results(inputs)?;
        self.bind(inputs.iter().map(|input| input.as_input()), results.iter_mut().map(Output::as_output))?
            .run()?;
        Ok(results)
    }

    /// Runs the code, for a caller that has checked its arguments already.
    ///
    /// # Safety
    ///
    /// `words` must start with the arguments of the C function, one at the start of each, and the arrays that
    /// they point to must fit the signature. No result may share memory with another array that is used.
    #[inline]
    pub unsafe fn call_unchecked(&self, words: &[u64]) -> Result<(), CallError> {
        CallError::check(unsafe { (self.entry.packed)(words.as_ptr()) })
    }

    /// Does all that [`Kernel::call`] does before it runs the code.
    pub fn bind<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = View<'a>>,
        results: impl IntoIterator<Item = ViewMut<'a>>,
    ) -> Result<Bound<'a>, CallError> {
        let signature = &*self.signature;
        let mut views = signature.all_views(inputs, results)?;
        let words = signature.conform(&mut views)?.iter().map(|&size| size as u64).collect();
        let mut bound = Bound { kernel: self, words, copies: Vec::new() };
        for (index, (parameter, view)) in signature.parameters().zip(&views).enumerate() {
            match index < signature.inputs.len() {
                true if parameter.is_real_scalar() => bound.words.push(scalar_word(view)),
                is_input => bound.push_array(parameter, view, is_input)?,
            }
        }
        Ok(bound)
    }
}

impl Signature {
    /// Zeroed results for a call with these inputs, each in its declared order.
    pub fn new_results(&self, inputs: &[&dyn Input]) -> Result<Vec<Array>, CallError> {
        let sizes = self.sizes_for(inputs.iter().map(|input| input.as_input()))?;
        let allocate =
            |result: &Parameter| Array::zeros(result.ty.element, &result.ty.resolve(&sizes), result.order());
        self.results.iter().map(allocate).collect()
    }

    pub(crate) fn input_views<'a>(
        &self,
        inputs: impl IntoIterator<Item = View<'a>>,
    ) -> Result<PerParameter<View<'a>>, CallError> {
        let views: PerParameter<_> = inputs.into_iter().collect();
        self.check_count("inputs", self.inputs.len(), views.len())?;
        Ok(views)
    }

    #[inline]
    pub(crate) fn all_views<'a>(
        &self,
        inputs: impl IntoIterator<Item = View<'a>>,
        results: impl IntoIterator<Item = ViewMut<'a>>,
    ) -> Result<PerParameter<View<'a>>, CallError> {
        let mut views = self.input_views(inputs)?;
        views.extend(results.into_iter().map(|result| result.0));
        self.check_count("results", self.results.len(), views.len() - self.inputs.len())?;
        Ok(views)
    }
}

pub(crate) fn scalar_word(view: &View) -> u64 {
    // SAFETY: a view of rank 0 has one element.
    let bytes = unsafe { slice::from_raw_parts(view.start, view.element.bytes()) };
    match view.element {
        element if element.is_narrow_float() => scalar_from_bytes(bytes, view.element).to_bits(Element::F32),
        _ => bits_from_bytes(bytes),
    }
}

impl<'a> Bound<'a> {
    /// Runs the code, and writes the results.
    #[inline]
    pub fn run(&mut self) -> Result<(), CallError> {
        // SAFETY: `bind` checked each word against the signature, and the memory is still borrowed.
        unsafe { self.kernel.call_unchecked(&self.words) }?;
        for (copy, destination) in &mut self.copies {
            if let Some(destination) = destination {
                destination.copy_from(copy.view());
            }
        }
        Ok(())
    }

    fn push_array(
        &mut self,
        parameter: &Parameter,
        view: &View<'a>,
        is_input: bool,
    ) -> Result<(), CallError> {
        let place = |view: &View| Some((view.start, view.run_time_strides(parameter)?));
        let (start, strides) = match place(view) {
            Some(place) => place,
            None => {
                let mut copy = StandIn::new(parameter, &view.shape)?;
                if is_input {
                    copy.fill(view);
                }
                let place = place(copy.view()).expect("the copy has the parameter's layout");
                self.copies.push((copy, (!is_input).then(|| ViewMut(view.clone()))));
                place
            }
        };
        self.words.push(start.expose_provenance() as u64);
        self.words.extend(strides.into_iter().map(|stride| stride as u64));
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.signature)
    }
}
