//! How a read moves through memory.

use matforge_ir::Extent;
use matforge_loops::{Buffer, Layout, Read};

/// The axes of a stage that move through a read, from the one with the least stride to that with the greatest.
pub fn axes_by_speed(read: &Read, buffers: &[Buffer], extents: &[Extent]) -> Vec<usize> {
    let order = match read.reshape {
        Some((order, _)) => order.axes(read.index.len()),
        None => buffers[read.buffer].home.layout.axes.iter().map(|&(axis, _)| axis).collect(),
    };
    order
        .into_iter()
        .filter_map(|axis| read.index[axis].axis)
        .filter(|&axis| extents[axis] != Extent::Fixed(1))
        .collect()
}

/// About how far a read moves with each step along an axis of its stage, if it does.
pub fn stride_bytes(read: &Read, buffers: &[Buffer], axis: usize) -> Option<usize> {
    let Buffer { ty, home, .. } = &buffers[read.buffer];
    let (layout, shape) = match &read.reshape {
        Some((order, shape)) => (&Layout::ordered(*order, shape.len()), shape),
        None => (&home.layout, &ty.shape),
    };
    let mut gapless = 1_usize;
    layout.axes.iter().find_map(|&(own, given)| {
        let stride = given.map_or(gapless, Extent::expected);
        gapless = stride.wrapping_mul(shape[own].expected());
        (read.index[own].axis == Some(axis)).then(|| stride.wrapping_mul(ty.element.bytes()))
    })
}

/// The first of [`axes_by_speed`].
pub fn fastest_axis(read: &Read, buffers: &[Buffer], extents: &[Extent]) -> Option<usize> {
    axes_by_speed(read, buffers, extents).first().copied()
}
