//! Finds good ways to compute one stage, by lowering and pricing its most promising schedules.

use std::rc::Rc;

use itertools::Itertools;
use matforge_ir::Extent;
use matforge_loops::{
    Assembly, Buffer, Choices, Home, Layout, Packing, Role, Schedule, Stage, Tail, try_stage,
};

use crate::Target;
use crate::candidates::{can_unroll, candidates, lanes_of, variations};
use crate::merge::{chain, merged};

/// A candidate is tried only if its guess is within this factor of the best guess, or of the best trial.
const GUESS_MARGIN: f32 = 1.4;
/// A schedule is changed in small ways only if it is within this factor of the best.
const REFINEMENT_MARGIN: f32 = 1.4;

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Take the best guess.
    None,
    /// Try a few guesses.
    Low,
    /// Try many, and refine the best.
    High,
}

/// All that the best ways to compute a stage depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub stage: Stage,
    /// Only those of the stage.
    pub buffers: Vec<Buffer>,
    pub symbols: usize,
    pub target: Target,
    /// The output is a temporary that must keep its layout.
    pub keeps_layout: bool,
    /// Every stage that touches the output can do without loops.
    pub may_use_registers: bool,
    pub effort: Effort,
}

impl Problem {
    /// Whether the layout of the output is for the search to choose.
    pub fn has_free_layout(&self) -> bool {
        self.buffers[self.stage.output].role == Role::Temporary && !self.keeps_layout
    }
}

/// One way to compute a stage.
#[derive(Clone)]
pub struct Outcome {
    pub schedule: Schedule,
    /// Where it leaves the output.
    pub home: Home,
    /// The extents of the stage, with any axes merged.
    pub extents: Rc<[Extent]>,
    pub score: f32,
}

/// The cheapest way to each home of the output, the best first.
pub fn explore(problem: &Problem) -> Vec<Outcome> {
    let Problem { stage, buffers, target, .. } = problem;
    let is_free = problem.has_free_layout();
    // The covers of a small matrix already run from one column into the next.
    let is_small_matrix =
        stage.extents.len() <= 3 && stage.rank <= 2 && can_unroll(stage, buffers, target.machine);
    let mut outcomes = vec![];
    let merging = if is_small_matrix { None } else { merged(stage, buffers, is_free) };
    if merging.is_none() || is_free {
        outcomes = explore_as_it_is(problem, &[]);
    }
    if let Some((extents, pairs)) = merging {
        let stage = Stage { extents, ..stage.clone() };
        outcomes.extend(explore_as_it_is(&Problem { stage, ..problem.clone() }, &pairs));
    }
    outcomes.sort_by(|a, b| a.score.total_cmp(&b.score));
    outcomes.into_iter().unique_by(|outcome| outcome.home.clone()).collect()
}

fn explore_as_it_is(problem: &Problem, merged: &[(usize, usize)]) -> Vec<Outcome> {
    let Problem { stage, buffers, target, effort, .. } = problem;
    let output = &buffers[stage.output];
    let fixed_home = (output.role != Role::Temporary).then(|| output.home.clone());
    let mut touched =
        stage.value.reads().map(|read| &buffers[read.buffer]).chain(fixed_home.as_ref().map(|_| output));
    let must_unroll = touched.any(|buffer| buffer.home.registers.is_some() && is_indexed(buffer));
    let mut explorer =
        Explorer { problem, merged, buffers: buffers.clone(), fixed_home, must_unroll, outcomes: vec![] };

    // The larger a stage, the more its multiplications dominate, and the better the guesses are.
    let trials = match (effort, can_unroll(stage, buffers, target.machine)) {
        (Effort::None, _) | (Effort::Low, false) => 1,
        (Effort::Low, true) | (Effort::High, false) => 5,
        (Effort::High, true) => 14,
    };
    let candidates = candidates(problem, must_unroll);
    for candidate in &candidates {
        let best = explorer.best();
        if explorer.outcomes.len() >= trials || candidate.guess > GUESS_MARGIN * best.max(candidates[0].guess)
        {
            break;
        }
        if candidate.bound < best {
            let home = explorer.homes(&candidate.schedule).swap_remove(0);
            explorer.try_assemblies(candidate.schedule, &home);
        }
    }
    if *effort != Effort::None {
        explorer.refine(if *effort == Effort::High { 2 } else { 1 });
    }
    explorer.outcomes
}

/// Whether a buffer has more than one element.
pub fn is_indexed(buffer: &Buffer) -> bool {
    buffer.ty.shape.iter().any(|&extent| extent != Extent::Fixed(1))
}

struct Explorer<'a> {
    problem: &'a Problem,
    /// The pairs of axes that the output's layout must keep together.
    merged: &'a [(usize, usize)],
    /// The problem's, with the output in the home that is being tried.
    buffers: Vec<Buffer>,
    /// The home of the output where that is not ours to choose.
    fixed_home: Option<Home>,
    must_unroll: bool,
    outcomes: Vec<Outcome>,
}

impl Explorer<'_> {
    fn best(&self) -> f32 {
        self.outcomes.iter().map(|outcome| outcome.score).fold(f32::INFINITY, f32::min)
    }

    fn ranked(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().sorted_by(|a, b| a.score.total_cmp(&b.score))
    }

    /// The best outcome along each of at most `count` axes, if it has a chance.
    fn leaders(&self, count: usize) -> Vec<Outcome> {
        let close = self.ranked().take_while(|outcome| outcome.score <= REFINEMENT_MARGIN * self.best());
        close.unique_by(|outcome| outcome.schedule.row_axis).take(count).cloned().collect()
    }

    /// Tries the best schedule with its variations, and then the leaders with the other homes.
    fn refine(&mut self, leaders: usize) {
        for Outcome { schedule, home, .. } in self.leaders(1) {
            for schedule in variations(&self.problem.stage, schedule) {
                self.try_one(schedule, &home);
            }
        }
        for Outcome { schedule, .. } in self.leaders(leaders) {
            for home in self.homes(&schedule).into_iter().skip(1) {
                // A result that is stored across its vectors is best transposed in registers.
                let is_across = home.layout.axes.first().map(|&(axis, _)| axis) != schedule.row_axis;
                self.try_one(
                    Schedule {
                        scatter: if is_across { Assembly::Shuffles } else { schedule.scatter },
                        ..schedule
                    },
                    &home,
                );
            }
        }
    }

    /// The homes that the output could have under a schedule, the most natural first.
    fn homes(&self, schedule: &Schedule) -> Vec<Home> {
        if let Some(home) = &self.fixed_home {
            return vec![home.clone()];
        }
        let Problem { stage, buffers, target: Target { machine, .. }, .. } = self.problem;
        let own_layout = &buffers[stage.output].home.layout;
        let lanes = lanes_of(stage, buffers, *machine);
        let layouts_along = |first: Option<usize>, second: Option<usize>| {
            // The slower axis of a merged pair has its place after the faster, even if a tile names it.
            let is_head = |&axis: &usize| self.merged.iter().all(|&(_, slow)| slow != axis);
            let first = first.filter(is_head);
            let heads = first.into_iter().chain(second).chain(0..stage.rank).filter(is_head).unique();
            let order = heads.flat_map(|axis| chain(axis, self.merged)).collect_vec();
            let padded = first
                .filter(|&axis| chain(axis, self.merged).count() == 1)
                .and_then(|axis| stage.extents[axis].fixed())
                .map(|extent| Layout::padded(order.clone(), extent, lanes));
            let is_flat = schedule.cover.tail == Tail::Flat;
            let dense = Layout::dense(order);
            if is_flat {
                vec![dense].into_iter().chain(padded).collect_vec()
            } else {
                vec![padded.unwrap_or(dense)]
            }
        };
        let mut layouts = layouts_along(schedule.row_axis, schedule.column_axis);
        if schedule.column_axis.is_some() {
            layouts.extend(layouts_along(schedule.column_axis, schedule.row_axis).pop());
        }
        if self.problem.keeps_layout {
            layouts = vec![own_layout.clone()];
        }
        let others =
            (0..stage.rank).filter(|&axis| ![schedule.row_axis, schedule.column_axis].contains(&Some(axis)));
        let vectors = schedule
            .cover
            .count(stage.expected_extent(schedule.row_axis), stage.expected_extent(schedule.column_axis));
        let vectors =
            others.map(|axis| stage.expected_extent(Some(axis))).fold(vectors, usize::saturating_mul);
        let fits = self.problem.may_use_registers && vectors <= machine.registers * 3 / 4;
        // In registers a layout only names the elements, but merged axes must still follow each other.
        let naming = if self.merged.is_empty() { own_layout.clone() } else { layouts[0].clone() };
        let in_registers = fits.then(|| Home { layout: naming, registers: Some([].into()) });
        let in_memory = layouts.into_iter().unique().map(|layout| Home { layout, registers: None });
        in_registers.into_iter().chain(in_memory).collect()
    }

    /// Tries a schedule, and the other ways to assemble its vectors where they would differ and could win.
    fn try_assemblies(&mut self, mut schedule: Schedule, home: &Home) {
        let other =
            |assembly| if assembly == Assembly::Pieces { Assembly::Shuffles } else { Assembly::Pieces };
        let (score, choices) = self.try_one(schedule, home);
        if self.problem.effort == Effort::None || score > REFINEMENT_MARGIN * self.best() {
            return;
        }
        if choices.gather {
            let flipped = Schedule { gather: other(schedule.gather), ..schedule };
            if self.try_one(flipped, home).0 < score {
                schedule = flipped;
            }
        }
        if choices.scatter {
            self.try_one(Schedule { scatter: other(schedule.scatter), ..schedule }, home);
        }
    }

    fn try_one(&mut self, mut schedule: Schedule, home: &Home) -> (f32, Choices) {
        let Problem { stage, symbols, target, .. } = self.problem;
        schedule.is_unrolled = self.must_unroll || home.registers.is_some() && schedule.row_axis.is_some();
        if schedule.is_unrolled {
            schedule.packing = Packing::None;
        }
        self.buffers[stage.output].home = home.clone();
        let trial = try_stage(target.machine, *symbols, &self.buffers, stage, schedule);
        let home = self
            .fixed_home
            .clone()
            .unwrap_or(Home { layout: home.layout.clone(), registers: trial.contents });
        let score = trial.estimate.score();
        self.outcomes.push(Outcome { schedule, home, extents: stage.extents[..].into(), score });
        (score, trial.choices)
    }
}
