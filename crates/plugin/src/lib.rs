//! The pass plugin for `clang-22 -fpass-plugin=` and `opt-22 -load-pass-plugin`.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

use matforge_ir::Order;
use matforge_lift::{Failure, Options, expose_elements_early, lower_functions};
use matforge_llvm::{Function, Module};

/// LLVM 22's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

unsafe extern "C" {
    fn matforge_register(pass_builder: *mut c_void);
}

/// What LLVM calls when it loads the plugin. It is in Rust because a `cdylib` exports no C++ symbol.
#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: 2,
        name: c"matforge".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: matforge_register,
        before_code_generation: std::ptr::null(),
    }
}

/// Runs the pass, and returns whether it changed the module. The early run, before any optimisation, lowers
/// only strict functions.
#[unsafe(no_mangle)]
extern "C" fn matforge_run(
    module: Module,
    is_early: bool,
    is_row_major: bool,
    verify_shapes: bool,
    allow_contract: bool,
    print: bool,
) -> bool {
    let layout = if is_row_major { Order::RowMajor } else { Order::ColumnMajor };
    let functions_before = module.functions().len();
    let has_exposed = is_early && expose_elements_early(module);
    let is_wanted = |function: Function| !is_early || function.has_attribute("strictfp");
    let outcomes =
        lower_functions(module, is_wanted, Options { layout, verify_shapes, allow_contract, report: print });
    for outcome in &outcomes {
        match outcome {
            Ok(report) if print => eprintln!("{report}"),
            Ok(_) => {}
            Err(Failure { function, at, error }) => function.reject(*at, &format!("matforge: {error}")),
        }
    }
    has_exposed || !outcomes.is_empty() || module.functions().len() != functions_before
}

/// Folds signs and constants into AMD's matrix instructions, and returns whether that changed the module.
#[unsafe(no_mangle)]
extern "C" fn matforge_fold_modifiers(module: Module) -> bool {
    matforge_wmma::fold_handwritten(module)
}
