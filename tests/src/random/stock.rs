//! Decides where stock Clang at -O0 can serve as an oracle.

use super::Options;
use super::element::Element;
use super::program::{Expression, Kind, Program};
use crate::isa::Isa;

/// LLVM unrolls everything. This many scalar operations take it some tens of milliseconds.
const MAX_COST: usize = 6000;
/// Types without vector arithmetic become a library call or a conversion for each element.
const EMULATION_COST: usize = 12;

pub fn is_usable(program: &Program, options: &Options) -> bool {
    let expressions = program.expressions();
    let is_wrong = |expression: &&Expression| {
        // AArch64's back end rounds vectors of eight bfloats wrongly.
        let is_misrounded =
            options.isa.executed_as() == Isa::Neon && expression.ty.element == Element::BFloat;
        is_misrounded || is_miscompiled_dot(program, expression, options.is_relaxed())
    };
    expressions.iter().map(|expression| cost(expression)).sum::<usize>() <= MAX_COST
        && !expressions.iter().any(is_wrong)
}

fn cost(expression: &Expression) -> usize {
    let per_element = match &expression.kind {
        Kind::Product(left, _) => left.ty.columns + 4,
        Kind::Transpose(_) => 8,
        _ => 2,
    };
    expression.ty.size() * per_element * if expression.ty.element.is_native() { 1 } else { EMULATION_COST }
}

/// LLVM's lowering of dot products mishandles a left operand that comes from a strided load.
fn is_miscompiled_dot(program: &Program, expression: &Expression, is_relaxed: bool) -> bool {
    let Kind::Product(left, _) = &expression.kind else { return false };
    let may_reorder = is_relaxed || !expression.ty.element.is_float();
    expression.ty.size() == 1 && may_reorder && has_strided_load(program, left)
}

fn has_strided_load(program: &Program, expression: &Expression) -> bool {
    match expression.kind {
        Kind::Read(place) => program.stride_of(place).is_some(),
        _ => expression.children().into_iter().any(|child| has_strided_load(program, child)),
    }
}
