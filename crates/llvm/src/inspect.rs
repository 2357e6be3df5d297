//! What an interpreter must know about constants, aggregates and the details of instructions.

use inkwell::llvm_sys::LLVMTypeKind as Kind;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::target::{
    LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement, LLVMSizeOfTypeInBits,
};
use inkwell::llvm_sys::{LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp};

use crate::{Block, FloatPredicate, Module, Opcode, Predicate, Type, Value, copy_text, take_text};

impl Type {
    /// Whether this is a pointer type.
    pub fn is_pointer(self) -> bool {
        unsafe { LLVMGetTypeKind(self.0) == Kind::LLVMPointerTypeKind }
    }

    /// Whether this is a structure type.
    pub fn is_structure(self) -> bool {
        unsafe { LLVMGetTypeKind(self.0) == Kind::LLVMStructTypeKind }
    }

    /// How many members a vector, an array or a structure has. `void` has none.
    pub fn member_count(self) -> Option<usize> {
        match unsafe { LLVMGetTypeKind(self.0) } {
            Kind::LLVMVoidTypeKind => Some(0),
            Kind::LLVMArrayTypeKind => Some(unsafe { LLVMGetArrayLength2(self.0) } as usize),
            Kind::LLVMStructTypeKind => Some(unsafe { LLVMCountStructElementTypes(self.0) } as usize),
            _ => self.lanes(),
        }
    }

    /// The type of one member of a vector, an array or a structure.
    pub fn member(self, index: usize) -> Self {
        Self(unsafe {
            match self.is_structure() {
                true => LLVMStructGetTypeAtIndex(self.0, index as u32),
                false => LLVMGetElementType(self.0),
            }
        })
    }
}

impl Module {
    /// The width of a type in a register.
    pub fn bits_of(self, ty: Type) -> usize {
        unsafe { LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(self.0), ty.0) as usize }
    }

    /// The distance between the elements of an array of a type.
    pub fn size_of(self, ty: Type) -> usize {
        unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty.0) as usize }
    }

    /// Where a member of a vector, an array or a structure starts in memory.
    pub fn offset_of(self, ty: Type, index: usize) -> usize {
        if !ty.is_structure() {
            return index * self.size_of(ty.member(0));
        }
        unsafe { LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.0), ty.0, index as u32) as usize }
    }
}

impl Value {
    /// The opcode of an instruction or of a constant expression.
    pub fn operator(self) -> Option<Opcode> {
        let is_expression = unsafe { !LLVMIsAConstantExpr(self.0).is_null() };
        if is_expression { Some(unsafe { LLVMGetConstOpcode(self.0) }) } else { self.opcode() }
    }

    /// One member of a constant vector, array or structure.
    pub fn member(self, index: usize) -> Option<Self> {
        self.is_constant().then(|| Self::new(unsafe { LLVMGetAggregateElement(self.0, index as u32) }))?
    }

    /// The bits of a constant integer, float or null pointer of up to 64 bits.
    pub fn constant_bits(self) -> Option<u64> {
        unsafe {
            if !LLVMIsAConstantPointerNull(self.0).is_null() {
                return Some(0);
            }
            if LLVMIsAConstantFP(self.0).is_null() || self.ty().lanes().is_some() {
                return self.as_constant();
            }
            let bits = 8 * self.ty().element()?.bytes() as u32;
            let integer = LLVMIntTypeInContext(LLVMGetTypeContext(self.ty().0), bits);
            Self(LLVMConstBitCast(self.0, integer)).as_constant()
        }
    }

    /// The type of what a global variable holds, and its initial value if it is defined here.
    pub fn as_variable(self) -> Option<(Type, Option<Self>)> {
        unsafe {
            Self::new(LLVMIsAGlobalVariable(self.0))?;
            Some((Type(LLVMGlobalGetValueType(self.0)), Self::new(LLVMGetInitializer(self.0))))
        }
    }

    /// The type that an `alloca` makes room for, or that a `getelementptr` steps over.
    pub fn source_type(self) -> Type {
        Type(unsafe {
            match self.opcode() {
                Some(Opcode::LLVMAlloca) => LLVMGetAllocatedType(self.0),
                _ => LLVMGetGEPSourceElementType(self.0),
            }
        })
    }

    /// The indices of an `extractvalue` or an `insertvalue`.
    pub fn indices(self) -> Vec<usize> {
        let indices =
            unsafe { std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize) };
        indices.iter().map(|&index| index as usize).collect()
    }

    /// The predicate of an `icmp`.
    pub fn predicate(self) -> Predicate {
        unsafe { LLVMGetICmpPredicate(self.0) }
    }

    /// The predicate of an `fcmp`.
    pub fn float_predicate(self) -> FloatPredicate {
        unsafe { LLVMGetFCmpPredicate(self.0) }
    }

    /// Whether an `add`, `sub`, `mul` or `shl` instruction has the flags `nuw` and `nsw`.
    pub fn wrap_flags(self) -> [bool; 2] {
        unsafe { [LLVMGetNUW(self.0) != 0, LLVMGetNSW(self.0) != 0] }
    }

    /// Whether a `fence` releases, and whether it acquires.
    pub fn fence_sides(self) -> [bool; 2] {
        let ordering = unsafe { LLVMGetOrdering(self.0) };
        [ordering != Ordering::LLVMAtomicOrderingAcquire, ordering != Ordering::LLVMAtomicOrderingRelease]
    }

    /// The operation of an `atomicrmw`.
    pub fn atomic_operation(self) -> LLVMAtomicRMWBinOp {
        unsafe { LLVMGetAtomicRMWBinOp(self.0) }
    }

    /// The value that leads a `switch` to its successor `index`, from 1 on.
    pub fn case_value(self, index: usize) -> Self {
        Self(unsafe { LLVMGetSwitchCaseValue(self.0, index as u32) })
    }

    /// What a call calls.
    pub fn callee(self) -> Self {
        Self(unsafe { LLVMGetCalledValue(self.0) })
    }

    /// The text and the constraints of the inline assembly that an instruction calls, if any.
    pub fn inline_assembly(self) -> Option<[String; 2]> {
        unsafe {
            Self::new(LLVMIsACallInst(self.0))?;
            let assembly = Self::new(LLVMIsAInlineAsm(self.callee().0))?;
            Some([LLVMGetInlineAsmAsmString, LLVMGetInlineAsmConstraintString].map(|get| {
                let mut length = 0;
                copy_text(get(assembly.0, &mut length), length)
            }))
        }
    }

    /// As its definition is written in IR.
    pub fn definition(self) -> String {
        unsafe { take_text(LLVMPrintValueToString(self.0)) }.trim().to_owned()
    }
}

impl crate::Function {
    /// Whether it has the calling convention `amdgpu_kernel`, so that only a launch can call it.
    pub fn is_amd_kernel(self) -> bool {
        unsafe {
            LLVMGetFunctionCallConv(self.0.0)
                == inkwell::llvm_sys::LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32
        }
    }

    /// The blocks that can be reached, each after those that dominate it.
    pub fn reverse_postorder(self) -> Vec<Block> {
        let mut order = Vec::new();
        let mut seen: std::collections::HashSet<_> = self.blocks().take(1).collect();
        let mut path: Vec<_> = seen.iter().map(|&entry| (entry, entry.successors())).collect();
        while let Some((block, successors)) = path.last_mut() {
            match successors.find(|&successor| seen.insert(successor)) {
                Some(successor) => path.push((successor, successor.successors())),
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
