//! Turns the elements of a tile into addresses, and knows how far a load may reach around each.

use std::sync::Arc;

use matforge_ir::{Element, Extent};
use smallvec::SmallVec;

use super::registers::Registers;
use crate::builder::Builder;
use crate::code::{IndexOp, Ty, Value};
use crate::schedule::Lane;
use crate::{Cut, Index, Layout, Nest};

/// What holds a buffer while a kernel is lowered.
#[derive(Clone)]
pub enum Storage {
    Memory(Value),
    Registers(std::rc::Rc<Registers>),
}

/// Where a tile starts along one axis of a stage.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// The part that is known only at run time.
    pub variable: Option<Value>,
    pub constant: usize,
    /// At least this many elements lie from here to the end of the axis, in every iteration.
    pub remaining: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Fixed(i64),
    /// In bytes.
    Variable(Value),
}

#[derive(Clone, Copy, PartialEq)]
struct Dimension {
    axis: usize,
    stride: Stride,
    /// No gap parts this axis from the faster ones, so a load may run across it.
    is_contiguous: bool,
}

/// A buffer as one stage indexes it.
#[derive(Clone)]
pub struct View {
    pub storage: Storage,
    pub element: Element,
    /// The position of the first element, apart from any run-time strides.
    start: i64,
    dimensions: SmallVec<[Dimension; 3]>,
    /// The stage's axis along which elements are adjacent, and its extent if that is known.
    pub fastest: Option<(usize, Option<usize>)>,
    pub padding: usize,
    /// The view holds only the current tile's part of this axis, of this many elements.
    pub local_axis: Option<(usize, usize)>,
    /// The number of bytes from the lowest element to past the highest.
    pub span: Value,
    /// The bits of a constant buffer, as long as the pointer is at its start.
    pub table: Option<Arc<[u64]>>,
    /// How many of them lie before the first element, where strides are negative.
    pub span_before: Value,
}

/// The run-time value of an extent. Symbols are the first parameters.
pub fn extent_value(builder: &mut Builder, extent: Extent) -> Value {
    match extent {
        Extent::Fixed(value) => builder.index(value as i64),
        Extent::Symbol(number) => {
            Cut::depth_of(extent).map_or(Value(number as u32), |depth| builder.blocks[depth].size)
        }
        Extent::Computed(formula) => {
            let sum = undivided_value(builder, extent);
            let sum = builder.arithmetic_with(IndexOp::Max, sum, 0);
            builder.arithmetic_with(IndexOp::Div, sum, formula.divisor.into())
        }
    }
}

/// The same for a stride, which unlike a size may be negative.
fn stride_value(builder: &mut Builder, stride: Extent) -> Value {
    match stride {
        Extent::Computed(formula) if formula.divisor == 1 => undivided_value(builder, stride),
        _ => extent_value(builder, stride),
    }
}

fn undivided_value(builder: &mut Builder, formula: Extent) -> Value {
    let form = formula.linear();
    let mut sum = builder.index(form.constant);
    for (number, factor) in form.terms {
        let factor = builder.index(factor);
        let term = builder.arithmetic(IndexOp::Mul, Value(number as u32), factor);
        sum = builder.arithmetic(IndexOp::Add, sum, term);
    }
    sum
}

/// The most that an extent can be in any iteration of `nest`, which need not be open.
pub fn largest_value(builder: &mut Builder, nest: &Nest, extent: Extent) -> Value {
    extent_value(builder, nest.largest(extent))
}

impl View {
    /// Axis `i` of the buffer is indexed by `index[i]` and has the extent `shape[i]`.
    pub fn new(
        builder: &mut Builder,
        storage: Storage,
        element: Element,
        layout: &Layout,
        index: &[Index],
        shape: &[Extent],
    ) -> Self {
        let mut span = builder.index(element.bytes() as i64);
        let mut view = Self {
            storage,
            element,
            start: 0,
            dimensions: SmallVec::new(),
            fastest: None,
            padding: layout.padding,
            local_axis: None,
            span,
            table: None,
            span_before: builder.index(0),
        };
        let (mut gapless_stride, mut is_contiguous, mut may_descend) = (span, true, false);
        for (position, &(axis, given)) in layout.axes.iter().enumerate() {
            let mut extent = extent_value(builder, shape[axis]);
            if position == 0 {
                extent = builder.arithmetic_with(IndexOp::Add, extent, layout.padding);
            }

            let bytes = given.map_or(gapless_stride, |stride| {
                let elements = stride_value(builder, stride);
                builder.arithmetic_with(IndexOp::Mul, elements, element.bytes())
            });
            may_descend |= given.is_some_and(|stride| stride.fixed().is_none_or(|own| own.cast_signed() < 0));
            let fixed = builder.kernel.constant(bytes).map(|bytes| bytes / element.bytes() as i64);
            is_contiguous &= bytes == gapless_stride && fixed.is_some();
            // An axis of one element moves nothing, but the next axis follows from its stride.
            if builder.kernel.constant(extent) == Some(1) {
                gapless_stride = bytes;
                continue;
            }
            let Index { axis: moved_by, start, step, shifts, offset } = index[axis];
            if let Storage::Memory(pointer) = &mut view.storage {
                if let Some(offset) = offset {
                    let factors =
                        [bytes, builder.index(offset.factor as i64), builder.offsets[&offset.buffer]];
                    let skipped = builder.product(factors);
                    *pointer = builder.offset(*pointer, skipped);
                }
                for depth in shifts.depths() {
                    let factors = [bytes, builder.index(step as i64), builder.blocks[depth].start];
                    let skipped = builder.product(factors);
                    *pointer = builder.offset(*pointer, skipped);
                }
            }
            let stride = match (fixed, &mut view.storage) {
                (Some(stride), _) => {
                    view.start += stride * start as i64;
                    Stride::Fixed(stride * step as i64)
                }
                (None, storage) => {
                    if let Storage::Memory(pointer) = storage {
                        let skipped = builder.arithmetic_with(IndexOp::Mul, bytes, start);
                        *pointer = builder.offset(*pointer, skipped);
                    }
                    let step = builder.index(step as i64);
                    Stride::Variable(builder.arithmetic(IndexOp::Mul, bytes, step))
                }
            };
            if let Some(moved_by) = moved_by {
                if is_contiguous && fixed == Some(1) && step == 1 {
                    view.fastest = Some((moved_by, shape[axis].fixed()));
                }
                view.dimensions.push(Dimension {
                    axis: moved_by,
                    stride,
                    is_contiguous: is_contiguous && step == 1,
                });
            }
            gapless_stride = builder.arithmetic(IndexOp::Mul, bytes, extent);
            let mut further = builder.arithmetic(IndexOp::Sub, gapless_stride, bytes);
            if may_descend {
                let back = builder.arithmetic(IndexOp::Sub, bytes, gapless_stride);
                let below = builder.arithmetic_with(IndexOp::Max, back, 0);
                view.span_before = builder.arithmetic(IndexOp::Add, view.span_before, below);
                further = builder.arithmetic(IndexOp::Max, further, back);
            }
            span = builder.arithmetic(IndexOp::Add, span, further);
        }
        Self { span, ..view }
    }

    /// Memory through which each axis moves by a number of bytes, the least first. Its span is not known.
    pub fn strided(
        builder: &mut Builder,
        pointer: Value,
        element: Element,
        moves: impl Iterator<Item = (usize, Value)>,
    ) -> Self {
        let mut view = Self::new(builder, Storage::Memory(pointer), element, &Layout::dense([]), &[], &[]);
        for (axis, bytes) in moves {
            let size = element.bytes() as i64;
            let fixed =
                builder.kernel.constant(bytes).filter(|bytes| bytes % size == 0).map(|bytes| bytes / size);
            let is_contiguous = fixed == Some(1) && view.fastest.is_none();
            view.fastest = view.fastest.or(is_contiguous.then_some((axis, None)));
            view.dimensions.push(Dimension {
                axis,
                stride: fixed.map_or(Stride::Variable(bytes), Stride::Fixed),
                is_contiguous,
            });
        }
        view
    }

    /// Views whose elements follow each other in memory, as one view of `word`s.
    pub fn joined(builder: &mut Builder, pieces: &[&Self], word: Element) -> Option<Self> {
        let (first, bytes) = (pieces[0], pieces[0].element.bytes() as i64);
        let Storage::Memory(pointer) = first.storage else { return None };
        let follows = |(piece, start): (&&Self, i64)| {
            matches!(piece.storage, Storage::Memory(own) if own == pointer)
                && piece.start == start
                && piece.dimensions == first.dimensions
        };
        if !pieces.iter().zip(first.start..).all(follows) {
            return None;
        }
        let skipped = builder.index(first.start * bytes);
        let pointer = builder.offset(pointer, skipped);
        let moves = first.dimensions.iter().map(|dimension| match dimension.stride {
            Stride::Fixed(elements) => (dimension.axis, builder.index(elements * bytes)),
            Stride::Variable(bytes) => (dimension.axis, bytes),
        });
        let moves: Vec<_> = moves.collect();
        Some(Self::strided(builder, pointer, word, moves.into_iter()))
    }

    /// Makes axis `to` move whatever `from` moved too, along a diagonal.
    pub fn merge_axes(&mut self, from: usize, to: usize) {
        for dimension in self.dimensions.iter_mut().filter(|own| [from, to].contains(&own.axis)) {
            (dimension.axis, dimension.is_contiguous) = (to, false);
        }
        self.fastest = self.fastest.filter(|(axis, _)| ![from, to].contains(axis));
    }

    /// The axes of the stage that move through the buffer, the slowest first.
    pub fn axes(&self) -> impl Iterator<Item = usize> {
        self.dimensions.iter().rev().map(|dimension| dimension.axis)
    }

    pub fn depends_on(&self, axis: Option<usize>) -> bool {
        self.dimensions.iter().any(|dimension| Some(dimension.axis) == axis)
    }

    /// The address of the first element, and each axis that moves with its stride in bytes, the fastest first.
    pub fn start_and_strides(&self, builder: &mut Builder) -> Option<(Value, Vec<(usize, Value)>)> {
        let Storage::Memory(pointer) = self.storage else { return None };
        if builder.kernel.ty(pointer) != Ty::Pointer(0) {
            return None;
        }
        let skipped = self.bytes(builder, Stride::Fixed(self.start));
        let strides = self.dimensions.iter().map(|own| (own.axis, self.bytes(builder, own.stride))).collect();
        Some((builder.offset(pointer, skipped), strides))
    }

    fn bytes(&self, builder: &mut Builder, stride: Stride) -> Value {
        match stride {
            Stride::Fixed(elements) => builder.index(elements * self.element.bytes() as i64),
            Stride::Variable(bytes) => bytes,
        }
    }

    /// Whether the leading lanes of a vector along `axis` take one masked access, or need no mask.
    pub fn can_mask(&self, axis: usize) -> bool {
        match self.dimensions.iter().filter(|dimension| dimension.axis == axis).count() {
            0 => true,
            1 => self.fastest.is_some_and(|(fastest, _)| fastest == axis),
            _ => false,
        }
    }

    /// Moves the pointer by the run-time part of the origins of `axes`.
    pub fn advanced(&self, builder: &mut Builder, origins: &[Origin], axes: std::ops::Range<usize>) -> Self {
        let mut view = self.clone();
        if let Storage::Memory(pointer) = &mut view.storage {
            for dimension in self.dimensions.iter().filter(|dimension| axes.contains(&dimension.axis)) {
                if let Some(variable) = self.origin(origins, dimension.axis).variable {
                    view.table = None;
                    let stride = self.bytes(builder, dimension.stride);

                    let bytes = builder.arithmetic(IndexOp::Mul, variable, stride);
                    *pointer = builder.offset(*pointer, bytes);
                }
            }
        }
        view
    }

    fn origin(&self, origins: &[Origin], axis: usize) -> Origin {
        match self.local_axis {
            Some((local, remaining)) if local == axis => Origin { remaining, ..Origin::default() },
            _ => origins[axis],
        }
    }

    /// The address of one element. `axes` are those along a tile's rows, columns and depth. The run-time
    /// parts of `origins` must have been applied by [`View::advanced`].
    pub fn address(
        &self,
        builder: &mut Builder,
        origins: &[Origin],
        axes: &[Option<usize>; 3],
        lane: Lane,
    ) -> Address {
        let pointer =
            if let Storage::Memory(pointer) = self.storage { pointer } else { Registers::NO_POINTER };
        let mut address =
            Address { pointer, offset: self.start, before: 0, after: 1 + self.padding as i64, phase: 0 };
        for dimension in &self.dimensions {
            let origin = self.origin(origins, dimension.axis);
            let along = axes.iter().position(|&axis| axis == Some(dimension.axis));
            let step = along.map_or(0, |along| i64::from([lane.row, lane.column, lane.depth][along]));
            let at = origin.constant as i64 + step;
            match dimension.stride {
                Stride::Fixed(stride) => {
                    address.offset += at * stride;
                    if dimension.is_contiguous {
                        address.before += at * stride;
                        address.after += (origin.remaining as i64 - 1 - step) * stride;
                        address.phase += if stride == 1 { at } else { 0 };
                    }
                }
                Stride::Variable(stride) => {
                    let bytes = builder.arithmetic_with(IndexOp::Mul, stride, at as usize);
                    address.pointer = builder.offset(address.pointer, bytes);
                }
            }
        }
        address
    }
}

/// One element of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub pointer: Value,
    /// In elements.
    pub offset: i64,
    /// How many elements before this one certainly belong to the buffer.
    pub before: i64,
    /// How many from this one on do.
    pub after: i64,
    /// The position along the fastest axis. Loads that start at round phases are the most often shared.
    pub phase: i64,
}

/// What identifies an element.
pub type Key = (Value, i64);

impl Address {
    pub fn key(self) -> Key {
        (self.pointer, self.offset)
    }

    pub fn moved(self, by: i64) -> Self {
        let Self { pointer, offset, before, after, phase } = self;
        Self { pointer, offset: offset + by, before: before + by, after: after - by, phase: phase + by }
    }

    /// Whether `count` elements from here belong to the buffer.
    pub fn holds(self, count: usize) -> bool {
        self.before >= 0 && self.after >= count as i64
    }

    /// How far past `start` this element is, if it is among the `count` from there.
    pub fn within(self, start: Self, count: usize) -> Option<usize> {
        let distance = usize::try_from(self.offset - start.offset).ok()?;
        (self.pointer == start.pointer && distance < count).then_some(distance)
    }
}
