//! Rewrites of the graph that pay on every target. Each takes only the freedom that its nodes carry.

mod chains;
mod rebuild;
mod signs;
mod structure;
mod transposes;

use itertools::Itertools;
use matforge_ir::Graph;

use chains::Grouping;
pub use rebuild::rebuild;
pub use structure::{use_structure, without_structure};
pub use transposes::count_transposes;

/// The part of `graph` that its results need, with all its inputs.
pub fn prune(graph: &Graph) -> Graph {
    rebuild::rebuild(graph, |_, _, _| None)
}

/// The graphs worth planning for `graph`: one, or two where product chains can be grouped equally cheaply.
///
/// All have the inputs and compute the results of `graph`.
pub fn rewrite(graph: &Graph) -> Vec<Graph> {
    let simple = simplify(graph);
    let grouped = [Grouping::Left, Grouping::Right].map(|grouping| chains::order_chains(&simple, grouping));
    // Regrouping can leave new signs, and values whose best orientation has changed.
    grouped.iter().dedup().map(simplify).collect()
}

/// The rewrites that leave every product as it is grouped.
pub fn simplify(graph: &Graph) -> Graph {
    transposes::remove_transposes(&signs::fold_signs(graph))
}
