//! Values and instructions.

use std::fmt;
use std::iter::successors;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMFastMathAllowContract, LLVMFastMathAllowReassoc};
use matforge_ir::Freedom;

use crate::{Block, Opcode, Type, c_text, copy_text, shim, take_text};

/// Any LLVM value. Methods that are about instructions must be called on instructions of the right kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(crate) LLVMValueRef);

impl Value {
    pub(crate) fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    /// A constant vector.
    pub fn vector(lanes: &[Self]) -> Self {
        Self(unsafe { LLVMConstVector(lanes.as_ptr() as *mut _, lanes.len() as u32) })
    }

    /// Its type.
    pub fn ty(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    /// Its name, which may be empty.
    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { copy_text(LLVMGetValueName2(self.0, &mut length), length) }
    }

    /// Whether it is a constant.
    pub fn is_constant(self) -> bool {
        unsafe { LLVMIsConstant(self.0) != 0 }
    }

    /// Whether it is undefined or poison.
    pub fn is_undefined(self) -> bool {
        unsafe { LLVMIsUndef(self.0) != 0 }
    }

    /// Its value, if it is an integer constant of up to 64 bits.
    pub fn as_constant(self) -> Option<u64> {
        let fits = unsafe {
            !LLVMIsAConstantInt(self.0).is_null()
                && self.ty().lanes().is_none()
                && LLVMGetIntTypeWidth(self.ty().0) <= 64
        };
        fits.then(|| unsafe { LLVMConstIntGetZExtValue(self.0) })
    }

    /// The scalar in every lane that is not poison, if there plainly is one.
    pub fn splat(self) -> Option<Self> {
        Self::new(unsafe { shim::matforge_splat_value(self.0) })
    }

    /// The source of each lane of a shuffle, or `None` for poison.
    pub fn mask(self) -> Vec<Option<usize>> {
        let lanes = 0..unsafe { LLVMGetNumMaskElements(self.0) };
        lanes.map(|lane| unsafe { LLVMGetMaskValue(self.0, lane) }.try_into().ok()).collect()
    }

    /// The instructions that use it, once for each use. Not for constants.
    pub fn users(self) -> impl Iterator<Item = Self> {
        let nonnull = |raw: inkwell::llvm_sys::prelude::LLVMUseRef| (!raw.is_null()).then_some(raw);
        let uses = successors(nonnull(unsafe { LLVMGetFirstUse(self.0) }), move |&used| {
            nonnull(unsafe { LLVMGetNextUse(used) })
        });
        uses.map(|used| Self(unsafe { LLVMGetUser(used) }))
    }

    /// Its opcode, if it is an instruction.
    pub fn opcode(self) -> Option<Opcode> {
        unsafe { (!LLVMIsAInstruction(self.0).is_null()).then(|| LLVMGetInstructionOpcode(self.0)) }
    }

    /// The name of the intrinsic that it calls, if any, without `llvm.` and without types.
    pub fn intrinsic(self) -> Option<&'static str> {
        let call = Self::new(unsafe { LLVMIsAIntrinsicInst(self.0) })?;
        let mut length = 0;
        // The names of intrinsics are ASCII, in a static table.
        let name = unsafe {
            let start = shim::matforge_intrinsic_name(call.0, &mut length);
            std::str::from_utf8_unchecked(std::slice::from_raw_parts(start.cast(), length))
        };
        name.strip_prefix("llvm.")
    }

    /// An instruction's mnemonic, or the name of the intrinsic that it calls.
    pub fn mnemonic(self) -> String {
        let from_opcode = || {
            self.opcode().map_or(String::new(), |opcode| format!("{opcode:?}")["LLVM".len()..].to_lowercase())
        };
        self.intrinsic().map_or_else(from_opcode, str::to_owned)
    }

    /// One operand of an instruction.
    pub fn operand(self, index: usize) -> Self {
        Self(unsafe { LLVMGetOperand(self.0, index as u32) })
    }

    /// The operands of an instruction; of a call, the arguments.
    pub fn operands(self) -> impl Iterator<Item = Self> + Clone {
        let is_call = self.opcode() == Some(Opcode::LLVMCall);
        let count = unsafe {
            if is_call { LLVMGetNumArgOperands(self.0) as usize } else { LLVMGetNumOperands(self.0) as usize }
        };
        (0..count).map(move |index| self.operand(index))
    }

    /// The values of a phi, each with the block that it comes from.
    pub fn incoming(self) -> impl Iterator<Item = (Self, Block)> {
        let count = unsafe { LLVMCountIncoming(self.0) };
        (0..count).map(move |index| unsafe {
            (Self(LLVMGetIncomingValue(self.0, index)), Block(LLVMGetIncomingBlock(self.0, index)))
        })
    }

    /// Adds an edge to a phi.
    pub fn add_incoming(self, mut value: Self, mut block: Block) {
        unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1) }
    }

    /// The block of an instruction.
    pub fn block(self) -> Block {
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    /// The next instruction of the block.
    pub fn next(self) -> Option<Self> {
        Self::new(unsafe { LLVMGetNextInstruction(self.0) })
    }

    /// The alignment of a plain load or store.
    pub fn alignment(self) -> usize {
        unsafe { LLVMGetAlignment(self.0) as usize }
    }

    /// The alignment of a call's pointer argument: the stated one, or else that of `element`.
    pub fn argument_alignment(self, argument: usize, element: Type) -> usize {
        unsafe { shim::matforge_pointer_alignment(self.0, argument as u32, element.0) as usize }
    }

    /// Whether a plain load or store is volatile.
    pub fn is_volatile(self) -> bool {
        unsafe { LLVMGetVolatile(self.0) != 0 }
    }

    /// Makes a plain load or store volatile.
    pub fn make_volatile(self) {
        unsafe { LLVMSetVolatile(self.0, 1) }
    }

    /// Whether a plain load or store is atomic.
    pub fn is_atomic(self) -> bool {
        unsafe { LLVMGetOrdering(self.0) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic }
    }

    /// Whether an instruction may write any memory.
    pub fn may_write(self) -> bool {
        unsafe { shim::matforge_may_write(self.0) }
    }

    /// Whether an instruction on vectors of one length computes each lane from the same lane of its operands.
    pub fn is_lanewise(self) -> bool {
        unsafe { shim::matforge_is_lanewise(self.0) }
    }

    /// An instruction's flags and predicate, as one number.
    pub fn variant(self) -> u32 {
        unsafe { shim::matforge_variant(self.0) }
    }

    /// Lets a call that uses none of its caller's stack become a jump.
    pub fn allow_tail_call(self) {
        unsafe { LLVMSetTailCall(self.0, 1) }
    }

    /// What an instruction's fast-math flags allow.
    pub fn freedom(self) -> Freedom {
        let flags = unsafe {
            if LLVMCanValueUseFastMathFlags(self.0) != 0 { LLVMGetFastMathFlags(self.0) } else { 0 }
        };
        Freedom {
            fuse: flags & LLVMFastMathAllowContract != 0,
            reorder: flags & LLVMFastMathAllowReassoc != 0,
            ..Freedom::NONE
        }
    }

    /// The source file and line of an instruction, if they are recorded.
    pub fn source_line(self) -> Option<(String, u32)> {
        let (line, mut length) = (unsafe { LLVMGetDebugLocLine(self.0) }, 0);
        (line > 0).then(|| {
            (unsafe { copy_text(LLVMGetDebugLocFilename(self.0, &mut length), length as usize) }, line)
        })
    }

    /// Reports `text` at an instruction, under `-Rpass=matforge`.
    pub fn remark(self, text: &str) {
        unsafe { shim::matforge_remark(self.0, c_text(text).as_ptr()) }
    }

    /// Makes every user use `other`.
    pub fn replace_with(self, other: Self) {
        unsafe { LLVMReplaceAllUsesWith(self.0, other.0) }
    }

    /// Deletes an instruction. Any users that are left get poison.
    pub fn erase(self) {
        if self.users().next().is_some() {
            self.replace_with(self.ty().poison());
        }
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }
}

impl fmt::Display for Value {
    /// As an operand is written in IR, without its type.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&unsafe { take_text(shim::matforge_operand_text(self.0)) })
    }
}
