//! The kernel for a batch of small problems: one for each thread, unrolled, with its temporaries in registers.
//!
//! Neighbouring threads would touch memory a whole problem apart. So the group copies its problems between device
//! memory and shared memory in the order of their addresses, and each thread works on its own record there.

use std::collections::BTreeMap;

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::{Arithmetic, Extent, Order, indices};
use matforge_llvm::Value;
use matforge_loops::{Expr, Index, Linear, Read, Stage};

use crate::Formula;
use crate::array::{Array, Run, Source};
use crate::evaluate::Floats;
use crate::int::Int;
use crate::kernel::{Grid, Kernel, WAVE};

/// A longer axis counts problems, rather than belonging to one.
const MAX_EXTENT: usize = 32;
/// The most operations of one stage and of one kernel, for each problem. They bound the time to compile.
const MAX_STAGE_WORK: usize = 4096;
const MAX_KERNEL_WORK: usize = 40_000;
/// With no batch there is one thread, which is soon slower than a second launch.
const MAX_LONE_WORK: usize = 512;
/// A problem with more elements in one array would live in spilled registers.
const MAX_ELEMENTS: usize = 256;
/// What every GPU gives a group without being asked.
const MAX_SHARED_BYTES: usize = 48 << 10;
/// Small groups load, compute and store out of step with each other, which keeps the memory busy.
const THREADS: usize = 64;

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
        let each = stage.value.sums().map(|sum| terms(&sum.axes)).fold(1, usize::saturating_add);
        let work = count(kept).saturating_mul(each);
        let extents = kept.iter().copied().filter(is_long).collect_vec();
        let (work, is_small) = match &stage.value {
            // No other kind of kernel can do it, so it may take more.
            Expr::Linear(_) => (
                count(kept).saturating_mul(count(&summed[..1])),
                count(kept) <= 2 * MAX_ELEMENTS && count(summed) <= MAX_ELEMENTS,
            ),
            _ => (
                work,
                count(kept) <= MAX_ELEMENTS
                    && work <= if extents.is_empty() { MAX_LONE_WORK } else { MAX_STAGE_WORK },
            ),
        };
        let is_small = is_small && !summed.iter().any(is_long);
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

/// The place of each of some arrays in a thread's record, in bytes, and the bytes that they take.
#[derive(Default)]
struct Record {
    starts: BTreeMap<usize, usize>,
    bytes: usize,
}

impl Record {
    /// A record of those `buffers` that are worth copying and that fit.
    fn of(kernel: &Kernel, buffers: impl Iterator<Item = usize>) -> Self {
        let mut record = Self::default();
        for buffer in buffers {
            let array = &kernel.arrays[buffer];
            let (elements, bytes) = (count(&array.ty.shape), array.ty.element.bytes());
            let start = record.bytes.next_multiple_of(bytes);
            let end = start + elements.saturating_mul(bytes).min(MAX_SHARED_BYTES);
            if elements > 1 && (end + 16) * WAVE <= MAX_SHARED_BYTES && has_problems_in_a_row(kernel, buffer)
            {
                record.starts.insert(buffer, start);
                record.bytes = end;
            }
        }
        record
    }
}

/// Whether an array holds whole problems one after another, in the threads' order and with no gaps.
fn has_problems_in_a_row(kernel: &Kernel, buffer: usize) -> bool {
    let array = &kernel.arrays[buffer];
    let (shape, whole) = (&array.ty.shape, Read::whole(buffer, array.ty.rank()));
    let slowest = long_axes(shape).into_iter().rev().collect_vec();
    let mut gapless = Formula::from(1);
    let gap = |((_, stride), axis): ((Index, Formula), usize)| {
        let gap = stride.distance(&gapless);
        gapless = gapless.clone() * shape[axis];
        gap
    };
    matches!(array.source, Source::Memory(_))
        && !slowest.is_empty()
        && array.axes(&whole).ends_with(&slowest)
        && kernel.assume(array.terms(&whole).into_iter().zip(array.axes(&whole)).map(gap))
}

/// Builds the kernel. `is_kept` tells the buffers that are needed after it.
pub fn build(kernel: &Kernel, batch: &Batch, is_kept: &dyn Fn(usize) -> bool) -> Grid {
    let arrays = kernel.arrays;
    let written = batch.stages.iter().map(|stage| stage.output).unique().collect_vec();
    let read = batch.stages.iter().flat_map(|stage| stage.value.reads()).map(|read| read.buffer).unique();
    let inputs = Record::of(
        kernel,
        read.filter(|buffer| !written.contains(buffer) && batch.reads_own(*buffer, arrays)),
    );
    let is_filled = |&buffer: &usize| {
        let stages = batch.stages.iter().filter(|stage| stage.output == buffer);
        let elements = stages.flat_map(|stage| {
            let write = stage.written();
            indices(&problem_shape(&stage.extents[..stage.rank])).map(move |at| slot(&write, &at, arrays))
        });
        elements.unique().count() == count(&arrays[buffer].ty.shape)
    };
    let outputs =
        Record::of(kernel, written.iter().copied().filter(|&buffer| is_kept(buffer)).filter(is_filled));

    // An odd number of words from one record to the next puts the threads of a wave in different banks.
    let copied = inputs.starts.keys().chain(outputs.starts.keys());
    let word = copied.map(|&buffer| arrays[buffer].ty.element.bytes().max(4)).max().unwrap_or(0);
    let pitch = (inputs.bytes.max(outputs.bytes).div_ceil(word.max(1)) | 1) * word;
    let threads = match batch.extents.is_empty() || THREADS * pitch > MAX_SHARED_BYTES {
        true => WAVE,
        false if pitch == 0 => 4 * THREADS,
        false => THREADS,
    };
    let problems: Formula = batch.extents.iter().map(|&extent| Formula::from(extent)).product();
    let first = kernel.group().wide() * threads;
    let present = (kernel.computed(problems.clone()) - first).min(threads).narrow();
    let group = Group { kernel, threads, pitch, first, present };

    group.copy_in(&inputs);
    kernel.when(kernel.thread().is_below(present), || {
        let axes = batch.extents.iter().map(|&extent| Formula::from(extent)).enumerate().rev().collect_vec();
        let mut problem = vec![kernel.int(0); axes.len()];
        kernel.locate(first + kernel.thread(), &axes, &mut problem);
        let mut thread = Thread { group: &group, inputs: &inputs, problem, values: BTreeMap::new() };
        batch.stages.iter().for_each(|stage| thread.run(stage));
        written.iter().filter(|&&buffer| is_kept(buffer)).for_each(|&buffer| thread.write(buffer, &outputs));
    });
    group.copy_out(&outputs);
    let summary = format!("one problem for each thread, with {} stages in registers", batch.stages.len());
    Grid { groups: problems.div_ceil(threads), threads, shared_bytes: threads * pitch, summary }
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

struct Group<'k> {
    kernel: &'k Kernel<'k>,
    threads: usize,
    /// The bytes from one record to the next.
    pitch: usize,
    /// The number of its first problem, and how many it has.
    first: Int<'k>,
    present: Int<'k>,
}

impl<'k> Group<'k> {
    /// A thread's share of the copying: for each element its buffer, its number in the group's part of that
    /// buffer, the size of that part, and its address in shared memory.
    fn share(&self, record: &Record) -> Vec<(usize, Int<'k>, Int<'k>, Value)> {
        let kernel = self.kernel;
        let share = record.starts.iter().flat_map(|(&buffer, &start)| {
            let ty = &kernel.arrays[buffer].ty;
            let (elements, bytes) = (count(&ty.shape), ty.element.bytes());
            (0..elements).map(move |turn| {
                let number = kernel.thread() + turn * self.threads;
                let offset = number * bytes + number / elements * (self.pitch - elements * bytes) + start;
                (buffer, number, self.present * elements, kernel.shared(offset))
            })
        });
        share.collect()
    }

    fn address(&self, buffer: usize, number: Int<'k>) -> Value {
        self.kernel.element_address(buffer, self.first * count(&self.kernel.arrays[buffer].ty.shape) + number)
    }

    fn load(&self, buffer: usize, address: Value) -> Value {
        let element = self.kernel.arrays[buffer].ty.element;
        vectors::load(&self.kernel.builder, self.kernel.ty(element, 1), address, element.bytes(), 1)
    }

    fn store(&self, buffer: usize, address: Value, value: Value) {
        vectors::store(
            &self.kernel.builder,
            value,
            address,
            self.kernel.arrays[buffer].ty.element.bytes(),
            1,
        );
    }

    fn copy_in(&self, record: &Record) {
        /// The loads that a thread has in flight, each of which takes a register.
        const IN_FLIGHT: usize = 64;
        for share in self.share(record).chunks(IN_FLIGHT) {
            let load = |&(buffer, number, end, _): &(_, Int<'k>, Int<'k>, _)| {
                self.load(buffer, self.address(buffer, number.min(end - 1)))
            };
            let values = share.iter().map(load).collect_vec();
            share
                .iter()
                .zip(values)
                .for_each(|(&(buffer, .., shared), value)| self.store(buffer, shared, value));
        }
        if record.bytes > 0 {
            self.kernel.barrier();
        }
    }

    fn copy_out(&self, record: &Record) {
        if record.bytes > 0 {
            self.kernel.barrier();
        }
        for (buffer, number, end, shared) in self.share(record) {
            let value = self.load(buffer, shared);
            self.kernel
                .when(number.is_below(end), || self.store(buffer, self.address(buffer, number), value));
        }
    }
}

struct Thread<'k> {
    group: &'k Group<'k>,
    inputs: &'k Record,
    /// Its position along each axis that counts problems.
    problem: Vec<Int<'k>>,
    /// What it has computed, by buffer and slot.
    values: BTreeMap<(usize, usize), Value>,
}

impl<'k> Thread<'k> {
    fn point(&self, shape: &[Extent], at: &[usize]) -> Vec<Int<'k>> {
        let mut point = at.iter().map(|&position| self.group.kernel.int(position)).collect_vec();
        long_axes(shape).into_iter().zip(&self.problem).for_each(|(axis, &position)| point[axis] = position);
        point
    }

    fn in_record(&self, record: &Record, buffer: usize, slot: usize) -> Option<Value> {
        let kernel = self.group.kernel;
        let offset = record.starts.get(&buffer)? + slot * kernel.arrays[buffer].ty.element.bytes();
        Some(kernel.shared(kernel.thread() * self.group.pitch + offset))
    }

    fn run(&mut self, stage: &Stage) {
        let (write, arrays) = (stage.written(), self.group.kernel.arrays);
        let mut solved =
            if let Expr::Linear(linear) = &stage.value { Some(self.solve(linear, stage)) } else { None };
        let element = |mut at: Vec<usize>| {
            let value = solved.as_mut().map(|solved| solved(&at));
            at.resize(stage.extents.len(), 0);
            (
                (stage.output, slot(&write, &at, arrays)),
                value.unwrap_or_else(|| self.evaluate(&stage.value, stage, &at)),
            )
        };
        let elements = indices(&problem_shape(&stage.extents[..stage.rank])).map(element).collect_vec();
        self.values.extend(elements);
    }

    /// Gives each element of a factorisation or a substitution. Those that mean nothing are zero.
    fn solve(&self, linear: &Linear, stage: &Stage) -> impl FnMut(&[usize]) -> Value + use<> {
        let (kernel, shape) = (self.group.kernel, problem_shape(&stage.extents[..stage.rank]));
        let (element, first) = (kernel.arrays[stage.output].ty.element, linear.first_own_axis);
        let mut arithmetic = Floats { kernel, element, freedom: linear.freedom };
        let mut values = BTreeMap::new();
        for outer in indices(&shape[..first]) {
            let read = |_: &mut Floats, operand: usize, index: &[usize]| {
                let is_right_side = linear.routine.has_right_sides() && operand + 1 == linear.operands.len();
                let axes = if is_right_side { [linear.axes[0], stage.rank - 1] } else { linear.axes };
                let mut at = outer.clone();
                at.resize(stage.extents.len(), 0);
                axes.into_iter().zip(index).for_each(|(axis, &position)| at[axis] = position);
                self.evaluate(&linear.operands[operand], stage, &at)
            };
            let size = [shape[stage.rank - 2], shape[stage.rank - 1]];
            let elements = linear.routine.run(&mut arithmetic, size, read).into_iter();
            values.extend(elements.map(|(index, value)| ([&outer[..], &index].concat(), value)));
        }
        let zero = arithmetic.whole(0);
        move |at| values.remove(at).unwrap_or(zero)
    }

    fn evaluate(&self, expr: &Expr, stage: &Stage, at: &[usize]) -> Value {
        let kernel = self.group.kernel;
        kernel.evaluate(expr, 1, &mut |leaf| {
            let from_memory = || kernel.leaf(leaf, &self.point(&stage.extents, at), Run::ONE);
            match leaf {
                Expr::Read(read) => {
                    let (buffer, slot) = (read.buffer, slot(read, at, kernel.arrays));
                    let copied = || Some(self.group.load(buffer, self.in_record(self.inputs, buffer, slot)?));
                    self.values.get(&(buffer, slot)).copied().or_else(copied).unwrap_or_else(from_memory)
                }
                Expr::Sum(sum) => {
                    let seed = sum.seed.as_ref().map(|seed| self.evaluate(seed, stage, at));
                    let sizes = sum.axes.iter().map(|&axis| stage.extents[axis].expected()).collect_vec();
                    let total = indices(&sizes).fold(seed, |total, term| {
                        let mut at = at.to_vec();
                        sum.axes.iter().zip(term).for_each(|(&axis, position)| at[axis] = position);
                        let factors = sum.factors.iter().map(|factor| self.evaluate(factor, stage, &at));
                        Some(kernel.add_term(sum, total, &factors.collect_vec()))
                    });
                    total.unwrap_or(kernel.nothing(sum, 1))
                }
                _ => from_memory(),
            }
        })
    }

    /// Stores what it has computed of a buffer: in its record, if that has a place for it.
    fn write(&self, buffer: usize, record: &Record) {
        let kernel = self.group.kernel;
        let shape = &kernel.arrays[buffer].ty.shape;
        let whole = Read::whole(buffer, shape.len());
        for at in indices(&problem_shape(shape)) {
            let slot = slot(&whole, &at, kernel.arrays);
            let Some(&value) = self.values.get(&(buffer, slot)) else { continue };
            match self.in_record(record, buffer, slot) {
                Some(address) => self.group.store(buffer, address, value),
                None => kernel.store(&whole, &self.point(shape, &at), Run::ONE, value),
            }
        }
    }
}
