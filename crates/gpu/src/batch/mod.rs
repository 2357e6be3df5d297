//! The kernel for a batch of small problems: one for each thread, unrolled, with its temporaries in registers.

mod records;
mod thread;

use itertools::Itertools;
use matforge_ir::{Extent, Order, indices};
use matforge_loops::{Index, Read, Stage};

use crate::Formula;
use crate::array::Array;
use crate::kernel::{Grid, Kernel};
use records::Records;
use thread::Thread;

/// A longer axis counts problems, rather than belonging to one.
const MAX_EXTENT: usize = 32;
/// The most operations of one stage and of one kernel, for each problem. They bound the time to compile.
const MAX_STAGE_WORK: usize = 4096;
const MAX_KERNEL_WORK: usize = 40_000;
/// With no batch there is one thread, which is soon slower than a second launch.
const MAX_LONE_WORK: usize = 512;
/// A problem with more elements in one array would live in spilled registers.
const MAX_ELEMENTS: usize = 256;

/// Stages that one thread runs for one problem.
pub struct Batch {
    pub stages: Vec<Stage>,
    /// The sizes of the axes that count problems. With none there is one problem.
    pub extents: Vec<Extent>,
    work: usize,
}

pub fn is_long(extent: &Extent) -> bool {
    extent.fixed().is_none_or(|size| size > MAX_EXTENT)
}

/// The axes that count problems.
fn long_axes(shape: &[Extent]) -> Vec<usize> {
    shape.iter().positions(is_long).collect()
}

/// The shape of one problem, in which each long axis has size 1.
fn problem_shape(shape: &[Extent]) -> Vec<usize> {
    shape.iter().map(|extent| if is_long(extent) { 1 } else { extent.expected() }).collect()
}

fn count(shape: &[Extent]) -> usize {
    problem_shape(shape).into_iter().fold(1, usize::saturating_mul)
}

/// Whether a read stays in the thread's own problem of an array that has one for each thread.
fn is_own(read: &Read, stage: &Stage, array: &Array) -> bool {
    let seen = read.reshape.as_ref().map_or(&array.ty.shape, |(_, shape)| shape);
    let long = |shape: &[Extent]| shape.iter().copied().filter(is_long).collect_vec();
    let leads =
        |shape: &[Extent]| long_axes(shape).into_iter().enumerate().all(|(first, axis)| first == axis);
    let keeps_problems = read.reshape.as_ref().is_none_or(|(order, _)| {
        long(seen).is_empty() || *order == Order::RowMajor && leads(seen) && leads(&array.ty.shape)
    });
    let followed = long_axes(seen).into_iter().map(|axis| read.index[axis]);
    keeps_problems
        && [seen, &array.ty.shape].iter().all(|shape| long(shape) == long(&stage.extents))
        && followed.eq(long_axes(&stage.extents).into_iter().map(Index::along))
}

impl Batch {
    /// The batch of one stage, if its problems are small.
    pub fn of(stage: &Stage, arrays: &[Array]) -> Option<Self> {
        let (kept, summed) = stage.extents.split_at(stage.rank);
        let terms = |axes: &[usize]| count(&axes.iter().map(|&axis| stage.extents[axis]).collect_vec());
        // A routine takes about as many terms for each element as its matrix has rows.
        let routine = stage.value.as_linear().map(|linear| terms(&linear.axes[..1]));
        let each =
            stage.value.sums().map(|sum| terms(&sum.axes)).chain(routine).fold(1, usize::saturating_add);
        let work = count(kept).saturating_mul(each);
        let extents = kept.iter().copied().filter(is_long).collect_vec();
        let is_small = !summed.iter().any(is_long)
            && count(kept) <= MAX_ELEMENTS
            && work <= if extents.is_empty() { MAX_LONE_WORK } else { MAX_STAGE_WORK };
        let is_whole = is_own(&stage.written(), stage, &arrays[stage.output]);
        (is_small && is_whole).then(|| Self { stages: vec![stage.clone()], extents, work })
    }

    /// Whether the same threads can go on to the stages of `next`.
    pub fn can_take(&self, next: &Self, arrays: &[Array]) -> bool {
        let is_local = |reader: &Self, writer: &Self| {
            let is_written = |read: &&Read| writer.stages.iter().any(|stage| stage.output == read.buffer);
            reader.stages.iter().all(|stage| {
                stage.value.reads().filter(is_written).all(|read| is_own(read, stage, &arrays[read.buffer]))
            })
        };
        self.extents == next.extents
            && self.work + next.work <= MAX_KERNEL_WORK
            && is_local(next, self)
            && is_local(self, next)
    }

    pub fn take(&mut self, next: Self) {
        self.stages.extend(next.stages);
        self.work += next.work;
    }

    /// Whether each thread reads only its own problem of a buffer.
    pub fn reads_own(&self, buffer: usize, arrays: &[Array]) -> bool {
        self.stages.iter().all(|stage| {
            stage
                .value
                .reads()
                .filter(|read| read.buffer == buffer)
                .all(|read| is_own(read, stage, &arrays[buffer]))
        })
    }
}

/// Builds the kernel. `is_kept` tells the buffers that are needed after it.
pub fn build(kernel: &Kernel, batch: &Batch, is_kept: &dyn Fn(usize) -> bool) -> Grid {
    let arrays = kernel.arrays;
    let written = batch.stages.iter().map(|stage| stage.output).unique().collect_vec();
    let read = batch.stages.iter().flat_map(|stage| stage.value.reads()).map(|read| read.buffer).unique();
    let read = read.filter(|buffer| !written.contains(buffer));
    let (common, others): (Vec<_>, Vec<_>) =
        read.partition(|&buffer| long_axes(&arrays[buffer].ty.shape).is_empty());
    let inputs = others.into_iter().filter(|&buffer| batch.reads_own(buffer, arrays)).collect_vec();
    let is_filled = |&buffer: &usize| {
        let stages = batch.stages.iter().filter(|stage| stage.output == buffer);
        let elements = stages.flat_map(|stage| {
            let write = stage.written();
            indices(&problem_shape(&stage.extents[..stage.rank])).map(move |at| slot(&write, &at, arrays))
        });
        elements.unique().count() == count(&arrays[buffer].ty.shape)
    };
    let kept = written.iter().copied().filter(|&buffer| is_kept(buffer));
    let outputs = kept.clone().filter(is_filled).collect_vec();
    let problems: Formula = batch.extents.iter().map(|&extent| Formula::from(extent)).product();
    let records = Records::new(kernel, &problems, [&inputs, &outputs, &common]);

    records.copy_in();
    kernel.when(kernel.thread().is_below(records.present), || {
        let mut thread = Thread::new(kernel, &records, &batch.extents);
        batch.stages.iter().for_each(|stage| thread.run(stage));
        kept.for_each(|buffer| thread.write(buffer));
    });
    records.copy_out();
    let summary = "one problem for each thread, in registers".to_owned();
    let threads = records.threads;
    Grid { groups: problems.div_ceil(threads), threads, shared_bytes: records.shared_bytes(), summary }
}

/// Where in its problem the element is that is read at `at`, were the problem packed in the array's order.
fn slot(read: &Read, at: &[usize], arrays: &[Array]) -> usize {
    let array = &arrays[read.buffer];
    let (order, shape) = match &read.reshape {
        Some((order, shape)) => (order.axes(shape.len()), problem_shape(shape)),
        None => (array.layout.axes.iter().map(|&(axis, _)| axis).collect(), problem_shape(&array.ty.shape)),
    };
    let position = |index: Index| {
        index.start.wrapping_add_signed(index.axis.map_or(0, |axis| index.step * at[axis] as isize))
    };
    order.into_iter().rev().fold(0, |slot, axis| slot * shape[axis] + position(read.index[axis]))
}
