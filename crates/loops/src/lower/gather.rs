//! Loads any vector of elements from memory, touching nothing outside their buffer.

use matforge_ir::Element;
use smallvec::SmallVec;

use super::registers::{Picks, merge};
use super::view::Address;
use crate::Assembly;
use crate::builder::Builder;
use crate::code::Value;

/// The element wanted in each lane.
pub type Addresses = SmallVec<[Option<Address>; 16]>;

/// Beyond this, blending one load after another always loses to shuffles.
const MAX_PIECES: usize = 3;

/// One load, which puts `start + lane % period` in each lane.
#[derive(Clone, Copy)]
struct Piece {
    start: Address,
    period: usize,
    /// Less than the period if the load is masked.
    count: usize,
}

impl Piece {
    fn gives(&self, lane: usize, address: Address) -> bool {
        address.within(self.start, self.count) == Some(lane % self.period)
    }

    fn load(&self, builder: &mut Builder, element: Element, lanes: usize) -> Value {
        let Address { pointer, offset, .. } = self.start;
        if self.count < self.period {
            builder.load(element, pointer, offset, self.count, lanes)
        } else {
            builder.load_repeated(element, pointer, offset, self.period, lanes)
        }
    }
}

/// A vector of the wanted elements. Sets `had_choice` if the other kind of assembly would differ.
pub fn gather(
    builder: &mut Builder,
    element: Element,
    wanted: &Addresses,
    assembly: Assembly,
    had_choice: &mut bool,
) -> Value {
    if let Some(pieces) = find_pieces(builder, wanted, MAX_PIECES) {
        let is_free =
            pieces.len() == 1 && (builder.machine.has_broadcast_loads || pieces[0].period == wanted.len());
        *had_choice |= !is_free;
        if is_free || assembly == Assembly::Pieces {
            return blend(builder, element, wanted, &pieces);
        }
    }
    shuffle_windows(builder, element, wanted)
}

/// Loads that between them put every wanted element in its lane, if `most` are enough.
fn find_pieces(builder: &Builder, wanted: &Addresses, most: usize) -> Option<SmallVec<[Piece; 4]>> {
    let mut pieces = SmallVec::new();
    let mut missing: SmallVec<[(usize, Address); 16]> =
        wanted.iter().enumerate().filter_map(|(lane, address)| Some((lane, (*address)?))).collect();
    while let Some(&(lane, address)) = missing.first() {
        if pieces.len() == most {
            return None;
        }
        let mut best = (0, Piece { start: address, period: 1, count: 1 });
        for period in (0..=wanted.len().ilog2()).map(|power| 1 << power) {
            let start = address.moved(-((lane % period) as i64));
            let may_mask = builder.machine.has_masks && period == wanted.len();
            if start.holds(if may_mask { 1 } else { period }) {
                let piece = Piece { start, period, count: period.min(start.after as usize) };
                let given = missing.iter().filter(|&&(lane, address)| piece.gives(lane, address)).count();
                if given > best.0 {
                    best = (given, piece);
                }
                if given == missing.len() {
                    break;
                }
            }
        }
        missing.retain(|&mut (lane, address)| !best.1.gives(lane, address));
        pieces.push(best.1);
    }
    Some(pieces)
}

fn blend(builder: &mut Builder, element: Element, wanted: &Addresses, pieces: &[Piece]) -> Value {
    let mut blended = pieces[0].load(builder, element, wanted.len());
    for piece in &pieces[1..] {
        let loaded = piece.load(builder, element, wanted.len());
        let pick = |(lane, address): (usize, &Option<Address>)| {
            Some((
                if address.is_some_and(|address| piece.gives(lane, address)) { loaded } else { blended },
                lane,
            ))
        };
        blended = builder.shuffle(wanted.iter().enumerate().map(pick));
    }
    blended
}

/// Loads a window of consecutive elements into each segment, as often as needed, and shuffles within segments.
fn shuffle_windows(builder: &mut Builder, element: Element, wanted: &Addresses) -> Value {
    let segment = builder.machine.segment_lanes(element).min(wanted.len());
    let windows: SmallVec<[_; 2]> =
        wanted.chunks(segment).map(|lanes| choose_windows(builder, lanes)).collect();
    let mut rows: SmallVec<[Value; 8]> = SmallVec::new();
    for row in 0..windows.iter().map(|windows| windows.len()).max().unwrap_or(0) {
        let held = |lane: usize| {
            let &(start, count) = windows[lane / segment].get(row)?;
            (lane % segment < count).then(|| start.moved((lane % segment) as i64))
        };
        let addresses = (0..wanted.len()).map(held).collect();
        let pieces = find_pieces(builder, &addresses, usize::MAX).expect("there is no limit");
        rows.push(blend(builder, element, &addresses, &pieces));
    }
    let pick = |(lane, address): (usize, &Option<Address>)| {
        let mut own = windows[lane / segment].iter().zip(&rows);
        own.find_map(|(&(start, count), &row)| {
            Some((row, lane - lane % segment + address.as_ref()?.within(start, count)?))
        })
    };
    merge(builder, &wanted.iter().enumerate().map(pick).collect::<Picks>(), segment)
}

/// The start and length of windows that hold the elements wanted in one segment.
fn choose_windows(builder: &Builder, wanted: &[Option<Address>]) -> SmallVec<[(Address, usize); 4]> {
    let mut windows: SmallVec<[(Address, usize); 4]> = SmallVec::new();
    let serves_all =
        |start: Address, count| wanted.iter().flatten().all(|address| address.within(start, count).is_some());
    for &address in wanted.iter().flatten() {
        if windows.iter().any(|&(start, count)| address.within(start, count).is_some()) {
            continue;
        }
        let room = ((address.before + address.after) as usize).min(wanted.len());
        let count = if builder.machine.has_masks { room } else { 1 << room.ilog2() };
        let starting = |back: i64| address.moved(-back.clamp(count as i64 - address.after, address.before));
        let (aligned, tight) = (starting(address.phase % count as i64), starting(0));
        windows.push((
            if serves_all(tight, count) && !serves_all(aligned, count) { tight } else { aligned },
            count,
        ));
    }
    windows
}
