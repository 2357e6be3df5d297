//! Stores the vectors of a tile. Every element of the tile is written, and nothing outside it.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::registers::{Registers, assemble};
use super::view::Key;
use crate::Assembly;
use crate::builder::Builder;
use crate::code::{FAILURE_SPACE, Ty, Value};

/// The leading `count` lanes of `value` go to `start` and on.
struct Store {
    start: Key,
    value: Value,
    count: usize,
}

/// A place to write, and whether it is an element. Padding takes any real value.
type Slot = (Key, bool);

/// Stores `tile`, whose keys are addresses, and fills `padding`. Vectors have at most `width` lanes.
/// Sets `had_choice` if the other kind of assembly would differ.
pub fn scatter(
    builder: &mut Builder,
    tile: &Registers,
    padding: &[Key],
    width: usize,
    assembly: Assembly,
    had_choice: &mut bool,
) {
    let elements = tile.vectors.iter().flat_map(|(_, keys)| keys.iter().flatten().map(|&key| (key, true)));
    let slots =
        elements.chain(padding.iter().map(|&key| (key, false))).sorted_unstable().dedup().collect_vec();
    // Pieces are stored with spare lanes, which would count as failures.
    let is_failure = |&((pointer, _), _): &Slot| builder.kernel.ty(pointer) == Ty::Pointer(FAILURE_SPACE);
    let assembly = if slots.first().is_some_and(is_failure) { Assembly::Shuffles } else { assembly };
    let mut stores = vec![];
    for run in slots.chunk_by(|(a, _), (b, _)| *b == (a.0, a.1 + 1)) {
        let mut scatterer = Scatterer { builder, tile, run, width, stores: &mut stores, had_choice };
        scatterer.store_run(assembly);
    }
    // Spare lanes may land on later elements, which are written afterwards.
    stores.sort_by_key(|store| store.start);
    for Store { start: (pointer, offset), value, count } in stores {
        builder.store(value, pointer, offset, count);
    }
}

struct Scatterer<'a> {
    builder: &'a mut Builder,
    tile: &'a Registers,
    /// Consecutive slots.
    run: &'a [Slot],
    width: usize,
    stores: &'a mut Vec<Store>,
    had_choice: &'a mut bool,
}

impl Scatterer<'_> {
    fn store_run(&mut self, assembly: Assembly) {
        let mut at = 0;
        let mut whole = FxHashSet::default();
        while at < self.run.len() {
            at = match self.store_whole_vector(at, &mut whole) {
                Some(end) => end,
                None if assembly == Assembly::Pieces && self.run[at].1 => self.store_piece(at),
                None => self.store_assembled(at),
            };
        }
    }

    /// How many lanes of a vector, from `lane` on, suit the slots from `at` on.
    fn matching(&self, vector: usize, lane: usize, at: usize) -> usize {
        let pairs = self.tile.vectors[vector].1[lane..].iter().zip(&self.run[at..]);
        pairs.take_while(|&(&held, &(key, is_element))| held == Some(key) || !is_element).count()
    }

    /// Stores a vector that holds slot `at` and is already in memory order. Returns the next slot to write.
    fn store_whole_vector(&mut self, at: usize, stored: &mut FxHashSet<usize>) -> Option<usize> {
        let (vector, start, lanes) = self.tile.holders(self.run[at].0).find_map(|(vector, lane)| {
            let (start, lanes) = (at.checked_sub(lane)?, self.tile.vectors[vector].1.len());
            let is_wide = 2 * lanes > self.width.min(self.run.len() - start) || lanes > 2;
            (self.matching(vector, 0, start) == lanes && is_wide && !stored.contains(&vector))
                .then_some((vector, start, lanes))
        })?;
        stored.insert(vector);
        self.stores.push(Store {
            start: self.run[start].0,
            value: self.tile.vectors[vector].0,
            count: lanes,
        });
        Some(start + lanes)
    }

    /// Stores the lanes that happen to be in order from slot `at`, with no shuffle but an extraction.
    fn store_piece(&mut self, at: usize) -> usize {
        *self.had_choice = true;
        let holders = self.tile.holders(self.run[at].0);
        let (matching, vector, lane) = holders
            .map(|(vector, lane)| (self.matching(vector, lane, at), vector, lane))
            .max()
            .expect("it is an element");
        let (mut value, mut count) = (self.tile.vectors[vector].0, matching);
        let covering = matching.next_power_of_two();
        if lane == 0 && at + covering <= self.run.len() {
            count = covering;
        } else if lane > 0 || !self.builder.machine.has_masks {
            count = 1 << matching.ilog2().min(lane.trailing_zeros());
        }
        value = self.builder.slice(value, lane, count.next_power_of_two());
        self.stores.push(Store { start: self.run[at].0, value, count });
        at + count.min(matching)
    }

    /// Shuffles a vector into memory order and stores it.
    fn store_assembled(&mut self, at: usize) -> usize {
        let left = (self.run.len() - at).min(self.width);
        let (mut start, mut count) = (at, left);
        if !left.is_power_of_two() && !self.builder.machine.has_masks {
            count = left.next_power_of_two();
            match self.run.len().checked_sub(count) {
                Some(overlapping) => start = overlapping,
                None => count /= 2,
            }
        }
        // Padding repeats the element before it: what an idle register holds could be slow to compute on.
        let element_for =
            |slot: usize| self.run[..=slot].iter().rfind(|(_, is_element)| *is_element).map(|slot| slot.0);
        let wanted: SmallVec<[_; 16]> = (0..count.next_power_of_two())
            .map(|lane| if lane < count { element_for(start + lane) } else { None })
            .collect();
        let value = assemble(self.builder, &self.tile.locate(&wanted), Assembly::Shuffles, &mut false);
        self.stores.push(Store { start: self.run[start].0, value, count });
        start + count
    }
}
