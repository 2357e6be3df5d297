//! The loop that all bottom-up rewrites share.

use matforge_ir::{Graph, Kind, NodeId};

/// Copies the live part of `graph`. `replace` gets each node and the copies of all before it, and may
/// build something else in its place.
pub fn rebuild(
    graph: &Graph,
    mut replace: impl FnMut(&mut Graph, NodeId, &Copies) -> Option<NodeId>,
) -> Graph {
    let uses = graph.use_counts();
    let mut new = graph.with_same_inputs();
    let mut copies = Copies(vec![]);
    for (id, node) in graph.nodes() {
        let copy = match node.kind {
            Kind::Input(number) => Some(new.inputs()[number]),
            _ if uses[id.index()] == 0 => None,
            _ => Some(replace(&mut new, id, &copies).unwrap_or_else(|| {
                new.add(node.kind.clone(), copies.of_all(&node.operands), node.ty.clone())
            })),
        };
        copies.0.push(copy);
    }
    new.results = copies.of_all(&graph.results);
    new
}

/// The new node for each live old one.
pub struct Copies(Vec<Option<NodeId>>);

impl Copies {
    /// The copy of a node.
    pub fn of(&self, old: NodeId) -> NodeId {
        self.0[old.index()].expect("operands of live nodes are live")
    }

    /// The copies of several.
    pub fn of_all(&self, old: &[NodeId]) -> Vec<NodeId> {
        old.iter().map(|&id| self.of(id)).collect()
    }
}
