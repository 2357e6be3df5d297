//! End-to-end tests. They use only the built plugin and command line, as a user would.

mod build_modes;
mod checks;
mod cli;
mod compile;
mod explain;
mod gpu_runs;
mod handwritten_ir;
mod header;
mod install;
mod large;
mod mlir;
mod numpy;
mod options;
mod random;
mod regressions;
mod surroundings;

use libtest_mimic::{Arguments, Trial};

fn main() -> std::process::ExitCode {
    // The slowest come first, so that no thread is left with a long one at the end.
    let trials: Vec<Trial> = [
        random::trials,
        numpy::trials,
        mlir::trials,
        gpu_runs::trials,
        regressions::trials,
        surroundings::trials,
        build_modes::trials,
        install::trials,
        header::trials,
        compile::trials,
        large::trials,
        options::trials,
        handwritten_ir::trials,
        cli::trials,
        explain::trials,
    ]
    .iter()
    .flat_map(|trials| trials())
    .collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
