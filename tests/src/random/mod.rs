//! Differential testing on seeded random C functions.
//!
//! A seed becomes a program (`generate`), which is printed twice: with Clang's matrix types
//! (`matrix_source`) and as calls of plain scalar loops (`scalar_source`). The plugin's build of the first
//! must agree with the second, and with stock Clang's -O0 build of the first where that is affordable and
//! not known to be wrong (`stock`). `runtime/driver.c` lays out the operands and compares the results.

mod batch;
mod bounds;
mod campaign;
mod element;
mod expressions;
mod generate;
mod matrix_source;
mod program;
mod scalar_source;
mod statements;
mod stock;

use clap::ValueEnum;

use crate::isa::Isa;

pub use campaign::{Campaign, Summary};

/// Which shapes the functions have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Sizes {
    /// Extents up to 20, mostly below 10, and now and then one up to 40.
    Small,
    /// Extents up to 70.
    Large,
    /// Extents of 130 or more, where temporaries go to the heap.
    Huge,
    /// Mostly small, with some of the others.
    Mixed,
}

/// How functions are generated and built. With a seed, it determines a function.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The instruction set.
    #[arg(long, value_enum, default_value_t = Isa::host())]
    pub isa: Isa,
    /// The plugin's optimisation levels, which share one build of the oracles.
    #[arg(long, value_delimiter = ',', default_value = "2")]
    pub levels: Vec<String>,
    /// More flags for Clang, such as -ffast-math or -fmatrix-memory-layout=row-major.
    #[arg(long, allow_hyphen_values = true, default_value = "")]
    pub flags: String,
    /// The shapes.
    #[arg(long, value_enum, default_value_t = Sizes::Mixed)]
    pub sizes: Sizes,
}

impl Options {
    /// Whether the flags let results differ by rounding.
    fn is_relaxed(&self) -> bool {
        const RELAXING: [&str; 5] = [
            "-ffast-math",
            "-ffp-contract=fast",
            "-fassociative-math",
            "-funsafe-math-optimizations",
            "-matrix-allow-contract",
        ];
        self.flags.split_whitespace().any(|flag| RELAXING.contains(&flag))
    }

    fn is_row_major(&self) -> bool {
        self.flags.contains("-fmatrix-memory-layout=row-major")
    }
}
