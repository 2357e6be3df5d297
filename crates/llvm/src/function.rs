//! Modules, functions and blocks.

use std::ffi::CStr;
use std::iter::successors;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMModuleRef};
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMIntPtrTypeInContext};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMUnnamedAddr};

use crate::{Context, Type, Value, c_text, copy_text, shim};

/// A module that something else owns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Module(pub(crate) LLVMModuleRef);

impl From<&inkwell::module::Module<'_>> for Module {
    fn from(module: &inkwell::module::Module<'_>) -> Self {
        Self(module.as_mut_ptr())
    }
}

impl Module {
    /// Its context.
    pub fn context(self) -> Context {
        Context(unsafe { LLVMGetModuleContext(self.0) })
    }

    /// Its target triple, which may be empty.
    pub fn triple(self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.0)) }.to_string_lossy().into_owned()
    }

    /// C's `size_t`.
    pub fn size_type(self) -> Type {
        Type(unsafe { LLVMIntPtrTypeInContext(self.context().0, LLVMGetModuleDataLayout(self.0)) })
    }

    /// Its functions, declarations included.
    pub fn functions(self) -> Vec<Function> {
        let first = Value::new(unsafe { LLVMGetFirstFunction(self.0) });
        successors(first, |function| Value::new(unsafe { LLVMGetNextFunction(function.0) }))
            .map(Function)
            .collect()
    }

    /// The function of this name, declared now if there is none.
    pub fn declare(self, name: &str, ty: Type) -> Function {
        self.function(name).unwrap_or_else(|| {
            Function(Value(unsafe { LLVMAddFunction(self.0, c_text(name).as_ptr(), ty.0) }))
        })
    }

    /// The function of this name, if there is one.
    pub fn function(self, name: &str) -> Option<Function> {
        Value::new(unsafe { LLVMGetNamedFunction(self.0, c_text(name).as_ptr()) }).map(Function)
    }

    /// The address of a private copy of a constant.
    pub fn add_constant(self, mut value: Value, alignment: usize) -> Value {
        unsafe {
            // A bare vector would be aligned to its whole size.
            let value = Value(LLVMConstStructInContext(self.context().0, &mut value.0, 1, 1));
            let global = LLVMAddGlobal(self.0, value.ty().0, c"matforge.constant".as_ptr());
            LLVMSetInitializer(global, value.0);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetUnnamedAddress(global, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
            LLVMSetAlignment(global, alignment as u32);
            Value(global)
        }
    }
}

/// A function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function(pub Value);

impl Function {
    /// Its module.
    pub fn module(self) -> Module {
        Module(unsafe { LLVMGetGlobalParent(self.0.0) })
    }

    /// What it returns.
    pub fn return_type(self) -> Type {
        Type(unsafe { LLVMGetReturnType(LLVMGlobalGetValueType(self.0.0)) })
    }

    /// Its parameters.
    pub fn parameters(self) -> Vec<Value> {
        (0..unsafe { LLVMCountParams(self.0.0) })
            .map(|index| Value(unsafe { LLVMGetParam(self.0.0, index) }))
            .collect()
    }

    /// Its blocks, the entry first. A declaration has none.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        let nonnull = |raw: LLVMBasicBlockRef| (!raw.is_null()).then_some(Block(raw));
        successors(nonnull(unsafe { LLVMGetFirstBasicBlock(self.0.0) }), move |block| {
            nonnull(unsafe { LLVMGetNextBasicBlock(block.0) })
        })
    }

    /// Its instructions.
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(Block::instructions)
    }

    /// Adds an empty block at the end.
    pub fn add_block(self) -> Block {
        Block(unsafe { LLVMAppendBasicBlockInContext(self.module().context().0, self.0.0, c"".as_ptr()) })
    }

    /// Whether it has an attribute that takes no value, such as `optnone`.
    pub fn has_attribute(self, name: &str) -> bool {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            !LLVMGetEnumAttributeAtIndex(self.0.0, LLVMAttributeFunctionIndex, kind).is_null()
        }
    }

    /// The value of a string attribute.
    pub fn attribute(self, key: &str) -> Option<String> {
        let (index, mut length) = (LLVMAttributeFunctionIndex, 0);
        let found =
            unsafe { LLVMGetStringAttributeAtIndex(self.0.0, index, key.as_ptr().cast(), key.len() as u32) };
        (!found.is_null())
            .then(|| unsafe { copy_text(LLVMGetStringAttributeValue(found, &mut length), length as usize) })
    }

    /// Sets a string attribute, or removes it.
    pub fn set_attribute(self, key: &str, value: Option<&str>) {
        let (index, key, key_length) = (LLVMAttributeFunctionIndex, key.as_ptr().cast(), key.len() as u32);
        unsafe {
            let Some(value) = value else {
                return LLVMRemoveStringAttributeAtIndex(self.0.0, index, key, key_length);
            };
            let context = self.module().context().0;
            let attribute = LLVMCreateStringAttribute(
                context,
                key,
                key_length,
                value.as_ptr().cast(),
                value.len() as u32,
            );
            LLVMAddAttributeAtIndex(self.0.0, index, attribute);
        }
    }

    /// Adds an empty internal function that is compiled as this one is: for the same CPU, sanitizers and so on.
    pub fn add_helper(self, name: &str, ty: Type) -> Self {
        Self(Value(unsafe { shim::matforge_add_helper(self.0.0, c_text(name).as_ptr(), ty.0) }))
    }

    /// Equal for functions that can share helpers.
    pub fn helper_kind(self) -> usize {
        unsafe { shim::matforge_inherited_attributes(self.0.0) as usize }
    }

    /// Removes unreachable blocks, and gives each vector that a terminator defines a block of its own to start in.
    /// Vector phis where no instruction can follow them go to the stack.
    pub fn simplify_control_flow(self) {
        unsafe { shim::matforge_prepare(self.0.0) }
    }

    /// Whether it calls something that can return twice, along an edge that its blocks do not show.
    pub fn calls_setjmp(self) -> bool {
        unsafe { shim::matforge_calls_setjmp(self.0.0) }
    }

    /// Whether it handles exceptions in funclets, as on Windows.
    pub fn has_funclets(self) -> bool {
        unsafe { shim::matforge_has_funclets(self.0.0) }
    }

    /// Tells each call inside a funclet which one it is in. LLVM deletes calls that do not say.
    pub fn join_funclets(self) {
        unsafe { shim::matforge_join_funclets(self.0.0) }
    }

    /// Calls `callee(argument)` wherever the function returns or an exception leaves it.
    pub fn call_on_exit(self, callee: Self, argument: Value) {
        unsafe { shim::matforge_call_on_exit(self.0.0, callee.0.0, argument.0) }
    }

    /// Whether anything listens to matforge's remarks.
    pub fn wants_remarks(self) -> bool {
        unsafe { shim::matforge_wants_remarks(self.0.0) }
    }

    /// Reports an error through the host compiler, and empties the function.
    pub fn reject(self, at: Option<Value>, text: &str) {
        unsafe {
            shim::matforge_reject(self.0.0, at.map_or(std::ptr::null_mut(), |at| at.0), c_text(text).as_ptr())
        }
    }

    /// Deletes a function that nothing uses.
    pub fn erase(self) {
        unsafe { LLVMDeleteFunction(self.0.0) }
    }
}

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) LLVMBasicBlockRef);

impl Block {
    /// Its function.
    pub fn function(self) -> Function {
        Function(Value(unsafe { LLVMGetBasicBlockParent(self.0) }))
    }

    /// Its instructions.
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        successors(Value::new(unsafe { LLVMGetFirstInstruction(self.0) }), |instruction| instruction.next())
    }

    /// The first instruction before which others may go.
    pub fn first_insertion_point(self) -> Value {
        Value(unsafe { shim::matforge_first_insertion_point(self.0) })
    }

    /// Puts a copy of the first iteration before the innermost loop that it heads, and returns whether that was
    /// possible.
    pub fn peel_loop(self) -> bool {
        unsafe { shim::matforge_peel_loop(self.0) }
    }

    /// Its last instruction.
    pub fn terminator(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockTerminator(self.0) })
    }

    /// The blocks that it can branch to.
    pub fn successors(self) -> impl Iterator<Item = Self> {
        let last = self.terminator().0;
        (0..unsafe { LLVMGetNumSuccessors(last) })
            .map(move |index| Self(unsafe { LLVMGetSuccessor(last, index) }))
    }
}
