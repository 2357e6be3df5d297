//! What LLVM knows about a CPU.

use std::ffi::c_void;

use crate::{c_text, shim};

/// A CPU, with the features that its name implies and those that were added or removed.
pub struct Cpu(*mut c_void);

impl Cpu {
    /// `None` if LLVM knows no such target, or no such CPU for it. An empty name is the target's default.
    pub fn new(triple: &str, name: &str, features: &str) -> Option<Self> {
        let cpu = unsafe {
            shim::matforge_cpu_new(c_text(triple).as_ptr(), c_text(name).as_ptr(), c_text(features).as_ptr())
        };
        (!cpu.is_null()).then(|| Self(cpu))
    }

    /// Whether it has the feature of this LLVM name.
    pub fn has(&self, feature: &str) -> bool {
        unsafe { shim::matforge_cpu_has(self.0, c_text(feature).as_ptr()) }
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        unsafe { shim::matforge_cpu_drop(self.0) }
    }
}
