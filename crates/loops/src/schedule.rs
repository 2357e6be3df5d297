//! How a stage is computed: its tiles, and the elements that each vector lane holds.

use std::fmt;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::Stage;
use crate::layout::narrowed;

/// An element, by its distance from the corner of a tile along the rows, the columns and the summed axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Lane {
    pub row: u16,
    pub column: u16,
    pub depth: u16,
}

/// The element in each lane of a vector, or `None` in a spare lane.
pub(crate) type Lanes = SmallVec<[Option<Lane>; 16]>;

/// What becomes of the rows that do not fill a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tail {
    /// They form a group with spare lanes.
    Pad,
    /// They form a full group with the rows before them, which are computed twice.
    Overlap,
    /// They form a group of the next power of two, so that more columns share a vector.
    Pack,
    /// They follow each other column after column, with no spare lanes.
    Flat,
}

/// A way to cover a tile with vectors.
///
/// The rows are cut into groups, and each group is laid into vectors column after column. A group as tall
/// as a vector gives one vector a column; a lower one puts several columns in a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cover {
    /// The lanes of a full vector.
    pub width: usize,
    /// The rows of a group.
    pub group: usize,
    /// The remaining rows.
    pub tail: Tail,
}

impl Cover {
    /// The first row, the rows, and the lanes per column of the group that takes the remaining rows.
    fn tail_group(self, rows: usize) -> Option<(usize, usize, usize)> {
        let (start, left) = (rows - rows % self.group, rows % self.group);
        (left > 0).then_some(match self.tail {
            Tail::Overlap if start > 0 => (rows - self.group, self.group, self.group),
            Tail::Pad | Tail::Overlap => (start, left, self.group),
            Tail::Pack => (start, left, left.next_power_of_two()),
            Tail::Flat => (start, left, left),
        })
    }

    /// How many vectors cover a tile.
    pub fn count(self, rows: usize, columns: usize) -> usize {
        let vectors = |pitch: usize| (pitch * columns).div_ceil(self.width);
        rows / self.group * vectors(self.group)
            + self.tail_group(rows).map_or(0, |(_, _, pitch)| vectors(pitch))
    }

    /// The vectors that cover a tile, in the order that keeps the fewest operands alive.
    pub(crate) fn vectors(self, rows: usize, columns: usize) -> Vec<Lanes> {
        let groups = (0..rows / self.group).map(|group| (group * self.group, self.group, self.group));
        let mut vectors: Vec<Lanes> = vec![];
        for (start, height, pitch) in groups.chain(self.tail_group(rows)) {
            let slots = (0..columns).cartesian_product(0..pitch).map(|(column, row)| {
                (row < height).then_some(Lane { row: (start + row) as u16, column: column as u16, depth: 0 })
            });
            vectors.extend(slots.collect_vec().chunks(self.width).map(|chunk| narrowed(chunk).collect()));
        }
        if rows.div_ceil(self.group) <= (self.group * columns).div_ceil(self.width) {
            vectors.sort_by_key(|lanes| lanes.iter().flatten().last().map(|lane| lane.column));
        }
        vectors
    }
}

/// How a vector is put together when no single load, store or register has its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Assembly {
    /// From pieces that are already in place: blends of loads, or several narrow stores.
    Pieces,
    /// By shuffling whole segments, whose other lanes serve other vectors.
    Shuffles,
}

/// Whether the factor that varies along the rows is copied to contiguous panels, one for each row of tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// It is read where it is.
    None,
    /// Each panel is filled just before its row of tiles.
    Panel,
    /// All are filled first, and each column of tiles runs through them.
    Block,
}

/// How a stage is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The axis of the output that runs along the rows of a tile, and so along vectors.
    pub row_axis: Option<usize>,
    /// The axis along the columns of a tile. Further axes are plain outer loops.
    pub column_axis: Option<usize>,
    /// The most rows of a tile.
    pub rows: usize,
    /// The most columns of a tile.
    pub columns: usize,
    /// The vectors of a tile.
    pub cover: Cover,
    /// No loops at all, as operands and results in registers require.
    pub is_unrolled: bool,
    /// How many terms of a sum are added per iteration.
    pub depth: usize,
    /// How many partial sums hide the latency of addition.
    pub partial_sums: usize,
    /// Vectors run along the summed axis, and are added across at the end.
    pub is_dot: bool,
    /// What is copied for the sums.
    pub packing: Packing,
    /// How operands are read.
    pub gather: Assembly,
    /// How the result is written.
    pub scatter: Assembly,
}

impl Schedule {
    /// One vector at a time along `row_axis`, which is right for any stage in memory.
    pub fn plain(row_axis: Option<usize>, column_axis: Option<usize>, width: usize) -> Self {
        Self {
            row_axis,
            column_axis,
            rows: width,
            columns: 1,
            cover: Cover { width, group: width, tail: Tail::Overlap },
            is_unrolled: false,
            depth: 1,
            partial_sums: 1,
            is_dot: false,
            packing: Packing::None,
            gather: Assembly::Pieces,
            scatter: Assembly::Pieces,
        }
    }

    /// Whether the whole stage is one tile, so that it reads everything before it writes anything.
    pub fn is_one_tile(&self, stage: &Stage) -> bool {
        let tile = |axis| match Some(axis) {
            axis if axis == self.row_axis => self.rows,
            axis if axis == self.column_axis => self.columns,
            _ => 1,
        };
        stage.nest.0.is_empty()
            && (0..stage.rank)
                .all(|axis| stage.extents[axis].fixed().is_some_and(|extent| extent <= tile(axis)))
    }

    /// The tiles along the rows of an axis of this extent: their size and number, in order.
    pub fn row_runs(&self, extent: usize) -> Runs {
        runs(extent, self.rows, self.cover.group)
    }

    /// The tiles that an axis whose extent is known only at run time gets for this extent. The last may be one
    /// whole vector under a mask.
    pub(crate) fn run_time_row_runs(&self, extent: usize, masks_tail: bool) -> Runs {
        let (left, group) = (extent % self.rows, self.cover.group);
        let rest = if masks_tail { (group, (left % group).min(1)) } else { (1, left % group) };
        Runs::from_iter([(self.rows, extent / self.rows), (group, left / group), rest])
    }

    /// The tiles along the columns.
    pub fn column_runs(&self, extent: usize) -> Runs {
        // The fewest columns that fill whole vectors.
        let filling = self.cover.width >> self.cover.group.trailing_zeros().min(self.cover.width.ilog2());
        runs(extent, self.columns, if self.columns.is_multiple_of(filling) { filling } else { 1 })
    }
}

/// Sizes of tiles, each with how many there are.
pub type Runs = SmallVec<[(usize, usize); 3]>;

/// Cuts `extent` into tiles of at most `most`, as equal as whole granules allow. A small last tile would
/// have too few independent sums to keep the multipliers busy.
fn runs(extent: usize, most: usize, granule: usize) -> Runs {
    if extent <= most {
        return Runs::from_iter((extent > 0).then_some((extent, 1)));
    }
    let granules = extent.div_ceil(granule);
    let tiles = granules.div_ceil((most / granule).max(1));
    let (size, larger) = (granules / tiles * granule, granules % tiles);
    let all = [(size + granule, larger), (size, tiles - larger - 1), (size + extent - granules * granule, 1)];
    let merged = all.into_iter().coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
    merged.filter(|&(_, count)| count > 0).collect()
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Cover { width, group, tail } = self.cover;
        write!(f, "{}x{} tiles", self.rows, self.columns)?;
        if self.is_dot {
            write!(f, ", {width} lanes along the sum")?;
        } else if let Some(axis) = self.row_axis {
            write!(
                f,
                ", {width} lanes over {group} of axis {axis}, tail {}",
                format!("{tail:?}").to_lowercase()
            )?;
        }
        let notes = [
            (self.is_unrolled, "unrolled".to_owned()),
            (!self.is_unrolled && self.depth > 1, format!("{} terms per iteration", self.depth)),
            (self.partial_sums > 1, format!("{} partial sums", self.partial_sums)),
            (self.packing == Packing::Panel, "packed panel".to_owned()),
            (self.packing == Packing::Block, "packed block".to_owned()),
            (self.gather == Assembly::Shuffles, "shuffled reads".to_owned()),
            (self.scatter == Assembly::Shuffles, "shuffled writes".to_owned()),
        ];
        notes.iter().filter(|(applies, _)| *applies).try_for_each(|(_, note)| write!(f, ", {note}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cover_the_extent_exactly() {
        for (extent, granule, factor) in itertools::iproduct!(0..60, [1, 2, 4, 8], 1..5) {
            let runs = runs(extent, granule * factor, granule);
            assert_eq!(runs.iter().map(|(size, count)| size * count).sum::<usize>(), extent);
            assert!(runs.iter().all(|&(size, _)| (1..=granule * factor).contains(&size)));
        }
    }

    #[test]
    fn covers_hold_every_element_of_their_tile_and_no_other() {
        let tails = [Tail::Pad, Tail::Overlap, Tail::Pack, Tail::Flat];
        for (rows, columns, group, tail) in itertools::iproduct!(1..12, 1..6, [2, 4, 8], tails) {
            let cover = Cover { width: 8, group, tail };
            let vectors = cover.vectors(rows, columns);
            assert_eq!(vectors.len(), cover.count(rows, columns));
            let held = vectors.iter().flatten().flatten().map(|lane| (lane.row.into(), lane.column.into()));
            assert!(held.sorted().dedup().eq((0..rows).cartesian_product(0..columns)));
        }
    }
}
