//! From functions to one module of kernels, and from that to a file.

use matforge_compile::{Format, generate_for, link_shared, naming_function};
use matforge_ir::{Error, Function, Result};
use matforge_llvm::inkwell::attributes::{Attribute, AttributeLoc};
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_llvm::inkwell::passes::PassBuilderOptions;
use matforge_llvm::inkwell::targets::TargetMachine;
use matforge_plan::FunctionReport;
use matforge_wmma::{checked_object, fold_modifiers};

use crate::define::define;
use crate::{Gpu, Program, Vendor};

/// Functions, compiled for one GPU.
#[derive(Clone, Debug)]
pub struct Built {
    /// The kernels of all the functions, as LLVM IR after every pass.
    pub ir: String,
    /// The same, in the format that was asked for.
    pub code: Vec<u8>,
    /// How to call each function.
    pub programs: Vec<Program>,
}

/// Compiles functions into what the driver loads: PTX text, or a code object.
pub fn build(functions: &[Function], gpu: Gpu) -> Result<Built> {
    build_as(
        functions,
        gpu,
        if gpu.vendor() == Vendor::Amd { Format::SharedLibrary } else { Format::Assembly },
    )
}

/// The same in any format that the GPU [has](Gpu::format_of).
pub fn build_as(functions: &[Function], gpu: Gpu, format: Format) -> Result<Built> {
    let (context, target) = (Context::create(), gpu.llvm_target());
    let (module, machine) = (target.new_module(&context)?, target.machine()?);
    let define = |function| naming_function(function, || Ok(define((&module).into(), function, gpu)?.0));
    let programs = functions.iter().map(define).collect::<Result<_>>()?;
    module.verify().map_err(|message| Error::Internal(format!("invalid IR: {}", message.to_string())))?;
    optimise(&module, &machine)?;
    let mut object = vec![];
    if gpu.vendor() == Vendor::Amd {
        fold_modifiers((&module).into());
        object = checked_object(&module, &machine)?;
    }
    let ir = module.print_to_string().to_string();
    let code = match format {
        Format::Object => object,
        Format::SharedLibrary => link_shared(&object, &target.triple)?,
        Format::Assembly | Format::Ir => generate_for(&module, &machine, format)?,
    };
    Ok(Built { ir, code, programs })
}

/// Runs LLVM's usual passes but for its vectorisers: the kernels already use vectors where a GPU gains from them.
fn optimise(module: &Module, machine: &TargetMachine) -> Result<()> {
    let kind = Attribute::get_named_enum_kind_id("noimplicitfloat");
    let attribute = module.get_context().create_enum_attribute(kind, 0);
    module.get_functions().for_each(|kernel| kernel.add_attribute(AttributeLoc::Function, attribute));
    let outcome = module.run_passes("default<O2>", machine, PassBuilderOptions::create());
    // The code generator may still join neighbouring loads.
    for kernel in module.get_functions() {
        kernel.remove_enum_attribute(AttributeLoc::Function, kind);
    }
    outcome.map_err(|message| Error::Internal(message.to_string()))
}

/// Says which kernels each function becomes.
pub fn explain(functions: &[Function], gpu: Gpu) -> Result<Vec<FunctionReport>> {
    let context = Context::create();
    let module = gpu.llvm_target().new_module(&context)?;
    functions
        .iter()
        .map(|function| naming_function(function, || Ok(define((&module).into(), function, gpu)?.1)))
        .collect()
}
