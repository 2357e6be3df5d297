//! Lays out the temporaries of a kernel in one block of scratch memory.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::blocks::workers;
use crate::Step;
use crate::builder::Builder;
use crate::code::{IndexOp, SCRATCH_ALIGNMENT, Value};

/// The bytes between the memory of two threads, so that neither prefetches lines that the other writes.
const THREAD_GAP: usize = 2048;

/// Memory that some steps need.
pub struct Request {
    pub bytes: Value,
    /// The first and the last of them. `None` is the whole kernel.
    pub steps: Option<(usize, usize)>,
}

/// A loop that threads share.
struct Team {
    id: usize,
    workers: Value,
    /// The memory of the first thread, and the distance to the next's.
    start: Value,
    stride: Value,
    /// The requests that each thread has for itself, with their offsets.
    private: Vec<(usize, Value)>,
}

/// Where each request is met.
#[derive(Default)]
pub struct Scratch {
    /// By request. Those of a thread are known once its loop is entered.
    pub pointers: Vec<Option<Value>>,
    teams: Vec<Team>,
}

impl Scratch {
    /// Requests that are never needed at once share memory.
    pub fn allocate(builder: &mut Builder, steps: &[Step], requests: &[Request]) -> Self {
        let parallel_loop =
            |step: usize| steps[step].stage.nest.0.iter().find_position(|own| own.is_parallel);
        let team_of = |step: usize| parallel_loop(step).map(|(level, own)| (level, own.id));
        let owner = |request: &Request| {
            request.steps.and_then(|(first, last)| team_of(first).filter(|&own| Some(own) == team_of(last)))
        };
        let owned_by = |team| {
            let numbers = requests.iter().positions(|request| owner(request) == team).collect_vec();
            let need = |&number: &usize| (requests[number].bytes, lifetime(steps, requests[number].steps));
            (numbers.iter().map(need).collect_vec(), numbers)
        };
        let (mut shared, shared_numbers) = owned_by(None);
        let mut teams = vec![];
        for (team, members) in &(0..steps.len()).chunk_by(|&step| team_of(step)) {
            let (Some((level, id)), members) = (team, members.collect_vec()) else { continue };
            let workers = workers(builder, members.iter().map(|&step| &steps[step].stage), level);
            let (private, numbers) = owned_by(team);
            let (offsets, bytes) = lay_out(builder, &private);
            let stride = builder.arithmetic_with(IndexOp::Add, bytes, THREAD_GAP);
            let others = builder.arithmetic_with(IndexOp::Sub, workers, 1);
            let others = builder.arithmetic_with(IndexOp::Mul, others, usize::from(!private.is_empty()));
            let others = builder.arithmetic(IndexOp::Mul, others, stride);
            shared.push((
                builder.arithmetic(IndexOp::Add, bytes, others),
                members[0]..=members[members.len() - 1],
            ));
            teams.push(Team {
                id,
                workers,
                start: stride,
                stride,
                private: numbers.into_iter().zip(offsets).collect(),
            });
        }
        let mut pointers = vec![None; requests.len()];
        if !requests.is_empty() {
            let (offsets, bytes) = lay_out(builder, &shared);
            let scratch = builder.scratch(bytes);
            let scratch = builder.opaque(scratch);
            let mut starts = offsets.into_iter().map(|offset| builder.offset(scratch, offset));
            shared_numbers.into_iter().for_each(|number| pointers[number] = starts.next());
            teams.iter_mut().zip(starts).for_each(|(team, start)| team.start = start);
        }
        Self { pointers, teams }
    }

    /// The number of threads of a loop, if it is parallel.
    pub fn workers(&self, id: usize) -> Option<Value> {
        self.teams.iter().find(|team| team.id == id).map(|team| team.workers)
    }

    /// Finds the memory of thread `worker` in a parallel loop.
    pub fn enter(&mut self, builder: &mut Builder, id: usize, worker: Value) {
        for team in self.teams.iter().filter(|team| team.id == id && !team.private.is_empty()) {
            let skipped = builder.arithmetic(IndexOp::Mul, worker, team.stride);
            let own = builder.offset(team.start, skipped);
            let own = builder.opaque(own);
            for &(request, offset) in &team.private {
                self.pointers[request] = Some(builder.offset(own, offset));
            }
        }
    }
}

/// `bytes`, rounded up to whole cache lines.
pub fn whole_lines(builder: &mut Builder, bytes: Value) -> Value {
    let bytes = builder.arithmetic_with(IndexOp::Add, bytes, SCRATCH_ALIGNMENT - 1);
    let lines = builder.arithmetic_with(IndexOp::Div, bytes, SCRATCH_ALIGNMENT);
    builder.arithmetic_with(IndexOp::Mul, lines, SCRATCH_ALIGNMENT)
}

/// The steps during which memory must keep its contents: those of every loop that it enters or leaves, too.
fn lifetime(steps: &[Step], used: Option<(usize, usize)>) -> RangeInclusive<usize> {
    let Some((first, last)) = used else { return 0..=usize::MAX };
    let shared = |a: usize, b: usize| steps[a].stage.nest.shared_with(&steps[b].stage.nest);
    let common = shared(first, last);
    let start = (0..first).rev().take_while(|&step| shared(step, first) > common).last();
    let end = (last + 1..steps.len()).take_while(|&step| shared(step, last) > common).last();
    start.unwrap_or(first)..=end.unwrap_or(last)
}

/// The offset for each size and lifetime, and the size of the whole.
fn lay_out(builder: &mut Builder, needs: &[(Value, RangeInclusive<usize>)]) -> (Vec<Value>, Value) {
    let mut slots: Vec<(Value, Vec<&RangeInclusive<usize>>)> = vec![];
    let mut slot_of_need = vec![];
    for (bytes, steps) in needs {
        let is_apart =
            |other: &&RangeInclusive<usize>| other.end() < steps.start() || steps.end() < other.start();
        let bytes = whole_lines(builder, *bytes);
        let slot = slots.iter().position(|(_, tenants)| tenants.iter().all(is_apart)).unwrap_or_else(|| {
            slots.push((bytes, vec![]));
            slots.len() - 1
        });
        slots[slot].0 = builder.arithmetic(IndexOp::Max, slots[slot].0, bytes);
        slots[slot].1.push(steps);
        slot_of_need.push(slot);
    }
    let mut offsets = vec![builder.index(0)];
    for (slot, &(bytes, _)) in slots.iter().enumerate() {
        offsets.push(builder.arithmetic(IndexOp::Add, offsets[slot], bytes));
    }
    (slot_of_need.into_iter().map(|slot| offsets[slot]).collect(), offsets[slots.len()])
}
