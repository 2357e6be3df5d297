//! The ways that people build: optimisation levels, LTO, C++, sanitizers, debug information, other targets.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::Shell;

use crate::checks::{FASTEST, build_and_run, expect_lowered, fails, succeeds, test};

const LEVELS: [&str; 6] = ["-O0", "-O1", "-O2", "-O3", "-Os", "-Oz"];
const LAYOUTS: [&str; 2] = ["-fmatrix-memory-layout=column-major", "-fmatrix-memory-layout=row-major"];

/// Self-checking programs and their flags, each built at -O0 and -O2.
const PROGRAMS: &[(&str, &str)] = &[
    ("debug_information", "-g kernels.c kernels_main.c"),
    ("templates", "--driver-mode=g++ templates.cpp"),
    ("exceptions", "--driver-mode=g++ exceptions.cpp"),
    ("exceptions_leak_nothing", "--driver-mode=g++ -fsanitize=address exceptions.cpp"),
    ("strict_floating_point", "-ffp-model=strict strict.c"),
    ("address_sanitizer", "-fsanitize=address kernels.c kernels_main.c"),
    ("undefined_sanitizer", "-fsanitize=undefined -fno-sanitize-recover=all kernels.c kernels_main.c"),
    ("memory_sanitizer", "-fsanitize=memory kernels.c kernels_main.c"),
    ("thread_sanitizer", "-fsanitize=thread kernels.c kernels_main.c"),
];

const TARGETS: &[&str] = &[
    "riscv64-linux-gnu",
    "riscv64-linux-gnu -march=rv64gcv",
    "wasm32-unknown-unknown",
    "wasm32-unknown-unknown -msimd128",
    "powerpc64le-linux-gnu",
    "armv7-linux-gnueabihf",
    "i686-linux-gnu",
    "x86_64-pc-windows-msvc",
    "arm64-apple-macos",
    "nvptx64-nvidia-cuda -march=sm_80 --cuda-feature=+ptx70",
    "amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib",
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for level in LEVELS.into_iter().chain([FASTEST]) {
        for layout in LAYOUTS {
            let commands = build_and_run(&format!("{level} {layout} kernels.c kernels_main.c"));
            trials.push(succeeds(format!("build_modes::{level} {layout}"), commands));
        }
        trials.push(test(format!("build_modes::nothing_left_for_llvm::{level}"), move |shell| {
            let print = "-mllvm -print-before=lower-matrix-intrinsics";
            expect_lowered(&shell.run(&format!("plugin_clang {level} {print} -c kernels.c"))?.stderr)
        }));
    }
    for level in ["-O0", "-O2"] {
        for (name, arguments) in PROGRAMS {
            let commands = build_and_run(&format!("{level} {arguments}"));
            trials.push(succeeds(format!("build_modes::{name}::{level}"), commands));
        }
        let overrun = build_and_run(&format!("{level} -fsanitize=address overrun.c"));
        trials.push(fails(
            format!("build_modes::address_sanitizer_sees_operands::{level}"),
            overrun,
            &["overflow"],
        ));
        trials
            .push(test(format!("build_modes::line_tables::{level}"), move |shell| line_tables(shell, level)));
        trials.extend(TARGETS.iter().map(|target| cross_compiles(target, level)));
        for lto in ["-flto=full", "-flto=thin"] {
            trials.extend(LAYOUTS.map(|layout| links_without_plugin(level, lto, layout)));
        }
        trials.extend([Isa::Sse2, Isa::Avx2, Isa::Avx512, Isa::Neon].map(|isa| keeps_the_abi(isa, level)));
    }
    trials.push(succeeds("build_modes::strict_floating_point::with_fma", {
        build_and_run(&format!("-O3 {} -ffp-model=strict strict.c", Isa::host().flags()))
    }));
    trials
}

fn cross_compiles(target: &'static str, level: &'static str) -> Trial {
    test(format!("build_modes::cross::{target} {level}"), move |shell| {
        let compile = format!("plugin_clang --target={target} {level} -S kernels.c");
        let printed = shell.run(&format!("{compile} -mllvm -print-before=lower-matrix-intrinsics"))?.stderr;
        expect_lowered(&printed)
    })
}

fn links_without_plugin(level: &str, lto: &str, layout: &str) -> Trial {
    let link = format!("clang {level} {lto} -fuse-ld=lld");
    let commands = format!(
        "plugin_clang {level} {lto} {layout} -c lto.c kernels.c kernels_main.c
         {link} lto.o -o small; ./small
         {link} kernels.o kernels_main.o -o inlined; ./inlined"
    );
    succeeds(format!("build_modes::lto::{level} {lto} {layout}"), commands)
}

/// Matrices pass by value between the plugin's objects and stock Clang's, in both directions.
fn keeps_the_abi(isa: Isa, level: &str) -> Trial {
    let (target, linker, emulator) = (isa.flags(), isa.linker(), isa.emulator());
    let commands = format!(
        "for side in callee caller; do
           stock_clang {target} -O0 -fno-global-isel -w -c by_value_$side.c -o stock_$side.o
           plugin_clang {target} {level} -w -c by_value_$side.c -o plugin_$side.o
         done
         {linker} stock_caller.o plugin_callee.o -o into_plugin; {emulator}./into_plugin
         {linker} plugin_caller.o stock_callee.o -o into_stock; {emulator}./into_stock"
    );
    succeeds(format!("build_modes::by_value::{} {level}", isa.name()), commands)
        .with_ignored_flag(!isa.runs_here())
}

/// The numbers of the lines of `kernels.c` that are marked as holding a product.
pub fn product_lines(shell: &Shell) -> Result<Vec<usize>> {
    let source = shell.read("kernels.c")?;
    let lines: Vec<_> = source.lines().zip(1..).filter(|(line, _)| line.ends_with("// product")).collect();
    ensure!(!lines.is_empty(), "kernels.c marks no line");
    Ok(lines.into_iter().map(|(_, number)| number).collect())
}

/// Debuggers and profilers must attribute the multiplications of a product to its line.
fn line_tables(shell: &Shell, level: &str) -> Result<()> {
    let assembly =
        shell.run(&format!("plugin_clang {} {level} -g -S kernels.c -o -", Isa::Sse2.flags()))?.stdout;
    let mut current = 0;
    let mut multiplying = BTreeSet::new();
    for line in assembly.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [".loc", _, number, ..] => current = number.parse()?,
            [mnemonic, ..] if mnemonic.contains("mul") => drop(multiplying.insert(current)),
            _ => {}
        }
    }
    for line in product_lines(shell)? {
        ensure!(multiplying.contains(&line), "line {line} has no multiplication; these do: {multiplying:?}");
    }
    Ok(())
}
