//! MLIR files: their results against MLIR's own lowering, what `explain` says of them, and errors.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::shell::Shell;
use serde_json::{Value, json};

use crate::checks::{expect_contains, expect_failure, succeeds, test};

/// The arguments of each comparison with MLIR's lowering.
const COMPARISONS: &[(&str, &str)] = &[
    ("cases", r#""$TESTS"/mlir/cases/*.mlir"#),
    ("random", "--count 40"),
    ("strict", r#"--strict --seed 1000 --count 12 "$TESTS"/mlir/cases/mlp_layer.mlir"#),
];

/// The body of a function of `%a` and `%b`, which starts on line 2, and what its error says.
const ERRORS: &[(&str, &[&str])] = &[
    (
        "%c = arith.constant true\n scf.if %c {}",
        &["unsupported: bad.mlir:3:2: `scf.if`: this operation is not handled"],
    ),
    ("linalg.conv_1d ins(%a, %a : !a, !a) outs(%b : !b)", &["bad.mlir:2:1: `linalg.conv_1d`", "convolution"]),
    // A recorded location names the program that the file was made from.
    (r#"%0 = memref.rank %a : !a loc("model.py":70:1)"#, &["bad.mlir:2:6: `memref.rank`"]),
    (
        "linalg.map outs(%b : !b) (%x: f32) {\n %0:2 = math.sincos %x : f32\n linalg.yield %0#0 : f32 }",
        &["bad.mlir:3:9: `math.sincos`"],
    ),
    (
        "%0 = memref.subview %a[1] [3] [1] : !a to memref<3xf32, strided<[1], offset: 1>>\n %c = arith.constant 3 : index\n %1 = memref.load %0[%c] : memref<3xf32, strided<[1], offset: 1>>",
        &["bad.mlir:4:7: `memref.load`", "size 3"],
    ),
    ("%0 = memref.alloc() : memref<4xi4>", &["bad.mlir:2:6", "memref<4xi4>"]),
    ("%0 = memref.alloc() : memref<99999999999x99999999999xf32>", &["bad.mlir:2:6", "99999999999"]),
    ("func.call @f(%a, %b) : (!a, !b) -> ()", &["bad.mlir:2:1: `func.call`", "recursive"]),
    ("%0 = arith.constant dense_resource<absent> : tensor<2xf32>", &["bad.mlir:2:6", "absent"]),
    (
        "%0 = memref.cast %b : !b to memref<3xf32>\n %1 = memref.cast %b : !b to memref<5xf32>",
        &["bad.mlir:3:7: `memref.cast`", "3 and 5"],
    ),
    ("linalg.matmul_transpose_b ins(%a, %a : !a, !a) outs(%b : !b)", &["bad.mlir:2:1", "matmul_transpose_b"]),
];

pub fn trials() -> Vec<Trial> {
    let comparison = |(name, arguments): &(&str, &str)| {
        succeeds(format!("mlir::{name}"), format!(r#"python3 -B "$TESTS"/numpy/mlir_files.py {arguments}"#))
    };
    let others = [
        succeeds(
            "mlir::perceptron",
            r#"cp "$TESTS"/../examples/perceptron/* .
               matforge compile perceptron.mlir -o perceptron.o --header perceptron.h
               cc -Wall -Werror classify.c perceptron.o -lm -o classify; ./classify"#,
        ),
        succeeds(
            "mlir::plain_signature",
            "matforge compile signatures.mlir -o signatures.o --header signatures.h
             cc -Wall -Werror signatures_main.c signatures.o -o program; ./program",
        ),
        test("mlir::forms_of_file", every_form_of_a_file_gives_the_same_code),
        test("mlir::kinds", explain_names_kinds),
        test("mlir::errors", errors_name_the_operation_and_its_line),
    ];
    COMPARISONS.iter().map(comparison).chain(others).collect()
}

fn every_form_of_a_file_gives_the_same_code(shell: &Shell) -> Result<()> {
    shell.run(r#"cp "$TESTS"/mlir/cases/mlp_layer.mlir text.mlir"#)?;
    shell.write("windows.mlir", format!("\u{feff}{}", shell.read("text.mlir")?.replace('\n', "\r\n")))?;
    shell.run(
        "mlir-opt-22 text.mlir --emit-bytecode -o bytes.mlir; cp bytes.mlir bytes.mlirbc
         mlir-opt-22 text.mlir --mlir-print-debuginfo --linalg-generalize-named-ops -o located.mlir
         matforge compile text.mlir --target native -o text.ll
         for file in windows.mlir bytes.mlir bytes.mlirbc located.mlir; do
             matforge compile $file --target native -o other.ll; cmp text.ll other.ll
         done",
    )?;
    let report: Value = serde_json::from_str(&shell.run("matforge explain text.mlir --json")?.stdout)?;
    let plan = report["functions"][0]["expressions"][0]["plan"].as_array().map(Vec::len);
    ensure!(plan == Some(1), "a product, its bias and its activation take more than one pass: {report:#}");
    expect_failure(
        shell,
        "PATH= \"$(command -v matforge)\" explain text.mlir",
        &["mlir-opt-22", "mlir-22-tools"],
    )
}

fn explain_names_kinds(shell: &Shell) -> Result<()> {
    shell.write(
        "kinds.mf",
        r#"fn operator(A: f32[2, 3, 4] column_major, B: f32[2, 4, 5]) -> (C: f32[2, 3, 5]) { C = A @ B }
           fn turned(A: f32[4, 3], x: f32[4]) -> (y: f32[3]) { y = A.T @ x }
           fn indices(A: f32[4, 3], B: f32[5, 4]) -> (C: f32[5, 3]) { C = einsum("km,nk->nm", A, B) }"#,
    )?;
    shell.run(r#"cp "$TESTS"/mlir/cases/* ."#)?;
    let expected = [
        ("kinds.mf", "operator", json!(["row-major batch matmul", [0], [1], [2], [3]])),
        ("kinds.mf", "turned", json!(["matvec", [], [0], [], [1]])),
        ("kinds.mf", "indices", json!(["column-major matmul", [], [1], [2], [0]])),
        ("products.mlir", "matmul_strided", json!(["row-major matmul", [], [0], [1], [2]])),
        ("products.mlir", "quantized_matmul", json!(["row-major matmul", [], [0], [1], [2]])),
        ("products.mlir", "matmul_transposed", json!(["general", [], [0], [1], [2]])),
        ("products.mlir", "vecmat", json!(["vecmat", [], [], [0], [1]])),
        ("products.mlir", "batch_vecmat", json!(["batch vecmat", [0], [], [1], [2]])),
        ("products.mlir", "batch_matvec", json!(["batch matvec", [0], [1], [], [2]])),
        ("products.mlir", "mmt4d", json!(["general", [], [0, 3], [1, 4], [2, 5]])),
        (
            "vector_contract_column_major.mlir",
            "vector_contract_column_major",
            json!(["column-major matmul", [], [0], [1], [2]]),
        ),
    ];
    for rows in expected.chunk_by(|a, b| a.0 == b.0) {
        let report: Value =
            serde_json::from_str(&shell.run(&format!("matforge explain {} --json", rows[0].0))?.stdout)?;
        for (_, name, own) in rows {
            let function =
                report["functions"].as_array().into_iter().flatten().find(|own| own["name"] == *name);
            let expected = json!([{"kind": own[0], "batch": own[1], "m": own[2], "n": own[3], "k": own[4]}]);
            ensure!(function.map(|own| &own["contractions"]) == Some(&expected), "{name}: {function:?}");
        }
    }
    expect_contains(&shell.run("matforge explain kinds.mf")?.stdout, &["column-major matmul"])
}

fn errors_name_the_operation_and_its_line(shell: &Shell) -> Result<()> {
    for (body, message) in ERRORS {
        let head = "!a = memref<4xf32> !b = memref<?xf32> func.func @f(%a: !a, %b: !b) {";
        shell.write("bad.mlir", format!("{head}\n{body}\n return\n}}\n"))?;
        expect_failure(shell, "matforge compile bad.mlir -o bad.o", message)?;
    }
    Ok(())
}
