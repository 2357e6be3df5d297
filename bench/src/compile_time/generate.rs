//! C sources that are hard on a matrix compiler: one huge expression, or very many small ones.

use std::ops::RangeInclusive;

use fastrand::Rng;
use itertools::{Itertools, iproduct};

const SMALL_EXTENTS: RangeInclusive<usize> = 2..=6;
const TRANSPOSE: &str = "#define transpose __builtin_matrix_transpose\n";

/// Formulas for an m by n result, with the extents of their operands `a`, `b` and `c`.
const FORMULAS: [(&str, [[usize; 2]; 3]); 6] = [
    ("*a * *b + *c", [[M, K], [K, N], [M, N]]),
    ("transpose(*a) * *b - *c", [[K, M], [K, N], [M, N]]),
    ("*a * transpose(*b) + s * *c", [[M, K], [N, K], [M, N]]),
    ("transpose(*a * *b + *c)", [[N, K], [K, M], [N, M]]),
    ("*a * *b * transpose(*c)", [[M, K], [K, K], [N, K]]),
    ("(*a - s * *b) * *c", [[M, K], [M, K], [K, N]]),
];
const M: usize = 0;
const N: usize = 1;
const K: usize = 2;

/// `a * b + transpose(c)` on square matrices of doubles.
pub fn large_expression(extent: usize) -> String {
    format!(
        "{TRANSPOSE}typedef double Matrix __attribute__((matrix_type({extent}, {extent})));\n\
         void f(Matrix *result, const Matrix *a, const Matrix *b, const Matrix *c) {{\n  \
         *result = *a * *b + transpose(*c);\n}}\n"
    )
}

/// Functions of one statement each, which vary in formula, shapes and element type.
pub fn many_functions(count: usize) -> String {
    let mut rng = Rng::with_seed(1);
    let functions = (0..count).map(|index| {
        let Statement { element, formula, types: [result, a, b, c] } = Statement::random(&mut rng);
        format!(
            "void f{index}({result} *result, const {a} *a, const {b} *b, const {c} *c, {element} s) {{\n  \
             *result = {formula};\n}}\n"
        )
    });
    small_types() + &functions.collect::<String>()
}

/// One function whose statements read and write a shared pool of matrices, so that later ones use the
/// results of earlier ones and none can be dropped.
pub fn many_statements(count: usize) -> String {
    const MATRICES_PER_TYPE: usize = 4;
    let mut rng = Rng::with_seed(1);
    let members: String =
        all_small_types().map(|(_, name, ..)| format!("  {name} {name}_[{MATRICES_PER_TYPE}];\n")).collect();
    let statements = (0..count).map(|_| {
        let Statement { element, formula, types } = Statement::random(&mut rng);
        let pointers = ["result", "a", "b", "c"].iter().zip(types).map(|(pointer, name)| {
            format!("{name} *{pointer} = &pool->{name}_[{}];", rng.usize(..MATRICES_PER_TYPE))
        });
        format!("  {{ {element} s = scale; {} *result += {formula}; }}\n", pointers.format(" "))
    });
    let statements: String = statements.collect();
    format!(
        "{}struct Pool {{\n{members}}};\nvoid f(struct Pool *pool, float scale) {{\n{statements}}}\n",
        small_types()
    )
}

struct Statement {
    element: &'static str,
    formula: &'static str,
    /// Of the result, `a`, `b` and `c`.
    types: [String; 4],
}

const ELEMENTS: [&str; 2] = ["float", "double"];

impl Statement {
    fn random(rng: &mut Rng) -> Self {
        let element = ELEMENTS[rng.usize(..ELEMENTS.len())];
        let (formula, [a, b, c]) = FORMULAS[rng.usize(..FORMULAS.len())];
        let extents = [M, N, K].map(|_| rng.usize(SMALL_EXTENTS));
        let types =
            [[M, N], a, b, c].map(|[rows, columns]| type_name(element, extents[rows], extents[columns]));
        Self { element, formula, types }
    }
}

fn type_name(element: &str, rows: usize, columns: usize) -> String {
    format!("{element}{rows}x{columns}")
}

fn all_small_types() -> impl Iterator<Item = (&'static str, String, usize, usize)> {
    iproduct!(ELEMENTS, SMALL_EXTENTS, SMALL_EXTENTS)
        .map(|(element, rows, columns)| (element, type_name(element, rows, columns), rows, columns))
}

fn small_types() -> String {
    let typedefs = all_small_types().map(|(element, name, rows, columns)| {
        format!("typedef {element} {name} __attribute__((matrix_type({rows}, {columns})));\n")
    });
    TRANSPOSE.to_owned() + &typedefs.collect::<String>()
}
