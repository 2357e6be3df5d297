//! Reductions, and running ones.

use matforge_ir::{Element, Extent, Freedom, Kind, NodeId, Op, Scalar};

use crate::operation::{name_of, named};
use crate::products::accumulator;
use crate::value::Class;
use crate::weak::Common;
use crate::{Binary, Builder, Problem, Result, Unary, Value};

/// A way to combine the elements along some axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// `sum`. Truth values and signed integers give i64, and unsigned integers u64.
    Sum,
    /// `prod`, with the same types.
    Product,
    /// `max`
    Max,
    /// `min`
    Min,
    /// `any`
    Any,
    /// `all`
    All,
    /// `mean`. Integers give f64.
    Mean,
}

impl Reduction {
    const NAMES: &[(&str, Self)] = &[
        ("sum", Self::Sum),
        ("prod", Self::Product),
        ("max", Self::Max),
        ("min", Self::Min),
        ("any", Self::Any),
        ("all", Self::All),
        ("mean", Self::Mean),
    ];

    /// The reduction that NumPy calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        named(Self::NAMES, name)
    }

    /// The type of its result.
    fn element(self, operand: Element) -> Element {
        match (self, operand) {
            (Self::Any | Self::All, _) => Element::Bool,
            (Self::Mean, _) if !operand.rounds() => Element::F64,
            (Self::Sum | Self::Product, Element::Bool | Element::Int(_)) => Element::Int(64),
            (Self::Sum | Self::Product, Element::UInt(_)) => Element::UInt(64),
            _ => operand,
        }
    }
}

impl Builder {
    /// `sum(x, axis, keepdims)` and its like. Without `axes`, it combines all elements.
    pub fn reduce(
        &mut self,
        reduction: Reduction,
        value: Value,
        axes: Option<&[i64]>,
        keep_axes: bool,
    ) -> Result<Value> {
        let (ty, name) = (self.ty(value), name_of(Reduction::NAMES, reduction));
        let axes = self.reduced_axes(value, axes)?;
        let element = reduction.element(ty.element);
        let (op, working, least) = match reduction {
            Reduction::Sum => (Op::Add, accumulator(element), Class::Integer),
            Reduction::Mean => (Op::Add, accumulator(element), Class::Float),
            Reduction::Product => (Op::Mul, accumulator(element), Class::Integer),
            Reduction::Max => (Op::Max, element, Class::Truth),
            Reduction::Min => (Op::Min, element, Class::Truth),
            Reduction::Any => (Op::Or, element, Class::Truth),
            Reduction::All => (Op::And, element, Class::Truth),
        };
        if !op.takes(element) || op == Op::Mul && element.is_complex() {
            return Err(self.blame(Problem::Unsupported(name, element), value, None));
        }
        let empty = axes.iter().find(|&&axis| ty.shape[axis] == Extent::Fixed(0));
        if let (Op::Min | Op::Max, Some(&empty)) = (&op, empty) {
            return Err(self.blame(Problem::EmptyReduction(name), value, Some(empty)));
        }
        let operand = self.node(value)?;
        let terms = self.graph.convert(operand, working);
        let mut node = self.combine(op, terms, &axes);
        if reduction == Reduction::Mean {
            let (total, count) = (self.value(node, None)?, self.count(value, &axes)?);
            let mean = self.binary(Binary::Div, total, count)?;
            node = self.node(mean)?;
        }
        node = self.graph.convert(node, element);
        if keep_axes {
            let mut kept = ty.shape;
            axes.iter().for_each(|&axis| kept[axis] = Extent::Fixed(1));
            node = self.reshaped(node, &kept);
        }
        let class = value.weak_class().map(|class| class.min(Class::of(element)));
        self.value(node, Common { element, class }.at_least(least).class)
    }

    fn reduced_axes(&self, value: Value, axes: Option<&[i64]>) -> Result<Vec<usize>> {
        let mut axes =
            axes.map_or_else(|| Ok((0..self.rank(value)).collect()), |axes| self.axes(value, axes))?;
        axes.sort_unstable();
        Ok(axes)
    }

    /// The number of elements along some axes, as a weak integer.
    pub(crate) fn count(&mut self, value: Value, axes: &[usize]) -> Result<Value> {
        let shape = self.shape(value);
        axes.iter().try_fold(Value::integer(1), |count, &axis| {
            match (self.size(shape[axis])?, count.as_integer()) {
                (size, Some(1)) => Ok(size),
                (size, _) => self.binary(Binary::Mul, count, size),
            }
        })
    }

    /// `var(x, axis, ddof=lost, keepdims)`
    pub fn variance(
        &mut self,
        value: Value,
        axes: Option<&[i64]>,
        lost: Value,
        keep_axes: bool,
    ) -> Result<Value> {
        let element = Reduction::Mean.element(self.ty(value).element);
        let count = self.count(value, &self.reduced_axes(value, axes)?)?;
        self.formula([value, count], |[x, count]| {
            let x = x.astype(accumulator(element));
            let deviation = x - x.then(|builder, x| builder.reduce(Reduction::Mean, x, axes, true));
            let squares = deviation.then(Self::squared_magnitude);
            let total =
                squares.then(|builder, squares| builder.reduce(Reduction::Sum, squares, axes, keep_axes));
            (total / (count - lost).binary(Binary::Maximum, 0)).astype(element.part())
        })
    }

    /// `abs(x) ** 2`, with no root.
    pub(crate) fn squared_magnitude(&mut self, value: Value) -> Result<Value> {
        if !self.ty(value).element.is_complex() {
            return self.unary(Unary::Square, value);
        }
        self.formula([value], |[z]| {
            let [x, y] = z.parts();
            x * x + y * y
        })
    }

    /// `argmax(x, axis, keepdims)` for [`Reduction::Max`], and `argmin` for [`Reduction::Min`].
    pub fn position_of(
        &mut self,
        extreme: Reduction,
        value: Value,
        axis: i64,
        keep_axis: bool,
    ) -> Result<Value> {
        let (shape, axis) = (self.shape(value), self.axis(value, axis)?);
        let positions = self.progression(Value::integer(0), Value::integer(1), shape[axis])?;
        let column = [&shape[axis..=axis], &vec![Extent::Fixed(1); shape.len() - axis - 1]].concat();
        let positions = self.with_shape(positions, &column)?;
        let positions = self.typed_as(positions, Element::Int(64))?;
        let reduce = |reduction, keep| {
            move |builder: &mut Self, x| builder.reduce(reduction, x, Some(&[axis as i64]), keep)
        };
        self.formula([value], |[x]| {
            let is_extreme = x.equals(x.then(reduce(extreme, true))) | x.unary(Unary::IsNan);
            is_extreme.select(positions, i64::MAX).then(reduce(Reduction::Min, keep_axis))
        })
    }

    /// `cumsum(x, axis)` for [`Reduction::Sum`], and `cumprod` for [`Reduction::Product`].
    pub fn accumulate(&mut self, reduction: Reduction, value: Value, axis: i64) -> Result<Value> {
        let element = reduction.element(self.ty(value).element);
        let value = self.astype(value, element)?;
        let rows = self.moveaxis(value, &[axis], &[0])?;
        let (operation, op) =
            if reduction == Reduction::Sum { (Binary::Add, Op::Add) } else { (Binary::Mul, Op::Mul) };
        let start = self.graph.constant(element, Scalar::identity(&op, element.part()));
        let start = self.graph.splat(start, &self.shape(rows)[1..]);
        let start = self.value(start, None)?;
        let (scan, totals, items) = self.begin_scan(&[start], &[rows], None, false)?;
        let total = self.binary(operation, totals[0], items[0])?;
        let (_, running) = self.end_scan(scan, &[total], &[total])?;
        self.moveaxis(running[0], &[0], &[axis])
    }

    /// Reduces a node along ascending axes.
    pub(crate) fn combine(&mut self, op: Op, node: NodeId, axes: &[usize]) -> NodeId {
        if axes.is_empty() {
            return node;
        }
        let ty = &self.graph[node].ty;
        let freedom = if ty.element.rounds() { self.freedom } else { Freedom::ALL };
        let shape = (0..ty.rank()).filter(|axis| !axes.contains(axis)).map(|axis| ty.shape[axis]).collect();
        let node = self.derive(Kind::Reduce(op, axes.to_vec(), freedom), node, shape);
        self.unless_empty(node)
    }
}
