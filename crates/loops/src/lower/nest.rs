//! The loops of a stage over its tiles.

use itertools::Itertools;
use matforge_ir::Extent;

use super::registers::Registers;
use super::scatter::scatter;
use super::tile::Tiler;
use super::view::{Origin, Storage, View, extent_value};
use crate::builder::Builder;
use crate::code::{IndexOp, Value};
use crate::schedule::{Lane, Runs};
use crate::{Assembly, Expr, Index, Layout, Schedule, Sum};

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
    pub fn stage(&mut self, job: &Job, mut panel_space: Option<Value>) -> Registers {
        let Schedule { row_axis, column_axis, .. } = self.schedule;
        let in_memory_order = job.output.axes().chain(0..job.outer_axes).unique();
        let plain =
            in_memory_order.filter(|&axis| ![row_axis, column_axis].contains(&Some(axis))).collect_vec();
        let mut results = Registers::default();
        self.plain_loops(&plain, &mut |tiler| {
            let Some(space) = &mut panel_space else {
                return tiler.along_columns(&mut |tiler, columns| {
                    tiler.along_rows(&mut |tiler, rows| tiler.tile(job, rows, columns, &mut results));
                });
            };
            tiler.along_rows(&mut |tiler, rows| {
                let mut value = job.value.clone();
                tiler.pack_panels(&mut value, rows, job.outer_axes, &mut space.clone());
                let job = Job { value: &value, ..*job };
                tiler.along_columns(&mut |tiler, columns| tiler.tile(&job, rows, columns, &mut results));
            });
        });
        results
    }

    fn plain_loops(&mut self, axes: &[usize], body: &mut dyn FnMut(&mut Self)) {
        let Some((&axis, inner)) = axes.split_first() else { return body(self) };
        let runs = |extent| Runs::from_iter((extent > 0).then_some((1, extent)));
        self.along(Some(axis), runs, [1, 1], &mut |tiler, _| tiler.plain_loops(inner, body));
    }

    fn along_rows(&mut self, body: &mut dyn FnMut(&mut Self, usize)) {
        let schedule = self.schedule;
        self.along(
            schedule.row_axis,
            |extent| schedule.row_runs(extent),
            [schedule.rows, schedule.cover.group],
            body,
        );
    }

    fn along_columns(&mut self, body: &mut dyn FnMut(&mut Self, usize)) {
        let schedule = self.schedule;
        self.along(schedule.column_axis, |extent| schedule.column_runs(extent), [schedule.columns, 1], body);
    }

    /// Calls `body` with the size of each kind of tile along an axis. An extent that is known only at run time
    /// takes as many tiles as fit of each of `sizes` in turn, and then single elements.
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
                let counter = tiler.builder.begin_loop(count, expected, &mut []);
                let position = tiler.builder.arithmetic_with(IndexOp::Mul, counter, size);
                let variable = Some(tiler.builder.arithmetic(IndexOp::Add, position, start));
                tiler.origins[axis] = Origin { variable, ..origin };
                body(tiler, size);
                tiler.builder.end_loop(counter, &mut []);
            };
        let (extent, mut start) = (self.extents[axis], self.builder.index(0));
        let Extent::Fixed(extent) = extent else {
            let mut left = extent_value(self.builder, extent);
            for (number, size) in sizes.into_iter().chain([1]).dedup().enumerate() {
                let count = self.builder.arithmetic_with(IndexOp::Div, left, size);
                let expected = if number == 0 { extent.expected() / size } else { 1 };
                repeat(self, count, expected, start, size, Origin { remaining: size, ..Origin::default() });
                let done = self.builder.arithmetic_with(IndexOp::Mul, count, size);
                start = self.builder.arithmetic(IndexOp::Add, start, done);
                left = self.builder.arithmetic(IndexOp::Sub, left, done);
            }
            return;
        };
        let mut singles = vec![];
        let mut constant = 0;
        for (size, tiles) in runs(extent) {
            if tiles == 1 || self.schedule.is_unrolled {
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
    fn tile(&mut self, job: &Job, rows: usize, columns: usize, results: &mut Registers) {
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
        let mut own = Registers::default();
        let is_in_memory = matches!(output.storage, Storage::Memory(_));
        let tile = if is_in_memory { &mut own } else { results };
        let mut padding = vec![];
        for (value, lanes) in values.into_iter().zip(&vectors) {
            let addresses = self.addresses(&output, lanes);
            tile.add(value, addresses.iter().map(|address| address.map(|address| address.key())));
            if let Some((axis, Some(extent))) = output.fastest {
                let is_known = self.origins[axis].variable.is_none() || output.local_axis.is_some();
                let last = addresses
                    .iter()
                    .flatten()
                    .filter(|address| is_known && address.phase + 1 == extent as i64);
                padding
                    .extend(last.flat_map(|last| (1..=output.padding).map(|by| last.moved(by as i64).key())));
            }
        }
        if is_in_memory {
            let (width, assembly) = (self.schedule.cover.width, self.schedule.scatter);
            scatter(self.builder, &own, &padding, width, assembly, &mut self.choices.scatter);
        }
    }

    /// Copies the current rows of each factor that varies along them to scratch, and redirects `expr` there.
    fn pack_panels(&mut self, expr: &mut Expr<View>, rows: usize, outer_axes: usize, space: &mut Value) {
        match expr {
            Expr::Read(_) | Expr::Constant(..) | Expr::Position => {}
            Expr::Apply(_, _, operands) => {
                operands.iter_mut().for_each(|operand| self.pack_panels(operand, rows, outer_axes, space));
            }
            Expr::Sum(sum) => {
                sum.seed.iter_mut().for_each(|seed| self.pack_panels(seed, rows, outer_axes, space));
                let depends = |factor: &Expr<View>, axis| factor.reads().any(|view| view.depends_on(axis));
                let Schedule { row_axis, column_axis, .. } = self.schedule;
                let side = sum
                    .factors
                    .iter()
                    .position(|factor| depends(factor, row_axis) && !depends(factor, column_axis));
                if let (Some(side), Some(row_axis), &[depth_axis]) = (side, row_axis, &sum.axes[..]) {
                    let panel = self.pack_panel(sum, side, [row_axis, depth_axis], rows, outer_axes, *space);
                    let bytes = panel_bytes(self.builder, &self.schedule, sum, self.extents);
                    *space = self.builder.offset(*space, bytes);
                    sum.factors[side] = Expr::Read(panel);
                }
            }
        }
    }

    fn pack_panel(
        &mut self,
        sum: &Sum<View>,
        side: usize,
        axes: [usize; 2],
        rows: usize,
        outer_axes: usize,
        space: Value,
    ) -> View {
        let outer = self.schedule;
        let (width, depth) = (outer.cover.width, self.extents[axes[1]]);
        let layout = Layout::padded([0, 1], rows, width);
        let mut panel = View::new(
            self.builder,
            Storage::Memory(space),
            sum.element,
            &layout,
            &axes.map(Index::along),
            &[Extent::Fixed(rows), depth],
        );
        panel.local_axis = Some((axes[0], rows));
        // The columns of tiles have no position yet, and the factor does not depend on them.
        let source =
            sum.factors[side].map(&mut |view| view.advanced(self.builder, &self.origins, 0..outer_axes));
        let transposes = source.reads().any(|view| view.fastest.is_some_and(|(axis, _)| axis == axes[1]));
        let columns = if transposes { self.builder.machine.segment_lanes(sum.element).min(width) } else { 1 };
        let gather = if transposes { Assembly::Shuffles } else { Assembly::Pieces };
        let mut cover = Schedule::plain(None, None, width).cover;
        cover.tail =
            if outer.cover.tail == crate::Tail::Overlap { outer.cover.tail } else { crate::Tail::Pad };
        let columns = columns.max(2);
        self.schedule =
            Schedule { rows, columns, cover, gather, ..Schedule::plain(Some(axes[0]), Some(axes[1]), width) };
        let choices = self.choices;
        self.along_columns(&mut |tiler, columns| {
            let mut advance =
                |view: &View| view.advanced(tiler.builder, &tiler.origins, axes[1]..axes[1] + 1);
            let (value, output) = (source.map(&mut advance), advance(&panel));
            let job = Job {
                value: &value,
                output: &output,
                outer_axes: 0,
                needs_real_lanes: false,
                is_isolated: false,
            };
            tiler.tile(&job, rows, columns, &mut Registers::default());
        });
        (self.schedule, self.choices) = (outer, choices);
        panel
    }
}

/// The scratch that the panel of one sum takes, rounded to whole cache lines.
pub fn panel_bytes<R>(builder: &mut Builder, schedule: &Schedule, sum: &Sum<R>, extents: &[Extent]) -> Value {
    let &[axis] = &sum.axes[..] else { return builder.index(0) };
    let depth = extent_value(builder, extents[axis]);
    let column = schedule.rows.next_multiple_of(schedule.cover.width) * sum.element.bytes();
    let bytes = builder.arithmetic_with(IndexOp::Mul, depth, column);
    super::scratch::whole_lines(builder, bytes)
}
