//! `make install` and `make package`. The examples are built with what they install, outside the checkout.

use std::path::Path;

use anyhow::Result;
use libtest_mimic::Trial;
use matforge_tests::shell::{Shell, build_directory, quote};

use crate::checks::{expect_contains, expect_failure, test};

/// A library of kernels alone, and a program that needs the plugin.
const PROJECT: &str = "cmake_minimum_required(VERSION 3.20)
project(both C)
find_package(matforge REQUIRED)

add_library(transform STATIC)
matforge_add_kernels(transform examples/dct/dct.mf STRICT CPU native)
add_executable(compress examples/dct/compress.c)
target_link_libraries(compress transform m)

add_executable(matrix_types kernels.c kernels_main.c)
target_link_libraries(matrix_types m)
target_compile_options(matrix_types PRIVATE -Rpass=matforge)
matforge_enable_plugin(matrix_types)
";

pub fn trials() -> Vec<Trial> {
    // A package can depend only on Debian's own LLVM.
    let has_debian_llvm =
        Path::new("/etc/debian_version").exists() && std::env::var_os("LLVM_SYS_221_PREFIX").is_none();
    vec![
        test("install::prefix_builds_tracker", prefix_builds_tracker),
        test("install::cmake_library_and_plugin", cmake_builds_library_and_uses_plugin),
        test("install::package_builds_dct", package_builds_dct).with_ignored_flag(!has_debian_llvm),
    ]
}

/// Makes a target from the artefacts under test, and copies the examples.
fn make(shell: &Shell, arguments: &str) -> Result<()> {
    let build = quote(&build_directory()?);
    let commands = format!(
        r#"MAKEFLAGS= make -C "$TESTS/.." --old-file=build BUILD_DIR={build} {arguments}
           cp -r "$TESTS/../examples" ."#
    );
    shell.run(&commands).map(drop)
}

fn prefix_builds_tracker(shell: &Shell) -> Result<()> {
    make(shell, r#"install DESTDIR="$PWD/staged files" PREFIX=/opt/matforge"#)?;
    let output = shell.run(
        r#"prefix="$PWD/staged files/opt/matforge"
           cd examples/tracker
           cmake -B build -DCMAKE_PREFIX_PATH="$prefix"
           cmake --build build
           build/track_eigen
           "$prefix/bin/matforge" compile kalman.mf -o kalman.o --header kalman.h
           cc track.c kalman.o -lm -o track
           ./track"#,
    )?;
    expect_contains(&output.stdout, &["as in Eigen", "mean error"])
}

fn cmake_builds_library_and_uses_plugin(shell: &Shell) -> Result<()> {
    make(shell, r#"install PREFIX="$PWD/prefix""#)?;
    shell.write("CMakeLists.txt", PROJECT)?;
    let configure =
        |compiler| format!(r#"CC={compiler} cmake -B {compiler} -DCMAKE_PREFIX_PATH="$PWD/prefix""#);
    expect_failure(shell, &configure("gcc"), &["needs Clang 22"])?;
    let built = shell
        .run(&format!("{}; cmake --build clang; clang/compress; clang/matrix_types", configure("clang")))?;
    expect_contains(&built.stderr, &["[-Rpass=matforge]"])?;
    expect_contains(
        &shell.run("echo >>examples/dct/dct.mf; cmake --build clang")?.stdout,
        &["Compiling kernels"],
    )
}

fn package_builds_dct(shell: &Shell) -> Result<()> {
    make(shell, r#"package PACKAGE_DIR="$PWD""#)?;
    expect_contains(&shell.run("dpkg-deb --field matforge_*.deb Depends")?.stdout, &["libllvm22", "libc6"])?;
    let output = shell.run(
        "dpkg-deb --vextract matforge_*.deb root
         cd examples/dct
         ../../root/usr/bin/matforge compile dct.mf -o dct.so --header dct.h
         cc compress.c ./dct.so -lm -o compress
         ./compress",
    )?;
    let expected =
        ["usr/lib/libmatforge_plugin.so", "usr/lib/cmake/matforge/matforge-config.cmake", "error 0.00"];
    expect_contains(&output.stdout, &expected)
}
