// Questions about LLVM IR that the C API cannot ask. The Rust method that calls each function documents it.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BasicAliasAnalysis.h"
#include "llvm/Analysis/ScopedNoAliasAA.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include <cstring>

using namespace llvm;

namespace {

struct Aliases {
  TargetLibraryInfoImpl LibraryFacts;
  TargetLibraryInfo Library;
  AssumptionCache Assumptions;
  DominatorTree Dominators;
  BasicAAResult Basic;
  ScopedNoAliasAAResult Scoped;
  AAResults All;

  explicit Aliases(Function &F)
      : LibraryFacts(F.getParent()->getTargetTriple()), Library(LibraryFacts, &F), Assumptions(F), Dominators(F),
        Basic(F.getDataLayout(), F, Library, Assumptions, &Dominators), All(Library) {
    All.addAAResult(Basic);
    All.addAAResult(Scoped);
  }
};

// What a plain or a strided load or store touches.
MemoryLocation locationOf(Instruction *Access) {
  auto *Call = dyn_cast<IntrinsicInst>(Access);
  if (!Call)
    return MemoryLocation::get(Access);
  unsigned First = Call->getIntrinsicID() == Intrinsic::matrix_column_major_store;
  auto *Stride = dyn_cast<ConstantInt>(Call->getArgOperand(First + 1));
  if (!Stride)
    return MemoryLocation::getAfter(Call->getArgOperand(First), Call->getAAMetadata());
  auto Number = [&](unsigned Index) { return cast<ConstantInt>(Call->getArgOperand(First + Index))->getZExtValue(); };
  Type *Element = (First ? Call->getArgOperand(0) : Call)->getType()->getScalarType();
  uint64_t Bytes = (Number(1) * (Number(4) - 1) + Number(3)) * Call->getDataLayout().getTypeAllocSize(Element);
  return MemoryLocation(Call->getArgOperand(First), LocationSize::upperBound(Bytes), Call->getAAMetadata());
}

} // namespace

extern "C" {

Aliases *matforge_aliases_new(Function *F) { return new Aliases(*F); }

void matforge_aliases_drop(Aliases *A) { delete A; }

bool matforge_may_write(Instruction *I) { return I->mayWriteToMemory(); }

bool matforge_may_clobber(Aliases *A, Instruction *Writer, Instruction *Access) {
  return isModSet(A->All.getModRefInfo(Writer, locationOf(Access)));
}

bool matforge_may_overlap(Aliases *A, Instruction *First, Instruction *Second) {
  return !A->All.isNoAlias(locationOf(First), locationOf(Second));
}

bool matforge_is_lanewise(Instruction *I) {
  if (auto *Call = dyn_cast<IntrinsicInst>(I))
    return isTriviallyVectorizable(Call->getIntrinsicID()) || isa<ConstrainedFPIntrinsic>(Call);
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, FreezeInst>(I);
}

unsigned matforge_variant(Instruction *I) {
  auto *Compare = dyn_cast<CmpInst>(I);
  return I->getRawSubclassOptionalData() | (Compare ? Compare->getPredicate() << 8 : 0);
}

const char *matforge_intrinsic_name(IntrinsicInst *Call, size_t *Length) {
  StringRef Name = Intrinsic::getBaseName(Call->getIntrinsicID());
  *Length = Name.size();
  return Name.data();
}

Value *matforge_splat_value(Value *V) { return getSplatValue(V); }

bool matforge_calls_setjmp(Function *F) { return F->callsFunctionThatReturnsTwice(); }

unsigned matforge_pointer_alignment(CallBase *Call, unsigned Argument, Type *Element) {
  return Call->getParamAlign(Argument).value_or(Call->getDataLayout().getABITypeAlign(Element)).value();
}

Instruction *matforge_first_insertion_point(BasicBlock *Block) {
  return Block->getFirstInsertionPt() == Block->end() ? Block->getTerminator() : &*Block->getFirstInsertionPt();
}

bool matforge_has_funclets(Function *F) {
  return F->hasPersonalityFn() && isScopedEHPersonality(classifyEHPersonality(F->getPersonalityFn()));
}

char *matforge_operand_text(Value *V) {
  std::string Text;
  raw_string_ostream Stream(Text);
  V->printAsOperand(Stream, /*PrintType=*/false);
  return strdup(Text.c_str());
}

MCSubtargetInfo *matforge_cpu_new(const char *TripleName, const char *Name, const char *Features) {
  Triple Parsed(TripleName);
  std::string Error;
  const Target *Found = TargetRegistry::lookupTarget(Parsed, Error);
  if (!Found)
    return nullptr;
  // Asking about an unknown CPU would print a warning.
  std::unique_ptr<MCSubtargetInfo> Generic(Found->createMCSubtargetInfo(Parsed, "", ""));
  bool IsKnown = !*Name || Generic->isCPUStringValid(Name);
  return IsKnown ? Found->createMCSubtargetInfo(Parsed, Name, Features) : nullptr;
}

void matforge_cpu_drop(MCSubtargetInfo *Cpu) { delete Cpu; }

bool matforge_cpu_has(MCSubtargetInfo *Cpu, const char *Feature) {
  for (const SubtargetFeatureKV &Known : Cpu->getAllProcessorFeatures())
    if (StringRef(Known.Key) == Feature)
      return Cpu->hasFeature(Known.Value);
  return false;
}
}
