//! `matforge explain`: what the compiler makes of each expression.

use anyhow::Result;
use clap::Args;
use matforge_compile::{TargetSpec, explain};
use matforge_llvm::inkwell::context::Context;

use crate::files;
use crate::input::{Program, Source};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { source, json }: Arguments) -> Result<()> {
    let functions = match source.read(&Context::create(), true)? {
        Program::Kernels(functions) if let Some(gpu) = source.input.gpu() => {
            matforge_gpu::explain(&functions, gpu)?
        }
        Program::Kernels(functions) => {
            let given = source.input.target();
            explain(&functions, &if given == TargetSpec::default() { TargetSpec::native() } else { given })?
        }
        Program::Lowered(_, reports) => reports,
    };
    let text = match &functions[..] {
        _ if json => serde_json::to_string_pretty(&serde_json::json!({ "functions": functions }))? + "\n",
        [] => "no matrix code\n".to_owned(),
        _ => functions.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
    };
    files::write("-".as_ref(), text.as_bytes())
}
