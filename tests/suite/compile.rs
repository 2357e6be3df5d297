//! `matforge compile`: each form of output, the choice of a version, and errors.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa;
use matforge_tests::shell::Shell;

use crate::checks::{expect_contains, expect_failure, expect_lacks, expect_lowered, succeeds, test};

const AARCH64: &str = "--triple aarch64-unknown-linux-gnu";
const X86_64: &str = "--triple x86_64-unknown-linux-gnu";

/// Options and output of `matforge compile`, and what the C compiler then gets.
const FORMS: &[(&str, &str, &str)] = &[
    ("object", "-o k.o", "k.o"),
    ("static_link", "-o k.o", "k.o -static"),
    ("shared_library", "-o k.so", "./k.so"),
    ("assembly", "-o k.s", "k.s"),
    ("ir", "-o k.ll", "k.ll -Wno-override-module"),
    ("native", "-o k.o --target native", "k.o"),
    ("strict", "-o k.o --strict", "k.o"),
];

/// CPUs that qemu emulates, and the version that each must get.
const OLDER_CPUS: &[(&str, &str)] = &[
    ("qemu64", "sse2"),
    ("Nehalem", "sse2"),
    ("SandyBridge", "sse2"),
    ("Haswell,-xsave", "sse2"),
    ("Haswell,-fma", "sse2"),
    ("Haswell,-movbe", "sse2"),
    ("Haswell", "avx2"),
];

/// Arguments, and what the error says.
const ERRORS: &[(&str, &str, &[&str])] = &[
    ("shapes", "mismatch.mf -o k.o --header k.h", &["mismatch.mf:2", "A @ A"]),
    ("not_text", "binary.mf -o k.o --header k.h", &["binary.mf", "UTF-8"]),
    ("no_functions", "empty.mf -o k.o --header k.h", &["empty.mf"]),
    ("input_extension", "kernels.c -o k.o", &["kernels.c", ".mf"]),
    ("output_extension", "good.mf -o k.txt --header k.h", &["k.txt", ".o, .so, .s or .ll"]),
    ("unknown_cpu", "good.mf -o k.o --header k.h --target pentium9", &["pentium9"]),
    ("32_bit_cpu", "good.mf -o k.o --target i686", &["i686"]),
    ("other_architecture", "good.mf -o k.o --triple riscv64-linux-gnu", &["unsupported", "riscv64"]),
    ("windows", "good.mf -o k.o --triple x86_64-pc-windows-msvc", &["unsupported", "windows"]),
    ("unwritable_header", "good.mf -o k.o --header absent/k.h", &["absent/k.h"]),
    ("unwritable_object", "good.mf -o absent/k.o --header k.h", &["absent/k.o"]),
    ("header_over_object", "good.mf -o k.o --header ./k.o", &["--header"]),
    ("header_for_ir", "product.ll -o k.o --header k.h", &["--header"]),
    ("strict_for_ir", "product.ll -o k.o --strict", &["--strict"]),
    ("layout_for_kernels", "good.mf -o k.o --matrix-layout row-major", &["--matrix-layout"]),
    ("instruction_not_in_target", "avx512.ll -o k.o --target x86-64", &["LLVM cannot compile"]),
];

const AVX512_IR: &str = "define <16 x i32> @f(<16 x i32> %x) {
    %y = call <16 x i32> @llvm.x86.avx512.conflict.d.512(<16 x i32> %x)
    ret <16 x i32> %y
}";

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        test("compile::dispatch", each_cpu_gets_its_version).with_ignored_flag(!cfg!(target_arch = "x86_64")),
        test("compile::aarch64", cross_compiles),
        test("compile::from_ir", compiles_ir),
        test("compile::reserved_names", refuses_names_of_c),
        test("compile::explain", explains_kernels),
        succeeds(
            "compile::smoother",
            r#"cp "$TESTS"/../examples/smoother/smooth* .
               matforge compile smoother.mf -o smoother.o --header smoother.h
               clang smooth.c smoother.o -lm -o smooth
               ./smooth"#,
        ),
    ];
    for &(name, options, linked) in FORMS {
        let commands = format!(
            "matforge compile exported.mf {options} --header exported.h
             clang -std=c99 -Wall -Wextra -pedantic -Werror -pthread exported_main.c {linked} -o program
             ./program"
        );
        trials.push(succeeds(format!("compile::form::{name}"), commands));
    }
    for (name, triple) in [("x86_64", X86_64), ("aarch64", AARCH64)] {
        trials.push(test(format!("compile::symbols::{name}"), move |shell| check_symbols(shell, triple)));
    }
    for &(name, arguments, message) in ERRORS {
        trials.push(test(format!("compile::error::{name}"), move |shell| {
            shell.write("good.mf", doubling("twice"))?;
            shell.write("mismatch.mf", "fn f(A: f32[2, 3]) -> (B: f32[2, 3]) {\n    B = A @ A\n}")?;
            shell.write("binary.mf", b"\xff\xfe")?;
            shell.write("avx512.ll", AVX512_IR)?;
            shell.run(": >empty.mf; printf precious | tee k.o >k.h")?;
            expect_failure(shell, &format!("matforge compile {arguments}"), message)?;
            ensure!(
                shell.run("cat k.o k.h")?.stdout == "preciousprecious",
                "the failed command changed a file"
            );
            Ok(())
        }));
    }
    trials
}

fn doubling(name: &str) -> String {
    format!("fn {name}(x: f32[4]) -> (y: f32[4]) {{\n    y = x + x\n}}\n")
}

fn each_cpu_gets_its_version(shell: &Shell) -> Result<()> {
    shell.run(
        "matforge compile exported.mf -o k.o --header exported.h
         clang -pthread exported_main.c k.o -o program
         llvm-objcopy --wildcard --globalize-symbol='sandwich.*' k.o
         clang chosen_version.c k.o -o chosen",
    )?;
    let emulated =
        OLDER_CPUS.iter().map(|&(cpu, version)| (format!("qemu-x86_64 -cpu {cpu}"), version.to_owned()));
    for (emulator, expected) in emulated.chain([(String::new(), Isa::host().name())]) {
        let chosen = shell.run(&format!("{emulator} ./program; {emulator} ./chosen"))?.stdout;
        ensure!(chosen.trim() == expected, "`{emulator}` chose {chosen}, not {expected}");
    }
    expect_contains(
        &shell.run("llvm-objdump -d --disassemble-symbols=product.x86_64_v4 k.o")?.stdout,
        &["%zmm"],
    )
}

fn cross_compiles(shell: &Shell) -> Result<()> {
    let run = if Isa::Neon.emulator().is_empty() { "" } else { "qemu-aarch64 -L /usr/aarch64-linux-gnu" };
    let flags = Isa::Neon.flags();
    let commands = format!(
        "matforge compile exported.mf -o k.o --target neoverse-n1 --header exported.h
         matforge compile exported.mf -o k.so {AARCH64}
         for kernels in k.o ./k.so; do
             clang {flags} -fuse-ld=lld -pthread exported_main.c $kernels -o program
             {run} ./program
         done"
    );
    shell.run(&commands).map(drop)
}

fn check_symbols(shell: &Shell, triple: &str) -> Result<()> {
    shell.run(&format!("matforge compile runtime_calls.mf -o k.o {triple}"))?;
    let symbols = |option| shell.run(&format!("llvm-nm -j {option} k.o")).map(|output| output.stdout);
    let imports = symbols("--undefined-only")?;
    let is_libc = |name| ["malloc", "free", "memcpy", "memmove", "memset"].contains(&name);
    ensure!(imports.contains("malloc") && imports.lines().all(is_libc), "it imports:\n{imports}");
    let exports = symbols("--defined-only --extern-only")?;
    ensure!(exports == "functions\nintegers\nlarge\nnarrow\n", "it exports:\n{exports}");
    Ok(())
}

fn compiles_ir(shell: &Shell) -> Result<()> {
    shell.run(
        "stock_clang -O2 -Xclang -disable-llvm-passes -c -emit-llvm kernels.c
         stock_clang -c kernels_main.c
         matforge compile kernels.bc -o k.o
         matforge compile kernels.bc -o k.so --target native
         for kernels in k.o ./k.so; do clang kernels_main.o $kernels -lm -o program; ./program; done
         matforge compile product.ll -o k.ll",
    )?;
    expect_lowered(&shell.read("k.ll")?)
}

fn refuses_names_of_c(shell: &Shell) -> Result<()> {
    for name in ["double", "new", "malloc", "memset", "erff", "main", "int32_t", "_start", "matforge_status"]
    {
        shell.write("k.mf", doubling(name))?;
        expect_failure(shell, "matforge compile k.mf -o k.o", &[&format!("`{name}`"), "rename it"])?;
    }
    shell.write("k.mf", ["integrate_t", "half", "freeze", "level"].map(doubling).concat())?;
    shell.run("matforge compile k.mf -o k.o").map(drop)
}

fn explains_kernels(shell: &Shell) -> Result<()> {
    let text = shell.run("matforge explain exported.mf --target neoverse-n1")?.stdout;
    expect_contains(&text, &["function sandwich, for NEON: 1 transposes become 0", "F: f64[3, 3]", "F.T"])?;
    expect_lacks(&shell.run("matforge explain exported.mf --strict")?.stdout, &["for portable"])?;

    let keys = |file: &str| -> Result<Vec<String>> {
        let report: serde_json::Value =
            serde_json::from_str(&shell.run(&format!("matforge explain {file} --json"))?.stdout)?;
        let objects = [&report["functions"][0], &report["functions"][0]["expressions"][0]];
        Ok(objects
            .iter()
            .filter_map(|object| object.as_object())
            .flat_map(|object| object.keys().cloned())
            .collect())
    };
    let of_kernels = keys("exported.mf")?;
    ensure!(
        of_kernels.contains(&"plan".to_owned()) && of_kernels == keys("product.ll")?,
        "keys: {of_kernels:?}"
    );
    Ok(())
}
