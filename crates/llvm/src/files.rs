//! Reads modules.

use inkwell::context::Context;
use inkwell::module::Module;

use inkwell::llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use inkwell::llvm_sys::core::LLVMContextSetDiagnosticHandler;
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::memory_buffer::MemoryBuffer;

use crate::{c_text, shim, take_text};

/// A context whose warnings and errors go nowhere, for trying things out.
pub fn silent_context() -> Context {
    extern "C" fn ignore(_: LLVMDiagnosticInfoRef, _: *mut std::ffi::c_void) {}
    let context = Context::create();
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(ignore), std::ptr::null_mut()) };
    context
}

impl crate::Module {
    /// A copy in another context.
    pub fn copy_into(self, context: &Context) -> Option<Module<'_>> {
        let bitcode = unsafe { MemoryBuffer::new(LLVMWriteBitcodeToMemoryBuffer(self.0)) };
        Module::parse_bitcode_from_buffer(&bitcode, context).ok()
    }
}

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
