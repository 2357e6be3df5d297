//! Puts loops around stages that are too large for the caches, or that work on a batch.
//!
//! Stages that share an axis run chunk by chunk along it, so that their temporaries stay small. A large
//! product runs block by block. The outermost of these loops is the one that threads share.

mod batch;
mod block_sizes;
mod chunks;
mod product;
mod turns;

use itertools::Itertools;
use matforge_ir::Extent;
use matforge_loops::{Cut, Expr, Index, Loop, Read, Stage};

use crate::Target;
use crate::explore::is_indexed;
use crate::program::Program;

/// What a size that is known only at run time is taken to be here. Loops cost little if it is small.
const RUN_TIME_EXTENT: usize = 4096;

/// Adds the loops. `price` gives the cycles of a program.
pub fn add_loops(program: &mut Program, target: Target, price: &mut dyn FnMut(&Program) -> f64) {
    let machine = target.machine;
    let mut end = if machine.cache_bytes > 0 { program.stages.len() } else { 0 };
    while let Some(last) = end.checked_sub(1) {
        end = turns::block(program, last, machine)
            .or_else(|| {
                let batch = batch::find(program, last, machine)
                    .filter(|batch| !batch.is_better_blocked(program, machine))?;
                chunks::fuse(program, &batch, machine, price)
            })
            .or_else(|| product::block(program, last, machine))
            .unwrap_or(last);
    }
}

/// The extent of an axis of a stage.
fn size(stage: &Stage, axis: usize) -> usize {
    stage.nest.largest(stage.extents[axis]).fixed().unwrap_or(RUN_TIME_EXTENT)
}

fn moves(read: &Read, axis: usize) -> bool {
    read.index.iter().any(|index| index.axis == Some(axis))
}

/// Every read of a stage, and its write.
fn accesses(stage: &Stage) -> Vec<Read> {
    stage.value.reads().cloned().chain([stage.written()]).collect()
}

/// The bytes that a read touches during its stage, or during one position along `apart_from`.
fn footprint(program: &Program, stage: &Stage, read: &Read, apart_from: Option<usize>) -> usize {
    let axes = read.index.iter().filter_map(|index| index.axis).unique();
    let sizes = axes.filter(|&axis| Some(axis) != apart_from).map(|axis| size(stage, axis));
    sizes.fold(program.buffers[read.buffer].ty.element.bytes(), usize::saturating_mul)
}

fn total_footprint(program: &Program, stage: &Stage) -> usize {
    accesses(stage).iter().map(|read| footprint(program, stage, read, None)).fold(0, usize::saturating_add)
}

/// Whether a stage can be computed a part at a time. A loop cannot index registers.
fn can_cut(program: &Program, stage: &Stage) -> bool {
    let is_in_registers = |buffer: usize| {
        program.buffers[buffer].home.registers.is_some() && is_indexed(&program.buffers[buffer])
    };
    !stage.buffers().any(is_in_registers) && !stage.value.parts().contains(&&Expr::Position)
}

/// `read`, counting along `axis` from the current block of the cut at `depth`.
fn shifted(read: &Read, axis: usize, depth: usize) -> Read {
    let shift = |index: &Index| match index.axis == Some(axis) {
        true => Index { shifts: index.shifts.with(depth), ..*index },
        false => *index,
    };
    Read { index: read.index.iter().map(shift).collect(), ..read.clone() }
}

/// Cuts axes of a stage in one more loop. Threads can share it if they are axes of the output.
fn cut_axes(program: &mut Program, stage: &mut Stage, cuts: &[(usize, Cut)]) {
    for (&(axis, cut), depth) in cuts.iter().zip(stage.nest.depth()..) {
        stage.value = stage.value.map(&mut |read| shifted(read, axis, depth));
        stage.extents[axis] = cut.block(depth);
        if axis < stage.rank {
            stage.corner = Some(shifted(&stage.written(), axis, depth).index);
        }
    }
    if let Some(&(first, _)) = cuts.first() {
        let cuts = cuts.iter().map(|&(_, cut)| cut).collect();
        stage.nest = stage.nest.with(Loop { id: program.new_loop(), cuts, is_parallel: first < stage.rank });
    }
}

/// `read`, in a stage where axis `i` has the number `number(i)`.
fn renumbered(read: &Read, number: impl Fn(usize) -> usize) -> Read {
    let index = read.index.iter().map(|index| Index { axis: index.axis.map(&number), ..*index });
    Read { index: index.collect(), ..read.clone() }
}

/// A cut into blocks of about `size`, in multiples of `granule`. Equal blocks have a size that is known when
/// compiling, so they are preferred.
fn even_cut(extent: Extent, size: usize, granule: usize) -> Cut {
    let Some(all) = extent.fixed() else { return Cut { extent, size } };
    let balanced = all.div_ceil(all.div_ceil(size)).next_multiple_of(granule).min(all);
    let mut smaller =
        (balanced.div_ceil(granule) * 2 / 3..=balanced / granule).rev().map(|count| count * granule);
    Cut { extent, size: smaller.find(|&size| size > 0 && all.is_multiple_of(size)).unwrap_or(balanced) }
}
