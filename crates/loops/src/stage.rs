//! A stage: one buffer computed from others, in one pass.

use matforge_ir::{Dot, Element, Extent, Freedom, Op, Order, Routine};
use smallvec::SmallVec;

use crate::{Nest, Shifts};

/// What is computed, with no word on how. `R` is how it refers to an operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr<R = Read> {
    /// An element of a buffer.
    Read(R),
    /// The same bits everywhere.
    Constant(Element, u64),
    /// The position along axis 0 of the stage, as an i32.
    Position,
    /// A run-time size, as an i64.
    Size(Extent),
    /// Where the current block of the cut at this depth starts, as an i64.
    Counter(usize),
    /// An elementwise operation, and the type of its result.
    Apply(Op, Element, Vec<Expr<R>>),
    /// A sum of products, or another reduction.
    Sum(Box<Sum<R>>),
    /// A factorisation or a substitution. It is always the whole value of its stage.
    Linear(Box<Linear<R>>),
}

/// A routine on each problem of a batch. Only the axes of the batch may be cut into parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear<R = Read> {
    /// What is computed.
    pub routine: Routine,
    /// How it may be rounded.
    pub freedom: Freedom,
    /// Reads, along the batch and then along `axes`. Right sides keep the last of the own axes.
    pub operands: Vec<Expr<R>>,
    /// Where the axes of the output that belong to one problem start. The others are the batch.
    pub first_own_axis: usize,
    /// Two axes past those of the output, each as long as a side of the square matrix.
    pub axes: [usize; 2],
}

/// A position along one axis of a buffer: `start + offset + step * (axis + shifts)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    /// The axis of the stage that moves it, if any.
    pub axis: Option<usize>,
    /// Where it starts.
    pub start: usize,
    /// How far it moves.
    pub step: isize,
    /// The cuts around the stage whose current blocks it counts from.
    pub shifts: Shifts,
    /// The part that an earlier stage computes.
    pub offset: Option<Offset>,
}

/// A multiple of the i64 scalar in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offset {
    /// The buffer.
    pub buffer: usize,
    /// What the scalar is multiplied by.
    pub factor: isize,
}

impl Index {
    /// The first element, wherever the stage is.
    pub const FIRST: Self = Self { axis: None, start: 0, step: 1, shifts: Shifts::NONE, offset: None };

    /// The position along an axis of the stage.
    pub fn along(axis: usize) -> Self {
        Self { axis: Some(axis), ..Self::FIRST }
    }

    /// `start + step * self`
    pub fn within(self, start: usize, step: isize) -> Self {
        let offset = self.offset.map(|offset| Offset { factor: offset.factor * step, ..offset });
        Self {
            start: start.wrapping_add_signed(step * self.start as isize),
            step: step * self.step,
            offset,
            ..self
        }
    }

    /// Each of the first `rank` axes of the stage.
    pub fn identity(rank: usize) -> Vec<Self> {
        (0..rank).map(Self::along).collect()
    }
}

/// An element of a buffer, chosen by the axes of the stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    /// The buffer.
    pub buffer: usize,
    /// The position along each of its axes.
    pub index: Vec<Index>,
    /// The buffer is dense in this order, and is read as if it had this shape.
    pub reshape: Option<(Order, Vec<Extent>)>,
}

impl Read {
    /// Each element of a buffer in turn.
    pub fn whole(buffer: usize, rank: usize) -> Self {
        Self { buffer, index: Index::identity(rank), reshape: None }
    }
}

/// `seed ± Σ factors[0] * factors[1]`, or a reduction of one factor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sum<R = Read> {
    /// The axes that are summed, outermost first.
    pub axes: Vec<usize>,
    /// The one or two values whose product is a term. They hold no sums.
    pub factors: Vec<Expr<R>>,
    /// How terms are combined: `Add`, `Min` or `Max`.
    pub combiner: Op,
    /// What the sum starts from.
    pub seed: Option<Expr<R>>,
    /// The products are subtracted.
    pub is_negated: bool,
    /// The factors are words of several terms, for this instruction.
    pub dot: Option<Dot>,
    /// The type of the sum.
    pub element: Element,
    /// How it may be rounded.
    pub freedom: Freedom,
}

impl<R> Expr<R> {
    /// The expression and all within it.
    pub fn parts(&self) -> SmallVec<[&Self; 8]> {
        let mut parts = SmallVec::<[&Self; 8]>::from_slice(&[self]);
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            match part {
                Self::Read(_) | Self::Constant(..) | Self::Position | Self::Size(_) | Self::Counter(_) => {}
                Self::Apply(_, _, operands) => parts.extend(operands),
                Self::Linear(linear) => parts.extend(&linear.operands),
                Self::Sum(sum) => parts.extend(sum.factors.iter().chain(&sum.seed)),
            }
            next += 1;
        }
        parts
    }

    /// Every read in the expression.
    pub fn reads(&self) -> impl Iterator<Item = &R> {
        self.parts()
            .into_iter()
            .filter_map(|part| if let Self::Read(read) = part { Some(read) } else { None })
    }

    /// Every sum in the expression.
    pub fn sums(&self) -> impl Iterator<Item = &Sum<R>> {
        self.parts()
            .into_iter()
            .filter_map(|part| if let Self::Sum(sum) = part { Some(&**sum) } else { None })
    }

    /// Lets `change` edit every sum in the expression.
    pub fn for_each_sum(&mut self, change: &mut impl FnMut(&mut Sum<R>)) {
        match self {
            Self::Apply(_, _, operands) => operands.iter_mut().for_each(|own| own.for_each_sum(change)),
            Self::Sum(sum) => {
                sum.seed.iter_mut().for_each(|seed| seed.for_each_sum(change));
                change(sum);
            }
            _ => {}
        }
    }

    /// The same expression with each read replaced.
    pub fn map<S>(&self, replace: &mut impl FnMut(&R) -> S) -> Expr<S> {
        self.substitute(&mut |read| Expr::Read(replace(read)))
    }

    /// The same expression with another in place of each read.
    pub fn substitute<S>(&self, replace: &mut impl FnMut(&R) -> Expr<S>) -> Expr<S> {
        match self {
            Self::Read(read) => replace(read),
            Self::Constant(element, bits) => Expr::Constant(*element, *bits),
            Self::Position => Expr::Position,
            Self::Size(size) => Expr::Size(*size),
            Self::Counter(depth) => Expr::Counter(*depth),
            Self::Apply(op, element, operands) => Expr::Apply(
                op.clone(),
                *element,
                operands.iter().map(|operand| operand.substitute(replace)).collect(),
            ),
            Self::Linear(linear) => {
                let Linear { routine, freedom, first_own_axis, axes, .. } = **linear;
                let operands = linear.operands.iter().map(|operand| operand.substitute(replace)).collect();
                Expr::Linear(Box::new(Linear { routine, freedom, operands, first_own_axis, axes }))
            }
            Self::Sum(sum) => Expr::Sum(Box::new(Sum {
                axes: sum.axes.clone(),
                factors: sum.factors.iter().map(|factor| factor.substitute(replace)).collect(),
                combiner: sum.combiner.clone(),
                seed: sum.seed.as_ref().map(|seed| seed.substitute(replace)),
                is_negated: sum.is_negated,
                dot: sum.dot,
                element: sum.element,
                freedom: sum.freedom,
            })),
        }
    }
}

impl Expr {
    /// Whether the value changes along an axis of the stage.
    pub fn depends_on(&self, axis: Option<usize>) -> bool {
        axis.is_some() && self.reads().any(|read| read.index.iter().any(|index| index.axis == axis))
    }
}

/// One buffer, computed from others in one pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// The buffer that is written.
    pub output: usize,
    /// Where each element goes, if other stages or iterations write other parts of that buffer. Axis `i` of
    /// the buffer follows axis `i` of the stage.
    pub corner: Option<Vec<Index>>,
    /// The number of axes of that buffer.
    pub rank: usize,
    /// The extent of each axis: those of the output, then those that are summed.
    pub extents: Vec<Extent>,
    /// The value of each element.
    pub value: Expr,
    /// Spare lanes must repeat real elements, since an operation on others could trap or raise a flag.
    pub needs_real_lanes: bool,
    /// The loops around it.
    pub nest: Nest,
    /// What is already decided about its schedule.
    pub advice: Advice,
}

/// Choices that are made for the sake of caches or of other stages, which the price of one stage does not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Advice {
    /// The axis along which vectors run.
    pub row_axis: Option<usize>,
    /// The factor that varies along that axis is packed as one block.
    pub packs_block: bool,
}

impl Stage {
    /// Fills a whole buffer of this shape, outside any loop.
    pub fn new(output: usize, shape: &[Extent], value: Expr) -> Self {
        Self {
            output,
            corner: None,
            rank: shape.len(),
            extents: shape.to_vec(),
            value,
            needs_real_lanes: false,
            nest: Nest::default(),
            advice: Advice::default(),
        }
    }

    /// Copies one buffer to another of the same shape.
    pub fn copy(from: usize, to: usize, shape: &[Extent]) -> Self {
        Self::new(to, shape, Expr::Read(Read::whole(from, shape.len())))
    }

    /// The number of terms in one of its sums.
    pub fn terms(&self, sum: &Sum) -> usize {
        sum.axes.iter().map(|&axis| self.expected_extent(Some(axis))).fold(1, usize::saturating_mul)
    }

    /// The operations that it takes on single elements. A copy takes one for each.
    pub fn operations(&self) -> usize {
        let count = |part: &Expr| match part {
            Expr::Apply(..) => 1,
            Expr::Sum(sum) => self.terms(sum),
            Expr::Linear(linear) => 2 * self.expected_extent(Some(linear.axes[0])),
            _ => 0,
        };
        let each = self.value.parts().into_iter().map(count).fold(0, usize::saturating_add).max(1);
        (0..self.rank).map(|axis| self.expected_extent(Some(axis))).fold(each, usize::saturating_mul)
    }

    /// The element that is written.
    pub fn written(&self) -> Read {
        let index = self.corner.clone().unwrap_or_else(|| Index::identity(self.rank));
        Read { buffer: self.output, index, reshape: None }
    }

    /// The buffers that are read, those that hold offsets, then the one that is written.
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        self.value.reads().map(|read| read.buffer).chain(self.offsets()).chain([self.output])
    }

    /// The buffers that hold its offsets.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let indices = self.value.reads().flat_map(|read| &read.index).chain(self.corner.iter().flatten());
        indices.filter_map(|index| Some(index.offset?.buffer))
    }

    /// Whether the parts of the output along one of its axes can be computed apart, and at no loss.
    pub fn splits_along(&self, axis: usize) -> bool {
        self.value.as_linear().is_none_or(|linear| !linear.own_axes().contains(&axis))
            && !self.value.picks().flat_map(|read| &read.index).any(|index| index.axis == Some(axis))
    }

    /// Whether it is a routine that loops over copies of its operands.
    pub fn has_workspace(&self) -> bool {
        self.value.as_linear().is_some_and(|linear| linear.written_out_size(&self.extents).is_none())
    }

    /// The extent of an axis, or what it is taken to be if it is known only at run time. No axis has extent 1.
    pub fn expected_extent(&self, axis: Option<usize>) -> usize {
        axis.map_or(1, |axis| self.nest.expected(self.extents[axis]))
    }
}
