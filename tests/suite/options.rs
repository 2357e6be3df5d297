//! Remarks, and the options of LLVM's matrix pass.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::{Shell, excerpt};

use crate::build_modes::product_lines;
use crate::checks::{
    build_and_run, count_multiplications, expect_contains, expect_lacks, fails, succeeds, test,
};

/// The name of the value in `shape_conflict.ll`, and its two shapes.
pub const CONFLICT: &[&str] = &["%both", "2x6", "3x4"];

const TUNING_OPTIONS: &[&str] = &[
    "-fuse-matrix=false",
    "-force-fuse-matrix",
    "-fuse-matrix-tile-size=3",
    "-fuse-matrix-use-loops",
    "-matrix-split-matmul-remainder-over-threshold=128",
];

pub fn trials() -> Vec<Trial> {
    let verify = "-verify-matrix-shapes";
    let clang = format!("plugin_clang -O2 -Wno-override-module -fno-discard-value-names -mllvm {verify}");
    let mut trials = vec![
        test("options::remarks::-O0", |shell| remarks_name_each_line(shell, "-O0")),
        test("options::remarks::-O2", |shell| remarks_name_each_line(shell, "-O2")),
        test("options::silent_by_default", silent_by_default),
        test("options::allow_contract", allow_contract_gives_fmas),
        test("options::print_after_transpose_opt", prints_rewritten_expressions),
        fails("options::verify_shapes::clang", format!("{clang} -c shape_conflict.ll"), CONFLICT),
        fails(
            "options::verify_shapes::opt",
            format!("plugin_opt {verify} shape_conflict.ll -o x.bc"),
            CONFLICT,
        ),
        succeeds("options::verify_shapes::no_conflict", format!("{clang} -c kernels.c")),
    ];
    for option in TUNING_OPTIONS {
        let commands = build_and_run(&format!("-O2 -mllvm {option} two_products_swap.c"));
        trials.push(succeeds(format!("options::tuning::{option}"), commands));
    }
    trials
}

fn remarks_name_each_line(shell: &Shell, level: &str) -> Result<()> {
    let remarks = shell.run(&format!("plugin_clang {level} -Rpass=matforge -c kernels.c"))?.stderr;
    for line in product_lines(shell)? {
        let place = format!("kernels.c:{line}:");
        let is_reported = remarks.lines().any(|text| text.starts_with(&place) && text.contains("remark:"));
        ensure!(is_reported, "no remark at {place}\n{}", excerpt(&remarks));
    }
    Ok(())
}

fn silent_by_default(shell: &Shell) -> Result<()> {
    let output = shell.run("plugin_clang -O2 -Rpass=lower-matrix-intrinsics -c kernels.c")?;
    let printed = output.stdout + &output.stderr;
    ensure!(printed.is_empty(), "the compiler printed:\n{}", excerpt(&printed));
    Ok(())
}

fn allow_contract_gives_fmas(shell: &Shell) -> Result<()> {
    let fused = |option| -> Result<usize> {
        let commands = format!("plugin_clang -O2 {} {option} -DN=8 -S sized.c -o -", Isa::Avx2.flags());
        Ok(count_multiplications(&shell.run(&commands)?.stdout, "update")?.0)
    };
    ensure!(fused("")? == 0, "a product is fused without permission");
    ensure!(fused("-mllvm -matrix-allow-contract")? > 0, "nothing is fused");
    Ok(())
}

fn prints_rewritten_expressions(shell: &Shell) -> Result<()> {
    let output = shell.run("plugin_clang -O2 -mllvm -matrix-print-after-transpose-opt -DN=8 -c sized.c")?;
    expect_contains(&output.stderr, &["update", "transpose"])?;
    expect_lacks(&output.stderr, &["@llvm.matrix."])
}
