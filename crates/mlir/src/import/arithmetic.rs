//! The `arith` and `math` dialects, and the other operations that work on each element alone.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Math, NodeId, Op, Rounding, Scalar};

use crate::size::Size;
use crate::stop::{Result, unreadable, unsupported};
use crate::tensors::{Builder, Combiner};
use crate::text::Operation;

/// What an operation computes.
pub enum Compute {
    /// One operation of the graph.
    Direct(Combiner),
    /// A conversion, which may read its operand or give its result as unsigned.
    Cast {
        from_unsigned: bool,
        to_unsigned: bool,
    },
    Other(fn(&mut Builder, &Operation, &[NodeId]) -> Result<NodeId>),
}

/// The operation of the graph for a name without its dialect.
pub fn direct(name: &str) -> Option<Combiner> {
    let op = match name {
        "addf" | "addi" => Op::Add,
        "subf" | "subi" => Op::Sub,
        "mulf" | "muli" => Op::Mul,
        "divf" | "divsi" | "divui" => Op::Div,
        "remf" | "remsi" | "remui" => Op::Rem,
        "floordivsi" => Op::FloorDiv,
        "negf" => Op::Neg,
        "andi" => Op::And,
        "ori" => Op::Or,
        "xori" => Op::Xor,
        "shli" => Op::ShiftLeft,
        "shrsi" | "shrui" => Op::ShiftRight,
        "minimumf" | "minsi" | "minui" => Op::Min,
        "maximumf" | "maxsi" | "maxui" => Op::Max,
        "minnumf" => Op::MinNum,
        "maxnumf" => Op::MaxNum,
        "absf" | "absi" => Op::Abs,
        "sqrt" => Op::Sqrt,
        "powf" | "ipowi" => Op::Pow,
        "fma" => Op::MulAdd,
        "copysign" => Op::CopySign,
        "ctpop" => Op::CountOnes,
        "ctlz" => Op::LeadingZeros,
        "cttz" => Op::TrailingZeros,
        "floor" => Op::Round(Rounding::Down),
        "ceil" => Op::Round(Rounding::Up),
        "trunc" => Op::Round(Rounding::TowardZero),
        "roundeven" => Op::Round(Rounding::NearestEven),
        "round" => Op::Round(Rounding::NearestAway),
        _ => FUNCTIONS.into_iter().map(Op::Math).find(|op| op.name() == name)?,
    };
    Some(Combiner { op, is_unsigned: name.ends_with("ui") })
}

/// They have the same names in MLIR.
const FUNCTIONS: [Math; 23] = {
    use Math::*;
    [
        Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Cbrt, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh,
        Tanh, Asinh, Acosh, Atanh, Erf, Erfc,
    ]
};

pub fn find(operation: &Operation) -> Option<Compute> {
    let cast = |from_unsigned, to_unsigned| Some(Compute::Cast { from_unsigned, to_unsigned });
    Some(Compute::Other(match operation.name.split_once('.')? {
        ("arith", "extf" | "truncf" | "extsi" | "trunci" | "sitofp" | "fptosi" | "index_cast") => {
            return cast(false, false);
        }
        ("arith", "extui" | "uitofp" | "index_castui") => return cast(true, false),
        ("arith", "fptoui") => return cast(false, true),
        ("arith", "constant") | ("ub", "poison") => constant,
        ("arith", "cmpi") => compare_integers,
        ("arith", "cmpf") => {
            |builder, operation, operands| compare_floats(builder, operation.integer("predicate")?, operands)
        }
        ("arith", "select") => |builder, _, operands| Ok(builder.apply(Op::Select, operands)),
        ("arith", "ceildivsi" | "ceildivui") => divide_upwards,
        ("arith", "bitcast") => |builder, operation, operands| {
            let element = operation.result_type()?.element;
            let is_same = element == builder.element(operands[0]);
            Ok(if is_same { operands[0] } else { builder.graph.bitcast(operands[0], element) })
        },
        ("math", "rsqrt") => |builder, _, operands| {
            let operands = [builder.like(operands[0], Scalar::Int(1)), builder.apply(Op::Sqrt, operands)];
            Ok(builder.apply(Op::Div, &operands))
        },
        ("math", "fpowi") => integer_power,
        ("math", "clampf") => |builder, _, operands| {
            let below = builder.apply(Op::Min, &[operands[0], operands[2]]);
            Ok(builder.apply(Op::Max, &[below, operands[1]]))
        },
        ("math", "isnan" | "isinf" | "isfinite") => |builder, operation, operands| {
            let pair =
                [builder.apply(Op::Abs, operands), builder.like(operands[0], Scalar::Float(f64::INFINITY))];
            let predicate = match operation.name {
                "math.isnan" => UNORDERED,
                "math.isinf" => EQUAL,
                _ => LESS,
            };
            compare_floats(builder, predicate, &pair)
        },
        ("affine", "apply" | "min" | "max") => affine,
        ("arith" | "math", name) => return direct(name).map(Compute::Direct),
        _ => return None,
    }))
}

impl Compute {
    /// The operands have one shape.
    pub fn apply(self, builder: &mut Builder, operation: &Operation, operands: &[NodeId]) -> Result<NodeId> {
        match self {
            Self::Direct(Combiner { op: Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros, .. })
                if builder.element(operands[0]) == Element::Bool =>
            {
                Err(unsupported("it counts the bits of an i1"))
            }
            Self::Direct(Combiner { op, is_unsigned }) => Ok(builder.signless(op, is_unsigned, operands)),
            Self::Other(compute) => compute(builder, operation, operands),
            Self::Cast { .. }
                if operation.attribute("roundingmode").is_some_and(|mode| !mode.starts_with('0')) =>
            {
                Err(unsupported("it rounds other than to the nearest"))
            }
            Self::Cast { from_unsigned, to_unsigned } => {
                let (mut value, element) = (operands[0], operation.result_type()?.element);
                if builder.element(value) != element {
                    value = builder.read_as(value, from_unsigned);
                }
                if builder.element(value).is_float() && !element.is_float() {
                    let bits = 8 * element.bytes() as u32;
                    value = builder
                        .convert(value, if to_unsigned { Element::UInt(bits) } else { Element::Int(bits) });
                }
                Ok(builder.narrow(value, element))
            }
        }
    }
}

fn constant(builder: &mut Builder, operation: &Operation, _: &[NodeId]) -> Result<NodeId> {
    let ty = operation.result_type()?;
    let shape = ty.shape.iter().map(|size| size.map(Size::from)).collect::<Option<Vec<_>>>();
    let shape = shape.ok_or_else(|| unsupported("its size is dynamic"))?;
    let bits = if operation.name == "ub.poison" { [0].into() } else { operation.elements("value", &ty)? };
    Ok(builder.constant(bits, ty.element, &shape).node)
}

fn compare_integers(builder: &mut Builder, operation: &Operation, operands: &[NodeId]) -> Result<NodeId> {
    // eq, ne, then lt, le, gt and ge, first signed and then unsigned.
    let (predicate, [a, b]) = (operation.integer::<u8>("predicate")?, [operands[0], operands[1]]);
    let (comparison, operands) = match predicate {
        0 => (Comparison::Equal, [a, b]),
        1 => (Comparison::NotEqual, [a, b]),
        2 | 6 => (Comparison::Less, [a, b]),
        3 | 7 => (Comparison::LessOrEqual, [a, b]),
        4 | 8 => (Comparison::Less, [b, a]),
        _ => (Comparison::LessOrEqual, [b, a]),
    };
    Ok(builder.signless(Op::Compare(comparison), predicate >= 6, &operands))
}

const EQUAL: u8 = 1;
const LESS: u8 = 4;
const UNORDERED: u8 = 14;

/// The predicates are false, oeq, ogt, oge, olt, ole, one, ord, ueq, ugt, uge, ult, ule, une, uno and true.
fn compare_floats(builder: &mut Builder, predicate: u8, operands: &[NodeId]) -> Result<NodeId> {
    let [a, b] = [operands[0], operands[1]];
    let mut compare = |comparison, a, b| builder.apply(Op::Compare(comparison), &[a, b]);
    let (op, pair) = match predicate {
        EQUAL => return Ok(compare(Comparison::Equal, a, b)),
        2 => return Ok(compare(Comparison::Less, b, a)),
        3 => return Ok(compare(Comparison::LessOrEqual, b, a)),
        LESS => return Ok(compare(Comparison::Less, a, b)),
        5 => return Ok(compare(Comparison::LessOrEqual, a, b)),
        0 => (Op::And, [compare(Comparison::Less, a, b), compare(Comparison::Less, b, a)]),
        6 => (Op::Or, [compare(Comparison::Less, a, b), compare(Comparison::Less, b, a)]),
        7 => (Op::And, [compare(Comparison::Equal, a, a), compare(Comparison::Equal, b, b)]),
        _ => {
            // Each of the others is the opposite of one of those.
            let opposite = [6, 5, 4, 3, 2, 1, 7, 0].get(usize::from(predicate) - 8);
            let truths =
                compare_floats(builder, *opposite.ok_or_else(|| unreadable("its predicate"))?, operands)?;
            return Ok(builder.not(truths));
        }
    };
    Ok(builder.apply(op, &pair))
}

fn divide_upwards(builder: &mut Builder, operation: &Operation, operands: &[NodeId]) -> Result<NodeId> {
    let (is_unsigned, element) = (operation.name.ends_with("ui"), builder.element(operands[0]));
    let floor = builder.signless(Op::FloorDiv, is_unsigned, operands);
    let pair = [operands[0], builder.signless(Op::Mul, false, &[floor, operands[1]])];
    let is_inexact = builder.signless(Op::Compare(Comparison::NotEqual), false, &pair);
    let carry = builder.convert(is_inexact, element);
    Ok(builder.signless(Op::Add, false, &[floor, carry]))
}

/// A small constant power, such as the cube in GELU, is a few products.
fn integer_power(builder: &mut Builder, _: &Operation, operands: &[NodeId]) -> Result<NodeId> {
    let [base, power] = [operands[0], operands[1]];
    if let Some(Scalar::Int(count @ 1..=4)) = builder.constant_of(power) {
        return Ok((1..count).fold(base, |product, _| builder.apply(Op::Mul, &[product, base])));
    }
    // In a narrower type a large odd power would round to an even one.
    let wide = [base, builder.read_as(power, false)].map(|own| builder.convert(own, Element::F64));
    let result = builder.apply(Op::Pow, &wide);
    Ok(builder.convert(result, builder.element(base)))
}

fn affine(builder: &mut Builder, operation: &Operation, operands: &[NodeId]) -> Result<NodeId> {
    let number = |builder: &mut Builder, value: i64| match operands.first() {
        Some(&model) => builder.like(model, Scalar::Int(value.into())),
        None => builder.index(value),
    };
    let sums = operation.map("map")?.results.into_iter().map(|sum| {
        sum.terms.iter().fold(number(builder, sum.constant), |total, &(variable, coefficient)| {
            let pair = [operands[variable], number(builder, coefficient)];
            let term = builder.apply(Op::Mul, &pair);
            builder.apply(Op::Add, &[total, term])
        })
    });
    let op = if operation.name == "affine.min" { Op::Min } else { Op::Max };
    let chosen = sums.collect_vec().into_iter().reduce(|a, b| builder.apply(op.clone(), &[a, b]));
    chosen.ok_or_else(|| unreadable("its map"))
}
