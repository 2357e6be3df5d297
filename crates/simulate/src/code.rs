//! A decoded kernel: scalar steps on numbered registers.

use matforge_llvm::Value;

use crate::memory::Region;
use crate::number::Format;

/// Lanes in a wave.
pub const WAVE: usize = 32;

/// An index into a thread's registers.
pub type Register = u32;

/// The first registers hold the thread's place in its group, and then the group's in the grid, each as x, y, z.
pub const THREAD_ID: Register = 0;
pub const GROUP_ID: Register = 3;
/// The thread's place in its wave.
pub const LANE_ID: Register = 6;
/// Always zero.
pub const ZERO: Register = 7;
/// Always one.
pub const ONE: Register = 8;

/// An index into [`Code::sources`].
pub type Source = u32;

/// A scalar of up to 64 bits, zero-extended.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub bits: u64,
    /// The instruction that made it undefined, or else 0.
    pub undefined_by: Source,
}

impl Cell {
    pub fn new(bits: u64) -> Self {
        Self { bits, undefined_by: 0 }
    }
}

/// A function of up to three scalars. `None` is poison.
pub type Operation = Box<dyn Fn([u64; 3]) -> Option<u64>>;

/// A register that holds an address, and what turns that into a generic address.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub register: Register,
    pub window: u64,
}

/// Equal scalars, side by side in memory.
pub struct Transfer {
    pub pointer: Pointer,
    pub alignment: u64,
    pub element_bytes: usize,
    pub registers: Vec<Register>,
    /// Nothing is touched where this is zero.
    pub guard: Register,
}

/// A way out of a block, with the copies that its target's phis make.
pub struct Edge {
    pub block: usize,
    pub copies: Vec<(Register, Register)>,
}

pub enum Step {
    Compute {
        to: Register,
        from: [Register; 3],
        operation: Operation,
    },
    /// Copies the option that `index` numbers.
    Choose {
        to: Register,
        index: Register,
        options: Vec<Register>,
    },
    Freeze {
        to: Register,
        from: Register,
    },
    /// A fault with this message where the register is zero.
    Require(Register, &'static str),
    Load(Transfer),
    Store(Transfer),
    /// Loads one element, and stores `operation` of it and `operand`.
    Atomic {
        transfer: Transfer,
        operand: Register,
        operation: Operation,
    },
    /// Starts to copy `taken` bytes, followed by zeros up to `bytes`.
    StartCopy {
        to: Pointer,
        from: Pointer,
        bytes: usize,
        taken: Register,
    },
    CommitCopies,
    /// Completes the committed batches of copies, but for the newest `left`.
    AwaitCopies {
        left: usize,
    },
    Fence {
        releases: bool,
        acquires: bool,
    },
    Branch {
        on: Register,
        cases: Vec<(u64, Edge)>,
        otherwise: Edge,
    },
    Return,
    Barrier,
    Wave(Collective),
    WarpGroup(Box<SharedProduct>),
    Asynchronous(Asynchronous),
}

/// What one thread asks of Hopper's asynchronous units. `to` and `barrier` hold addresses in shared memory.
pub enum Asynchronous {
    Initialize {
        barrier: Register,
        count: Register,
    },
    /// Also makes the phase wait for `bytes` more to be copied.
    Arrive {
        barrier: Register,
        bytes: Register,
    },
    AwaitPhase {
        barrier: Register,
        parity: Register,
    },
    CopyTile {
        to: Register,
        map: Register,
        place: Vec<Register>,
        barrier: Register,
    },
    CommitProducts,
    AwaitProducts {
        left: Register,
    },
}

/// A product of 64 rows by four warps, whose factors are in shared memory. The lists are for A, B and the sum.
pub struct SharedProduct {
    pub columns: usize,
    pub depth: usize,
    pub formats: [Format; 3],
    pub descriptors: [Register; 2],
    pub signs: [Register; 2],
    /// Neighbours in memory are along M or N, not along K.
    pub are_transposed: [Register; 2],
    pub keeps_sum: Register,
    pub c: Vec<Register>,
    pub d: Vec<Register>,
}

/// What the lanes of a wave do together.
pub enum Collective {
    Product(Box<Product>),
    /// `ldmatrix`: two 16-bit registers for each 8x8 matrix.
    LoadMatrices {
        pointer: Pointer,
        is_transposed: bool,
        to: Vec<Register>,
    },
    /// Each lane reads the register `from` of the lane that its own `lane` names.
    Exchange {
        to: Register,
        from: Register,
        lane: Register,
    },
    /// Each lane that is here reads the register of the first one.
    First {
        to: Register,
        from: Register,
    },
    /// A bit for each lane that is here.
    Ballot {
        to: Register,
        from: Register,
    },
    /// Orders the wave's memory accesses.
    Barrier,
}

/// A matrix that is spread over a wave.
pub struct Fragment {
    pub format: Format,
    /// One for each element that a lane holds.
    pub registers: Vec<Register>,
    /// For each lane in turn, the index in the matrix of each of its elements.
    pub places: Vec<usize>,
}

/// `D = A B + C`. A is indexed as `[row][k]`, B as `[column][k]`, and the others as `[row][column]`.
pub struct Product {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    pub saturates: bool,
}

#[derive(Default)]
pub struct Code {
    pub steps: Vec<(Step, Source)>,
    /// The first step of each block.
    pub blocks: Vec<usize>,
    /// What a thread starts with: constants, arguments and addresses.
    pub registers: Vec<Cell>,
    /// The IR's instructions, for messages. The first entry stands for none.
    pub sources: Vec<Value>,
    /// What each group starts with.
    pub shared: Vec<Region>,
    /// What each thread starts with.
    pub private: Vec<Region>,
    /// Whether a barrier orders memory only between a release and an acquire fence.
    pub needs_fences: bool,
}
