//! Inline assembly that computes a value and does nothing else.

use inkwell::llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
use inkwell::llvm_sys::core::*;

use crate::{Builder, Type, Value};

/// `ty` is the type of a function. Assembly that `is_pinned` has side effects.
pub(crate) fn assembly(ty: Type, text: &str, constraints: &str, is_pinned: bool) -> Value {
    let [(text, text_length), (constraints, length)] =
        [text, constraints].map(|own| (own.as_ptr().cast(), own.len()));
    let dialect = LLVMInlineAsmDialectATT;
    Value(unsafe {
        LLVMGetInlineAsm(ty.0, text, text_length, constraints, length, is_pinned.into(), 0, dialect, 0)
    })
}

impl Builder {
    /// Assembly that all the lanes of a wave run together, and that touches no memory.
    pub fn pure_assembly(&self, text: &str, constraints: &str, result: Type, arguments: &[Value]) -> Value {
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let call = self.call(assembly(ty, text, constraints, false), result, arguments);
        for name in ["convergent", "willreturn", "memory"] {
            self.add_attribute(call, name);
        }
        call
    }
}

impl Value {
    /// Replaces one operand of an instruction.
    pub fn set_operand(self, index: usize, value: Self) {
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
    }

    /// Replaces the text and the constraints of the inline assembly that an instruction calls.
    pub fn set_assembly(self, text: &str, constraints: &str) {
        unsafe {
            let (ty, is_pinned) =
                (Type(LLVMGetCalledFunctionType(self.0)), LLVMGetInlineAsmHasSideEffects(self.callee().0));
            // The callee is the last operand.
            self.set_operand(
                LLVMGetNumOperands(self.0) as usize - 1,
                assembly(ty, text, constraints, is_pinned != 0),
            );
        }
    }
}
