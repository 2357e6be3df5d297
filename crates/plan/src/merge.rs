//! Treats neighbouring axes as one longer axis where no array of a stage has a gap between them.
//!
//! The faster axis takes the product of the two extents, and so runs on into the slower, whose extent becomes 1.

use itertools::{Itertools, iproduct};
use matforge_ir::Extent;
use matforge_loops::{Buffer, Cut, Expr, Index, Layout, Read, Stage};

/// Two merged axes: the faster, and the slower.
pub type Pair = (usize, usize);

/// The extents of a stage with its axes merged, and each pair that was.
/// If the output `is_free`, its layout is yet to be chosen, and must keep each pair together.
pub fn merged(stage: &Stage, buffers: &[Buffer], is_free: bool) -> Option<(Vec<Extent>, Vec<Pair>)> {
    let written = Some(stage.written()).filter(|_| !is_free);
    let reads = stage.value.reads().chain(&written).collect_vec();
    let is_long = |&axis: &usize| {
        stage.extents[axis].fixed().map_or(Cut::depth_of(stage.extents[axis]).is_none(), |extent| extent > 1)
    };
    let kept = (0..stage.rank)
        .filter(is_long)
        .filter(|&axis| reads.iter().any(|read| read.index.iter().any(|index| index.axis == Some(axis))));
    let summed = stage
        .value
        .sums()
        .flat_map(|sum| {
            sum.axes
                .iter()
                .copied()
                .rev()
                .filter(|&axis| stage.extents[axis] != Extent::Fixed(1))
                .tuple_windows()
        })
        .filter(|(fast, slow)| is_long(fast) && is_long(slow));
    let pairs = iproduct!(kept.clone(), kept).filter(|(fast, slow)| fast != slow).chain(summed);
    let can_merge = |&(fast, slow): &(usize, usize)| {
        Some(slow) != stage.advice.row_axis
            && stage.extents[fast].fixed().is_some()
            && reads.iter().all(|read| allows(read, buffers, stage, [fast, slow]))
    };
    let pairs = pairs.filter(can_merge).collect_vec();
    if pairs.is_empty()
        || !(0..stage.extents.len()).all(|axis| stage.splits_along(axis))
        || stage.value.parts().contains(&&Expr::Position)
    {
        return None;
    }
    let mut extents = stage.extents.clone();
    for (axis, extent) in extents.iter_mut().enumerate() {
        if pairs.iter().any(|&(_, slow)| slow == axis) {
            *extent = Extent::Fixed(1);
        } else if pairs.iter().any(|&(fast, _)| fast == axis) {
            let times = |slow: Extent, fast: Extent| slow.linear().times(fast.fixed()? as i64)?.extent();
            let mut sizes = chain(axis, &pairs).map(|own| stage.extents[own]);
            *extent = sizes.try_fold(Extent::Fixed(1), |fast, slow| times(slow, fast))?;
        }
    }
    Some((extents, pairs))
}

/// An axis, and the slower ones that it runs on into.
pub fn chain(axis: usize, pairs: &[Pair]) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(axis), |&own| {
        pairs.iter().find(|&&(fast, _)| fast == own).map(|&(_, slow)| slow)
    })
}

/// Whether a read has neither axis, or goes through the slower as if the faster went on.
fn allows(read: &Read, buffers: &[Buffer], stage: &Stage, [fast, slow]: [usize; 2]) -> bool {
    let buffer = &buffers[read.buffer];
    let (layout, shape) = match &read.reshape {
        Some((order, shape)) => (&Layout::ordered(*order, shape.len()), shape),
        None => (&buffer.home.layout, &buffer.ty.shape),
    };
    let moved_by = |axis| {
        layout.axes.iter().positions(move |&(own, _)| read.index[own].axis == Some(axis)).collect_vec()
    };
    let (&[inner], &[outer]) = (&moved_by(fast)[..], &moved_by(slow)[..]) else {
        return moved_by(fast).is_empty() && moved_by(slow).is_empty();
    };
    let [inner_axis, outer_axis] = [inner, outer].map(|position| layout.axes[position].0);
    let is_skipped = |&(axis, _): &(usize, _)| shape[axis] == Extent::Fixed(1);
    inner < outer
        && read.index[inner_axis] == Index::along(fast)
        && shape[inner_axis] == stage.extents[fast]
        && read.index[outer_axis].step == 1
        && layout.axes[inner + 1..outer].iter().all(is_skipped)
        && layout.axes[inner + 1..=outer].iter().all(|(_, stride)| stride.is_none())
        && (inner > 0 || layout.padding == 0)
}
