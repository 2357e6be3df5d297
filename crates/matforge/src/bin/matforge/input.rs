//! The file that a command reads, and the options that say how.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use matforge::Compiler;
use matforge_compile::TargetSpec;
use matforge_gpu::Gpu;
use matforge_ir::{Function, Order};
use matforge_lift::{Options, lower_module};
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_plan::FunctionReport;

use crate::files;

#[derive(Args)]
pub struct Input {
    /// LLVM IR (.ll, .bc, or - for standard input); for compile and explain also kernels (.mf, .mlir)
    pub file: PathBuf,
    /// What to compile for: native, an LLVM CPU name such as x86-64-v3, or a GPU such as gfx1100 or sm_90
    #[arg(long, value_name = "TARGET")]
    target: Option<String>,
    /// The target triple, where the CPU's name does not settle it
    #[arg(long)]
    triple: Option<String>,
    /// The layout that the IR's front end used [default: column-major]
    #[arg(long, value_enum)]
    matrix_layout: Option<MatrixLayout>,
    /// Refuse IR that uses one value with two shapes
    #[arg(long)]
    verify_shapes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum MatrixLayout {
    ColumnMajor,
    RowMajor,
}

impl Input {
    pub fn target(&self) -> TargetSpec {
        TargetSpec { cpu: self.target.clone(), triple: self.triple.clone() }
    }

    /// The GPU that the target names, if it is one that kernels compile for.
    pub fn gpu(&self) -> Option<Gpu> {
        Gpu::named(self.target.as_deref()?)
    }

    pub fn lower<'a>(&self, context: &'a Context, report: bool) -> Result<(Module<'a>, Vec<FunctionReport>)> {
        let name = files::display_name(&self.file);
        let bytes = files::read(&self.file)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let module = matforge_llvm::parse(context, bytes, &name)
            .map_err(|message| anyhow!("{}", message.trim_end()))?;
        self.target().retarget(&module)?;
        let layout = match self.matrix_layout {
            Some(MatrixLayout::ColumnMajor) | None => Order::ColumnMajor,
            Some(MatrixLayout::RowMajor) => Order::RowMajor,
        };
        let options = Options { layout, verify_shapes: self.verify_shapes, allow_contract: false, report };
        let mut reports = vec![];
        for outcome in lower_module((&module).into(), options) {
            reports.push(outcome.map_err(|failure| {
                let line = failure.at.and_then(|at| at.source_line());
                let place = line.map_or(name.clone(), |(file, line)| format!("{file}:{line}"));
                anyhow!("{place}: in function {}: {}", failure.function.0, failure.error)
            })?);
        }
        if let Err(message) = module.verify() {
            bail!(matforge_ir::Error::Internal(format!(
                "the lowered IR is invalid: {}",
                message.to_string_lossy()
            )));
        }
        Ok((module, reports))
    }
}

/// An input that may hold kernels in place of LLVM IR.
#[derive(Args)]
pub struct Source {
    #[command(flatten)]
    pub input: Input,
    /// Keep source order, so that every CPU gives the same bits (.mf and .mlir only)
    #[arg(long)]
    strict: bool,
}

/// What a [`Source`] holds.
pub enum Program<'a> {
    Kernels(Vec<Function>),
    Lowered(Module<'a>, Vec<FunctionReport>),
}

impl Source {
    pub fn read<'a>(&self, context: &'a Context, report: bool) -> Result<Program<'a>> {
        let Self { input, strict } = self;
        let name = files::display_name(&input.file);
        let extension = input.file.extension().map(|extension| extension.to_ascii_lowercase());
        match extension.as_ref().map(|extension| extension.to_str()) {
            Some(Some("mf" | "mlir" | "mlirbc")) => {
                let has_ir_options = input.matrix_layout.is_some() || input.verify_shapes;
                ensure!(
                    !has_ir_options,
                    "--matrix-layout and --verify-shapes are for LLVM IR, not for {name}"
                );
                let module =
                    Compiler::new().strict(*strict).parse_bytes(&files::read(&input.file)?, &name)?;
                let functions: Vec<Function> = module.functions().iter().cloned().map(Into::into).collect();
                ensure!(!functions.is_empty(), "{name} has no functions");
                Ok(Program::Kernels(functions))
            }
            Some(Some("ll" | "bc")) | None => {
                ensure!(
                    !strict,
                    "--strict is for .mf and .mlir files; in LLVM IR each instruction's flags decide"
                );
                let (module, reports) = input.lower(context, report)?;
                Ok(Program::Lowered(module, reports))
            }
            Some(_) => bail!("cannot tell what {name} holds: its name must end in .mf, .mlir, .ll or .bc"),
        }
    }
}
