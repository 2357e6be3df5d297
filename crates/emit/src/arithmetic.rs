//! The elementwise operations. None carries a fast-math flag: the order is chosen already, and LLVM would undo it.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Op};
use matforge_llvm::{Builder, FloatPredicate, Opcode, Predicate, Value};

use crate::convert::{Lanewise, carrier, convert};
use crate::dots;
use crate::number::Number;
use crate::{division, math};

/// A constant with these bits in its lanes.
pub fn constant(builder: &Builder, element: Element, bits: &[u64], is_vector: bool) -> Value {
    let scalar = Lanewise::like(builder, builder.index(0));
    let lanes = bits.iter().map(|&bits| scalar.bits(element, bits)).collect_vec();
    if is_vector { Value::vector(&lanes) } else { lanes[0] }
}

/// Applies an operation, other than an external one, whose last operand is of `from` and whose result is of `to`.
///
/// Some add blocks, so the builder must be at the end of one unless the operation is among LLVM's own.
pub fn apply(builder: &Builder, op: &Op, from: Element, to: Element, operands: &[Value]) -> Value {
    match op {
        Op::Convert => convert(builder, operands[0], from, to),
        Op::Group(dot) => dots::group(builder, *dot, operands),
        Op::DotAdd(dot) => dots::multiply_add(builder, *dot, [operands[0], operands[1], operands[2]]),
        Op::Bitcast => Lanewise::like(builder, operands[0]).reinterpret(operands[0], carrier(to)),
        _ => compute(builder, op, from, operands),
    }
}

/// The same, for an operation that needs no type for its result.
pub fn compute(builder: &Builder, op: &Op, element: Element, operands: &[Value]) -> Value {
    let (a, ty) = (operands[0], operands[0].ty());
    if *op == Op::Select {
        return builder.select(a, operands[1], operands[2]);
    }
    if element.is_float() && !ty.element().is_some_and(Element::is_float) {
        // A narrow float, held as its bits.
        let wide =
            operands.iter().map(|&operand| convert(builder, operand, element, Element::F32)).collect_vec();
        let result = compute(builder, op, Element::F32, &wide);
        return if let Op::Compare(_) = op {
            result
        } else {
            convert(builder, result, Element::F32, element)
        };
    }
    let (is_float, is_signed) = (element.is_float(), matches!(element, Element::Int(_)));
    let binary = |float, int| builder.binary(if is_float { float } else { int }, a, operands[1]);
    let by_kind = |[float, signed, unsigned]: [&str; 3]| {
        builder.intrinsic(
            if is_float {
                float
            } else if is_signed {
                signed
            } else {
                unsigned
            },
            ty,
            operands,
        )
    };
    let [x, y] = [a, operands[operands.len() - 1]].map(|value| Number { builder, value, element });
    let zero_is_defined = builder.context.int(1).zero();
    match op {
        Op::Neg if is_float => builder.negate_float(a),
        Op::Neg => builder.binary(Opcode::LLVMSub, ty.zero(), a),
        Op::Add => binary(Opcode::LLVMFAdd, Opcode::LLVMAdd),
        Op::Sub => binary(Opcode::LLVMFSub, Opcode::LLVMSub),
        Op::Mul => binary(Opcode::LLVMFMul, Opcode::LLVMMul),
        Op::MulAdd if is_float => builder.intrinsic("llvm.fmuladd", ty, operands),
        Op::MulAdd => {
            builder.binary(Opcode::LLVMAdd, builder.binary(Opcode::LLVMMul, a, operands[1]), operands[2])
        }
        Op::Div if is_float => builder.binary(Opcode::LLVMFDiv, a, operands[1]),
        Op::Div | Op::Rem | Op::FloorDiv | Op::Mod => division::divide(op, x, y).value,
        Op::Pow => math::pow(x, y).value,
        Op::Abs if is_float => builder.intrinsic("llvm.fabs", ty, operands),
        Op::Abs if is_signed => builder.intrinsic("llvm.abs", ty, &[a, builder.context.int(1).zero()]),
        Op::Abs => a,
        Op::Sqrt => builder.intrinsic("llvm.sqrt", ty, operands),
        Op::CopySign => builder.intrinsic("llvm.copysign", ty, operands),
        Op::Round(rounding) => math::round(*rounding, x).value,
        Op::Math(function) => math::evaluate(*function, x, y).value,
        Op::MinNum => x.is_nan().select(y, y.below(x).select(y, x)).value,
        Op::MaxNum => x.is_nan().select(y, y.above(x).select(y, x)).value,
        Op::And => builder.binary(Opcode::LLVMAnd, a, operands[1]),
        Op::Or => builder.binary(Opcode::LLVMOr, a, operands[1]),
        Op::Xor => builder.binary(Opcode::LLVMXor, a, operands[1]),
        Op::ShiftLeft | Op::ShiftRight => shift(op, x, y),
        Op::CountOnes => builder.intrinsic("llvm.ctpop", ty, operands),
        Op::LeadingZeros => builder.intrinsic("llvm.ctlz", ty, &[a, zero_is_defined]),
        Op::TrailingZeros => builder.intrinsic("llvm.cttz", ty, &[a, zero_is_defined]),
        Op::Min => by_kind(["llvm.minimum", "llvm.smin", "llvm.umin"]),
        Op::Max => by_kind(["llvm.maximum", "llvm.smax", "llvm.umax"]),
        Op::Compare(comparison) => {
            use {FloatPredicate::*, Predicate::*};
            let (float, signed, unsigned) = match comparison {
                Comparison::Equal => (LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ),
                Comparison::NotEqual => (LLVMRealUNE, LLVMIntNE, LLVMIntNE),
                Comparison::Less => (LLVMRealOLT, LLVMIntSLT, LLVMIntULT),
                Comparison::LessOrEqual => (LLVMRealOLE, LLVMIntSLE, LLVMIntULE),
            };
            match is_float {
                true => builder.compare_floats(float, a, operands[1]),
                false => builder.compare(if is_signed { signed } else { unsigned }, a, operands[1]),
            }
        }
        Op::Select
        | Op::Pick
        | Op::Group(_)
        | Op::DotAdd(_)
        | Op::Convert
        | Op::Bitcast
        | Op::Complex
        | Op::Real
        | Op::Imaginary
        | Op::External(_) => {
            unreachable!("{op:?} is built elsewhere")
        }
    }
}

/// LLVM's own shifts give poison for a count beyond the width.
fn shift(op: &Op, value: Number, count: Number) -> Value {
    let (builder, last) = (value.builder, value.like(f64::from(value.width() - 1)).value);
    let is_within = builder.compare(Predicate::LLVMIntULE, count.value, last);
    if *op == Op::ShiftRight && matches!(value.element, Element::Int(_)) {
        return builder.binary(Opcode::LLVMAShr, value.value, builder.select(is_within, count.value, last));
    }
    let opcode = if *op == Op::ShiftLeft { Opcode::LLVMShl } else { Opcode::LLVMLShr };
    builder.select(is_within, builder.binary(opcode, value.value, count.value), last.ty().zero())
}
