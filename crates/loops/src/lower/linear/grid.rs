//! The workspace of a blocked routine: its matrices, the copies in and out, and loops over their parts.

use itertools::Itertools;
use matforge_ir::{Arithmetic, Element, Extent, Op, Routine, Scalar};

use super::Vectors;
use crate::builder::Builder;
use crate::code::{IndexOp, Value};
use crate::lower::nest::Job;
use crate::lower::registers::Registers;
use crate::lower::tile::Tiler;
use crate::lower::view::{Origin, View, extent_value};
use crate::{Assembly, Expr, Linear, Schedule, Step};

/// From the first index up to the second.
pub type Range = [Value; 2];

/// A matrix whose rows are whole vectors, or several matrices with one in each lane.
#[derive(Clone, Copy)]
pub struct Grid {
    pointer: Value,
    /// The bytes to the next row and to the next column.
    strides: [Value; 2],
    pub rows: Value,
    /// With the padding.
    pub columns: Value,
    /// The columns that one vector holds.
    pub span: usize,
}

impl Grid {
    /// `problems` matrices at `pointer`, and the bytes that they take with one more row.
    fn new(builder: &mut Builder, pointer: Value, size: [Extent; 2], shape: Cells) -> (Self, Value) {
        let Cells { element, problems, span } = shape;
        let [rows, columns] = size.map(|extent| extent_value(builder, extent));
        let vectors = builder.arithmetic_with(IndexOp::Add, columns, span - 1);
        let vectors = builder.arithmetic_with(IndexOp::Div, vectors, span);
        let columns = builder.arithmetic_with(IndexOp::Mul, vectors, span);
        // An odd number of vectors to a row spreads a column over all sets of the cache.
        let pitch = builder.arithmetic_with(IndexOp::Or, vectors, 1);
        let cell = problems * element.bytes();
        let strides = [builder.arithmetic_with(IndexOp::Mul, pitch, span * cell), builder.index(cell as i64)];
        let held = builder.arithmetic_with(IndexOp::Add, rows, 1);
        let bytes = builder.arithmetic(IndexOp::Mul, held, strides[0]);
        (Self { pointer, strides, rows, columns, span }, crate::lower::scratch::whole_lines(builder, bytes))
    }

    /// How many matrices it holds, given the lanes of a vector.
    pub fn problems(self, lanes: usize) -> usize {
        (lanes / self.span).max(1)
    }

    /// Only single entries of the result may be read.
    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }
}

/// What a vector of a workspace holds.
#[derive(Clone, Copy)]
struct Cells {
    element: Element,
    problems: usize,
    span: usize,
}

impl Cells {
    /// For `count` problems side by side, or else one along the lanes.
    fn new(element: Element, width: usize, count: Option<usize>) -> Self {
        let (problems, span) = count.map_or((1, width), |count| (count.next_power_of_two(), 1));
        Self { element, problems, span }
    }
}

/// The bytes of scratch that a stage takes for its routine.
pub fn workspace_bytes(builder: &mut Builder, linear: &Linear, step: &Step, element: Element) -> Value {
    let (Step { stage, schedule }, routine) = (step, linear.routine);
    let is_across = schedule.row_axis.is_some_and(|axis| !linear.own_axes().contains(&axis));
    let cells = Cells::new(element, schedule.cover.width, is_across.then_some(schedule.rows));
    let [rows, columns] = linear.matrix_axes().map(|axis| stage.extents[axis]);
    let mut total = builder.index(0);
    for columns in [columns].into_iter().chain(routine.has_right_sides().then_some(rows)) {
        let (_, bytes) = Grid::new(builder, total, [rows, columns], cells);
        total = builder.arithmetic(IndexOp::Add, total, bytes);
    }
    total
}

impl Tiler<'_> {
    /// Solves `count` problems along the rows of the schedule, or else the current one.
    pub fn blocked(&mut self, linear: &Linear<View>, job: &Job, workspace: Value, count: Option<usize>) {
        let Linear { routine, freedom, operands, axes, .. } = linear;
        let (element, [rows, last]) = (job.output.element, linear.matrix_axes());
        let cells = Cells::new(element, self.schedule.cover.width, count);
        let (x, bytes) =
            Grid::new(self.builder, workspace, [rows, last].map(|axis| self.extents[axis]), cells);
        let after = self.builder.offset(workspace, bytes);
        let factors = match routine.has_right_sides() {
            true => Grid::new(self.builder, after, [self.extents[rows]; 2], cells).0,
            false => x,
        };
        let lanes = cells.problems * cells.span;
        let mut vectors = Vectors::new(self, element, lanes, *freedom);
        let turned = |[i, j]: [usize; 2]| if *routine == Routine::Cholesky { [j, i] } else { [i, j] };
        let exchanges = vectors.address(factors, [factors.rows, vectors.zero]);
        let exchanges = Grid { pointer: exchanges, ..factors };

        vectors.copy_in(&operands[0], factors, turned(*axes).map(Some), count);
        if *routine == Routine::LuSolve {
            vectors.copy_in(&operands[1], exchanges, [None, Some(axes[0])], count);
        }
        if routine.has_right_sides() {
            vectors.copy_in(&operands[operands.len() - 1], x, [Some(axes[0]), Some(last)], count);
        }
        vectors.run_in_place(*routine, factors, x);

        let own = turned([rows, last]).map(Some);
        let mut output = job.output.clone();
        if *routine == Routine::Lu {
            self.origins[rows - 1] = Origin { variable: None, constant: 1, remaining: 1 };
            let source = self.view_of(exchanges, element, [None, Some(last)], count);
            output.merge_axes(rows, last);
            self.copy(&Expr::Read(source), &output, [None, Some(last)], count);
            self.origins[rows - 1] = Origin { variable: None, constant: 0, remaining: 2 };
        }
        let source = self.view_of(x, element, own, count);
        self.copy(&Expr::Read(source), job.output, own, count);
    }

    /// A grid whose rows and columns are along these axes of the stage.
    fn view_of(
        &mut self,
        grid: Grid,
        element: Element,
        axes: [Option<usize>; 2],
        count: Option<usize>,
    ) -> View {
        let (lane_axis, next) =
            (count.and(self.schedule.row_axis), self.builder.index(element.bytes() as i64));
        let moves = [(lane_axis, next), (axes[1], grid.strides[1]), (axes[0], grid.strides[0])];
        let moves = moves.into_iter().filter_map(|(axis, bytes)| Some((axis?, bytes)));
        let mut view = View::strided(self.builder, grid.pointer, element, moves);
        view.local_axis = lane_axis.zip(count);
        view
    }

    /// Copies a matrix, or a row, of the current problems.
    fn copy(&mut self, value: &Expr<View>, output: &View, axes: [Option<usize>; 2], count: Option<usize>) {
        let (outer, width) = (self.schedule, self.schedule.cover.width);
        let (along, across) = if count.is_some() { (outer.row_axis, axes[1]) } else { (axes[1], axes[0]) };
        let is_across = |view: &View| view.fastest.is_some_and(|(axis, _)| Some(axis) == across);
        let turns = value.reads().chain([output]).any(is_across);
        let (columns, assembly) =
            if turns { (width.min(8), Assembly::Shuffles) } else { (1, Assembly::Pieces) };
        self.schedule = Schedule {
            columns,
            gather: assembly,
            scatter: assembly,
            ..Schedule::plain(along, across, width)
        };
        let outer_axes = self.extents.len();
        let job = Job { value, output, outer_axes, needs_real_lanes: false, is_isolated: false };
        let plain = count.and(axes[0]).into_iter().collect_vec();
        self.plain_loops(&plain, &mut |tiler| {
            tiler.along_columns(&mut |tiler, columns| {
                let mut tile =
                    |tiler: &mut Self, rows| tiler.tile(&job, rows, columns, &mut Registers::default());
                match count {
                    Some(count) => tile(tiler, count),
                    None => tiler.along_rows(&mut tile),
                }
            });
        });
        self.schedule = outer;
    }
}

impl Vectors<'_, '_> {
    /// Padding and spare lanes get ones, since arithmetic on what they held could be slow.
    fn copy_in(&mut self, source: &Expr<View>, grid: Grid, axes: [Option<usize>; 2], count: Option<usize>) {
        if count != Some(self.lanes) {
            let one = self.whole(1);
            let rows = if axes[0].is_some() { grid.rows } else { self.builder().index(1) };
            let mut columns = self.all(grid.columns);
            if count.is_none() {
                columns[0] = self.builder().arithmetic_with(IndexOp::Sub, grid.columns, grid.span);
                columns[0] = self.builder().arithmetic_with(IndexOp::Max, columns[0], 0);
            }
            self.each(self.all(rows), 1, &mut |this, [i, _]| {
                this.each(columns, grid.span, &mut |this, [j, _]| this.store(grid, [i, j], one));
            });
        }
        let view = self.tiler.view_of(grid, self.element, axes, count);
        self.tiler.copy(source, &view, axes, count);
    }

    pub fn all(&self, count: Value) -> Range {
        [self.zero, count]
    }

    pub fn plus(&mut self, index: Value, constant: usize) -> Value {
        self.builder().arithmetic_with(IndexOp::Add, index, constant)
    }

    pub fn least(&mut self, a: Value, b: Value) -> Value {
        self.builder().arithmetic(IndexOp::Min, a, b)
    }

    /// The length of a range, which is zero if it ends before it starts.
    fn length(&mut self, [start, end]: Range) -> Value {
        if let Some(length) = self.builder().known_distance(start, end) {
            return self.builder().index(length.max(0));
        }
        let length = self.builder().arithmetic(IndexOp::Sub, end, start);
        self.builder().arithmetic_with(IndexOp::Max, length, 0)
    }

    /// Calls `body` with the start of each of `count` steps.
    fn steps(&mut self, start: Value, count: Value, step: usize, state: &mut [Value], body: Body<Self>) {
        match self.builder().kernel.constant(count) {
            Some(0) => {}
            Some(1) => body(self, start, state),
            known => {
                // The planner has no choice to make here, so a guess will do.
                let counter = self.builder().begin_loop(count, known.unwrap_or(3) as usize, state);
                let offset = self.builder().arithmetic_with(IndexOp::Mul, counter, step);
                let position = self.builder().arithmetic(IndexOp::Add, start, offset);
                body(self, position, state);
                self.builder().end_loop(counter, state);
            }
        }
    }

    /// Calls `body` with each index of a range, and with values that it may change.
    pub fn fold(
        &mut self,
        range: Range,
        state: &mut [Value],
        mut body: impl FnMut(&mut Self, Value, &mut [Value]),
    ) {
        let count = self.length(range);
        self.steps(range[0], count, 1, state, &mut body);
    }

    /// Calls `body` with each part of a range that is cut every `step`.
    pub fn each(&mut self, range: Range, step: usize, body: &mut dyn FnMut(&mut Self, Range)) {
        let length = self.length(range);
        let is_even =
            step == 1 || self.builder().kernel.constant(length).is_some_and(|n| n % step as i64 == 0);
        let count = self.plus(length, step - 1);
        let count = self.builder().arithmetic_with(IndexOp::Div, count, step);
        self.steps(range[0], count, step, &mut [], &mut |this, start, _| {
            let end = this.plus(start, step);
            let end = if is_even { end } else { this.least(end, range[1]) };
            body(this, [start, end]);
        });
    }

    /// Calls `body` with the start and the size of as many tiles as fit, of each of `sizes` in turn.
    pub fn in_tiles(
        &mut self,
        range: Range,
        sizes: [usize; 2],
        body: &mut dyn FnMut(&mut Self, Value, usize),
    ) {
        let (mut start, mut left) = (range[0], self.length(range));
        for size in sizes.into_iter().dedup() {
            let count = self.builder().arithmetic_with(IndexOp::Div, left, size);
            self.steps(start, count, size, &mut [], &mut |this, start, _| body(this, start, size));
            let done = self.builder().arithmetic_with(IndexOp::Mul, count, size);
            start = self.builder().arithmetic(IndexOp::Add, start, done);
            left = self.builder().arithmetic(IndexOp::Sub, left, done);
        }
    }

    /// Runs `body` on vectors of another length.
    pub fn narrowed<T>(&mut self, lanes: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.lanes, lanes);
        let result = body(self);
        self.lanes = outer;
        result
    }

    /// An index as a float in every lane.
    pub fn float(&mut self, index: Value) -> Value {
        let (element, lanes) = (self.element, self.lanes);
        let spread = self.builder().spread(index, Element::Int(32), lanes);
        self.builder().compute(Op::Convert, element, &[spread])
    }

    pub fn lane_numbers(&mut self) -> Value {
        let (element, lanes) = (self.element, self.lanes as i128);
        self.builder().constant(element, (0..lanes).map(|lane| Scalar::Int(lane).to_bits(element)))
    }

    pub fn address(&mut self, grid: Grid, index: [Value; 2]) -> Value {
        index.into_iter().zip(grid.strides).fold(grid.pointer, |pointer, (at, stride)| {
            let bytes = self.builder().arithmetic(IndexOp::Mul, at, stride);
            self.builder().offset(pointer, bytes)
        })
    }

    /// The grid that starts at an element of another.
    pub fn moved(&mut self, grid: Grid, corner: [Value; 2]) -> Grid {
        Grid { pointer: self.address(grid, corner), ..grid }
    }

    /// A square grid, or any that is not transposed, with its rows in reverse.
    pub fn upside_down(&mut self, grid: Grid) -> Grid {
        let [zero, rows] = self.all(grid.rows);
        let last = self.builder().arithmetic_with(IndexOp::Sub, rows, 1);
        let strides = [self.builder().arithmetic(IndexOp::Sub, zero, grid.strides[0]), grid.strides[1]];
        Grid { strides, ..self.moved(grid, [last, zero]) }
    }

    /// The vector that starts at an element.
    pub fn load(&mut self, grid: Grid, index: [Value; 2]) -> Value {
        let (element, lanes, pointer) = (self.element, self.lanes, self.address(grid, index));
        self.builder().load(element, pointer, 0, lanes, lanes)
    }

    /// One element of each problem, repeated through the vector.
    pub fn entry(&mut self, grid: Grid, index: [Value; 2]) -> Value {
        let (element, lanes, pointer) = (self.element, self.lanes, self.address(grid, index));
        self.builder().load_repeated(element, pointer, 0, grid.problems(lanes), lanes)
    }

    pub fn store(&mut self, grid: Grid, index: [Value; 2], value: Value) {
        let (pointer, count) = (self.address(grid, index), self.builder().lanes(value));
        self.builder().store(value, pointer, 0, count);
    }

    /// A constant index.
    pub fn at(&mut self, index: [usize; 2]) -> [Value; 2] {
        index.map(|at| self.builder().index(at as i64))
    }
}

type Body<'a, T> = &'a mut dyn FnMut(&mut T, Value, &mut [Value]);
