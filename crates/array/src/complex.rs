//! Functions of complex numbers, as formulas in their parts.

use std::f64::consts::{LN_2, LN_10};

use matforge_ir::{Element, Freedom, Kind, Math, NodeId, Op, Type};

use crate::promotion::complex;
use crate::term::Term;
use crate::value::Class;
use crate::weak::Common;
use crate::{Binary, Builder, Problem, Result, Unary, Value};

impl Builder {
    /// `real + imaginary * 1j`, exactly. It is weak if both parts are.
    pub fn complex(&mut self, real: Value, imaginary: Value) -> Result<Value> {
        let values = [real, imaginary];
        let (common, shape) = (self.common(&values)?, self.broadcast_shape(&values, 0)?);
        if common.element.is_complex() {
            return Err(self.blame(Problem::Undefined("complex", common.element), real, None));
        }
        let element = if common.class.is_some() { Element::C128 } else { complex(common.element) };
        let parts = self.operands(&values, Common { element: element.part(), ..common })?;
        let parts = parts.into_iter().map(|part| self.stretch(part, &shape)).collect();
        let node =
            self.graph.add(Kind::Elementwise(Op::Complex, Freedom::NONE), parts, Type { element, shape });
        self.value(node, common.class.map(|_| Class::Complex))
    }

    /// The real or the imaginary part of a complex node.
    fn part(&mut self, id: NodeId, op: Op) -> NodeId {
        let node = &self.graph[id];
        if let Kind::Elementwise(Op::Complex, _) = node.kind {
            return node.operands[usize::from(op == Op::Imaginary)];
        }
        let ty = Type { element: node.ty.element.part(), shape: node.ty.shape.clone() };
        self.graph.add(Kind::Elementwise(op, Freedom::NONE), vec![id], ty)
    }

    /// `None` for the operations that treat complex numbers like any other.
    pub(crate) fn complex_unary(&mut self, operation: Unary, value: Value) -> Option<Result<Value>> {
        let formula: fn([Term; 1]) -> Term = match operation {
            Unary::Neg | Unary::Positive | Unary::Square | Unary::Reciprocal | Unary::LogicalNot => {
                return None;
            }
            Unary::Real | Unary::Imaginary => {
                let op = if operation == Unary::Real { Op::Real } else { Op::Imaginary };
                let part = self.node(value).map(|node| self.part(node, op));
                return Some(
                    part.and_then(|part| self.value(part, value.weak_class().map(|_| Class::Float))),
                );
            }
            Unary::Conjugate => |[z]| by_parts(z, |x, y| [x, -y]),
            Unary::Abs => |[z]| magnitude(z),
            Unary::Sign => |[z]| z.equals(0.0).select(z, z / magnitude(z)),
            Unary::IsNan => |[z]| either(z, Unary::IsNan),
            Unary::IsInf => |[z]| either(z, Unary::IsInf),
            Unary::IsFinite => |[z]| !(either(z, Unary::IsNan) | either(z, Unary::IsInf)),
            Unary::Sqrt => |[z]| by_parts(z, sqrt),
            Unary::Round(matforge_ir::Rounding::NearestEven) => {
                return Some(
                    self.formula([value], |[z]| by_parts(z, |x, y| [x, y].map(|part| part.unary(operation)))),
                );
            }
            Unary::Math(Math::Exp) => |[z]| by_parts(z, exp),
            Unary::Math(Math::Exp2) => |[z]| by_parts(z, |x, y| exp(x * LN_2, y * LN_2)),
            Unary::Math(Math::Log) => |[z]| by_parts(z, log),
            Unary::Math(Math::Log2) => |[z]| by_parts(z, |x, y| log(x, y).map(|part| part / LN_2)),
            Unary::Math(Math::Log10) => |[z]| by_parts(z, |x, y| log(x, y).map(|part| part / LN_10)),
            Unary::Math(Math::Sinh) => |[z]| by_parts(z, sinh),
            Unary::Math(Math::Cosh) => |[z]| by_parts(z, cosh),
            Unary::Math(Math::Tanh) => |[z]| by_parts(z, tanh),
            Unary::Math(Math::Sin) => |[z]| by_parts(z, |x, y| swapped(sinh(y, x))),
            Unary::Math(Math::Cos) => |[z]| by_parts(z, |x, y| cosh(-y, x)),
            Unary::Math(Math::Tan) => |[z]| by_parts(z, |x, y| swapped(tanh(y, x))),
            _ => {
                let numpy_has_it = matches!(operation, Unary::Math(function) if function != Math::Cbrt);
                let problem = if numpy_has_it { Problem::Unsupported } else { Problem::Undefined };
                return Some(Err(self.blame(
                    problem(operation.spelling(), self.ty(value).element),
                    value,
                    None,
                )));
            }
        };
        Some(self.formula([value], formula))
    }

    /// The same for two operands, whose common type is complex.
    pub(crate) fn complex_binary(
        &mut self,
        operation: Binary,
        values: [Value; 2],
        common: Common,
    ) -> Option<Result<Value>> {
        let is_by_real = !self.ty(values[1]).element.is_complex();
        let formula: fn([Term; 2]) -> Term = match operation {
            Binary::Add | Binary::Sub | Binary::Mul => return None,
            Binary::Div if is_by_real => |[z, w]| by_parts(z, |x, y| [x, y].map(|part| part / w.parts()[0])),
            Binary::Div => |[z, w]| divide(z, w),
            Binary::Pow => |[z, w]| {
                let power = (w * z.math(Math::Log)).math(Math::Exp);
                w.equals(0.0).select(1.0, (z.equals(0.0) & w.parts()[0].above(0.0)).select(0.0, power))
            },
            Binary::Equal => |[z, w]| equals(z, w),
            Binary::NotEqual => |[z, w]| !equals(z, w),
            Binary::Less => |[z, w]| precedes(z, w),
            Binary::Greater => |[z, w]| precedes(w, z),
            Binary::LessOrEqual => |[z, w]| precedes(z, w) | equals(z, w),
            Binary::GreaterOrEqual => |[z, w]| precedes(w, z) | equals(z, w),
            Binary::Minimum => |[z, w]| (precedes(z, w) | either(z, Unary::IsNan)).select(z, w),
            Binary::Maximum => |[z, w]| (precedes(w, z) | either(z, Unary::IsNan)).select(z, w),
            Binary::Fmin => |[z, w]| (precedes(z, w) | either(w, Unary::IsNan)).select(z, w),
            Binary::Fmax => |[z, w]| (precedes(w, z) | either(w, Unary::IsNan)).select(z, w),
            _ => {
                return Some(Err(
                    self.blame_both(Problem::Undefined(operation.spelling(), common.element), values)
                ));
            }
        };
        Some(self.in_common(values, common).and_then(|values| self.formula(values, formula)))
    }
}

type Parts<'a> = [Term<'a>; 2];

fn by_parts<'a>(z: Term<'a>, function: impl FnOnce(Term<'a>, Term<'a>) -> Parts<'a>) -> Term<'a> {
    let [x, y] = z.parts();
    let [real, imaginary] = function(x, y);
    real.with_imaginary(imaginary)
}

fn swapped([x, y]: Parts) -> Parts {
    [y, x]
}

fn either(z: Term, test: Unary) -> Term {
    let [x, y] = z.parts();
    x.unary(test) | y.unary(test)
}

fn magnitude(z: Term) -> Term {
    let [x, y] = z.parts();
    x.binary(Binary::Hypot, y)
}

fn equals<'a>(z: Term<'a>, w: Term<'a>) -> Term<'a> {
    let ([a, b], [c, d]) = (z.parts(), w.parts());
    a.equals(c) & b.equals(d)
}

/// NumPy orders complex numbers by their real parts first.
fn precedes<'a>(z: Term<'a>, w: Term<'a>) -> Term<'a> {
    let ([a, b], [c, d]) = (z.parts(), w.parts());
    a.below(c) & b.equals(b) & d.equals(d) | a.equals(c) & b.below(d)
}

/// Smith's method, which squares neither part of the divisor.
fn divide<'a>(z: Term<'a>, w: Term<'a>) -> Term<'a> {
    let ([a, b], [c, d]) = (z.parts(), w.parts());
    let is_steep = c.abs().below(d.abs());
    // Both are turned by a right angle where that makes the divisor's real part the larger.
    let [a, b, c, d] = [(b, a), (-a, b), (d, c), (-c, d)].map(|(turned, own)| is_steep.select(turned, own));
    let ratio = d.equals(0.0).select(0.0, d / c);
    let scale = c.equals(0.0).select(0.0, c + d * ratio);
    ((a + b * ratio) / scale).with_imaginary((b - a * ratio) / scale)
}

fn sqrt<'a>(x: Term<'a>, y: Term<'a>) -> Parts<'a> {
    // Scaling by a square keeps the sum finite, and subnormal numbers precise.
    let is_large = (x.abs() + y.abs()).above(1.0);
    let (scale, root) = (is_large.select(0.25, 2f64.powi(60)), is_large.select(2.0, 2f64.powi(-30)));
    let half_sum = (x.abs() * scale + (x * scale).binary(Binary::Hypot, y * scale)) * 0.5;
    let larger = y.unary(Unary::IsInf).select(f64::INFINITY, half_sum.sqrt() * root);
    let smaller =
        larger.equals(0.0).select(0.0, y.unary(Unary::IsInf).select(larger, y.abs() / larger * 0.5));
    let is_left = x.below(0.0);
    [is_left.select(smaller, larger), is_left.select(larger, smaller).copysign(y)]
}

/// `size * turn`, where a `turn` of zero stays zero even if `size` is not finite.
fn times<'a>(size: Term<'a>, turn: Term<'a>) -> Term<'a> {
    turn.equals(0.0).select(turn, size * turn)
}

fn exp<'a>(x: Term<'a>, y: Term<'a>) -> Parts<'a> {
    let size = x.math(Math::Exp);
    [size * y.math(Math::Cos), times(size, y.math(Math::Sin))]
}

fn log<'a>(x: Term<'a>, y: Term<'a>) -> Parts<'a> {
    let size = x.binary(Binary::Hypot, y);
    let [larger, smaller] = [Binary::Maximum, Binary::Minimum].map(|choice| x.abs().binary(choice, y.abs()));
    let near_one = ((larger - 1.0) * (larger + 1.0) + smaller * smaller).math(Math::Log1p) * 0.5;
    [(size - 1.0).abs().below(0.5).select(near_one, size.math(Math::Log)), y.binary(Binary::Atan2, x)]
}

fn sinh<'a>(x: Term<'a>, y: Term<'a>) -> Parts<'a> {
    [x.math(Math::Sinh) * y.math(Math::Cos), times(x.math(Math::Cosh), y.math(Math::Sin))]
}

fn cosh<'a>(x: Term<'a>, y: Term<'a>) -> Parts<'a> {
    [x.math(Math::Cosh) * y.math(Math::Cos), times(x.math(Math::Sinh), y.math(Math::Sin))]
}

fn tanh<'a>(x: Term<'a>, y: Term<'a>) -> Parts<'a> {
    let (sinh, [sin, cos]) = (x.math(Math::Sinh), [Math::Sin, Math::Cos].map(|function| y.math(function)));
    let scale = sinh * sinh + cos * cos;
    [x.abs().above(20.0).select(x.math(Math::Tanh), sinh * x.math(Math::Cosh) / scale), sin * cos / scale]
}
