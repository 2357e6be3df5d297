//! Keeps a kernel right when a result shares memory with an input.

use itertools::Itertools;
use matforge_loops::{Buffer, Detour, Home, Layout, Place, Plan, Read, Role, Schedule, Stage, Step};

/// What is known about two arrays that may share memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OverlapKind {
    /// Nothing.
    Possible,
    /// They start at the same address.
    SameStart,
}

/// An input and a result that may share memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Overlap {
    /// The number of the input.
    pub input: usize,
    /// The number of the result.
    pub output: usize,
    /// What is known.
    pub kind: OverlapKind,
}

/// Sends each result that could be written over an element that is still needed through a spare buffer.
pub fn add_detours(plan: &mut Plan, overlaps: &[Overlap]) {
    let inputs = plan.buffers.iter().take_while(|buffer| matches!(buffer.role, Role::Input(_))).count();
    for output in overlaps.iter().map(|overlap| overlap.output).unique() {
        let own = overlaps.iter().filter(|overlap| overlap.output == output);
        let hazards = own.filter(|overlap| is_hazard(plan, overlap, inputs + output)).collect_vec();
        if !hazards.is_empty() {
            add_detour(plan, inputs + output, &hazards);
        }
    }
}

fn is_hazard(plan: &Plan, overlap: &Overlap, output: usize) -> bool {
    let mut steps = plan.steps.iter().skip_while(|step| step.stage.output != output);
    let Some(Step { stage, schedule }) = steps.next() else { return false };
    let reads_input = |read: &&Read| read.buffer == overlap.input;
    let (source, result) = (&plan.buffers[overlap.input], &plan.buffers[output]);
    // A tile reads before it writes, and no other tile needs the elements that it replaces.
    let is_in_step = |read: &Read| {
        let is_same =
            overlap.kind == OverlapKind::SameStart && source.ty == result.ty && source.home == result.home;
        is_same && stage.corner.is_none() && *read == Read::whole(overlap.input, stage.rank)
    };
    let is_safe_here = schedule.is_one_tile(stage) || stage.value.reads().filter(reads_input).all(is_in_step);
    // In a loop, earlier stages run again afterwards.
    let is_around = |other: &&Step| other.stage.nest.shared_with(&stage.nest) > 0;
    !is_safe_here
        || steps
            .chain(plan.steps.iter().filter(is_around))
            .any(|later| later.stage.value.reads().any(|read| reads_input(&read)))
}

fn add_detour(plan: &mut Plan, output: usize, hazards: &[&Overlap]) {
    let Buffer { ty, home, .. } = plan.buffers[output].clone();
    let is_comparable = |buffer: usize| {
        let (Role::Input(place) | Role::Output(place)) = plan.buffers[buffer].role else { return false };
        matches!(place, Place::Memory { address_space: 0, .. })
    };
    let is_in_doubt =
        hazards.iter().all(|hazard| hazard.kind == OverlapKind::Possible && is_comparable(hazard.input));
    // One piece of code writes either the result or the spare, so the two need the same layout.
    let can_choose = is_in_doubt && is_comparable(output) && home.layout.is_dense();
    let order = home.layout.axes.iter().map(|&(axis, _)| axis).collect_vec();
    let spare = plan.buffers.len();
    let schedule =
        Schedule::plain(order.first().copied(), order.get(1).copied(), plan.machine.lanes(ty.element));
    plan.detours.push(Detour {
        spare,
        only_if_overlapping: can_choose.then(|| hazards.iter().map(|hazard| hazard.input).collect()),
        copy: Step { stage: Stage::copy(spare, output, &ty.shape), schedule },
    });
    plan.buffers.push(Buffer {
        ty,
        role: Role::Temporary,
        home: Home { layout: Layout::dense(order), registers: None },
    });
}
