//! Fetches the next block of a loop while the current one is computed.
//!
//! A block is read in a burst, when it is packed or first used, and the hardware would leave memory idle
//! in between. So the lines of the next block are dealt out to the tiles of this one.

use std::ops::Range;

use itertools::Itertools;

use super::Lowering;
use super::tile::Tiler;
use super::view::View;
use crate::builder::Builder;
use crate::code::{IndexOp, Value};
use crate::schedule::{Lane, Lanes};
use crate::{Expr, Packing, Role, Schedule, Shifts, Stage, Step};

const LINE: usize = 64;
/// Small blocks are fetched this many bytes ahead, which covers the latency of memory.
const LEAST_DISTANCE: usize = 4096;
/// More prefetches of one array in one tile become a loop.
const MAX_WRITTEN_OUT: usize = 8;

/// The next block of one array: runs of adjacent lines.
#[derive(Clone, PartialEq)]
pub struct Stream {
    start: Value,
    lines_per_run: usize,
    /// The count and the distance in bytes of the runs along each further axis, the fastest first.
    runs: Vec<(usize, Value)>,
}

impl Stream {
    /// What `stage` touches through `view`, unless that is too large to keep.
    pub fn new(builder: &mut Builder, view: &View, stage: &Stage) -> Option<Self> {
        let (start, strides) = view.start_and_strides(builder)?;
        let (mut run_bytes, mut runs) = (view.element.bytes(), vec![]);
        for (axis, stride) in strides {
            let count = stage.nest.largest(stage.extents[axis]).fixed()?;
            match builder.kernel.constant(stride).and_then(|bytes| usize::try_from(bytes).ok()) {
                _ if count == 1 => {}
                Some(bytes) if runs.is_empty() && bytes <= run_bytes + LINE => {
                    run_bytes += (count - 1) * bytes
                }
                _ => runs.push((count, stride)),
            }
        }
        // A short run seldom starts on a line.
        let stream =
            Self { start, lines_per_run: run_bytes.div_ceil(LINE) + usize::from(!runs.is_empty()), runs };
        let bytes = stream.lines().saturating_mul(LINE);
        if !stream.is_scattered() && bytes < LEAST_DISTANCE {
            let further = builder.index((LEAST_DISTANCE - bytes) as i64);
            return Some(Self { start: builder.offset(start, further), ..stream });
        }
        (bytes <= builder.machine.cache_bytes).then_some(stream)
    }

    /// Whether the hardware follows it, if one stage goes through it evenly.
    pub fn is_long_run(&self) -> bool {
        !self.is_scattered() && self.lines_per_run * LINE > LEAST_DISTANCE
    }

    fn is_scattered(&self) -> bool {
        !self.runs.is_empty()
    }

    fn lines(&self) -> usize {
        self.runs.iter().map(|&(count, _)| count).fold(self.lines_per_run, usize::saturating_mul)
    }

    fn address(&self, builder: &mut Builder, line: Value) -> Value {
        let first = (self.lines_per_run, builder.index(LINE as i64));
        let (mut address, mut left) = (self.start, line);
        for (position, &(count, stride)) in [first].iter().chain(&self.runs).enumerate() {
            let mut own = left;
            if position < self.runs.len() {
                left = builder.arithmetic_with(IndexOp::Div, own, count);
                let whole = builder.arithmetic_with(IndexOp::Mul, left, count);
                own = builder.arithmetic(IndexOp::Sub, own, whole);
            }
            let bytes = builder.arithmetic(IndexOp::Mul, own, stride);
            address = builder.offset(address, bytes);
        }
        address
    }
}

/// One stage's part of the fetching.
pub struct Prefetcher {
    /// Each stream, the lines that this stage fetches, and how many of them each tile does.
    shares: Vec<(Stream, Range<usize>, usize)>,
    /// The number of the current tile.
    pub tile: Value,
}

impl Prefetcher {
    /// `part` says which fraction of the loop's time the stage takes.
    pub fn new(
        builder: &mut Builder,
        streams: &[Stream],
        part: Range<f64>,
        stage: &Stage,
        schedule: &Schedule,
    ) -> Option<Self> {
        let tiles_along = |axis: usize| {
            let extent = stage.expected_extent(Some(axis));
            let runs = match Some(axis) {
                own if own == schedule.row_axis => schedule.row_runs(extent),
                own if own == schedule.column_axis => schedule.column_runs(extent),
                _ => return extent,
            };
            runs.iter().map(|&(_, count)| count).sum()
        };
        let tiles = (0..stage.rank).map(tiles_along).fold(1, usize::saturating_mul).max(1);
        let share = |stream: &Stream| {
            let [first, end] =
                [part.start, part.end].map(|part| (part * stream.lines() as f64).round() as usize);
            (first < end).then(|| (stream.clone(), first..end, (end - first).div_ceil(tiles)))
        };
        let shares = streams.iter().filter_map(share).collect_vec();
        (!shares.is_empty()).then(|| Self { shares, tile: builder.index(0) })
    }

    /// Fetches the lines of one tile.
    pub fn step(&mut self, builder: &mut Builder) {
        for (stream, lines, count) in &self.shares {
            let done = builder.arithmetic_with(IndexOp::Mul, self.tile, *count);
            let first = builder.arithmetic_with(IndexOp::Add, done, lines.start);
            let first = builder.arithmetic_with(IndexOp::Min, first, lines.end.saturating_sub(*count));
            let fetch = |builder: &mut Builder, number: Value| {
                let line = builder.arithmetic(IndexOp::Add, first, number);
                let address = stream.address(builder, line);
                builder.prefetch(address);
            };
            if *count <= MAX_WRITTEN_OUT && stream.runs.is_empty() || *count == 1 {
                for number in 0..*count {
                    let number = builder.index(number as i64);
                    fetch(builder, number);
                }
            } else {
                let total = builder.index(*count as i64);
                let counter = builder.begin_loop(total, *count, &mut []);
                fetch(builder, counter);
                builder.end_loop(counter, &mut []);
            }
        }
        self.tile = builder.arithmetic_with(IndexOp::Add, self.tile, 1);
    }
}

impl Tiler<'_> {
    /// A blocked product reads its other factor in place, a short run for each column, which is over before the
    /// hardware has noticed it. So the tile that has these vectors fetches the current terms of the next columns.
    pub fn fetch_next_terms(&mut self, factors: &[Expr<View>], vectors: &[Lanes]) {
        if self.schedule.packing != Packing::Block {
            return;
        }
        let [row_axis, column_axis, depth_axis] = self.axes();
        let columns = vectors.iter().flatten().flatten().map(|lane| lane.column + 1).max().unwrap_or(0);
        let is_streamed = |view: &&View| {
            view.depends_on(depth_axis) && view.depends_on(column_axis) && !view.depends_on(row_axis)
        };
        for view in factors.iter().flat_map(Expr::reads).filter(is_streamed) {
            let lane = |column: u16, depth: u16| Some(Lane { row: 0, column, depth });
            let next = match view.fastest.map(|(axis, _)| axis) {
                axis if axis == depth_axis => {
                    (columns..2 * columns).map(|column| lane(column, 0)).collect_vec()
                }
                axis if axis == column_axis => {
                    (0..self.schedule.depth as u16).map(|depth| lane(2 * columns, depth)).collect()
                }
                _ => continue,
            };
            for address in self.addresses(view, &next).into_iter().flatten() {
                let bytes = self.builder.index(address.offset * view.element.bytes() as i64);
                let address = self.builder.offset(address.pointer, bytes);
                self.builder.prefetch(address);
            }
        }
    }
}

impl Lowering<'_> {
    /// What `steps`, which share their loops, will touch in the next iteration of arrays too large for the cache.
    pub(super) fn streams(&mut self, steps: &[Step]) -> Vec<Stream> {
        let current = self.builder.blocks.clone();
        self.builder.blocks.iter_mut().for_each(|block| block.start = block.next);
        let mut streams = vec![];
        for Step { stage, .. } in steps {
            for read in stage.value.reads().chain([&stage.written()]) {
                let ty = &self.buffers[read.buffer].ty;
                let bytes = ty
                    .fixed_shape()
                    .map(|shape| shape.into_iter().fold(ty.element.bytes(), usize::saturating_mul));
                let is_repacked = matches!(self.buffers[read.buffer].role, Role::Constant(_));
                let is_large =
                    !is_repacked && bytes.is_none_or(|bytes| bytes > self.builder.machine.cache_bytes);
                let is_foreseen = read.index.iter().all(|index| index.offset.is_none());
                if is_large && is_foreseen && read.index.iter().any(|index| index.shifts != Shifts::NONE) {
                    let view = self.view(read);
                    streams.extend(
                        Stream::new(&mut self.builder, &view, stage).filter(|new| !streams.contains(new)),
                    );
                }
            }
        }
        self.builder.blocks = current;

        let is_even = matches!(steps, [only] if only.schedule.packing == Packing::None);
        streams.retain(|stream| !(is_even && stream.is_long_run()));
        streams
    }
}
