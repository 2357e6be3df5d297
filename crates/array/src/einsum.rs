//! `einsum`, as products of two factors from left to right. A later pass reorders them by cost.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use matforge_ir::{Extent, Kind, NodeId, Op};

use crate::products::Factor;
use crate::{Builder, Problem, Result, Value, limits};

/// What names an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Index {
    /// One of the axes that `...` stands for, counted from -1 for the last.
    Broadcast(isize),
    Letter(char),
}

/// The subscripts of one operand or of the result.
struct Term {
    letters: Vec<char>,
    /// The number of letters before the `...`.
    ellipsis: Option<usize>,
}

impl Term {
    fn parse(text: &str) -> Result<Self> {
        let (before, after) =
            text.split_once("...").map_or((text, None), |(before, after)| (before, Some(after)));
        let letters = |text: &str| text.chars().filter(|&letter| letter != ' ').collect_vec();
        let ellipsis = after.map(|_| letters(before).len());
        let letters = [letters(before), letters(after.unwrap_or_default())].concat();
        match letters.iter().find(|letter| !letter.is_ascii_alphabetic()) {
            Some(&other) => Err(Problem::Subscripts(other).into()),
            None => Ok(Self { letters, ellipsis }),
        }
    }

    /// The index of each axis, if `...` can stand for this many.
    fn indices(&self, unnamed: usize) -> Option<Vec<Index>> {
        let place = self.ellipsis.or((unnamed == 0).then_some(0))?;
        let mut indices = self.letters.iter().map(|&letter| Index::Letter(letter)).collect_vec();
        indices.splice(place..place, (-(unnamed as isize)..0).map(Index::Broadcast));
        Some(indices)
    }
}

impl Builder {
    /// `einsum(subscripts, *operands)`.
    pub fn einsum(&mut self, subscripts: &str, operands: &[Value]) -> Result<Value> {
        if operands.len() > limits::NODES {
            return Err(Problem::TooManyNodes.into());
        }
        self.steps += subscripts.len();
        let (inputs, output) =
            subscripts.split_once("->").map_or((subscripts, None), |(inputs, output)| (inputs, Some(output)));
        let indices = self.operand_indices(inputs, operands)?;
        self.check_index_sizes(&indices, operands)?;
        let result = result_indices(output, &indices)?;

        let order = indices.iter().flatten().unique().zip(0..).collect::<HashMap<_, usize>>();
        let labels = |indices: &Vec<Index>| indices.iter().map(|index| order[index]).collect_vec();
        let result = labels(&result);
        let common = self.common(operands)?;
        let factors = self.factors(operands, indices.iter().map(labels).collect(), common)?;
        self.record(&factors, &result);
        let mut factors =
            factors.iter().map(|factor| self.diagonal(factor.node, &factor.labels)).collect_vec();
        if factors.len() > 1 || factors[0].labels.len() > result.len() {
            self.widen(&mut factors, common.element);
        }
        if self.freedom.reorder {
            self.steps += factors.len().pow(2) / 16;
            connect(&mut factors);
        }
        let node = self.multiply(factors, &result)?;
        self.rounded(node, common)
    }

    fn operand_indices(&self, text: &str, operands: &[Value]) -> Result<Vec<Vec<Index>>> {
        let terms: Vec<Term> = text.split(',').map(Term::parse).try_collect()?;
        if terms.len() != operands.len() {
            return Err(Problem::OperandCount { described: terms.len(), given: operands.len() }.into());
        }
        let indices = |(position, term): (usize, Term)| {
            let unnamed = self.shape(operands[position]).len().checked_sub(term.letters.len());
            let problem = Problem::SubscriptRank(term.letters.len());
            unnamed
                .and_then(|unnamed| term.indices(unnamed))
                .ok_or_else(|| self.blame_among(problem, operands, [(position, None)]))
        };
        terms.into_iter().enumerate().map(indices).collect()
    }

    /// A size of 1 broadcasts against another operand, but not along a diagonal.
    fn check_index_sizes(&self, indices: &[Vec<Index>], operands: &[Value]) -> Result<()> {
        let mut everywhere = HashMap::new();
        for (position, (indices, &operand)) in indices.iter().zip(operands).enumerate() {
            let mut here = HashMap::new();
            for (axis, (&index, extent)) in indices.iter().zip(self.shape(operand)).enumerate() {
                let own = (extent, (position, Some(axis)));
                let mut first = *here.entry(index).or_insert(own);
                if first.0 == extent && extent != Extent::Fixed(1) {
                    first = *everywhere.entry(index).or_insert(own);
                }
                if first.0 != extent {
                    let problem = if let Index::Letter(letter) = index {
                        Problem::IndexSizes(letter)
                    } else {
                        Problem::Broadcast
                    };
                    return Err(self.blame_among(problem, operands, [first.1, own.1]));
                }
            }
        }
        Ok(())
    }

    /// The elements at which the axes that share a label have the same position.
    pub(crate) fn diagonal(&mut self, mut node: NodeId, labels: &[usize]) -> Factor {
        let axes = labels.iter().copied().zip(self.graph[node].ty.shape.clone());
        let (distinct, shape): (Vec<_>, Vec<_>) = axes.unique_by(|&(label, _)| label).unzip();
        if distinct.len() < labels.len() {
            node = self.derive(Kind::Broadcast(places(labels, &distinct)), node, shape);
        }
        Factor { node, labels: distinct }
    }

    /// Sums over each label as soon as neither a later factor nor the result has it.
    fn multiply(&mut self, factors: Vec<Factor>, result: &[usize]) -> Result<NodeId> {
        let mut uses = factors.iter().flat_map(|factor| &factor.labels).chain(result).copied().counts();
        let last = factors.len() - 1;
        let factors = factors.into_iter().map(|Factor { node, mut labels }| {
            let lone = labels.iter().positions(|label| uses[label] == 1).collect_vec();
            labels.retain(|label| uses[label] > 1);
            Factor { node: self.combine(Op::Add, node, &lone), labels }
        });
        let mut product: Option<Factor> = None;
        for (position, factor) in factors.collect_vec().into_iter().enumerate() {
            uses.iter_mut().for_each(|(label, count)| *count -= usize::from(factor.labels.contains(label)));
            product = Some(match product {
                None => factor,
                Some(left) => {
                    let needed =
                        left.labels.iter().chain(&factor.labels).copied().filter(|label| uses[label] > 0);
                    let labels =
                        if position == last { result.to_vec() } else { needed.sorted().dedup().collect() };
                    let node = self.contract([&left, &factor], &labels);
                    limits::check(&self.graph[node].ty.shape)?;
                    Factor { node, labels }
                }
            });
        }
        let Factor { node, labels } = product.expect("subscripts describe at least one operand");
        Ok(self.graph.permute(node, &places(result, &labels)))
    }
}

/// Delays each factor until it shares a label with one before it. From left to right, `ai,bj,ck,ijk->abc`
/// would start with an outer product that may be beyond the limit on elements.
fn connect(factors: &mut [Factor]) {
    let mut seen = HashSet::new();
    for placed in 0..factors.len() {
        let is_connected = |factor: &Factor| factor.labels.iter().any(|label| seen.contains(label));
        let next = factors[placed..].iter().position(is_connected).unwrap_or(0);
        factors[placed..=placed + next].rotate_right(1);
        seen.extend(factors[placed].labels.iter().copied());
    }
}

/// Where each of `labels` is in `among`.
fn places(labels: &[usize], among: &[usize]) -> Vec<usize> {
    labels.iter().filter_map(|label| among.iter().position(|other| other == label)).collect()
}

/// Without `text`, the result has the broadcast axes, then the letters that appear once, in ASCII order.
fn result_indices(text: Option<&str>, operands: &[Vec<Index>]) -> Result<Vec<Index>> {
    let uses = operands.iter().flatten().copied().counts();
    let is_broadcast = |index: &Index| matches!(index, Index::Broadcast(_));
    let Some(text) = text else {
        return Ok(uses
            .keys()
            .copied()
            .filter(|index| is_broadcast(index) || uses[index] == 1)
            .sorted()
            .collect());
    };
    let term = Term::parse(text)?;
    if let Some(&letter) = term.letters.iter().find(|&&letter| !uses.contains_key(&Index::Letter(letter))) {
        return Err(Problem::UnknownIndex(letter).into());
    } else if let Some(&letter) = term.letters.iter().duplicates().next() {
        return Err(Problem::RepeatedIndex(letter).into());
    }
    Ok(term.indices(uses.into_keys().filter(is_broadcast).count()).ok_or(Problem::MissingEllipsis)?)
}
