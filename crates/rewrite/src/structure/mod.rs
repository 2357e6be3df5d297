//! Takes structure out of a graph, and uses it on the way.

mod masks;

use matforge_ir::{Graph, Kind};

use crate::rebuild::rebuild;

/// The graph with a selection in place of each declaration of structure.
pub fn without_structure(graph: &Graph) -> Graph {
    rebuild(graph, |new, id, copies| match graph[id].kind {
        Kind::Structured(structure) => {
            Some(masks::completed(new, copies.of(graph[id].operands[0]), structure))
        }
        _ => None,
    })
}
