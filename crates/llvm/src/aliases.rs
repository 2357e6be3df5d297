//! LLVM's alias analysis.

use std::ffi::c_void;

use crate::{Function, Value, shim};

/// Answers questions about the memory accesses of one function, while its control flow stays as it is.
///
/// An access is a plain or a strided load or store.
pub struct Aliases(*mut c_void);

impl Aliases {
    /// Analyses a function.
    pub fn new(function: Function) -> Self {
        Self(unsafe { shim::matforge_aliases_new(function.0.0) })
    }

    /// Whether any instruction may change, free or end the life of what `access` touches.
    pub fn may_clobber(&self, writer: Value, access: Value) -> bool {
        unsafe { shim::matforge_may_clobber(self.0, writer.0, access.0) }
    }

    /// Whether two accesses may touch a common byte.
    pub fn may_overlap(&self, first: Value, second: Value) -> bool {
        unsafe { shim::matforge_may_overlap(self.0, first.0, second.0) }
    }
}

impl Drop for Aliases {
    fn drop(&mut self) {
        unsafe { shim::matforge_aliases_drop(self.0) }
    }
}
