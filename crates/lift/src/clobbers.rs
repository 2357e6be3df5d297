//! Whether memory still holds what a load read from it, so that a kernel can read it again.

use std::iter::successors;

use matforge_llvm::{Aliases, Value};
use rustc_hash::FxHashSet;

use crate::control_flow::ControlFlow;

/// How many instructions are examined before the answer is "no". It keeps long functions linear.
const MAX_INSTRUCTIONS: usize = 1000;

/// The instructions after `start`, up to `end` or else to the end of the block.
fn between(start: Option<Value>, end: Option<Value>) -> impl Iterator<Item = Value> {
    successors(start, |instruction| instruction.next())
        .take_while(move |&instruction| Some(instruction) != end)
}

fn spares(
    load: Value,
    instructions: impl Iterator<Item = Value>,
    aliases: &Aliases,
    budget: &mut usize,
) -> bool {
    instructions.into_iter().all(|instruction| {
        *budget = budget.saturating_sub(1);
        *budget > 0 && !(instruction.may_write() && aliases.may_clobber(instruction, load))
    })
}

/// Whether `point` is in the block of `load`, and nothing between them can change what it read.
pub fn is_unchanged_within_block(load: Value, point: Value, aliases: &Aliases) -> bool {
    load.block() == point.block()
        && spares(load, between(load.next(), Some(point)), aliases, &mut { MAX_INSTRUCTIONS })
}

/// Whether no path from `load` to just before `point`, which it dominates, can change what it read.
pub fn is_unchanged(load: Value, point: Value, flow: &ControlFlow, aliases: &Aliases) -> bool {
    if flow.has_hidden_edges {
        return false;
    }
    if load.block() == point.block() {
        return is_unchanged_within_block(load, point, aliases);
    }
    let mut budget = MAX_INSTRUCTIONS;
    let mut is_spared = |start, end| spares(load, between(start, end), aliases, &mut budget);
    if !is_spared(load.next(), None) || !is_spared(point.block().instructions().next(), Some(point)) {
        return false;
    }
    let mut seen = FxHashSet::from_iter([load.block()]);
    let mut pending = flow.predecessors(point.block()).to_vec();
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            if !is_spared(block.instructions().next(), None) {
                return false;
            }
            pending.extend(flow.predecessors(block));
        }
    }
    true
}
