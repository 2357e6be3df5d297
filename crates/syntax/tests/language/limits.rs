//! Programs near a limit compile, and those beyond it are refused, on a test thread's small stack.

use itertools::Itertools;
use matforge_syntax::limits;

use crate::{error_of, parse};

fn function(body: &str) -> String {
    format!("fn f(x: f32[2, 2]) -> (y: f32[2, 2]) {{\n{body}\n}}\n")
}

#[track_caller]
fn check_refused(source: &str, message: &str) {
    let error = error_of(source);
    assert!(error.contains(message) && error.len() < 20_000, "{error:.2000}");
}

#[test]
fn nesting() {
    for (open, close) in [("(", ")"), ("-", ""), ("abs(", ")"), ("x + x * (", ")"), ("x + [", "][0]")] {
        let nested = |depth| function(&format!("y = {}x{}", open.repeat(depth), close.repeat(depth)));
        parse(&nested(limits::NESTING)).unwrap();
        check_refused(&nested(limits::NESTING + 1), "nested at most 100 deep");
        check_refused(&nested(50_000), "nested at most 100 deep");
    }
}

#[test]
fn long_expressions_are_not_nested() {
    parse(&function(&format!("y = x{}", " + x".repeat(limits::NODES - 1)))).unwrap();
    check_refused(&function(&format!("y = x{}", " + x".repeat(limits::NODES))), "at most 5000 operations");
    check_refused(&function(&format!("y = x{}", ".T".repeat(50_000))), "at most 5000 operations");
}

#[test]
fn each_part_of_a_join_counts() {
    check_refused(
        &function(&format!("y = concatenate([{}]).reshape(-1, 2, 2).sum(0)", "x, ".repeat(limits::NODES))),
        "at most 5000 operations",
    );
}

#[test]
fn unused_statements_do_not_count() {
    let functions =
        parse(&function(&format!("t = x\n{}y = x", "t = t + x\n".repeat(2 * limits::NODES)))).unwrap();
    assert_eq!(functions[0].graph.nodes().len(), 1);
}

#[test]
fn a_table_of_literals_is_one_operation() {
    let row = |row| format!("[{}]", (0..256).map(|column| row * 256 + column).join(", "));
    let source =
        format!("fn f(x: f32[256]) -> (y: f32[256]) {{ y = [{}] @ x }}", (0..256).map(row).join(",\n"));
    assert_eq!(parse(&source).unwrap()[0].graph.nodes().len(), 3);
}

#[test]
fn lists_that_grow_through_names() {
    check_refused(&function(&format!("t = 1\n{}", "t = [t]\n".repeat(200))), "nested 100 deep");
    check_refused(&function(&format!("t = 1\n{}", "t = [t, t]\n".repeat(60))), "1048576 items");
}

#[test]
fn calls() {
    let chain = |length: usize, body: &str| {
        let link =
            |n| function(&body.replace('g', &format!("f{}", n + 1))).replace("fn f", &format!("fn f{n}"));
        (0..length).map(link).join("") + &function("y = x @ x").replace("fn f", &format!("fn f{length}"))
    };
    assert_eq!(parse(&chain(10_000, "y = g(x)")).unwrap().len(), 10_001);
    check_refused(&chain(60, "y = g(g(x))"), "at most 5000 operations");
}

#[test]
fn steps() {
    let lists = format!("t = 1\n{}{}", "t = [t, t]\n".repeat(18), "u = array(t)\n".repeat(10_000));
    check_refused(&function(&lists), "at most 4000000 steps");
}

#[test]
fn sizes() {
    let input = |shape: &str| format!("fn f(x: f32[{shape}]) -> (y: f32) {{ y = sum(x) }}");
    parse(&input(&"1,".repeat(limits::RANK))).unwrap();
    check_refused(&input(&"1,".repeat(limits::RANK + 1)), "at most 32 axes");
    check_refused(&input("2147483648"), "at most 2147483647");
    check_refused(&input("0, 2000000000, 2000000000, 2000000000"), "at most 68719476736 elements");
    check_refused(&function("y = outer(ones(2000000000), ones(2000000000))"), "at most 68719476736 elements");
    check_refused(
        &function("y = x.reshape(2000000000, 2000000000, 2000000000)"),
        "at most 68719476736 elements",
    );
}

#[test]
fn einsum_avoids_a_needless_outer_product() {
    let body = "y = einsum('ai,bj,ck,ijk->abc', C, C, C, T)";
    parse(&format!("fn f(C: f64[500, 500], T: f64[500, 500, 500]) -> (y: f64[500, 500, 500]) {{ {body} }}"))
        .unwrap();
}

#[test]
fn text() {
    check_refused(&" ".repeat(limits::SOURCE_BYTES + 1), "at most 4194304 bytes");
    check_refused(&function(&format!("y = {}", "x".repeat(100_000))), "at most 256 characters");
    let wrong = (0..100).map(|n| function("y = z").replace("fn f", &format!("fn f{n}"))).join("");
    assert_eq!(error_of(&wrong).matches("unknown name").count(), limits::ERRORS);
}
