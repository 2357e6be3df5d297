//! matforge's benchmark: the speed of the code it generates, and the time it takes to generate it.
//!
//! docs/benchmarks.md describes the method.

mod algorithms;
mod compile_time;
mod language;
mod machine;
mod mlir;
mod page;
mod source;
mod speed;
mod table;
mod toolchain;
mod workload;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use itertools::Itertools;

use crate::speed::{Configuration, Contender};
use crate::toolchain::Toolchain;
use crate::workload::Suite;

/// The suite that the chart shows and that the parts without C++ peers measure.
const MAIN_SUITE: &str = "applications";

/// Measures matforge's Clang plugin beside stock Clang, Eigen and libxsmm, and its language beside nalgebra
/// and faer.
#[derive(Parser)]
struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Suites, by their name in bench/suites or as paths to .toml files [default: all]
    #[arg(long, value_delimiter = ',')]
    suite: Vec<String>,
    /// Only the kernels and compile-time cases of these names
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// These peers in place of each part's own
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Contender>,
    /// Measure speed with these compiler flags, in place of the parts
    #[arg(long, allow_hyphen_values = true, conflicts_with = "parts")]
    flags: Option<String>,
    /// The plugin to measure [default: the one beside this program]
    #[arg(long)]
    plugin: Option<PathBuf>,
    /// How many kernels the jit part compiles and drops
    #[arg(long, default_value_t = 10_000)]
    cycles: usize,
    /// The jit part runs this program again, to time a process's first compilation
    #[arg(long, hide = true)]
    compile_once: Option<String>,
    /// Rewrite the figures of these parts in docs/
    #[arg(long, conflicts_with_all = ["suite", "only", "peers", "flags"])]
    update_docs: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Speed with -march=native -ffast-math
    Native,
    /// Speed with -march=x86-64-v3 -ffast-math
    Avx2,
    /// Speed with -march=native, which allows no reordering and no FMA
    Exact,
    /// Compile time with and without the plugin
    CompileTime,
    /// Speed of .mf kernels, through a compiled object and the Rust API
    Language,
    /// Time and memory of compilation in process
    Jit,
    /// Speed of contractions in MLIR, beside MLIR's own lowering and .mf
    Mlir,
    /// Speed of Kalman steps beside Eigen, of solves, and of 8-bit and bf16 products
    Algorithms,
    /// The Python package: the cost of a call, whole programs, and a loop over time
    Python,
    /// Batches, tensor contractions and large products from Python, beside NumPy and JAX
    Arrays,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(source) = &options.compile_once {
        return language::print_first_compilation(source);
    }
    let toolchain = Toolchain::find(options.plugin.clone())?;
    if let Some(flags) = &options.flags {
        let configuration = Configuration::new(flags, options.peers_or(Contender::peers()));
        return speed::measure(&toolchain, &configuration, &options.speed_suites()?).map(drop);
    }
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    parts.iter().try_for_each(|&part| run_part(part, &options, &toolchain))
}

fn run_part(part: Part, options: &Options, toolchain: &Toolchain) -> Result<()> {
    let (flags, peers) = match part {
        Part::Native => (speed::NATIVE_FLAGS, Contender::peers()),
        Part::Avx2 if !machine::has_avx2() => {
            eprintln!("Skipping the avx2 part: this CPU cannot run it.");
            return Ok(());
        }
        Part::Avx2 => (speed::AVX2_FLAGS, Contender::peers()),
        Part::Exact => ("-march=native", &[Contender::Clang][..]),
        Part::Algorithms => {
            let markdown = algorithms::measure(toolchain, |table| options.selects(table))?;
            return if options.update_docs { update_page(part, toolchain, &markdown) } else { Ok(()) };
        }
        Part::Mlir => {
            let markdown = mlir::measure(toolchain, |kind| options.selects(kind))?;
            return if options.update_docs { update_page(part, toolchain, &markdown) } else { Ok(()) };
        }
        Part::Python => return run_python(part, "measure.py", &[1], options, toolchain),
        Part::Arrays => return run_python(part, "arrays.py", &[1, 2], options, toolchain),
        Part::CompileTime | Part::Language | Part::Jit => return run_on_main_suite(part, options, toolchain),
    };
    let configuration = Configuration::new(flags, options.peers_or(peers));
    let report = speed::measure(toolchain, &configuration, &options.speed_suites()?)?;
    if options.update_docs {
        update_page(part, toolchain, report.markdown())?;
        if part == Part::Native {
            page::write_chart(&report.chart(MAIN_SUITE)?)?;
        }
    }
    Ok(())
}

fn run_on_main_suite(part: Part, options: &Options, toolchain: &Toolchain) -> Result<()> {
    let names = if options.suite.is_empty() { vec![MAIN_SUITE.to_owned()] } else { options.suite.clone() };
    let (suites, selects) = (Suite::load(&names)?, |name: &str| options.selects(name));
    let markdown = if part == Part::CompileTime {
        compile_time::measure(toolchain, &suites, selects)?
    } else {
        let kernels = suites.into_iter().flat_map(|suite| suite.kernels).collect_vec();
        if part == Part::Language {
            language::measure(toolchain, &kernels, selects)?
        } else {
            language::measure_jit(
                &kernels.iter().filter(|kernel| selects(&kernel.name)).collect_vec(),
                options.cycles,
            )?
        }
    };
    if options.update_docs {
        update_page(part, toolchain, &markdown)?;
    }
    Ok(())
}

/// Runs a script once for each number of threads.
fn run_python(
    part: Part,
    script: &str,
    threads: &[usize],
    options: &Options,
    toolchain: &Toolchain,
) -> Result<()> {
    let run = |count: &usize| {
        let mut command = Command::new("python3");
        command
            .arg("-B")
            .arg(in_repository("bench/python").join(script))
            .env("MATFORGE_NUM_THREADS", count.to_string());
        // Freed memory stays mapped, so that no one pays for fresh pages.
        toolchain::text_of(command.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", "17179869184"))
    };
    let outputs: Vec<_> = threads.iter().map(run).try_collect()?;
    let markdown = outputs.iter().map(|output| output.trim()).join("\n\n");
    println!("{markdown}\n");
    if options.update_docs {
        update_page(part, toolchain, &markdown)?;
    }
    Ok(())
}

/// Each part names its own hardware, since parts may be measured on different machines.
fn update_page(part: Part, toolchain: &Toolchain, figures: &str) -> Result<()> {
    let section = part.to_possible_value().expect("every part has a name");
    let text = format!("Measured on {}, with {}.\n\n{figures}", machine::describe(), toolchain.versions()?);
    page::replace_section(section.get_name(), &text)
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|selected| selected == name)
    }

    fn peers_or<'a>(&'a self, default: &'a [Contender]) -> &'a [Contender] {
        if self.peers.is_empty() { default } else { &self.peers }
    }

    fn speed_suites(&self) -> Result<Vec<Suite>> {
        let mut suites = Suite::load(&self.suite)?;
        for suite in &mut suites {
            suite.kernels.retain(|kernel| self.selects(&kernel.name));
        }
        suites.retain(|suite| !suite.kernels.is_empty());
        ensure!(!suites.is_empty(), "no kernel is selected");
        Ok(suites)
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("bench/ is inside the repository").join(path)
}
