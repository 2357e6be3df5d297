//! Types, and the context that makes them.

use std::fmt;

use inkwell::llvm_sys::LLVMTypeKind as Kind;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMTypeRef};
use matforge_ir::Element;

use crate::{Value, take_text};

/// An LLVM context.
#[derive(Clone, Copy)]
pub struct Context(pub(crate) LLVMContextRef);

impl Context {
    /// The type of an element in a register.
    pub fn element(self, element: Element) -> Type {
        Type(unsafe {
            match element {
                Element::Bool => LLVMInt1TypeInContext(self.0),
                Element::Int(bits) | Element::UInt(bits) => LLVMIntTypeInContext(self.0, bits),
                Element::F8E4M3 | Element::F8E5M2 => LLVMInt8TypeInContext(self.0),
                Element::F16 => LLVMHalfTypeInContext(self.0),
                Element::BF16 => LLVMBFloatTypeInContext(self.0),
                Element::F32 => LLVMFloatTypeInContext(self.0),
                Element::F64 => LLVMDoubleTypeInContext(self.0),
                Element::F128 => LLVMFP128TypeInContext(self.0),
                Element::DoubleDouble => LLVMPPCFP128TypeInContext(self.0),
                Element::C64 | Element::C128 => LLVMArrayType2(self.element(element.part()).0, 2),
            }
        })
    }

    /// An integer type.
    pub fn int(self, bits: u32) -> Type {
        self.element(Element::Int(bits))
    }

    /// A pointer type.
    pub fn pointer(self, address_space: u32) -> Type {
        Type(unsafe { LLVMPointerTypeInContext(self.0, address_space) })
    }

    /// What a function returns that returns all of `fields`: nothing, or a structure.
    pub fn tuple(self, fields: &[Type]) -> Type {
        Type(unsafe {
            match fields.len() {
                0 => LLVMVoidTypeInContext(self.0),
                count => LLVMStructTypeInContext(self.0, fields.as_ptr() as *mut _, count as u32, 0),
            }
        })
    }
}

/// An LLVM type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(crate) LLVMTypeRef);

impl Type {
    fn kind(self) -> Kind {
        unsafe { LLVMGetTypeKind(self.0) }
    }

    /// The number of lanes, if this is a vector of fixed length.
    pub fn lanes(self) -> Option<usize> {
        (self.kind() == Kind::LLVMVectorTypeKind).then(|| unsafe { LLVMGetVectorSize(self.0) } as usize)
    }

    /// The type of a vector's lanes, or else the type itself.
    pub fn scalar(self) -> Self {
        if self.lanes().is_some() { Self(unsafe { LLVMGetElementType(self.0) }) } else { self }
    }

    /// The scalar type, if a vector of it is laid out like an array of it, or if it is `i1`.
    pub fn element(self) -> Option<Element> {
        Some(match self.scalar().kind() {
            Kind::LLVMIntegerTypeKind => match unsafe { LLVMGetIntTypeWidth(self.scalar().0) } {
                1 => Element::Bool,
                bits if bits >= 8 && bits.is_power_of_two() => Element::Int(bits),
                _ => return None,
            },
            Kind::LLVMHalfTypeKind => Element::F16,
            Kind::LLVMBFloatTypeKind => Element::BF16,
            Kind::LLVMFloatTypeKind => Element::F32,
            Kind::LLVMDoubleTypeKind => Element::F64,
            Kind::LLVMFP128TypeKind => Element::F128,
            Kind::LLVMPPC_FP128TypeKind => Element::DoubleDouble,
            _ => return None,
        })
    }

    /// Whether this is x86's `long double`.
    pub fn is_extended_float(self) -> bool {
        self.kind() == Kind::LLVMX86_FP80TypeKind
    }

    /// Whether this is the type of an intrinsic's metadata operands.
    pub fn is_metadata(self) -> bool {
        self.kind() == Kind::LLVMMetadataTypeKind
    }

    /// The address space of a pointer type.
    pub fn address_space(self) -> u32 {
        unsafe { LLVMGetPointerAddressSpace(self.0) }
    }

    /// A vector of this type, even of one lane.
    pub fn vector(self, lanes: usize) -> Self {
        Self(unsafe { LLVMVectorType(self.0, lanes as u32) })
    }

    /// A vector of this type, or for one lane the type itself.
    pub fn repeated(self, lanes: usize) -> Self {
        if lanes == 1 { self } else { self.vector(lanes) }
    }

    /// An array of this type.
    pub fn array(self, length: usize) -> Self {
        Self(unsafe { LLVMArrayType2(self.0, length as u64) })
    }

    /// The type of a function that returns this type.
    pub fn function(self, parameters: &[Self]) -> Self {
        Self(unsafe { LLVMFunctionType(self.0, parameters.as_ptr() as *mut _, parameters.len() as u32, 0) })
    }

    /// An integer constant of this type.
    pub fn constant(self, value: i64) -> Value {
        Value(unsafe { LLVMConstInt(self.0, value as u64, 1) })
    }

    /// An integer constant of this type, from its bits.
    pub fn unsigned(self, bits: u64) -> Value {
        Value(unsafe { LLVMConstInt(self.0, bits, 0) })
    }

    /// All bits zero.
    pub fn zero(self) -> Value {
        Value(unsafe { LLVMConstNull(self.0) })
    }

    /// The poison value.
    pub fn poison(self) -> Value {
        Value(unsafe { LLVMGetPoison(self.0) })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&unsafe { take_text(LLVMPrintTypeToString(self.0)) })
    }
}
