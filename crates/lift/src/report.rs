//! Names the operands of a region for its report.

use matforge_llvm::Value;
use matforge_plan::{Compiled, ExpressionReport};

use crate::operation::Operation;
use crate::region::Call;
use crate::shapes::Matrices;

/// The report on the region that ends at `root`.
pub fn report_region(root: Value, call: &Call, compiled: &Compiled, matrices: &Matrices) -> ExpressionReport {
    let mut names: Vec<String> = vec![];
    for (number, &value) in call.inputs.iter().enumerate() {
        let own = match matrices.operation(value) {
            Some(Operation::Load(access)) if value.name().is_empty() => access.pointer.name(),
            _ if value.is_constant() && value.ty().lanes().is_none() => value.to_string(),
            _ => value.name(),
        };
        names.push(if own.is_empty() || names.contains(&own) { format!("x{number}") } else { own });
    }
    let location = root.source_line().map(|(file, line)| format!("{file}:{line}"));
    ExpressionReport::new(&call.graph, compiled, &names, location)
}
