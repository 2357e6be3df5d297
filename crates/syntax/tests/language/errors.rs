//! The text and the place of each error. `UPDATE_EXPECT=1` rewrites the snapshots.

use expect_test::{Expect, expect, expect_file};
use itertools::Itertools;

use crate::error_of;

fn check(source: &str, expected: Expect) {
    expected.assert_eq(&(error_of(source.trim_start()) + "\n"));
}

/// For each line: the line, then its error's first line, column and advice.
fn summarise(lines: &str, to_source: impl Fn(&str) -> String) -> String {
    let summary = |line: &str| {
        let error = error_of(&to_source(line));
        let (message, rest) = error.split_once('\n').unwrap();
        let column = rest.lines().next().unwrap().rsplit(':').next().unwrap();
        let help = rest
            .lines()
            .filter_map(|line| line.split_once("= help"))
            .map(|(_, help)| format!("    help{help}\n"));
        format!("{line}\n    {column}: {message}\n{}", help.format(""))
    };
    lines.lines().filter(|line| !line.starts_with(' ')).map(summary).collect()
}

/// The unindented lines of the snapshot are the inputs.
#[test]
fn wrong_statements() {
    let inputs = "A: f32[2, 3], B: f32[N, 2, 2], k: f32, U: u8[3], M: bool[3]";
    let to_source = |line: &str| {
        format!("fn f({inputs}) -> (y: f32) {{\n{line}\n}}\nfn g(x: f32[3]) -> (y: f32[3]) {{ y = x }}")
    };
    expect_file!["statements.txt"].assert_eq(&summarise(include_str!("statements.txt"), to_source));
}

#[test]
fn wrong_files() {
    expect_file!["files.txt"].assert_eq(&summarise(include_str!("files.txt"), str::to_owned));
}

#[test]
fn inner_sizes() {
    check(
        "
fn f(F: f64[6, 6], H: f64[3, 6]) -> (S: f64[6, 3]) {
    G = F.T
    S = G @ H
}",
        expect![[r#"
            error: the inner sizes of the product differ: f64[6, 6] and f64[3, 6]
             --> k.mf:3:11
              |
            1 | fn f(F: f64[6, 6], H: f64[3, 6]) -> (S: f64[6, 3]) {
              |                    ------------ `H` is declared here
            2 |     G = F.T
              |     - `G` becomes f64[6, 6] here
            3 |     S = G @ H
              |         - ^ - f64[3, 6], with 3 on axis 0
              |         |
              |         f64[6, 6], with 6 on axis 1
              |
              = help: the sizes would agree with `.T` on the right operand
        "#]],
    );
}

#[test]
fn a_run_time_size_does_not_broadcast() {
    check(
        "
fn f(x: f32[N, 3], y: f32[4, 3]) -> (z: f32[N, 3]) {
    z = 2 * x + y
}",
        expect![[r#"
        error: the shapes do not broadcast: f32[N, 3] and f32[4, 3]
         --> k.mf:2:15
          |
        1 | fn f(x: f32[N, 3], y: f32[4, 3]) -> (z: f32[N, 3]) {
          |      ------------  ------------ `y` is declared here
          |      |
          |      `x` is declared here
        2 |     z = 2 * x + y
          |         ----- ^ - f32[4, 3], with 4 on axis 0
          |         |
          |         f32[N, 3], with N on axis 0
          |
          = help: a run-time size equals only itself, and never broadcasts
    "#]],
    );
}

#[test]
fn mixed_element_types() {
    check(
        "
fn f(x: f32[3], n: i32[3]) -> (z: f32[3]) {
    z = x * n
}",
        expect![[r#"
        error: the element types differ: f32[3] and i32[3]
         --> k.mf:2:11
          |
        1 | fn f(x: f32[3], n: i32[3]) -> (z: f32[3]) {
          |      ---------  --------- `n` is declared here
          |      |
          |      `x` is declared here
        2 |     z = x * n
          |         - ^ - i32[3]
          |         |
          |         f32[3]
          |
          = help: convert one of them, for example with `.astype(f32)`
    "#]],
    );
}

#[test]
fn misspelt_names_in_two_functions() {
    check(
        "
fn f(state: f32[3]) -> (z: f32[3]) {
    z = 2 * sttae
}
fn g(x: f32[3]) -> (z: f32[3]) {
    z = maximun(x, 0)
}",
        expect![[r#"
            error: unknown name `sttae`
             --> k.mf:2:13
              |
            2 |     z = 2 * sttae
              |             ^^^^^
              |
              = help: did you mean `state`?

            error: unknown function `maximun`
             --> k.mf:5:9
              |
            5 |     z = maximun(x, 0)
              |         ^^^^^^^
              |
              = help: did you mean `maximum`?
        "#]],
    );
}

#[test]
fn result_of_another_type() {
    check(
        "
fn f(x: i32[3]) -> (total: i32) {
    total = sum(x)
}",
        expect![[r#"
            error: result `total`: expected i32, found i64
             --> k.mf:2:5
              |
            1 | fn f(x: i32[3]) -> (total: i32) {
              |                     ---------- declared as i32
            2 |     total = sum(x)
              |     ^^^^^ this is i64
              |
              = help: convert it with `.astype(i32)`
        "#]],
    );
}

#[test]
fn result_never_assigned() {
    check(
        "
fn f(x: f32[3]) -> (result: f32[3]) {
    reslut = x
}",
        expect![[r#"
        error: result `result` is never assigned
         --> k.mf:1:21
          |
        1 | fn f(x: f32[3]) -> (result: f32[3]) {
          |                     ^^^^^^
          |
          = help: did you mean `reslut`?
    "#]],
    );
}

#[test]
fn sizes_of_a_call() {
    check(
        "
fn add(a: f32[N], b: f32[N]) -> (c: f32[N]) { c = a + b }
fn f(x: f32[3], y: f32[4]) -> (z: f32[3]) {
    z = add(x, y)
}",
        expect![[r#"
            error: the arguments disagree about the size `N`: f32[3] and f32[4]
             --> k.mf:3:9
              |
            1 | fn add(a: f32[N], b: f32[N]) -> (c: f32[N]) { c = a + b }
              |        ---------  --------- `add` takes this
              |        |
              |        `add` takes this
            2 | fn f(x: f32[3], y: f32[4]) -> (z: f32[3]) {
              |      ---------  --------- `y` is declared here
              |      |
              |      `x` is declared here
            3 |     z = add(x, y)
              |         ^^^ -  - f32[4], with 4 on axis 0
              |             |
              |             f32[3], with 3 on axis 0
        "#]],
    );
}

#[test]
fn recursion() {
    check(
        "
fn f(x: f32) -> (y: f32) { y = g(x) }
fn g(x: f32) -> (y: f32) { y = f(x) }",
        expect![[r#"
        error: a function cannot call itself, even through others
         --> k.mf:2:32
          |
        2 | fn g(x: f32) -> (y: f32) { y = f(x) }
          |                                ^ `f` calls `g` calls `f`
    "#]],
    );
}

#[test]
fn einsum_sizes() {
    check(
        r#"
fn f(A: f32[2, 3], B: f32[4, 5]) -> (C: f32[2, 5]) {
    C = einsum("ik,kj->ij", A, B)
}"#,
        expect![[r#"
            error: index `k` has two sizes: f32[2, 3] and f32[4, 5]
             --> k.mf:2:16
              |
            1 | fn f(A: f32[2, 3], B: f32[4, 5]) -> (C: f32[2, 5]) {
              |      ------------  ------------ `B` is declared here
              |      |
              |      `A` is declared here
            2 |     C = einsum("ik,kj->ij", A, B)
              |                ^^^^^^^^^^^  -  - f32[4, 5], with 4 on axis 0
              |                             |
              |                             f32[2, 3], with 3 on axis 1
        "#]],
    );
}

#[test]
fn rows_of_a_block() {
    check(
        "
fn f(A: f32[2, 2]) -> (C: f32[4, 4]) {
    C = block([[A, A],
               [A, zeros((2, 3))]])
}",
        expect![[r#"
            error: the parts differ in shape: f32[2, 4] and f32[2, 5]
             --> k.mf:2:9
              |
            1 | fn f(A: f32[2, 2]) -> (C: f32[4, 4]) {
              |      ------------ `A` is declared here
            2 |     C = block([[A, A],
              |         ^^^^^  ------ f32[2, 4], with 4 on axis 1
            3 |                [A, zeros((2, 3))]])
              |                ------------------ f32[2, 5], with 5 on axis 1
        "#]],
    );
}

#[test]
fn unclosed_bracket() {
    check(
        "
fn f(x: f32[3]) -> (y: f32[3]) {
    y = (x + 1
}",
        expect![[r#"
        error: this bracket is never closed
         --> k.mf:2:9
          |
        2 |     y = (x + 1
          |         ^
        3 | }
          | - it is still open at this `}`
    "#]],
    );
}
