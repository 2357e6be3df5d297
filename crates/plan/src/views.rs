//! Nodes that only re-index their operand.

use itertools::Itertools;
use matforge_ir::{Extent, Graph, Kind, NodeId, Op};
use matforge_loops::Index;

/// Whether a node is its operand under other indices.
pub fn is_view(graph: &Graph, id: NodeId) -> bool {
    matches!(graph[id].kind, Kind::Extract(_))
        || look_through(graph, id, &Index::identity(graph[id].ty.rank())).is_some()
}

/// The element of a view's operand that `index` picks from the view. `None` if the node is no view,
/// or starts at a run-time position.
pub fn look_through(graph: &Graph, id: NodeId, index: &[Index]) -> Option<Vec<Index>> {
    let node = &graph[id];
    let source = &graph[*node.operands.first()?].ty.shape;
    let is_unit = |extent: &Extent| *extent == Extent::Fixed(1);
    Some(match &node.kind {
        Kind::Permute(axes) => {
            axes.iter().zip(index).sorted_by_key(|(axis, _)| **axis).map(|(_, &own)| own).collect()
        }
        Kind::Broadcast(axes) => axes
            .iter()
            .zip(source)
            .map(|(&axis, extent)| if is_unit(extent) { Index::FIRST } else { index[axis] })
            .collect(),
        Kind::Slice(windows) => {
            windows.iter().zip(index).map(|(window, own)| own.within(window.start, window.step)).collect()
        }
        // A reshape that only adds and drops axes of size 1 suits any layout.
        Kind::Reshape(_) => {
            let mut kept = node.ty.shape.iter().zip(index).filter(|(extent, _)| !is_unit(extent));
            let mut next = |extent: &Extent| match is_unit(extent) {
                true => Some(Index::FIRST),
                false => kept.next().filter(|(own, _)| *own == extent).map(|(_, &own)| own),
            };
            source.iter().map(&mut next).collect::<Option<_>>()?
        }
        _ => return None,
    })
}

/// The two axes in which a node is symmetric, if it is a pick between a value and its mirror image.
pub fn mirrored_axes(graph: &Graph, id: NodeId) -> Option<[usize; 2]> {
    let (Kind::Elementwise(Op::Pick, _), &[_, a, b]) = (&graph[id].kind, &graph[id].operands[..]) else {
        return None;
    };
    [[a, b], [b, a]].into_iter().find_map(|[value, image]| match &graph[image].kind {
        Kind::Permute(axes) if graph[image].operands[0] == value => {
            (0..axes.len()).filter(|&axis| axes[axis] != axis).collect_array()
        }
        _ => None,
    })
}
