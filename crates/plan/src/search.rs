//! Chooses a schedule for each stage and a home for each temporary, by a beam search over the stages.
//!
//! A stage's cost depends only on the homes of its own buffers. So of all the partial plans that agree on
//! the homes that are still to be read, only the cheapest goes on.

use std::rc::Rc;

use itertools::Itertools;
use matforge_loops::{Buffer, Home, Index, Offset, Plan, Read, Role, Stage, Step};
use rustc_hash::FxHashMap;

use crate::candidates::{can_unroll, with_sums_written_out, work};
use crate::explore::{Effort, Outcome, Problem, explore, is_indexed};
use crate::program::Program;
use crate::{Goal, Target};

/// How many partial plans go on to the next stage.
const BEAM_WIDTH: usize = 4;
/// A partial plan is dropped if it trails by more than this share of the stages just before and after.
const BEAM_SLACK: f64 = 0.25;
/// A kernel of more stages gets the best guess for each, so that it compiles in reasonable time.
const MAX_SEARCHED_STAGES: usize = 200;

/// The same for a part that is only priced.
const MAX_PRICED_STAGES: usize = 30;

/// What has been learnt about stages, for other kernels that have the same ones.
pub type Explored = FxHashMap<Problem, Rc<[Outcome]>>;

/// The first stages of a plan.
#[derive(Clone, Default)]
struct Partial {
    /// The outcome of the last stage, and of those before.
    history: Option<Rc<(Outcome, Partial)>>,
    /// The homes of the temporaries that are still to be read.
    homes: Vec<(usize, Home)>,
    score: f64,
}

/// The best plan that the search finds for `program`.
pub fn search(program: &Program, symbols: usize, target: Target, explored: &mut Explored) -> Plan {
    let is_quick = target.goal == Goal::Size || program.stages.len() > MAX_SEARCHED_STAGES;
    let best = best(program, symbols, target, if is_quick { Effort::None } else { Effort::High }, explored);
    let mut plan = Plan {
        machine: target.machine,
        symbols,
        buffers: program.buffers.clone(),
        steps: vec![],
        detours: vec![],
    };
    let history = std::iter::successors(best.history.as_deref(), |(_, before)| before.history.as_deref());
    for (stage, (outcome, _)) in program.stages.iter().rev().zip(history) {
        plan.buffers[stage.output].home = outcome.home.clone();
        let stage = Stage { extents: outcome.extents.to_vec(), ..stage.clone() };
        let schedule =
            if is_quick { outcome.schedule } else { with_sums_written_out(&stage, outcome.schedule) };
        plan.steps.push(Step { stage, schedule });
    }
    plan.steps.reverse();
    plan
}

/// About the cycles that `program` takes, found quickly.
pub fn price(program: &Program, symbols: usize, target: Target, explored: &mut Explored) -> f64 {
    let effort = if program.stages.len() > MAX_PRICED_STAGES { Effort::None } else { Effort::Low };
    best(program, symbols, target, effort, explored).score
}

fn best(
    program: &Program,
    symbols: usize,
    target: Target,
    effort: Effort,
    explored: &mut Explored,
) -> Partial {
    let mut last_read = vec![0; program.buffers.len()];
    let mut may_use_registers = vec![true; program.buffers.len()];
    // Where each buffer is first written, and whether that fills it once and for all.
    let mut writer: Vec<Option<&Stage>> = vec![None; program.buffers.len()];
    let mut is_written_once = vec![true; program.buffers.len()];
    for (position, stage) in program.stages.iter().enumerate() {
        let has_no_loops = can_unroll(stage, &program.buffers, target.machine);
        is_written_once[stage.output] &= stage.corner.is_none() && writer[stage.output].is_none();
        writer[stage.output].get_or_insert(stage);
        for read in stage.value.reads().filter(|read| read.index.iter().any(|index| index.offset.is_some())) {
            may_use_registers[read.buffer] = false;
        }
        for buffer in stage.buffers() {
            let Some(first) = writer[buffer] else {
                is_written_once[buffer] = false;
                continue;
            };
            last_read[buffer] = position;
            may_use_registers[buffer] &= match is_indexed(&program.buffers[buffer]) {
                true => has_no_loops && first.nest == stage.nest,
                false => stage.nest.shared_with(&first.nest) == first.nest.0.len(),
            };
        }
    }

    let mut beam = vec![Partial::default()];
    for (position, stage) in program.stages.iter().enumerate() {
        let (mut next, repeats) = (vec![], stage.nest.repeats());
        for (rank, partial) in beam.iter().enumerate() {
            let (local, buffers) = isolate(stage, &program.buffers, &partial.homes);
            let problem = Problem {
                stage: local,
                buffers,
                symbols,
                target,
                keeps_layout: program.pinned.contains(&stage.output) || !is_written_once[stage.output],
                may_use_registers: may_use_registers[stage.output] && is_written_once[stage.output],
                effort: if rank > 0 && effort == Effort::High { Effort::Low } else { effort },
            };
            for outcome in
                explored.entry(problem).or_insert_with_key(|problem| explore(problem).into()).iter()
            {
                let is_new =
                    program.buffers[stage.output].role == Role::Temporary && is_written_once[stage.output];
                let mut homes = partial.homes.clone();
                homes.extend(is_new.then(|| (stage.output, outcome.home.clone())));
                homes.retain(|&(buffer, _)| last_read[buffer] > position);
                let history = Some(Rc::new((outcome.clone(), partial.clone())));
                next.push(Partial {
                    history,
                    homes,
                    score: partial.score + repeats * f64::from(outcome.score),
                });
            }
        }
        next.sort_by(|a, b| a.score.total_cmp(&b.score));
        let following = program
            .stages
            .get(position + 1)
            .map_or(0.0, |stage| stage.nest.repeats() * work(stage, &program.buffers, target.machine) as f64);
        let limit = next[0].score + BEAM_SLACK * (next[0].score - beam[0].score + following);
        let close = next.into_iter().take_while(|partial| partial.score <= limit);
        beam = close
            .unique_by(|partial| partial.homes.clone())
            .take(if effort == Effort::Low { 1 } else { BEAM_WIDTH })
            .collect();
    }

    beam.swap_remove(0)
}

/// A stage with its own buffers alone, numbered in order of use, so that equal stages look equal.
fn isolate(stage: &Stage, buffers: &[Buffer], homes: &[(usize, Home)]) -> (Stage, Vec<Buffer>) {
    let own =
        [stage.output].into_iter().chain(stage.value.reads().map(|read| read.buffer)).unique().collect_vec();
    let offsets = stage.offsets().collect_vec();
    let anonymous = |index: &[Index]| {
        let place = |own: Offset| Offset {
            buffer: offsets.iter().take_while(|&&other| other != own.buffer).count(),
            ..own
        };
        index.iter().map(|own| Index { offset: own.offset.map(place), ..*own }).collect()
    };
    let renumber = |read: &Read| Read {
        buffer: own.iter().take_while(|&&buffer| buffer != read.buffer).count(),
        index: anonymous(&read.index),
        ..read.clone()
    };
    let (value, corner) =
        (stage.value.map(&mut |read| renumber(read)), stage.corner.as_deref().map(anonymous));
    let mut local = Stage { output: 0, value, corner, ..stage.clone() };
    local.nest.0.iter_mut().for_each(|own| own.id = 0);
    let housed = |&buffer: &usize| {
        let home = homes
            .iter()
            .find(|(housed, _)| *housed == buffer)
            .map_or(&buffers[buffer].home, |(_, home)| home);
        Buffer { home: home.clone(), ..buffers[buffer].clone() }
    };
    (local, own.iter().map(housed).collect())
}
