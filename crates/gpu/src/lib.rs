//! Turns a function into kernels for AMD and NVIDIA GPUs, and into the launches that call them.
//!
//! The planner cuts the graph into stages, as for a CPU. Each stage becomes a tiled product, a part of a batch with
//! one problem for each thread, or a plain kernel.

mod array;
mod batch;
mod define;
mod evaluate;
mod formula;
mod header;
mod int;
mod kernel;
mod launches;
mod memory;
mod output;
mod plain;
mod product;
mod program;
mod routine;
mod steps;
mod target;

pub use formula::{Call, Formula, Operator};
pub use header::header;
pub use output::{Built, build, build_as, explain};
pub use program::{KernelArgument, Launch, Program, TensorMap, WORKSPACE_ALIGNMENT};
pub use target::{Family, Gpu, Vendor};
