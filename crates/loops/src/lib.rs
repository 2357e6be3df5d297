//! The target-neutral loop IR, what it costs on a machine, and how a plan is lowered to it.
//!
//! The planner prices a candidate by lowering it here and reading the code, so the cost model cannot
//! disagree with what is generated. This crate knows nothing of LLVM or of front ends.

mod blocks;
mod builder;
pub mod code;
mod cost;
mod layout;
mod lower;
mod machine;
mod plan;
mod schedule;
mod stage;

pub use blocks::{Cut, Loop, Nest, Shifts};
pub use code::Kernel;
pub use cost::Estimate;
pub use layout::{Contents, Home, Layout, Place, Port};
pub use lower::{Choices, Trial, lower, try_stage};
pub use machine::{Features, Machine};
pub use plan::{Buffer, Detour, Plan, Role, Step};
pub use schedule::{Assembly, Cover, Packing, Schedule, Tail};
pub use stage::{Advice, Expr, Index, Linear, Offset, Read, Stage, Sum};
