//! The `matforge` command. Each subcommand is a file with its `Arguments` and a `run` function.

mod bench;
mod compile;
mod explain;
mod files;
mod input;
mod kernel;
mod lower;
mod npy;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// A matrix compiler.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Compile kernels or LLVM IR to an object or a shared library, with a C header
    Compile(compile::Arguments),
    /// Show each expression before and after rewriting, its plan and its estimated cost
    Explain(explain::Arguments),
    /// Replace the matrix intrinsics of LLVM IR with tuned vector code
    Lower(lower::Arguments),
    /// Compile a function and call it on .npy files
    Run(run::Arguments),
    /// Time functions on random operands, against this CPU's peak
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Compile(arguments) => compile::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Lower(arguments) => lower::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Bench(arguments) => bench::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A diagnostic with source lines brings its own heading.
            let message = format!("{error:#}");
            let heading = if message.starts_with("error: ") { "" } else { "matforge: error: " };
            eprintln!("{heading}{message}");
            ExitCode::FAILURE
        }
    }
}
