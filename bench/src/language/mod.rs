//! Measures kernels written in the .mf language: through each way of calling them, beside nalgebra and faer.

mod jit;
mod peers;

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;

pub use self::jit::{measure as measure_jit, print_first_compilation};
use self::peers::Peers;
use crate::source::{RustPeer, mf_source, object_caller, rust_caller};
use crate::speed::{Contender, Harness, Library, NATIVE_FLAGS, Operands, Recipe, geometric_mean};
use crate::table::Table;
use crate::toolchain::{Toolchain, output_of, text_of};
use crate::workload::Kernel;

/// One kernel's times, in nanoseconds a call.
struct Times {
    plugin: f64,
    object: f64,
    rust: f64,
    nalgebra: f64,
    faer: Option<f64>,
}

impl Times {
    fn speedup(&self, own: f64) -> f64 {
        self.faer.map_or(self.nalgebra, |faer| faer.min(self.nalgebra)) / own
    }
}

/// Prints each result as it comes, and returns them all as Markdown. Fails if any build fails or is wrong.
pub fn measure(toolchain: &Toolchain, kernels: &[Kernel], selects: impl Fn(&str) -> bool) -> Result<String> {
    let harness = Harness::new(toolchain, NATIVE_FLAGS)?;
    // With every kernel in it, the build stays cached whichever are selected.
    let peers = Peers::build(toolchain, kernels)?;
    let selected = kernels.iter().enumerate().filter(|(_, kernel)| selects(&kernel.name)).collect_vec();
    let headings = ["Kernel", "nalgebra", "faer", "Plugin", "Object", "Rust API", "Speed-up"];
    let mut table = Table::new(
        "In nanoseconds a call:",
        &headings,
        selected.iter().map(|(_, kernel)| kernel.name.as_str()),
    );
    let mut all = vec![];
    for (number, kernel) in selected {
        let times = measure_kernel(toolchain, &harness, kernel, &peers.of(kernel, number))
            .with_context(|| format!("in the kernel `{}`", kernel.name))?;
        let cells =
            [Some(times.nalgebra), times.faer, Some(times.plugin), Some(times.object), Some(times.rust)]
                .map(|time| time.map_or("-".to_owned(), |time| format!("{time:.1}")));
        let speedup = format!("{:.2}x", times.speedup(times.rust));
        table.push_row(&[kernel.name.clone()].into_iter().chain(cells).chain([speedup]).collect_vec());
        all.push((kernel.name.as_str(), times));
    }
    let summaries = [
        summary("A compiled object", &all, |times| times.object)?,
        summary("The Rust API", &all, |times| times.rust)?,
    ];
    Ok(table.finish(Some(summaries.join("\n"))))
}

fn summary(subject: &str, all: &[(&str, Times)], own: fn(&Times) -> f64) -> Result<String> {
    let shares = all.iter().map(|(name, times)| (name, own(times) / times.plugin));
    let (worst, most) = shares.clone().max_by(|a, b| a.1.total_cmp(&b.1)).context("no kernel is selected")?;
    Ok(format!(
        "- {subject} is **{:.2}x** as fast as the faster of nalgebra and faer in geometric mean.\n  \
         It takes {:.2} of the plugin's time, and at most {most:.2}, on `{worst}`.",
        geometric_mean(all.iter().map(|(_, times)| times.speedup(own(times)))),
        geometric_mean(shares.map(|(_, share)| share)),
    ))
}

fn measure_kernel(
    toolchain: &Toolchain,
    harness: &Harness,
    kernel: &Kernel,
    peers: &[(RustPeer, Library)],
) -> Result<Times> {
    let plugin = Contender::Matforge.recipe(toolchain, NATIVE_FLAGS, kernel)?.build(&toolchain.cache)?.into();
    let own = [
        ("the plugin", plugin),
        ("the object", with_object(toolchain, kernel)?),
        ("the Rust API", with_rust(toolchain, kernel)?),
    ];
    let builds = own.iter().map(|(name, library)| (name.to_string(), library));
    let builds =
        builds.chain(peers.iter().map(|(peer, library)| (format!("{peer:?}"), library))).collect_vec();

    let operands = Operands::random(kernel);
    for (name, library) in &builds {
        harness.check(&operands, library).with_context(|| format!("the build with {name} is wrong"))?;
    }
    let times = harness.time(&operands, builds.iter().map(|&(_, library)| library))?;
    let best = |is_faer: bool| {
        let timed = peers.iter().zip(&times[own.len()..]);
        timed
            .filter(|((peer, _), _)| (*peer == RustPeer::Faer) == is_faer)
            .map(|(_, &time)| time)
            .reduce(f64::min)
    };
    let nalgebra = best(false).expect("nalgebra takes every kernel");
    Ok(Times { plugin: times[0], object: times[1], rust: times[2], nalgebra, faer: best(true) })
}

fn with_object(toolchain: &Toolchain, kernel: &Kernel) -> Result<Library> {
    let [source, object] =
        ["mf", "o"].map(|extension| toolchain.cache.join(&kernel.name).with_extension(extension));
    fs::write(&source, mf_source(kernel))?;
    output_of(Command::new(toolchain.built("matforge")).arg("compile").arg(source).arg("-o").arg(&object))?;
    // Bound as in a program, where a call needs no table.
    let recipe = Recipe::library(toolchain.llvm_tool("clang++"), "-Wl,-Bsymbolic", object_caller(kernel));
    Ok(recipe.with([object.display().to_string()]).uncached().build(&toolchain.cache)?.into())
}

/// Links the crate as Cargo left it, which saves building it a second time.
fn with_rust(toolchain: &Toolchain, kernel: &Kernel) -> Result<Library> {
    let llvm = text_of(Command::new(toolchain.llvm_tool("llvm-config")).arg("--libdir"))?;
    let recipe = Recipe::rust_library(rust_caller(kernel)).with([
        format!("--extern=matforge={}", toolchain.built("libmatforge.rlib").display()),
        format!("-Ldependency={}", toolchain.built("deps").display()),
        format!("-Lnative={llvm}"),
        format!("-Clink-arg=-Wl,-rpath,{llvm}"),
    ]);
    Ok(recipe.uncached().build(&toolchain.cache)?.into())
}
