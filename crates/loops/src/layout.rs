//! Where the elements of an array are.

use std::rc::Rc;

use matforge_ir::{Extent, Order, indices};

/// The position of each element of an array, counted in elements from its start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The axes, the fastest first. Each has its stride, or `None` if it follows the last without a gap.
    /// A stride in memory may be negative, in two's complement.
    pub axes: Vec<(usize, Option<Extent>)>,
    /// Spare elements after the fastest axis, which may be read and which a writer must fill.
    pub padding: usize,
}

impl Layout {
    /// No gaps, with these axes from the fastest to the slowest.
    pub fn dense(axes: impl IntoIterator<Item = usize>) -> Self {
        Self { axes: axes.into_iter().map(|axis| (axis, None)).collect(), padding: 0 }
    }

    /// No gaps, in this order.
    pub fn ordered(order: Order, rank: usize) -> Self {
        Self::dense(order.axes(rank))
    }

    /// Like [`Layout::dense`], but each run of the fastest axis, of `extent` elements, starts a vector
    /// and ends in a whole one, which may be narrower than `lanes`.
    pub fn padded(axes: impl IntoIterator<Item = usize>, extent: usize, lanes: usize) -> Self {
        let mut layout = Self::dense(axes);
        let tail = extent % lanes;
        if tail > 0 {
            layout.padding = tail.next_power_of_two() - tail;
            if let (Some((_, stride)), true) = (layout.axes.get_mut(1), extent > lanes && 2 * tail <= lanes) {
                *stride = Some(Extent::Fixed(extent.next_multiple_of(lanes)));
            }
        }
        layout
    }

    /// Whether the array has neither gaps nor padding.
    pub fn is_dense(&self) -> bool {
        self.padding == 0 && self.axes.iter().all(|(_, stride)| stride.is_none())
    }

    /// The stride of each axis and the size of the whole, for a layout without run-time strides.
    pub fn fixed_strides(&self, shape: &[usize]) -> (Vec<usize>, usize) {
        let (mut strides, mut size) = (vec![0; shape.len()], 1);
        for (position, &(axis, stride)) in self.axes.iter().enumerate() {
            strides[axis] = stride.map_or(size, |stride| stride.fixed().expect("the stride is constant"));
            size = strides[axis] * (shape[axis] + if position == 0 { self.padding } else { 0 });
        }
        (strides, size)
    }

    /// The array cut into vectors of `lanes`. Each loses the halves that would hold nothing.
    pub fn in_vectors(&self, shape: &[usize], lanes: usize) -> Contents {
        let (strides, size) = self.fixed_strides(shape);
        let mut slots = vec![None; size];
        for index in indices(shape) {
            let position: usize = index.iter().zip(&strides).map(|(at, stride)| at * stride).sum();
            slots[position] = Some(position as i64);
        }
        slots.chunks(lanes).map(|chunk| narrowed(chunk).collect()).collect()
    }
}

/// `lanes` as the shortest vector, of a power of two, that holds all those that matter.
pub(crate) fn narrowed<T: Copy>(lanes: &[Option<T>]) -> impl Iterator<Item = Option<T>> {
    let used = lanes.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    (0..used.next_power_of_two()).map(|lane| lanes.get(lane).copied().flatten())
}

/// For each of several vectors, the position in a layout of the element in each lane.
pub type Contents = Rc<[Vec<Option<i64>>]>;

/// Where a buffer is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Home {
    /// The position of each element.
    pub layout: Layout,
    /// `None` for memory. Empty for registers whose contents their producer will choose.
    pub registers: Option<Contents>,
}

/// How a kernel is handed an input or returns a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// The position of each element.
    pub layout: Layout,
    /// What holds the elements.
    pub place: Place,
}

/// What holds the elements of a [`Port`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Memory behind a pointer.
    Memory {
        /// The pointer is a multiple of this.
        alignment: usize,
        /// The pointer's address space.
        address_space: u32,
    },
    /// Values, cut by [`Layout::in_vectors`] with this many lanes.
    Registers(usize),
}
