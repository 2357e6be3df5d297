//! Measures how fast the generated code runs: build, check, time, report.

mod chart;
mod contender;
mod harness;
mod operands;
mod peak;
mod recipe;
mod report;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

pub use self::contender::{Contender, eigen_flag};
pub use self::harness::{Harness, Library};
pub use self::operands::Operands;
use self::peak::Peak;
pub use self::recipe::{Recipe, kernel_flags};
pub use self::report::geometric_mean;
use self::report::{Measurement, Report};
use crate::toolchain::Toolchain;
use crate::workload::{Kernel, Suite};

pub const NATIVE_FLAGS: &str = "-march=native -ffast-math";
pub const AVX2_FLAGS: &str = "-march=x86-64-v3 -ffast-math";

pub struct Configuration {
    flags: String,
    peers: Vec<Contender>,
}

impl Configuration {
    pub fn new(flags: &str, peers: &[Contender]) -> Self {
        let peers = Contender::peers().iter().copied().filter(|peer| peers.contains(peer)).collect();
        Self { flags: flags.to_owned(), peers }
    }

    fn peers_for(&self, kernel: &Kernel) -> impl Iterator<Item = Contender> {
        self.peers.iter().copied().filter(|peer| peer.accepts(kernel))
    }
}

/// Prints each result as it comes. Fails if a matforge build fails or is wrong.
pub fn measure(toolchain: &Toolchain, configuration: &Configuration, suites: &[Suite]) -> Result<Report> {
    let harness = Harness::new(toolchain, &configuration.flags)?;
    let mut report = Report::new(&configuration.flags, Peak::measure(&configuration.flags)?);
    for suite in suites {
        let columns = suite.kernels.iter().flat_map(|kernel| configuration.peers_for(kernel)).collect_vec();
        let peers = configuration.peers.iter().copied().filter(|peer| columns.contains(peer)).collect_vec();
        report.add_suite(suite, &peers, |kernel| {
            measure_kernel(toolchain, &harness, configuration, kernel)
                .with_context(|| format!("in the kernel `{}` with {}", kernel.name, configuration.flags))
        })?;
    }
    Ok(report)
}

fn measure_kernel(
    toolchain: &Toolchain,
    harness: &Harness,
    configuration: &Configuration,
    kernel: &Kernel,
) -> Result<Measurement> {
    let operands = Operands::random(kernel);
    let checked_build = |contender: Contender| -> Result<Library> {
        let library =
            contender.recipe(toolchain, &configuration.flags, kernel)?.build(&toolchain.cache)?.into();
        harness
            .check(&operands, &library)
            .with_context(|| format!("{}'s build is wrong", contender.name()))?;
        Ok(library)
    };

    let matforge = checked_build(Contender::Matforge)?;
    let peers = configuration.peers_for(kernel).collect_vec();
    let builds: Vec<_> = peers.into_par_iter().map(|peer| (peer, checked_build(peer))).collect();
    let mut libraries = Vec::new();
    let mut failed_peers = Vec::new();
    for (peer, build) in builds {
        match build {
            Ok(library) => libraries.push((peer, library)),
            Err(error) => {
                eprintln!("warning: leaving {} out of `{}`: {error:#}", peer.name(), kernel.name);
                failed_peers.push(peer);
            }
        }
    }

    let timed = [&matforge].into_iter().chain(libraries.iter().map(|(_, library)| library));
    let times = harness.time(&operands, timed)?;
    let peers = libraries.iter().map(|&(peer, _)| peer).zip_eq(times[1..].iter().copied()).collect();
    Ok(Measurement { matforge: times[0], peers, failed_peers })
}
