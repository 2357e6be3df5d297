//! Compiles one source file, or finds it already compiled.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::machine;
use crate::toolchain::{output_of, text_of};

/// How long a compiler may run, as `timeout` reads it.
const TIME_LIMIT: &str = "5m";

#[derive(Hash)]
pub struct Recipe {
    compiler: PathBuf,
    arguments: Vec<String>,
    source: String,
    extension: &'static str,
    cached: bool,
}

/// The options of every kernel build, followed by `flags`.
pub fn kernel_flags(flags: &str) -> impl Iterator<Item = &str> {
    ["-std=c++17", "-O3", "-DNDEBUG", "-fPIC"].into_iter().chain(flags.split_whitespace())
}

impl Recipe {
    /// A shared library from C++.
    pub fn library(compiler: PathBuf, flags: &str, source: String) -> Self {
        Self { compiler, arguments: Vec::new(), source, extension: "cpp", cached: true }
            .with(kernel_flags(flags))
            .with(["-shared"])
    }

    /// A shared library from Rust.
    pub fn rust_library(source: String) -> Self {
        Self { compiler: "rustc".into(), arguments: Vec::new(), source, extension: "rs", cached: true }
            .with(["--edition=2024", "--crate-type=cdylib", "-Copt-level=3", "-Cstrip=symbols"])
    }

    /// A program from C.
    pub fn program(compiler: PathBuf, source: String) -> Self {
        Self { compiler, arguments: Vec::new(), source, extension: "c", cached: true }
            .with(["-O2", "-ldl", "-lm"])
    }

    pub fn with(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// For a build that depends on more than its command, such as the contents of a plugin.
    pub fn uncached(self) -> Self {
        Self { cached: false, ..self }
    }

    /// Returns the built file, which lies in `cache` beside its source.
    pub fn build(&self, cache: &Path) -> Result<PathBuf> {
        let compiler_version = text_of(Command::new(&self.compiler).arg("--version"))?;
        let mut hasher = DefaultHasher::new();
        // The CPU decides what -march=native means.
        (self, compiler_version, machine::describe(), machine::features()).hash(&mut hasher);
        let output = cache.join(format!("{:016x}", hasher.finish()));
        if self.cached && output.exists() {
            return Ok(output);
        }

        let (source, unfinished) = (output.with_extension(self.extension), output.with_extension("part"));
        fs::create_dir_all(cache)?;
        fs::write(&source, &self.source)?;
        let mut command = Command::new("timeout");
        command.args(["--verbose", TIME_LIMIT]).args([&self.compiler, &source]).args(&self.arguments);
        output_of(command.arg("-o").arg(&unfinished))
            .with_context(|| format!("cannot build: {command:?}"))?;
        fs::rename(unfinished, &output)?;
        Ok(output)
    }
}
