//! Turns times into tables, ratios and the chart.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use itertools::Itertools;

use super::Contender;
use super::chart::bar_chart;
use super::peak::Peak;
use crate::machine;
use crate::table::Table;
use crate::workload::{Kernel, Suite, fewest_flops};

const NOT_APPLICABLE: &str = "-";

/// One kernel's times, in nanoseconds a call.
pub struct Measurement {
    pub matforge: f64,
    pub peers: Vec<(Contender, f64)>,
    pub failed_peers: Vec<Contender>,
}

/// How many times as fast matforge is as the fastest peer.
pub struct Speedup {
    pub kernel: String,
    pub peer: Contender,
    pub ratio: f64,
}

pub struct Report {
    flags: String,
    peak: Peak,
    markdown: String,
    speedups_by_suite: IndexMap<String, Vec<Speedup>>,
}

impl Report {
    pub fn new(flags: &str, peak: Peak) -> Self {
        let markdown = format!(
            "With `{flags}`, one core peaks at {:.0} GFLOP/s in f32 and {:.0} GFLOP/s in f64.\n\n",
            peak.f32, peak.f64
        );
        print!("{markdown}");
        Self { flags: flags.to_owned(), peak, markdown, speedups_by_suite: IndexMap::new() }
    }

    /// Adds a table with a column for each of `peers`.
    pub fn add_suite(
        &mut self,
        suite: &Suite,
        peers: &[Contender],
        measure: impl Fn(&Kernel) -> Result<Measurement>,
    ) -> Result<()> {
        let contenders = peers.iter().chain([&Contender::Matforge]).map(|contender| contender.name());
        let headings = ["Kernel"].into_iter().chain(contenders).chain(["Speed-up", "Of peak"]).collect_vec();
        let caption = format!("The `{}` suite, in nanoseconds a call:", suite.name);
        let mut table =
            Table::new(&caption, &headings, suite.kernels.iter().map(|kernel| kernel.name.as_str()));

        let mut speedups = Vec::new();
        for kernel in &suite.kernels {
            let measurement = measure(kernel)?;
            let speedup = measurement.speedup(kernel);
            let gflops = fewest_flops(kernel) as f64 / measurement.matforge;
            let share = self.peak.of(kernel.element).filter(|_| gflops > 0.0).map(|peak| gflops / peak);

            let mut row = vec![kernel.name.clone()];
            row.extend(peers.iter().map(|&peer| measurement.cell(peer)));
            row.push(format!("{:.1}", measurement.matforge));
            row.push(
                speedup.as_ref().map_or(NOT_APPLICABLE.into(), |speedup| format!("{:.2}x", speedup.ratio)),
            );
            row.push(share.map_or(NOT_APPLICABLE.into(), |share| format!("{:.0}%", 100.0 * share)));
            table.push_row(&row);
            speedups.extend(speedup);
        }

        self.markdown += &table.finish(summary(&speedups));
        self.speedups_by_suite.insert(suite.name.clone(), speedups);
        Ok(())
    }

    pub fn markdown(&self) -> &str {
        &self.markdown
    }

    /// One suite's speed-ups, as SVG.
    pub fn chart(&self, suite: &str) -> Result<String> {
        let speedups = self.speedups_by_suite.get(suite).filter(|speedups| !speedups.is_empty());
        let speedups = speedups.with_context(|| format!("the `{suite}` suite has no speed-ups to chart"))?;
        let title =
            format!("matforge against the fastest peer: {:.2}x in geometric mean", mean_speedup(speedups));
        Ok(bar_chart(&title, &format!("{}, {}", machine::describe(), self.flags), speedups))
    }
}

impl Measurement {
    fn speedup(&self, kernel: &Kernel) -> Option<Speedup> {
        let &(peer, time) = self.peers.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Speedup { kernel: kernel.name.clone(), peer, ratio: time / self.matforge })
    }

    fn cell(&self, peer: Contender) -> String {
        match self.peers.iter().find(|&&(timed, _)| timed == peer) {
            Some((_, time)) => format!("{time:.1}"),
            None if self.failed_peers.contains(&peer) => "failed".to_owned(),
            None => NOT_APPLICABLE.to_owned(),
        }
    }
}

fn summary(speedups: &[Speedup]) -> Option<String> {
    let lowest = speedups.iter().min_by(|a, b| a.ratio.total_cmp(&b.ratio))?;
    Some(format!(
        "Speed-up in geometric mean: **{:.2}x**. Lowest: {:.2}x, on `{}`.",
        mean_speedup(speedups),
        lowest.ratio,
        lowest.kernel
    ))
}

fn mean_speedup(speedups: &[Speedup]) -> f64 {
    geometric_mean(speedups.iter().map(|speedup| speedup.ratio))
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
