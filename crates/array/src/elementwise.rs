//! Elementwise operations, with broadcasting.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Extent, Kind, Math, NodeId, Op, Scalar};

use crate::value::{Class, Form};
use crate::weak::Common;
use crate::{Builder, Problem, Result, Value};

/// An elementwise operation on one array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    /// `-a`
    Neg,
    /// `~a`, of truth values.
    Not,
    /// `abs(a)`
    Abs,
    /// `sqrt(a)`
    Sqrt,
    /// `exp(a)`
    Exp,
    /// `tanh(a)`
    Tanh,
}

/// An elementwise operation on two arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`. Integers give f64.
    Div,
    /// `minimum(a, b)`
    Minimum,
    /// `maximum(a, b)`
    Maximum,
    /// `a & b`, of truth values.
    And,
    /// `a | b`, of truth values.
    Or,
    /// `a ^ b`, of truth values.
    Xor,
    /// `a == b`
    Equal,
    /// `a != b`
    NotEqual,
    /// `a < b`
    Less,
    /// `a <= b`
    LessOrEqual,
    /// `a > b`
    Greater,
    /// `a >= b`
    GreaterOrEqual,
}

impl Binary {
    /// The graph's operation on this type. That for `>` and `>=` takes the operands swapped.
    fn op(self, element: Element) -> std::result::Result<Op, Problem> {
        Ok(match (self, element == Element::Bool) {
            (Self::Add | Self::Or, true) | (Self::Maximum, _) => Op::Max,
            (Self::Mul | Self::And, true) | (Self::Minimum, _) => Op::Min,
            (Self::Xor, true) | (Self::NotEqual, _) => Op::Compare(Comparison::NotEqual),
            (Self::Sub, true) => return Err(Problem::Undefined("-", element)),
            (Self::And, false) => return Err(not_logical("&", element)),
            (Self::Or, false) => return Err(not_logical("|", element)),
            (Self::Xor, false) => return Err(not_logical("^", element)),
            (Self::Add, false) => Op::Add,
            (Self::Sub, false) => Op::Sub,
            (Self::Mul, false) => Op::Mul,
            (Self::Div, _) => Op::Div,
            (Self::Equal, _) => Op::Compare(Comparison::Equal),
            (Self::Less | Self::Greater, _) => Op::Compare(Comparison::Less),
            (Self::LessOrEqual | Self::GreaterOrEqual, _) => Op::Compare(Comparison::LessOrEqual),
        })
    }
}

fn not_logical(operator: &'static str, element: Element) -> Problem {
    if element.is_float() {
        Problem::Undefined(operator, element)
    } else {
        Problem::Unsupported(operator, element)
    }
}

/// The narrowest float that holds every value of a type, or failing that f64.
fn float_holding(element: Element) -> Element {
    match element.bytes() {
        _ if element.is_float() => element,
        1 => Element::F16,
        2 => Element::F32,
        _ => Element::F64,
    }
}

impl Builder {
    /// Applies an operation to each element.
    pub fn unary(&mut self, operation: Unary, value: Value) -> Result<Value> {
        let common = self.common(&[value])?;
        let op = match (operation, common.element) {
            (Unary::Not, Element::Bool) => return self.binary(Binary::Equal, value, false.into()),
            (Unary::Not, element) => return Err(self.blame(not_logical("~", element), value, None)),
            (Unary::Neg, Element::Bool) => {
                return Err(self.blame(Problem::Undefined("-", Element::Bool), value, None));
            }
            (Unary::Abs, Element::Bool | Element::UInt(_)) => return Ok(value),
            (Unary::Neg, _) => return self.apply(Op::Neg, &[value], common.at_least(Class::Integer)),
            (Unary::Abs, _) => return self.apply(Op::Abs, &[value], common),
            (Unary::Sqrt, _) => Op::Sqrt,
            (Unary::Exp, _) => Op::Math(Math::Exp),
            (Unary::Tanh, _) => Op::Math(Math::Tanh),
        };
        let element = if value.is_weak() { Element::F64 } else { float_holding(common.element) };
        self.apply(op, &[value], Common { element, ..common }.at_least(Class::Float))
    }

    /// Applies an operation to each pair of elements.
    pub fn binary(&mut self, operation: Binary, left: Value, right: Value) -> Result<Value> {
        let mut values = [left, right];
        let mut common = self.common(&values)?;
        let op = operation.op(common.element);
        let op = op.map_err(|problem| self.blame_among(problem, &values, [(0, None), (1, None)]))?;
        let shape = self.broadcast_shape(&values, 0)?;
        match op {
            Op::Div if !common.element.is_float() => common.element = Element::F64,
            Op::Compare(_) => {
                if matches!(operation, Binary::Greater | Binary::GreaterOrEqual) {
                    values.reverse();
                }
                if let Some(answer) = foregone(&op, values, common) {
                    let answer = self.graph.constant(Element::Bool, answer);
                    let node = self.graph.splat(answer, &shape);
                    return self.value(node, None);
                }
            }
            _ => {}
        }
        let least = match op {
            Op::Div => Class::Float,
            Op::Add | Op::Sub => Class::Integer,
            _ => Class::Truth,
        };
        self.apply(op, &values, common.at_least(least))
    }

    /// `where(condition, then, otherwise)`. Any element of `condition` but zero is true.
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Result<Value> {
        let shape = self.broadcast_shape(&[condition, then, otherwise], 0)?;
        let branches = self.common(&[then, otherwise]);
        let branches =
            branches.and_then(|common| Ok((self.operands(&[then, otherwise], common)?, common.class)));
        let (mut nodes, class) = branches.map_err(|error| error.renumbered(|branch| branch + 1))?;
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
    let wraps = matches!(apply(Element::F64)?, Scalar::Float(estimate) if estimate.abs() > 1e38);
    if wraps && !exact.is_float() { Err(Problem::Overflow.into()) } else { Ok(apply(exact)?) }
}
