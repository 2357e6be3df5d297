//! Gives each buffer its place in device memory: the caller's array, or a part of the workspace.

use std::sync::Arc;

use itertools::Itertools;
use matforge_compile::{Argument, arguments};
use matforge_ir::{Extent, Function, Parameter, Stride};
use matforge_loops::{Buffer, Role, Stage};

use crate::array::{Array, Source};
use crate::steps::Step;
use crate::{Formula, WORKSPACE_ALIGNMENT};

/// The arrays of a function, and the workspace that some of them are in.
pub struct Memory<'a> {
    function: &'a Function,
    /// The inputs, then the results, then all the others.
    pub arrays: Vec<Array>,
    pub workspace_bytes: Formula,
    /// The position among the C function's arguments of each input and each result.
    positions: Vec<usize>,
}

/// The bytes that an array spans: so many before its first element, and so many from there on.
struct Span {
    below: Formula,
    above: Formula,
}

impl<'a> Memory<'a> {
    /// Temporaries have no place of their own until [`Memory::place_temporaries`].
    pub fn new(function: &'a Function, buffers: &[Buffer]) -> Self {
        let arguments = arguments(function);
        let is_operand = |argument: &Argument| {
            matches!(argument, Argument::Scalar(..) | Argument::Input(_) | Argument::Result(_))
        };
        let (positions, symbols): (Vec<_>, Vec<_>) =
            (0..arguments.len()).partition(|&at| is_operand(&arguments[at]));
        let symbols = Arc::<[usize]>::from(symbols);
        let array = |(number, buffer): (usize, &Buffer)| {
            let source = match (&buffer.role, positions.get(number).map(|&at| (at, arguments[at]))) {
                (_, Some((position, Argument::Scalar(_, passed)))) => Source::Scalar(position, passed),
                (_, Some((position, _))) => Source::Memory(Formula::Argument(position)),
                (Role::Constant(bits), _) => Source::Table(bits.clone(), Default::default()),
                _ => Source::Memory(Formula::Workspace),
            };
            Array {
                ty: buffer.ty.clone(),
                source,
                layout: buffer.home.layout.clone(),
                symbols: symbols.clone(),
                row_multiple: 1,
            }
        };
        let arrays = buffers.iter().enumerate().map(array).collect();
        Self { function, arrays, workspace_bytes: 0.into(), positions }
    }

    /// Whether a buffer that this step writes must go to memory.
    pub fn is_kept(&self, buffer: usize, steps: &[Step], step: usize) -> bool {
        buffer < self.positions.len()
            || steps.iter().positions(|other| other.reads(buffer)).any(|other| other != step)
    }

    fn allocate(&mut self, bytes: Formula) -> Formula {
        let start = self.workspace_bytes.clone();
        self.workspace_bytes = start.clone() + bytes.div_ceil(WORKSPACE_ALIGNMENT) * WORKSPACE_ALIGNMENT;
        Formula::Workspace + start
    }

    /// A temporary takes the place of an earlier one of its size, once nothing needs that any more.
    pub fn place_temporaries(&mut self, steps: &[Step]) {
        // For each place: its size, its address, and the last step that uses it.
        let mut places: Vec<(Formula, Formula, usize)> = vec![];
        let written = steps
            .iter()
            .enumerate()
            .flat_map(|(step, own)| own.stages().iter().map(move |stage| (step, stage.output)));
        for (first, buffer) in written.unique_by(|&(_, buffer)| buffer) {
            let last =
                steps.iter().rposition(|step| step.reads(buffer) || step.writes(buffer)).unwrap_or(first);
            if buffer < self.positions.len() || last == first && matches!(steps[first], Step::Batch(_)) {
                continue;
            }
            let ty = &self.arrays[buffer].ty;
            let bytes = ty.shape.iter().map(|&extent| Formula::from(extent)).product::<Formula>()
                * ty.element.bytes();
            let free = places.iter().position(|(size, _, until)| *size == bytes && *until < first);
            let address = free.map_or_else(|| self.allocate(bytes.clone()), |free| places.remove(free).1);
            self.arrays[buffer].source = Source::Memory(address.clone());
            places.push((bytes, address, last));
        }
    }

    /// Places a copy of a factor, which takes no memory in the calls where `is_wanted` is 0.
    pub fn place_copy(&mut self, buffer: usize, is_wanted: Formula) {
        let Array { ty, layout, row_multiple, .. } = &self.arrays[buffer];
        let mut sizes = layout.axes.iter().map(|&(axis, _)| Formula::from(ty.shape[axis]));
        let row = sizes.next().map(|size| size.div_ceil(*row_multiple) * *row_multiple);
        let bytes = row.into_iter().chain(sizes).product::<Formula>() * ty.element.bytes();
        self.arrays[buffer].source = Source::Memory(self.allocate(bytes * is_wanted));
    }

    fn parameter(&self, buffer: usize) -> &'a Parameter {
        self.function
            .inputs
            .iter()
            .chain(&self.function.results)
            .nth(buffer)
            .expect("the buffer is a parameter")
    }

    /// Each axis of a parameter: its size, the size of its stride, and 1 if that is negative.
    fn strides(&self, buffer: usize) -> Vec<(Extent, Formula, Formula)> {
        let (parameter, mut given) =
            (self.parameter(buffer), (self.positions[buffer] + 1..).map(Formula::Argument));
        let mut gapless = (Formula::from(1), Formula::from(0));
        let stride = |&(axis, stride): &(usize, Stride)| {
            let (size, is_negative) = match stride {
                Stride::Gapless => gapless.clone(),
                Stride::Fixed(stride) => (stride.unsigned_abs().into(), usize::from(stride < 0).into()),
                Stride::Leading => (given.next().expect("it has no end"), 0.into()),
                Stride::Any => {
                    let bits = given.next().expect("it has no end");
                    let negated = Formula::Constant(u64::MAX) - bits.clone() + 1;
                    (bits.clone().apply(crate::Operator::Min, negated), bits / (1 << 63))
                }
            };
            gapless = (size.clone() * parameter.ty.shape[axis], is_negative.clone());
            (parameter.ty.shape[axis], size, is_negative)
        };
        parameter.axes.iter().map(stride).collect()
    }

    fn span(&self, buffer: usize) -> Span {
        let (parameter, strides) = (self.parameter(buffer), self.strides(buffer));
        let bytes = parameter.ty.element.bytes();
        if parameter.axes.iter().all(|&(_, stride)| stride == Stride::Gapless) {
            let elements: Formula = strides.iter().map(|&(extent, ..)| Formula::from(extent)).product();
            return Span { below: 0.into(), above: elements * bytes };
        }
        let reach = |sign: &dyn Fn(&Formula) -> Formula| {
            let each = strides.iter().map(|(extent, size, is_negative)| {
                sign(is_negative) * size.clone() * (Formula::from(*extent) - 1)
            });
            each.sum::<Formula>() * bytes
        };
        Span { below: reach(&Formula::clone), above: reach(&Formula::is_zero) + bytes }
    }

    /// Not zero if writing `result` could spoil `input` before it has been read.
    fn conflict(&self, input: usize, result: usize, steps: &[Step]) -> Formula {
        let (first_write, last_read) = (
            steps.iter().position(|step| step.writes(result)),
            steps.iter().rposition(|step| step.reads(input)),
        );
        let (Some(first_write), Some(last_read), Source::Memory(_)) =
            (first_write, last_read, &self.arrays[input].source)
        else {
            return 0.into();
        };
        if last_read < first_write {
            return 0.into();
        }
        let addresses = [input, result].map(|buffer| Formula::Argument(self.positions[buffer]));
        let spans = [input, result].map(|buffer| self.span(buffer));
        let passes_start_of = |own: usize, other: usize| {
            (addresses[own].clone() + spans[own].above.clone()
                - (addresses[other].clone() - spans[other].below.clone()))
            .is_nonzero()
        };
        let overlap = passes_start_of(0, 1) * passes_start_of(1, 0);
        let [a, b] = [input, result].map(|buffer| self.parameter(buffer));
        if last_read > first_write
            || (&a.ty, &a.axes) != (&b.ty, &b.axes)
            || !steps[last_read].can_overwrite(input, &self.arrays)
        {
            return overlap;
        }
        // The address, and then each stride that is given.
        let given = a.axes.iter().filter(|(_, stride)| stride.is_run_time()).count();
        let argument = |buffer: usize, number: usize| Formula::Argument(self.positions[buffer] + number);
        overlap
            * (0..=given)
                .map(|number| argument(input, number).distance(&argument(result, number)))
                .sum::<Formula>()
                .is_nonzero()
    }

    /// Sends each result through the workspace in those calls where it could spoil an input. Returns the stages
    /// that copy them home, each with what is 1 in those calls and else 0.
    pub fn add_detours(&mut self, steps: &[Step]) -> Vec<(Stage, Formula)> {
        let (inputs, mut copies) = (self.function.inputs.len(), vec![]);
        for result in inputs..self.positions.len() {
            let is_taken =
                (0..inputs).map(|input| self.conflict(input, result, steps)).sum::<Formula>().is_nonzero();
            if is_taken.constant() == Some(0) {
                continue;
            }
            let Span { below, above } = self.span(result);
            let spare = self.allocate(is_taken.clone() * (below.clone() + above)) + below;
            let home = Formula::Argument(self.positions[result]);
            self.arrays.push(self.arrays[result].clone());
            self.arrays[result].source = Source::Memory(is_taken.clone() * spare + is_taken.is_zero() * home);
            copies
                .push((Stage::copy(result, self.arrays.len() - 1, &self.arrays[result].ty.shape), is_taken));
        }
        copies
    }
}
