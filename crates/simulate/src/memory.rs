//! Memory that knows its bounds, which bytes are defined, and who touched each last.

use std::ops::Range;

use matforge_ir::Error;

use crate::code::{Source, WAVE};

/// Where shared and private memory lie among generic addresses.
pub(crate) const SHARED_WINDOW: u64 = 1 << 38;
pub(crate) const PRIVATE_WINDOW: u64 = 1 << 39;
/// Global buffers lie 2^40 bytes apart, so that no stray index leads from one into another.
const BUFFER_SHIFT: u32 = 40;
/// The unused bytes between two shared or private variables.
const GAP: u64 = 1024;

/// Stands for the source of a byte that nothing has written.
pub(crate) const UNWRITTEN: Source = Source::MAX;

/// What went wrong in a kernel.
pub(crate) type Fault = String;

/// The global memory of a simulated card.
#[derive(Default)]
pub struct Memory {
    buffers: Vec<Region>,
    /// Advances at every barrier, and with every group.
    pub(crate) clock: u32,
}

impl Memory {
    /// Adds a buffer that kernels may only read. Its address is aligned as stated, and no better.
    pub fn input(&mut self, name: &str, bytes: &[u8], alignment: usize) -> u64 {
        self.add(name, bytes.to_vec(), None, alignment)
    }

    /// Adds an uninitialised buffer.
    pub fn output(&mut self, name: &str, length: usize, alignment: usize) -> u64 {
        self.add(name, vec![0xff; length], Some(vec![History::UNWRITTEN; length]), alignment)
    }

    /// Adds a buffer that kernels may read and write.
    pub fn in_out(&mut self, name: &str, bytes: &[u8], alignment: usize) -> u64 {
        let history = History { undefined_by: 0, ..History::UNWRITTEN };
        self.add(name, bytes.to_vec(), Some(vec![history; bytes.len()]), alignment)
    }

    /// The buffer at an address. It is an error if some byte of it was never written.
    pub fn read(&self, address: u64) -> Result<&[u8], Error> {
        let buffer = self.buffers.iter().find(|buffer| buffer.start == address);
        let buffer = buffer.ok_or_else(|| Error::Invalid(format!("no buffer starts at {address:#x}")))?;
        match buffer.history.iter().flatten().position(|byte| byte.undefined_by != 0) {
            Some(byte) => Err(Error::Invalid(format!("byte {byte} of {} was never written", buffer.name))),
            None => Ok(&buffer.bytes),
        }
    }

    fn add(&mut self, name: &str, bytes: Vec<u8>, history: Option<Vec<History>>, alignment: usize) -> u64 {
        let start = ((self.buffers.len() as u64 + 1) << BUFFER_SHIFT) + alignment as u64;
        self.buffers.push(Region { name: format!("`{name}`"), start, bytes, history });
        start
    }

    /// The buffer that is nearest to an address.
    pub(crate) fn near(&mut self, address: u64) -> Option<&mut Region> {
        let number = ((address >> (BUFFER_SHIFT - 1)) + 1) >> 1;
        self.buffers.get_mut((number as usize).checked_sub(1)?)
    }

    pub(crate) fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }
}

/// A thread of the current group, and the times before which it is sure to see what others did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Observer {
    pub thread: u16,
    /// For other groups: the start of the launch.
    pub launch: u32,
    /// The start of its group.
    pub start: u32,
    /// For its group.
    pub group: u32,
    /// For its wave.
    pub wave: u32,
}

impl Observer {
    fn follows(&self, earlier: Access) -> bool {
        if earlier.time < self.start {
            return earlier.time < self.launch;
        }
        earlier.time < self.group
            || earlier.thread == self.thread && !earlier.has_company
            || earlier.time < self.wave && self.shares_wave(earlier)
    }

    fn shares_wave(&self, other: Access) -> bool {
        usize::from(other.thread) / WAVE == usize::from(self.thread) / WAVE
    }

    fn race(&self, earlier: Access, deed: &str) -> String {
        match earlier {
            Access::PENDING => "a cp.async that has not been waited for writes it".to_owned(),
            _ if earlier.time < self.start => format!("another group {deed} it"),
            _ if earlier.has_company => format!("several threads {deed} it, with no barrier since"),
            _ => format!("thread {} {deed} it, with no barrier since", earlier.thread),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Access {
    time: u32,
    thread: u16,
    /// Other lanes of the thread's wave did the same.
    has_company: bool,
}

impl Access {
    const NONE: Self = Self { time: 0, thread: 0, has_company: false };
    /// An asynchronous write, which no thread follows.
    const PENDING: Self = Self { time: u32::MAX, thread: 0, has_company: true };
}

#[derive(Clone, Copy)]
struct History {
    write: Access,
    read: Access,
    undefined_by: Source,
}

impl History {
    const UNWRITTEN: Self = Self { write: Access::NONE, read: Access::NONE, undefined_by: UNWRITTEN };
}

/// A buffer or a variable.
#[derive(Clone)]
pub(crate) struct Region {
    name: String,
    start: u64,
    pub bytes: Vec<u8>,
    /// One for each byte, unless the region is read-only.
    history: Option<Vec<History>>,
}

impl Region {
    /// Adds an uninitialised variable to those of a window, and returns its generic address.
    pub fn append(regions: &mut Vec<Self>, window: u64, name: String, length: usize, alignment: u64) -> u64 {
        let end = regions.last().map_or(window, |last| last.start + last.bytes.len() as u64);
        let start = (end + GAP).next_multiple_of(2 * alignment) + alignment;
        let (bytes, history) = (vec![0xff; length], Some(vec![History::UNWRITTEN; length]));
        regions.push(Self { name, start, bytes, history });
        start
    }

    /// The variable that is nearest to an address.
    pub fn near(regions: &mut [Self], address: u64) -> Option<&mut Self> {
        regions.iter_mut().rev().find(|region| region.start <= address + GAP / 2)
    }

    pub fn locate(&self, address: u64, length: usize, alignment: u64) -> Result<Range<usize>, Fault> {
        let offset = address.wrapping_sub(self.start) as i64;
        if offset < 0 || offset as usize + length > self.bytes.len() {
            let (name, size) = (&self.name, self.bytes.len());
            return Err(format!("out of bounds: {length} bytes at {offset} in {name}, which has {size}"));
        }
        if address & (alignment - 1) != 0 {
            return Err(format!("misaligned: byte {offset} of {} is not aligned to {alignment}", self.name));
        }
        Ok(offset as usize..offset as usize + length)
    }

    /// What made some of these bytes undefined, or else 0.
    pub fn undefined_by(&self, range: Range<usize>) -> Source {
        self.history.as_ref().map_or(0, |all| all[range].iter().fold(0, |a, byte| a.max(byte.undefined_by)))
    }

    /// Checks and records a read.
    pub fn note_read(&mut self, range: Range<usize>, reader: &Observer, time: u32) -> Result<(), Fault> {
        let Some(history) = &mut self.history else { return Ok(()) };
        for (offset, byte) in range.clone().zip(&mut history[range]) {
            if !reader.follows(byte.write) {
                let cause = reader.race(byte.write, "wrote");
                return Err(format!("race in reading byte {offset} of {}: {cause}", self.name));
            }
            // Between barriers the waves run in turn, so a read by an earlier one races with every write that
            // this read does, and is the one to keep.
            let is_ordered = reader.follows(byte.read);
            if is_ordered || byte.read.time >= reader.start && reader.shares_wave(byte.read) {
                byte.read = Access { time, thread: reader.thread, has_company: !is_ordered };
            }
        }
        Ok(())
    }

    /// Checks and makes a write. With no `time` it is pending until [`Region::complete`].
    pub fn write(
        &mut self,
        start: usize,
        bytes: &[u8],
        undefined_by: Source,
        writer: &Observer,
        time: Option<u32>,
    ) -> Result<(), Fault> {
        let Some(history) = &mut self.history else { return Err(format!("{} is read-only", self.name)) };
        let access =
            time.map_or(Access::PENDING, |time| Access { time, thread: writer.thread, has_company: false });
        for (offset, &new) in (start..).zip(bytes) {
            let (byte, old) = (&mut history[offset], &mut self.bytes[offset]);
            // Threads that agree on a value may all write it.
            let agrees = *old == new && byte.undefined_by == undefined_by && byte.write != Access::PENDING;
            let cause = if !writer.follows(byte.read) {
                writer.race(byte.read, "read")
            } else if !writer.follows(byte.write) && !agrees {
                writer.race(byte.write, "wrote")
            } else {
                (*old, byte.write, byte.undefined_by) = (new, access, undefined_by);
                continue;
            };
            return Err(format!("race in writing byte {offset} of {}: {cause}", self.name));
        }
        Ok(())
    }

    /// Makes a pending write the writer's own.
    pub fn complete(&mut self, range: Range<usize>, writer: &Observer, time: u32) {
        for byte in self.history.iter_mut().flat_map(|history| &mut history[range.clone()]) {
            byte.write = Access { time, thread: writer.thread, has_company: false };
        }
    }
}
