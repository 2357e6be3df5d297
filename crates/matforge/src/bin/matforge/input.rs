//! The file that a command reads, and the options that say how.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};
use matforge_compile::TargetSpec;
use matforge_ir::Order;
use matforge_lift::{Options, lower_module};
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_plan::FunctionReport;

use crate::files;

#[derive(Args)]
pub struct Input {
    /// LLVM IR, as text or bitcode; - is standard input
    file: PathBuf,
    /// The CPU to compile for, in place of the module's own: native, or an LLVM name such as x86-64-v3
    #[arg(long, value_name = "CPU")]
    target: Option<String>,
    /// The target triple, where the CPU's name does not settle it
    #[arg(long)]
    triple: Option<String>,
    /// The layout that the front end used; IR does not record it
    #[arg(long, value_enum, default_value_t = MatrixLayout::ColumnMajor)]
    matrix_layout: MatrixLayout,
    /// Refuse a value that is used with two shapes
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

    pub fn lower<'a>(&self, context: &'a Context, report: bool) -> Result<(Module<'a>, Vec<FunctionReport>)> {
        let name = files::display_name(&self.file);
        let bytes = files::read(&self.file)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let module = matforge_llvm::parse(context, bytes, &name)
            .map_err(|message| anyhow!("{}", message.trim_end()))?;
        self.target().retarget(&module)?;
        let layout = match self.matrix_layout {
            MatrixLayout::ColumnMajor => Order::ColumnMajor,
            MatrixLayout::RowMajor => Order::RowMajor,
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
