//! `matforge lower`, and the pass under `opt`.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::shell::Shell;

use crate::checks::{expect_contains, expect_failure, expect_lowered, link_and_run, succeeds, test};
use crate::options::CONFLICT;

/// Ways from `in.ll` to `out.ll`.
const ROUTES: &[(&str, &str)] = &[
    ("text", "matforge lower in.ll -o out.ll"),
    ("bitcode_in", "llvm-as in.ll; matforge lower in.bc -o out.ll"),
    ("bitcode_out", "matforge lower in.ll -o out.bc; llvm-dis out.bc"),
    ("standard_input", "matforge lower - -o out.ll <in.ll"),
    ("bitcode_on_standard_input", "llvm-as in.ll -o - | matforge lower - -o out.ll"),
    ("standard_output", "matforge lower in.ll -o - >out.ll"),
    ("in_place", "cp in.ll out.ll; matforge lower out.ll -o out.ll"),
    ("native_target", "matforge lower in.ll -o out.ll --target native"),
    ("shapes_verified", "matforge lower in.ll -o out.ll --verify-shapes"),
    ("opt", "plugin_opt in.ll -S -o out.ll"),
];

/// Arguments, and what the lowered `product.ll` then contains.
const TARGETS: &[(&str, &[&str])] = &[
    ("--target x86-64-v3", &["triple = \"x86_64", "x86-64-v3", "<4 x double>"]),
    ("--target znver5", &["triple = \"x86_64", "znver5", "<8 x double>"]),
    ("--target neoverse-n1", &["triple = \"aarch64", "neoverse-n1", "<2 x double>"]),
    ("--target generic --triple aarch64-unknown-linux-gnu", &["triple = \"aarch64-unknown-linux-gnu\""]),
];

/// Arguments, and what the error says.
const ERRORS: &[(&str, &str, &[&str])] = &[
    ("invalid_ir", "invalid.ll", &["Result of a matrix operation does not fit in the returned vector"]),
    ("syntax_error", "not_ir.ll", &["not_ir.ll"]),
    ("truncated_bitcode", "truncated.bc", &["truncated.bc"]),
    ("missing_file", "absent.ll", &["absent.ll"]),
    ("unknown_target", "product.ll --target pentium9", &["pentium9"]),
    ("shape_conflict", "shape_conflict.ll --verify-shapes", CONFLICT),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![test("cli::crlf_and_byte_order_mark", line_ends_and_marks_change_nothing)];
    trials.push(succeeds(
        "cli::instruction_without_a_line",
        "matforge lower missing_line.ll -o out.ll; llc out.ll",
    ));
    for &(name, route) in ROUTES {
        trials.push(test(format!("cli::lower::{name}"), move |shell| {
            shell.run(&format!("cp no_lowering_in_backend.ll in.ll; {route}"))?;
            expect_lowered(&shell.read("out.ll")?)?;
            shell.run(&link_and_run("out.ll")).map(drop)
        }));
    }
    for &(arguments, expected) in TARGETS {
        trials.push(test(format!("cli::target::{arguments}"), move |shell| {
            shell.run(&format!("matforge lower product.ll {arguments} -o out.ll; llc out.ll"))?;
            let lowered = shell.read("out.ll")?;
            expect_lowered(&lowered)?;
            expect_contains(&lowered, expected)
        }));
    }
    for layout in ["column-major", "row-major"] {
        let commands = format!(
            "stock_clang -fmatrix-memory-layout={layout} -Xclang -disable-llvm-passes -S -emit-llvm lto.c
             matforge lower lto.ll --matrix-layout {layout} -o out.ll
             {}",
            link_and_run("out.ll")
        );
        trials.push(succeeds(format!("cli::layout::{layout}"), commands));
    }
    for &(name, arguments, message) in ERRORS {
        trials.push(test(format!("cli::error::{name}"), move |shell| {
            shell.run("llvm-as product.ll; head -c 100 product.bc >truncated.bc; cp kernels.h not_ir.ll")?;
            shell.write("out.ll", "precious")?;
            expect_failure(shell, &format!("matforge lower {arguments} -o out.ll"), message)?;
            ensure!(shell.read("out.ll")? == "precious", "the failed command changed its output file");
            Ok(())
        }));
    }
    trials
}

fn line_ends_and_marks_change_nothing(shell: &Shell) -> Result<()> {
    let plain = shell.read("product.ll")?;
    let lower = |text: &str| -> Result<String> {
        shell.write("in.ll", text)?;
        Ok(shell.run("matforge lower in.ll -o -")?.stdout)
    };
    let expected = lower(&plain)?;
    expect_lowered(&expected)?;
    ensure!(lower(&plain.replace('\n', "\r\n"))? == expected, "CRLF changes the result");
    ensure!(lower(&format!("\u{feff}{plain}"))? == expected, "a byte-order mark changes the result");
    Ok(())
}
