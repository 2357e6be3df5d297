//! Dot-product instructions, which have no target-independent form that LLVM is sure to select.

use matforge_ir::{Dot, Element};
use matforge_llvm::{Builder, Opcode, Value};

use crate::convert::Lanewise;
use crate::vectors::{lanes, shuffle};

/// Every dot-product instruction has at least this many lanes.
const MIN_LANES: usize = 4;

/// Words that hold the bits of `pieces`, the first lowest.
pub fn group(builder: &Builder, dot: Dot, pieces: &[Value]) -> Value {
    let (lanewise, bits) = (Lanewise::like(builder, pieces[0]), 32 / pieces.len());
    let placed = pieces.iter().enumerate().map(|(position, &piece)| {
        let narrow = lanewise.reinterpret(piece, Element::UInt(bits as u32));
        let word = builder.resize(narrow, lanewise.ty(Element::UInt(32)));
        builder.binary(Opcode::LLVMShl, word, lanewise.bits(Element::UInt(32), (position * bits) as u64))
    });
    let word = placed.reduce(|a, b| builder.binary(Opcode::LLVMOr, a, b)).expect("a word has pieces");
    lanewise.reinterpret(word, dot.sum())
}

/// `total` plus the products of the pieces of the words `a` and `b`.
pub fn multiply_add(builder: &Builder, dot: Dot, operands @ [.., total]: [Value; 3]) -> Value {
    let (own, wide) = (lanes(total), lanes(total).max(MIN_LANES));
    let resized = |value: Value, count: usize| match lanes(value) == count {
        true => value,
        false => shuffle(builder, [value; 2], &(0..count).map(|lane| Some(lane % own)).collect::<Vec<_>>()),
    };
    let [a, b, total] = operands.map(|operand| resized(operand, wide));
    let pieces = builder.context.element(dot.factors()[0]).vector(wide * dot.terms());
    let [a, b] = [a, b].map(|words| builder.cast(Opcode::LLVMBitCast, words, pieces));
    let name = match dot {
        Dot::Mixed => format!("llvm.x86.avx512.vpdpbusd.{}", 32 * wide),
        Dot::BF16 => format!("llvm.x86.avx512bf16.dpbf16ps.{}", 32 * wide),
        Dot::Signed => "llvm.aarch64.neon.sdot".to_owned(),
        Dot::Unsigned => "llvm.aarch64.neon.udot".to_owned(),
    };
    resized(builder.intrinsic(&name, total.ty(), &[total, a, b]), own)
}
