//! Arguments for code that runs in another memory than the host's.

use crate::kernel::scalar_word;
use crate::layout::StandIn;
use crate::{Array, CallError, Input, Order, Parameter, Signature, Stride, View, ViewMut};

/// Copies of a call's arrays, each in one block of memory.
pub struct Staged<'a> {
    /// The arguments of the C function. The word of each array holds the offset of its first element in its block.
    pub words: Vec<u64>,
    /// The inputs that are arrays, and then the results.
    pub blocks: Vec<Block<'a>>,
}

/// The copy of one array.
pub struct Block<'a> {
    /// The parameter's name.
    pub name: String,
    /// The position of its word.
    pub position: usize,
    /// The greatest power of two, up to 256, that divides the address of the original's lowest byte.
    pub alignment: usize,
    copy: StandIn,
    destination: Option<ViewMut<'a>>,
}

impl Signature {
    /// The run-time sizes of a call with these inputs.
    pub fn sizes_for<'a>(&self, inputs: impl IntoIterator<Item = View<'a>>) -> Result<Vec<usize>, CallError> {
        Ok(self.conform(&mut self.input_views(inputs)?)?.into_vec())
    }

    /// The arguments of the C function. Only scalar inputs are read, so the arrays may be in a device's memory.
    /// Each must have its parameter's layout.
    pub fn words<'a>(
        &self,
        inputs: impl IntoIterator<Item = View<'a>>,
        results: impl IntoIterator<Item = ViewMut<'a>>,
    ) -> Result<Vec<u64>, CallError> {
        self.pack(inputs, results, |parameter, view, _, _| {
            let problem = || format!("has the strides {:?}, which {self} does not allow", view.strides);
            let strides =
                view.run_time_strides(parameter).ok_or_else(|| CallError::argument(parameter, problem()))?;
            Ok((view.start.addr(), strides.into_vec()))
        })
    }

    /// Copies the arrays of a call. If it `keeps_gaps`, those that have their parameter's layout keep their strides.
    pub fn stage<'a>(
        &self,
        inputs: impl IntoIterator<Item = View<'a>>,
        results: impl IntoIterator<Item = ViewMut<'a>>,
        keeps_gaps: bool,
    ) -> Result<Staged<'a>, CallError> {
        let mut blocks = Vec::new();
        let words = self.pack(inputs, results, |parameter, view, position, is_input| {
            let axes = view.strides.iter().map(|&stride| Stride::Fixed(stride)).enumerate().collect();
            let alike = (keeps_gaps && view.run_time_strides(parameter).is_some())
                .then(|| StandIn::new(&Parameter { axes, ..parameter.clone() }, &view.shape).ok());
            let mut copy = alike.flatten().map_or_else(|| StandIn::new(parameter, &view.shape), Ok)?;
            let (ones, nowhere) = (u128::MAX.to_ne_bytes(), vec![0; view.shape.len()]);
            // SAFETY: with strides of 0 there is one element, which is only copied as bytes.
            let marks = unsafe { View::from_raw(ones.as_ptr(), view.element, &view.shape, &nowhere) };
            copy.fill(if is_input { view } else { &marks });
            let offset = copy.first();
            let strides =
                copy.view().run_time_strides(parameter).expect("the copy has the parameter's layout");
            let alignment = 1 << (view.start.addr().wrapping_sub(offset) | 256).trailing_zeros();
            let destination = (!is_input).then(|| ViewMut(view.clone()));
            blocks.push(Block { name: parameter.name.clone(), position, alignment, copy, destination });
            Ok((offset, strides.into_vec()))
        })?;
        Ok(Staged { words, blocks })
    }

    /// `place` gets each array with its word's position and whether it is an input. It gives an address and strides.
    fn pack<'a>(
        &self,
        inputs: impl IntoIterator<Item = View<'a>>,
        results: impl IntoIterator<Item = ViewMut<'a>>,
        mut place: impl FnMut(&Parameter, &View<'a>, usize, bool) -> Result<(usize, Vec<isize>), CallError>,
    ) -> Result<Vec<u64>, CallError> {
        let mut views = self.all_views(inputs, results)?;
        let mut words: Vec<u64> = self.conform(&mut views)?.iter().map(|&size| size as u64).collect();
        for (index, (parameter, view)) in self.parameters().zip(&views).enumerate() {
            let is_input = index < self.inputs.len();
            if is_input && parameter.is_real_scalar() {
                words.push(scalar_word(view));
            } else {
                let (address, strides) = place(parameter, view, words.len(), is_input)?;
                words.push(address as u64);
                words.extend(strides.into_iter().map(|stride| stride as u64));
            }
        }
        Ok(words)
    }
}

impl Block<'_> {
    /// Whether the array is a result.
    pub fn is_result(&self) -> bool {
        self.destination.is_some()
    }

    /// An input's memory. For a result, 0xff where there is an element, and 0 in the gaps.
    pub fn bytes(&self) -> &[u8] {
        self.copy.bytes()
    }

    /// Writes the result, given its whole block.
    pub fn deliver(&mut self, bytes: &[u8]) -> Result<(), CallError> {
        let (own, View { element, shape, strides, .. }) = (self.copy.bytes(), self.copy.view());
        let block = Array::from_bytes(*element, &[own.len() / element.bytes()], Order::RowMajor, bytes)?;
        let first = block.as_input().start.wrapping_add(self.copy.first());
        if let Some(destination) = &mut self.destination {
            // SAFETY: `block` is as long as the copy, whose layout this is.
            destination.copy_from(&unsafe { View::from_raw(first, *element, shape, strides) });
        }
        Ok(())
    }
}
