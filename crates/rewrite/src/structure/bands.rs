//! Cuts a large product into bands, each of which leaves out what a triangle does not have.

use std::ops::Range;

use itertools::Itertools;
use matforge_ir::{Contraction, Extent, Graph, Kind, NodeId, Scalar, Structure};

/// Bands are whole multiples of this, so that they fill vectors.
const GRANULE: usize = 16;
/// More bands would save under a sixteenth, and each has to be compiled.
const MAX_BANDS: usize = 8;
/// Thinner bands lose more in packing than they save.
const MIN_BAND: usize = 64;

/// A product in bands, and the share of its terms that they keep.
pub type Banded = (NodeId, f64);

fn bands(size: usize) -> Option<Vec<Range<usize>>> {
    let count = (size / MIN_BAND).clamp(size.min(4 * GRANULE) / GRANULE, MAX_BANDS).max(1);
    let height = size.div_ceil(count).next_multiple_of(GRANULE);
    (count > 1)
        .then(|| (0..size).step_by(height.max(1)).map(|start| start..size.min(start + height)).collect())
}

/// A product with some of its loops cut down to ranges.
fn restricted(graph: &mut Graph, product: NodeId, ranges: [(usize, Range<usize>); 2]) -> NodeId {
    let node = graph[product].clone();
    let Kind::Contract(maps, freedom) = node.kind else { unreachable!("it is a product") };
    let operands = [0, 1].map(|side| {
        let cuts = maps.operands[side].iter().enumerate().cartesian_product(&ranges);
        let cuts = cuts.filter(|((_, own), (cut, _))| *own == cut);
        cuts.fold(node.operands[side], |part, ((axis, _), (_, range))| graph.part(part, axis, range.clone()))
    });
    graph.contract(maps, freedom, operands)
}

/// Each band along `across` with the range of `along` that a lower or an upper triangle has there.
fn cut(
    graph: &mut Graph,
    product: NodeId,
    [across, along]: [usize; 2],
    is_lower: bool,
) -> Option<(Vec<NodeId>, f64)> {
    let Kind::Contract(maps, _) = &graph[product].kind else { return None };
    let extents = graph.loop_extents(maps, &graph[product].operands);
    let size = extents[across].fixed().filter(|_| extents[across] == extents[along])?;
    let ranges = bands(size)?
        .into_iter()
        .map(|band| [band.clone(), if is_lower { 0..band.end } else { band.start..size }]);
    let share =
        ranges.clone().map(|[a, b]| a.len() as f64 * b.len() as f64).sum::<f64>() / (size as f64).powi(2);
    Some((ranges.map(|[a, b]| restricted(graph, product, [(across, a), (along, b)])).collect(), share))
}

/// A product of which only the lower triangle is right.
pub fn lower_half(graph: &mut Graph, product: NodeId) -> Option<Banded> {
    let Kind::Contract(Contraction { result, .. }, _) = graph[product].kind.clone() else { return None };
    let (ty, last) = (graph[product].ty.clone(), result.len() - 1);
    let (parts, share) = cut(graph, product, [result[last - 1], result[last]], true)?;
    let widened = |part: NodeId| {
        let mut rest = graph[part].ty.shape.clone();
        rest[last] = Extent::Fixed(ty.shape[last].expected() - rest[last].expected());
        let zero = graph.constant(ty.element, Scalar::Int(0));
        let zeros = graph.splat(zero, &rest);
        if rest[last] == Extent::Fixed(0) { part } else { graph.concatenate(&[part, zeros], last) }
    };
    let rows = parts.into_iter().map(widened).collect_vec();
    Some((graph.concatenate(&rows, last - 1), share))
}

/// A product whose operand on `side` has a triangle of zeros.
pub fn triangular(graph: &mut Graph, product: NodeId, side: usize, structure: Structure) -> Option<Banded> {
    let Kind::Contract(maps, _) = graph[product].kind.clone() else { return None };
    let [.., row, column] = maps.operands[side][..] else { return None };
    let (loops, is_lower) = match [row, column].map(|own| maps.result.contains(&own)) {
        [true, false] => ([row, column], structure == Structure::Lower),
        [false, true] => ([column, row], structure == Structure::Upper),
        _ => return None,
    };
    let (parts, share) = cut(graph, product, loops, is_lower)?;
    Some((graph.concatenate(&parts, maps.result.iter().position(|&own| own == loops[0])?), share))
}

/// A product whose operand on `side` is the diagonal of `matrix`, with no sum over its zeros.
pub fn diagonal(graph: &mut Graph, product: NodeId, side: usize, matrix: NodeId) -> Option<NodeId> {
    let mut node = graph[product].clone();
    let Kind::Contract(maps, freedom) = &node.kind else { return None };
    let ([.., row, column], [.., rows, columns]) = (&maps.operands[side][..], &graph[matrix].ty.shape[..])
    else {
        return None;
    };
    let (gone, kept) = if maps.result.contains(row) { (*column, *row) } else { (*row, *column) };
    if rows != columns || gone == kept || maps.result.contains(&gone) {
        return None;
    }
    let renumbered = |map: &[usize]| {
        map.iter()
            .map(|&own| if own == gone { kept } else { own })
            .map(|own| own - usize::from(own > gone))
            .collect_vec()
    };
    node.operands[side] = matrix;
    let maps = Contraction {
        operands: [0, 1].map(|own| renumbered(&maps.operands[own])),
        result: renumbered(&maps.result),
    };
    Some(graph.contract(maps, *freedom, [node.operands[0], node.operands[1]]))
}
