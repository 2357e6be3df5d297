//! The loops of a stage over its tiles.

use itertools::Itertools;
use matforge_ir::Extent;

use super::pack::Packed;
use super::prefetch::Prefetcher;
use super::registers::Registers;
use super::scatter::scatter;
use super::tile::Tiler;
use super::view::{Origin, Storage, View, extent_value};
use crate::code::{IndexOp, Ty, Value};
use crate::schedule::{Lane, Runs};
use crate::{Cut, Expr, Packing, Schedule, Sum};

/// What a nest computes.
pub struct Job<'a> {
    pub value: &'a Expr<View>,
    pub output: &'a View,
    /// The axes of the stage up to here have a position for each tile. Later ones are summed.
    pub outer_axes: usize,
    pub needs_real_lanes: bool,
    /// Hide each tile's pointers from LLVM, which would otherwise keep operands of one tile for the next.
    pub is_isolated: bool,
}

impl Tiler<'_> {
    /// Computes a whole stage. Returns its vectors if the output is in registers.
    pub fn stage(&mut self, job: &Job, packed: Option<Packed>) -> Registers {
        let Schedule { row_axis, column_axis, packing, .. } = self.schedule;
        let in_memory_order = job.output.axes().chain(0..job.outer_axes).unique();
        let plain =
            in_memory_order.filter(|&axis| ![row_axis, column_axis].contains(&Some(axis))).collect_vec();

        let mut results = Registers::default();
        let mut tile = |tiler: &mut Self, rows: usize, columns: usize| {
            if let Some(prefetcher) = &mut tiler.prefetcher {
                prefetcher.step(tiler.builder);
            }

            let value = packed.map(|packed| tiler.redirected(job.value, packed, rows));
            tiler.tile(
                &Job { value: value.as_ref().unwrap_or(job.value), ..*job },
                rows,
                columns,
                &mut results,
            );
        };
        if let (Some(packed), Packing::Block) = (packed, packing) {
            self.pack(job.value, packed, None);
        }
        self.plain_loops(&plain, &mut |tiler| match (packed, packing) {
            (Some(packed), Packing::Panel) => tiler.along_rows(&mut |tiler, rows| {
                tiler.pack(job.value, packed, Some(rows));
                tiler.along_columns(&mut |tiler, columns| tile(tiler, rows, columns));
            }),
            _ => tiler.along_columns(&mut |tiler, columns| {
                tiler.along_rows(&mut |tiler, rows| tile(tiler, rows, columns));
            }),
        });
        results
    }

    pub fn can_mask_tail(&self, job: &Job, packed: Option<Packed>) -> bool {
        let Schedule { row_axis: Some(axis), cover, is_dot: false, .. } = self.schedule else { return false };
        let is_plain = |view: &View| matches!(view.storage, Storage::Memory(pointer) if self.builder.kernel.ty(pointer) == Ty::Pointer(0));
        let suits = |view: &View| {
            !view.depends_on(Some(axis))
                || view.can_mask(axis) && is_plain(view) && self.builder.machine.can_mask(view.element)
        };
        let unsuited = |expr: &Expr<View>| expr.reads().filter(|view| !suits(view)).count();
        let unsuited_but_packed = |sum: &Sum<View>| {
            let sides =
                (0..sum.factors.len()).filter(|&side| packed.is_some_and(|packed| packed.holds(sum, side)));
            sides
                .filter(|_| self.builder.machine.can_mask(sum.element))
                .map(|side| unsuited(&sum.factors[side]))
                .sum::<usize>()
        };
        cover.width > 1
            && cover.group == cover.width
            && !job.needs_real_lanes
            && suits(job.output)
            && unsuited(job.value) == job.value.sums().map(unsuited_but_packed).sum()
    }

    pub fn plain_loops(&mut self, axes: &[usize], body: &mut dyn FnMut(&mut Self)) {
        let Some((&axis, inner)) = axes.split_first() else { return body(self) };
        let runs = |extent| Runs::from_iter((extent > 0).then_some((1, extent)));
        self.along(Some(axis), runs, [1, 1], &mut |tiler, _| tiler.plain_loops(inner, body));
    }

    pub fn along_rows(&mut self, body: &mut dyn FnMut(&mut Self, usize)) {
        let schedule = self.schedule;
        self.along(
            schedule.row_axis,
            |extent| schedule.row_runs(extent),
            [schedule.rows, schedule.cover.group],
            body,
        );
    }

    pub fn along_columns(&mut self, body: &mut dyn FnMut(&mut Self, usize)) {
        let schedule = self.schedule;
        self.along(schedule.column_axis, |extent| schedule.column_runs(extent), [schedule.columns, 1], body);
    }

    /// Calls `body` with the size of each kind of tile along an axis. An extent that is known only at run time
    /// takes as many tiles as fit of each of `sizes` in turn, and then single elements or one masked vector.
    fn along(
        &mut self,
        axis: Option<usize>,
        runs: impl FnOnce(usize) -> Runs,
        sizes: [usize; 2],
        body: &mut dyn FnMut(&mut Self, usize),
    ) {
        let Some(axis) = axis else { return body(self, 1) };
        let mut repeat =
            |tiler: &mut Self, count: Value, expected: usize, start: Value, size: usize, origin: Origin| {
                let counter = tiler.builder.begin_loop(count, expected, tile_number(&mut tiler.prefetcher));
                let position = tiler.builder.arithmetic_with(IndexOp::Mul, counter, size);
                let variable = Some(tiler.builder.arithmetic(IndexOp::Add, position, start));
                tiler.origins[axis] = Origin { variable, ..origin };
                body(tiler, size);
                tiler.builder.end_loop(counter, tile_number(&mut tiler.prefetcher));
            };
        let (extent, mut start) = (self.extents[axis], self.builder.index(0));
        let Extent::Fixed(extent) = extent else {
            let mut left = extent_value(self.builder, extent);
            let is_masked = self.masks_tail && Some(axis) == self.schedule.row_axis;
            for (number, size) in sizes.into_iter().chain((!is_masked).then_some(1)).dedup().enumerate() {
                let count = self.builder.arithmetic_with(IndexOp::Div, left, size);
                let expected = if number == 0 {
                    self.builder.expected(extent) / size
                } else {
                    usize::from(Cut::depth_of(extent).is_none())
                };
                repeat(self, count, expected, start, size, Origin { remaining: size, ..Origin::default() });
                let done = self.builder.arithmetic_with(IndexOp::Mul, count, size);
                start = self.builder.arithmetic(IndexOp::Add, start, done);
                left = self.builder.arithmetic(IndexOp::Sub, left, done);
            }
            if is_masked {
                let count = self.builder.arithmetic_with(IndexOp::Min, left, 1);
                self.tail = Some(left);
                repeat(self, count, 0, start, sizes[1], Origin { remaining: sizes[1], ..Origin::default() });
                self.tail = None;
            }
            return;
        };
        let mut singles = vec![];
        let mut constant = 0;
        for (size, tiles) in runs(extent) {
            if tiles == 1 || self.unrolls(axis) {
                singles.extend((0..tiles).map(|tile| (constant + tile * size, size)));
            } else {
                let count = self.builder.index(tiles as i64);
                let remaining = extent - constant - (tiles - 1) * size;
                repeat(self, count, tiles, start, size, Origin { variable: None, constant, remaining });
            }
            constant += size * tiles;
        }
        for (constant, size) in singles {
            self.origins[axis] = Origin { variable: None, constant, remaining: extent - constant };
            body(self, size);
        }
    }

    /// Computes one tile and writes it. All its loads come before its stores.
    pub fn tile(&mut self, job: &Job, rows: usize, columns: usize, results: &mut Registers) {
        let mut vectors = self.schedule.cover.vectors(rows, columns);
        if job.needs_real_lanes {
            for lanes in &mut vectors {
                let mut last = Lane::default();
                lanes.iter_mut().for_each(|lane| last = *lane.get_or_insert(last));
            }
        }
        let mut hidden: Vec<(Value, Value)> = vec![];
        let value = job.value.map(&mut |view| {
            let mut view = view.advanced(self.builder, &self.origins, 0..job.outer_axes);
            if let (Storage::Memory(pointer), true) = (&mut view.storage, job.is_isolated) {
                let known = hidden.iter().find(|(plain, _)| plain == pointer).map(|&(_, opaque)| opaque);
                let opaque = known.unwrap_or_else(|| self.builder.opaque(*pointer));
                hidden.push((std::mem::replace(pointer, opaque), opaque));
            }
            view
        });
        let values = self.evaluate(&value, &vectors);

        let output = job.output.advanced(self.builder, &self.origins, 0..job.outer_axes);
        if let Some(limit) = self.tail {
            for (value, lanes) in values.into_iter().zip(&vectors) {
                let first = self.addresses(&output, lanes)[0].expect("a masked vector has no spare lanes");
                self.builder.store_some(value, first.key(), limit);
            }
            return;
        }
        let mut own = Registers::default();
        let is_in_memory = matches!(output.storage, Storage::Memory(_));
        let tile = if is_in_memory { &mut own } else { results };
        let mut padding = vec![];
        for (value, lanes) in values.into_iter().zip(&vectors) {
            let addresses = self.addresses(&output, lanes);
            tile.add(value, addresses.iter().map(|address| address.map(|address| address.key())));
            padding.extend(self.padding_after(&output, &addresses));
        }
        if is_in_memory {
            let (width, assembly) = (self.schedule.cover.width, self.schedule.scatter);
            scatter(self.builder, &own, &padding, width, assembly, &mut self.choices.scatter);
        }
    }
}

/// What the loops over tiles carry.
fn tile_number(prefetcher: &mut Option<Prefetcher>) -> &mut [Value] {
    prefetcher.as_mut().map_or(&mut [], |prefetcher| std::slice::from_mut(&mut prefetcher.tile))
}
