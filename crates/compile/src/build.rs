//! Compiles functions ahead of time.

use std::panic::{AssertUnwindSafe, catch_unwind};

use matforge_emit::Machines;
use matforge_ir::{Error, Function, Result};
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::{Linkage, Module};
use matforge_plan::{Compiled, FunctionReport};

use crate::failures::{define_status_only, outcome_symbol};
use crate::mlir::Plain;
use crate::output::{Format, generate};
use crate::target::{Target, TargetSpec, architecture};
use crate::{Aliasing, define, dispatch, names};

/// Compiles functions into one file that exports each under its own name and imports only the C library.
///
/// Where no CPU is named, x86-64 code holds a version for each vector width and picks one when it is loaded.
pub fn build(functions: &[Function], target: &TargetSpec, format: Format) -> Result<Vec<u8>> {
    names::check(functions)?;
    let (target, context) = (supported(target)?, Context::create());
    let module = target.new_module(&context)?;
    // The kernel of an MLIR function is hidden behind the two functions that C calls.
    let kernel = |function: &Function| match function.mlir {
        Some(_) => {
            Function { name: format!("{}.kernel", names::exportable(&function.name)), ..function.clone() }
        }
        None => function.clone(),
    };
    let (declared, functions) = (functions, &functions.iter().map(kernel).collect::<Vec<_>>());
    if target.cpu.is_empty() && architecture(&target.triple) == "x86_64" {
        dispatch::define_versions(&context, &module, functions, |function, symbol, cpu| {
            define_guarded(&module, symbol, function, cpu).map(drop)
        })?;
    } else {
        for function in functions {
            define_guarded(&module, &outcome_symbol(function), function, [&target.cpu, &target.features])?;
        }
    }
    functions.iter().for_each(|function| define_status_only((&module).into(), function));
    for (plain, kernel) in
        declared.iter().zip(functions).filter_map(|(own, kernel)| Some((Plain::of(own)?, kernel)))
    {
        plain.define((&module).into(), &kernel.name);
        for symbol in [&kernel.name, &outcome_symbol(kernel)] {
            module.get_function(symbol).expect("it was defined").set_linkage(Linkage::Internal);
        }
    }
    generate(&module, format)
}

/// Says how each function is rewritten and planned for one CPU.
pub fn explain(functions: &[Function], target: &TargetSpec) -> Result<Vec<FunctionReport>> {
    let (target, context) = (supported(target)?, Context::create());
    let report = |function: &Function| {
        let module = target.new_module(&context)?;
        let (defined, compiled) =
            define_guarded(&module, "kernel", function, [&target.cpu, &target.features])?;
        Ok(FunctionReport::new(function, &compiled, Machines::default().of(defined).name))
    };
    functions.iter().map(report).collect()
}

/// Elsewhere LLVM would call its run-time library, which the output promises not to need.
fn supported(target: &TargetSpec) -> Result<Target> {
    let target = target.resolve()?;
    // On Windows LLVM probes the stack with a call.
    let is_windows =
        ["windows", "win32", "mingw", "cygwin", "uefi"].iter().any(|name| target.triple.contains(name));
    match architecture(&target.triple) {
        "x86_64" | "aarch64" if !is_windows => Ok(target),
        _ => Err(Error::Unsupported(format!(
            "kernels compile for Unix on x86-64 and AArch64, not for {}",
            target.triple
        ))),
    }
}

fn define_guarded(
    module: &Module,
    symbol: &str,
    function: &Function,
    cpu: [&str; 2],
) -> Result<(matforge_llvm::Function, Compiled)> {
    naming_function(function, || define(module.into(), symbol, function, cpu, Aliasing::Possible))
}

/// Compiles with errors that name the function, and with a panic as one of them.
pub fn naming_function<T>(function: &Function, compile: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(compile))
        .unwrap_or_else(|_| Err(Error::Internal("compiling panicked".to_owned())));
    outcome.map_err(|mut error| {
        let (Error::Invalid(message) | Error::Unsupported(message) | Error::Internal(message)) = &mut error;
        *message = format!("in function {}: {message}", function.name.trim_end_matches(".kernel"));
        error
    })
}
