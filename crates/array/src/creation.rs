//! Arrays from nothing: `zeros`, `ones`, `full`, `eye` and lists.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Extent, Kind, Op, Order, Scalar, Type};

use crate::value::Class;
use crate::{Builder, Problem, Reduction, Result, Value, limits};

impl Builder {
    /// `zeros(shape)`, which is weak.
    pub fn zeros(&mut self, shape: &[Extent]) -> Result<Value> {
        let node = self.zeros_of(Element::F64, shape);
        self.value(node, Some(Class::Truth))
    }

    /// `ones(shape)`, which is weak.
    pub fn ones(&mut self, shape: &[Extent]) -> Result<Value> {
        let one = self.graph.constant(Element::F64, Scalar::Int(1));
        let node = self.graph.splat(one, shape);
        self.value(node, Some(Class::Truth))
    }

    /// `full(shape, fill)`: `fill`, broadcast to `shape`. It is weak if `fill` is.
    pub fn full(&mut self, shape: &[Extent], fill: Value) -> Result<Value> {
        let whole = self.zeros(shape)?;
        if !self.broadcast_shape(&[fill, whole], 0).is_ok_and(|common| common == shape) {
            return Err(self.blame_among(Problem::Broadcast, &[fill, whole], [(0, None), (1, None)]));
        }
        let node = self.node(fill)?;
        let node = self.stretch(node, shape);
        self.value(node, fill.weak_class())
    }

    /// `eye(rows, columns, k)`, which is weak. Its ones are `offset` places to the right of the diagonal.
    pub fn eye(&mut self, rows: Extent, columns: Extent, offset: i64) -> Result<Value> {
        let shape = [rows, columns];
        let Ok(offset) = i32::try_from(offset) else { return self.zeros(&shape) };
        let element = Element::Int(32);
        let positions = [(0, offset), (1, 0)].map(|(axis, offset)| {
            let mut node = self.graph.add(Kind::Iota, vec![], Type { element, shape: vec![shape[axis]] });
            if offset != 0 {
                let offset = self.table(&[Scalar::Int(offset.into())], self.graph[node].ty.clone());
                node = self.graph.elementwise(Op::Add, self.freedom, &[node, offset]);
            }
            self.derive(Kind::Broadcast(vec![axis]), node, shape.to_vec())
        });
        let is_one = self.graph.elementwise(Op::Compare(Comparison::Equal), self.freedom, &positions);
        let node = self.graph.convert(is_one, Element::F64);
        self.value(node, Some(Class::Truth))
    }

    /// `array(list)`, for a nested list with these `lengths` and, in row-major order, these `items`. The
    /// items may be scalars or arrays of one shape. The result is weak if they all are.
    pub fn array(&mut self, lengths: &[usize], items: &[Value]) -> Result<Value> {
        let mut shape = lengths.iter().map(|&length| Extent::Fixed(length)).collect_vec();
        limits::check(&shape)?;
        if lengths.iter().product::<usize>() != items.len() {
            return Err(Problem::Ragged.into());
        }
        let Some(&first) = items.first() else { return self.zeros(&shape) };
        let common = self.common(items)?;
        if let Some(numbers) = items.iter().map(|item| item.as_literal()).collect::<Option<Vec<_>>>() {
            let node = self.checked_table(&numbers, Type { element: common.element, shape })?;
            return self.value(node, common.class);
        }
        let inner = self.shape(first);
        if let Some(other) = items.iter().position(|&item| self.shape(item) != inner) {
            return Err(self.blame_among(Problem::Parts, items, [(0, None), (other, None)]));
        }
        let row = [&[Extent::Fixed(1)], &inner[..]].concat();
        let nodes = self.operands(items, common)?;
        let mut rows = vec![];
        // A matrix with a few variables among its literals has a few parts, not one for each element.
        for run in items
            .iter()
            .map(|item| item.as_literal())
            .zip(nodes)
            .collect_vec()
            .chunk_by(|a, b| a.0.and(b.0).is_some())
        {
            rows.push(match run.iter().map(|&(number, _)| number).collect::<Option<Vec<_>>>() {
                Some(numbers) => self.table(&numbers, Type::fixed(common.element, &[numbers.len()])),
                None => self.graph.reshape(run[0].1, Order::RowMajor, &row),
            });
        }
        let node = self.join(rows, 0);
        shape.extend(inner);
        let node = self.graph.reshape(node, Order::RowMajor, &shape);
        self.value(node, common.class)
    }

    /// A size as a weak integer, as in `sum(x) / N`.
    pub fn size(&mut self, extent: Extent) -> Result<Value> {
        if let Some(size) = extent.fixed() {
            return Ok(Value::integer(size as i128));
        }
        // The graph has no node for the value of a symbol, so it is counted.
        let ones = self.full(&[extent], Value::integer(1))?;
        self.reduce(Reduction::Sum, ones, None, false)
    }
}
