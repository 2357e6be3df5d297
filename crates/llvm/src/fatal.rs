//! LLVM's errors that do not return.

use std::ffi::{CStr, c_char};

/// Makes a fatal error in LLVM end the process with a message and status 1, not with an abort.
///
/// This is for commands that compile a user's IR, which can ask for instructions that its CPU lacks.
pub fn exit_on_fatal_error() {
    extern "C" fn report(reason: *const c_char) {
        let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
        eprintln!("matforge: error: LLVM cannot compile this IR for its target: {reason}");
        std::process::exit(1);
    }
    unsafe { inkwell::support::error_handling::install_fatal_error_handler(report) }
}
