//! Measures compilation in process: its time, and the memory that it leaves behind.

use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};
use itertools::Itertools;
use matforge::Compiler;

use crate::source::mf_source;
use crate::table::Table;
use crate::toolchain::text_of;
use crate::workload::Kernel;

const RUNS: usize = 5;

/// Prints each result as it comes, and returns them all as Markdown.
pub fn measure(kernels: &[&Kernel], cycles: usize) -> Result<String> {
    let headings = ["Kernel", "Parsing", "Planning", "LLVM", "Total", "Later"];
    let names = kernels.iter().map(|kernel| kernel.name.as_str());
    let mut table = Table::new("From text to a kernel, in milliseconds:", &headings, names);
    for kernel in kernels {
        let runs: Vec<_> = (0..RUNS).map(|_| in_new_process(kernel)).try_collect()?;
        let best = runs.into_iter().min_by(|a, b| a[3].total_cmp(&b[3])).expect("there are runs");
        let cells = best.iter().map(|time| format!("{time:.1}"));
        table.push_row(&[kernel.name.clone()].into_iter().chain(cells).collect_vec());
    }
    Ok(table.finish(Some(memory_over(cycles)?)))
}

/// Only a process's first compilation pays for setting LLVM up.
fn in_new_process(kernel: &Kernel) -> Result<Vec<f64>> {
    let times = text_of(Command::new(env::current_exe()?).arg("--compile-once").arg(mf_source(kernel)))?;
    Ok(times.lines().map(str::parse).try_collect()?)
}

/// Prints the milliseconds of each column of the table.
pub fn print_first_compilation(source: &str) -> Result<()> {
    let (compiler, start) = (Compiler::new(), Instant::now());
    let module = compiler.parse(source, "kernel.mf")?;
    let parsing = start.elapsed();
    let (_kernel, report) = compiler.compile_with_report(module.only_function()?)?;
    let total = start.elapsed();
    for time in [parsing, report.planning, total - parsing - report.planning, total] {
        println!("{}", time.as_secs_f64() * 1e3);
    }
    let start = Instant::now();
    let _again = matforge::compile(source)?;
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

/// No two of the kernels are the same, so a cache without a bound would show.
fn memory_over(cycles: usize) -> Result<String> {
    let mut resident = vec![];
    let marks = [cycles / 10, cycles / 2, cycles];
    for cycle in 0..=cycles {
        for _ in marks.iter().filter(|&&mark| mark == cycle) {
            resident.push(resident_megabytes()?);
        }
        let [m, n, k] = [1, 4, 16].map(|period| 1 + cycle / period % 4);
        matforge::compile(&format!(
            "fn f{cycle}(A: f32[{m}, {k}], B: f32[{k}, {n}]) -> (C: f32[{m}, {n}]) {{ C = A @ B + {cycle} }}"
        ))?;
    }
    let readings =
        marks.iter().zip(resident).map(|(mark, megabytes)| format!("{megabytes:.1} MB after {mark}"));
    Ok(format!(
        "Resident memory while different kernels are compiled and dropped: {}.",
        readings.format(", ")
    ))
}

fn resident_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no resident size")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
