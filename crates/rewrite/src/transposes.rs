//! Removes as many transposes as possible, without computing anything twice.
//!
//! A product absorbs any permutation of its operands or result, and a broadcast any of its result. An
//! elementwise operation can run in any orientation. So each tree of unshared nodes is given the
//! orientations that leave the fewest transposes, by dynamic programming. Cancelling, sinking and lifting
//! are all outcomes of that one choice.

use itertools::Itertools;
use matforge_ir::{Contraction, Graph, Kind, NodeId, Type};
use rustc_hash::FxHashMap;

/// A value `v` in orientation `axes` is `permute(v, axes)`.
type Orientation = Vec<usize>;

/// The transposes of anything but a splat that the results need.
pub fn count_transposes(graph: &Graph) -> usize {
    let uses = graph.use_counts();
    let counts = |id: NodeId| {
        let is_transpose = matches!(graph[id].kind, Kind::Permute(_));
        is_transpose && uses[id.index()] > 0 && graph.splat_of(graph[id].operands[0]).is_none()
    };
    graph.nodes().filter(|&(id, _)| counts(id)).count()
}

/// An equal graph with no more transposes and no other new work.
pub fn remove_transposes(graph: &Graph) -> Graph {
    // A shared value is turned without regard to its users, so leaving them all as written is tried too.
    let (turned, as_written) = (orient(graph, true), orient(graph, false));
    if count_transposes(&turned) <= count_transposes(&as_written) { turned } else { as_written }
}

fn orient(graph: &Graph, turns_shared: bool) -> Graph {
    let mut orienter = Orienter {
        turns_shared,
        old: graph,
        new: graph.with_same_inputs(),
        uses: graph.use_counts(),
        candidates: FxHashMap::default(),
        costs: FxHashMap::default(),
        built: FxHashMap::default(),
    };
    let results = graph.results.iter().map(|&id| orienter.build(id, &orienter.upright(id))).collect();
    orienter.new.results = results;
    orienter.new
}

struct Orienter<'a> {
    turns_shared: bool,
    old: &'a Graph,
    new: Graph,
    uses: Vec<usize>,
    candidates: FxHashMap<NodeId, Vec<Orientation>>,
    costs: FxHashMap<(NodeId, Orientation), usize>,
    built: FxHashMap<(NodeId, Orientation), NodeId>,
}

impl Orienter<'_> {
    fn upright(&self, id: NodeId) -> Orientation {
        (0..self.old[id].ty.rank()).collect()
    }

    /// Whether all users must take the node in one orientation. A broadcast costs nothing to repeat.
    fn is_shared(&self, id: NodeId) -> bool {
        self.uses[id.index()] > 1 && !matches!(self.old[id].kind, Kind::Broadcast(_))
    }

    /// The orientations in which something below the node needs no transpose, the upright one first.
    fn candidates(&mut self, id: NodeId) -> Vec<Orientation> {
        if let Some(known) = self.candidates.get(&id) {
            return known.clone();
        }
        let node = &self.old[id];
        let mut found = vec![self.upright(id)];
        if matches!(node.kind, Kind::Elementwise(..) | Kind::Permute(_)) {
            for &operand in &node.operands {
                let below = if self.is_shared(operand) {
                    vec![self.cheapest(operand)]
                } else {
                    self.candidates(operand)
                };
                found.extend(below.into_iter().map(|wanted| match &node.kind {
                    Kind::Permute(axes) => compose(&invert(axes), &wanted),
                    _ => wanted,
                }));
            }
        }
        self.candidates.entry(id).or_insert(found.into_iter().unique().collect()).clone()
    }

    /// The best orientation for a user that takes any.
    fn cheapest(&mut self, id: NodeId) -> Orientation {
        if self.is_shared(id) && !self.turns_shared {
            return self.upright(id);
        }
        let candidates = self.candidates(id);
        candidates.into_iter().min_by_key(|axes| self.cost_of_computing(id, axes)).expect("one is upright")
    }

    /// The orientation in which to compute a node that its user wants as `wanted`, and what that costs.
    fn choose(&mut self, id: NodeId, wanted: &Orientation) -> (Orientation, usize) {
        let cheapest = self.cheapest(id);
        let transposed = usize::from(cheapest != *wanted);
        if self.is_shared(id) {
            return (cheapest, transposed);
        }
        let (direct, turned) =
            (self.cost_of_computing(id, wanted), self.cost_of_computing(id, &cheapest) + 1);
        if direct < turned { (wanted.clone(), direct) } else { (cheapest, turned) }
    }

    /// The transposes needed below the node for it to come out in this orientation.
    fn cost_of_computing(&mut self, id: NodeId, axes: &Orientation) -> usize {
        if let Some(&cost) = self.costs.get(&(id, axes.clone())) {
            return cost;
        }
        let node = &self.old[id];
        let cost = match &node.kind {
            Kind::Contract(..) | Kind::Broadcast(_) => 0,

            Kind::Permute(inner) => self.choose(node.operands[0], &compose(inner, axes)).1,
            Kind::Elementwise(..) => node.operands.iter().map(|&operand| self.choose(operand, axes).1).sum(),
            _ => usize::from(!axes.is_sorted()),
        };
        self.costs.insert((id, axes.clone()), cost);
        cost
    }

    fn build(&mut self, id: NodeId, wanted: &Orientation) -> NodeId {
        let (axes, _) = self.choose(id, wanted);
        let value = self.compute(id, &axes);
        self.permute(value, &compose(&invert(&axes), wanted))
    }

    fn permute(&mut self, value: NodeId, axes: &Orientation) -> NodeId {
        match self.new[value].kind.clone() {
            Kind::Permute(inner) => self.new.permute(self.new[value].operands[0], &compose(&inner, axes)),
            _ => self.new.permute(value, axes),
        }
    }

    fn compute(&mut self, id: NodeId, axes: &Orientation) -> NodeId {
        if let Some(&value) = self.built.get(&(id, axes.clone())) {
            return value;
        }
        let node = &self.old[id];
        let ty =
            Type { element: node.ty.element, shape: axes.iter().map(|&axis| node.ty.shape[axis]).collect() };
        let value = match &node.kind {
            Kind::Input(number) => self.new.permute(self.new.inputs()[*number], axes),
            Kind::Reshape(order) => {
                let source = node.operands[0];
                let value = match self.old.splat_of(source) {
                    Some(scalar) => {
                        let scalar = self.build(scalar, &vec![]);
                        self.new.splat(scalar, &node.ty.shape)
                    }
                    None => {
                        let source = self.build(source, &self.upright(source));
                        self.new.reshape(source, *order, &node.ty.shape)
                    }
                };
                self.new.permute(value, axes)
            }
            Kind::Permute(inner) => self.build(node.operands[0], &compose(inner, axes)),
            Kind::Elementwise(..) => {
                let operands = node.operands.iter().map(|&operand| self.build(operand, axes)).collect();
                self.new.add(node.kind.clone(), operands, ty)
            }
            Kind::Broadcast(targets) => {
                let (source, targets) = self.absorb(node.operands[0], targets);
                self.new.add(Kind::Broadcast(compose(&invert(axes), &targets)), vec![source], ty)
            }
            Kind::Contract(maps, freedom) => {
                let [(a, a_map), (b, b_map)] =
                    [0, 1].map(|side| self.absorb(node.operands[side], &maps.operands[side]));
                let maps = Contraction { operands: [a_map, b_map], result: compose(&maps.result, axes) };
                self.new.contract(maps, *freedom, [a, b])
            }
            _ => {
                let operands = node
                    .operands
                    .iter()
                    .map(|&operand| self.build(operand, &self.upright(operand)))
                    .collect();
                let value = self.new.add(node.kind.clone(), operands, node.ty.clone());
                self.new.permute(value, axes)
            }
        };
        self.built.insert((id, axes.clone()), value);
        value
    }

    /// Builds an operand in its best orientation, and adapts the map that indexes it.
    fn absorb(&mut self, id: NodeId, map: &[usize]) -> (NodeId, Vec<usize>) {
        let axes = self.cheapest(id);
        (self.compute(id, &axes), compose(map, &axes))
    }
}

/// `outer` indexed by `inner`: permuting by `outer` and then by `inner`.
fn compose(outer: &[usize], inner: &[usize]) -> Vec<usize> {
    inner.iter().map(|&axis| outer[axis]).collect()
}

fn invert(axes: &[usize]) -> Vec<usize> {
    (0..axes.len()).sorted_by_key(|&position| axes[position]).collect()
}
