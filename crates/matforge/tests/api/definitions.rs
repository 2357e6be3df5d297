//! Functions that are written with operators.

use matforge::{Compiler, Definition, Expr, Input, Layout, Size, Subscript};

use crate::assert_fails;

type Body = for<'a> fn(&'a Definition, Expr<'a>, Expr<'a>) -> Expr<'a>;

const ROWS: Layout = Layout::ROW_MAJOR;

#[test]
fn operators_mean_what_the_language_means() {
    let cases: [(Body, &str); 7] = [
        (|_, a, k| 2.0 * a.matmul(a.t()) / k - 1, "2.0 * (A @ A.T) / k - 1"),
        (|_, a, k| (-a).abs().sqrt().maximum(k), "maximum(sqrt(abs(-A)), k)"),
        (|_, a, k| (!a.less(k) & a.not_equal(4)).select(a, 0.5), "where(~(A < k) & (A != 4), A, 0.5)"),
        (|_, a, _| a.sum(Some(&[0])).outer(a.max(Some(&[1]))), "outer(sum(A, axis=0), max(A, axis=1))"),
        (|f, a, _| f.einsum("ij,kj->ki", &[a, a]) + f.eye(2), "einsum(\"ij,kj->ki\", A, A) + eye(2)"),
        (
            |f, a, k| f.concatenate(&[a, f.full([1, 3], k)], 0).trace(),
            "trace(concatenate([A, full((1, 3), k)]))",
        ),
        (
            |_, a, _| a.reshape([3, 2]).slice(&[Subscript::At(-1)]).astype::<i16>(),
            "A.reshape(3, 2)[-1].astype(i16)",
        ),
    ];
    let compiler = Compiler::new().strict(true);
    let inputs: [&dyn Input; 2] = [&[[1.0, -2.0, 3.0], [4.0, 5.0, -6.0]], &1.5];
    for (body, text) in cases {
        let f = compiler.define("f");
        f.result("R", body(&f, f.input::<f64>("A", [2, 3], ROWS), f.scalar::<f64>("k")), ROWS);
        let built = compiler.compile(&f.finish().unwrap()).unwrap();
        let parsed = compiler.compile_source(&format!("fn {} {{ R = {text} }}", built.signature())).unwrap();
        let [built, parsed] =
            [built, parsed].map(|kernel| format!("{:?}", kernel.evaluate(&inputs).unwrap()));
        assert_eq!(built, parsed, "{text}");
    }
}

#[test]
fn sizes_and_layouts_reach_the_signature() {
    let f = Compiler::new().define("gram");
    let a = f.input::<f32>("A", [Size::from("N"), 3.into()], Layout::COLUMN_MAJOR.strided());
    f.result("G", a.matmul(a.t()), ROWS);
    let signature = f.finish().unwrap().signature().to_string();
    assert_eq!(signature, "gram(A: f32[N, 3] column_major strided) -> (G: f32[N, N])");
}

#[test]
fn the_first_mistake_is_reported() {
    let cases: [(Body, &str); 6] = [
        (
            |_, a, _| a.matmul(a).t().reshape([7]),
            "the inner sizes of the product differ: f64[2, 3] and f64[2, 3]",
        ),
        (|_, a, k| a + k.astype::<f32>(), "the element types differ"),
        (|f, _, _| f.eye("M"), "no input has the size `M`"),
        (|f, _, _| f.scalar::<u8>("k"), "`k` is declared twice"),
        (|f, _, _| f.input::<u8>("x", [4], ROWS.strided()), "`x` is strided, which needs rank 2"),
        (|f, _, _| f.input::<u8>("x", [usize::MAX], ROWS), "unsupported: a size may be at most"),
    ];
    for (body, expected) in cases {
        let f = Compiler::new().define("f");
        f.result("R", body(&f, f.input::<f64>("A", [2, 3], ROWS), f.scalar::<f64>("k")), ROWS);
        assert_fails(f.finish(), expected);
    }
    let [f, g] = ["f", "g"].map(|name| Compiler::new().define(name));
    f.result("y", g.scalar::<f32>("x"), ROWS);
    assert_fails(f.finish(), "belongs to another function");
    assert_fails(g.finish(), "needs a result");
}
