// Changes to loops. The Rust method that calls each function documents it.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopPeel.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

extern "C" bool matforge_peel_loop(BasicBlock *Header) {
  Function &F = *Header->getParent();
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  if (!Loops.isLoopHeader(Header))
    return false;
  Loop *L = Loops.getLoopFor(Header);
  if (!L->isInnermost() || !L->isSafeToClone() || getLoopConvergenceHeart(L))
    return false;
  TargetLibraryInfoImpl Known(F.getParent()->getTargetTriple());
  TargetLibraryInfo Library(Known);
  AssumptionCache Assumptions(F);
  ScalarEvolution Evolution(F, Library, Assumptions, Dominators, Loops);
  simplifyLoop(L, &Dominators, &Loops, &Evolution, &Assumptions, nullptr, /*PreserveLCSSA=*/false);
  for (Loop *Outermost : Loops)
    formLCSSARecursively(*Outermost, Dominators, &Loops, &Evolution);
  if (!canPeel(L))
    return false;
  ValueToValueMapTy Copies;
  peelLoop(L, 1, /*PeelLast=*/false, &Loops, &Evolution, Dominators, &Assumptions, /*PreserveLCSSA=*/true, Copies);
  return true;
}
