//! How many vector registers a kernel needs at each point.

use super::classes::Selection;
use crate::code::{Inst, Ty};

/// The number of vectors that are alive after each instruction.
pub fn live_vectors(selection: &Selection) -> Vec<i32> {
    let code = &selection.kernel.code;
    // A folded value lives in its operand's register, or in none.
    let mut owner: Vec<Option<usize>> = Vec::with_capacity(code.len());
    let mut last_use: Vec<usize> = (0..code.len()).collect();
    // The start of each open loop, and the values from before it that it uses.
    let mut loops: Vec<(usize, Vec<usize>)> = vec![];
    for (position, (inst, ty)) in code.iter().enumerate() {
        let (operands, is_used) = (inst.operands(), selection.uses[position] > 0);
        owner.push(match inst {
            _ if !matches!(ty, Ty::Vector(..)) || !is_used => None,
            Inst::Zero { .. } | Inst::Constant(_) => None,
            _ if selection.is_folded[position] => owner[operands[0].index()],
            _ => Some(position),
        });
        let read = operands.iter().skip(matches!(inst, Inst::Yield(_)).into()).filter(|_| is_used);
        for held in read.filter_map(|operand| owner[operand.index()]) {
            last_use[held] = position;
            if !matches!(inst, Inst::Carried(_))
                && let Some((_, kept)) = loops.iter_mut().find(|(start, _)| *start > held)
            {
                kept.push(held);
            }
        }
        match inst {
            Inst::Loop { .. } => loops.push((position, vec![])),
            Inst::End => {
                loops.pop().into_iter().flat_map(|(_, kept)| kept).for_each(|held| last_use[held] = position)
            }
            _ => {}
        }
    }
    for held in selection.kernel.returns.iter().filter_map(|value| owner[value.index()]) {
        last_use[held] = code.len();
    }
    let mut live = vec![0; code.len() + 1];
    for position in (0..code.len()).filter(|&position| owner[position] == Some(position)) {
        live[position] += 1;
        live[last_use[position]] -= 1;
    }
    for position in 1..live.len() {
        live[position] += live[position - 1];
    }
    live
}
