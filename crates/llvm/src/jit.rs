//! Links an object file into this process.

use std::ptr;

use inkwell::llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::orc2::lljit::{
    LLVMOrcCreateLLJIT, LLVMOrcDisposeLLJIT, LLVMOrcLLJITAddObjectFile, LLVMOrcLLJITGetMainJITDylib,
    LLVMOrcLLJITLookup, LLVMOrcLLJITRef,
};

use crate::c_text;

/// Executable code, which is unmapped on drop.
///
/// Each has a linker of its own: a shared one would keep the name of everything that it ever loaded.
pub struct LoadedObject(LLVMOrcLLJITRef);

// SAFETY: ORC locks its own state, and is tied to no thread.
unsafe impl Send for LoadedObject {}
unsafe impl Sync for LoadedObject {}

impl LoadedObject {
    /// Loads an object for this machine, whose imports are found in the process. The native target must
    /// have been initialised.
    pub fn new(object: &[u8]) -> Result<Self, String> {
        let mut linker = ptr::null_mut();
        unsafe {
            check(LLVMOrcCreateLLJIT(&mut linker, ptr::null_mut()))?;
            let loaded = Self(linker);
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                object.as_ptr().cast(),
                object.len(),
                c"kernel".as_ptr(),
            );
            check(LLVMOrcLLJITAddObjectFile(linker, LLVMOrcLLJITGetMainJITDylib(linker), buffer))?;
            Ok(loaded)
        }
    }

    /// The address of a symbol, which is never null.
    pub fn address(&self, symbol: &str) -> Result<*const (), String> {
        let mut address = 0;
        unsafe { check(LLVMOrcLLJITLookup(self.0, &mut address, c_text(symbol).as_ptr()))? };
        Ok(ptr::with_exposed_provenance(address as usize))
    }
}

impl Drop for LoadedObject {
    fn drop(&mut self) {
        // A failure to unmap has no one to be reported to.
        let _ = unsafe { check(LLVMOrcDisposeLLJIT(self.0)) };
    }
}

/// Consumes an error, which may be null.
unsafe fn check(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = std::ffi::CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(text)
    }
}
