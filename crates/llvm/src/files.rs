//! Reads modules.

use inkwell::context::Context;
use inkwell::module::Module;

use crate::{c_text, shim, take_text};

/// Parses and verifies IR, as text or bitcode. The error is LLVM's message, which starts with `name`.
pub fn parse<'a>(context: &'a Context, bytes: &[u8], name: &str) -> Result<Module<'a>, String> {
    let mut error = std::ptr::null_mut();
    unsafe {
        let module = shim::matforge_parse(
            context.raw(),
            bytes.as_ptr().cast(),
            bytes.len(),
            c_text(name).as_ptr(),
            &mut error,
        );
        if module.is_null() { Err(take_text(error)) } else { Ok(Module::new(module)) }
    }
}
