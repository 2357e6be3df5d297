//! Takes structure out of a graph, and uses it on the way: a symmetric value is computed below its diagonal
//! and mirrored, and a product skips the terms that are known to be zero.

mod bands;
mod cells;
mod masks;
mod sparse;
mod symmetry;

use matforge_ir::{Graph, Kind, NodeId, Op, Structure};
use rustc_hash::FxHashMap;

use crate::rebuild::{Copies, rebuild};
use cells::Cells;
use masks::{completed, small_size};
use symmetry::{Symmetry, unwrapped};

/// How many elementwise nodes a half is passed through.
const MAX_PASSES: usize = 32;

/// The graph with a plain selection in place of each declaration of structure.
pub fn without_structure(graph: &Graph) -> Graph {
    rebuild(graph, |new, id, copies| match graph[id].kind {
        Kind::Structured(structure) => {
            Some(completed(new, copies.of(graph[id].operands[0]), structure, false))
        }
        _ => None,
    })
}

/// A graph without declarations of structure that does less work, and a line on each saving.
///
/// A known zero times an infinity or NaN may give zero, unless the product must keep its order.
pub fn use_structure(graph: &Graph) -> (Graph, Vec<String>) {
    let mut user = User::new(graph);
    let new = rebuild(graph, |new, id, copies| user.replace(new, id, copies));
    (new, user.savings)
}

struct User<'a> {
    old: &'a Graph,
    cells: Cells<'a>,
    symmetry: Symmetry<'a>,
    /// The one node that uses each, if there is just one use and it is no result.
    sole_user: Vec<Option<NodeId>>,
    /// For some nodes, a cheaper one that agrees with it on and below the diagonal.
    halves: FxHashMap<NodeId, Half>,
    savings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Half {
    node: NodeId,
    /// It has a product that nothing else needs.
    has_product: bool,
}

impl<'a> User<'a> {
    fn new(old: &'a Graph) -> Self {
        let (uses, mut sole_user) = (old.use_counts(), vec![None; old.nodes().len()]);
        for (id, node) in old.nodes().filter(|(id, _)| uses[id.index()] > 0) {
            let private = node.operands.iter().filter(|operand| uses[operand.index()] == 1);
            private.for_each(|operand| sole_user[operand.index()] = Some(id));
        }
        let (cells, symmetry) = (Cells::new(old), Symmetry::new(old));
        Self { old, cells, symmetry, sole_user, halves: FxHashMap::default(), savings: vec![] }
    }

    fn replace(&mut self, new: &mut Graph, id: NodeId, copies: &Copies) -> Option<NodeId> {
        let node = &self.old[id];
        let (whole, half) = match &node.kind {
            Kind::Structured(structure) => {
                let own = copies.of(node.operands[0]);
                let half = self.half_of(node.operands[0], copies);
                if matches!(structure, Structure::Upper | Structure::Diagonal) {
                    return Some(completed(new, own, *structure, true));
                }
                let whole = self.complete(new, half, *structure);
                if *structure == Structure::Symmetric && !half.has_product {
                    self.halves.insert(id, half);
                }
                return Some(whole);
            }
            Kind::Contract(_, freedom) if freedom.reorder => {
                let whole = self.product(new, id, copies);
                (whole, Half { node: whole, has_product: true })
            }
            Kind::Elementwise(op, _)
                if *op != Op::Pick
                    && node.operands.iter().any(|operand| self.halves.contains_key(operand)) =>
            {
                let halves = node.operands.iter().map(|&operand| self.half_of(operand, copies));
                let has_product = halves.clone().any(|half| half.has_product);
                let half =
                    new.add(node.kind.clone(), halves.map(|half| half.node).collect(), node.ty.clone());
                let whole = new.add(node.kind.clone(), copies.of_all(&node.operands), node.ty.clone());
                (whole, Half { node: half, has_product })
            }
            _ => return None,
        };
        if node.ty.rank() < 2 || node.ty.shape[node.ty.rank() - 1].fixed().is_some_and(|side| side < 2) {
            return Some(whole);
        }
        // A factor of a longer chain must stay free to be regrouped.
        let user = self.sole_user[id.index()];
        let is_passed_on = user.is_some_and(|user| match self.old[user].kind {
            Kind::Elementwise(..) => self.is_only_half_needed(user),
            Kind::Structured(structure) => matches!(structure, Structure::Symmetric | Structure::Lower),
            _ => false,
        });
        if is_passed_on {
            let half = self.in_bands(new, half, id);
            self.halves.insert(id, half);
            return Some(whole);
        }
        let is_factor = user.is_some_and(|user| matches!(self.old[user].kind, Kind::Contract(..)));
        if is_factor && matches!(node.kind, Kind::Contract(..)) || !self.symmetry.holds(id) {
            return Some(whole);
        }
        let half = self.in_bands(new, half, id);
        Some(self.complete(new, half, Structure::Symmetric))
    }

    /// Whether an elementwise node is symmetric, or goes straight into a value that is or that has no upper half.
    fn is_only_half_needed(&mut self, mut id: NodeId) -> bool {
        for _ in 0..MAX_PASSES {
            match (&self.old[id].kind, self.sole_user[id.index()]) {
                (Kind::Structured(Structure::Symmetric | Structure::Lower), _) => return true,
                (Kind::Elementwise(..), _) if self.symmetry.holds(id) => return true,
                (Kind::Elementwise(..), Some(user)) => id = user,
                _ => break,
            }
        }
        false
    }

    fn is_product(&self, id: NodeId) -> bool {
        matches!(self.old[id].kind, Kind::Contract(..))
    }

    fn half_of(&self, id: NodeId, copies: &Copies) -> Half {
        self.halves.get(&id).copied().unwrap_or(Half { node: copies.of(id), has_product: false })
    }

    /// Cuts the half of `id` into bands, if it is a large product.
    fn in_bands(&mut self, new: &mut Graph, half: Half, id: NodeId) -> Half {
        let is_large = self.is_product(id) && small_size(&self.old[id].ty).is_none();
        let Some((node, share)) = is_large.then(|| bands::lower_half(new, half.node)).flatten() else {
            return half;
        };
        self.savings.push(format!(
            "{} computes {:.0}% of its elements, in bands",
            self.old[id].ty,
            100.0 * share
        ));
        Half { node, ..half }
    }

    fn complete(
        &mut self,
        new: &mut Graph,
        Half { mut node, has_product }: Half,
        structure: Structure,
    ) -> NodeId {
        let ty = new[node].ty.clone();
        if let Some([rows, columns]) = small_size(&ty).filter(|_| has_product) {
            let needed: usize = (1..=rows).map(|row| row.min(columns)).sum();
            self.savings.push(format!(
                "{ty} is {structure}, so {needed} of {} elements are computed",
                rows * columns
            ));
            node = completed(new, node, Structure::Lower, true);
            if structure == Structure::Lower {
                return node;
            }
        }
        completed(new, node, structure, true)
    }

    fn product(&mut self, new: &mut Graph, id: NodeId, copies: &Copies) -> NodeId {
        let (old, node) = (self.old, &self.old[id]);
        let mut operands = copies.of_all(&node.operands);
        for (operand, &factor) in operands.iter_mut().zip(&node.operands) {
            let is_in_chain = self.is_product(factor) && self.sole_user[factor.index()].is_some();
            let found = (!is_in_chain).then(|| sparse::sparse(old, new, copies, &mut self.cells, factor));
            if let Some(sparse::Sparse { node, zeros, ones }) = found.flatten() {
                *operand = node;
                self.savings.push(format!(
                    "a factor {} skips {zeros} zeros, and adds for {ones} ones",
                    old[factor].ty
                ));
            }
        }
        let product = new.add(node.kind.clone(), operands.clone(), node.ty.clone());
        let declared = |side: usize| {
            let (inner, is_swapped) = unwrapped(old, (node.operands[side], false));
            let Kind::Structured(structure) = old[inner].kind else { return None };
            let is_dense = operands[side] == copies.of(node.operands[side]);
            let structure = if is_swapped { structure.transposed() } else { structure };
            is_dense.then_some((side, structure, old[inner].operands[0]))
        };
        for (side, structure, part) in (0..2).filter_map(declared) {
            let found = match structure {
                Structure::Symmetric => None,
                Structure::Diagonal => bands::diagonal(new, product, side, copies.of(part))
                    .map(|node| (node, "only scales".to_owned())),
                _ => bands::triangular(new, product, side, structure).map(|(node, share)| {
                    (node, format!("keeps {:.0}% of its terms, in bands", 100.0 * share))
                }),
            };
            if let Some((node, effect)) = found {
                self.savings.push(format!("a {structure} factor {} {effect}", old[part].ty));
                return node;
            }
        }
        product
    }
}
