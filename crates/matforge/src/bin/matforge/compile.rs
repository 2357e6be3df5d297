//! `matforge compile`: an object, a shared library, assembly or LLVM IR, and a header.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use matforge_compile::{Format, build, build_module, header};
use matforge_llvm::inkwell::context::Context;

use crate::files;
use crate::input::{Program, Source};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Where to write; the extension picks the form: .o, .so, .s or .ll, and for a GPU .hsaco, .ptx or .json
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Also write a header for C and C++ (.mf and .mlir only)
    #[arg(long, value_name = "OUT.h")]
    header: Option<PathBuf>,
}

pub fn run(Arguments { source, output, header: header_path }: Arguments) -> Result<()> {
    let gpu = source.input.gpu();
    let format = gpu.map_or_else(|| Format::of_path(&output), |gpu| gpu.format_of(&output))?;
    let is_bundle = output.extension().is_some_and(|extension| extension == "json");
    if let Some(path) = &header_path {
        for other in [&source.input.file, &output] {
            let is_same = files::resolve(path)? == files::resolve(other)?;
            ensure!(!is_same, "--header would overwrite {}", other.display());
        }
    }
    match source.read(&Context::create(), false)? {
        Program::Kernels(functions) => {
            let (mut code, programs) = match gpu {
                Some(gpu) => matforge_gpu::build_as(&functions, gpu, format)
                    .map(|built| (built.code, built.programs))?,
                None => (build(&functions, &source.input.target(), format)?, vec![]),
            };
            if is_bundle {
                let ptx = String::from_utf8(code)?;
                code = serde_json::to_vec(&serde_json::json!({ "ptx": ptx, "programs": programs }))?;
            }
            match header_path {
                Some(path) => {
                    let text = gpu.map_or_else(
                        || header(&functions),
                        |gpu| matforge_gpu::header(&functions, &programs, gpu),
                    )?;
                    files::write_together(&[(&output, &code), (&path, text.as_bytes())])
                }
                None => files::write(&output, &code),
            }
        }
        Program::Lowered(module, _) => {
            ensure!(
                header_path.is_none(),
                "--header needs a .mf or .mlir file: LLVM IR does not record C's types"
            );
            ensure!(!is_bundle, "a .json file describes launches, which LLVM IR does not record");
            matforge_llvm::exit_on_fatal_error();
            files::write(&output, &build_module(&module, format)?)
        }
    }
}
