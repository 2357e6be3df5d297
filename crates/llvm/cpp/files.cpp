// Parses IR without ever ending the process. LLVM's own readers abort on invalid IR that has debug information.

#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include <cstring>

using namespace llvm;

extern "C" Module *matforge_parse(LLVMContext *Context, const char *Bytes, size_t Length, const char *Name, char **Error) {
  static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("disable-auto-upgrade-debug-info"))->setValue(true);
  std::string Message;
  raw_string_ostream Stream(Message);
  SMDiagnostic Diagnostic;
  auto Buffer = MemoryBuffer::getMemBufferCopy(StringRef(Bytes, Length), Name);
  std::unique_ptr<Module> Parsed = parseIR(*Buffer, Diagnostic, *Context);
  if (!Parsed)
    Diagnostic.print(nullptr, Stream, /*ShowColors=*/false, /*ShowKindLabel=*/false);
  else if (!verifyModule(*Parsed, &(Stream << Name << ": invalid IR: ")))
    return Parsed.release();
  *Error = strdup(Message.c_str());
  return nullptr;
}
