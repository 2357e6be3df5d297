//! Long runs of the random differential tester.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use matforge_tests::random::{Campaign, Options};

/// Compiles random matrix functions with the plugin, and compares them with stock Clang and scalar loops.
#[derive(Parser)]
struct Arguments {
    /// The seed of the first function. The others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of functions.
    #[arg(long, default_value_t = 10_000)]
    count: u64,
    /// The number of threads.
    #[arg(long, default_value_t = std::thread::available_parallelism().map_or(1, usize::from))]
    jobs: usize,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 5)]
    max_failures: usize,
    #[command(flatten)]
    options: Options,
}

fn main() -> Result<ExitCode> {
    let Arguments { seed, count, jobs, max_failures, options } = Arguments::parse();
    if !options.isa.runs_here() {
        eprintln!("this host cannot run {}: the functions are only compiled", options.isa.name());
    }
    let campaign = Campaign { options, seeds: seed..seed + count, jobs, max_failures };
    let summary = campaign
        .run(|so_far| eprint!("\r{} of {count} passed, {} failed", so_far.passed, so_far.failures.len()))?;
    eprintln!();
    summary.failures.iter().for_each(|failure| println!("{failure}"));
    println!(
        "{} passed ({} against both oracles), {} failed",
        summary.passed,
        summary.passed_against_stock,
        summary.failures.len()
    );
    Ok(if summary.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
