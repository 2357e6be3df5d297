//! The loop IR: a flat list of instructions in SSA form, with loops bracketed by `Loop` and `End`.

use std::sync::Arc;

use matforge_ir::{Element, Op};
use smallvec::SmallVec;

/// The result of the instruction at this position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

impl Value {
    /// The position of the defining instruction.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// The instruction has no result.
    Void,
    /// A signed 64-bit integer.
    Index,
    /// An address in this address space.
    Pointer(u32),
    /// This many elements. One is a scalar.
    Vector(Element, usize),
}

/// Arithmetic on indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexOp {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`, of numbers that are not negative.
    Div,
    /// The greater.
    Max,
    /// The lesser.
    Min,
    /// Bitwise or.
    Or,
}

/// Consecutive elements in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Where the offset counts from.
    pub pointer: Value,
    /// The distance of the first element, in bytes.
    pub offset: i64,
    /// How many elements are touched.
    pub count: usize,
    /// An index that lowers that number at run time.
    pub limit: Option<Value>,
    /// The address is a multiple of this.
    pub alignment: usize,
    /// The same, were the operand to start on a cache line, as the cost model assumes.
    pub likely_alignment: usize,
    /// The memory was written so recently that the stores may still be on their way to the cache.
    pub is_fresh: bool,
}

/// What a thread knows about its part of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Share {
    /// The number of the thread.
    Worker,
    /// The first iteration.
    First,
    /// The number of iterations.
    Count,
}

/// For each lane of a shuffle, its source: a lane of the first operand, then of the second, or any value.
pub type Mask = SmallVec<[Option<u8>; 16]>;

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Inst {
    /// The kernel's parameter of this number.
    Parameter(usize),
    /// A constant index.
    Index(i64),
    /// Arithmetic on two indices.
    Arithmetic(IndexOp, [Value; 2]),
    /// The kernel's scratch memory, of this many bytes, aligned to [`SCRATCH_ALIGNMENT`]. At most one.
    Scratch(Value),
    /// A pointer moved by a number of bytes.
    Offset([Value; 2]),
    /// The same pointer, hidden from later optimisers so that they neither hoist nor merge loads through it.
    Opaque(Value),
    /// Index 1 if two ranges overlap, else 0. The operands are a start and a size in bytes, twice.
    Overlap([Value; 4]),
    /// The second operand if the first, an index, is not zero, else the third.
    Choose([Value; 3]),
    /// Loads the leading lanes. The others hold any value.
    Load(Access),
    /// Loads elements and repeats them through all lanes.
    LoadRepeated(Access),
    /// Stores the leading lanes of a vector.
    Store(Access, Value),
    /// Asks for the line at an address, which may be any, to be brought near.
    Prefetch(Value),
    /// Picks lanes from two vectors, which may differ in length.
    Shuffle([Value; 2], Mask),
    /// Zero in every lane.
    Zero {
        /// -0.0, which no float sum can notice as its starting value.
        negative: bool,
    },
    /// The bits of each lane.
    Constant(SmallVec<[u64; 4]>),
    /// The address of constant elements, given by their bits, aligned to [`SCRATCH_ALIGNMENT`].
    Table(Element, Arc<[u64]>),
    /// An index, in every lane.
    Spread(Value),
    /// A scalar integer that is not negative, as an index.
    IndexFrom(Value),
    /// An operation on each lane.
    Compute(Op, SmallVec<[Value; 3]>),
    /// Runs the instructions up to the matching `End`. Its value counts the iterations from zero.
    Loop {
        /// The number of iterations, which may be zero.
        count: Value,
        /// What the cost model takes that number to be.
        expected: usize,
    },
    /// Directly after `Loop`: a value that starts as its operand, and changes by `Yield`.
    Carried(Value),
    /// Directly before `End`: gives a `Carried` its next value. After the loop it is the last value.
    Yield([Value; 2]),
    /// Ends the innermost loop.
    End,
    /// How many threads are worth waking for work that takes as long as this many multiply-adds of one byte.
    Workers(Value),
    /// Has a number of threads share a number of iterations. The instructions up to `Join` run once for each share.
    Fork([Value; 2]),
    /// A fact about the current share.
    Share(Share),
    /// Waits for all shares.
    Join,
}

/// The alignment of scratch memory and of each buffer in it: one cache line.
pub const SCRATCH_ALIGNMENT: usize = 64;

/// Memory that holds nothing. A kernel that stores truth values here returns the least address that was given
/// a true one, or -1. Nothing loads from it, and no store writes a lane that is not an element.
pub const FAILURE_SPACE: u32 = 77;

impl Inst {
    /// The values that the instruction reads.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        match self {
            Self::Parameter(_)
            | Self::Index(_)
            | Self::Zero { .. }
            | Self::Constant(_)
            | Self::Table(..)
            | Self::Share(_)
            | Self::Join
            | Self::End => SmallVec::new(),
            Self::Scratch(value)
            | Self::Prefetch(value)
            | Self::Workers(value)
            | Self::Spread(value)
            | Self::IndexFrom(value)
            | Self::Opaque(value)
            | Self::Carried(value)
            | Self::Loop { count: value, .. } => SmallVec::from_slice(&[*value]),
            Self::Arithmetic(_, pair)
            | Self::Offset(pair)
            | Self::Shuffle(pair, _)
            | Self::Yield(pair)
            | Self::Fork(pair) => SmallVec::from_slice(pair),
            Self::Overlap(values) => SmallVec::from_slice(values),
            Self::Choose(values) => SmallVec::from_slice(values),
            Self::Load(access) | Self::LoadRepeated(access) => {
                [access.pointer].into_iter().chain(access.limit).collect()
            }
            Self::Store(access, value) => [access.pointer, *value].into_iter().chain(access.limit).collect(),
            Self::Compute(_, values) => SmallVec::from_slice(values),
        }
    }
}

/// A function in the loop IR.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The run-time sizes; then each input, as a pointer or as vectors; then each result that is in memory.
    pub parameters: Vec<Ty>,
    /// The instructions, each with the type of its value.
    pub code: Vec<(Inst, Ty)>,
    /// The vectors of the results that are in registers.
    pub returns: Vec<Value>,
}

impl Kernel {
    /// The type of a value.
    pub fn ty(&self, value: Value) -> Ty {
        self.code[value.index()].1
    }

    /// The number of lanes of a value; 0 if it is no vector.
    pub fn lanes(&self, value: Value) -> usize {
        if let Ty::Vector(_, lanes) = self.ty(value) { lanes } else { 0 }
    }

    /// The value of an index, if it is constant.
    pub fn constant(&self, value: Value) -> Option<i64> {
        if let Inst::Index(constant) = self.code[value.index()].0 { Some(constant) } else { None }
    }

    /// How often each value is used by something that has an effect. An effect counts as using itself.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.code.len()];
        self.returns.iter().for_each(|value| counts[value.index()] += 1);
        for (position, (inst, _)) in self.code.iter().enumerate().rev() {
            counts[position] += u32::from(matches!(
                inst,
                Inst::Store(..)
                    | Inst::Loop { .. }
                    | Inst::Yield(_)
                    | Inst::End
                    | Inst::Prefetch(_)
                    | Inst::Fork(_)
                    | Inst::Join
            ));
            if counts[position] > 0 {
                inst.operands().iter().for_each(|operand| counts[operand.index()] += 1);
            }
        }
        counts
    }

    /// Whether the kernel needs neither branches nor scratch memory.
    pub fn is_straight(&self) -> bool {
        !self.code.iter().any(|(inst, _)| matches!(inst, Inst::Loop { .. } | Inst::Scratch(_)))
    }
}
