//! Finds LLVM 22, compiles the C++ shim against it, and links its shared library or its archives.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
const STATIC_COMPONENTS: &str = "native amdgpu nvptx orcjit passes irreader";

fn ask(llvm_config: &Path, question: &str) -> Option<String> {
    let output = Command::new(llvm_config)
        .args(question.split(' '))
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn find_llvm_config() -> Result<PathBuf, String> {
    let candidates = match std::env::var_os(PREFIX_VARIABLE) {
        Some(prefix) => vec![Path::new(&prefix).join("bin/llvm-config")],
        None => vec!["llvm-config-22".into(), "llvm-config".into()],
    };
    let found = candidates.iter().find_map(|path| Some((path, ask(path, "--version")?)));
    match found {
        Some((path, version)) if version.starts_with("22.") => Ok(path.clone()),
        Some((path, version)) => Err(format!("{} is LLVM {version}", path.display())),
        None => Err(format!("{} was not found", candidates[0].display())),
    }
}

fn libraries(flags: &str) -> impl Iterator<Item = &str> {
    flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-l"))
}

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    println!("cargo::rerun-if-changed=cpp");
    let llvm_config = find_llvm_config().unwrap_or_else(|problem| {
        eprintln!("matforge needs LLVM 22, but {problem}.");
        eprintln!("Install it (on Debian: apt-get install llvm-22-dev clang-22), or set {PREFIX_VARIABLE} to its prefix.");
        exit(1)
    });
    let answer = |question: &str| {
        ask(&llvm_config, question).unwrap_or_else(|| panic!("llvm-config {question} failed"))
    };
    // LLVM's headers are not ours to warn about.
    let flags = answer("--cxxflags").replace("-I/", "-isystem/");
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .flags(flags.split_whitespace())
        .files(["cpp/analysis.cpp", "cpp/editing.cpp", "cpp/files.cpp", "cpp/loops.cpp"])
        .compile("shim");
    println!("cargo::metadata=cxxflags={flags}");
    println!("cargo::rustc-link-search=native={}", answer("--libdir"));
    if cfg!(feature = "static") {
        // The linker takes from the archives only what is used. Of the system's libraries that is these two.
        for library in libraries(&answer(&format!("--link-static --libs {STATIC_COMPONENTS}"))) {
            println!("cargo::rustc-link-lib=static:-bundle={library}");
        }
        println!("cargo::rustc-link-lib=dylib:+verbatim=libz.so.1");
        println!("cargo::rustc-link-lib=dylib:+verbatim=libzstd.so.1");
    } else {
        libraries(&answer("--libs")).for_each(|library| println!("cargo::rustc-link-lib={library}"));
    }
    println!("cargo::metadata=libdir={}", answer("--libdir"));
}
