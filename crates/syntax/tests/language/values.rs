//! What programs compute, by the reference interpreter.

use itertools::Itertools;
use matforge_ir::interpret::{Array, evaluate};
use matforge_ir::{Freedom, Function, Kind, Order, Scalar};
use matforge_syntax::Options;

use crate::parse;

/// Each input holds 1, 2, 3, … in row-major order, and `N` is 3.
const INPUTS: &str =
    "A: f32[2, 3], S: f32[2, 2], v: f32[3], k: f32, B: f32[N, 2, 2], I: i8[2, 2], U: u8[3], H: f16[3]";

/// An expression, its type and its elements.
const CASES: &[(&str, &str, &str)] = &[
    ("A @ A.T", "f32[2, 2]", "14 32 32 77"),
    ("A @ v", "f32[2]", "14 32"),
    ("v @ A.T", "f32[2]", "14 32"),
    ("v @ v", "f32", "14"),
    ("(B @ S[None]).mT[:, 0]", "f32[N, 2]", "7 15 23 31 39 47"),
    ("dot(S, B).sum(axis=(0, 2))", "f32[N]", "54 134 214"),
    ("outer(S, v[:1])", "f32[4, 1]", "1 2 3 4"),
    ("2 - 3 * -k - 8 / 4 / 2", "f32", "4"),
    ("A[:, :1] * v", "f32[2, 3]", "1 2 3 4 8 12"),
    ("A[::-1, -1:0:-1]", "f32[2, 2]", "6 5 3 2"),
    ("A[..., None, 1]", "f32[2, 1]", "2 5"),
    ("A[:, 5:] @ A.T[3:]", "f32[2, 2]", "0 0 0 0"),
    ("A.reshape(-1, 2).transpose(1, 0)", "f32[2, 3]", "1 3 5 2 4 6"),
    ("reshape(B, (-1, 4)).max(1, keepdims=True)", "f32[N, 1]", "4 8 12"),
    ("concatenate((S, [[0], [9]]), axis=-1)", "f32[2, 3]", "1 2 0 3 4 9"),
    ("block([[S, ones((2, 1))], [v]])", "f32[3, 3]", "1 2 1 3 4 1 1 2 3"),
    ("[[k, 0], [-v[2], 0.5]]", "f32[2, 2]", "1 0 -3 0.5"),
    ("0.5 * eye(N, k=1)", "f32[N, N]", "0 0.5 0 0 0 0.5 0 0 0"),
    ("full(S.shape, k) + zeros(2, dtype=S.dtype)", "f32[2, 2]", "1 1 1 1"),
    ("B.sum(0) / N", "f32[2, 2]", "5 6 7 8"),
    ("trace(A, 1) + B.trace(axis1=1, axis2=2)", "f32[N]", "13 21 29"),
    ("einsum('ij,jk,k', S, A, v)", "f32[2]", "78 170"),
    ("einsum('ba', A)", "f32[3, 2]", "1 4 2 5 3 6"),
    ("einsum('...ii->...i', B)", "f32[N, 2]", "1 4 5 8 9 12"),
    ("einsum('ij,k->k', A, v)", "f32[3]", "21 42 63"),
    ("einsum('ij,j->i', A, v[1:2])", "f32[2]", "12 30"),
    ("where((v > 1) & ~(v >= 3) | (v == 1), v, -inf)", "f32[3]", "1 2 -inf"),
    ("where(v < 2, 0.25, 1) * v", "f32[3]", "0.25 2 3"),
    ("minimum(maximum(v, 1.5), sqrt(abs(-4)))", "f32[3]", "1.5 2 2"),
    ("exp(v - v) + tanh(0 * k)", "f32[3]", "1 1 1"),
    ("I * 100 + 2 * eye(2)", "i8[2, 2]", "102 -56 44 -110"),
    ("I * 0.5", "f64[2, 2]", "0.5 1 1.5 2"),
    ("I / I.T", "f64[2, 2]", "1 0.6666666666666666 1.5 1"),
    ("sum(U * 85)", "u64", "510"),
    ("sqrt(U * U)", "f16[3]", "1 2 3"),
    ("(U > -1) & (U != 257)", "bool[3]", "1 1 1"),
    ("sum(v > 1)", "i64", "2"),
    ("(S > 2) @ (S < 2) + (S == 2)", "bool[2, 2]", "0 1 1 0"),
    ("(v * 100.5).astype(i8)", "i8[3]", "100 127 127"),
    // In f16, 2048 + 1 is 2048.
    ("[2048, 0.5, 0] @ H + sum(0 * H)", "f16", "2048"),
    ("[2048, 1, 1] @ (H / H)", "f16", "2050"),
    ("sum(H / H * [2048, 1, 1])", "f16", "2050"),
    ("square(X=S) + square(eye(2))", "f32[2, 2]", "8 10 15 23"),
    ("square(eye(N) * k)[:, :] @ ones(N)", "f32[N]", "1 1 1"),
];

fn program(expression: &str, ty: &str) -> String {
    format!(
        "fn f({INPUTS}) -> (y: {ty}) {{\n    y = {expression}\n}}\nfn square(X: f32[M, M]) -> (Y: f32[M, M]) {{ Y = X @ X }}\n"
    )
}

pub fn programs() -> impl Iterator<Item = String> {
    CASES.iter().map(|(expression, ty, _)| program(expression, ty))
}

/// The elements of each result.
fn results(function: &Function) -> Vec<String> {
    let sizes = vec![3; function.sizes.len()];
    let inputs = function.inputs.iter().map(|input| {
        let shape = input.ty.resolve(&sizes);
        let numbers = 1..=shape.iter().product::<usize>() as i128;
        Array { values: numbers.map(|number| Scalar::Int(number).convert(input.ty.element)).collect(), shape }
    });
    let results = evaluate(&function.graph, &sizes, &inputs.collect_vec()).unwrap();
    let show = |value: &Scalar| value.to_string().trim_end_matches(".0").to_owned();
    results.iter().map(|result| result.values.iter().map(show).join(" ")).collect()
}

#[test]
fn expressions_mean_what_numpy_means() {
    for (expression, ty, elements) in CASES {
        assert_eq!(results(&parse(&program(expression, ty)).unwrap()[0]), [*elements], "{expression}");
    }
}

#[test]
fn a_step_may_update_a_new_array_beside_the_last() {
    let source = "
        fn f(x: i64[2], B: i64[N, 2]) -> (y: i64[2], change: i64[2]) {
            y = x.copy()
            change = 0
            for t in range(N) { next = 2 * y; next += B[t]; change += next - y; y = next }
        }";
    assert_eq!(results(&parse(source).unwrap()[0]), ["23 38", "22 36"]);
}

#[test]
fn several_results_unpack() {
    let source = "
        fn f(x: i32[2]) -> (a: i32[2], b: i32[2]) { a, b = both(x); a, b = b, a + 1 }
        fn both(x: i32[N]) -> (twice: i32[N], negated: i32[N]) { twice = 2 * x; negated = -x }";
    assert_eq!(results(&parse(source).unwrap()[0]), ["-1 -2", "3 5"]);
}

#[test]
fn a_function_may_wrap_the_built_in_one_of_its_name() {
    let source = "fn trace(A: i64[2, 2]) -> (t: i64) { t = -trace(A) }\nfn f(A: i64[2, 2]) -> (t: i64) { t = trace(A) }";
    assert_eq!(results(&parse(source).unwrap()[1]), ["-5"]);
}

#[test]
fn spacing_means_nothing() {
    let plain = parse("fn f(x: f32[2]) -> (y: f32[2]) { y = (x + 1000) * .5 }").unwrap();
    let source = "\u{feff}# é\r\n\r\nfn f(\r\n\tx: f32[2],\r\n)\r\n-> (y: f32[2])\r\n{\r\n\ty = (x # é\r\n\r\n + 1_000) \\\r\n * 5e-1;\r\n}";
    assert_eq!(parse(source).unwrap(), plain);
}

#[test]
fn signatures_keep_sizes_and_layouts() {
    let source = "fn f(A: f32[M, K] strided, B: f32[K, N] column_major) -> (C: f32[M, N] strided column_major) { C = A @ B }";
    let function = &parse(source).unwrap()[0];
    assert_eq!(function.sizes, ["M", "K", "N"]);
    let layouts =
        function.inputs.iter().chain(&function.results).map(|each| (each.order(), each.is_strided()));
    assert_eq!(
        layouts.collect_vec(),
        [(Order::RowMajor, true), (Order::ColumnMajor, false), (Order::ColumnMajor, true)]
    );
}

#[test]
fn weak_arrays_become_constants_of_the_other_type() {
    let function =
        &parse("fn f(P: f32[3, 3]) -> (Q: f32[3, 3]) { Q = P + 0.1 * eye(3) + sqrt(4) * ones(3) }").unwrap()
            [0];
    assert_eq!(function.graph.to_string(), "x0 + constant([3, 3]) + 2.0");
}

#[test]
fn strict_takes_away_all_freedom() {
    let source = "fn f(A: f32[2, 2]) -> (y: f32) { y = sum(A @ A + einsum('ij,k->ij', A, A[0])) }";
    for (strict, expected) in [(true, Freedom::NONE), (false, Freedom::ALL)] {
        let functions = matforge_syntax::parse(source, "k.mf", Options { strict }).unwrap();
        let freedoms = functions[0].graph.nodes().filter_map(|(_, node)| match node.kind {
            Kind::Elementwise(_, freedom) | Kind::Contract(_, freedom) | Kind::Reduce(_, _, freedom) => {
                Some(freedom)
            }
            _ => None,
        });
        assert_eq!(freedoms.collect_vec(), [expected; 5]);
    }
}
