//! Spreads a range of seeds over threads, and narrows each failing batch down to single functions.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;

use super::batch::Bench;
use super::generate::generate;
use super::program::Program;
use super::{Options, stock};
use crate::shell;

/// Enough functions to hide the start-up time of the tools, and few enough to bisect quickly.
const BATCH_SIZE: usize = 40;

/// A run over many seeds.
pub struct Campaign {
    /// How to generate and build.
    pub options: Options,
    /// One seed for each function.
    pub seeds: Range<u64>,
    /// The number of threads.
    pub jobs: usize,
    /// The run ends early after this many failures.
    pub max_failures: usize,
}

/// What a campaign found.
#[derive(Default)]
pub struct Summary {
    /// The number of functions that passed.
    pub passed: usize,
    /// How many of those had stock Clang as an oracle besides the scalar loops.
    pub passed_against_stock: usize,
    /// For each failure, its message and how to reproduce it.
    pub failures: Vec<String>,
}

impl Campaign {
    /// Runs every seed, calling `progress` after each batch.
    pub fn run(&self, progress: impl Fn(&Summary) + Sync) -> Result<Summary> {
        let remaining = Mutex::new(self.seeds.clone());
        let summary = Mutex::new(Summary::default());
        let work = || -> Result<()> {
            let bench = Bench::new(&self.options)?;
            loop {
                let seeds: Vec<_> = remaining.lock().unwrap().by_ref().take(BATCH_SIZE).collect();
                if seeds.is_empty() || self.has_given_up(&summary) {
                    return Ok(());
                }
                let programs: Vec<_> = seeds.into_iter().map(|seed| generate(seed, &self.options)).collect();
                self.bisect(&bench, &programs, &summary)?;
                progress(&summary.lock().unwrap());
            }
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        Ok(summary.into_inner().unwrap())
    }

    fn has_given_up(&self, summary: &Mutex<Summary>) -> bool {
        summary.lock().unwrap().failures.len() >= self.max_failures
    }

    /// Records the outcome for these functions, and returns whether they failed.
    fn bisect(&self, bench: &Bench, programs: &[Program], summary: &Mutex<Summary>) -> Result<bool> {
        let Err(error) = bench.check(programs) else {
            let mut summary = summary.lock().unwrap();
            summary.passed += programs.len();
            summary.passed_against_stock +=
                programs.iter().filter(|p| stock::is_usable(p, &self.options)).count();
            return Ok(false);
        };
        let mut is_narrowed = false;
        if programs.len() > 1 {
            for half in programs.chunks(programs.len().div_ceil(2)) {
                is_narrowed |= self.has_given_up(summary) || self.bisect(bench, half, summary)?;
            }
        }
        // Functions that fail only together are saved together.
        if !is_narrowed {
            let seed = programs[0].seed;
            let directory = self.failure_directory(seed)?;
            bench.save(programs, &error, &directory)?;
            let script = shell::quote(&directory.join("run.sh"));
            summary
                .lock()
                .unwrap()
                .failures
                .push(format!("seed {seed}: {error:#}\nreproduce: sh {script}\n"));
        }
        Ok(true)
    }

    fn failure_directory(&self, seed: u64) -> Result<PathBuf> {
        let Options { isa, flags, .. } = &self.options;
        let flags: String = flags.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
        Ok(shell::build_directory()?.join("random-failures").join(format!("{}{flags}-{seed}", isa.name())))
    }
}
