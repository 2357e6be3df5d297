//! `@`, `dot` and `outer`.

use std::collections::HashMap;

use itertools::Itertools;
use matforge_ir::{Classification, Contraction, Element, Extent, NodeId, Order};

use crate::value::Class;
use crate::weak::Common;
use crate::{Binary, Builder, Problem, Result, Value};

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

    fn check_inner_sizes(&self, values: [Value; 2]) -> Result<()> {
        let [left, right] = values.map(|value| self.shape(value));
        let axes = [left.len() - 1, right.len().saturating_sub(2)];
        if left[axes[0]] == right[axes[1]] {
            return Ok(());
        }
        Err(self.blame_among(Problem::InnerSizes, &values, axes.map(Some).into_iter().enumerate()))
    }

    /// Sums over the label `summed`. The result has the other labels, in ascending order.
    fn product(&mut self, values: [Value; 2], labels: [Vec<usize>; 2], summed: usize) -> Result<Value> {
        let result =
            labels.iter().flatten().copied().filter(|&label| label != summed).sorted().dedup().collect_vec();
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
