//! Runs shell commands in a scratch directory, with LLVM's tools and matforge on the path.
//!
//! Commands may use `stock_clang`, `plugin_clang`, `stock_opt`, `plugin_opt` and `matforge`, and find this
//! package's files under `$TESTS`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;

/// Only there to end a hang, so far above what any command needs on a busy machine.
const TIME_LIMIT_SECONDS: &str = "180";
const TIMED_OUT: i32 = 124;

const FUNCTIONS: &str = r#"stock_clang() { clang -fenable-matrix -fno-crash-diagnostics "$@"; }
plugin_clang() { stock_clang -fpass-plugin="$PLUGIN" "$@"; }
stock_opt() { opt -passes='lower-matrix-intrinsics<minimal>' "$@"; }
plugin_opt() { opt -load-pass-plugin "$PLUGIN" -passes=matforge "$@"; }
ulimit -c 0
set -e
"#;

/// What a command left behind.
pub struct Output {
    /// The exit code, unless a signal ended the shell.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

/// A scratch directory in which to run commands. It is deleted on drop.
pub struct Shell {
    directory: TempDir,
}

impl Shell {
    /// Makes an empty directory.
    pub fn new() -> Result<Self> {
        Ok(Self { directory: tempfile::Builder::new().prefix("matforge-test-").tempdir()? })
    }

    /// The full path of a file in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Creates or replaces a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.path(name), contents).with_context(|| format!("cannot write {name}"))
    }

    /// Reads a text file.
    pub fn read(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.path(name)).with_context(|| format!("cannot read {name}"))
    }

    /// Runs commands that may fail.
    pub fn attempt(&self, commands: &str) -> Result<Output> {
        let output = Command::new("timeout")
            .args([TIME_LIMIT_SECONDS, "sh", "-c", &script(commands)?])
            .current_dir(self.directory.path())
            .stdin(Stdio::null())
            .output()
            .context("cannot start `timeout`")?;
        let code = output.status.code();
        ensure!(code != Some(TIMED_OUT), "`{commands}` still ran after {TIME_LIMIT_SECONDS} s");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Output { code, stdout: text(&output.stdout), stderr: text(&output.stderr) })
    }

    /// Runs commands that must succeed.
    pub fn run(&self, commands: &str) -> Result<Output> {
        let output = self.attempt(commands)?;
        ensure!(
            output.code == Some(0),
            "`{commands}` failed with exit code {:?}\n{}{}",
            output.code,
            excerpt(&output.stdout),
            excerpt(&output.stderr)
        );
        Ok(output)
    }
}

/// The first lines of a text, for a failure message.
pub fn excerpt(text: &str) -> String {
    text.lines().take(40).map(|line| format!("{line:.300}\n")).collect()
}

/// A stand-alone `sh` script that runs the commands as [`Shell`] does.
pub fn script(commands: &str) -> Result<String> {
    static PREAMBLE: OnceLock<Result<String>> = OnceLock::new();
    let preamble = PREAMBLE.get_or_init(preamble).as_ref().map_err(|error| anyhow!("{error:#}"))?;
    Ok(format!("{preamble}{commands}\n"))
}

fn preamble() -> Result<String> {
    let build = build_directory()?;
    let plugin = build.join("libmatforge_plugin.so");
    for artefact in [&plugin, &build.join("matforge")] {
        ensure!(
            artefact.exists(),
            "{} is missing: run `cargo build --release` first, or set MATFORGE_BUILD_DIR",
            artefact.display()
        );
    }
    Ok(format!(
        "PATH={}:{}:$PATH\nPLUGIN={}\nTESTS={}\n{FUNCTIONS}",
        quote(&build),
        quote(&llvm_directory()?),
        quote(&plugin),
        quote(Path::new(env!("CARGO_MANIFEST_DIR")))
    ))
}

/// Where the plugin and the command line are: `MATFORGE_BUILD_DIR`, or this executable's profile directory.
pub fn build_directory() -> Result<PathBuf> {
    if let Some(directory) = env::var_os("MATFORGE_BUILD_DIR") {
        return Ok(std::path::absolute(directory)?);
    }
    let mut directory = env::current_exe()?;
    directory.pop();
    if directory.ends_with("deps") {
        directory.pop();
    }
    Ok(directory)
}

fn llvm_directory() -> Result<PathBuf> {
    if let Some(prefix) = env::var_os("LLVM_SYS_221_PREFIX") {
        return Ok(std::path::absolute(prefix)?.join("bin"));
    }
    let output = Command::new("llvm-config-22")
        .arg("--bindir")
        .output()
        .context("llvm-config-22 is missing: install LLVM 22, or set LLVM_SYS_221_PREFIX")?;
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// A path as one shell word.
pub fn quote(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
