//! Checks and times built kernels, through native/harness.c.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use itertools::Itertools;

use super::operands::Operands;
use super::recipe::Recipe;
use crate::toolchain::{Toolchain, output_of, text_of};

/// A built kernel.
pub struct Library {
    pub path: PathBuf,
    pub symbol: String,
}

impl From<PathBuf> for Library {
    fn from(path: PathBuf) -> Self {
        Self { path, symbol: "kernel".to_owned() }
    }
}

impl Library {
    fn argument(&self) -> String {
        format!("{}:{}", self.path.display(), self.symbol)
    }
}

pub struct Harness {
    program: PathBuf,
    /// libxsmm generates its code at run time, so compiler flags do not hold it to an instruction set.
    libxsmm_target: Option<&'static str>,
}

impl Harness {
    /// A harness for kernels that were compiled with `flags`.
    pub fn new(toolchain: &Toolchain, flags: &str) -> Result<Self> {
        let source = include_str!("../../native/harness.c").to_owned();
        let program = Recipe::program(toolchain.llvm_tool("clang"), source).build(&toolchain.cache)?;
        Ok(Self { program, libxsmm_target: flags.contains("-march=x86-64-v3").then_some("hsw") })
    }

    pub fn check(&self, operands: &Operands, library: &Library) -> Result<()> {
        operands.check(&output_of(self.command("call", operands)?.arg(library.argument()))?)
    }

    /// The best nanoseconds a call of each library.
    pub fn time<'a>(
        &self,
        operands: &Operands,
        libraries: impl Iterator<Item = &'a Library>,
    ) -> Result<Vec<f64>> {
        let times = text_of(self.command("time", operands)?.args(libraries.map(Library::argument)))?;
        Ok(times.lines().map(str::parse).try_collect()?)
    }

    fn command(&self, action: &str, operands: &Operands) -> Result<Command> {
        let mut input = tempfile::tempfile()?;
        input.write_all(&operands.memory)?;
        input.rewind()?;

        let offsets = operands.places.iter().map(|place| place.start).join(",");
        let mut command = Command::new(&self.program);
        command.arg(action).args([operands.sets().to_string(), operands.set_bytes.to_string(), offsets]);
        command.stdin(input).envs(self.libxsmm_target.map(|target| ("LIBXSMM_TARGET", target)));
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use super::{Harness, Operands, Recipe, Toolchain};
    use crate::source::CLANG_MATRIX;
    use crate::workload::Kernel;

    #[test]
    fn only_a_right_build_passes_the_check() {
        let cache = tempfile::tempdir().unwrap();
        let mut toolchain = Toolchain::find(None).unwrap();
        toolchain.cache = cache.path().to_owned();
        let harness = Harness::new(&toolchain, "").unwrap();
        let kernel = Kernel::for_test("C = A @ B; x - k * C.T @ x").unwrap();
        let check_with_last_statement = |statement: &str| {
            let source = CLANG_MATRIX.source(&kernel).replace("\n}", &format!("{statement}}}"));
            let recipe = Recipe::library(toolchain.llvm_tool("clang++"), "-fenable-matrix", source);
            harness.check(&Operands::random(&kernel), &recipe.build(&toolchain.cache).unwrap().into())
        };

        check_with_last_statement("").unwrap();
        for (fault, message) in [
            ("result[1] += 1e-9;", "element 1 is"),
            ("result[0] = __builtin_nan(\"\");", "element 0 is NaN"),
            ("result[2] = 0;", "outside its result"),
            ("__builtin_trap();", "signal"),
        ] {
            let error = check_with_last_statement(fault).unwrap_err().to_string();
            assert!(error.contains(message), "{fault}: {error}");
        }
    }
}
