//! Compiles each distinct region of a module once, and puts its code where it is needed.

use std::rc::Rc;

use itertools::Itertools;
use matforge_emit::{Host, allow_full_width, emit, llvm_type};
use matforge_ir::{External, Graph, Result};
use matforge_llvm::{Builder, Function, Opcode, Type, Value};
use matforge_loops::code::Inst;
use matforge_plan::{Compiled, Planner, Signature, Target};
use rustc_hash::FxHashMap;

use crate::region::Call;

/// Beyond this many instructions a call costs little beside the kernel, and sharing the code saves much.
const MAX_INLINE_INSTRUCTIONS: usize = 100;

/// The elementwise operations that only LLVM knows. Each is built by copying a model from the user's code.
#[derive(Default)]
pub struct Externals {
    /// By name, flags and constant operands.
    indices: FxHashMap<(String, u32, Vec<Value>), usize>,
    /// The latest model of each, which is in the current function.
    models: FxHashMap<usize, Value>,
}

/// Whether an operand is part of the operation, like a rounding mode, and not something that it works on.
fn is_setting(model: Value, operand: Value) -> bool {
    operand.ty().lanes().is_none() && model.opcode() == Some(Opcode::LLVMCall)
}

impl Externals {
    pub fn describe(&mut self, model: Value) -> External {
        let name = model.mnemonic();
        let settings = model.operands().filter(|&operand| is_setting(model, operand)).collect();
        let next = self.indices.len();
        let index = *self.indices.entry((name.clone(), model.variant(), settings)).or_insert(next);
        self.models.insert(index, model);
        let traps = ["sdiv", "udiv", "srem", "urem"].contains(&&*name)
            || name.contains("div.fix")
            || model.may_write();
        External { name, index, traps }
    }

    fn build(&self, builder: &Builder, index: usize, operands: &[Value], result: Type) -> Value {
        let (model, mut operands) = (self.models[&index], operands.iter());
        let all = model
            .operands()
            .filter_map(|own| if is_setting(model, own) { Some(own) } else { operands.next().copied() });
        builder.repeat(model, &all.collect_vec(), result)
    }
}

/// The kernels of one module.
#[derive(Default)]
pub struct Kernels {
    pub externals: Externals,
    planner: Planner,
    compiled: FxHashMap<(Graph, Signature, Target), Rc<Compiled>>,
    /// The function for a kernel, by its address and by the kind of its callers.
    outlined: FxHashMap<(*const Compiled, usize), Function>,
}

impl Kernels {
    /// Runs a kernel at the builder's position. Returns the kernel, and the vectors that it returns.
    pub fn run(
        &mut self,
        builder: &Builder,
        call: &Call,
        target: Target,
    ) -> Result<(Rc<Compiled>, Vec<Value>)> {
        let key = (call.graph.clone(), call.signature.clone(), target);
        let compiled = match self.compiled.get(&key) {
            Some(known) => known.clone(),
            None => self
                .compiled
                .entry(key)
                .or_insert(Rc::new(self.planner.compile(&call.graph, &call.signature, target)?))
                .clone(),
        };
        let (kernel, caller, arguments) = (&compiled.kernel, builder.function(), call.arguments(builder));
        let external = |builder: &Builder, index, operands: &[Value], result| {
            self.externals.build(builder, index, operands, result)
        };
        allow_full_width(caller, target.machine);
        // Loops stay out of the caller, whose blocks are then never split, and whose stack stays small.
        let is_transparent = !kernel.code.iter().any(|(inst, _)| matches!(inst, Inst::Opaque(_)));
        if kernel.is_straight() && is_transparent && compiled.estimate.instructions <= MAX_INLINE_INSTRUCTIONS
        {
            let returned = emit(builder, kernel, &arguments, Host::Embedded(&external));
            return Ok((compiled, returned));
        }
        let context = builder.context;
        let result = context
            .tuple(&kernel.returns.iter().map(|&value| llvm_type(context, kernel.ty(value))).collect_vec());
        let function =
            *self.outlined.entry((Rc::as_ptr(&compiled), caller.helper_kind())).or_insert_with(|| {
                let parameters = kernel.parameters.iter().map(|&ty| llvm_type(context, ty)).collect_vec();
                let function = caller.add_helper("matforge.kernel", result.function(&parameters));
                let inner = Builder::in_helper(function, builder);
                inner.return_tuple(&emit(&inner, kernel, &function.parameters(), Host::Embedded(&external)));
                function
            });
        let tuple = builder.call(function.0, result, &arguments);
        let returned = (0..kernel.returns.len()).map(|index| builder.field(tuple, index)).collect();
        Ok((compiled, returned))
    }
}
