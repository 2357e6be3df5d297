//! Matrices too large to unroll, or to keep on a small stack.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::Shell;

use crate::checks::{FASTEST, build_and_run, succeeds, test};

const MAX_CODE_BYTES: usize = 32 * 1024;

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for level in ["-O0", "-O2", FASTEST] {
        for program in ["small_stack.c", "large_elementwise.c"] {
            let commands = build_and_run(&format!("{level} -pthread {program}"));
            trials.push(succeeds(format!("large::{program}::{level}"), commands));
        }
    }
    for isa in [Isa::Avx2, Isa::Znver5Plans, Isa::Neon] {
        for size in [32, 64, 128, 256] {
            let name = format!("large::code_size::{} {size}", isa.name());
            trials.push(test(name, move |shell| code_is_small(shell, isa, size)));
        }
    }
    trials
}

fn code_is_small(shell: &Shell, isa: Isa, size: usize) -> Result<()> {
    let commands = format!("plugin_clang -O2 {} -DN={size} -c sized.c; llvm-size sized.o", isa.flags());
    let table = shell.run(&commands)?.stdout;
    let text = table.lines().nth(1).and_then(|row| row.split_whitespace().next());
    let bytes: usize = text.context("llvm-size printed no table")?.parse()?;
    ensure!(bytes < MAX_CODE_BYTES, "the code has {bytes} bytes");
    Ok(())
}
