//! Builds any vector from the lanes of others, with shuffles that the machine does cheaply.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::view::Key;
use crate::Assembly;
use crate::builder::Builder;
use crate::code::Value;

/// For each lane of a vector, the vector and the lane that it comes from.
pub type Picks = SmallVec<[Option<(Value, usize)>; 16]>;

/// Elements held in vectors.
#[derive(Clone, Default)]
pub struct Registers {
    pub vectors: Vec<(Value, SmallVec<[Option<Key>; 16]>)>,
    holders: FxHashMap<Key, SmallVec<[(u16, u16); 2]>>,
}

impl Registers {
    /// The pointer in the keys of a buffer that is not in memory.
    pub const NO_POINTER: Value = Value(u32::MAX);

    pub fn add(&mut self, value: Value, keys: impl Iterator<Item = Option<Key>>) {
        let keys: SmallVec<_> = keys.collect();
        for (lane, key) in keys.iter().enumerate() {
            if let Some(key) = key {
                self.holders.entry(*key).or_default().push((self.vectors.len() as u16, lane as u16));
            }
        }
        self.vectors.push((value, keys));
    }

    /// The vectors, by number, and the lanes that hold an element.
    pub fn holders(&self, key: Key) -> impl Iterator<Item = (usize, usize)> {
        self.holders.get(&key).into_iter().flatten().map(|&(vector, lane)| (vector.into(), lane.into()))
    }

    /// Where to take each wanted element from. An element held twice comes from the vector that serves most.
    pub fn locate(&self, wanted: &[Option<Key>]) -> Picks {
        let served = |vector: usize| {
            wanted.iter().filter(|key| key.is_some() && self.vectors[vector].1.contains(key)).count()
        };
        let locate = |to: usize, key: Key| {
            let (vector, lane) = match self.holders(key).exactly_one() {
                Ok(only) => only,
                Err(all) => all
                    .max_by_key(|&(vector, lane)| (served(vector), lane == to))
                    .expect("a buffer holds all its elements"),
            };
            (self.vectors[vector].0, lane)
        };
        wanted.iter().enumerate().map(|(to, key)| key.map(|key| locate(to, key))).collect()
    }
}

/// A vector of the picked lanes. Sets `had_choice` if the other kind of assembly would differ.
pub fn assemble(builder: &mut Builder, picks: &Picks, assembly: Assembly, had_choice: &mut bool) -> Value {
    let sources = distinct(picks.iter().flatten().map(|&(source, _)| source));
    let segment = builder.machine.segment_lanes(builder.element(sources[0]));
    let crosses = picks
        .iter()
        .enumerate()
        .any(|(to, pick)| pick.is_some_and(|(_, from)| from / segment != to / segment));
    *had_choice |= crosses && sources.len() <= 2;
    if sources.len() <= 2 && (!crosses || assembly == Assembly::Pieces) {
        return builder.shuffle(picks.iter().copied());
    }
    if !crosses && sources.iter().all(|&source| builder.lanes(source) == picks.len()) {
        return merge(builder, picks, segment.min(picks.len()));
    }
    // First bring whole segments to where they are needed, so that the rest stays within segments.
    let segment = segment.min(picks.len());
    let chunk_of = |&(source, lane): &(Value, usize)| (source, lane - lane % segment);
    let chunks =
        picks.chunks(segment).map(|picks| distinct(picks.iter().flatten().map(chunk_of))).collect_vec();
    let mut rows = vec![];
    for row in 0..chunks.iter().map(|chunks| chunks.len()).max().unwrap_or(0) {
        let lanes: Picks = (0..picks.len())
            .map(|to| {
                let &(source, start) = chunks[to / segment].get(row)?;
                Some((source, start + to % segment)).filter(|&(_, lane)| lane < builder.lanes(source))
            })
            .collect();
        rows.push(builder.shuffle(lanes.into_iter()));
    }
    let from_rows = picks.iter().enumerate().map(|(to, pick)| {
        let pick = pick.as_ref()?;
        let row = chunks[to / segment].iter().position(|&chunk| chunk == chunk_of(pick))?;
        Some((rows[row], to - to % segment + pick.1 % segment))
    });
    merge(builder, &from_rows.collect(), segment)
}

/// A vector of the picked lanes, each of which stays in its segment.
///
/// Where each source gives one lane a segment, as in a transpose, the partial results also carry the
/// neighbours of those lanes. They are then the same for neighbouring vectors, and are shared: n vectors
/// take n log n shuffles, not n².
pub fn merge(builder: &mut Builder, picks: &Picks, segment: usize) -> Value {
    let sources = distinct(picks.iter().flatten().map(|&(source, _)| source));
    let is_wide = |&source: &Value| builder.lanes(source) == 8 && builder.element(source).bytes() == 8;
    let is_whole_square = [segment, picks.len(), sources.len()] == [8; 3] && sources.iter().all(is_wide);
    merge_halves(builder, picks, segment, is_whole_square)
}

fn merge_halves(builder: &mut Builder, picks: &Picks, segment: usize, is_whole_square: bool) -> Value {
    let sources = distinct(picks.iter().flatten().map(|&(source, _)| source));
    if sources.len() <= 2 {
        return builder.shuffle(picks.iter().copied());
    }
    let mut merged = picks.clone();
    for half in sources.chunks(sources.len().next_power_of_two() / 2).filter(|half| half.len() > 1) {
        let in_half = |pick: &Option<(Value, usize)>| pick.filter(|(source, _)| half.contains(source));
        let own: Picks = picks.iter().map(in_half).collect();
        let wide = if is_whole_square {
            Some(with_alternates(&own, half))
        } else {
            with_neighbours(&own, half, segment)
        };
        let wide = wide.unwrap_or_else(|| own.clone());
        let value = merge_halves(builder, &wide, segment, is_whole_square);
        for (to, pick) in own.iter().enumerate().filter(|(_, pick)| pick.is_some()) {
            let lane = if wide[to] == *pick { Some(to) } else { wide.iter().position(|held| held == pick) };
            merged[to] = lane.map(|lane| (value, lane));
        }
    }
    builder.shuffle(merged.into_iter())
}

/// For a transpose of eight vectors of eight wide lanes: `picks` of two or four sources, with every second or
/// fourth lane beside them. In this order each shuffle moves only single lanes within pairs, or whole pairs, so it
/// needs no vector of indices.
fn with_alternates(picks: &Picks, sources: &[Value]) -> Picks {
    let (ways, mut wide): (_, Picks) = (sources.len(), SmallVec::from_elem(None, picks.len()));
    for (slot, &source) in sources.iter().enumerate() {
        let first = picks.iter().flatten().find(|pick| pick.0 == source).map_or(0, |pick| pick.1 % ways);
        for (step, lane) in (first..picks.len()).step_by(ways).enumerate() {
            wide[slot / 2 * 4 + 2 * step + slot % 2] = Some((source, lane));
        }
    }
    wide
}

/// `picks` interleaved with their aligned neighbours, if each source gives one lane a segment.
fn with_neighbours(picks: &Picks, sources: &[Value], segment: usize) -> Option<Picks> {
    let ways = sources.len().next_power_of_two();
    let block = Some(segment / ways).filter(|&block| block > 1)?;
    let mut wide: Picks = SmallVec::from_elem(None, picks.len());
    for (to, &(source, lane)) in picks.iter().enumerate().filter_map(|(to, pick)| Some((to, pick.as_ref()?)))
    {
        let first = to - to % segment + sources.iter().position(|&other| other == source)?;
        if wide[first].is_some() && wide[first + lane % block * ways] != Some((source, lane)) {
            return None;
        }
        (0..block).for_each(|step| wide[first + step * ways] = Some((source, lane - lane % block + step)));
    }
    Some(wide)
}

/// The distinct items of a short list, in order.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> SmallVec<[T; 8]> {
    let mut found = SmallVec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}
