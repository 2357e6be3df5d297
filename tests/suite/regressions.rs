//! The programs in `cases/`, on which LLVM's own pass is wrong, crashes or is slow.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::Shell;

use crate::checks::{
    FASTEST, build_and_run, count_multiplications, expect_contains, expect_lowered, fails, instructions,
    link_and_run, succeeds, test,
};

const LEVELS: [&str; 3] = ["-O0", "-O2", FASTEST];

/// A case, and what else its program needs. `lto.c` is also among the build modes.
const PROGRAMS: &[(&str, &str)] = &[
    ("dot_load_moves.c", ""),
    ("dot_unaligned_row.c", ""),
    ("in_place_product_in_loop.c", ""),
    ("lto.c", ""),
    ("reshape_between_transposes.c", ""),
    ("reshape_rewrites.c", ""),
    ("row_major_transposed_lhs.c", "-fmatrix-memory-layout=row-major"),
    ("scope_ends_before_store.c", ""),
    ("tile_alignment.c", ""),
    ("two_products_swap.c", ""),
    ("scale_256x256.c", "scale_256x256_main.c"),
    ("transpose_drops_flags.c", "transpose_drops_flags_main.c"),
    ("transpose_vs_shuffle.c", "transpose_vs_shuffle_main.c"),
    ("address_spaces.ll", "address_spaces_main.c"),
    ("no_lowering_in_backend.ll", ""),
    ("partial_splat.ll", "partial_splat_main.c"),
    ("phi_repeated_edge.ll", "phi_repeated_edge_main.ll"),
];

/// An element type whose vectors are packed unlike its arrays, and what the error says.
const PADDED_ELEMENTS: &[(&str, &[&str])] =
    &[("long double", &["matforge:", "x86_fp80"]), ("unsigned _BitInt(4)", &["matforge:", "i4"])];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(case, rest) in PROGRAMS {
        for level in LEVELS {
            let commands = build_and_run(&format!("{level} -Wno-override-module {case} {rest}"));
            trials.push(succeeds(format!("regressions::{case}::{level}"), commands));
        }
        if case.ends_with(".ll") {
            trials.push(test(format!("regressions::{case}::lower"), move |shell| {
                shell.run(&format!(
                    "matforge lower {case} -o lowered.ll; opt -passes=verify lowered.ll -o x.bc"
                ))?;
                expect_lowered(&shell.read("lowered.ll")?)?;
                shell.run(&link_and_run(&format!("lowered.ll {rest}"))).map(drop)
            }));
        }
    }
    for &(element, message) in PADDED_ELEMENTS {
        for level in ["-O0", "-O2", "-O3 -march=x86-64-v3 -ffast-math"] {
            // Only x86 pads long double. The case needs nothing from the C library's headers.
            let commands = format!(
                "touch stdio.h string.h; plugin_clang {} {level} -I. -Wno-implicit-function-declaration '-DT={element}' \
                 -c padded_elements.c",
                Isa::Sse2.flags()
            );
            trials.push(fails(
                format!("regressions::padded_elements.c::{element} {level}"),
                commands,
                message,
            ));
        }
    }
    trials.push(test("regressions::transpose_drops_flags.c::keeps_fmas", transposed_products_keep_fmas));
    trials.push(test("regressions::transpose_vs_shuffle.c::is_short", transposes_are_as_short_as_shuffles));
    trials.push(test("regressions::partial_splat.ll::is_not_poison", |shell| {
        let optimised = shell.run("matforge lower partial_splat.ll -o - | opt -O2 -S")?.stdout;
        expect_contains(&optimised, &["extractelement <4 x float> %s, i"])
    }));
    trials
}

fn avx2_assembly(shell: &Shell, case: &str) -> Result<String> {
    Ok(shell.run(&format!("plugin_clang -O2 {} -S {case} -o -", Isa::Avx2.flags()))?.stdout)
}

fn transposed_products_keep_fmas(shell: &Shell) -> Result<()> {
    let assembly = avx2_assembly(shell, "transpose_drops_flags.c")?;
    for function in ["plain", "outer", "both"] {
        let (fused, plain) = count_multiplications(&assembly, function)?;
        ensure!(
            fused > 0 && fused >= plain,
            "`{function}` has {fused} fused and {plain} plain multiplications"
        );
    }
    Ok(())
}

fn transposes_are_as_short_as_shuffles(shell: &Shell) -> Result<()> {
    let assembly = avx2_assembly(shell, "transpose_vs_shuffle.c")?;
    let shuffle = instructions(&assembly, "shuffle8")?.len();
    // A 16x16 transpose is four 8x8 ones, and a fifth's worth of spills since it may be in place.
    for (function, limit) in [("builtin8", shuffle), ("builtin16", 5 * shuffle)] {
        let length = instructions(&assembly, function)?.len();
        ensure!(length <= limit, "`{function}` has {length} instructions, more than {limit}");
    }
    Ok(())
}
