//! A batch's way through shared memory.
//!
//! Neighbouring threads would touch device memory a whole problem apart. So the group copies its problems in the
//! order of their addresses, and each thread works on its own record in shared memory. Arrays that all the problems
//! have in common follow the records.

use std::collections::BTreeMap;

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_llvm::{Opcode, Value};
use matforge_loops::{Index, Read};

use super::{count, long_axes};
use crate::Formula;
use crate::array::{Run, Source};
use crate::int::Int;
use crate::kernel::{Kernel, WAVE};

/// What every GPU gives a group without being asked, and the part of it that common arrays may take.
const MAX_SHARED_BYTES: usize = 48 << 10;
const MAX_COMMON_BYTES: usize = 6 << 10;
/// Small groups load, compute and store out of step with each other, which keeps the memory busy.
const THREADS: usize = 64;
/// The loads that a thread has in flight, each of which takes a register.
const IN_FLIGHT: usize = 48;

/// The place of each of some arrays, in bytes, and the bytes that they take.
#[derive(Default)]
struct Record {
    starts: BTreeMap<usize, usize>,
    bytes: usize,
}

impl Record {
    /// A record of those `buffers` that fit in `limit` bytes and that are `wanted`.
    fn of(kernel: &Kernel, buffers: &[usize], limit: usize, wanted: impl Fn(usize) -> bool) -> Self {
        let mut record = Self::default();
        for &buffer in buffers {
            let array = &kernel.arrays[buffer];
            let (elements, bytes) = (count(&array.ty.shape), array.ty.element.bytes());
            let start = record.bytes.next_multiple_of(bytes);
            let end = start.saturating_add(elements.saturating_mul(bytes));
            if elements > 1 && end <= limit && matches!(array.source, Source::Memory(_)) && wanted(buffer) {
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
    !slowest.is_empty()
        && array.axes(&whole).ends_with(&slowest)
        && kernel.assume(array.terms(&whole).into_iter().zip(array.axes(&whole)).map(gap))
}

/// One group's problems.
pub struct Records<'k> {
    kernel: &'k Kernel<'k>,
    /// A thread's results take the place of its inputs.
    inputs: Record,
    outputs: Record,
    common: Record,
    pub threads: usize,
    /// The bytes from one record to the next.
    pitch: usize,
    /// The number of its first problem, and how many it has.
    pub first: Int<'k>,
    pub present: Int<'k>,
}

impl<'k> Records<'k> {
    /// Takes what it can of the buffers of which each thread reads its own part, of those of which it writes all
    /// its part, and of those that the threads read alike.
    pub fn new(kernel: &'k Kernel, problems: &Formula, [inputs, outputs, common]: [&[usize]; 3]) -> Self {
        let limit = (MAX_SHARED_BYTES - MAX_COMMON_BYTES) / WAVE - 16;
        let [inputs, outputs] = [inputs, outputs].map(|buffers| {
            Record::of(kernel, buffers, limit, |buffer| has_problems_in_a_row(kernel, buffer))
        });
        let common = Record::of(kernel, common, MAX_COMMON_BYTES, |_| problems.constant() != Some(1));
        // An odd number of words from one record to the next puts the threads of a wave in different banks.
        let copied = inputs.starts.keys().chain(outputs.starts.keys());
        let word = copied.map(|&buffer| kernel.arrays[buffer].ty.element.bytes().max(4)).max().unwrap_or(0);
        let pitch = (inputs.bytes.max(outputs.bytes).div_ceil(word.max(1)) | 1) * word;
        let threads =
            match problems.constant() == Some(1) || THREADS * pitch + common.bytes > MAX_SHARED_BYTES {
                true => WAVE,
                false if pitch == 0 => 4 * THREADS,
                false => THREADS,
            };
        let first = kernel.group().wide() * threads;
        let present = (kernel.computed(problems.clone()) - first).min(threads).narrow();
        Self { kernel, inputs, outputs, common, threads, pitch, first, present }
    }

    pub fn shared_bytes(&self) -> usize {
        self.threads * self.pitch + self.common.bytes
    }

    fn bytes(&self, buffer: usize) -> usize {
        self.kernel.arrays[buffer].ty.element.bytes()
    }

    fn load(&self, buffer: usize, address: Value) -> Value {
        let element = self.kernel.arrays[buffer].ty.element;
        vectors::load(&self.kernel.builder, self.kernel.ty(element, 1), address, element.bytes(), 1)
    }

    fn store(&self, buffer: usize, address: Value, value: Value) {
        vectors::store(&self.kernel.builder, value, address, self.bytes(buffer), 1);
    }

    fn own(&self, record: &Record, buffer: usize, slot: usize) -> Option<Value> {
        let offset = record.starts.get(&buffer)? + slot * self.bytes(buffer);
        Some(self.kernel.shared(self.kernel.thread() * self.pitch + offset))
    }

    fn in_common(&self, buffer: usize, slot: Int<'k>) -> Option<Value> {
        let start = self.threads * self.pitch + self.common.starts.get(&buffer)?;
        Some(self.kernel.shared(slot * self.bytes(buffer) + start))
    }

    /// An element of an input, if that is in shared memory. The load is volatile: an optimiser would otherwise keep
    /// the element in a register from its first use to its last.
    pub fn read(&self, buffer: usize, slot: usize) -> Option<Value> {
        let address = self
            .own(&self.inputs, buffer, slot)
            .or_else(|| self.in_common(buffer, self.kernel.word(slot)))?;
        let value = self.load(buffer, address);
        if value.opcode() == Some(Opcode::LLVMLoad) {
            value.make_volatile();
        }
        Some(value)
    }

    /// Puts an element of a result in the thread's record, if that has a place for it.
    pub fn write(&self, buffer: usize, slot: usize, value: Value) -> bool {
        self.own(&self.outputs, buffer, slot).map(|address| self.store(buffer, address, value)).is_some()
    }

    /// The addresses in device memory and in shared memory of an element of the group's part of a buffer.
    fn ends(&self, (&buffer, &start): (&usize, &usize), own: Int<'k>, further: usize) -> [Value; 2] {
        let (kernel, bytes, elements) =
            (self.kernel, self.bytes(buffer), count(&self.kernel.arrays[buffer].ty.shape));
        let number = own + further;
        let shared =
            kernel.shared(number * bytes + number / elements * (self.pitch - elements * bytes) + start);
        let device = kernel.element_address(buffer, self.first * elements + own);
        [kernel.builder.offset(device, kernel.int(further * bytes).value), shared]
    }

    /// Copies each element of some arrays from one of its [ends](Records::ends) to the other.
    fn copy(&self, record: &Record, [from, to]: [usize; 2]) {
        let (kernel, elements) = (self.kernel, |buffer: usize| count(&self.kernel.arrays[buffer].ty.shape));
        let unrolled = || {
            let share =
                record.starts.iter().flat_map(|array| (0..elements(*array.0)).map(move |turn| (array, turn)));
            for share in &share.chunks(IN_FLIGHT) {
                let ends = share
                    .map(|(array, turn)| (*array.0, self.ends(array, kernel.thread(), turn * self.threads)));
                let loaded = ends
                    .map(|(buffer, ends)| (buffer, ends[to], self.load(buffer, ends[from])))
                    .collect_vec();
                loaded.into_iter().for_each(|(buffer, address, value)| self.store(buffer, address, value));
            }
        };
        let last_group = || {
            for array @ (&buffer, _) in &record.starts {
                let range = [kernel.thread(), self.present * elements(buffer), kernel.word(self.threads)];
                kernel.repeat(range, &[], |number, _| {
                    let ends = self.ends(array, number, 0);
                    self.store(buffer, ends[to], self.load(buffer, ends[from]));
                    vec![]
                });
            }
        };
        kernel.either(self.present.is_below(self.threads), last_group, unrolled);
    }

    pub fn copy_in(&self) {
        let (kernel, mut loaded) = (self.kernel, vec![]);
        for &buffer in self.common.starts.keys() {
            let array = &kernel.arrays[buffer];
            let axes =
                array.layout.axes.iter().map(|&(axis, _)| (axis, array.ty.shape[axis].into())).collect_vec();
            for first in (0..count(&array.ty.shape)).step_by(self.threads) {
                let (slot, mut point) = (kernel.thread() + first, vec![kernel.int(0); axes.len()]);
                kernel.locate(slot.min(count(&array.ty.shape) - 1), &axes, &mut point);
                loaded.push((buffer, slot, kernel.load(&Read::whole(buffer, axes.len()), &point, Run::ONE)));
            }
        }
        // Meanwhile those loads are in flight.
        self.copy(&self.inputs, [0, 1]);
        for (buffer, slot, value) in loaded {
            let address = self.in_common(buffer, slot).expect("it is common");
            kernel.when(slot.is_below(count(&kernel.arrays[buffer].ty.shape)), || {
                self.store(buffer, address, value)
            });
        }
        if self.inputs.bytes + self.common.bytes > 0 {
            kernel.barrier();
        }
    }

    pub fn copy_out(&self) {
        if self.outputs.bytes > 0 {
            self.kernel.barrier();
            self.copy(&self.outputs, [1, 0]);
        }
    }
}
