//! What was done to each function, for `explain` and for remarks.

use std::fmt;

use matforge_llvm::Value;
use matforge_plan::{Compiled, describe};
use matforge_rewrite::count_transposes;
use serde::Serialize;

use crate::operation::Operation;
use crate::region::Call;
use crate::shapes::Matrices;

/// One function with matrix code.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FunctionReport {
    /// Its name in the IR.
    pub name: String,
    /// The instruction set that it was planned for.
    pub machine: &'static str,
    /// The transposes in the source.
    pub transposes_before: usize,
    /// Those that neither cancelled nor became part of a product.
    pub transposes_after: usize,
    /// Its expressions, if they were asked for.
    pub expressions: Vec<ExpressionReport>,
}

/// One expression: all that one kernel computes.
#[derive(Clone, Debug, Serialize)]
pub struct ExpressionReport {
    /// `file:line`, if the IR records it.
    pub location: Option<String>,
    /// The name and the type of each operand.
    pub inputs: Vec<String>,
    /// The expression in NumPy's notation.
    pub before: String,
    /// The same after rewriting.
    pub after: String,
    /// One line for each stage.
    pub plan: Vec<String>,
    /// The cost model's estimate for one evaluation.
    pub estimated_cycles: u64,
    /// The transposes in `after`.
    pub transposes_after: usize,
}

impl ExpressionReport {
    pub(crate) fn new(root: Value, call: &Call, compiled: &Compiled, matrices: &Matrices) -> Self {
        let mut names: Vec<String> = vec![];
        for (number, &value) in call.inputs.iter().enumerate() {
            let own = match matrices.operation(value) {
                Some(Operation::Load(access)) if value.name().is_empty() => access.pointer.name(),
                _ if value.is_constant() && value.ty().lanes().is_none() => value.to_string(),
                _ => value.name(),
            };
            names.push(if own.is_empty() || names.contains(&own) { format!("x{number}") } else { own });
        }
        let types = call.graph.inputs().iter().map(|&input| &call.graph[input].ty);
        Self {
            location: root.source_line().map(|(file, line)| format!("{file}:{line}")),
            inputs: names.iter().zip(types).map(|(name, ty)| format!("{name}: {ty}")).collect(),
            before: call.graph.to_text(&names),
            after: compiled.graph.to_text(&names),
            plan: describe(&compiled.plan, &names),
            estimated_cycles: compiled.estimate.cycles.ceil() as u64,
            transposes_after: count_transposes(&compiled.graph),
        }
    }

    /// One line, for a remark.
    pub(crate) fn summary(&self, machine: &str) -> String {
        format!(
            "{} with {} for {machine}, in about {} cycles",
            self.after,
            self.inputs.join(", "),
            self.estimated_cycles
        )
    }
}

impl fmt::Display for FunctionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, machine, transposes_before, transposes_after, expressions } = self;
        writeln!(
            f,
            "function {name}, for {machine}: {transposes_before} transposes become {transposes_after}"
        )?;
        for expression in expressions {
            writeln!(f)?;
            if let Some(location) = &expression.location {
                writeln!(f, "  at:       {location}")?;
            }
            writeln!(f, "  inputs:   {}", expression.inputs.join(", "))?;
            writeln!(f, "  before:   {}", expression.before)?;
            writeln!(f, "  after:    {}", expression.after)?;
            writeln!(f, "  plan:     {}", expression.plan.join("\n            "))?;
            writeln!(f, "  estimate: {} cycles", expression.estimated_cycles)?;
        }
        Ok(())
    }
}
