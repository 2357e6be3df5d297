//! Values that vary over a nest of loops, and sums over some of those loops.

use itertools::Itertools;
use matforge_ir::{Contraction, Element, Freedom, Kind, NodeId, Op, Scalar};

use super::{Builder, Tensor, graph_axes, pick};
use crate::size::Size;
use crate::stop::Result;

/// A value that depends on only some loops, so that it is computed no more often than it changes.
#[derive(Clone, Debug)]
pub struct Field {
    pub tensor: Tensor,
    /// The loop that indexes each axis. None is named twice.
    pub loops: Vec<usize>,
}

impl Field {
    pub fn scalar(node: NodeId) -> Self {
        Self { tensor: Tensor::scalar(node), loops: vec![] }
    }
}

pub struct Nest {
    /// The size of each loop.
    pub sizes: Vec<Size>,
}

/// How an accumulator takes in a term. `Sub` subtracts it.
#[derive(Clone, Debug, PartialEq)]
pub struct Combiner {
    pub op: Op,
    pub is_unsigned: bool,
}

/// What an accumulator takes in at each step.
pub enum Term {
    Product([Field; 2]),
    Other(Field),
}

impl Nest {
    /// The loops that a value over `kept` has been reduced along.
    pub fn others(&self, kept: &[usize]) -> Vec<usize> {
        (0..self.sizes.len()).filter(|own| !kept.contains(own)).collect()
    }
}

impl Builder {
    /// A field over more loops, or over the same in another order.
    pub fn spread(&mut self, nest: &Nest, field: &Field, loops: &[usize]) -> Field {
        let axis = |own| loops.iter().position(|other| other == own).expect("no loop is dropped");
        let axes = field.loops.iter().map(axis).collect_vec();
        Field {
            tensor: self.broadcast(&field.tensor, &axes, &pick(&nest.sizes, loops)),
            loops: loops.to_vec(),
        }
    }

    /// Applies an elementwise operation, over the loops of all its operands.
    pub fn pointwise(
        &mut self,
        nest: &Nest,
        operands: &[Field],
        compute: impl FnOnce(&mut Self, &[NodeId]) -> Result<NodeId>,
    ) -> Result<Field> {
        let all =
            operands.iter().flat_map(|field| field.loops.iter().copied()).sorted().dedup().collect_vec();
        let widest = operands.iter().find(|field| field.loops.len() == all.len());
        let loops = widest.map_or(all, |field| field.loops.clone());
        let nodes = operands.iter().map(|field| self.spread(nest, field, &loops).tensor.node).collect_vec();
        Ok(Field { tensor: Tensor { node: compute(self, &nodes)?, shape: pick(&nest.sizes, &loops) }, loops })
    }

    /// Takes a term into `start` at each step of the loops that `start` lacks, where `mask` holds.
    pub fn accumulate(
        &mut self,
        nest: &Nest,
        start: &Field,
        Combiner { op, is_unsigned }: Combiner,
        term: Term,
        mask: Option<&Field>,
    ) -> Result<Field> {
        let element = self.element(start.tensor.node);
        let mask = mask.filter(|mask| self.constant_of(mask.tensor.node) != Some(Scalar::Int(1)));
        let reduction = if op == Op::Sub { Op::Add } else { op.clone() };
        let is_reduced = start.loops.len() < nest.sizes.len();
        let is_bitwise = matches!(op, Op::And | Op::Or | Op::Xor);
        let read =
            |builder: &mut Self, node| if is_bitwise { node } else { builder.read_as(node, is_unsigned) };
        let total = match term {
            Term::Product(factors) if reduction == Op::Add && element != Element::Bool && mask.is_none() => {
                self.contract(nest, factors, &start.loops)
            }
            term => {
                let mut term = match term {
                    Term::Product(factors) => self.pointwise(nest, &factors, |builder, nodes| {
                        Ok(builder.signless(Op::Mul, false, nodes))
                    })?,
                    Term::Other(field) => field,
                };
                term.tensor.node = read(self, term.tensor.node);
                if let Some(mask) = mask {
                    term = self.pointwise(nest, &[mask.clone(), term], |builder, nodes| {
                        let nothing =
                            builder.like(nodes[1], Scalar::identity(&reduction, builder.element(nodes[1])));
                        Ok(builder.apply(Op::Select, &[nodes[0], nodes[1], nothing]))
                    })?;
                }
                self.reduce(nest, reduction, &term, &start.loops)
            }
        };
        let (first, total) =
            (read(self, start.tensor.node), self.spread(nest, &total, &start.loops).tensor.node);
        let node = match op {
            _ if op != Op::Sub
                && self.constant_of(first) == Some(Scalar::identity(&op, self.element(first))) =>
            {
                total
            }
            Op::Add | Op::Sub | Op::Mul if element.is_float() && !self.freedom.reorder && is_reduced => {
                self.graph.elementwise(op, Freedom::CONTINUED, &[first, total])
            }
            _ => self.apply(op, &[first, total]),
        };
        Ok(Field { tensor: start.tensor.with(self.narrow(node, element)), loops: start.loops.clone() })
    }

    /// The sum of products over the loops that `kept` lacks.
    fn contract(&mut self, nest: &Nest, factors: [Field; 2], kept: &[usize]) -> Field {
        let summed = nest.others(kept);
        let factors = factors.map(|own| {
            let loops = own.loops.iter().chain(&summed).copied().unique().collect_vec();
            self.spread(nest, &own, &loops)
        });
        let used = factors.iter().flat_map(|own| own.loops.iter().copied()).sorted().dedup().collect_vec();
        let loops = kept.iter().copied().filter(|own| used.contains(own)).collect_vec();
        let sizes = pick(&nest.sizes, &used);
        let map = |loops: &[usize]| {
            graph_axes(
                &sizes,
                &loops.iter().map(|own| used.partition_point(|other| other < own)).collect_vec(),
            )
        };
        let maps =
            Contraction { operands: factors.each_ref().map(|own| map(&own.loops)), result: map(&loops) };
        let node = self.graph.contract(maps, self.freedom, factors.map(|own| own.tensor.node));
        Field { tensor: Tensor { node, shape: pick(&nest.sizes, &loops) }, loops }
    }

    fn reduce(&mut self, nest: &Nest, op: Op, term: &Field, kept: &[usize]) -> Field {
        let summed = nest.others(kept);
        if summed.is_empty() {
            return term.clone();
        }
        // The summed axes come in the order of their loops, and leave the others where they are.
        let mut next = summed.iter().copied();
        let own =
            term.loops.iter().filter_map(|own| if kept.contains(own) { Some(*own) } else { next.next() });
        let loops = own.collect_vec().into_iter().chain(next).collect_vec();
        let terms = self.spread(nest, term, &loops).tensor;
        let axes = graph_axes(&terms.shape, &loops.iter().positions(|own| !kept.contains(own)).collect_vec());
        let loops = loops.into_iter().filter(|own| kept.contains(own)).collect_vec();
        let freedom = if self.element(terms.node).is_float() { self.freedom } else { Freedom::ALL };
        let tensor = self.add(Kind::Reduce(op, axes, freedom), &[terms.node], &pick(&nest.sizes, &loops));
        Field { tensor, loops }
    }
}
