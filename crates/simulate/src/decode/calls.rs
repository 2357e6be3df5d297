//! Calls of intrinsics and of inline assembly.

use matforge_ir::Result;
use matforge_llvm::Value;

use super::{Architecture, Decoder, Registers};
use crate::code::{Register, Step, ZERO};

impl Decoder<'_> {
    pub fn call(&mut self, call: Value) -> Result<Registers> {
        let is_nvidia = self.architecture == Architecture::Nvidia;
        if let Some([text, constraints]) = call.inline_assembly() {
            return match text.trim() {
                // Empty assembly hides the values that are tied to its results from the optimiser.
                "" => {
                    let mut registers = self.concatenate(call.operands())?;
                    registers.truncate(self.widths(call.ty()).len());
                    Ok(registers)
                }
                text if is_nvidia => self.nvidia_assembly(text, &constraints, call),
                text => self.amd_assembly(text, &constraints, call),
            };
        }
        match call.intrinsic().ok_or_else(|| self.unsupported())? {
            name if is_nvidia && let Some(name) = name.strip_prefix("nvvm.") => self.nvidia(name, call),
            name if !is_nvidia && let Some(name) = name.strip_prefix("amdgcn.") => self.amd(name, call),
            "lifetime.start" | "lifetime.end" | "experimental.noalias.scope.decl" | "donothing" => {
                Ok(Vec::new())
            }
            "assume" => {
                let condition = self.scalar(call.operand(0))?;
                self.effect(Step::Require(condition, "an assumption is false"))
            }
            "trap" => self.effect(Step::Require(ZERO, "the kernel traps")),
            "arithmetic.fence" | "expect" => self.value(call.operand(0)),
            "masked.load" => self.masked_load(call),
            "masked.store" => self.masked_store(call),
            "memset" | "memcpy" | "memmove" => self.block_write(call),
            name if let Some(name) = name.strip_prefix("vector.reduce.") => self.reduction(name, call),
            name => self.mathematics(name, call),
        }
    }

    /// The number of the axis `x`, `y` or `z`.
    pub fn axis(&self, name: &str) -> Result<Register> {
        ["x", "y", "z"]
            .into_iter()
            .zip(0..)
            .find(|axis| axis.0 == name)
            .map(|axis| axis.1)
            .ok_or_else(|| self.unsupported())
    }
}
