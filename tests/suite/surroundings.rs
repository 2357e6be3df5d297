//! Matrix code inside the rarer features of C and C++.

use libtest_mimic::Trial;

use crate::checks::{build_and_run, expect_failure, succeeds, test};

const PROGRAMS: &[&str] = &[
    "after_longjmp.c",
    "single_elements.c",
    "uncaught_type.cpp -lstdc++",
    "-std=c++20 coroutine.cpp -lstdc++",
];

/// A name, flags, a source file whose `M` is the given matrix type, and what the error says, if there is one.
const SOURCES: &[(&str, &str, [&str; 2], Option<&str>)] = &[
    (
        "segment",
        "--target=x86_64-linux-gnu",
        ["MATRIX(float, 32, 32)", "void f(M __attribute__((address_space(256))) *p, M *q) { *q = *p; }"],
        None,
    ),
    (
        "funclet_phi",
        "--target=x86_64-pc-windows-msvc",
        [
            "MATRIX(float, 20, 20)",
            "void g(); void f(M *p) { M a = *p; try { a = a * a; g(); a = a + a; g(); } catch (...) { p[2] = a * a; } }",
        ],
        None,
    ),
    ("returned", "", ["MATRIX(float, 256, 256)", "M f(M *p) { return *p; }"], Some("by pointer")),
    ("received", "", ["MATRIX(float, 256, 256)", "M g(); void f(M *p) { *p = g(); }"], Some("by pointer")),
    (
        "long_double_sum",
        "--target=x86_64-linux-gnu",
        ["MATRIX(long double, 2, 2)", "void f(M *p, M *q) { *p = *p + *q; }"],
        Some("x86_fp80"),
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![];
    for (program, level) in PROGRAMS.iter().flat_map(|program| [(program, "-O0"), (program, "-O2")]) {
        let commands = build_and_run(&format!("{level} -march=native {program}"));
        trials.push(succeeds(format!("surroundings::{program}::{level}"), commands));
    }
    for &(name, flags, [matrix, code], error) in SOURCES {
        trials.push(test(format!("surroundings::{name}"), move |shell| {
            let prelude = "#define MATRIX(T, R, C) T __attribute__((matrix_type(R, C)))";
            shell.write("f.cpp", format!("{prelude}\nusing M = {matrix};\n{code}\n"))?;
            let command = format!("plugin_clang -O2 {flags} -fverify-intermediate-code -c f.cpp");
            match error {
                Some(text) => expect_failure(shell, &command, &["matforge:", text]),
                None => shell.run(&command).map(drop),
            }
        }));
    }
    trials
}
