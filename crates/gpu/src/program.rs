//! What the host does to call a compiled function.

use serde::Serialize;

use crate::Formula;

/// The workspace must start at a multiple of this, as the drivers' allocations do.
pub const WORKSPACE_ALIGNMENT: usize = 256;

/// One function, as launches that run one after another on one stream.
///
/// Its formulas refer to the arguments of the C function, in the order of `matforge_compile::arguments`.
#[derive(Clone, Debug, Serialize)]
pub struct Program {
    /// The function's name.
    pub name: String,
    /// If one of these is not zero, nothing is launched and the call returns its `matforge_compile::Status`.
    /// The host itself must refuse negative sizes first.
    pub failures: Vec<(Formula, i32)>,
    /// The device memory that the call needs for temporaries. It may hold anything beforehand.
    pub workspace_bytes: Formula,
    /// The launches, in order.
    pub launches: Vec<Launch>,
}

/// One launch of one kernel.
#[derive(Clone, Debug, Serialize)]
pub struct Launch {
    /// The kernel's symbol.
    pub kernel: String,
    /// The number of thread groups, all along x. If it is 0, the launch is left out, and its arguments mean nothing.
    pub groups: Formula,
    /// The threads of a group, all along x.
    pub threads: usize,
    /// The dynamic shared memory (LDS) of a group. Kernels have no other.
    pub shared_bytes: usize,
    /// One for each parameter of the kernel.
    pub arguments: Vec<KernelArgument>,
}

/// What a kernel is passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelArgument {
    /// A 64-bit integer or a device address.
    Computed(Formula),
    /// The C function's argument at this position, a scalar input, in its C type.
    Scalar(usize),
    /// A `CUtensorMap`, by value. Only on Hopper.
    TensorMap(TensorMap),
}

/// What `cuTensorMapEncodeTiled` is told of an array that the copy engine moves in tiles.
///
/// The rest never changes: unsigned integer elements, element strides of 1, no interleaving, the 128-byte swizzle,
/// L2 promotion of 128 bytes, and zeros outside the array.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TensorMap {
    /// The device address of the first element.
    pub address: Formula,
    /// 1, 2 or 4.
    pub element_bytes: usize,
    /// The size of each axis, the fastest first.
    pub sizes: Vec<Formula>,
    /// The stride in bytes of each axis but the fastest.
    pub strides: Vec<Formula>,
    /// The size of a tile along each axis.
    pub tile: Vec<usize>,
}
