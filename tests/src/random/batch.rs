//! Builds and runs a batch of functions as one program. Every step is a shell command, so the same steps
//! make the script that reproduces a failure.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::program::Program;
use super::{Options, matrix_source, scalar_source, stock};
use crate::shell::{self, Shell};

const INCLUDE: &str = r#"-w -I"$TESTS/runtime""#;
/// Scalar arithmetic on 16-bit floats then rounds each step, as matrix arithmetic does.
const NO_EXCESS_PRECISION: &str =
    "-Xclang -ffloat16-excess-precision=none -Xclang -fbfloat16-excess-precision=none";

/// A directory with the runtime built in it, for one batch after another.
pub struct Bench<'a> {
    shell: Shell,
    options: &'a Options,
}

impl<'a> Bench<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let bench = Self { shell: Shell::new()?, options };
        bench.shell.run(&bench.runtime_step())?;
        Ok(bench)
    }

    pub fn check(&self, programs: &[Program]) -> Result<()> {
        for (name, text) in self.sources(programs) {
            self.shell.write(name, text)?;
        }
        self.steps().iter().try_for_each(|step| self.shell.run(step).map(drop))
    }

    /// Leaves the sources, the error and `run.sh` in a directory.
    pub fn save(&self, programs: &[Program], error: &anyhow::Error, directory: &Path) -> Result<()> {
        let commands =
            format!("cd \"$(dirname \"$0\")\"\n{}\n{}", self.runtime_step(), self.steps().join("\n"));
        let report = [("run.sh", shell::script(&commands)?), ("error.txt", format!("{error:#}\n"))];
        fs::create_dir_all(directory)?;
        for (name, text) in self.sources(programs).into_iter().chain(report) {
            fs::write(directory.join(name), text)?;
        }
        Ok(())
    }

    fn sources(&self, programs: &[Program]) -> [(&'static str, String); 2] {
        let mut matrix = String::from("#include \"matrix.h\"\n");
        let mut scalar = String::from("#include \"driver.h\"\n");
        for program in programs {
            let function = matrix_source::print(program);
            matrix += &if stock::is_usable(program, self.options) {
                format!("\n{function}")
            } else {
                format!("\n#ifndef STOCK\n{function}#endif\n")
            };
            scalar += &scalar_source::print(program, self.options.is_relaxed());
        }
        let cases: String = programs.iter().map(|program| format!("&case_{}, ", program.seed)).collect();
        scalar += &format!("const Case *const cases[] = {{{cases}0}};\n");
        [("matrix.c", matrix), ("scalar_cases.c", scalar)]
    }

    fn runtime_step(&self) -> String {
        let Options { isa, flags, .. } = self.options;
        if !isa.runs_here() {
            return String::new();
        }
        let target = isa.executed_as().flags();
        // The loops contract exactly what Clang contracts in the matrix source, and nothing else is relaxed.
        let is_uncontracted = flags.contains("-ffp-contract=off") || flags.contains("-ffp-model=strict");
        let contract = if is_uncontracted { "off" } else { "on" };
        let row_major = u8::from(self.options.is_row_major());
        format!(
            "clang {target} -O1 -ffp-contract={contract} {NO_EXCESS_PRECISION} -fno-strict-aliasing \
             -DROW_MAJOR={row_major} -c \"$TESTS/runtime/scalar.c\" \"$TESTS/runtime/driver.c\""
        )
    }

    fn steps(&self) -> Vec<String> {
        let Options { isa, flags, levels, .. } = self.options;
        let target = isa.executed_as().flags();
        let mut steps = Vec::new();
        if isa.runs_here() {
            steps.push(format!("clang {target} -O0 {INCLUDE} -c scalar_cases.c"));
            // GlobalISel, AArch64's default at -O0, can hang on what LLVM's pass leaves.
            steps.push(format!(
                "stock_clang {target} -O0 -fno-global-isel {flags} {INCLUDE} -DSTOCK -c matrix.c -o stock.o"
            ));
        }
        for level in levels {
            steps.push(self.plugin_step(level));
            if isa.runs_here() {
                let objects = "driver.o scalar.o scalar_cases.o stock.o plugin.o";
                steps.push(format!("{} {objects} -o O{level}; {}./O{level}", isa.linker(), isa.emulator()));
            }
            // LLVM's pass remarks on whatever it finds to lower, except at -O0.
            steps.push("if grep lower-matrix-intrinsics remarks.txt; then exit 1; fi".into());
        }
        steps
    }

    fn plugin_step(&self, level: &str) -> String {
        let Options { isa, flags, .. } = self.options;
        let compile = |output| {
            format!(
                "plugin_clang {} -O{level} {flags} {INCLUDE} -fverify-intermediate-code \
                 -Rpass=lower-matrix-intrinsics matrix.c {output} 2>remarks.txt || {{ cat remarks.txt; exit 1; }}",
                isa.flags()
            )
        };
        if isa.executed_as() == *isa {
            return compile("-c -o plugin.o");
        }
        // The plans are generic vector IR, so without these attributes any back end compiles them.
        format!(
            "{}\nsed -E 's/\"(target-cpu|target-features|tune-cpu)\"=\"[^\"]*\"//g' planned.ll >portable.ll\n\
             clang {} -O{level} -w -Xclang -disable-llvm-passes -c portable.ll -o plugin.o",
            compile("-S -emit-llvm -o planned.ll"),
            isa.executed_as().flags()
        )
    }
}
