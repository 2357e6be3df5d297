//! Finds WMMAs in machine code that the hardware would get wrong.

use std::fmt;

use rustc_hash::FxHashSet;

use crate::listing::{Instruction, Listing};

/// A transcendental result is safe to read after more than this many vector instructions, or transcendental ones.
const VECTOR_SHADOW: u32 = 5;
const TRANSCENDENTAL_SHADOW: u32 = 1;

/// A WMMA that can give a wrong result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    function: String,
    instruction: String,
    cause: String,
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in `{}`, `{}` {}", self.function, self.instruction, self.cause)
    }
}

/// Of the GPUs with WMMA, only the first RDNA3 chips can read a transcendental result too early.
pub(crate) fn has_transcendental_hazard(cpu: &str) -> bool {
    cpu.starts_with("gfx110") || cpu == "gfx11-generic"
}

/// The first hazard on any path through code for the GPU named `cpu`.
pub fn find_hazard(listing: &Listing, cpu: &str) -> Option<Hazard> {
    let (culprit, cause) = listing.instructions.iter().enumerate().find_map(|(position, instruction)| {
        let too_soon = |reader| (reader, format!("reads the result of `{}` too soon", instruction.text));
        if instruction.is_product() {
            let own = malformation(instruction).map(|cause| (instruction, cause.to_owned()));
            own.or_else(|| next_product_reading(listing, position).map(too_soon))
        } else if is_transcendental(instruction) && has_transcendental_hazard(cpu) {
            product_in_shadow(listing, position).map(too_soon)
        } else {
            None
        }
    })?;
    Some(Hazard { function: listing.name.clone(), instruction: culprit.text.clone(), cause })
}

/// Whether one of the `operands` of `reader` has a register of the result of `writer`.
fn reads(reader: &Instruction, operands: &[usize], writer: &Instruction) -> bool {
    let mut read = operands.iter().filter_map(|&operand| reader.registers(operand));
    writer
        .registers(0)
        .is_some_and(|to| read.any(|from| from.start() <= to.end() && to.start() <= from.end()))
}

/// Faults that the assembler lets through.
fn malformation(product: &Instruction) -> Option<&'static str> {
    let is_set = |list: &str, operand: usize| {
        let bits = product.operands().find_map(|word| word.strip_prefix(list)?.strip_prefix(":["));
        bits.and_then(|bits| bits.split(',').nth(operand)).is_some_and(|bit| bit.starts_with('1'))
    };
    let forbidden: &[(&str, usize)] = match product.mnemonic().rsplit('_').next() {
        Some("iu8" | "iu4") => &[("neg_lo", 2), ("neg_hi", 0), ("neg_hi", 1), ("neg_hi", 2)],
        Some("fp8" | "bf8") => &[("neg_lo", 0), ("neg_lo", 1), ("neg_hi", 0), ("neg_hi", 1)],
        _ => &[],
    };
    if reads(product, &[1, 2], product) {
        Some("writes over A or B")
    } else {
        forbidden
            .iter()
            .any(|&(list, operand)| is_set(list, operand))
            .then_some("has a modifier that its type forbids")
    }
}

/// Follows every path from `start`, for as long as `advance` gives a state, to an instruction that `is_wanted`.
fn search<State: Copy + Default + Eq + std::hash::Hash>(
    listing: &Listing,
    start: usize,
    is_wanted: impl Fn(&Instruction) -> bool,
    advance: impl Fn(State, &Instruction) -> Option<State>,
) -> Option<&Instruction> {
    let (mut waiting, mut seen) = (vec![(start, State::default())], FxHashSet::default());
    while let Some((from, state)) = waiting.pop() {
        for position in
            listing.successors(from).into_iter().filter(|&position| seen.insert((position, state)))
        {
            let instruction = &listing.instructions[position];
            if is_wanted(instruction) {
                return Some(instruction);
            }
            waiting.extend(advance(state, instruction).map(|state| (position, state)));
        }
    }
    None
}

/// D may be the next product's C, but a vector instruction must come before it is A, B or a sparse index.
fn next_product_reading(listing: &Listing, position: usize) -> Option<&Instruction> {
    let is_wanted = |reader: &Instruction| {
        let operands: &[usize] = if reader.text.starts_with("v_swmmac_") { &[1, 2, 3] } else { &[1, 2] };
        reader.is_product() && reads(reader, operands, &listing.instructions[position])
    };
    search(listing, position, is_wanted, |(), instruction| (!instruction.is_vector()).then_some(()))
}

fn is_transcendental(instruction: &Instruction) -> bool {
    let operation = instruction.text.strip_prefix("v_").and_then(|rest| rest.split('_').next());
    operation.is_some_and(|name| ["exp", "log", "rcp", "rsq", "sqrt", "sin", "cos"].contains(&name))
}

fn product_in_shadow(listing: &Listing, position: usize) -> Option<&Instruction> {
    let is_wanted = |reader: &Instruction| {
        reader.is_product() && reads(reader, &[1, 2, 3], &listing.instructions[position])
    };
    search(listing, position, is_wanted, |(vector, transcendental): (u32, u32), instruction| {
        let vector = vector + u32::from(instruction.is_vector());
        let transcendental = transcendental + u32::from(is_transcendental(instruction));
        let is_over = vector > VECTOR_SHADOW || transcendental > TRANSCENDENTAL_SHADOW || drains(instruction);
        (!is_over).then_some((vector, transcendental))
    })
}

/// Whether an instruction waits for every vector result, as all vector memory instructions do.
fn drains(instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic();
    let is_wait = instruction.text.contains("depctr_va_vdst(0)")
        || instruction.number(0).is_some_and(|bits| bits >> 12 == 0);
    mnemonic == "s_waitcnt_depctr" && is_wait
        || ["global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_", "ds_"]
            .iter()
            .any(|kind| mnemonic.starts_with(kind))
}
