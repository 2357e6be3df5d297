//! Copies the factor that varies along the rows into panels: one for each row of tiles, in the order of use.

use itertools::Itertools;
use matforge_ir::{Element, Extent};

use super::nest::Job;
use super::registers::Registers;
use super::scratch::whole_lines;
use super::tile::Tiler;
use super::view::{Origin, Storage, View, extent_value, largest_value};
use super::weights::Weights;
use crate::builder::Builder;
use crate::code::{IndexOp, Value};
use crate::{Assembly, Buffer, Expr, Index, Layout, Packing, Read, Schedule, Stage, Sum, Tail};

/// The panels of one sum.
#[derive(Clone)]
pub struct Panels<'a> {
    /// Which of the stage's sums it is, by its innermost axis, and which factor is packed.
    depth_axis: usize,
    side: usize,
    /// The axes of a panel, the fastest first: the rows, the summed axes, and in a block the factor's others.
    axes: Vec<usize>,
    element: Element,
    /// Where they start in the stage's packing space.
    offset: Value,
    /// The factor, if it is packed while compiling and takes none of that space.
    pub weights: Option<Weights<'a>>,
    /// Where the panels are, once that is known.
    pub start: Option<Value>,
}

/// The panels that a schedule asks for, and the bytes that they take together.
pub fn plan_panels<'a>(
    builder: &mut Builder,
    stage: &Stage,
    schedule: &Schedule,
    buffers: &'a [Buffer],
) -> (Vec<Panels<'a>>, Value) {
    let (mut found, mut offset) = (vec![], builder.index(0));
    let Some(row_axis) = schedule.row_axis else {
        return (found, offset);
    };
    for sum in stage.value.sums() {
        let is_packed = |factor: &Expr<Read>| {
            factor.depends_on(schedule.row_axis) && !factor.depends_on(schedule.column_axis)
        };
        let (Some(side), Some(&depth_axis)) = (sum.factors.iter().position(is_packed), sum.axes.last())
        else {
            continue;
        };
        let weights = Weights::find(&sum.factors[side], &sum.axes, stage, schedule, buffers);
        if weights.is_some() {
            let (axes, element) = (vec![row_axis, depth_axis], sum.element);
            found.push(Panels { depth_axis, side, axes, element, offset, weights, start: None });
            continue;
        }
        if schedule.packing == Packing::None {
            continue;
        }
        let is_block = schedule.packing == Packing::Block;
        let others = (0..stage.rank).filter(|&axis| is_block && sum.factors[side].depends_on(Some(axis)));
        let axes = [row_axis].into_iter().chain(sum.axes.iter().rev().copied()).chain(others);
        let axes = axes.unique().collect_vec();
        let mut sizes =
            axes.iter().map(|&axis| largest_value(builder, &stage.nest, stage.extents[axis])).collect_vec();
        let rows = if is_block { sizes[0] } else { builder.index(schedule.rows as i64) };
        sizes[0] = builder.arithmetic_with(IndexOp::Add, rows, schedule.cover.width - 1);
        sizes[0] = builder.arithmetic_with(IndexOp::Div, sizes[0], schedule.cover.width);
        sizes.push(builder.index((schedule.cover.width * sum.element.bytes()) as i64));
        let bytes = builder.product(sizes);
        let bytes = whole_lines(builder, bytes);
        found.push(Panels {
            depth_axis,
            side,
            axes,
            element: sum.element,
            offset,
            weights: None,
            start: None,
        });
        offset = builder.arithmetic(IndexOp::Add, offset, bytes);
    }
    (found, offset)
}

/// The panels of a stage.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub panels: &'a [Panels<'a>],
}

impl Panels<'_> {
    /// Puts those that are filled at run time in the stage's packing space.
    pub fn place(&mut self, builder: &mut Builder, space: Option<Value>) {
        self.start = space.filter(|_| self.weights.is_none()).map(|space| builder.offset(space, self.offset));
    }
}

impl Packed<'_> {
    fn of(&self, sum: &Sum<View>) -> Option<&Panels<'_>> {
        self.panels.iter().find(|panels| sum.axes.last() == Some(&panels.depth_axis))
    }

    /// Whether the factor on `side` of `sum` is read from panels.
    pub fn holds(&self, sum: &Sum<View>, side: usize) -> bool {
        self.of(sum).is_some_and(|panels| panels.side == side)
    }
}

impl Tiler<'_> {
    /// `value`, reading its packed factors from the panels of the current rows.
    pub fn redirected(&mut self, value: &Expr<View>, packed: Packed, rows: usize) -> Expr<View> {
        let mut value = value.clone();
        value.for_each_sum(&mut |sum| {
            if let Some(panels) = packed.of(sum) {
                sum.factors[panels.side] = Expr::Read(self.panel(panels, rows));
            }
        });
        value
    }

    /// The panel of the current rows.
    fn panel(&mut self, panels: &Panels, rows: usize) -> View {
        let Panels { axes, element, weights, .. } = panels;
        let mut start = panels.start.expect("panels are placed before they are used");
        let mut index = axes.iter().copied().map(Index::along).collect_vec();
        let mut shape = axes.iter().map(|&axis| self.extents[axis]).collect_vec();
        if let Some(weights) = weights {
            (shape[1], index[1]) = (Extent::Fixed(weights.depth), weights.terms);
        }
        if self.schedule.packing == Packing::Block || weights.is_some() {
            let Origin { variable, constant, .. } = self.origins[axes[0]];
            let mut sizes = shape.iter().map(|&extent| extent_value(self.builder, extent)).collect_vec();
            let variable = variable.unwrap_or_else(|| self.builder.index(0));
            sizes[0] = self.builder.arithmetic_with(IndexOp::Add, variable, constant);
            sizes.push(self.builder.index(element.bytes() as i64));
            let skipped = self.builder.product(sizes);
            start = self.builder.offset(start, skipped);
        }
        shape[0] = Extent::Fixed(rows);
        let layout = Layout::padded(0..axes.len(), rows, self.schedule.cover.width);
        let mut panel = View::new(self.builder, Storage::Memory(start), *element, &layout, &index, &shape);
        panel.local_axis = Some((axes[0], rows));
        panel
    }

    /// Fills the panels: those of the current `rows`, or else all.
    pub fn pack(&mut self, value: &Expr<View>, packed: Packed, rows: Option<usize>) {
        let (outer, prefetcher) = ((self.schedule, self.choices), self.prefetcher.take());
        for sum in value.sums() {
            if let Some(panels) = packed.of(sum).filter(|panels| panels.weights.is_none()) {
                self.pack_factor(&sum.factors[panels.side], panels, rows);
                (self.schedule, self.choices) = outer;
            }
        }
        self.prefetcher = prefetcher;
    }

    fn pack_factor(&mut self, source: &Expr<View>, panels: &Panels, rows: Option<usize>) {
        let (outer, row_axis) = (self.schedule, panels.axes[0]);
        let width = outer.cover.width;
        let is_across = |axis: &usize| panels.axes[1..].contains(axis);
        let across = source.reads().filter_map(|view| view.fastest).map(|(axis, _)| axis).find(is_across);
        let column_axis = across.unwrap_or(panels.depth_axis);
        let segment = self.builder.machine.segment_lanes(panels.element).min(width);
        self.schedule = Schedule {
            rows: outer.rows,
            columns: if across.is_some() { segment.max(2) } else { 2 },
            gather: if across.is_some() { Assembly::Shuffles } else { Assembly::Pieces },
            packing: outer.packing,
            ..Schedule::plain(Some(row_axis), Some(column_axis), width)
        };
        if outer.cover.tail != Tail::Overlap {
            self.schedule.cover.tail = Tail::Pad;
        }
        let copy = |tiler: &mut Self, rows: usize, columns: usize| {
            let output = tiler.panel(panels, rows);
            let job = Job {
                value: source,
                output: &output,
                outer_axes: tiler.extents.len(),
                needs_real_lanes: false,
                is_isolated: false,
            };
            match tiler.tail {
                Some(count) if !source.reads().all(|view| view.can_mask(row_axis)) => {
                    tiler.copy_rows_singly(&job, count, columns);
                }
                _ => tiler.tile(&job, rows, columns, &mut Registers::default()),
            }
        };
        let in_memory_order = source.reads().flat_map(View::axes).chain(panels.axes.iter().copied()).unique();
        let plain = in_memory_order.filter(|axis| is_across(axis) && *axis != column_axis).collect_vec();
        // The source is read along its cache lines, for the prefetcher's sake.
        self.plain_loops(&plain, &mut |tiler| match (rows, across) {
            (Some(rows), _) => tiler.along_columns(&mut |tiler, columns| copy(tiler, rows, columns)),
            (None, Some(_)) => tiler.along_rows(&mut |tiler, rows| {
                tiler.along_columns(&mut |tiler, columns| copy(tiler, rows, columns));
            }),
            (None, None) => tiler.along_columns(&mut |tiler, columns| {
                tiler.along_rows(&mut |tiler, rows| copy(tiler, rows, columns));
            }),
        });
    }

    /// Fills the `count` rows of a masked tile's panel from a source that no masked load can read.
    fn copy_rows_singly(&mut self, job: &Job, count: Value, columns: usize) {
        let Some(((axis, _), Storage::Memory(panel))) = job.output.local_axis.zip(Some(&job.output.storage))
        else {
            unreachable!("a panel is in memory, and holds the rows of one tile")
        };
        let (origin, tail) = (self.origins[axis], self.tail.take());
        let row = self.builder.begin_loop(count, 1, &mut []);
        let variable = origin.variable.map(|start| self.builder.arithmetic(IndexOp::Add, start, row));
        self.origins[axis] = Origin { variable, remaining: 1, ..origin };
        let skipped = self.builder.arithmetic_with(IndexOp::Mul, row, job.output.element.bytes());
        let mut output = job.output.clone();
        output.storage = Storage::Memory(self.builder.offset(*panel, skipped));
        self.tile(&Job { output: &output, ..*job }, 1, columns, &mut Registers::default());
        self.builder.end_loop(row, &mut []);
        (self.origins[axis], self.tail) = (origin, tail);
    }
}
