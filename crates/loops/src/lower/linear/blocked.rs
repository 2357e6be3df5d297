//! Factorisations and substitutions of any size, as loops over a padded copy of the operands.
//!
//! Vectors run along the rows of one matrix, or hold one element of several problems. Nearly all arithmetic
//! is in register tiles of products: a few rows catch up with the current block when their turn comes, and
//! the rest of the matrix once a block is done. Terms keep the order of [`Routine::run`].

use matforge_ir::{Arithmetic, Comparison, Element, Op, Routine, Triangle};

use super::Vectors;
use super::grid::{Grid, Range};
use crate::code::{IndexOp, Value};

/// The depth of the large products: four vectors of that many rows stay in the first-level cache. It is a
/// multiple of every vector's lanes.
const BLOCK: usize = 96;
/// So much of each row of a block is kept in the second-level cache.
const CACHED_ROW_BYTES: usize = 2048;
/// The rows that a substitution takes at once.
const STRIP: usize = 4;

impl Vectors<'_, '_> {
    /// Runs a routine in place on `x`. The row below the last of `factors` holds the exchanges.
    pub fn run_in_place(&mut self, routine: Routine, factors: Grid, x: Grid) {
        match routine {
            Routine::Lu => self.lu(x),
            Routine::Cholesky => self.cholesky(x),
            Routine::LuSolve => {
                self.each(self.all(x.rows), 1, &mut |this, [j, _]| this.exchange(x, factors, j))
            }
            Routine::Substitute(_) => {}
        }
        routine.triangles().into_iter().for_each(|triangle| self.substitute(triangle, factors, x));
    }

    /// Calls `catch_up` for each strip of each block of `n` rows, with the rows of the block before the
    /// strip, and `finish` for each block but the last, with the rows after it.
    fn in_blocks(
        &mut self,
        n: Value,
        strip: usize,
        catch_up: impl Fn(&mut Self, Range, Range),
        finish: impl Fn(&mut Self, Range, Range),
    ) {
        let is_one_block = self.builder().kernel.constant(n).is_some_and(|n| n <= BLOCK as i64);
        self.each(self.all(n), BLOCK, &mut |this, block| {
            this.each(block, strip, &mut |this, rows| catch_up(this, rows, [block[0], rows[0]]));
            if !is_one_block {
                finish(this, [block[1], n], block);
            }
        });
    }

    /// The rows and the vectors of the largest tile that the registers hold.
    fn large_tile(&mut self) -> [usize; 2] {
        if self.builder().machine.registers >= 32 { [4, 4] } else { [4, 2] }
    }

    fn lu(&mut self, a: Grid) {
        let (n, tile) = (a.rows, self.large_tile());
        let catch_up = |this: &mut Self, strip: Range, done: Range| {
            let after = this.plus(strip[0], a.span);
            this.subtract(a, a, [[strip[0], n], [strip[0], after], done], [8, 1]);
            this.each(strip, 1, &mut |this, [j, _]| this.eliminate(a, j, strip[0]));
            let right = [after, a.columns];
            let strip_tile = if a.span == 1 { [1, 8] } else { [tile[0].min(a.span), tile[1]] };
            this.subtract(a, a, [strip, right, done], strip_tile);
            if a.span > 1 {
                let rows = [this.plus(strip[0], 1), strip[1]];
                this.each(rows, 1, &mut |this, row| {
                    this.subtract(a, a, [row, right, [strip[0], row[0]]], [1, 4])
                });
            }
        };
        let finish = |this: &mut Self, rest: Range, block: Range| {
            let columns = [this.plus(block[0], BLOCK), a.columns];
            this.subtract_large(a, a, [rest, columns, block]);
        };
        self.in_blocks(n, a.span, catch_up, finish);
    }

    /// Chooses the pivot of column `j`, and clears below it within the vector that starts at column `first`.
    fn eliminate(&mut self, a: Grid, j: Value, first: Value) {
        let below = [self.plus(j, 1), a.rows];
        let chosen = self.narrowed(a.problems(self.lanes), |this| {
            let [start, one] = [this.float(j), this.whole(1)];
            let entry = this.entry(a, [j, j]);
            let mut state = [this.apply(Op::Abs, &[entry]), start, start];
            this.fold(below, &mut state, |this, i, state| {
                let (entry, row) = (this.entry(a, [i, j]), this.apply(Op::Add, &[state[2], one]));
                let [size, best] = this.better_pivot([state[0], state[1]], [entry, row]);
                state.copy_from_slice(&[size, best, row]);
            });
            state[1]
        });
        self.store(a, [a.rows, j], chosen);
        self.exchange(a, a, j);

        let divisor = self.narrowed(a.problems(self.lanes), |this| {
            let pivot = this.entry(a, [j, j]);
            this.divisor(pivot)
        });
        let (pivot_row, place) =
            (self.load(a, [j, first]), self.builder().arithmetic(IndexOp::Sub, j, first));
        let [lane, place] = [self.lane_numbers(), self.float(place)];
        let [is_multiplier, is_right] =
            [Comparison::Equal, Comparison::Less].map(|order| self.apply(Op::Compare(order), &[place, lane]));
        self.each(below, 1, &mut |this, [i, _]| {
            let mut row = this.narrowed(a.problems(this.lanes), |this| {
                let entry = this.entry(a, [i, j]);
                this.apply(Op::Div, &[entry, divisor])
            });
            if a.span > 1 {
                let multiplier = this.builder().shuffle((0..a.span).map(|_| Some((row, 0))));
                let old = this.load(a, [i, first]);
                let new = this.subtract_product(old, [multiplier, pivot_row]);
                row = this.apply(Op::Select, &[is_multiplier, multiplier, old]);
                row = this.apply(Op::Select, &[is_right, new, row]);
            }
            this.store(a, [i, first], row);
        });
    }

    /// Exchanges row `j` of `x` with the row that `factors` names for each problem.
    fn exchange(&mut self, x: Grid, factors: Grid, j: Value) {
        let problems = x.problems(self.lanes);
        let count = self.builder().index(problems as i64);
        self.each(self.all(count), 1, &mut |this, [problem, _]| {
            let (element, start) = (this.element, this.address(factors, [factors.rows, j]));
            let builder = this.builder();
            let bytes = builder.arithmetic_with(IndexOp::Mul, problem, element.bytes());
            let pointer = builder.offset(start, bytes);
            let chosen = builder.load(element, pointer, 0, 1, 1);
            let chosen = builder.compute(Op::Convert, Element::Int(32), &[chosen]);
            let chosen = builder.index_from(chosen);
            // A lane without a problem may hold anything.
            let last = builder.arithmetic_with(IndexOp::Sub, x.rows, 1);
            let chosen = this.least(chosen, last);
            let [lane, own] = [this.lane_numbers(), this.float(problem)];
            let is_own = this.apply(Op::Compare(Comparison::Equal), &[lane, own]);
            let next = this.plus(j, 1);
            // It runs once if the rows differ.
            let once = [j, this.least(chosen, next)];
            this.each(once, 1, &mut |this, _| {
                this.each(this.all(x.columns), x.span, &mut |this, [column, _]| {
                    let old = [j, chosen].map(|row| this.load(x, [row, column]));
                    for (row, [new, old]) in [(j, [old[1], old[0]]), (chosen, old)] {
                        let new =
                            if problems > 1 { this.apply(Op::Select, &[is_own, new, old]) } else { new };
                        this.store(x, [row, column], new);
                    }
                });
            });
        });
    }

    /// Works on the transposed factor, whose rows are the columns that must be scaled.
    fn cholesky(&mut self, u: Grid) {
        let (l, tile) = (u.transposed(), self.large_tile());
        let catch_up = |this: &mut Self, strip: Range, done: Range| {
            let right = [strip[0], u.columns];
            let strip_tile = if u.span == 1 { [1, 8] } else { [tile[0].min(u.span), tile[1]] };
            this.subtract(u, l, [strip, right, done], strip_tile);
            this.each(strip, 1, &mut |this, row| {
                let i = row[0];
                this.subtract(u, l, [row, right, [strip[0], i]], [1, 4]);
                let square = this.entry(u, [i, i]);
                let root = this.apply(Op::Sqrt, &[square]);
                this.divide_row(u, i, right, root);
                let problems = u.problems(this.lanes);
                let root = this.builder().slice(root, 0, problems);
                this.store(u, [i, i], root);
            });
        };
        let finish = |this: &mut Self, rest: Range, block: Range| {
            let columns = [this.plus(block[0], BLOCK), u.columns];
            this.each(columns, BLOCK, &mut |this, columns| {
                let rows = [rest[0], this.least(columns[1], rest[1])];
                this.subtract_large(u, l, [rows, columns, block]);
            });
        };
        self.in_blocks(u.rows, u.span, catch_up, finish);
    }

    /// An upper triangle is a lower one read backwards.
    fn substitute(&mut self, triangle: Triangle, mut factors: Grid, mut x: Grid) {
        if triangle.is_upper {
            factors = self.upside_down(factors);
            factors = self.upside_down(factors.transposed()).transposed();
            x = self.upside_down(x);
        }
        let (columns, tile) = (self.all(x.columns), self.large_tile());
        let catch_up = |this: &mut Self, strip: Range, done: Range| {
            this.subtract(x, factors, [strip, columns, done], [STRIP, tile[1]]);
            this.each(strip, 1, &mut |this, row| {
                this.subtract(x, factors, [row, columns, [strip[0], row[0]]], [1, 4]);
                if !triangle.is_unit {
                    let pivot = this.entry(factors, [row[0], row[0]]);
                    this.divide_row(x, row[0], columns, pivot);
                }
            });
        };
        let finish = |this: &mut Self, rest, block| this.subtract_large(x, factors, [rest, columns, block]);
        self.in_blocks(x.rows, STRIP, catch_up, finish);
    }

    fn divide_row(&mut self, x: Grid, row: Value, columns: Range, divisor: Value) {
        self.each(columns, x.span, &mut |this, [column, _]| {
            let old = this.load(x, [row, column]);
            let new = this.apply(Op::Div, &[old, divisor]);
            this.store(x, [row, column], new);
        });
    }

    /// [`Self::subtract`] for more than the caches hold. A few rows at a time run along a part of the block that
    /// stays in the second-level cache, so that memory is read in order.
    fn subtract_large(&mut self, x: Grid, a: Grid, [rows, columns, depth]: [Range; 3]) {
        let tile = [6, self.large_tile()[1]];
        self.each(columns, CACHED_ROW_BYTES / self.element.bytes(), &mut |this, columns| {
            this.each(rows, tile[0], &mut |this, rows| this.subtract(x, a, [rows, columns, depth], tile));
        });
    }

    /// `x[rows, columns] -= a[rows, depth] @ x[depth, columns]`, in tiles of so many rows and vectors.
    fn subtract(
        &mut self,
        x: Grid,
        a: Grid,
        [rows, columns, depth]: [Range; 3],
        [height, width]: [usize; 2],
    ) {
        if depth[0] == depth[1] {
            return;
        }
        self.in_tiles(columns, [width * x.span, x.span], &mut |this, column, width| {
            this.in_tiles(rows, [height, 1], &mut |this, row, height| {
                let (corner, offsets) = (this.moved(x, [row, column]), (0..width).step_by(x.span));
                let places: Vec<_> =
                    itertools::iproduct!(0..height, offsets).map(|(i, j)| this.at([i, j])).collect();
                let mut totals: Vec<_> = places.iter().map(|&place| this.load(corner, place)).collect();
                let zero = places[0][0];
                this.fold(depth, &mut totals, |this, k, totals| {
                    let (left, right) = (this.moved(a, [row, k]), this.moved(x, [k, column]));
                    for (total, &[i, j]) in totals.iter_mut().zip(&places) {
                        let factors = [this.entry(left, [i, zero]), this.load(right, [zero, j])];
                        *total = this.subtract_product(*total, factors);
                    }
                });
                places.iter().zip(totals).for_each(|(&place, total)| this.store(corner, place, total));
            });
        });
    }
}
