//! Hopper's memory barriers, copy engine and warp-group products.
//!
//! Copies and products are done at once, but in the name of an agent of their own. A thread sees their effects only
//! after it has waited for that agent, so a missing wait is a race.

use itertools::Itertools;

use super::{Group, Thread};
use crate::code::{Asynchronous, Cell, Register, SharedProduct, Source, WAVE};
use crate::memory::{Fault, Region, SHARED_WINDOW};
use crate::number::signed;
use crate::order::{AGENTS, Clock, FIRST_COPIER, FIRST_WARP_GROUP};

/// Threads in a warp group.
pub const WARP_GROUP: usize = 4 * WAVE;
/// The bytes in a row of the 128-byte swizzle, and in each piece that it moves.
const ROW: u64 = 128;
const PIECE: usize = 16;

/// An `mbarrier` object.
pub struct PhaseBarrier {
    address: u64,
    count: u64,
    /// The arrivals and the bytes that the current phase still waits for.
    arrivals: u64,
    bytes: i64,
    phase: u64,
    /// What those who arrived had seen: so far, and at the end of the last phase.
    gathered: Clock,
    published: Clock,
}

impl PhaseBarrier {
    fn advance(&mut self) {
        if self.arrivals == 0 && self.bytes == 0 {
            (self.arrivals, self.phase, self.published) = (self.count, self.phase + 1, self.gathered);
        }
    }
}

fn swizzle(address: u64) -> u64 {
    address ^ (address >> 7 & 7) << 4
}

impl Group<'_> {
    fn barrier(&self, thread: &Thread, address: Register) -> Result<usize, Fault> {
        let address = thread.defined(address, self.code)?;
        let found = self.barriers.iter().position(|barrier| barrier.address == address);
        found.ok_or_else(|| format!("no mbarrier has been initialised at {address:#x}"))
    }

    /// Returns whether the thread can go on.
    pub fn asynchronous(&mut self, step: &Asynchronous, thread: &mut Thread) -> Result<bool, Fault> {
        let code = self.code;
        match *step {
            Asynchronous::Initialize { barrier, count } => {
                let (address, count) = (thread.defined(barrier, code)?, thread.defined(count, code)?);
                Region::locate(&mut self.shared, SHARED_WINDOW + address, 8, 8)?;
                self.barriers.retain(|barrier| barrier.address != address);
                if FIRST_COPIER + self.barriers.len() == AGENTS {
                    return Err("the simulator has no room for another mbarrier".to_owned());
                }
                let (gathered, published) = Default::default();
                self.barriers.push(PhaseBarrier {
                    address,
                    count,
                    arrivals: count,
                    bytes: 0,
                    phase: 0,
                    gathered,
                    published,
                });
            }
            Asynchronous::Arrive { barrier, bytes } => {
                let (number, time) = (self.barrier(thread, barrier)?, self.global.tick());
                let barrier = &mut self.barriers[number];
                barrier.arrivals =
                    barrier.arrivals.checked_sub(1).ok_or("too many threads arrive at an mbarrier")?;
                barrier.bytes += thread.defined(bytes, code)? as i64;
                barrier.gathered.join(&thread.observer.seen);
                barrier.gathered.0[thread.observer.wave()] = time;
                barrier.advance();
            }
            Asynchronous::AwaitPhase { barrier, parity } => {
                let barrier = &self.barriers[self.barrier(thread, barrier)?];
                if barrier.phase % 2 == thread.defined(parity, code)? % 2 {
                    return Ok(false);
                }
                thread.observer.seen.join(&barrier.published);
            }
            Asynchronous::CopyTile { to, map, ref place, barrier } => {
                let number = self.barrier(thread, barrier)?;
                let place: Vec<_> =
                    place.iter().map(|&coordinate| thread.defined(coordinate, code)).try_collect()?;
                let (to, map) = (thread.defined(to, code)?, thread.defined(map, code)?);
                let bytes = self.copy_tile(to, map, &place, FIRST_COPIER + number, thread)?;
                let barrier = &mut self.barriers[number];
                barrier.bytes -= bytes as i64;
                barrier.gathered.0[FIRST_COPIER + number] = self.global.tick();
                barrier.advance();
            }
            Asynchronous::CommitProducts => thread.committed_products.push_back(thread.last_product),
            Asynchronous::AwaitProducts { left } => {
                let count =
                    thread.committed_products.len().saturating_sub(thread.defined(left, code)? as usize);
                let agent = FIRST_WARP_GROUP + usize::from(thread.observer.thread) / WARP_GROUP;
                for time in thread.committed_products.drain(..count) {
                    thread.observer.seen.0[agent] = time.max(thread.observer.seen.0[agent]);
                }
            }
        }
        Ok(true)
    }

    /// Returns the size of the tile.
    fn copy_tile(
        &mut self,
        to: u64,
        map: u64,
        place: &[u64],
        agent: usize,
        thread: &Thread,
    ) -> Result<usize, Fault> {
        let map = self.global.tensor_map_at(map).filter(|map| map.sizes.len() == place.len());
        let map = map.ok_or_else(|| format!("no tensor map of rank {} is at this address", place.len()))?;
        let (length, time) =
            (map.element_bytes * map.tile.iter().product::<u32>() as usize, self.global.clock);
        let (mut tile, mut undefined_by) = (vec![0; length], vec![0; length]);
        if signed(place[0], 32) * map.element_bytes as i64 % PIECE as i64 != 0 {
            return Err("misaligned: a tile does not start at a multiple of 16 bytes".to_owned());
        }
        'elements: for index in 0..length / map.element_bytes {
            let (mut rest, mut address) = (index as i64, map.address);
            let strides = [map.element_bytes as u64].into_iter().chain(map.strides.iter().copied());
            for (axis, stride) in strides.enumerate() {
                let coordinate = signed(place[axis], 32) + rest % i64::from(map.tile[axis]);
                if !(0..map.sizes[axis] as i64).contains(&coordinate) {
                    continue 'elements;
                }
                (rest, address) = (rest / i64::from(map.tile[axis]), address + coordinate as u64 * stride);
            }
            let (region, range) = self.global.locate(address, map.element_bytes, 1)?;
            region.note_read(range.clone(), &thread.observer, time)?;
            tile[index * map.element_bytes..][..map.element_bytes]
                .copy_from_slice(&region.bytes[range.clone()]);
            undefined_by[index * map.element_bytes] = region.undefined_by(range);
        }
        Region::locate(&mut self.shared, SHARED_WINDOW + to, length, ROW)?;
        for (offset, piece) in (0..).step_by(PIECE).zip(tile.chunks(PIECE)) {
            let (region, range) =
                Region::locate(&mut self.shared, SHARED_WINDOW + swizzle(to + offset as u64), PIECE, 1)?;
            let undefined_by = undefined_by[offset..][..PIECE].iter().copied().fold(0, Source::max);
            region.write(range.start, piece, undefined_by, &thread.observer, Some(time))?;
            region.complete(range, (agent * WAVE) as u16, time);
        }
        Ok(length)
    }

    /// The `lines` rows of A or columns of B that a descriptor stands for, each with what made it undefined.
    fn factor(
        &mut self,
        product: &SharedProduct,
        operand: usize,
        lines: usize,
        threads: &[Thread],
    ) -> Result<Vec<(Vec<f64>, Source)>, Fault> {
        let (code, format, time) = (self.code, product.formats[operand], self.global.clock);
        let agreed = |register| {
            let values: Vec<_> = threads.iter().map(|thread| thread.defined(register, code)).try_collect()?;
            values
                .into_iter()
                .all_equal_value()
                .map_err(|_| "the threads of a warp group differ on an operand".to_owned())
        };
        let (descriptor, is_transposed) =
            (agreed(product.descriptors[operand])?, agreed(product.are_transposed[operand])? != 0);
        let sign = signed(agreed(product.signs[operand])?, 32) as f64;
        let [start, leading, stride] = [0, 16, 32].map(|bit| (descriptor >> bit & 0x3fff) << 4);
        if descriptor >> 46 != 1 << 16 {
            return Err("the simulator knows only descriptors with the 128-byte swizzle and no base offset"
                .to_owned());
        }
        let bytes = u64::from(format.width() / 8);
        // Whatever one warp has not waited for, it could read too early.
        let mut observer = threads[0].observer;
        threads.iter().for_each(|thread| observer.seen.meet(&thread.observer.seen));
        let mut element = |line: u64, k: u64| {
            let offset = match is_transposed {
                false => line / 8 * stride + line % 8 * ROW + k * bytes,
                true => line * bytes / ROW * leading + line * bytes % ROW + k / 8 * stride + k % 8 * ROW,
            };
            let (region, range) =
                Region::locate(&mut self.shared, SHARED_WINDOW + swizzle(start + offset), bytes as usize, 1)?;
            region.note_product_read(
                range.clone(),
                &observer,
                usize::from(observer.thread) / WARP_GROUP,
                time,
            )?;
            Ok(region.element(range, code.steps[threads[0].next].1))
        };
        let line = |line| {
            let cells =
                (0..product.depth as u64).map(|k| element(line, k)).collect::<Result<Vec<Cell>, Fault>>()?;
            let undefined_by = cells.iter().fold(0, |source, cell| cell.undefined_by.max(source));
            Ok((cells.iter().map(|cell| sign * format.read(cell.bits)).collect(), undefined_by))
        };
        (0..lines as u64).map(line).collect()
    }

    /// `wgmma.mma_async`, with both factors in shared memory.
    pub fn multiply_shared(&mut self, product: &SharedProduct, threads: &mut [Thread]) -> Result<(), Fault> {
        let (a, b) =
            (self.factor(product, 0, 64, threads)?, self.factor(product, 1, product.columns, threads)?);
        let (format, time) = (product.formats[2], self.global.tick());
        for (index, thread) in threads.iter_mut().enumerate() {
            let (warp, lane, keeps_sum) =
                (index / WAVE, index % WAVE, thread.defined(product.keeps_sum, self.code)? != 0);
            for (element, (&c, &d)) in product.c.iter().zip(&product.d).enumerate() {
                let row = &a[16 * warp + 8 * (element / 2 % 2) + lane / 4];
                let column = &b[8 * (element / 4) + 2 * (lane % 4) + element % 2];
                let c = if keeps_sum { thread.get(c) } else { Cell::new(0) };
                let sum = row.0.iter().zip(&column.0).fold(format.read(c.bits), |sum, (a, b)| sum + a * b);
                thread.set(
                    d,
                    Cell { bits: format.write(sum), undefined_by: c.undefined_by.max(row.1).max(column.1) },
                );
            }
            (thread.last_product, thread.next) = (time, thread.next + 1);
        }
        Ok(())
    }
}
