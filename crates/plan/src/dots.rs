//! Puts products of 8-bit integers and of bf16 on the machine's dot-product instructions.
//!
//! Neighbouring terms of each factor are grouped into 32-bit words. The product of those is then blocked,
//! packed and tiled like any other of 32-bit elements, with a quarter or a half of the terms.

use itertools::Itertools;
use matforge_ir::{
    Contraction, Dot, Element, Extent, Freedom, Graph, Kind, NodeId, Op, Scalar, Type, Window,
};
use matforge_loops::Machine;
use matforge_rewrite::rebuild;

/// No sum of this many products of bytes leaves 32 bits.
const MAX_EXACT_TERMS: usize = (i32::MAX / (255 * 255)) as usize;
/// The sign bit of each byte of a word.
const SIGN_BITS: i128 = 0x8080_8080;

/// The graph with [`Op::Group`] under each product that suits, if one does.
pub fn with_dot_products(graph: &Graph, machine: Machine) -> Option<Graph> {
    if machine.dots.is_empty() || !may_use_dot_products(graph) {
        return None;
    }
    let mut has_changed = false;
    let new = rebuild(graph, |new, id, copies| {
        let Kind::Contract(maps, Freedom::ALL) = &graph[id].kind else { return None };
        let operands = [0, 1].map(|side| copies.of(graph[id].operands[side]));
        let product = grouped_product(new, maps, operands, machine);
        has_changed |= product.is_some();
        product
    });
    has_changed.then_some(new)
}

/// Whether a graph has both products and narrow types.
pub fn may_use_dot_products(graph: &Graph) -> bool {
    graph.nodes().any(|(_, node)| is_narrow(node.ty.element))
        && graph.nodes().any(|(_, node)| matches!(node.kind, Kind::Contract(..)))
}

fn is_narrow(element: Element) -> bool {
    matches!(element, Element::Int(8) | Element::UInt(8) | Element::BF16)
}

/// The narrow value that a factor is widened from, and the type as which it is read.
fn narrow_source(graph: &mut Graph, id: NodeId) -> Option<(NodeId, Element)> {
    let node = graph[id].clone();
    let inner = *node.operands.first()?;
    let own = graph[inner].ty.element;
    let element = match &node.kind {
        Kind::Permute(_) | Kind::Reshape(_) | Kind::Slice(_) | Kind::Broadcast(_) => {
            let (source, element) = narrow_source(graph, inner)?;
            let ty = Type { element: graph[source].ty.element, ..node.ty };
            return Some((graph.add(node.kind, vec![source], ty), element));
        }
        Kind::Elementwise(Op::Convert, _) => own,
        // LLVM's integers have no sign of their own.
        Kind::Elementwise(Op::External(cast), _) if matches!(&*cast.name, "sext" | "fpext") => own,
        Kind::Elementwise(Op::External(cast), _) if cast.name == "zext" && own == Element::Int(8) => {
            Element::UInt(8)
        }
        _ => return None,
    };
    let widens =
        if own == Element::BF16 { node.ty.element == Element::F32 } else { node.ty.element.is_integer() };
    (is_narrow(own) && widens).then_some((inner, element))
}

/// One factor of a dot product.
#[derive(Clone)]
struct Factor {
    narrow: NodeId,
    element: Element,
    map: Vec<usize>,
}

fn grouped_product(
    graph: &mut Graph,
    maps: &Contraction,
    operands: [NodeId; 2],
    machine: Machine,
) -> Option<NodeId> {
    let (element, extents) = (graph[operands[0]].ty.element, graph.loop_extents(maps, &operands));
    // The low byte of a sum is the same whatever the signs.
    let is_bytes = element.is_integer() && element.bytes() == 1;
    let factor = |graph: &mut Graph, side: usize| {
        let (narrow, element) =
            if is_bytes { (operands[side], element) } else { narrow_source(graph, operands[side])? };
        let map = maps.operands[side].clone();
        (map.iter().all_unique() && maps.summed().all(|own| map.contains(&own))).then_some(Factor {
            narrow,
            element,
            map,
        })
    };
    let mut factors = [factor(graph, 0)?, factor(graph, 1)?];
    let depth_loop = maps.summed().max_by_key(|&own| extents[own].fixed())?;
    let terms = maps.summed().try_fold(1, |terms: usize, own| terms.checked_mul(extents[own].fixed()?));
    let size =
        |factor: &Factor| factor.map.iter().map(|&own| extents[own].expected() as f64).product::<f64>();

    // A factor with the wrong sign is changed, and the other is summed to make up for it. So the larger changes.
    let choices = machine.dots.iter().cartesian_product([[0, 1], [1, 0]]).filter_map(|(&dot, order)| {
        let own = order.map(|side| &factors[side]);
        let is_float = own.map(|factor| factor.element.is_float());
        let wrong = (0..2)
            .filter(|&side| !is_bytes && own[side].element != dot.factors()[side])
            .at_most_one()
            .ok()?;
        let cost = wrong.map_or(0.0, |side| size(own[1 - side]));
        (is_float == [dot == Dot::BF16; 2]).then_some((cost, dot, order, wrong))
    });
    let (_, dot, order, wrong) = choices.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let depth = extents[depth_loop].fixed().filter(|&depth| depth >= 2 * dot.terms())?;
    if element.bytes() > 4 && terms.is_none_or(|terms| terms > MAX_EXACT_TERMS) {
        return None;
    }
    factors = order.map(|side| factors[side].clone());

    let axis = |map: &[usize]| map.iter().take_while(|&&own| own != depth_loop).count();
    let words = depth / dot.terms();
    let mut groups = factors.clone().map(|factor| group(graph, dot, factor.narrow, axis(&factor.map), words));
    let own_maps = Contraction { operands: factors.map(|factor| factor.map), result: maps.result.clone() };
    let mut sum = match wrong {
        None => graph.contract(own_maps, Freedom::ALL, groups),
        Some(side) => {
            let signs = graph.constant(dot.sum(), Scalar::Int(SIGN_BITS));
            let all = graph.splat(signs, &graph[groups[side]].ty.shape.clone());
            groups[side] = graph.elementwise(Op::Xor, Freedom::ALL, &[groups[side], all]);
            let product = graph.contract(own_maps.clone(), Freedom::ALL, groups);
            let excess = excess(graph, &own_maps, side, signs, groups[1 - side], &graph[product].ty.clone());
            graph.elementwise(Op::Sub, Freedom::ALL, &[product, excess])
        }
    };
    sum = graph.convert(sum, element);
    if depth > words * dot.terms() {
        let left = words * dot.terms()..depth;
        let rest =
            [0, 1].map(|side| rest_of(graph, operands[side], axis(&maps.operands[side]), left.clone()));
        let rest = graph.contract(maps.clone(), Freedom::ALL, rest);
        sum = graph.elementwise(Op::Add, Freedom::ALL, &[rest, sum]);
    }
    Some(sum)
}

/// Part of a factor, of which only that part is widened.
fn rest_of(graph: &mut Graph, wide: NodeId, axis: usize, range: std::ops::Range<usize>) -> NodeId {
    let node = graph[wide].clone();
    let (Kind::Elementwise(..), &[narrow]) = (&node.kind, &node.operands[..]) else {
        return graph.part(wide, axis, range);
    };
    let part = graph.part(narrow, axis, range);
    graph.add(node.kind, vec![part], Type { element: node.ty.element, ..graph[part].ty.clone() })
}

/// The first `words` groups of neighbours along an axis.
fn group(graph: &mut Graph, dot: Dot, narrow: NodeId, axis: usize, words: usize) -> NodeId {
    let mut ty = graph[narrow].ty.clone();
    ty.shape[axis] = Extent::Fixed(words);
    let piece = |start| {
        let mut windows = vec![Window::WHOLE; ty.rank()];
        windows[axis] = Window { start, step: dot.terms() as isize };
        graph.add(Kind::Slice(windows), vec![narrow], ty.clone())
    };
    let pieces = (0..dot.terms()).map(piece).collect();
    graph.add(Kind::Elementwise(Op::Group(dot), Freedom::ALL), pieces, Type { element: dot.sum(), ..ty })
}

/// What turning the sign bits on `side` has added to a product of type `ty`: those bits times the other factor.
fn excess(
    graph: &mut Graph,
    maps: &Contraction,
    side: usize,
    signs: NodeId,
    other: NodeId,
    ty: &Type,
) -> NodeId {
    let (map, shape) = (&maps.operands[1 - side], graph[other].ty.shape.clone());
    let in_result = |axis: usize| maps.result.iter().position(|&own| own == map[axis]);
    let (kept, summed): (Vec<_>, Vec<_>) = (0..map.len()).partition(|&axis| in_result(axis).is_some());
    let signs = graph.splat(signs, &summed.iter().map(|&axis| shape[axis]).collect_vec());
    let (mut operands, mut own_maps) = ([signs, other], [summed, (0..map.len()).collect()]);
    operands.rotate_left(side);
    own_maps.rotate_left(side);
    let targets = kept.iter().copied().filter_map(in_result).collect();
    let sums = graph.contract(Contraction { operands: own_maps, result: kept }, Freedom::ALL, operands);
    graph.add(Kind::Broadcast(targets), vec![sums], ty.clone())
}
