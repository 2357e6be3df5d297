//! Matches arrays to the layouts of parameters.

use itertools::Itertools;
use smallvec::smallvec;

use crate::view::{PerAxis, element_count};
use crate::{Array, CallError, Order, Output, Parameter, Stride, View, ViewMut};

impl View<'_> {
    /// The run-time strides to pass, if a kernel can work on the array where it lies.
    pub(crate) fn run_time_strides(&self, parameter: &Parameter) -> Option<PerAxis<isize>> {
        let is_empty = self.shape.contains(&0);
        let (mut gapless, mut passed) = (1isize, PerAxis::new());
        for &(axis, declared) in &parameter.axes {
            let (size, actual) = (self.shape[axis], self.strides[axis]);
            let stride = match declared {
                Stride::Gapless => gapless,
                Stride::Fixed(stride) => stride,
                Stride::Leading if size <= 1 => gapless,
                Stride::Leading => actual.max(gapless),
                Stride::Any => actual,
            };
            if stride != actual && size > 1 && !is_empty {
                return None;
            }
            passed.extend(declared.is_run_time().then_some(stride));
            gapless = stride.saturating_mul(size.try_into().unwrap_or(isize::MAX));
        }
        Some(passed)
    }
}

/// Memory in a parameter's layout, for an argument that has another.
pub(crate) struct StandIn {
    view: ViewMut<'static>,
    memory: Array,
}

impl StandIn {
    /// Filled with zeros.
    pub fn new(parameter: &Parameter, shape: &[usize]) -> Result<Self, CallError> {
        let (mut strides, mut gapless): (PerAxis<isize>, _) = (smallvec![0; shape.len()], 1isize);
        let (mut span, mut first) = (1isize, 0isize);
        for &(axis, declared) in &parameter.axes {
            strides[axis] = match declared {
                Stride::Gapless | Stride::Leading => gapless,
                Stride::Fixed(stride) => stride,
                // Beyond every fixed stride, whichever axis has it.
                Stride::Any => span.max(fixed_span(parameter, shape)),
            };
            let size = isize::try_from(shape[axis]).map_err(|_| CallError::OutOfMemory)?;
            let reach = strides[axis].saturating_mul(size - 1);
            span = span.saturating_add(reach.saturating_abs());
            first = first.saturating_sub(reach.min(0));
            gapless = strides[axis].saturating_mul(size);
        }
        if element_count(shape) != Some(0) && !are_apart(shape, &strides) {
            let problem = format!("must have the strides {strides:?}, at which its elements share memory");
            return Err(CallError::argument(parameter, problem));
        }
        let element = parameter.ty.element;
        let mut memory = Array::zeros(element, &[span as usize], Order::RowMajor)?;
        let start = memory.as_output().0.start.wrapping_offset(first * element.bytes() as isize);
        // SAFETY: the elements are apart and inside `memory`, which is kept, and does not move with its owner.
        let view = unsafe { ViewMut::from_raw(start, element, shape, &strides) };
        Ok(Self { view, memory })
    }

    pub fn view(&self) -> &View<'_> {
        &self.view.0
    }

    /// From the lowest element to the highest, with the gaps.
    pub fn bytes(&self) -> &[u8] {
        if self.view().shape.contains(&0) { &[] } else { self.memory.bytes() }
    }

    /// Where the first element is in [`StandIn::bytes`].
    pub fn first(&self) -> usize {
        (self.view().start.addr() - self.memory.bytes().as_ptr().addr()).min(self.bytes().len())
    }

    pub fn fill(&mut self, source: &View) {
        self.view.copy_from(source);
    }
}

/// The elements that the axes with fixed strides cover together.
fn fixed_span(parameter: &Parameter, shape: &[usize]) -> isize {
    let reach = |&(axis, stride): &(usize, Stride)| match stride {
        Stride::Fixed(stride) => {
            stride.saturating_abs().saturating_mul(shape[axis].saturating_sub(1) as isize)
        }
        _ => 0,
    };
    parameter.axes.iter().map(reach).fold(1, isize::saturating_add)
}

/// Whether each stride steps over all that the smaller ones cover.
fn are_apart(shape: &[usize], strides: &[isize]) -> bool {
    let axes = strides.iter().map(|stride| stride.unsigned_abs()).zip(shape).filter(|(_, size)| **size > 1);
    let covered = axes.sorted().try_fold(1usize, |covered, (stride, size)| {
        (stride >= covered).then(|| covered.saturating_add(stride.saturating_mul(size - 1)))
    });
    covered.is_some()
}
