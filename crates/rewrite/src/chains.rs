//! Regroups chains of products, and moves their scalar factors to the smallest value in the chain.
//!
//! A chain is a tree of unshared contractions and scalings that all allow reordering. It is flattened to
//! factors with labelled axes, as in an einsum, and the cheapest tree is found by a search over subsets.

use itertools::Itertools;
use matforge_ir::{Contraction, Extent, Freedom, Graph, Kind, NodeId, Op};

use crate::rebuild::{Copies, rebuild};

/// The search visits 3^n splits, so longer chains are regrouped in pieces.
const MAX_FACTORS: usize = 8;
/// Labels are bits of one word.
const MAX_LABELS: usize = 128;

/// Which of two equally cheap groupings to take.
#[derive(Clone, Copy)]
pub enum Grouping {
    /// `(A B) C`
    Left,
    /// `A (B C)`
    Right,
}

/// Rebuilds every chain in its cheapest order.
pub fn order_chains(graph: &Graph, grouping: Grouping) -> Graph {
    let uses = graph.use_counts();
    let mut chains: Vec<Option<Chain>> = graph.nodes().map(|_| None).collect();
    let mut is_absorbed = vec![false; chains.len()];
    for (id, _) in graph.nodes().rev() {
        if uses[id.index()] > 0 && !is_absorbed[id.index()] {
            let chain = Chain::ending_at(graph, &uses, id);
            if chain.factors.len() > 1 {
                chain.links.iter().for_each(|link| is_absorbed[link.index()] = true);
                chains[id.index()] = Some(chain).filter(|chain| chain.links.len() > 1);
            }
        }
    }
    rebuild(graph, |new, id, copies| Some(chains[id.index()].as_ref()?.build(new, copies, grouping)))
}

type Labels = u128;
/// A set of factors, one bit each.
type Subset = usize;

struct Chain {
    factors: Vec<(NodeId, Vec<usize>)>,
    scalars: Vec<NodeId>,
    /// The extent of each label. The result has the first `rank`.
    extents: Vec<Extent>,
    rank: usize,
    /// The nodes that the chain replaces.
    links: Vec<NodeId>,
    products: usize,
    freedom: Freedom,
}

impl Chain {
    fn ending_at(graph: &Graph, uses: &[usize], root: NodeId) -> Self {
        let ty = &graph[root].ty;
        let mut chain = Self {
            factors: vec![],
            scalars: vec![],
            extents: ty.shape.clone(),
            rank: ty.rank(),
            links: vec![],
            products: 0,
            freedom: Freedom::ALL,
        };
        chain.flatten(graph, uses, root, (0..ty.rank()).collect());
        chain
    }

    fn flatten(&mut self, graph: &Graph, uses: &[usize], id: NodeId, labels: Vec<usize>) {
        let node = &graph[id];
        let is_private = self.links.is_empty() || uses[id.index()] == 1;
        let scalar_side = node.operands.iter().position(|&operand| graph.splat_of(operand).is_some());
        match (&node.kind, scalar_side) {
            (Kind::Elementwise(Op::Mul, freedom), Some(side)) if is_private && freedom.reorder => {
                self.link(id, *freedom);
                self.scalars.extend(graph.splat_of(node.operands[side]));
                self.flatten(graph, uses, node.operands[1 - side], labels);
            }
            (Kind::Contract(maps, freedom), _)
                if is_private
                    && freedom.reorder
                    && self.products + 1 < MAX_FACTORS
                    && self.extents.len() + maps.loops() <= MAX_LABELS =>
            {
                self.link(id, *freedom);
                self.products += 1;
                let mut label_of_loop = vec![];
                for (index, extent) in graph.loop_extents(maps, &node.operands).into_iter().enumerate() {
                    label_of_loop.push(match maps.result.iter().position(|&kept| kept == index) {
                        Some(axis) => labels[axis],
                        None => {
                            self.extents.push(extent);
                            self.extents.len() - 1
                        }
                    });
                }
                for (map, &operand) in maps.operands.iter().zip(&node.operands) {
                    self.flatten(
                        graph,
                        uses,
                        operand,
                        map.iter().map(|&index| label_of_loop[index]).collect(),
                    );
                }
            }
            _ => self.factors.push((id, labels)),
        }
    }

    fn link(&mut self, id: NodeId, freedom: Freedom) {
        self.links.push(id);
        self.freedom = self.freedom & freedom;
    }

    fn everything(&self) -> Subset {
        (1 << self.factors.len()) - 1
    }

    fn labels_in(&self, subset: Subset) -> Labels {
        let members = self.factors.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
        members.flat_map(|(_, (_, labels))| labels).fold(0, |set, label| set | 1 << label)
    }

    /// The axes of the product of `subset`: those that the result or another factor still needs.
    fn kept_labels(&self, subset: Subset) -> Labels {
        let needed = self.labels_in(self.everything() ^ subset) | ((1 << self.rank) - 1);
        self.labels_in(subset) & if subset.is_power_of_two() { Labels::MAX } else { needed }
    }

    fn size(&self, labels: Labels) -> f64 {
        let extents = self.extents.iter().enumerate().filter(|(label, _)| labels >> label & 1 == 1);
        extents.map(|(_, extent)| extent.expected() as f64).product()
    }

    /// For each subset, the left operand of its last product in the cheapest tree.
    fn best_splits(&self, grouping: Grouping) -> Vec<Subset> {
        let kept = (0..=self.everything()).map(|subset| self.kept_labels(subset)).collect_vec();
        let mut costs = vec![0.0; kept.len()];
        let mut splits = vec![0; kept.len()];
        for subset in (1..kept.len()).filter(|subset| !subset.is_power_of_two()) {
            let first = 1 << subset.trailing_zeros();
            let cost = |left: Subset| {
                let right = subset ^ left;
                costs[left] + costs[right] + self.size(kept[left] | kept[right]) + self.size(kept[subset])
            };
            let lefts = (first..subset).filter(|left| left & first != 0 && left & !subset == 0);
            let by_cost = |a: &Subset, b: &Subset| cost(*a).total_cmp(&cost(*b));
            let left = match grouping {
                Grouping::Left => lefts.rev().min_by(by_cost),
                Grouping::Right => lefts.min_by(by_cost),
            };
            splits[subset] = left.expect("two factors can be split");
            costs[subset] = cost(splits[subset]);
        }
        splits
    }

    fn build(&self, graph: &mut Graph, copies: &Copies, grouping: Grouping) -> NodeId {
        let splits = self.best_splits(grouping);
        let mut tree = vec![self.everything()];
        let mut next = 0;
        while let Some(&subset) = tree.get(next) {
            if !subset.is_power_of_two() {
                tree.extend([splits[subset], subset ^ splits[subset]]);
            }
            next += 1;
        }
        // Scaling a product happens in registers. Scaling a factor takes a pass of its own, and would keep
        // a narrow one from the instructions that multiply and widen.
        let cost_of_scaling = |subset: &Subset| {
            let first = copies.of(self.factors[subset.trailing_zeros() as usize].0);
            self.size(self.kept_labels(*subset))
                * match subset.is_power_of_two() {
                    true if graph.is_widening(first) => f64::INFINITY,
                    true => 5.0,
                    false => 1.0,
                }
        };
        let scaled = tree.iter().copied().min_by(|a, b| cost_of_scaling(a).total_cmp(&cost_of_scaling(b)));
        let mut values: Vec<Option<(NodeId, Vec<usize>)>> = vec![None; splits.len()];
        for &subset in tree.iter().rev() {
            let (mut value, labels) = if subset.is_power_of_two() {
                let (factor, labels) = &self.factors[subset.trailing_zeros() as usize];
                (copies.of(*factor), labels.clone())
            } else {
                let parts = [splits[subset], subset ^ splits[subset]];
                self.multiply(graph, subset, parts.map(|part| values[part].take().expect("built already")))
            };
            if Some(subset) == scaled {
                value = self.scale(graph, copies, value);
            }
            values[subset] = Some((value, labels));
        }
        values[self.everything()].take().expect("the root is built last").0
    }

    fn multiply(
        &self,
        graph: &mut Graph,
        subset: Subset,
        parts: [(NodeId, Vec<usize>); 2],
    ) -> (NodeId, Vec<usize>) {
        let loops = parts.iter().flat_map(|(_, labels)| labels).copied().unique().collect_vec();
        let mut kept =
            loops.iter().copied().filter(|label| self.kept_labels(subset) >> label & 1 == 1).collect_vec();
        if subset == self.everything() {
            kept.sort_unstable();
        }
        let map = |labels: &[usize]| {
            labels.iter().filter_map(|label| loops.iter().position(|l| l == label)).collect()
        };
        let maps = Contraction { operands: [map(&parts[0].1), map(&parts[1].1)], result: map(&kept) };
        (graph.contract(maps, self.freedom, [parts[0].0, parts[1].0]), kept)
    }

    fn scale(&self, graph: &mut Graph, copies: &Copies, value: NodeId) -> NodeId {
        let scalars = copies.of_all(&self.scalars).into_iter();
        let Some(scalar) = scalars.reduce(|a, b| graph.elementwise(Op::Mul, self.freedom, &[a, b])) else {
            return value;
        };
        let splat = graph.splat(scalar, &graph[value].ty.shape.clone());
        graph.elementwise(Op::Mul, self.freedom, &[splat, value])
    }
}
