//! The operations of the graph.

use std::ops::BitAnd;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Extent, Failure, Op, Order, Routine, Structure};

/// What an operation may do that can change how its result is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Freedom {
    /// A product and a sum may round once.
    pub fuse: bool,
    /// Sums and products may be taken in any order.
    pub reorder: bool,
    /// The first operand is where the sum that is the second starts from, as an accumulator in MLIR is.
    pub continues: bool,
}

impl Freedom {
    /// Source order, with every step rounded.
    pub const NONE: Self = Self { fuse: false, reorder: false, continues: false };
    /// The same, for an operation that takes the terms of a sum into an accumulator one by one.
    pub const CONTINUED: Self = Self { continues: true, ..Self::NONE };
    /// What BLAS takes, and what wrapping integers always allow.
    pub const ALL: Self = Self { fuse: true, reorder: true, ..Self::NONE };
}

impl BitAnd for Freedom {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self { fuse: self.fuse && other.fuse, reorder: self.reorder && other.reorder, ..Self::NONE }
    }
}

/// An elementwise operation that only its front end can compute. Rewrites move it but never look inside.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct External {
    /// What the printer calls it.
    pub name: String,
    /// Its place in the front end's table.
    pub index: usize,
    /// It can trap or raise a visible flag, so it must never see made-up values in spare vector lanes.
    pub traps: bool,
}

/// The elements that a slice takes from one axis: `start`, `start + step`, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first.
    pub start: usize,
    /// The distance to the next. It is not zero.
    pub step: isize,
}

impl Window {
    /// From the start, with none left out. An axis whose size is known only at run time takes no other.
    pub const WHOLE: Self = Self { start: 0, step: 1 };
}

/// A sum of products over loops. Each map gives the loop that indexes each axis.
///
/// Loops that the result lacks are summed in ascending order, the lowest-numbered outermost.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Contraction {
    /// The maps of the two operands.
    pub operands: [Vec<usize>; 2],
    /// The map of the result.
    pub result: Vec<usize>,
}

impl Contraction {
    /// The matrix product, with loops m, n, k.
    pub fn matmul() -> Self {
        Self { operands: [vec![0, 2], vec![2, 1]], result: vec![0, 1] }
    }

    /// The number of loops.
    pub fn loops(&self) -> usize {
        self.operands.iter().flatten().max().map_or(0, |last| last + 1)
    }

    /// The loops that are summed, outermost first.
    pub fn summed(&self) -> impl Iterator<Item = usize> {
        (0..self.loops()).filter(|index| !self.result.contains(index))
    }
}

/// What a node computes from its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// The graph's input of this number.
    Input(usize),
    /// The bits of each element, in row-major order. See [`Scalar::to_bits`](crate::Scalar::to_bits).
    Constant(#[serde(serialize_with = "write_bits", deserialize_with = "read_bits")] Arc<[u64]>),
    /// 0, 1, 2, … in a 32-bit integer vector.
    Iota,
    /// An operation on operands that all have the result's shape.
    Elementwise(Op, Freedom),
    /// Operand axis `i` is indexed by result axis `axes[i]`, and the operand is repeated along the others. An
    /// operand axis of size 1 is repeated too. Naming a result axis twice takes a diagonal.
    Broadcast(Vec<usize>),
    /// Result axis `i` is operand axis `axes[i]`, as in NumPy's `transpose`.
    Permute(Vec<usize>),
    /// The same elements, numbered in this order, in another shape.
    Reshape(Order),
    /// Part of the operand: a window on each axis, as long as the result's axis.
    Slice(Vec<Window>),
    /// The operands, one after another along this axis, where their sizes must be known.
    Concatenate(usize),
    /// Combines the elements along these ascending axes, which the result lacks, by an operation that
    /// [can](Op::can_reduce).
    Reduce(Op, Vec<usize>, Freedom),
    /// Any product of two operands.
    Contract(Contraction, Freedom),
    /// The first operand. The call fails if any truth value of the second, which has any shape, holds.
    Check(Failure),
    /// A run-time size, as an i64 scalar.
    Size(Extent),
    /// An array whose elements are all replaced before they are read.
    Empty,
    /// Part of the first operand, with these steps. The others are i64 scalars: where it starts on each axis.
    /// It lies within the operand.
    Extract(Vec<isize>),
    /// The first operand with the second in place of some of its elements. The others say where those start,
    /// as for `Extract`.
    Insert,
    /// The number of the current step, as an i64 scalar, of a loop that has this number and so many steps.
    /// A loop has a higher number than those around it.
    Counter(usize, Extent),
    /// What a loop carries into the current step. The operands are its counter and the first value. The number
    /// tells it from the others of that loop.
    Carried(usize),
    /// The end of a loop. The operands are its counter, then each `Carried` and its next value. It has no value.
    Loop,
    /// What the loop that is the first operand carries out of its last step, for the second operand.
    Final,
    /// A factorisation or a substitution, of f32 or f64.
    Linear(Routine, Freedom),
    /// The matrices of this structure that part of the operand gives.
    Structured(Structure),
}

fn write_bits<S: Serializer>(bits: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
    bits.serialize(serializer)
}

fn read_bits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<[u64]>, D::Error> {
    Vec::deserialize(deserializer).map(Arc::from)
}
