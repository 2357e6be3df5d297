// Registers the pass. LLVM's pass manager has no C API.

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

extern "C" bool matforge_run(Module *M, bool IsEarly, bool IsRowMajor, bool VerifyShapes, bool AllowContract,
                             bool Print);
extern "C" bool matforge_fold_modifiers(Module *M);

namespace {

// As LLVM's matrix pass declares it.
enum class MatrixLayout { ColumnMajor, RowMajor };

// The IR does not record the layout, so the options of LLVM's own pass are the only source.
template <typename T> T option(StringRef Name) {
  cl::Option *Found = cl::getRegisteredOptions().lookup(Name);
  return Found ? static_cast<cl::opt<T> *>(Found)->getValue() : T();
}

struct MatforgePass : PassInfoMixin<MatforgePass> {
  bool IsEarly = false;

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    bool Changed = matforge_run(&M, IsEarly,
                                option<MatrixLayout>("matrix-default-layout") == MatrixLayout::RowMajor,
                                option<bool>("verify-matrix-shapes"), option<bool>("matrix-allow-contract"),
                                option<bool>("matrix-print-after-transpose-opt"));
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }

  static bool isRequired() { return true; }
};

struct ModifierPass : PassInfoMixin<ModifierPass> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    return matforge_fold_modifiers(&M) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

} // namespace

extern "C" void matforge_register(PassBuilder &Builder) {
  // The intrinsics claim to be pure, so any optimisation may move one across a change of rounding mode.
  Builder.registerPipelineStartEPCallback([](ModulePassManager &Passes, OptimizationLevel) {
    Passes.addPass(MatforgePass{{}, /*IsEarly=*/true});
  });
  // Each is the last hook before LLVM's matrix pass, which then finds nothing to do.
  Builder.registerPipelineEarlySimplificationEPCallback([](ModulePassManager &Passes, OptimizationLevel Level, auto) {
    if (Level == OptimizationLevel::O0)
      Passes.addPass(MatforgePass());
  });
  Builder.registerOptimizerEarlyEPCallback([](ModulePassManager &Passes, OptimizationLevel Level, auto) {
    if (Level != OptimizationLevel::O0)
      Passes.addPass(MatforgePass());
  });
  // By now fragments are in registers and loops are unrolled, so every sign that can be seen is in view.
  Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, OptimizationLevel Level, auto) {
    if (Level != OptimizationLevel::O0)
      Passes.addPass(ModifierPass());
  });
  Builder.registerPipelineParsingCallback([](StringRef Name, ModulePassManager &Passes, auto) {
    if (Name != "matforge")
      return false;
    Passes.addPass(MatforgePass());
    Passes.addPass(ModifierPass());
    return true;
  });
}
