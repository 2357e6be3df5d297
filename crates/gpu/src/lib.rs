//! Turns a function into kernels for AMD and NVIDIA GPUs, and into the launches that call them.

mod formula;
mod program;
mod target;

pub use formula::{Call, Formula, Operator};
pub use program::{KernelArgument, Launch, Program, TensorMap, WORKSPACE_ALIGNMENT};
pub use target::{Family, Gpu, Vendor};
