//! Finds and runs the compilers.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::in_repository;

pub struct Toolchain {
    llvm_bindir: PathBuf,
    plugin: PathBuf,
    program: PathBuf,
    /// Where sources and builds are kept between runs.
    pub cache: PathBuf,
}

impl Toolchain {
    /// Takes the plugin that Cargo built beside this program, unless one is given.
    pub fn find(plugin: Option<PathBuf>) -> Result<Self> {
        let program = env::current_exe()?;
        let plugin = plugin.unwrap_or_else(|| program.with_file_name("libmatforge_plugin.so"));
        let llvm_bindir = text_of(&mut Command::new(in_repository("scripts/llvm-bindir")))?.into();
        Ok(Self { llvm_bindir, plugin, cache: program.with_file_name("bench-cache"), program })
    }

    /// What Cargo built beside this program.
    pub fn built(&self, name: &str) -> PathBuf {
        self.program.with_file_name(name)
    }

    pub fn llvm_tool(&self, name: &str) -> PathBuf {
        self.llvm_bindir.join(name)
    }

    /// The Clang option that loads matforge.
    pub fn plugin_flag(&self) -> Result<String> {
        let plugin = self.plugin.canonicalize().with_context(|| {
            format!("no plugin at {}; `cargo build --release` builds it", self.plugin.display())
        })?;
        Ok(format!("-fpass-plugin={}", plugin.display()))
    }

    pub fn versions(&self) -> Result<String> {
        let clang = text_of(Command::new(self.llvm_tool("clang")).arg("-dumpversion"))?;
        let gcc = text_of(Command::new("g++").arg("-dumpfullversion"))?;
        let rust = text_of(Command::new("rustc").arg("--version"))?;
        Ok(format!("Clang {clang}, GCC {gcc} and {}", rust.split(" (").next().unwrap_or_default()))
    }
}

/// Runs a command to its end and returns its standard output. An error quotes its standard error.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({})\n{}", output.status, complaint.trim_end());
    Ok(output.stdout)
}

pub fn text_of(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(output_of(command)?)?.trim().to_owned())
}
