//! The pieces that tests are made of.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::{Shell, excerpt};

/// The flags for the fastest code that the host can run.
pub const FASTEST: &str = if cfg!(target_arch = "aarch64") {
    "-O3 -mcpu=native -ffast-math"
} else {
    "-O3 -march=native -ffast-math"
};

/// A test that runs in a directory with copies of `cases/` and `fixtures/`.
pub fn test(name: impl Into<String>, body: impl FnOnce(&Shell) -> Result<()> + Send + 'static) -> Trial {
    let run = || {
        let shell = Shell::new()?;
        shell.run(r#"cp "$TESTS"/cases/* "$TESTS"/fixtures/* ."#)?;
        body(&shell)
    };
    // Without spaces, a name can be given as a filter.
    Trial::test(name.into().replace(' ', "_"), || run().map_err(|error| format!("{error:#}").into()))
}

/// A test of commands that check themselves.
pub fn succeeds(name: impl Into<String>, commands: impl Into<String>) -> Trial {
    let commands = commands.into();
    test(name, move |shell| shell.run(&commands).map(drop))
}

/// A test of commands that exit with 1, not by a crash, and say why.
pub fn fails(name: impl Into<String>, commands: impl Into<String>, message: &'static [&str]) -> Trial {
    let commands = commands.into();
    test(name, move |shell| expect_failure(shell, &commands, message))
}

pub fn expect_failure(shell: &Shell, commands: &str, message: &[&str]) -> Result<()> {
    let output = shell.attempt(commands)?;
    let (code, stderr) = (output.code, output.stderr);
    ensure!(code == Some(1), "`{commands}` exited with {code:?}, not 1\n{}", excerpt(&stderr));
    expect_lacks(&stderr, &["panicked", "PLEASE submit a bug report"])?;
    expect_contains(&stderr, message)
}

/// Commands that build a self-checking program with the plugin and run it.
pub fn build_and_run(arguments: &str) -> String {
    format!("plugin_clang {arguments} -fverify-intermediate-code -fuse-ld=lld -lm -o program; ./program")
}

/// Commands that build C files and lowered IR for the host, without any matrix pass, and run the program.
pub fn link_and_run(objects: &str) -> String {
    format!("{} -w {objects} -o program; ./program", Isa::host().linker())
}

pub fn expect_contains(text: &str, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(text.contains(part), "expected `{part}` in:\n{}", excerpt(text));
    }
    Ok(())
}

pub fn expect_lacks(text: &str, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(!text.contains(part), "did not expect `{part}` in:\n{}", excerpt(text));
    }
    Ok(())
}

/// Checks that IR has a function, and no call of a matrix intrinsic.
pub fn expect_lowered(ir: &str) -> Result<()> {
    expect_contains(ir, &["define "])?;
    let left = ir.lines().find(|line| line.contains("call ") && line.contains("@llvm.matrix."));
    ensure!(left.is_none(), "a matrix intrinsic is left: {}", left.unwrap_or_default());
    Ok(())
}

/// The instructions of one function in ELF assembly, with those of the kernels that it calls.
pub fn instructions<'a>(assembly: &'a str, function: &str) -> Result<Vec<&'a str>> {
    let label = format!("{function}:");
    let body = assembly.lines().skip_while(|line| !line.starts_with(&label)).skip(1);
    let mut instructions: Vec<_> = body
        .take_while(|line| !line.starts_with(".Lfunc_end"))
        .filter_map(|line| line.strip_prefix('\t').filter(|text| text.starts_with(char::is_alphabetic)))
        .collect();
    ensure!(!instructions.is_empty(), "no function `{function}` in:\n{}", excerpt(assembly));
    let operands = instructions.iter().filter_map(|line| line.split_whitespace().nth(1));
    for kernel in operands.filter(|operand| operand.starts_with("matforge.kernel")).collect::<Vec<_>>() {
        instructions.extend(self::instructions(assembly, kernel)?);
    }
    Ok(instructions)
}

/// The numbers of fused and of plain multiplications in one function in x86 assembly.
pub fn count_multiplications(assembly: &str, function: &str) -> Result<(usize, usize)> {
    let instructions = instructions(assembly, function)?;
    let count = |prefix| instructions.iter().filter(|line| line.starts_with(prefix)).count();
    Ok((count("vfmadd"), count("vmul")))
}
