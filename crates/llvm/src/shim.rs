//! The functions of `cpp/`.

use std::ffi::{c_char, c_uint, c_void};

use inkwell::llvm_sys::prelude::{
    LLVMBasicBlockRef as Block, LLVMBuilderRef as Builder, LLVMContextRef, LLVMModuleRef,
    LLVMTypeRef as Type, LLVMValueRef as Value,
};

unsafe extern "C" {
    pub fn matforge_parse(
        context: LLVMContextRef,
        bytes: *const c_char,
        length: usize,
        name: *const c_char,
        error: *mut *mut c_char,
    ) -> LLVMModuleRef;

    pub fn matforge_aliases_new(function: Value) -> *mut c_void;
    pub fn matforge_aliases_drop(aliases: *mut c_void);
    pub fn matforge_may_write(instruction: Value) -> bool;
    pub fn matforge_may_clobber(aliases: *mut c_void, writer: Value, access: Value) -> bool;
    pub fn matforge_may_overlap(aliases: *mut c_void, first: Value, second: Value) -> bool;
    pub fn matforge_is_lanewise(instruction: Value) -> bool;
    pub fn matforge_variant(instruction: Value) -> c_uint;
    pub fn matforge_intrinsic_name(call: Value, length: *mut usize) -> *const c_char;
    pub fn matforge_splat_value(value: Value) -> Value;
    pub fn matforge_calls_setjmp(function: Value) -> bool;
    pub fn matforge_pointer_alignment(call: Value, argument: c_uint, element: Type) -> c_uint;
    pub fn matforge_first_insertion_point(block: Block) -> Value;
    pub fn matforge_has_funclets(function: Value) -> bool;
    pub fn matforge_operand_text(value: Value) -> *mut c_char;
    pub fn matforge_cpu_new(
        triple: *const c_char,
        name: *const c_char,
        features: *const c_char,
    ) -> *mut c_void;
    pub fn matforge_cpu_drop(cpu: *mut c_void);
    pub fn matforge_cpu_has(cpu: *mut c_void, feature: *const c_char) -> bool;

    pub fn matforge_prepare(function: Value);
    pub fn matforge_inherited_attributes(parent: Value) -> *const c_void;
    pub fn matforge_add_helper(parent: Value, name: *const c_char, ty: Type) -> Value;
    pub fn matforge_take_line(builder: Builder, source: Value);
    pub fn matforge_inherit_line(helper: Builder, caller: Builder);
    pub fn matforge_binary(builder: Builder, opcode: crate::Opcode, a: Value, b: Value) -> Value;
    pub fn matforge_repeat(
        builder: Builder,
        model: Value,
        operands: *const Value,
        count: c_uint,
        result: Type,
    ) -> Value;
    pub fn matforge_call_intrinsic(
        builder: Builder,
        id: c_uint,
        result: Type,
        arguments: *const Value,
        count: c_uint,
    ) -> Value;
    pub fn matforge_masked_load(
        builder: Builder,
        result: Type,
        pointer: Value,
        alignment: c_uint,
        mask: Value,
    ) -> Value;
    pub fn matforge_masked_store(
        builder: Builder,
        stored: Value,
        pointer: Value,
        alignment: c_uint,
        mask: Value,
    );
    pub fn matforge_move_bytes(builder: Builder, to: Value, from: Value, bytes: u64);
    pub fn matforge_peel_loop(header: Block) -> bool;
    pub fn matforge_freeze_loop(latch: Value);
    pub fn matforge_call_on_exit(function: Value, callee: Value, argument: Value);
    pub fn matforge_join_funclets(function: Value);
    pub fn matforge_wants_remarks(function: Value) -> bool;
    pub fn matforge_remark(at: Value, text: *const c_char);
    pub fn matforge_reject(function: Value, at: Value, text: *const c_char);
}
