//! Builds instructions.

use std::ffi::c_char;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp};

use inkwell::llvm_sys::prelude::LLVMBuilderRef;
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMInlineAsmDialect};

use crate::{Block, Context, FloatPredicate, Function, Opcode, Predicate, Type, Value, shim};

const UNNAMED: *const c_char = c"".as_ptr();

/// Inserts instructions at one place.
pub struct Builder {
    pub(crate) raw: LLVMBuilderRef,
    /// The context of what it builds.
    pub context: Context,
}

impl Drop for Builder {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

impl Builder {
    /// A builder at the end of a block.
    pub fn at_end(block: Block) -> Self {
        let context = block.function().module().context();
        let builder = Self { raw: unsafe { LLVMCreateBuilderInContext(context.0) }, context };
        builder.move_to(block);
        builder
    }

    /// A builder just before an instruction. What it builds has the source line of `source`.
    pub fn before(instruction: Value, source: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        unsafe {
            LLVMPositionBuilderBefore(builder.raw, instruction.0);
            shim::matforge_take_line(builder.raw, source.0);
        }
        builder
    }

    /// A builder in a new helper function, whose code has the source line that `caller` is at.
    pub fn in_helper(helper: Function, caller: &Self) -> Self {
        let builder = Self::at_end(helper.add_block());
        unsafe { shim::matforge_inherit_line(builder.raw, caller.raw) };
        builder
    }

    /// Goes to the end of a block.
    pub fn move_to(&self, block: Block) {
        unsafe { LLVMPositionBuilderAtEnd(self.raw, block.0) }
    }

    /// The block that it is in.
    pub fn block(&self) -> Block {
        Block(unsafe { LLVMGetInsertBlock(self.raw) })
    }

    /// A 64-bit constant.
    pub fn index(&self, value: i64) -> Value {
        self.context.int(64).constant(value)
    }

    /// A binary operator. In a `strictfp` function, float arithmetic is constrained.
    pub fn binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        Value(unsafe { shim::matforge_binary(self.raw, opcode, a.0, b.0) })
    }

    /// `fneg`
    pub fn negate_float(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFNeg(self.raw, value.0, UNNAMED) })
    }

    /// A cast, or nothing if the types are equal.
    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED) })
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&self, value: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, to.0, 0, UNNAMED) })
    }

    /// `icmp`
    pub fn compare(&self, predicate: Predicate, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildICmp(self.raw, predicate, a.0, b.0, UNNAMED) })
    }

    /// `fcmp`
    pub fn compare_floats(&self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildFCmp(self.raw, predicate, a.0, b.0, UNNAMED) })
    }

    /// `select`
    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED) })
    }

    /// `freeze`
    pub fn freeze(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFreeze(self.raw, value.0, UNNAMED) })
    }

    /// The operation of `model`, with its flags, on operands of another length.
    pub fn repeat(&self, model: Value, operands: &[Value], result: Type) -> Value {
        Value(unsafe {
            shim::matforge_repeat(
                self.raw,
                model.0,
                operands.as_ptr().cast(),
                operands.len() as u32,
                result.0,
            )
        })
    }

    /// One lane of a vector.
    pub fn extract(&self, vector: Value, lane: usize) -> Value {
        self.extract_at(vector, self.index(lane as i64))
    }

    /// The same, for a lane that may be known only at run time.
    pub fn extract_at(&self, vector: Value, lane: Value) -> Value {
        Value(unsafe { LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED) })
    }

    /// A vector with one lane replaced.
    pub fn insert(&self, vector: Value, scalar: Value, lane: usize) -> Value {
        self.insert_at(vector, scalar, self.index(lane as i64))
    }

    /// The same, for a lane that may be known only at run time.
    pub fn insert_at(&self, vector: Value, scalar: Value, lane: Value) -> Value {
        Value(unsafe { LLVMBuildInsertElement(self.raw, vector.0, scalar.0, lane.0, UNNAMED) })
    }

    /// `shufflevector`. A lane that is `None` is poison.
    pub fn shuffle(&self, a: Value, b: Value, mask: impl IntoIterator<Item = Option<usize>>) -> Value {
        let int = self.context.int(32);
        let mask: Vec<_> = mask
            .into_iter()
            .map(|lane| lane.map_or(int.poison(), |lane| int.constant(lane as i64)))
            .collect();
        Value(unsafe { LLVMBuildShuffleVector(self.raw, a.0, b.0, Value::vector(&mask).0, UNNAMED) })
    }

    /// One field of a structure.
    pub fn field(&self, structure: Value, index: usize) -> Value {
        Value(unsafe { LLVMBuildExtractValue(self.raw, structure.0, index as u32, UNNAMED) })
    }

    /// A pointer moved by a number of bytes.
    pub fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        if bytes.as_constant() == Some(0) {
            return pointer;
        }
        Value(unsafe { LLVMBuildGEP2(self.raw, self.context.int(8).0, pointer.0, &mut bytes.0, 1, UNNAMED) })
    }

    fn aligned(instruction: Value, alignment: usize) -> Value {
        unsafe { LLVMSetAlignment(instruction.0, alignment as u32) };
        instruction
    }

    /// Stack memory, as a pointer in address space 0.
    pub fn alloca(&self, bytes: usize, alignment: usize) -> Value {
        let slot = Value(unsafe { LLVMBuildAlloca(self.raw, self.context.int(8).array(bytes).0, UNNAMED) });
        self.cast(Opcode::LLVMAddrSpaceCast, Self::aligned(slot, alignment), self.context.pointer(0))
    }

    /// `load`
    pub fn load(&self, ty: Type, pointer: Value, alignment: usize) -> Value {
        Self::aligned(Value(unsafe { LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED) }), alignment)
    }

    /// `store`
    pub fn store(&self, value: Value, pointer: Value, alignment: usize) -> Value {
        Self::aligned(Value(unsafe { LLVMBuildStore(self.raw, value.0, pointer.0) }), alignment)
    }

    fn leading_lanes(&self, ty: Type, count: Value) -> Value {
        let (lanes, number) =
            (ty.lanes().unwrap_or(1), self.context.int(if ty.lanes() > Some(16) { 8 } else { 32 }));
        let numbers = Value::vector(&(0..lanes as i64).map(|lane| number.constant(lane)).collect::<Vec<_>>());
        let count = self.insert(numbers.ty().poison(), self.resize(count, number), 0);
        self.compare(Predicate::LLVMIntULT, numbers, self.shuffle(count, count, vec![Some(0); lanes]))
    }

    /// Loads the first `count` lanes of a vector. The others are zero.
    pub fn load_leading(&self, ty: Type, pointer: Value, alignment: usize, count: Value) -> Value {
        Value(unsafe {
            shim::matforge_masked_load(
                self.raw,
                ty.0,
                pointer.0,
                alignment as u32,
                self.leading_lanes(ty, count).0,
            )
        })
    }

    /// Stores the first `count` lanes of a vector.
    pub fn store_leading(&self, value: Value, pointer: Value, alignment: usize, count: Value) {
        let mask = self.leading_lanes(value.ty(), count);
        unsafe { shim::matforge_masked_store(self.raw, value.0, pointer.0, alignment as u32, mask.0) }
    }

    /// Replaces the unsigned integer at `pointer` with `value` if that is less, in one step that threads cannot part.
    pub fn lower_atomically(&self, pointer: Value, value: Value) {
        let (op, ordering) =
            (LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpUMin, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic);
        unsafe { LLVMBuildAtomicRMW(self.raw, op, pointer.0, value.0, ordering, 0) };
    }

    /// `memmove`
    pub fn move_bytes(&self, to: Value, from: Value, bytes: usize) {
        unsafe { shim::matforge_move_bytes(self.raw, to.0, from.0, bytes as u64) }
    }

    /// Calls the intrinsic of this name, given with `llvm.` and without types.
    pub fn intrinsic(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            Value(shim::matforge_call_intrinsic(
                self.raw,
                id,
                result.0,
                arguments.as_ptr().cast(),
                arguments.len() as u32,
            ))
        }
    }

    /// Calls something that never throws.
    pub fn call(&self, callee: Value, result: Type, arguments: &[Value]) -> Value {
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let call = unsafe {
            LLVMBuildCall2(
                self.raw,
                ty.0,
                callee.0,
                arguments.as_ptr() as *mut _,
                arguments.len() as u32,
                UNNAMED,
            )
        };
        self.add_attribute(Value(call), "nounwind");
        if self.block().function().has_attribute("strictfp") {
            self.add_attribute(Value(call), "strictfp");
        }
        Value(call)
    }

    /// An attribute of a call, with the value 0.
    pub(crate) fn add_attribute(&self, call: Value, name: &str) {
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            LLVMAddCallSiteAttribute(
                call.0,
                LLVMAttributeFunctionIndex,
                LLVMCreateEnumAttribute(self.context.0, kind, 0),
            );
        }
    }

    /// The same pointer, through empty assembly that no optimiser sees through. If it is `is_pinned`, no IR pass
    /// moves or merges it either, but instruction selection takes longer.
    pub fn opaque(&self, pointer: Value, is_pinned: bool) -> Value {
        let (ty, constraints) = (pointer.ty().function(&[pointer.ty()]), "=r,0");
        let dialect = LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
        let assembly = unsafe {
            LLVMGetInlineAsm(
                ty.0,
                UNNAMED,
                0,
                constraints.as_ptr().cast(),
                constraints.len(),
                is_pinned.into(),
                0,
                dialect,
                0,
            )
        };
        self.call(Value(assembly), pointer.ty(), &[pointer])
    }

    /// A phi with no edges yet.
    pub fn phi(&self, ty: Type) -> Value {
        Value(unsafe { LLVMBuildPhi(self.raw, ty.0, UNNAMED) })
    }

    /// An unconditional branch.
    pub fn jump(&self, to: Block) {
        unsafe { LLVMBuildBr(self.raw, to.0) };
    }

    /// A conditional branch.
    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(unsafe { LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0) })
    }

    /// The conditional branch that closes a loop which LLVM must neither unroll nor vectorise.
    pub fn close_loop(&self, repeats: Value, header: Block, exit: Block) {
        unsafe { shim::matforge_freeze_loop(self.branch(repeats, header, exit).0) }
    }

    /// Stops the program.
    pub fn trap(&self) {
        self.intrinsic("llvm.trap", self.context.tuple(&[]), &[]);
        unsafe { LLVMBuildUnreachable(self.raw) };
    }

    /// Returns one value.
    pub fn return_value(&self, value: Value) {
        unsafe { LLVMBuildRet(self.raw, value.0) };
    }

    /// Returns values, as [`Context::tuple`] describes.
    pub fn return_tuple(&self, values: &[Value]) {
        match values.len() {
            0 => unsafe { LLVMBuildRetVoid(self.raw) },
            count => unsafe { LLVMBuildAggregateRet(self.raw, values.as_ptr() as *mut _, count as u32) },
        };
    }

    /// The function that it is in.
    pub fn function(&self) -> Function {
        self.block().function()
    }
}
