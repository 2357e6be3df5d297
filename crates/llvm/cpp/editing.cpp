// Changes to LLVM IR that the C API cannot make. The Rust method that calls each function documents it.

#include "llvm-c/Core.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/EscapeEnumerator.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

constexpr const char *PassName = "matforge";

// The attributes that say how code is generated, and not what one function does.
AttributeSet inheritedAttributes(Function &Parent) {
  AttrBuilder Kept(Parent.getContext());
  for (Attribute Each : Parent.getAttributes().getFnAttrs()) {
    if (Each.isStringAttribute()) {
      StringRef Name = Each.getKindAsString();
      for (StringRef Prefix : {"target-", "tune-", "denormal-", "frame-pointer", "prefer-vector-width", "probe-stack",
                               "stack-probe", "stackrealign", "branch-", "sign-return-", "guarded-", "use-soft-float"})
        if (Name.starts_with(Prefix))
          Kept.addAttribute(Each);
    } else if (is_contained({Attribute::OptimizeNone, Attribute::OptimizeForSize, Attribute::MinSize,
                             Attribute::StrictFP, Attribute::NoImplicitFloat, Attribute::NoRedZone, Attribute::UWTable,
                             Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
                             Attribute::SanitizeThread, Attribute::ShadowCallStack, Attribute::NullPointerIsValid},
                            Each.getKindAsEnum())) {
      Kept.addAttribute(Each);
    }
  }
  if (Kept.contains(Attribute::OptimizeNone))
    Kept.addAttribute(Attribute::NoInline);
  return AttributeSet::get(Parent.getContext(), Kept.addAttribute(Attribute::NoUnwind));
}

} // namespace

extern "C" {

void matforge_prepare(Function *F) {
  EliminateUnreachableBlocks(*F);
  for (BasicBlock &Block : *F)
    if (isa<CatchSwitchInst>(Block.getTerminator()))
      for (PHINode &Phi : make_early_inc_range(Block.phis()))
        if (Phi.getType()->isVectorTy())
          DemotePHIToStack(&Phi);
  for (BasicBlock &Block : make_early_inc_range(*F))
    if (Block.getTerminator()->getType()->isVectorTy())
      SplitBlockPredecessors(Block.getTerminator()->getSuccessor(0), {&Block}, ".result");
}

const void *matforge_inherited_attributes(Function *Parent) {
  AttributeSet Inherited = inheritedAttributes(*Parent);
  return AttributeList::get(Parent->getContext(), Inherited, {}, {}).getRawPointer();
}

Function *matforge_add_helper(Function *Parent, const char *Name, FunctionType *Type) {
  Function *Helper = Function::Create(Type, GlobalValue::InternalLinkage, Name, Parent->getParent());
  Helper->setAttributes(AttributeList::get(Parent->getContext(), inheritedAttributes(*Parent), {}, {}));
  Helper->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  return Helper;
}

void matforge_take_line(IRBuilder<> *Builder, Instruction *Source) {
  DISubprogram *Scope = Source->getFunction()->getSubprogram();
  DebugLoc At = Source->getDebugLoc();
  // In a function with debug information a call must have a location, if only line 0.
  Builder->SetCurrentDebugLocation(At || !Scope ? At : DebugLoc(DILocation::get(Source->getContext(), 0, 0, Scope)));
}

void matforge_inherit_line(IRBuilder<> *Helper, IRBuilder<> *Caller) {
  DILocation *At = Caller->getCurrentDebugLocation();
  if (!At)
    return;
  Function *F = Helper->GetInsertBlock()->getParent();
  DIBuilder Info(*F->getParent(), /*AllowUnresolved=*/false, At->getScope()->getSubprogram()->getUnit());
  DISubprogram *Scope =
      Info.createFunction(At->getFile(), F->getName(), "", At->getFile(), At->getLine(),
                          Info.createSubroutineType(Info.getOrCreateTypeArray({})), At->getLine(),
                          DINode::FlagArtificial, DISubprogram::SPFlagDefinition | DISubprogram::SPFlagLocalToUnit);
  F->setSubprogram(Scope);
  Info.finalizeSubprogram(Scope);
  Helper->SetCurrentDebugLocation(DILocation::get(F->getContext(), At->getLine(), At->getColumn(), Scope));
}

Value *matforge_binary(IRBuilder<> *Builder, LLVMOpcode Opcode, Value *A, Value *B) {
  Builder->setIsFPConstrained(Builder->GetInsertBlock()->getParent()->hasFnAttribute(Attribute::StrictFP));
  switch (Opcode) {
  case LLVMFAdd:
    return Builder->CreateFAdd(A, B);
  case LLVMFSub:
    return Builder->CreateFSub(A, B);
  case LLVMFMul:
    return Builder->CreateFMul(A, B);
  default:
    return unwrap(LLVMBuildBinOp(wrap(Builder), Opcode, wrap(A), wrap(B), ""));
  }
}

Value *matforge_repeat(IRBuilder<> *Builder, Instruction *Model, Value **Operands, unsigned Count, Type *Result) {
  Instruction *Copy = Model->clone();
  Copy->dropUnknownNonDebugMetadata();
  Copy->mutateType(Result);
  for (unsigned Index = 0; Index < Count; Index++)
    Copy->setOperand(Index, Operands[Index]);
  if (auto *Call = dyn_cast<IntrinsicInst>(Copy)) {
    SmallVector<Type *> Types;
    for (Value *Argument : Call->args())
      Types.push_back(Argument->getType());
    Module *M = Builder->GetInsertBlock()->getModule();
    Call->setCalledFunction(Intrinsic::getOrInsertDeclaration(M, Call->getIntrinsicID(), Result, Types));
    // Promises about the operands do not hold for spare lanes.
    Call->setAttributes(AttributeList::get(M->getContext(), Call->getAttributes().getFnAttrs(), {}, {}));
  }
  Copy->setDebugLoc({});
  return Builder->Insert(Copy);
}

Value *matforge_call_intrinsic(IRBuilder<> *Builder, unsigned Id, Type *Result, Value **Arguments, unsigned Count) {
  return Builder->CreateIntrinsic(Result, Id, ArrayRef(Arguments, Count));
}

Value *matforge_masked_load(IRBuilder<> *Builder, Type *Result, Value *Pointer, unsigned Alignment, Value *Mask) {
  return Builder->CreateMaskedLoad(Result, Pointer, Align(Alignment), Mask, Constant::getNullValue(Result));
}

void matforge_masked_store(IRBuilder<> *Builder, Value *Stored, Value *Pointer, unsigned Alignment, Value *Mask) {
  Builder->CreateMaskedStore(Stored, Pointer, Align(Alignment), Mask);
}

void matforge_move_bytes(IRBuilder<> *Builder, Value *To, Value *From, uint64_t Bytes) {
  Builder->CreateMemMove(To, Align(1), From, Align(1), Bytes);
}

void matforge_freeze_loop(Instruction *Latch) {
  LLVMContext &Context = Latch->getContext();
  Metadata *One = ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), 1));
  MDNode *Loop = MDNode::getDistinct(Context, {nullptr, MDNode::get(Context, MDString::get(Context, "llvm.loop.unroll.disable")),
                                               MDNode::get(Context, {MDString::get(Context, "llvm.loop.isvectorized"), One})});
  Loop->replaceOperandWith(0, Loop);
  Latch->setMetadata(LLVMContext::MD_loop, Loop);
}

void matforge_call_on_exit(Function *F, Function *Callee, Value *Argument) {
  // A landing pad is otherwise skipped by the exceptions that it does not catch.
  for (BasicBlock &Block : *F)
    if (LandingPadInst *Pad = Block.getLandingPadInst())
      Pad->setCleanup(true);
  EscapeEnumerator Exits(*F, "matforge.cleanup", /*HandleExceptions=*/true);
  while (IRBuilder<> *Builder = Exits.Next())
    Builder->CreateCall(Callee, Argument);
}

void matforge_join_funclets(Function *F) {
  auto Colours = colorEHFunclets(*F);
  for (BasicBlock &Block : *F) {
    auto *Pad = Colours[&Block].empty() ? nullptr : dyn_cast<FuncletPadInst>(Colours[&Block][0]->getFirstNonPHIIt());
    for (Instruction &I : make_early_inc_range(Block)) {
      auto *Call = dyn_cast<CallInst>(&I);
      if (!Pad || !Call || isa<IntrinsicInst>(Call) || Call->getOperandBundle(LLVMContext::OB_funclet))
        continue;
      OperandBundleDef Bundle("funclet", Pad);
      Call->replaceAllUsesWith(CallBase::addOperandBundle(Call, LLVMContext::OB_funclet, Bundle, Call->getIterator()));
      Call->eraseFromParent();
    }
  }
}

bool matforge_wants_remarks(Function *F) { return OptimizationRemarkEmitter::allowExtraAnalysis(*F, PassName); }

void matforge_remark(Instruction *At, const char *Text) {
  OptimizationRemarkEmitter(At->getFunction(), nullptr).emit(OptimizationRemark(PassName, "Lowered", At) << Text);
}

void matforge_reject(Function *F, Instruction *At, const char *Text) {
  F->getContext().diagnose(DiagnosticInfoUnsupported(*F, Text, At ? At->getDebugLoc() : DebugLoc()));
  // Clang carries on after an error, and must not meet the code that caused it.
  F->dropAllReferences();
  IRBuilder<>(BasicBlock::Create(F->getContext(), "", F)).CreateUnreachable();
}
}
