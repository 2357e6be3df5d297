//! Memory that knows its bounds, which bytes are defined, and who touched each last.

use std::ops::Range;

use matforge_cuda::TensorMap;
use matforge_ir::Error;

use crate::code::{Cell, Source};
use crate::order::{Access, FIRST_COPIER, FIRST_WARP_GROUP, Observer};

/// Where shared and private memory lie among generic addresses.
pub(crate) const SHARED_WINDOW: u64 = 1 << 38;
pub(crate) const PRIVATE_WINDOW: u64 = 1 << 39;
/// Global buffers lie 2^40 bytes apart, so that no stray index leads from one into another.
const BUFFER_SHIFT: u32 = 40;
/// The unused bytes between two shared or private variables.
const GAP: u64 = 1024;
/// Warp-group products read shared memory in pieces of this size.
const PIECE: usize = 16;

/// Stands for the source of a byte that nothing has written.
pub(crate) const UNWRITTEN: Source = Source::MAX;

/// What went wrong in a kernel.
pub(crate) type Fault = String;

/// The global memory of a simulated card.
#[derive(Default)]
pub struct Memory {
    buffers: Vec<Region>,
    tensor_maps: Vec<(u64, TensorMap)>,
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
    pub fn input_and_output(&mut self, name: &str, bytes: &[u8], alignment: usize) -> u64 {
        let history = vec![History { undefined_by: 0, ..History::UNWRITTEN }; bytes.len()];
        self.add(name, bytes.to_vec(), Some(history), alignment)
    }

    /// Describes an array to the copy engine, and returns what to pass for it. It refuses what NVIDIA's driver does.
    pub fn tensor_map(&mut self, map: TensorMap) -> Result<u64, Error> {
        let rank = map.sizes.len();
        let is_valid = (1..=5).contains(&rank)
            && (map.strides.len(), map.tile.len()) == (rank - 1, rank)
            && map.address.is_multiple_of(16)
            && map.sizes.iter().all(|size| (1..=1 << 32).contains(size))
            && map.strides.iter().all(|&stride| stride.is_multiple_of(16) && stride < 1 << 40)
            && map.tile.iter().all(|size| (1..=256).contains(size))
            && map.tile[0] as usize * map.element_bytes == 128;
        if !is_valid {
            return Err(Error::Invalid(format!("the copy engine cannot move {map:?}")));
        }
        let address = self.input("a tensor map", &[], 64);
        self.tensor_maps.push((address, map));
        Ok(address)
    }

    pub(crate) fn tensor_map_at(&self, address: u64) -> Option<TensorMap> {
        self.tensor_maps.iter().find(|map| map.0 == address).map(|map| map.1.clone())
    }

    /// The buffer at an address. It is an error unless just those bytes were written that are not 0 in `wanted`.
    pub fn read(&self, address: u64, wanted: &[u8]) -> Result<&[u8], Error> {
        let buffer = self.buffers.iter().find(|buffer| buffer.start == address);
        let buffer = buffer.ok_or_else(|| Error::Invalid(format!("no buffer starts at {address:#x}")))?;
        let mut bytes = buffer.history.iter().flatten().zip(wanted);
        let Some(byte) = bytes.position(|(byte, &wanted)| (byte.undefined_by == 0) != (wanted != 0)) else {
            return Ok(&buffer.bytes);
        };
        let problem =
            if wanted[byte] == 0 { "is between its elements, but was written" } else { "was never written" };
        Err(Error::Invalid(format!("byte {byte} of {} {problem}", buffer.name)))
    }

    fn add(&mut self, name: &str, bytes: Vec<u8>, history: Option<Vec<History>>, alignment: usize) -> u64 {
        let start = ((self.buffers.len() as u64 + 1) << BUFFER_SHIFT) + alignment as u64;
        self.buffers.push(Region {
            name: format!("`{name}`"),
            start,
            bytes,
            history,
            product_reads: Vec::new(),
        });
        start
    }

    /// Finds some bytes in the buffer that is nearest to their address.
    pub(crate) fn locate(&mut self, address: u64, length: usize, alignment: u64) -> Located<'_> {
        let number = ((address >> (BUFFER_SHIFT - 1)) + 1) >> 1;
        locate(self.buffers.get_mut((number as usize).wrapping_sub(1)), address, length, alignment)
    }

    pub(crate) fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }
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

pub(crate) type Located<'a> = Result<(&'a mut Region, Range<usize>), Fault>;

fn locate(region: Option<&mut Region>, address: u64, length: usize, alignment: u64) -> Located<'_> {
    let region = region.ok_or_else(|| format!("out of bounds: nothing is near the address {address:#x}"))?;
    let (offset, name, size) = (address.wrapping_sub(region.start) as i64, &region.name, region.bytes.len());
    if offset < 0 || offset as usize + length > size {
        return Err(format!("out of bounds: {length} bytes at {offset} in {name}, which has {size}"));
    }
    if address & (alignment - 1) != 0 {
        return Err(format!("misaligned: byte {offset} of {name} is not aligned to {alignment}"));
    }
    Ok((region, offset as usize..offset as usize + length))
}

/// A buffer or a variable.
#[derive(Clone)]
pub(crate) struct Region {
    name: String,
    start: u64,
    pub bytes: Vec<u8>,
    /// One for each byte, unless the region is read-only.
    history: Option<Vec<History>>,
    /// For each piece, when each warp group's products last read it. Empty until one does.
    product_reads: Vec<[u32; FIRST_COPIER - FIRST_WARP_GROUP]>,
}

impl Region {
    /// Adds an uninitialised variable to those of a window, and returns its generic address.
    pub fn append(regions: &mut Vec<Self>, window: u64, name: String, length: usize, alignment: u64) -> u64 {
        let end = regions.last().map_or(window, |last| last.start + last.bytes.len() as u64);
        let start = (end + GAP).next_multiple_of(2 * alignment) + alignment;
        let (bytes, history) = (vec![0xff; length], Some(vec![History::UNWRITTEN; length]));
        regions.push(Self { name, start, bytes, history, product_reads: Vec::new() });
        start
    }

    /// Finds some bytes in the variable that is nearest to their address.
    pub fn locate(regions: &mut [Self], address: u64, length: usize, alignment: u64) -> Located<'_> {
        locate(
            regions.iter_mut().rev().find(|region| region.start <= address + GAP / 2),
            address,
            length,
            alignment,
        )
    }

    /// `reader` takes the blame for bytes that were never written.
    pub fn element(&self, range: Range<usize>, reader: Source) -> Cell {
        let bits = self.bytes[range.clone()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let undefined_by = self.undefined_by(range);
        Cell { bits, undefined_by: if undefined_by == UNWRITTEN { reader } else { undefined_by } }
    }

    /// What made some of these bytes undefined, or else 0.
    pub fn undefined_by(&self, range: Range<usize>) -> Source {
        self.history.as_ref().map_or(0, |all| all[range].iter().fold(0, |a, byte| a.max(byte.undefined_by)))
    }

    fn check_read(&self, range: Range<usize>, reader: &Observer) -> Result<(), Fault> {
        let history = self.history.as_ref().map_or(&[][..], |all| &all[range.clone()]);
        match range.zip(history).find(|(_, byte)| !reader.follows(byte.write)) {
            Some((offset, byte)) => Err(format!(
                "race in reading byte {offset} of {}: {}",
                self.name,
                reader.race(byte.write, "wrote")
            )),
            None => Ok(()),
        }
    }

    /// Checks and records a read by an asynchronous product.
    pub fn note_product_read(
        &mut self,
        range: Range<usize>,
        reader: &Observer,
        warp_group: usize,
        time: u32,
    ) -> Result<(), Fault> {
        self.product_reads.resize(self.bytes.len().div_ceil(PIECE), [0; _]);
        self.product_reads[range.start / PIECE][warp_group] = time;
        self.check_read(range, reader)
    }

    /// Checks and records a read.
    pub fn note_read(&mut self, range: Range<usize>, reader: &Observer, time: u32) -> Result<(), Fault> {
        self.check_read(range.clone(), reader)?;
        let Some(history) = &mut self.history else { return Ok(()) };
        for byte in &mut history[range] {
            // Between barriers the waves run in turn, so a read by an earlier one races with every write that
            // this read does, and is the one to keep.
            let is_ordered = reader.follows(byte.read);
            if is_ordered || byte.read.time >= reader.start && reader.wave() == byte.read.agent() {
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
        let mut reads = self
            .product_reads
            .get(start / PIECE)
            .into_iter()
            .flatten()
            .zip(&writer.seen.0[FIRST_WARP_GROUP..]);
        if reads.any(|(&read, &seen)| read != 0 && read >= seen) {
            return Err(format!(
                "race in writing byte {start} of {}: a wgmma that has not been waited for reads it",
                self.name
            ));
        }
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

    /// Makes a write that of `thread`, at `time`.
    pub fn complete(&mut self, range: Range<usize>, thread: u16, time: u32) {
        for byte in self.history.iter_mut().flat_map(|history| &mut history[range.clone()]) {
            byte.write = Access { time, thread, has_company: false };
        }
    }
}
