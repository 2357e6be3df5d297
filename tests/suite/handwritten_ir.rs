//! IR that C cannot produce, run against LLVM's own pass.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::Shell;

use crate::checks::{expect_lacks, expect_lowered, link_and_run, test};

/// Files whose functions all have the signature that `compare_ir.c` calls.
const FILES: &[&str] = &["operations.ll", "control_flow.ll", "transposes.ll"];

/// The plugin's way of lowering a file, and the layout that LLVM's pass must then use.
const ROUTES: &[(&str, &str)] = &[
    ("matforge lower --target native", "column-major"),
    ("matforge lower --target native --matrix-layout row-major", "row-major"),
    ("plugin_opt -S", "column-major"),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![test("ir::volatile_accesses_stay", volatile_accesses_stay)];
    for &file in FILES {
        for &(lower, layout) in ROUTES {
            trials.push(test(format!("ir::{file}::{lower}"), move |shell| {
                matches_llvm(shell, file, lower, layout)
            }));
        }
    }
    for target in ["--target x86-64-v3", "--target gfx1100", "--target sm_90"] {
        trials.push(test(format!("ir::address_spaces_stay::{target}"), move |shell| {
            shell.run(&format!("matforge lower address_spaces.ll {target} -o out.ll; llc out.ll"))?;
            let lowered = shell.read("out.ll")?;
            expect_lowered(&lowered)?;
            expect_lacks(&lowered, &["addrspacecast ptr addrspace(1)"])
        }));
    }
    trials
}

fn matches_llvm(shell: &Shell, file: &str, lower: &str, layout: &str) -> Result<()> {
    let source = shell.read(file)?;
    let functions: String = (source.lines())
        .filter_map(|line| line.strip_prefix("define void @")?.split_once('('))
        .map(|(name, _)| format!("X({name}) "))
        .collect();
    ensure!(!functions.is_empty(), "{file} defines nothing");
    shell.write("functions.h", format!("#define EACH_FUNCTION(X) {functions}\n"))?;
    shell.write("renamed.ll", source.replace("define void @", "define void @stock_"))?;
    shell.run(&format!(
        "stock_opt -matrix-default-layout={layout} renamed.ll -S -o stock.ll; {lower} {file} -o plugin.ll"
    ))?;
    expect_lowered(&shell.read("plugin.ll")?)?;
    shell.run(&link_and_run("-O1 compare_ir.c stock.ll plugin.ll")).map(drop)
}

/// Each function of `volatile.ll` has one volatile access, which must outlast the optimiser.
fn volatile_accesses_stay(shell: &Shell) -> Result<()> {
    for (function, access) in [
        ("unused_strided_load", "load volatile"),
        ("unused_plain_load", "load volatile"),
        ("dot_of_strided_load", "load volatile"),
        ("strided_store", "store volatile"),
        ("plain_store", "store volatile"),
    ] {
        let commands = format!(
            "llvm-extract --func={function} volatile.ll -S -o one.ll
             plugin_clang {} -O2 -w -S -emit-llvm one.ll -o -",
            Isa::Avx2.flags()
        );
        let lowered = shell.run(&commands)?.stdout;
        expect_lowered(&lowered)?;
        ensure!(lowered.contains(access), "`{function}` has no {access}:\n{lowered}");
    }
    Ok(())
}
