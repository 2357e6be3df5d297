//! From source text to kernels.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use itertools::Itertools;
use matforge_runtime::{Kernel, Signature};

use crate::jit::Jit;
use crate::measure::Report;
use crate::{Error, Result};

/// Compiles kernels in this process.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    pub(crate) target: Option<String>,
    pub(crate) strict: bool,
}

/// A checked function that has not been compiled.
#[derive(Clone, Debug)]
pub struct Function(pub(crate) matforge_ir::Function);

/// The functions of one file.
#[derive(Clone, Debug)]
pub struct Module {
    file_name: String,
    functions: Vec<Function>,
}

/// Compiles `.mf` text that holds one function, for this CPU.
pub fn compile(source: &str) -> Result<Kernel> {
    Compiler::new().compile_source(source)
}

impl Compiler {
    /// A compiler for this CPU, with the freedom that BLAS takes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles for `native`, or for the CPU of an LLVM name such as `x86-64-v3`. Compiling fails if this
    /// CPU cannot run that one's code.
    pub fn target(self, cpu: impl Into<String>) -> Self {
        Self { target: Some(cpu.into()), ..self }
    }

    /// Keeps the source's order of operations, for the same bits on every CPU. It takes effect when a
    /// function is parsed or built.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Reads and checks a `.mf` or MLIR file.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Module> {
        let path = path.as_ref();
        let contents = fs::read(path).map_err(|cause| Error::File { path: path.to_owned(), cause })?;
        self.parse_bytes(&contents, &path.display().to_string())
    }

    /// Checks `.mf` text, or MLIR if `file_name` ends in `.mlir`. Errors cite `file_name`.
    pub fn parse(&self, source: &str, file_name: &str) -> Result<Module> {
        self.parse_bytes(source.as_bytes(), file_name)
    }

    /// Like [`Compiler::parse`], and also takes MLIR's bytecode.
    pub fn parse_bytes(&self, contents: &[u8], file_name: &str) -> Result<Module> {
        let functions = if matforge_mlir::is_mlir(contents, file_name) {
            matforge_mlir::import(contents, file_name, self.strict)?
        } else {
            let source = str::from_utf8(contents)
                .map_err(|_| Error::invalid(format!("{file_name} is not UTF-8 text")))?;
            let options = matforge_syntax::Options { strict: self.strict };
            matforge_syntax::parse(source, file_name, options).map_err(Error::Source)?
        };
        Ok(Module {
            file_name: file_name.to_owned(),
            functions: functions.into_iter().map(Function).collect(),
        })
    }

    /// Compiles `.mf` text that holds one function.
    pub fn compile_source(&self, source: &str) -> Result<Kernel> {
        self.compile(self.parse(source, "<source>")?.only_function()?)
    }

    /// Compiles a function.
    pub fn compile(&self, function: &Function) -> Result<Kernel> {
        self.compile_with_report(function).map(|(kernel, _)| kernel)
    }

    /// Also tells how long that took, and how much arithmetic the kernel does.
    pub fn compile_with_report(&self, function: &Function) -> Result<(Kernel, Report)> {
        catch_unwind(AssertUnwindSafe(|| self.jit()?.compile(&function.0)))
            .unwrap_or_else(|_| Err(Error::internal(format!("compiling `{}` panicked", function.0.name))))
    }

    pub(crate) fn jit(&self) -> Result<Jit> {
        Jit::new(self.target.as_deref().unwrap_or("native"))
    }
}

impl From<matforge_ir::Function> for Function {
    fn from(function: matforge_ir::Function) -> Self {
        Self(function)
    }
}

impl From<Function> for matforge_ir::Function {
    fn from(function: Function) -> Self {
        function.0
    }
}

impl Function {
    /// Whether it came from MLIR, whose integers have no sign.
    pub fn is_from_mlir(&self) -> bool {
        self.0.mlir.is_some()
    }

    /// What it takes and gives.
    pub fn signature(&self) -> Signature {
        Signature::of(&self.0)
    }
}

impl Module {
    /// Every function, in the file's order.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Result<&Function> {
        let found = self.functions.iter().find(|function| function.0.name == name);
        found.ok_or_else(|| self.lacks(&format!("has no function `{name}`")))
    }

    /// The function of a file that holds just one.
    pub fn only_function(&self) -> Result<&Function> {
        match &self.functions[..] {
            [function] => Ok(function),
            [] => Err(self.lacks("has no function")),
            _ => Err(self.lacks("has several functions, so one must be named")),
        }
    }

    fn lacks(&self, problem: &str) -> Error {
        let names = self.functions.iter().map(|function| format!("`{}`", function.0.name)).join(", ");
        let hint = if names.is_empty() { names } else { format!("; it has {names}") };
        Error::invalid(format!("{} {problem}{hint}", self.file_name))
    }
}
