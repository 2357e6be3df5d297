//! Proves that a value equals its transpose, in exact arithmetic.

use itertools::Itertools;
use matforge_ir::{Graph, Kind, NodeId, Op, Structure, indices};
use rustc_hash::FxHashMap;

/// Longer chains of products, and deeper expressions, are not looked into.
const MAX_FACTORS: usize = 16;
const MAX_DEPTH: usize = 64;

/// A node, and whether its last two axes are swapped.
pub type Term = (NodeId, bool);

/// The factors of a stack of matrix products that may be reordered, if a node is that.
pub fn as_product(graph: &Graph, id: NodeId) -> Option<[Term; 2]> {
    let Kind::Contract(maps, freedom) = &graph[id].kind else { return None };
    let ([batch @ .., m, n], Ok(k)) = (&maps.result[..], maps.summed().exactly_one()) else { return None };
    let factor = |[row, column]: [usize; 2]| {
        maps.operands.iter().zip(&graph[id].operands).find_map(|(map, &operand)| match &map[..] {
            [own @ .., a, b]
                if batch.ends_with(own) && [[row, column], [column, row]].contains(&[*a, *b]) =>
            {
                Some((operand, *a == column))
            }
            _ => None,
        })
    };
    freedom.reorder.then_some([factor([*m, k])?, factor([k, *n])?])
}

/// The term without the transposes that it starts with.
pub fn unwrapped(graph: &Graph, (mut id, mut is_swapped): Term) -> Term {
    while let Kind::Permute(axes) = &graph[id].kind
        && let [batch @ .., a, b] = &axes[..]
        && batch.iter().copied().eq(0..batch.len())
        && a > b
    {
        (id, is_swapped) = (graph[id].operands[0], !is_swapped);
    }
    (id, is_swapped)
}

pub struct Symmetry<'a> {
    graph: &'a Graph,
    known: FxHashMap<[Term; 2], bool>,
}

impl<'a> Symmetry<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, known: FxHashMap::default() }
    }

    pub fn holds(&mut self, id: NodeId) -> bool {
        matches!(&self.graph[id].ty.shape[..], [.., rows, columns] if rows == columns)
            && self.are_equal([(id, false), (id, true)], 0)
    }

    fn are_equal(&mut self, terms: [Term; 2], depth: usize) -> bool {
        let terms = terms.map(|term| unwrapped(self.graph, term));
        if let Some(&known) = self.known.get(&terms) {
            return known;
        }
        let holds = terms[0] == terms[1] || depth < MAX_DEPTH && self.compare(terms, depth + 1);
        self.known.insert(terms, holds);
        holds
    }

    fn compare(&mut self, terms @ [(a, _), (b, _)]: [Term; 2], depth: usize) -> bool {
        let (graph, nodes) = (self.graph, [&self.graph[a], &self.graph[b]]);
        let swapped = |(id, is_swapped): Term, axis: usize| match graph[id].ty.rank() - axis {
            1 if is_swapped => axis - 1,
            2 if is_swapped => axis + 1,
            _ => axis,
        };
        let shape = |term: Term| {
            (0..graph[term.0].ty.rank()).map(move |axis| graph[term.0].ty.shape[swapped(term, axis)])
        };
        if !shape(terms[0]).eq(shape(terms[1])) || nodes[0].ty.element != nodes[1].ty.element {
            return false;
        }
        let operand = |side: usize, position: usize| (nodes[side].operands[position], terms[side].1);
        match (&nodes[0].kind, &nodes[1].kind) {
            (Kind::Structured(Structure::Symmetric | Structure::Diagonal), _) => a == b,
            (Kind::Constant(bits), _) if a == b => {
                let size = nodes[0].ty.shape[nodes[0].ty.rank() - 1].expected();
                let is_symmetric = |matrix: &[u64]| {
                    indices(&[size, size])
                        .all(|at| matrix[at[0] * size + at[1]] == matrix[at[1] * size + at[0]])
                };
                bits.chunks((size * size).max(1)).all(is_symmetric)
            }
            (Kind::Broadcast(own), Kind::Broadcast(other)) => {
                let rank = nodes[0].ty.rank();
                let axes = |side: usize, axes: &[usize]| {
                    let extents = &graph[nodes[side].operands[0]].ty.shape;
                    let moves = |(&axis, extent): (_, &matforge_ir::Extent)| {
                        (extent.fixed() != Some(1)).then(|| swapped(terms[side], axis))
                    };
                    axes.iter().zip(extents).map(moves).collect_vec()
                };
                let is_stack =
                    own == other && own.ends_with(&[rank - 2, rank - 1]) && own.iter().all_unique();
                nodes[0].operands == nodes[1].operands && axes(0, own) == axes(1, other)
                    || is_stack && self.are_equal([operand(0, 0), operand(1, 0)], depth)
            }
            (Kind::Elementwise(op, _), Kind::Elementwise(other, _)) if op == other => {
                let count = nodes[0].operands.len();
                let commutes = matches!(op, Op::Add | Op::Mul | Op::Compare(matforge_ir::Comparison::Equal));
                (0..count).all(|own| self.are_equal([operand(0, own), operand(1, own)], depth))
                    || commutes
                        && (0..2).all(|own| self.are_equal([operand(0, own), operand(1, 1 - own)], depth))
            }
            (Kind::Contract(..), Kind::Contract(..)) => {
                let [own, other] = terms.map(|term| self.factors(term));
                own.len() > 1
                    && own.len() == other.len()
                    && own.into_iter().zip(other).all(|pair| self.are_equal(pair.into(), depth))
            }
            _ => false,
        }
    }

    /// The matrices whose product a term is, from left to right.
    fn factors(&self, term: Term) -> Vec<Term> {
        let (mut factors, mut pending) = (vec![], vec![term]);
        while let Some(next) = pending.pop() {
            let (id, is_swapped) = unwrapped(self.graph, next);
            match as_product(self.graph, id).filter(|_| factors.len() + pending.len() < MAX_FACTORS) {
                Some(both) if is_swapped => pending.extend(both.map(|(own, is_swapped)| (own, !is_swapped))),
                Some([left, right]) => pending.extend([right, left]),
                None => factors.push((id, is_swapped)),
            }
        }
        factors
    }
}
