//! Chooses a schedule for each stage and a home for each temporary, by a beam search over the stages.
//!
//! A stage's cost depends only on the homes of its own buffers. So of all the partial plans that agree on
//! the homes that are still to be read, only the cheapest goes on.

use itertools::Itertools;
use matforge_ir::Extent;
use matforge_loops::{Assembly, Buffer, Home, Layout, Plan, Role, Schedule, Stage, Step, try_stage};

use crate::candidates::{can_unroll, candidates, lanes_of, variations, work};
use crate::program::Program;
use crate::{Goal, Target};

/// How many partial plans go on to the next stage.
const BEAM_WIDTH: usize = 5;
/// How many whole plans are compared as whole kernels.
const FINALISTS: usize = 2;
/// A candidate is tried only if its guess is within this factor of the best guess, or of the best trial.
const GUESS_MARGIN: f32 = 1.6;

/// A kernel of more stages gets the first schedule for each, so that it compiles in reasonable time.
const MAX_SEARCHED_STAGES: usize = 200;

/// The first stages of a plan.
#[derive(Clone)]
struct Partial {
    buffers: Vec<Buffer>,
    schedules: Vec<Schedule>,
    score: f32,
}

/// One way to compute a stage.
#[derive(Clone)]
struct Outcome {
    schedule: Schedule,
    home: Home,
    score: f32,
}

/// The most promising plans for `program`.
pub fn search(program: &Program, symbols: usize, mut target: Target) -> Vec<Plan> {
    if program.stages.len() > MAX_SEARCHED_STAGES {
        target.goal = Goal::Size;
    }
    let mut beam = vec![Partial { buffers: program.buffers.clone(), schedules: vec![], score: 0.0 }];
    let width = if target.goal == Goal::Speed { BEAM_WIDTH } else { 1 };
    for (position, stage) in program.stages.iter().enumerate() {
        let later = &program.stages[position + 1..];
        let needed =
            later.iter().flat_map(|stage| stage.value.reads().map(|read| read.buffer)).unique().collect_vec();
        let operands = stage.value.reads().map(|read| read.buffer).collect_vec();
        let homes = |partial: &Partial, which: &[usize]| {
            which.iter().map(|&buffer| partial.buffers[buffer].home.clone()).collect_vec()
        };
        let mut explored: Vec<(Vec<Home>, Vec<Outcome>)> = vec![];
        let mut next = vec![];
        for partial in &beam {
            let key = homes(partial, &operands);
            let known = explored.iter().position(|(homes, _)| *homes == key).unwrap_or_else(|| {
                let explorer = Explorer::new(program, position, partial.buffers.clone(), symbols, target);
                explored.push((key, explorer.explore()));
                explored.len() - 1
            });
            for outcome in &explored[known].1 {
                let mut longer = Partial { score: partial.score + outcome.score, ..partial.clone() };
                longer.buffers[stage.output].home = outcome.home.clone();
                longer.schedules.push(outcome.schedule);
                next.push(longer);
            }
        }
        next.sort_by(|a, b| a.score.total_cmp(&b.score));
        beam = match later {
            [] => next.into_iter().take(FINALISTS.min(width)).collect(),
            _ => next.into_iter().unique_by(|partial| homes(partial, &needed)).take(width).collect(),
        };
    }
    let finish = |Partial { buffers, schedules, .. }| {
        let steps =
            program.stages.iter().cloned().zip(schedules).map(|(stage, schedule)| Step { stage, schedule });
        Plan { machine: target.machine, symbols, buffers, steps: steps.collect(), detours: vec![] }
    };
    beam.into_iter().map(finish).collect()
}

/// Explores one stage, for given homes of its operands.
struct Explorer<'a> {
    stage: &'a Stage,
    buffers: Vec<Buffer>,
    symbols: usize,
    target: Target,
    /// The home of the output where that is not ours to choose.
    fixed_home: Option<Home>,
    fixed_layout: Option<Layout>,
    must_unroll: bool,
    may_use_registers: bool,
    /// How many more instructions trials may generate. Planning then takes time in proportion to the code.
    budget: isize,
    outcomes: Vec<Outcome>,
}

impl<'a> Explorer<'a> {
    fn new(
        program: &'a Program,
        position: usize,
        buffers: Vec<Buffer>,
        symbols: usize,
        target: Target,
    ) -> Self {
        let stage = &program.stages[position];
        let output = &buffers[stage.output];
        let is_indexed = |buffer: &Buffer| buffer.ty.shape.iter().any(|&extent| extent != Extent::Fixed(1));
        let fixed_home = (output.role != Role::Temporary).then(|| output.home.clone());
        let touched =
            stage.value.reads().map(|read| &buffers[read.buffer]).chain(fixed_home.as_ref().map(|_| output));
        let must_unroll =
            touched.into_iter().any(|buffer| buffer.home.registers.is_some() && is_indexed(buffer));
        let mut users = program.stages[position..].iter().filter(|user| {
            user.output == stage.output || user.value.reads().any(|read| read.buffer == stage.output)
        });
        let may_use_registers = stage.corner.is_none()
            && (!is_indexed(output) || users.all(|user| can_unroll(user, &buffers, target.machine)));
        let budget = match target.goal {
            Goal::Speed => (1000 + 60 * work(stage, &buffers, target.machine).min(150)) as isize,
            Goal::Size => 0,
        };
        let fixed_layout = (program.reshaped.contains(&stage.output) || stage.corner.is_some())
            .then(|| output.home.layout.clone());
        Self {
            stage,
            buffers,
            symbols,
            target,
            fixed_home,
            fixed_layout,
            must_unroll,
            may_use_registers,
            budget,
            outcomes: vec![],
        }
    }

    /// The cheapest way to each home of the output.
    fn explore(mut self) -> Vec<Outcome> {
        let candidates = candidates(self.stage, &self.buffers, self.target.machine, self.must_unroll);
        let best_guess = candidates[0].guess;
        for candidate in candidates {
            let best = self.outcomes.iter().map(|outcome| outcome.score).reduce(f32::min);
            if best
                .is_some_and(|best| self.budget <= 0 || candidate.guess > GUESS_MARGIN * best.max(best_guess))
            {
                break;
            }
            if best.is_none_or(|best| candidate.bound < 1.1 * best) {
                let home = self.homes(&candidate.schedule).swap_remove(0);
                self.try_assemblies(candidate.schedule, home);
            }
        }
        if self.target.goal == Goal::Speed {
            self.refine();
        }
        self.sort();
        let limit = if self.fixed_home.is_some() { FINALISTS } else { BEAM_WIDTH };
        let is_free = self.fixed_home.is_none();
        self.outcomes
            .into_iter()
            .enumerate()
            .unique_by(|(rank, outcome)| (outcome.home.clone(), (!is_free).then_some(*rank)))
            .map(|(_, outcome)| outcome)
            .take(limit)
            .collect()
    }

    fn sort(&mut self) {
        self.outcomes.sort_by(|a, b| a.score.total_cmp(&b.score));
    }

    /// Tries the best schedule along each axis with its variations, and then with the other homes.
    fn refine(&mut self) {
        let leaders = |explorer: &mut Self| {
            explorer.sort();
            let limit = 1.5 * explorer.outcomes[0].score;
            let close = explorer.outcomes.iter().take_while(|outcome| outcome.score <= limit);
            close.unique_by(|outcome| outcome.schedule.row_axis).take(2).cloned().collect_vec()
        };
        for leader in leaders(self) {
            for schedule in
                variations(self.stage, leader.schedule, self.must_unroll || leader.home.registers.is_some())
            {
                self.try_assemblies(schedule, leader.home.clone());
            }
        }
        for leader in leaders(self) {
            for home in self.homes(&leader.schedule).into_iter().skip(1) {
                self.try_assemblies(leader.schedule, home);
            }
        }
    }

    /// The homes that the output could have under a schedule, the most natural first.
    fn homes(&self, schedule: &Schedule) -> Vec<Home> {
        if let Some(home) = &self.fixed_home {
            return vec![home.clone()];
        }
        let (stage, machine) = (self.stage, self.target.machine);
        let lanes = lanes_of(stage, &self.buffers, machine);
        let layouts_along = |first: Option<usize>, second: Option<usize>| {
            let order = first.into_iter().chain(second).chain(0..stage.rank).unique().collect_vec();
            let padded = first
                .and_then(|axis| stage.extents[axis].fixed())
                .map(|extent| Layout::padded(order.clone(), extent, lanes));
            let is_flat = schedule.cover.tail == matforge_loops::Tail::Flat;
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
        if let Some(layout) = &self.fixed_layout {
            layouts = vec![layout.clone()];
        }
        let others =
            (0..stage.rank).filter(|&axis| ![schedule.row_axis, schedule.column_axis].contains(&Some(axis)));
        let vectors = schedule
            .cover
            .count(stage.expected_extent(schedule.row_axis), stage.expected_extent(schedule.column_axis));
        let vectors =
            others.map(|axis| stage.expected_extent(Some(axis))).fold(vectors, usize::saturating_mul);
        let fits = self.may_use_registers && vectors <= machine.registers * 3 / 4;
        let in_registers = fits.then(|| Home {
            layout: self.buffers[stage.output].home.layout.clone(),
            registers: Some([].into()),
        });
        let in_memory = layouts.into_iter().unique().map(|layout| Home { layout, registers: None });
        in_registers.into_iter().chain(in_memory).collect()
    }

    /// Tries a schedule, and the other ways to assemble its vectors where they would differ.
    fn try_assemblies(&mut self, mut schedule: Schedule, home: Home) {
        let other =
            |assembly| if assembly == Assembly::Pieces { Assembly::Shuffles } else { Assembly::Pieces };
        let is_indexed = schedule.row_axis.is_some();
        schedule.is_unrolled = self.must_unroll || home.registers.is_some() && is_indexed;
        schedule.packs_panel &= !schedule.is_unrolled;
        let (score, choices) = self.try_one(schedule, &home);
        if self.target.goal == Goal::Size {
            return;
        }
        if choices.gather {
            let flipped = Schedule { gather: other(schedule.gather), ..schedule };
            if self.try_one(flipped, &home).0 < score {
                schedule = flipped;
            }
        }
        if choices.scatter {
            self.try_one(Schedule { scatter: other(schedule.scatter), ..schedule }, &home);
        }
    }

    fn try_one(&mut self, schedule: Schedule, home: &Home) -> (f32, matforge_loops::Choices) {
        let before = std::mem::replace(&mut self.buffers[self.stage.output].home, home.clone());
        let trial = try_stage(self.target.machine, self.symbols, &self.buffers, self.stage, schedule);
        self.buffers[self.stage.output].home = before;
        self.budget -= trial.estimate.instructions as isize + 20;
        let home = self
            .fixed_home
            .clone()
            .unwrap_or(Home { layout: home.layout.clone(), registers: trial.contents });
        let score = trial.estimate.score();
        self.outcomes.push(Outcome { schedule, home, score });
        (score, trial.choices)
    }
}
