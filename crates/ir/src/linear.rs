//! Factorisations and substitutions of stacked square matrices.
//!
//! The algorithms are written here once, on any kind of number: an element for the interpreter, a vector with
//! one problem in each lane for a CPU, or a graph node for a GPU. Each element loses its terms in the order
//! of elimination, so a blocked form that keeps that order gives the same bits.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::interpret::Array;
use crate::{Comparison, Element, Extent, Freedom, Graph, Kind, NodeId, Op, Order, Scalar, Type, indices};

/// What a [`Kind::Linear`] computes. Its operands have the same leading axes, along which it is repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Routine {
    /// From `[n, n]`, its LU factors with partial pivoting, as `[2, n, n]`. The first matrix holds both, as
    /// LAPACK packs them. Element `j` of the diagonal of the second is the row that was exchanged with row
    /// `j`. Its other elements must not be used.
    Lu,
    /// From the lower triangle of `[n, n]`, its Cholesky factor. What lies above the diagonal must not be used.
    Cholesky,
    /// From packed LU factors `[n, n]`, their exchanges `[n]` and right sides `[n, m]`, the solutions.
    LuSolve,
    /// From one triangle of `[n, n]` and right sides `[n, m]`, the solutions.
    Substitute(Triangle),
}

/// The part of a matrix that a substitution reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Triangle {
    /// It lies above the diagonal, not below.
    pub is_upper: bool,
    /// The diagonal is taken to hold ones.
    pub is_unit: bool,
}

/// Numbers, and how to compute with them.
pub trait Arithmetic {
    /// A float, or a truth value.
    type Number: Copy;
    /// A float that holds a whole number.
    fn whole(&mut self, value: usize) -> Self::Number;
    /// Applies an operation.
    fn apply(&mut self, op: Op, operands: &[Self::Number]) -> Self::Number;

    /// `total - a * b`
    fn subtract_product(&mut self, total: Self::Number, factors: [Self::Number; 2]) -> Self::Number {
        let product = self.apply(Op::Mul, &factors);
        self.apply(Op::Sub, &[total, product])
    }

    /// Lets `change` edit `numbers`. It must leave them as they are unless one of `conditions` holds, so it may be
    /// skipped then.
    fn if_any(
        &mut self,
        conditions: &[Self::Number],
        numbers: &mut [Self::Number],
        change: impl FnOnce(&mut Self, &mut [Self::Number]),
    ) {
        let _ = conditions;
        change(self, numbers);
    }

    /// The greater magnitude and its row, of the best so far and a later candidate.
    fn better_pivot(
        &mut self,
        best: [Self::Number; 2],
        [entry, row]: [Self::Number; 2],
    ) -> [Self::Number; 2] {
        let size = self.apply(Op::Abs, &[entry]);
        let wins = self.apply(Op::Compare(Comparison::Less), &[best[0], size]);
        [self.apply(Op::Select, &[wins, size, best[0]]), self.apply(Op::Select, &[wins, row, best[1]])]
    }

    /// What the column under a pivot is divided by. Under a zero there are only zeros, which must stay so.
    fn divisor(&mut self, pivot: Self::Number) -> Self::Number {
        let [zero, one] = [0, 1].map(|value| self.whole(value));
        let is_zero = self.apply(Op::Compare(Comparison::Equal), &[pivot, zero]);
        self.apply(Op::Select, &[is_zero, one, pivot])
    }
}

type Rows<A> = Vec<Vec<<A as Arithmetic>::Number>>;

impl Routine {
    /// How many axes of each operand belong to one problem.
    pub fn operand_ranks(self) -> &'static [usize] {
        match self {
            Self::Lu | Self::Cholesky => &[2],
            Self::LuSolve => &[2, 1, 2],
            Self::Substitute(_) => &[2, 2],
        }
    }

    /// How many axes of the result do.
    pub fn result_rank(self) -> usize {
        if self == Self::Lu { 3 } else { 2 }
    }

    /// Whether the columns of its last operand and of its result are independent of each other.
    pub fn has_right_sides(self) -> bool {
        matches!(self, Self::LuSolve | Self::Substitute(_))
    }

    /// The substitutions that it makes, in order.
    pub fn triangles(self) -> Vec<Triangle> {
        match self {
            Self::Lu | Self::Cholesky => vec![],
            Self::LuSolve => [false, true].map(|is_upper| Triangle { is_upper, is_unit: !is_upper }).into(),
            Self::Substitute(triangle) => vec![triangle],
        }
    }

    /// About how many operations a result of `rows` by `columns` takes, with a multiply-add as two.
    pub fn operations(self, rows: f64, columns: f64) -> f64 {
        let share = match self {
            Self::Lu => 2.0 / 3.0,
            Self::Cholesky => 1.0 / 3.0,
            Self::LuSolve => 2.0,
            Self::Substitute(_) => 1.0,
        };
        share * rows * rows * columns
    }

    /// Solves one problem whose last operand is `rows` by `columns`. `read` gives an element of an operand,
    /// by the operand's number and the index. Returns the elements of the result that may be used, by index.
    pub fn run<A: Arithmetic>(
        self,
        arithmetic: &mut A,
        [rows, columns]: [usize; 2],
        mut read: impl FnMut(&mut A, usize, &[usize]) -> A::Number,
    ) -> Vec<(Vec<usize>, A::Number)> {
        let last = self.operand_ranks().len() - 1;
        let length = |row: usize| if self == Self::Cholesky { row + 1 } else { columns };
        let mut x: Rows<A> =
            (0..rows).map(|i| (0..length(i)).map(|j| read(arithmetic, last, &[i, j])).collect()).collect();
        let mut result = vec![];
        match self {
            Self::Lu => {
                let exchanges = lu(arithmetic, &mut x).into_iter().enumerate();
                result.extend(exchanges.map(|(j, row)| (vec![1, j, j], row)));
            }
            Self::Cholesky => {
                cholesky(arithmetic, &mut x);
                x.iter_mut().for_each(|row| row.resize(columns, arithmetic.whole(0)));
            }
            Self::LuSolve => {
                let chosen: Vec<_> = (1..rows).map(|next| read(arithmetic, 1, &[next - 1])).collect();
                exchange_all(arithmetic, &mut x, &chosen);
            }
            Self::Substitute(_) => {}
        }
        for triangle in self.triangles() {
            substitute(arithmetic, &mut x, triangle, |arithmetic, index| read(arithmetic, 0, &index));
        }
        let plane = vec![0; self.result_rank() - 2];
        for (i, row) in x.into_iter().enumerate() {
            result.extend(
                row.into_iter().enumerate().map(|(j, value)| ([&plane[..], &[i, j]].concat(), value)),
            );
        }
        result
    }
}

/// Exchanges the first of `rows`, whose number is `j`, with the one whose number is `chosen`.
fn exchange<A: Arithmetic>(
    arithmetic: &mut A,
    rows: &mut [A::Number],
    length: usize,
    j: usize,
    chosen: A::Number,
) {
    let (first, others) = rows.split_at_mut(length);
    let own = first.to_vec();
    for (i, row) in (j + 1..).zip(others.chunks_mut(length)) {
        let number = arithmetic.whole(i);
        let is_chosen = arithmetic.apply(Op::Compare(Comparison::Equal), &[chosen, number]);
        for (first, other, &own) in itertools::izip!(&mut *first, row, &own) {
            *first = arithmetic.apply(Op::Select, &[is_chosen, *other, *first]);
            *other = arithmetic.apply(Op::Select, &[is_chosen, own, *other]);
        }
    }
}

fn exchange_all<A: Arithmetic>(arithmetic: &mut A, x: &mut Rows<A>, chosen: &[A::Number]) {
    let (mut all, Some(length @ 1..)) = (x.concat(), x.first().map(Vec::len)) else { return };
    let moves = |(j, &chosen)| {
        let own = arithmetic.whole(j);
        arithmetic.apply(Op::Compare(Comparison::NotEqual), &[chosen, own])
    };
    let conditions: Vec<_> = chosen.iter().enumerate().map(moves).collect();
    arithmetic.if_any(&conditions, &mut all, |arithmetic, all| {
        for (j, &chosen) in chosen.iter().enumerate() {
            exchange(arithmetic, &mut all[j * length..], length, j, chosen);
        }
    });
    x.iter_mut().zip(all.chunks(length)).for_each(|(row, new)| row.copy_from_slice(new));
}

/// Brings the pivot of column `j` to row `j`. Returns the row that it came from, and the divisor.
fn pivot<A: Arithmetic>(arithmetic: &mut A, a: &mut Rows<A>, j: usize) -> [A::Number; 2] {
    let (n, zero, size) = (a.len(), arithmetic.whole(0), arithmetic.apply(Op::Abs, &[a[j][j]]));
    let mut conditions = vec![arithmetic.apply(Op::Compare(Comparison::Equal), &[size, zero])];
    for row in &a[j + 1..] {
        let other = arithmetic.apply(Op::Abs, &[row[j]]);
        conditions.push(arithmetic.apply(Op::Compare(Comparison::Less), &[size, other]));
    }
    let mut state = [&[arithmetic.whole(j), a[j][j]], &a[j..].concat()[..]].concat();
    arithmetic.if_any(&conditions, &mut state, |arithmetic, state| {
        let (found, rows) = state.split_at_mut(2);
        let mut best = [size, found[0]];
        for (i, row) in (j..).zip(rows.chunks(n)).skip(1) {
            let number = arithmetic.whole(i);
            best = arithmetic.better_pivot(best, [row[j], number]);
        }
        exchange(arithmetic, rows, n, j, best[1]);
        found.copy_from_slice(&[best[1], arithmetic.divisor(rows[j])]);
    });
    a[j..].iter_mut().zip(state[2..].chunks(n)).for_each(|(row, new)| row.copy_from_slice(new));
    [state[0], state[1]]
}

/// Returns the row that was exchanged with each row.
fn lu<A: Arithmetic>(arithmetic: &mut A, a: &mut Rows<A>) -> Vec<A::Number> {
    let (n, mut exchanges) = (a.len(), vec![]);
    for j in 0..n {
        let [chosen, divisor] =
            if j + 1 < n { pivot(arithmetic, a, j) } else { [arithmetic.whole(j), a[j][j]] };
        exchanges.push(chosen);
        for i in j + 1..n {
            a[i][j] = arithmetic.apply(Op::Div, &[a[i][j], divisor]);
            for column in j + 1..n {
                a[i][column] = arithmetic.subtract_product(a[i][column], [a[i][j], a[j][column]]);
            }
        }
    }
    exchanges
}

fn cholesky<A: Arithmetic>(arithmetic: &mut A, a: &mut Rows<A>) {
    for j in 0..a.len() {
        for i in j..a.len() {
            let left = (0..j).fold(a[i][j], |left, k| arithmetic.subtract_product(left, [a[j][k], a[i][k]]));
            a[i][j] = match i == j {
                true => arithmetic.apply(Op::Sqrt, &[left]),
                false => arithmetic.apply(Op::Div, &[left, a[j][j]]),
            };
        }
    }
}

/// Divides, since the reciprocal of a tiny pivot can overflow where the quotient does not.
fn substitute<A: Arithmetic>(
    arithmetic: &mut A,
    x: &mut Rows<A>,
    triangle: Triangle,
    mut entry: impl FnMut(&mut A, [usize; 2]) -> A::Number,
) {
    let n = x.len();
    let row = |step: usize| if triangle.is_upper { n - 1 - step } else { step };
    for step in 0..n {
        let i = row(step);
        for k in (0..step).map(row) {
            let factor = entry(arithmetic, [i, k]);
            for column in 0..x[i].len() {
                x[i][column] = arithmetic.subtract_product(x[i][column], [factor, x[k][column]]);
            }
        }
        if !triangle.is_unit {
            let pivot = entry(arithmetic, [i, i]);
            x[i].iter_mut().for_each(|value| *value = arithmetic.apply(Op::Div, &[*value, pivot]));
        }
    }
}

/// Single elements of a type.
impl Arithmetic for Element {
    type Number = Scalar;

    fn whole(&mut self, value: usize) -> Scalar {
        Scalar::Float(value as f64)
    }

    fn apply(&mut self, op: Op, operands: &[Scalar]) -> Scalar {
        let element = if let Op::Compare(_) = op { Self::Bool } else { *self };
        Scalar::apply(&op, element, operands).expect("routines compute in f32 or f64")
    }
}

/// The result of a routine, with zeros for the elements that must not be used.
pub(crate) fn interpret(
    routine: Routine,
    mut element: Element,
    operands: &[&Array],
    shape: Vec<usize>,
) -> Array {
    let (strides, mut values) =
        (Order::RowMajor.strides(&shape), vec![Scalar::Float(0.0); shape.iter().product()]);
    let size = [shape[shape.len() - 2], shape[shape.len() - 1]];
    for problem in indices(&shape[..shape.len() - routine.result_rank()]) {
        let read = |_: &mut Element, operand: usize, index: &[usize]| {
            operands[operand].at([&problem, index].concat())
        };
        for (index, value) in routine.run(&mut element, size, read) {
            values
                [problem.iter().chain(&index).zip(&strides).map(|(at, stride)| at * stride).sum::<usize>()] =
                value;
        }
    }
    Array { shape, values }
}

impl Graph {
    /// Applies a routine.
    pub fn linear(&mut self, routine: Routine, freedom: Freedom, operands: &[NodeId]) -> NodeId {
        let ty = result_type(routine, &self[operands[operands.len() - 1]].ty);
        self.add(Kind::Linear(routine, freedom), operands.to_vec(), ty)
    }
}

fn result_type(routine: Routine, last: &Type) -> Type {
    let mut ty = last.clone();
    if routine == Routine::Lu {
        ty.shape.insert(ty.rank() - 2, Extent::Fixed(2));
    }
    ty
}

/// Whether a routine takes operands of these shapes and gives that result.
pub(crate) fn shapes_fit(routine: Routine, operands: &[&Type], result: &Type) -> bool {
    let last = operands[operands.len() - 1];
    let [batch @ .., n, _] = &last.shape[..] else { return false };
    let squares = operands.len() - usize::from(routine.has_right_sides());
    let fits = |(ty, &rank): (&&Type, &usize)| ty.shape == [batch, &vec![*n; rank]].concat();
    operands.iter().zip(routine.operand_ranks()).take(squares).all(fits)
        && *result == result_type(routine, last)
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lu => "lu",
            Self::Cholesky => "cholesky",
            Self::LuSolve => "lu_solve",
            Self::Substitute(Triangle { is_upper: false, .. }) => "solve_lower",
            Self::Substitute(Triangle { is_upper: true, .. }) => "solve_upper",
        })
    }
}
