//! What was done to each function, for `explain` and for remarks.

use std::fmt;

use matforge_ir::{Classification, Function, Graph};
use matforge_rewrite::{count_transposes, use_structure};
use serde::Serialize;

use crate::Compiled;
use crate::describe::describe;

/// One function with matrix code.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FunctionReport {
    /// Its name.
    pub name: String,
    /// The instruction set that it was planned for.
    pub machine: &'static str,
    /// The transposes in the source.
    pub transposes_before: usize,
    /// Those that neither cancelled nor became part of a product.
    pub transposes_after: usize,
    /// Its products, as the source wrote them, if they were asked for.
    pub contractions: Vec<ContractionReport>,
    /// Its expressions, if they were asked for.
    pub expressions: Vec<ExpressionReport>,
}

/// A [`Classification`].
#[derive(Clone, Debug, Serialize)]
pub struct ContractionReport {
    kind: String,
    batch: Vec<usize>,
    m: Vec<usize>,
    n: Vec<usize>,
    k: Vec<usize>,
}

impl From<Classification> for ContractionReport {
    fn from(Classification { kind, batch, m, n, k }: Classification) -> Self {
        Self { kind: kind.to_string(), batch, m, n, k }
    }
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
    /// What is saved by known zeros and ones, and by symmetry.
    pub savings: Vec<String>,
    /// One line for each stage.
    pub plan: Vec<String>,
    /// The cost model's estimate for one evaluation on a CPU.
    pub estimated_cycles: Option<u64>,
    /// The transposes in `after`.
    pub transposes_after: usize,
}

impl FunctionReport {
    /// The report on a function that became one kernel for the machine of this name.
    pub fn new(function: &Function, compiled: &Compiled, machine: &'static str) -> Self {
        let names: Vec<_> = function.inputs.iter().map(|input| input.name.clone()).collect();
        let expression = ExpressionReport::new(&function.graph, compiled, &names, None);
        Self::of_expression(
            function,
            ExpressionReport { savings: use_structure(&function.graph).1, ..expression },
            machine,
        )
    }

    /// The same, given the report on its expression.
    pub fn of_expression(function: &Function, expression: ExpressionReport, machine: &'static str) -> Self {
        Self {
            name: function.name.clone(),
            machine,
            transposes_before: count_transposes(&function.graph),
            transposes_after: expression.transposes_after,
            contractions: function.graph.written.iter().cloned().map(Into::into).collect(),
            expressions: vec![expression],
        }
    }
}

impl ExpressionReport {
    /// The report on `graph`, whose inputs have these names.
    pub fn new(graph: &Graph, compiled: &Compiled, names: &[String], location: Option<String>) -> Self {
        let plan = Self::of_plan(graph, &compiled.graph, describe(&compiled.plan, names), names);
        Self { location, estimated_cycles: Some(compiled.estimate.cycles.ceil() as u64), ..plan }
    }

    /// The report on a plan for `graph`, which was rewritten to `after`, with no estimate.
    pub fn of_plan(graph: &Graph, after: &Graph, plan: Vec<String>, names: &[String]) -> Self {
        let types = graph.inputs().iter().map(|&input| &graph[input].ty);
        Self {
            location: None,
            inputs: names.iter().zip(types).map(|(name, ty)| format!("{name}: {ty}")).collect(),
            before: graph.to_text(names),
            after: after.to_text(names),
            savings: vec![],
            plan,
            estimated_cycles: None,
            transposes_after: count_transposes(after),
        }
    }

    /// One line, for a remark.
    pub fn summary(&self, machine: &str) -> String {
        format!(
            "{} with {} for {machine}, in about {} cycles",
            self.after,
            self.inputs.join(", "),
            self.estimated_cycles.unwrap_or_default()
        )
    }
}

impl fmt::Display for FunctionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, machine, transposes_before, transposes_after, contractions, expressions } = self;
        writeln!(
            f,
            "function {name}, for {machine}: {transposes_before} transposes become {transposes_after}"
        )?;
        for ContractionReport { kind, batch, m, n, k } in contractions {
            writeln!(f, "  product:  {kind}, with loops batch {batch:?}, m {m:?}, n {n:?}, k {k:?}")?;
        }
        for expression in expressions {
            writeln!(f)?;
            if let Some(location) = &expression.location {
                writeln!(f, "  at:       {location}")?;
            }
            writeln!(f, "  inputs:   {}", expression.inputs.join(", "))?;
            writeln!(f, "  before:   {}", expression.before)?;
            writeln!(f, "  after:    {}", expression.after)?;
            if !expression.savings.is_empty() {
                writeln!(f, "  saved:    {}", expression.savings.join("\n            "))?;
            }
            writeln!(f, "  plan:     {}", expression.plan.join("\n            "))?;
            if let Some(cycles) = expression.estimated_cycles {
                writeln!(f, "  estimate: {cycles} cycles")?;
            }
        }
        Ok(())
    }
}
