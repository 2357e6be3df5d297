//! What GPU kernels need beyond CPU code.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMLinkage};

use crate::assembly::assembly;
use crate::{Builder, Function, Module, Type, Value, c_text};

impl Module {
    /// The array, defined elsewhere, of this name. It is declared now if there is none.
    pub fn external_array(self, name: &str, address_space: u32, alignment: usize) -> Value {
        let (name, ty) = (c_text(name), self.context().int(8).array(0));
        Value::new(unsafe { LLVMGetNamedGlobal(self.0, name.as_ptr()) }).unwrap_or_else(|| unsafe {
            let global = LLVMAddGlobalInAddressSpace(self.0, ty.0, name.as_ptr(), address_space);
            LLVMSetAlignment(global, alignment as u32);
            Value(global)
        })
    }

    /// The address of a private array of elements of `width` bytes, from the bits of each. Equal arrays are shared,
    /// so that the versions of a function hold its weights once.
    pub fn add_table(self, width: usize, bits: &[u64], address_space: u32, alignment: usize) -> Value {
        let low = if cfg!(target_endian = "little") { 0..width } else { 8 - width..8 };
        let mut bytes = Vec::with_capacity(bits.len() * width);
        bits.iter().for_each(|own| bytes.extend_from_slice(&own.to_ne_bytes()[low.clone()]));
        let element = self.context().int(8 * width as u32);
        unsafe {
            let table = Value(LLVMConstDataArray(element.0, bytes.as_ptr().cast(), bytes.len()));
            let first = Value::new(LLVMGetFirstGlobal(self.0));
            let mut globals = std::iter::successors(first, |global| Value::new(LLVMGetNextGlobal(global.0)));
            if let Some(same) = globals.find(|global| {
                LLVMGetInitializer(global.0) == table.0
                    && global.name().starts_with("matforge_table")
                    && (global.ty().address_space(), global.alignment()) == (address_space, alignment)
            }) {
                return same;
            }
            let name = c"matforge_table";
            let global = LLVMAddGlobalInAddressSpace(self.0, table.ty().0, name.as_ptr(), address_space);
            LLVMSetInitializer(global, table.0);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetAlignment(global, alignment as u32);
            Value(global)
        }
    }
}

impl Function {
    /// Sets the calling convention, by LLVM's number for it.
    pub fn set_convention(self, convention: u32) {
        unsafe { LLVMSetFunctionCallConv(self.0.0, convention) }
    }

    /// Moves all the blocks of `other` to the end of this function.
    pub fn take_blocks(self, other: Self) {
        for block in other.blocks().collect::<Vec<_>>() {
            unsafe {
                LLVMRemoveBasicBlockFromParent(block.0);
                LLVMAppendExistingBasicBlock(self.0.0, block.0);
            }
        }
    }

    /// Makes a pointer parameter stand for bytes that the launch passes by value, and that nothing changes.
    pub fn pass_as_grid_constant(self, parameter: usize, bytes: usize, alignment: usize) {
        let (context, key) = (self.module().context(), "nvvm.grid_constant");
        unsafe {
            let attributes = [
                LLVMCreateTypeAttribute(context.0, attribute_kind("byval"), context.int(8).array(bytes).0),
                LLVMCreateEnumAttribute(context.0, attribute_kind("align"), alignment as u64),
                LLVMCreateStringAttribute(context.0, key.as_ptr().cast(), key.len() as u32, c"".as_ptr(), 0),
            ];
            for attribute in attributes {
                LLVMAddAttributeAtIndex(self.0.0, parameter as u32 + 1, attribute);
            }
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

impl Builder {
    /// A release fence, or else an acquire fence, among the threads of a scope such as `workgroup`.
    pub fn scoped_fence(&self, is_release: bool, scope: &str) {
        use LLVMAtomicOrdering::{LLVMAtomicOrderingAcquire, LLVMAtomicOrderingRelease};
        let ordering = if is_release { LLVMAtomicOrderingRelease } else { LLVMAtomicOrderingAcquire };
        unsafe {
            let scope = LLVMGetSyncScopeID(self.context.0, scope.as_ptr().cast(), scope.len());
            LLVMBuildFenceSyncScope(self.raw, ordering, scope, c"".as_ptr());
        }
    }

    /// Inline assembly that stays where it is, among other effects and in the flow of control.
    pub fn pinned_assembly(&self, text: &str, constraints: &str, result: Type, arguments: &[Value]) -> Value {
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let call = self.call(assembly(ty, text, constraints, true), result, arguments);
        self.add_attribute(call, "convergent");
        call
    }
}
