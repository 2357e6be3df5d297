//! Cuts a kernel into stretches of straight code, and measures each.

use super::classes::{Class, Counts, Selection};
use super::pressure::live_vectors;
use crate::code::Inst;

/// Code between the ends of loops and of tiles.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    /// How often it runs per call.
    pub repeats: f32,
    pub counts: Counts,
    /// Its longest chain of dependent instructions, in cycles.
    pub latency: f32,
    /// For the body of a sum's loop: the cycles from one iteration's sums to the next's.
    pub recurrence: f32,
    /// How many values are made while the registers are full.
    pub spills: i32,
    /// It ends by entering a loop.
    pub enters_loop: bool,
}

pub fn stretches(selection: &Selection) -> Vec<Stretch> {
    let (code, live) = (&selection.kernel.code, live_vectors(selection));
    // When each value is ready: from the start of its stretch, and from that of the sums that it continues.
    let (mut ready, mut after_carried) = (vec![0.0_f32; code.len()], vec![f32::NEG_INFINITY; code.len()]);
    let (mut found, mut repeats, mut start) = (vec![], vec![1.0], 0);
    let mut current = Stretch { repeats: 1.0, ..Stretch::default() };
    for (position, (inst, _)) in code.iter().enumerate().filter(|&(position, _)| selection.uses[position] > 0)
    {
        let ends_stretch = match inst {
            Inst::Loop { expected, .. } => {
                current.enters_loop = *expected > 0;
                repeats.push(current.repeats * *expected as f32);
                true
            }
            Inst::End => {
                current.counts += Counts::of(Class::Scalar, 2.0);
                repeats.pop();
                true
            }
            Inst::Opaque(_) => current.counts.weighted(&[(Class::Store, 1.0)]) > 0.0,
            _ => false,
        };
        if ends_stretch {
            let next = Stretch { repeats: repeats[repeats.len() - 1], ..Stretch::default() };
            found.push(std::mem::replace(&mut current, next));
            start = position;
        }
        let (counts, delay) = selection.price(position);
        for operand in
            inst.operands().iter().map(|operand| operand.index()).filter(|&operand| operand >= start)
        {
            ready[position] = ready[position].max(ready[operand]);
            after_carried[position] = after_carried[position].max(after_carried[operand]);
        }
        ready[position] += delay;
        after_carried[position] += delay;
        match (inst, found.last_mut()) {
            (Inst::Carried(_), Some(before)) => {
                after_carried[position] = 0.0;
                before.counts += counts;
            }
            (Inst::Yield(_), _) => current.recurrence = current.recurrence.max(after_carried[position]),
            _ => current.counts += counts,
        }
        current.latency = current.latency.max(ready[position]);
        let before = live[position.saturating_sub(1)].max(selection.machine.registers as i32);
        current.spills += (live[position] - before).max(0);
    }
    found.push(current);
    found
}
