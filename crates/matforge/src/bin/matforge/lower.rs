//! `matforge lower`: the pass alone, from LLVM IR to LLVM IR.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use matforge_llvm::inkwell::context::Context;

use crate::files;
use crate::input::Input;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Where to write: bitcode if it ends in .bc, else text; - is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(Arguments { input, output }: Arguments) -> Result<()> {
    let context = Context::create();
    let (module, _) = input.lower(&context, false)?;
    matforge_llvm::exit_on_fatal_error();
    matforge_wmma::fold_handwritten((&module).into());
    if output.extension().is_some_and(|extension| extension == "bc") {
        files::write(&output, module.write_bitcode_to_memory().as_slice())
    } else {
        files::write(&output, module.print_to_string().to_bytes())
    }
}
