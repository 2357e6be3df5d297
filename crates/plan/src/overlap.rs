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
    if is_updated_in_place(plan, overlap, output) {
        return false;
    }
    let mut steps = plan.steps.iter().skip_while(|step| step.stage.output != output);
    let Some(Step { stage, schedule }) = steps.next() else { return false };
    let reads_input = |read: &&Read| read.buffer == overlap.input;
    let is_safe_here = schedule.is_one_tile(stage) || !stage.value.reads().any(|read| reads_input(&read));
    // In a loop, earlier stages run again afterwards.
    let is_around = |other: &&Step| other.stage.nest.shared_with(&stage.nest) > 0;
    !is_safe_here
        || steps
            .chain(plan.steps.iter().filter(is_around))
            .any(|later| later.stage.value.reads().any(|read| reads_input(&read)))
}

/// Whether the result is the input, and each element is read only just before it is replaced, once.
///
/// A tile reads before it writes, and no other tile needs the elements that it replaces.
fn is_updated_in_place(plan: &Plan, overlap: &Overlap, output: usize) -> bool {
    let (source, result) = (&plan.buffers[overlap.input], &plan.buffers[output]);
    let stages = || plan.steps.iter().map(|step| &step.stage).enumerate();
    let Ok((last, writer)) = stages().filter(|(_, stage)| stage.output == output).exactly_one() else {
        return false;
    };
    let replaced = Read { buffer: overlap.input, ..writer.written() };
    let moved = replaced.index.iter().flat_map(|index| index.shifts.depths()).unique().count();
    let is_in_step = |(position, stage): (usize, &Stage)| {
        let shared = stage.nest.shared_with(&writer.nest);
        let has_same_block = shared == writer.nest.0.len()
            && stage.extents.get(..stage.rank) == writer.extents.get(..writer.rank);
        let mut reads = stage.value.reads().filter(|read| read.buffer == overlap.input);
        position < last && shared == 0
            || reads.all(|read| position <= last && has_same_block && *read == replaced)
    };
    overlap.kind == OverlapKind::SameStart
        && (&source.ty, &source.home) == (&result.ty, &result.home)
        && moved == writer.nest.depth()
        && stages().all(is_in_step)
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
