//! Estimates the time of loop IR on a machine.
//!
//! A stretch of code takes as long as its busiest resource, or as its longest chain of dependent
//! instructions where the core cannot look past it. The constants are rounded from a fit to timings of
//! several hundred plans on Zen 3.

mod classes;
mod pressure;
mod stretches;

use crate::{Kernel, Machine};
use classes::{Class, Counts, Selection};
use stretches::{Stretch, stretches};

/// How many instructions a core looks ahead while it waits.
const WINDOW: f32 = 130.0;
/// Busy resources get in each other's way, so the time is this norm of their loads, not the maximum.
const CONTENTION_NORM: i32 = 6;
/// How far neighbouring stretches run side by side: 0 is not at all, and 1 is perfectly.
const OVERLAP: f32 = 0.45;
/// The cycles lost for each value that goes to the stack and back.
const SPILL_CYCLES: f32 = 0.6;
/// The cycles lost on entering and leaving a loop.
const LOOP_OVERHEAD: f32 = 1.0;
/// The cycles charged per instruction of code: a smaller kernel compiles faster and leaves more of the caches.
const SIZE_PENALTY: f32 = 0.025;

/// What a kernel is expected to cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// The cycles per call, when calls follow each other.
    pub cycles: f32,
    /// The size of the code.
    pub instructions: usize,
}

impl Estimate {
    /// Reads a kernel.
    pub fn of(kernel: &Kernel, machine: &Machine) -> Self {
        let stretches = stretches(&Selection::new(kernel, machine));
        let total = |of: &dyn Fn(&Stretch) -> f32| -> f32 {
            stretches.iter().map(|stretch| stretch.repeats * of(stretch)).sum()
        };
        let mut all = Counts::default();
        stretches.iter().for_each(|stretch| all += stretch.counts * stretch.repeats);
        let cycles = (1.0 - OVERLAP) * total(&|stretch| time(stretch, machine))
            + OVERLAP * throughput(&all, machine)
            + total(&penalties);
        let instructions =
            stretches.iter().map(|stretch| stretch.counts.instructions()).sum::<f32>() as usize;
        Self { cycles, instructions }
    }

    /// What the planner minimises.
    pub fn score(&self) -> f32 {
        self.cycles + SIZE_PENALTY * self.instructions as f32
    }
}

fn time(stretch: &Stretch, machine: &Machine) -> f32 {
    let counts = &stretch.counts;
    let waiting = if stretch.recurrence > 0.0 {
        0.9 * stretch.recurrence
    } else {
        stretch.latency * (counts.instructions() / WINDOW).min(0.65)
    };
    throughput(counts, machine).max(waiting)
}

/// The cycles that no other work hides.
fn penalties(stretch: &Stretch) -> f32 {
    let [forwarded, stalled] =
        [Class::ForwardedLoad, Class::StalledLoad].map(|class| stretch.counts.weighted(&[(class, 1.0)]));
    let waits = 7.0 * (forwarded + stalled).min(1.0) + 3.0 * stalled.min(1.0) + 0.6 * stalled;
    let chain = if stretch.recurrence > 0.0 { 0.0 } else { 0.02 * stretch.latency };
    SPILL_CYCLES * stretch.spills as f32
        + waits
        + chain
        + if stretch.enters_loop { LOOP_OVERHEAD } else { 0.0 }
}

fn throughput(counts: &Counts, machine: &Machine) -> f32 {
    use Class::*;
    let rates = machine.rates;
    let shuffles = counts.weighted(&[
        (Shuffle, 1.0),
        (SegmentMove, 1.2),
        (Crossing, machine.crossing_shuffle_cost.into()),
    ]);
    let demands = [
        (counts.instructions(), rates.issue),
        (
            counts.weighted(&[(Load, 1.0), (FoldedLoad, 1.0), (RepeatedLoad, 1.0), (SplitLoad, 1.4)]),
            rates.load,
        ),
        (counts.weighted(&[(Store, 1.0), (SplitStore, 1.0)]), rates.store),
        // Shuffles, blends and broadcasts share a port with multiplications.
        (
            counts.weighted(&[(Multiply, 1.0), (Blend, 0.3), (RepeatedLoad, 0.06)]) + 0.7 * shuffles,
            rates.multiply,
        ),
        (shuffles, rates.shuffle),
        (counts.weighted(&[(Multiply, 1.0), (Add, 1.0), (Blend, 1.0)]) * 1.3 + shuffles, rates.vector),
    ];
    let powers = demands.map(|(demand, rate)| f64::from(demand / f32::from(rate)).powi(CONTENTION_NORM));
    powers.iter().sum::<f64>().powf(1.0 / f64::from(CONTENTION_NORM)) as f32
}
