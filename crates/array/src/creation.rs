//! Arrays from nothing: `zeros`, `ones`, `full`, `eye` and lists.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Extent, Kind, NodeId, Op, Scalar, Type};

use crate::value::Class;
use crate::{Binary, Builder, Problem, Result, Value, limits};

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

    /// `full_like(like, fill, element)`. Without `element` it has that of `like`, and is weak if that is.
    pub fn filled_like(&mut self, like: Value, fill: Value, element: Option<Element>) -> Result<Value> {
        let ty = self.ty(like);
        if let (None, true) = (element, like.is_weak() && !self.is_numpy) {
            return self.full(&ty.shape, fill);
        }
        let fill = self.assigned_as(fill, element.unwrap_or(ty.element))?;
        self.full(&ty.shape, fill)
    }

    /// `eye(rows, columns, k)`, which is weak. Its ones are `offset` places to the right of the diagonal.
    pub fn eye(&mut self, rows: Extent, columns: Extent, offset: i64) -> Result<Value> {
        let is_one = self.beside_diagonal([rows, columns], Comparison::Equal, offset);
        let node = self.graph.convert(is_one, Element::F64);
        self.value(node, Some(Class::Truth))
    }

    /// `tri(rows, columns, k)`, which is weak: ones up to `offset` places to the right of the diagonal.
    pub fn tri(&mut self, rows: Extent, columns: Extent, offset: i64) -> Result<Value> {
        let is_one = self.beside_diagonal([rows, columns], Comparison::LessOrEqual, offset);
        let node = self.graph.convert(is_one, Element::F64);
        self.value(node, Some(Class::Truth))
    }

    /// Compares each column less its row with `offset`.
    pub(crate) fn beside_diagonal(
        &mut self,
        shape: [Extent; 2],
        comparison: Comparison,
        offset: i64,
    ) -> NodeId {
        let element = Element::Int(32);
        let [rows, columns] = [0, 1].map(|axis| {
            let node = self.graph.add(Kind::Iota, vec![], Type { element, shape: vec![shape[axis]] });
            self.derive(Kind::Broadcast(vec![axis]), node, shape.to_vec())
        });
        let mut sides = [columns, rows];
        if offset != 0 {
            let offset = Scalar::Int(offset.clamp(i32::MIN.into(), i32::MAX.into()).into());
            let distance = self.graph.elementwise(Op::Sub, self.freedom, &sides);
            sides = [distance, self.table(&[offset], self.graph[rows].ty.clone())];
        }
        self.graph.elementwise(Op::Compare(comparison), self.freedom, &sides)
    }

    /// `start + step * arange(count)`, which is weak if those are.
    pub fn progression(&mut self, start: Value, step: Value, count: Extent) -> Result<Value> {
        let class = self.common(&[start, step])?.class;
        let positions =
            self.graph.add(Kind::Iota, vec![], Type { element: Element::Int(32), shape: vec![count] });
        let positions = self.graph.convert(positions, Element::Int(64));
        let mut value = self.value(positions, Some(Class::Integer))?;
        if step.as_integer() != Some(1) {
            value = self.binary(Binary::Mul, value, step)?;
        }
        if start.as_integer() != Some(0) {
            value = self.binary(Binary::Add, value, start)?;
        }
        if class.is_some() { Ok(value) } else { self.harden(value) }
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
        let hardened: Vec<Value>;
        // NumPy gives each Python number in a list its own type.
        let items = if self.is_numpy && items.iter().any(|item| !item.is_weak()) {
            hardened = items.iter().map(|&item| self.harden(item)).try_collect()?;
            &hardened
        } else {
            items
        };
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
                None => self.reshaped(run[0].1, &row),
            });
        }
        let node = self.join(rows, 0);
        shape.extend(inner);
        let node = self.reshaped(node, &shape);
        self.value(node, common.class)
    }

    /// A size as a weak integer, as in `sum(x) / N`.
    pub fn size(&mut self, extent: Extent) -> Result<Value> {
        if let Some(size) = extent.fixed() {
            return Ok(Value::integer(size as i128));
        }
        let node = self.size_node(extent);
        self.value(node, Some(Class::Integer))
    }
}
