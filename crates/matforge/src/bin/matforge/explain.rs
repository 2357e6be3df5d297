//! `matforge explain`: what the compiler makes of each expression.

use anyhow::Result;
use clap::Args;
use matforge_llvm::inkwell::context::Context;

use crate::files;
use crate::input::Input;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { input, json }: Arguments) -> Result<()> {
    let functions = input.lower(&Context::create(), true)?.1;
    let text = match &functions[..] {
        _ if json => serde_json::to_string_pretty(&serde_json::json!({ "functions": functions }))? + "\n",
        [] => "no matrix code\n".to_owned(),
        _ => functions.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
    };
    files::write("-".as_ref(), text.as_bytes())
}
