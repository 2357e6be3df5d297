//! Compiles `.mf` files from a build script, so that the program needs no LLVM.
//!
//! ```no_run
//! // In build.rs:
//! matforge::build::Build::new("kernels").file("src/kernels.mf").compile();
//! ```
//!
//! The crate then depends on `matforge-runtime`, and includes `kernels.rs` from `OUT_DIR`.

mod bindings;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use itertools::Itertools;
use matforge_compile::{Format, TargetSpec};

use crate::{Compiler, Error, Result};

/// A set of `.mf` files that become one static library and one file of bindings.
#[derive(Clone, Debug)]
pub struct Build {
    name: String,
    files: Vec<PathBuf>,
    cpu: Option<String>,
    strict: bool,
}

impl Build {
    /// The bindings go to `OUT_DIR/NAME.rs`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), files: vec![], cpu: None, strict: false }
    }

    /// Adds every function of a file.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Compiles for `native` or an LLVM CPU name alone. As with `-C target-cpu`, the program then needs such a
    /// CPU. The default runs on every CPU of Cargo's target, and on x86-64 picks a version when it is loaded.
    pub fn target(self, cpu: impl Into<String>) -> Self {
        Self { cpu: Some(cpu.into()), ..self }
    }

    /// Keeps the source's order of operations, for the same bits on every CPU.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// [`Build::try_compile`], which on failure prints the error and ends the build script.
    pub fn compile(&self) {
        if let Err(error) = self.try_compile() {
            eprintln!("{error}");
            process::exit(1);
        }
    }

    /// Writes the library and the bindings, and tells Cargo to link the one and to watch the files.
    pub fn try_compile(&self) -> Result<()> {
        let folder = PathBuf::from(cargo_variable("OUT_DIR")?);
        let mut functions = self.functions()?;
        // Symbols are global, and a program may hold two versions of one crate.
        let [package, version] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(cargo_variable);
        let library = format!("mf_{}_{}_{}", package?, version?, self.name)
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let symbol = |name: &str| format!("{library}_{name}");
        let bindings = bindings::generate(&functions, symbol);
        functions.iter_mut().for_each(|function| function.name = symbol(&function.name));

        let target = TargetSpec { cpu: self.cpu.clone(), triple: Some(cargo_variable("TARGET")?) };
        let object = folder.join(format!("{library}.o"));
        write(&object, &matforge_compile::build(&functions, &target, Format::Object)?)?;
        let archived = cc::Build::new().object(&object).try_compile(&library);
        archived.map_err(|error| Error::File { path: object, cause: std::io::Error::other(error) })?;
        write(&folder.join(format!("{}.rs", self.name)), bindings.as_bytes())
    }

    fn functions(&self) -> Result<Vec<matforge_ir::Function>> {
        let mut functions = vec![];
        for path in &self.files {
            println!("cargo::rerun-if-changed={}", path.display());
            let module = Compiler::new().strict(self.strict).load(path)?;
            // Rust calls the kernel itself, and needs neither of an MLIR function's C interfaces.
            let kernel =
                |function: &crate::Function| matforge_ir::Function { mlir: None, ..function.0.clone() };
            functions.extend(module.functions().iter().map(kernel));
        }
        match functions.iter().map(|function| &function.name).duplicates().next() {
            Some(name) => Err(Error::invalid(format!("two files define `{name}`"))),
            None if functions.is_empty() => Err(Error::invalid(format!("`{}` has no function", self.name))),
            None => Ok(functions),
        }
    }
}

fn cargo_variable(name: &str) -> Result<String> {
    env::var(name)
        .map_err(|_| Error::invalid(format!("{name} is not set; `Build` is for Cargo's build scripts")))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).map_err(|cause| Error::File { path: path.to_owned(), cause })
}
