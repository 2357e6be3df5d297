//! Turns a module into the bytes of a file.

use std::path::Path;

use matforge_ir::{Error, Result};
use matforge_llvm::inkwell::module::Module;
use matforge_llvm::inkwell::passes::PassBuilderOptions;
use matforge_llvm::inkwell::targets::{FileType, TargetMachine};

use crate::link::link_shared;
use crate::target::Target;

/// A kind of output file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A position-independent object file.
    Object,
    /// A shared library. This one needs a linker on the path.
    SharedLibrary,
    /// Assembly.
    Assembly,
    /// LLVM IR as text.
    Ir,
}

impl Format {
    /// The format that a file's extension asks for.
    pub fn of_path(path: &Path) -> Result<Self> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("o") => Ok(Self::Object),
            Some("so") => Ok(Self::SharedLibrary),
            Some("s") => Ok(Self::Assembly),
            Some("ll") => Ok(Self::Ir),
            _ => Err(Error::Invalid(format!(
                "cannot tell what to write to {}: its name must end in .o, .so, .s or .ll",
                path.display()
            ))),
        }
    }
}

/// Optimises a module that has no matrix intrinsic left, and generates code for its own target.
pub fn build_module(module: &Module, format: Format) -> Result<Vec<u8>> {
    let machine = machine_of(module)?;
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    module
        .run_passes("default<O2>", &machine, PassBuilderOptions::create())
        .map_err(|message| Error::Internal(message.to_string()))?;
    generate(module, format)
}

/// Generates code for a module as it stands.
pub(crate) fn generate(module: &Module, format: Format) -> Result<Vec<u8>> {
    generate_for(module, &machine_of(module)?, format)
}

/// The same, with a given code generator.
pub fn generate_for(module: &Module, machine: &TargetMachine, format: Format) -> Result<Vec<u8>> {
    module.verify().map_err(|message| Error::Internal(format!("invalid IR: {}", message.to_string())))?;
    let triple = matforge_llvm::Module::from(module).triple();
    let code = |file_type| match machine.write_to_memory_buffer(module, file_type) {
        Ok(buffer) => Ok(buffer.as_slice().to_vec()),
        Err(message) => Err(Error::Unsupported(format!("{triple}: {}", message.to_string()))),
    };
    match format {
        Format::Object => code(FileType::Object),
        Format::SharedLibrary => link_shared(&code(FileType::Object)?, &triple),
        Format::Assembly => code(FileType::Assembly),
        Format::Ir => Ok(module.print_to_string().to_bytes().to_vec()),
    }
}

/// Each function names its own CPU.
fn machine_of(module: &Module) -> Result<TargetMachine> {
    let triple = matforge_llvm::Module::from(module).triple();
    Target { triple, cpu: String::new(), features: String::new() }.machine()
}
