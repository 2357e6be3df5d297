//! `@`, `dot` and the other products of two arrays.

use std::collections::HashMap;

use itertools::Itertools;
use matforge_ir::{Classification, Contraction, Element, Extent, NodeId, Order};

use crate::positions::size_product;
use crate::value::Class;
use crate::weak::Common;
use crate::{Binary, Builder, Problem, Result, Unary, Value};

/// A factor of a product, with the label of the loop that indexes each of its axes.
pub(crate) struct Factor {
    pub node: NodeId,
    pub labels: Vec<usize>,
}

/// The type in which sums are taken. Truth values are counted, and a float never wraps back to zero.
pub(crate) fn accumulator(element: Element) -> Element {
    match element {
        _ if element == Element::Bool || element.is_narrow_float() => Element::F32,
        _ => element,
    }
}

impl Builder {
    /// `left @ right`: a vector on either side is a row or a column, and leading axes broadcast.
    pub fn matmul(&mut self, left: Value, right: Value) -> Result<Value> {
        let values = [left, right];
        let ranks = values.map(|value| self.shape(value).len());
        if let Some(scalar) = ranks.iter().position(|&rank| rank == 0) {
            let problem = Problem::Rank { operation: "@", expected: "arrays, not scalars" };
            return Err(self.blame_among(problem, &values, [(scalar, None)]));
        }
        self.check_inner_sizes(values)?;
        let batch = self.broadcast_shape(&values, 2)?;
        if let Some(solution) = self.product_with_inverse(values)? {
            return Ok(solution);
        }
        let [m, n, k] = [0, 1, 2].map(|offset| batch.len() + offset);
        let labels = |rank: usize, matrix: [usize; 2]| match rank {
            1 => vec![k],
            _ => (batch.len() + 2 - rank..batch.len()).chain(matrix).collect(),
        };
        self.product(values, [labels(ranks[0], [m, k]), labels(ranks[1], [k, n])], k)
    }

    /// `dot(left, right)`: sums over the last axis of `left` and the last but one of `right`.
    pub fn dot(&mut self, left: Value, right: Value) -> Result<Value> {
        let values = [left, right];
        let [left_rank, right_rank] = values.map(|value| self.shape(value).len());
        if left_rank == 0 || right_rank == 0 {
            return self.binary(Binary::Mul, left, right);
        }
        self.check_inner_sizes(values)?;
        if left_rank.max(right_rank) <= 2
            && let Some(solution) = self.product_with_inverse(values)?
        {
            return Ok(solution);
        }
        let k = left_rank + right_rank - 2;
        let mut right_labels = (left_rank - 1..k).collect_vec();
        right_labels.insert(right_rank.saturating_sub(2), k);
        self.product(values, [(0..left_rank - 1).chain([k]).collect(), right_labels], k)
    }

    /// `outer(left, right)`, which flattens its operands.
    pub fn outer(&mut self, left: Value, right: Value) -> Result<Value> {
        self.common(&[left, right])?;
        let column = self.reshape(left, &[None, Some(Extent::Fixed(1))])?;
        let row = self.reshape(right, &[None]).map_err(|error| error.renumbered(|_| 1))?;
        self.binary(Binary::Mul, column, row)
    }

    /// `tensordot(left, right, axes)`: sums over pairs of axes, one of each operand.
    pub fn tensordot(&mut self, left: Value, right: Value, axes: [&[i64]; 2]) -> Result<Value> {
        let values = [left, right];
        let axes =
            [self.axes(left, axes[0])?, self.axes(right, axes[1]).map_err(|error| error.renumbered(|_| 1))?];
        let shapes = values.map(|value| self.shape(value));
        if axes[0].len() != axes[1].len() {
            return Err(Problem::Invalid("both operands need as many summed axes").into());
        } else if let Some((&a, &b)) =
            axes[0].iter().zip(&axes[1]).find(|&(&a, &b)| shapes[0][a] != shapes[1][b])
        {
            return Err(self.blame_among(Problem::InnerSizes, &values, [(0, Some(a)), (1, Some(b))]));
        }
        let summed = shapes[0].len() + shapes[1].len() - 2 * axes[0].len();
        let mut kept = 0..summed;
        let labels = [0, 1].map(|side| {
            let pair = |axis| axes[side].iter().position(|&own| own == axis).map(|pair| summed + pair);
            (0..shapes[side].len()).filter_map(|axis| pair(axis).or_else(|| kept.next())).collect()
        });
        self.product(values, labels, summed)
    }

    /// `vecdot(left, right, axis)`: conjugates `left`, sums over an axis of both, and broadcasts the others.
    pub fn vecdot(&mut self, left: Value, right: Value, axis: i64) -> Result<Value> {
        let left = self.conjugated(left)?;
        let values = [self.moveaxis(left, &[axis], &[-1])?, self.moveaxis(right, &[axis], &[-1])?];
        if self.shape(values[0]).last() != self.shape(values[1]).last() {
            return Err(self.blame_both(Problem::InnerSizes, values));
        }
        let batch = self.broadcast_shape(&values, 1)?.len();
        self.product(values, values.map(|value| (batch + 1 - self.rank(value)..=batch).collect()), batch)
    }

    /// `conj(x)`, which leaves even truth values as they are.
    pub(crate) fn conjugated(&mut self, value: Value) -> Result<Value> {
        if self.ty(value).element.is_complex() { self.unary(Unary::Conjugate, value) } else { Ok(value) }
    }

    /// `kron(left, right)`
    pub fn kron(&mut self, left: Value, right: Value) -> Result<Value> {
        let rank = self.rank(left).max(self.rank(right));
        let [left, right] = [self.with_rank(left, rank)?, self.with_rank(right, rank)?];
        let sizes = self.shape(left).into_iter().zip(self.shape(right)).map(|(a, b)| size_product(a, b));
        let shape: Vec<_> = sizes.try_collect()?;
        let places = |first: i64| (0..rank as i64).map(|axis| 2 * axis + first).collect_vec();
        let [left, right] = [self.expand_dims(left, &places(1))?, self.expand_dims(right, &places(0))?];
        let product = self.binary(Binary::Mul, left, right)?;
        self.with_shape(product, &shape)
    }

    /// `cross(left, right, axisa, axisb, axisc)`, of vectors of 3 elements.
    pub fn cross(&mut self, left: Value, right: Value, axes: [i64; 3]) -> Result<Value> {
        let values = [left, right];
        let mut vectors = vec![];
        for (position, value) in values.into_iter().enumerate() {
            let axis = self.axis(value, axes[position]).map_err(|error| error.renumbered(|_| position))?;
            let problem = match self.shape(value)[axis] {
                Extent::Fixed(3) => {
                    vectors.push(self.unstack(value, axis as i64)?);
                    continue;
                }
                Extent::Fixed(2) => Problem::NotImplemented("`cross` of vectors of 2 elements"),
                Extent::Fixed(_) => Problem::Rank { operation: "cross", expected: "vectors of 3 elements" },
                _ => Problem::RunTimeSize("`cross`"),
            };
            return Err(self.blame_among(problem, &values, [(position, Some(axis))]));
        }
        self.common(&values)?;
        let component = |[i, j]: [usize; 2]| {
            self.formula([vectors[0][i], vectors[0][j]], |[a, b]| a * vectors[1][j] - b * vectors[1][i])
        };
        let components: Vec<_> = [[1, 2], [2, 0], [0, 1]].into_iter().map(component).try_collect()?;
        self.stack(&components, axes[2])
    }

    /// `matrix_power(x, count)`, by repeated squaring.
    pub fn matrix_power(&mut self, value: Value, count: u64) -> Result<Value> {
        let ty = self.ty(value);
        let size = match ty.shape[..] {
            [.., rows, columns] if rows == columns => rows,
            _ => {
                return Err(self.blame(
                    Problem::Rank { operation: "matrix_power", expected: "square matrices" },
                    value,
                    None,
                ));
            }
        };
        let Some(highest) = count.checked_ilog2() else {
            let identity = self.eye(size, size, 0)?;
            return self.filled_like(value, identity, None);
        };
        (0..highest).rev().try_fold(value, |power, bit| {
            let square = self.matmul(power, power)?;
            if count >> bit & 1 == 1 { self.matmul(square, value) } else { Ok(square) }
        })
    }

    fn check_inner_sizes(&self, values: [Value; 2]) -> Result<()> {
        let [left, right] = values.map(|value| self.shape(value));
        let axes = [left.len() - 1, right.len().saturating_sub(2)];
        if left[axes[0]] == right[axes[1]] {
            return Ok(());
        }
        Err(self.blame_among(Problem::InnerSizes, &values, axes.map(Some).into_iter().enumerate()))
    }

    /// Sums over the labels from `summed` on. The result has the other labels, in ascending order.
    fn product(&mut self, values: [Value; 2], labels: [Vec<usize>; 2], summed: usize) -> Result<Value> {
        // Reports number the loops with no gaps, though a vector has no m or no n.
        let used = labels.iter().flatten().copied().sorted().dedup().collect_vec();
        let number = |label: usize| used.partition_point(|&other| other < label);
        let labels = labels.map(|own| own.into_iter().map(number).collect_vec());
        let result = (0..number(summed)).collect_vec();
        let common = self.common(&values)?;
        let mut factors = self.factors(&values, labels.into(), common)?;
        self.record(&factors, &result);
        self.widen(&mut factors, common.element);
        let node = self.contract([&factors[0], &factors[1]], &result);
        self.rounded(node, common)
    }

    /// The operands, without the axes of size 1 that broadcast.
    pub(crate) fn factors(
        &mut self,
        values: &[Value],
        labels: Vec<Vec<usize>>,
        common: Common,
    ) -> Result<Vec<Factor>> {
        let axes = values
            .iter()
            .zip(labels)
            .map(|(&value, labels)| labels.into_iter().zip(self.shape(value)).collect_vec())
            .collect_vec();
        let long = axes
            .iter()
            .flatten()
            .filter(|(_, extent)| *extent != Extent::Fixed(1))
            .map(|&(label, _)| label)
            .unique()
            .collect_vec();
        let nodes = self.operands(values, common)?;
        let factor = |(node, mut axes): (NodeId, Vec<(usize, Extent)>)| {
            axes.retain(|(label, extent)| *extent != Extent::Fixed(1) || !long.contains(label));
            let (labels, shape): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let node = self.graph.reshape(node, Order::RowMajor, &shape);
            Factor { node, labels }
        };
        Ok(nodes.into_iter().zip(axes).map(factor).collect())
    }

    /// Notes the products of two, from left to right, that multiply `factors`.
    pub(crate) fn record(&mut self, factors: &[Factor], result: &[usize]) {
        let uses =
            factors.iter().zip(0..).flat_map(|(own, at)| own.labels.iter().map(move |&label| (label, at)));
        let last_use: HashMap<usize, usize> = uses.collect();
        let mut left = factors[0].labels.clone();
        for (position, Factor { labels, .. }) in factors.iter().enumerate().skip(1) {
            let is_needed = |label: &usize| result.contains(label) || last_use[label] > position;
            let kept = match position + 1 == factors.len() {
                true => result.to_vec(),
                false => left.iter().chain(labels).copied().filter(is_needed).unique().collect(),
            };
            self.graph.written.push(Classification::of([&left, labels], &kept));
            left = kept;
        }
    }

    /// Converts factors of this type to that in which their sums are taken.
    pub(crate) fn widen(&mut self, factors: &mut [Factor], element: Element) {
        for factor in factors {
            factor.node = self.graph.convert(factor.node, accumulator(element));
        }
    }

    /// Multiplies two factors and sums over the labels that `result` lacks. Loops keep the labels' order.
    pub(crate) fn contract(&mut self, factors: [&Factor; 2], result: &[usize]) -> NodeId {
        let loops = factors.iter().flat_map(|factor| &factor.labels).sorted().dedup().collect_vec();
        let map = |labels: &[usize]| {
            labels.iter().map(|label| loops.partition_point(|&other| other < label)).collect()
        };
        let maps = Contraction { operands: factors.map(|factor| map(&factor.labels)), result: map(result) };
        let node = self.graph.contract(maps, self.freedom, factors.map(|factor| factor.node));
        self.unless_empty(node)
    }

    /// A finished sum, back in the type of its operands.
    pub(crate) fn rounded(&mut self, sum: NodeId, common: Common) -> Result<Value> {
        let node = self.graph.convert(sum, common.element);
        self.value(node, common.at_least(Class::Integer).class)
    }
}
