//! Elementwise operations, with broadcasting.

use std::f64::consts::PI;

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Extent, Failure, Kind, Math, NodeId, Op, Rounding, Scalar};

use crate::promotion::inexact;
use crate::value::{Class, Form};
use crate::weak::Common;
use crate::{Binary, Builder, Error, Problem, Result, Unary, Value};

/// The highest power of a float that is multiplied out. Its error stays within that of `pow`.
const MAX_MULTIPLIED_POWER: f64 = 5.0;
/// The same for a complex number, as in NumPy.
const MAX_MULTIPLIED_COMPLEX_POWER: f64 = 99.0;

impl Binary {
    /// The graph's operation on this type. That for `>` and `>=` takes the operands swapped.
    fn op(self, element: Element) -> Op {
        match (self, element == Element::Bool) {
            (Self::Add | Self::Or, true) | (Self::Maximum | Self::LogicalOr, _) => Op::Max,
            (Self::Mul | Self::And, true) | (Self::Minimum | Self::LogicalAnd, _) => Op::Min,
            (Self::Xor, true) | (Self::NotEqual | Self::LogicalXor, _) => Op::Compare(Comparison::NotEqual),
            (Self::Fmin, _) if element.is_float() => Op::MinNum,
            (Self::Fmax, _) if element.is_float() => Op::MaxNum,
            (Self::Fmin, _) => Op::Min,
            (Self::Fmax, _) => Op::Max,
            (Self::And, false) => Op::And,
            (Self::Or, false) => Op::Or,
            (Self::Xor, false) => Op::Xor,
            (Self::Add, false) | (Self::LogAddExp, _) => Op::Add,
            (Self::Mul, false) => Op::Mul,
            (Self::Sub, _) => Op::Sub,
            (Self::Div, _) => Op::Div,
            (Self::FloorDiv, _) => Op::FloorDiv,
            (Self::Mod, _) => Op::Mod,
            (Self::Fmod, _) => Op::Rem,
            (Self::Pow, _) => Op::Pow,
            (Self::ShiftLeft, _) => Op::ShiftLeft,
            (Self::ShiftRight, _) => Op::ShiftRight,
            (Self::CopySign, _) => Op::CopySign,
            (Self::Hypot, _) => Op::Math(Math::Hypot),
            (Self::Atan2, _) => Op::Math(Math::Atan2),
            (Self::Equal, _) => Op::Compare(Comparison::Equal),
            (Self::Less | Self::Greater, _) => Op::Compare(Comparison::Less),
            (Self::LessOrEqual | Self::GreaterOrEqual, _) => Op::Compare(Comparison::LessOrEqual),
        }
    }
}

impl Common {
    /// For an operation that NumPy has only for floats.
    fn inexact(self) -> Self {
        let element =
            if self.class.is_some() && !self.element.rounds() { Element::F64 } else { inexact(self.element) };
        Self { element, ..self }.at_least(Class::Float)
    }

    /// For an operation that NumPy does not have for truth values.
    fn numeric(self) -> Self {
        let integer = if self.class.is_some() { Element::Int(64) } else { Element::Int(8) };
        Self { element: if self.element == Element::Bool { integer } else { self.element }, ..self }
            .at_least(Class::Integer)
    }
}

impl Builder {
    /// Applies an operation to each element.
    pub fn unary(&mut self, operation: Unary, value: Value) -> Result<Value> {
        use Unary::*;
        let common = self.common(&[value])?;
        let element = common.element;
        if let Some(result) = element.is_complex().then(|| self.complex_unary(operation, value)).flatten() {
            return result;
        }
        let is_undefined = match operation {
            Neg | Positive | Sign => element == Element::Bool,
            Not => element.rounds(),
            _ => false,
        };
        if is_undefined {
            return Err(self.blame(Problem::Undefined(operation.spelling(), element), value, None));
        }
        let [value] = match operation {
            Square | Reciprocal | Conjugate => self.in_common([value], common.numeric())?,
            FloatAbs | Degrees | Radians | SignBit => self.in_common([value], common.inexact())?,
            _ => [value],
        };
        let common = self.common(&[value])?;
        match operation {
            Positive | Real | Conjugate => Ok(value),
            Abs if matches!(element, Element::Bool | Element::UInt(_)) => Ok(value),
            Round(rounding) if !element.rounds() && rounding != Rounding::NearestEven => Ok(value),
            Imaginary => self.filled_like(value, Value::integer(0), Some(element)),
            IsNan | IsInf | IsFinite if !element.rounds() => {
                self.filled_like(value, (operation == IsFinite).into(), Some(Element::Bool))
            }
            Not if element != Element::Bool => self.formula([value], |[x]| -x - 1),
            Not | LogicalNot => self.binary(Binary::Equal, value, false.into()),
            Neg => self.apply(Op::Neg, &[value], common.at_least(Class::Integer)),
            Abs | FloatAbs => self.apply(Op::Abs, &[value], common),
            Sqrt => self.apply(Op::Sqrt, &[value], common.inexact()),
            Round(rounding) => self.apply(Op::Round(rounding), &[value], common.inexact()),
            Math(function) => self.apply(Op::Math(function), &[value], common.inexact()),
            Square => self.binary(Binary::Mul, value, value),
            Reciprocal if !element.rounds() => self.apply(Op::Div, &[Value::integer(1), value], common),
            Reciprocal => self.binary(Binary::Div, Value::from(1.0), value),
            Sign if matches!(element, Element::UInt(_)) => {
                self.binary(Binary::Minimum, value, Value::integer(1))
            }
            Sign => self.formula([value], |[x]| x.above(0).select(1, x.below(0).select(-1, x.abs()))),
            Degrees => self.binary(Binary::Mul, value, Value::from(180.0 / PI)),
            Radians => self.binary(Binary::Mul, value, Value::from(PI / 180.0)),
            IsNan => self.binary(Binary::NotEqual, value, value),
            IsInf => self.formula([value], |[x]| x.abs().equals(f64::INFINITY)),
            IsFinite => self.formula([value], |[x]| x.abs().below(f64::INFINITY)),
            SignBit => {
                let unit = self.binary(Binary::CopySign, Value::from(1.0), value)?;
                self.binary(Binary::Less, unit, Value::from(0.0))
            }
        }
    }

    /// Applies an operation to each pair of elements.
    pub fn binary(&mut self, operation: Binary, left: Value, right: Value) -> Result<Value> {
        use Binary::*;
        let mut values = [left, right];
        if let LogicalAnd | LogicalOr | LogicalXor = operation {
            values = [self.astype(left, Element::Bool)?, self.astype(right, Element::Bool)?];
        }
        let mut common = self.common(&values)?;
        let op = operation.op(common.element);
        let is_undefined = match op {
            Op::Sub => common.element == Element::Bool,
            Op::And | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight => common.element.rounds(),
            _ => false,
        };
        if is_undefined {
            return Err(self.blame_both(Problem::Undefined(operation.spelling(), common.element), values));
        }
        let shape = self.broadcast_shape(&values, 0)?;
        if operation == Pow
            && let Some(power) = self.constant_power(values, common)
        {
            return power;
        }
        if let Some(result) =
            common.element.is_complex().then(|| self.complex_binary(operation, values, common)).flatten()
        {
            return result;
        }
        match operation {
            Div if !common.element.rounds() => {
                common = Common { element: Element::F64, ..common }.at_least(Class::Float)
            }
            Add | Sub | Div => {
                common = common.at_least(if operation == Div { Class::Float } else { Class::Integer })
            }
            FloorDiv | Mod | Fmod | Pow | ShiftLeft | ShiftRight => common = common.numeric(),
            CopySign | Hypot | Atan2 | LogAddExp => common = common.inexact(),
            Greater | GreaterOrEqual => values.reverse(),
            _ => {}
        }
        if operation == LogAddExp {
            let values = self.in_common(values, common)?;
            return self.formula(values, |[x, y]| {
                let distance = x.equals(y).select(0.0, (x - y).abs());
                x.binary(Maximum, y) + (-distance).math(Math::Exp).math(Math::Log1p)
            });
        }
        if let Some(answer) = matches!(op, Op::Compare(_)).then(|| foregone(&op, values, common)).flatten() {
            let answer = self.graph.constant(Element::Bool, answer);
            let node = self.graph.splat(answer, &shape);
            return self.value(node, None);
        }
        let elements = values.map(|value| self.ty(value).element);
        if matches!(op, Op::Compare(_))
            && common.element.rounds()
            && elements.iter().all(|own| own.is_integer())
        {
            return self.compare_across_signs(op, values);
        }
        let result = self.apply(op, &values, common)?;
        let has_sign = matches!(elements[1], Element::Int(_)) && right.as_literal().is_none();
        if operation == Pow && common.element.is_integer() && has_sign {
            return self.unless_negative(result, right);
        }
        Ok(result)
    }

    /// `power`, in a call that fails if an exponent is negative.
    fn unless_negative(&mut self, power: Value, exponent: Value) -> Result<Value> {
        let is_negative = self.binary(Binary::Less, exponent, Value::integer(0))?;
        let (node, is_negative) = (self.node(power)?, self.node(is_negative)?);
        if self.fold_node(is_negative).is_some_and(|truths| !truths.contains(&Scalar::Int(1))) {
            return Ok(power);
        }
        let node = self.graph.checked(node, is_negative, Failure::NegativePower);
        self.value(node, power.weak_class())
    }

    /// No integer type holds both an i64 and a u64, and f64 would round them.
    fn compare_across_signs(&mut self, op: Op, values: [Value; 2]) -> Result<Value> {
        let signed = usize::from(self.ty(values[0]).element == Element::UInt(64));
        let numbers = [0, 1].map(|side| Scalar::Int(if side == signed { -1 } else { 0 }));
        let if_negative = Scalar::apply(&op, Element::Bool, &numbers) == Ok(Scalar::Int(1));
        let otherwise = self.apply(op, &values, Common { element: Element::UInt(64), class: None })?;
        self.formula([values[signed]], |[x]| x.below(0).select(if_negative, otherwise))
    }

    /// A power whose exponent is a literal that allows something faster than `pow`, or that is not allowed.
    fn constant_power(&mut self, values: [Value; 2], common: Common) -> Option<Result<Value>> {
        let Scalar::Float(exponent) = values[1].as_literal()?.convert(Element::F64) else { return None };
        let element = common.element;
        if !element.rounds() && exponent < 0.0 {
            // Python's own integers give a float.
            return Some(match values[0].as_literal() {
                Some(_) => self.binary(Binary::Pow, values[0], exponent.into()),
                None => Err(self.blame_both(Problem::NegativePower, values)),
            });
        }
        let is_whole = exponent.fract() == 0.0;
        let is_short = match element.is_complex() {
            true => exponent.abs() <= MAX_MULTIPLIED_COMPLEX_POWER,
            false => (-1.0..=MAX_MULTIPLIED_POWER).contains(&exponent),
        };
        let is_narrow = element.is_narrow_float() && exponent > 2.0;
        if values[0].as_literal().is_some() || is_narrow || !(is_whole && is_short || exponent.abs() == 0.5) {
            return None;
        }
        let base = self.in_common([values[0]], common.numeric());
        Some(base.and_then(|base| match exponent {
            0.0 => self.filled_like(base[0], Value::integer(1), Some(common.numeric().element)),
            0.5 => self.unary(Unary::Sqrt, base[0]),
            -0.5 if element.is_complex() => self.formula(base, |[x]| 1.0 / x.sqrt()),
            -0.5 => self.formula(base, |[x]| x.equals(f64::NEG_INFINITY).select(0.0, 1.0 / x.sqrt().abs())),
            _ => self.formula(base, |[x]| {
                let count = exponent.abs() as u32;
                let bits = (0..count.ilog2()).rev().map(|bit| count >> bit & 1 == 1);
                let power =
                    bits.fold(x, |power, is_set| if is_set { power * power * x } else { power * power });
                if exponent < 0.0 { 1.0 / power } else { power }
            }),
        }))
    }

    pub(crate) fn blame_both(&self, problem: Problem, values: [Value; 2]) -> Error {
        self.blame_among(problem, &values, [(0, None), (1, None)])
    }

    /// `where(condition, then, otherwise)`. Any element of `condition` but zero is true.
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Result<Value> {
        let shape = self.broadcast_shape(&[condition, then, otherwise], 0)?;
        let branches = self.common(&[then, otherwise]);
        let branches =
            branches.and_then(|common| Ok((self.operands(&[then, otherwise], common)?, common.class)));
        let (mut nodes, class) = branches.map_err(|error| error.renumbered(|branch| branch + 1))?;
        if let (Some(holds), true) =
            (condition.as_bool(), then.as_literal().and(otherwise.as_literal()).is_some())
        {
            let common = self.common(&[then, otherwise])?;
            return self.in_common([if holds { then } else { otherwise }], common).map(|[chosen]| chosen);
        }
        nodes.splice(0..0, self.nodes_as([condition], Element::Bool)?);
        let node = self.map(Op::Select, &nodes, &shape);
        // A choice between literals is weak too, even if it is made at run time.
        self.value(node, class)
    }

    fn apply(&mut self, op: Op, values: &[Value], common: Common) -> Result<Value> {
        let is_comparison = matches!(op, Op::Compare(_));
        let class = common.class.map(|class| if is_comparison { Class::Truth } else { class });
        if let Some(numbers) = values.iter().map(|value| value.as_literal()).collect::<Option<Vec<_>>>() {
            let class = if is_comparison { Class::Truth } else { Class::of(common.element) };
            return Ok(Value(Form::Literal(fold(&op, &numbers, common.element)?, class)));
        }
        let shape = self.broadcast_shape(values, 0)?;
        let nodes = self.operands(values, common)?;
        let node = self.map(op, &nodes, &shape);
        self.value(node, class)
    }

    fn map(&mut self, op: Op, nodes: &[NodeId], shape: &[Extent]) -> NodeId {
        let scalars = nodes.iter().map(|&node| self.graph.splat_of(node).unwrap_or(node)).collect_vec();
        if scalars.iter().all(|&scalar| self.graph[scalar].ty.rank() == 0) {
            let scalar = self.graph.elementwise(op, self.freedom, &scalars);
            return self.graph.splat(scalar, shape);
        }
        let nodes = nodes.iter().map(|&node| self.stretch(node, shape)).collect_vec();
        self.graph.elementwise(op, self.freedom, &nodes)
    }

    /// The shape to which `values` broadcast, leaving out the last `skipped` axes of each.
    pub(crate) fn broadcast_shape(&self, values: &[Value], skipped: usize) -> Result<Vec<Extent>> {
        // From the last axis backwards: the size, and the operand and axis that gave it.
        let mut sizes: Vec<(Extent, (usize, Option<usize>))> = vec![];
        for (position, &value) in values.iter().enumerate() {
            let axes = self.shape(value).into_iter().enumerate().rev().skip(skipped);
            for (place, (axis, extent)) in axes.enumerate() {
                let own = (position, Some(axis));
                match sizes.get(place) {
                    None => sizes.push((extent, own)),
                    Some((Extent::Fixed(1), _)) => sizes[place] = (extent, own),
                    Some(&(known, _)) if extent == known || extent == Extent::Fixed(1) => {}
                    Some(&(_, other)) => {
                        return Err(self.blame_among(Problem::Broadcast, values, [other, own]));
                    }
                }
            }
        }
        Ok(sizes.into_iter().rev().map(|(extent, _)| extent).collect())
    }

    /// Repeats a node to a shape to which it broadcasts.
    pub(crate) fn stretch(&mut self, node: NodeId, shape: &[Extent]) -> NodeId {
        if self.graph[node].ty.shape == shape {
            return node;
        }
        let node = self.graph.splat_of(node).unwrap_or(node);
        let axes = shape.len() - self.graph[node].ty.rank()..shape.len();
        self.derive(Kind::Broadcast(axes.collect()), node, shape.to_vec())
    }
}

/// The answer to a comparison of integers with a literal that lies beyond their type.
fn foregone(op: &Op, values: [Value; 2], common: Common) -> Option<Scalar> {
    let numbers = values.map(|value| Scalar::Int(value.as_integer().unwrap_or(0)));
    let is_beyond = common.class.is_none()
        && Class::of(common.element) == Class::Integer
        && numbers.iter().any(|number| number.convert(common.element) != *number);
    is_beyond.then(|| Scalar::apply(op, Element::Bool, &numbers).ok())?
}

/// Computes with literals as Python does: integers do not wrap.
fn fold(op: &Op, numbers: &[Scalar], element: Element) -> Result<Scalar> {
    let exact = if element == Element::Int(64) { Element::Int(128) } else { element };
    let apply = |element: Element| {
        let numbers = numbers.iter().map(|number| number.convert(element)).collect_vec();
        let result = if matches!(op, Op::Compare(_)) { Element::Bool } else { element };
        Scalar::apply(op, result, &numbers).map_err(|_| Problem::Overflow)
    };
    let estimate = match (op, numbers) {
        (Op::ShiftLeft, &[Scalar::Int(value), Scalar::Int(count)]) => {
            Ok(Scalar::Float(value as f64 * (count as f64).exp2()))
        }
        _ => apply(Element::F64),
    };
    let wraps = matches!(estimate, Ok(Scalar::Float(estimate)) if estimate.abs() > 1e38);
    if wraps && !exact.is_float() { Err(Problem::Overflow.into()) } else { Ok(apply(exact)?) }
}
