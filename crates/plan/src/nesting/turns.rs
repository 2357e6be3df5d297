//! Cuts a large stage into squares where its arrays lie along different axes, as in a transposition.

use itertools::Itertools;
use matforge_ir::Extent;
use matforge_loops::Machine;

use super::{accesses, can_cut, cut_axes, even_cut, footprint, size};
use crate::candidates::{fastest_axis, lanes_of};
use crate::program::Program;

/// The bytes of one side of a square.
const SIDE_BYTES: usize = 512;

/// Puts a loop around the stage at `position` if it is such a stage, and then returns that position.
pub fn block(program: &mut Program, position: usize, machine: Machine) -> Option<usize> {
    let mut stage = program.stages[position].clone();
    let is_large = |read: &&_| footprint(program, &stage, read, None) > machine.cache_bytes / 4;
    let reads = accesses(&stage);
    let fastest =
        reads.iter().filter(is_large).filter_map(|read| fastest_axis(read, &program.buffers, &stage.extents));
    let (a, b) = fastest.unique().collect_tuple()?;
    let bytes = program.buffers[stage.output].ty.element.bytes();
    let side = SIDE_BYTES / bytes;
    let [rows, columns] = [a, b].map(|axis| size(&stage, axis));
    let is_wide = rows.min(columns) >= side && rows.saturating_mul(columns) > machine.cache_bytes / 4 / bytes;
    if !(is_wide && stage.extents.len() == stage.rank && can_cut(program, &stage)) {
        return None;
    }
    let lanes = lanes_of(&stage, &program.buffers, machine);
    let slowest_first = program.buffers[stage.output].home.layout.axes.iter().rev().map(|&(axis, _)| axis);
    let cut = |axis: usize| match axis == a || axis == b {
        true => (axis, even_cut(stage.extents[axis], side, lanes)),
        false => (axis, even_cut(stage.extents[axis], 1, 1)),
    };
    let cuts = slowest_first.filter(|&axis| stage.extents[axis] != Extent::Fixed(1)).map(cut).collect_vec();
    cut_axes(program, &mut stage, &cuts);
    program.stages[position] = stage;
    Some(position)
}
