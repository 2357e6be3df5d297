//! Folds signs and constants into the WMMA instructions of RDNA3 and RDNA4.
//!
//! The instruction can negate A and B, negate C and take its absolute value, and have a constant for C. LLVM's
//! intrinsics cannot say so, so most folded calls become inline assembly. LLVM does not guard inline assembly
//! against hazards, so this crate checks the machine code, and pads the assembly where it must.

mod call;
mod fold;
mod handwritten;
mod hazards;
mod listing;
mod padding;
mod signs;
mod trial;

pub use fold::fold_modifiers;
pub use handwritten::fold_handwritten;
pub use hazards::{Hazard, find_hazard};
pub use listing::Listing;
pub use trial::checked_object;
