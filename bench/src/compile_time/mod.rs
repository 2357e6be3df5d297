//! Measures how long Clang takes, and how much code it makes, with and without the plugin.

mod generate;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::source::CLANG_MATRIX;
use crate::speed::{NATIVE_FLAGS, kernel_flags};
use crate::table::Table;
use crate::toolchain::{Toolchain, output_of, text_of};
use crate::workload::Suite;

const STRESS_FLAGS: &str = "-O2 -march=native";
const LARGE_EXTENTS: [usize; 4] = [32, 64, 128, 256];
/// Stock Clang needs a minute at the next size, and runs out of memory at the last.
const LARGEST_STOCK_EXTENT: usize = 32;
const MANY: usize = 2000;

const MAX_ROUNDS: usize = 5;
/// Once a case has taken this long, noise is small beside its time and no further round starts.
const CASE_BUDGET: Duration = Duration::from_secs(10);

struct Case {
    name: String,
    source: String,
    with_stock: bool,
}

struct Group {
    caption: String,
    flags: String,
    file_name: &'static str,
    cases: Vec<Case>,
}

#[derive(Clone, Copy)]
struct Cost {
    time: Duration,
    code_bytes: u64,
}

/// Prints a table for each suite and one of stress cases, and returns them as Markdown.
pub fn measure(toolchain: &Toolchain, suites: &[Suite], selects: impl Fn(&str) -> bool) -> Result<String> {
    let mut markdown = String::new();
    for mut group in suites.iter().map(suite_group).chain([stress_group()]) {
        group.cases.retain(|case| selects(&case.name));
        if !group.cases.is_empty() {
            markdown += &measure_group(toolchain, &group)?;
        }
    }
    ensure!(!markdown.is_empty(), "no compile-time case is selected");
    Ok(markdown)
}

fn suite_group(suite: &Suite) -> Group {
    let cases = suite.kernels.iter().map(|kernel| Case {
        name: kernel.name.clone(),
        source: CLANG_MATRIX.source(kernel),
        with_stock: !kernel.is_large(),
    });
    Group {
        caption: format!("The `{}` suite", suite.name),
        flags: kernel_flags(NATIVE_FLAGS).join(" "),
        file_name: "kernel.cpp",
        cases: cases.collect(),
    }
}

fn stress_group() -> Group {
    let large = LARGE_EXTENTS.map(|extent| Case {
        name: format!("expression_{extent}"),
        source: generate::large_expression(extent),
        with_stock: extent <= LARGEST_STOCK_EXTENT,
    });
    let many =
        [("functions", generate::many_functions(MANY)), ("statements", generate::many_statements(MANY))]
            .map(|(kind, source)| Case { name: format!("{kind}_{MANY}"), source, with_stock: true });
    Group {
        caption: "Stress cases".to_owned(),
        flags: STRESS_FLAGS.to_owned(),
        file_name: "stress.c",
        cases: large.into_iter().chain(many).collect(),
    }
}

fn measure_group(toolchain: &Toolchain, group: &Group) -> Result<String> {
    let headings = ["Case", "Clang, ms", "matforge, ms", "Clang, KB", "matforge, KB"];
    let caption = format!("{}, with `{}`:", group.caption, group.flags);
    let mut table = Table::new(&caption, &headings, group.cases.iter().map(|case| case.name.as_str()));
    for case in &group.cases {
        let costs =
            measure_case(toolchain, group, case).with_context(|| format!("in the case `{}`", case.name))?;
        let cells = |show: fn(Cost) -> String| costs.map(|cost| cost.map_or("-".to_owned(), show));
        let times = cells(|cost| cost.time.as_millis().to_string());
        let sizes = cells(|cost| format!("{:.1}", cost.code_bytes as f64 / 1024.0));
        table.push_row(&[case.name.clone()].into_iter().chain(times).chain(sizes).collect_vec());
    }
    Ok(table.finish(None))
}

/// The best cost without the plugin, if that is measured, and with it.
fn measure_case(toolchain: &Toolchain, group: &Group, case: &Case) -> Result<[Option<Cost>; 2]> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join(group.file_name);
    fs::write(&source, &case.source)?;
    let plugin = toolchain.plugin_flag()?;
    let flags = group.flags.split(' ');

    let (mut stock, mut matforge) = (Vec::new(), Vec::new());
    let start = Instant::now();
    while matforge.len() < MAX_ROUNDS && start.elapsed() < CASE_BUDGET {
        matforge.push(compile(toolchain, &source, flags.clone().chain([plugin.as_str()]))?);
        if case.with_stock {
            stock.push(compile(toolchain, &source, flags.clone())?);
        }
    }
    Ok([stock, matforge].map(|costs| costs.into_iter().min_by_key(|cost| cost.time)))
}

fn compile<'a>(toolchain: &Toolchain, source: &Path, flags: impl Iterator<Item = &'a str>) -> Result<Cost> {
    let object = source.with_extension("o");
    let mut clang = Command::new(toolchain.llvm_tool("clang"));
    clang.args(flags).args(["-fenable-matrix", "-c"]).arg(source).arg("-o").arg(&object);
    let start = Instant::now();
    output_of(&mut clang)?;
    let time = start.elapsed();

    // The first figure under the headings counts instructions and read-only data.
    let sizes = text_of(Command::new(toolchain.llvm_tool("llvm-size")).arg(&object))?;
    let code_bytes = sizes.split_whitespace().find_map(|word| word.parse().ok());
    Ok(Cost { time, code_bytes: code_bytes.context("llvm-size printed no size")? })
}
