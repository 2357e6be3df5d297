//! The boundary with LLVM 22.
//!
//! inkwell owns contexts, modules and target machines. Its typed values cannot stand for every value that a
//! front end may produce, nor for "a scalar or a vector", so reading and building instructions goes through
//! the untyped handles here.
//!
//! A handle is valid while its module lives and the thing that it names has not been erased.

#![allow(unsafe_code)]

mod aliases;
mod assembly;
mod builder;
mod cpu;
mod device;
mod disassemble;
mod fatal;
mod files;
mod function;
mod inspect;
mod jit;
mod machine;
mod shim;
mod types;
mod value;

pub use aliases::Aliases;
pub use builder::Builder;
pub use cpu::Cpu;
pub use disassemble::disassemble;
pub use fatal::exit_on_fatal_error;
pub use files::{parse, silent_context};
pub use function::{Block, Function, Module};
pub use inkwell;
pub use inkwell::llvm_sys::{
    LLVMIntPredicate as Predicate, LLVMOpcode as Opcode, LLVMRealPredicate as FloatPredicate,
};
pub use jit::LoadedObject;
pub use machine::{initialize_targets, machine};
pub use types::{Context, Type};
pub use value::Value;

use std::ffi::{CStr, CString, c_char};

/// Copies and frees a message that LLVM allocated.
unsafe fn take_text(message: *mut c_char) -> String {
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    unsafe { inkwell::llvm_sys::core::LLVMDisposeMessage(message) };
    text
}

/// Copies text that LLVM owns.
unsafe fn copy_text(start: *const c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into_owned()
}

/// Names in IR may hold any byte.
fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\00")).expect("no NUL is left")
}
