//! Lays out the temporaries of a kernel in one block of scratch memory.

use std::ops::RangeInclusive;

use crate::builder::Builder;
use crate::code::{IndexOp, SCRATCH_ALIGNMENT, Value};

/// `bytes`, rounded up to whole cache lines.
pub fn whole_lines(builder: &mut Builder, bytes: Value) -> Value {
    let bytes = builder.arithmetic_with(IndexOp::Add, bytes, SCRATCH_ALIGNMENT - 1);
    let lines = builder.arithmetic_with(IndexOp::Div, bytes, SCRATCH_ALIGNMENT);
    builder.arithmetic_with(IndexOp::Mul, lines, SCRATCH_ALIGNMENT)
}

/// Returns a pointer for each request, which is a size in bytes and the steps during which it is needed.
/// Requests that are never needed at once share memory.
pub fn allocate(builder: &mut Builder, requests: &[(Value, RangeInclusive<usize>)]) -> Vec<Value> {
    let mut slots: Vec<(Value, Vec<&RangeInclusive<usize>>)> = vec![];
    let mut slot_of_request = vec![];
    for (bytes, steps) in requests {
        let is_apart =
            |other: &&RangeInclusive<usize>| other.end() < steps.start() || steps.end() < other.start();
        let bytes = whole_lines(builder, *bytes);
        let slot = slots.iter().position(|(_, tenants)| tenants.iter().all(is_apart)).unwrap_or_else(|| {
            slots.push((bytes, vec![]));
            slots.len() - 1
        });
        slots[slot].0 = builder.arithmetic(IndexOp::Max, slots[slot].0, bytes);
        slots[slot].1.push(steps);
        slot_of_request.push(slot);
    }
    if slots.is_empty() {
        return vec![];
    }
    let mut offsets = vec![builder.index(0)];
    for (slot, &(bytes, _)) in slots.iter().enumerate() {
        offsets.push(builder.arithmetic(IndexOp::Add, offsets[slot], bytes));
    }
    let scratch = builder.scratch(offsets[slots.len()]);
    let scratch = builder.opaque(scratch);
    slot_of_request.into_iter().map(|slot| builder.offset(scratch, offsets[slot])).collect()
}
