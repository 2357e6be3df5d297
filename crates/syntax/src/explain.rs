//! Turns a refused operation into an error that shows its operands and where they came from.

use itertools::Itertools;
use matforge_array::{Error, Operand, Problem};
use matforge_ir::{Element, Extent, Type};

use crate::diagnostic::Diagnostic;
use crate::evaluate::Evaluator;
use crate::tree::{ExpressionId, Form, Span};

/// A type as it is written in a function that has these run-time sizes.
pub fn show(ty: &Type, sizes: &[String]) -> String {
    match ty.rank() {
        0 => ty.element.to_string(),
        _ => format!(
            "{}[{}]",
            ty.element,
            ty.shape.iter().map(|&extent| show_size(extent, sizes)).format(", ")
        ),
    }
}

fn show_size(extent: Extent, sizes: &[String]) -> String {
    extent.spell(|number| sizes[number].clone())
}

/// The problem, with both types if two operands disagree.
pub fn headline(error: &Error, sizes: &[String]) -> String {
    match (&error.problem, &error.operands[..]) {
        (Problem::Declared(declared), [own]) => {
            format!("expected {}, found {}", show(declared, sizes), show(&own.ty, sizes))
        }
        (Problem::Undefined(..) | Problem::Unsupported(..), _) => error.problem.to_string(),
        (problem, [a, b]) if a.position != b.position => {
            format!("{problem}: {} and {}", show(&a.ty, sizes), show(&b.ty, sizes))
        }
        (problem, _) => problem.to_string(),
    }
}

/// The problem alone, for where there are no operands to point at.
pub fn refusal(span: Span, error: &Error) -> Diagnostic {
    Diagnostic::new(span, error.problem.to_string())
}

impl Evaluator<'_, '_, '_> {
    /// `operands` holds the expression of each operand of the operation at `span`.
    pub fn explain(&self, error: &Error, span: Span, operands: &[ExpressionId]) -> Diagnostic {
        let sizes = &self.scope.sizes;
        let mut diagnostic = Diagnostic::new(span, headline(error, sizes));
        for Operand { position, ty, axis } in &error.operands {
            let Some(&expression) = operands.get(*position) else { continue };
            let size = axis.map(|axis| format!(", with {} on axis {axis}", show_size(ty.shape[axis], sizes)));
            diagnostic = diagnostic.label(self.span(expression), show(ty, sizes) + &size.unwrap_or_default());
            diagnostic = self.with_origin(diagnostic, expression);
        }
        match advice(error) {
            Some(advice) => diagnostic.help(advice),
            None => diagnostic,
        }
    }

    /// Points at the definitions of the first few names in an expression.
    pub fn with_origin(&self, mut diagnostic: Diagnostic, expression: ExpressionId) -> Diagnostic {
        let within = self.span(expression);
        let names = self.expressions[..=expression].iter().filter_map(|part| match part.form {
            Form::Name(name) if name.span.start >= within.start => {
                Some((name.text, self.scope.names.get(name.text)?))
            }
            _ => None,
        });
        for (name, binding) in names.unique_by(|&(name, _)| name).take(3) {
            let text = match binding.is_declared {
                true => format!("`{name}` is declared here"),
                false => format!("`{name}` becomes {} here", self.scope.describe(&binding.object)),
            };
            diagnostic = diagnostic.label(binding.origin, text);
        }
        diagnostic
    }
}

fn advice(error: &Error) -> Option<String> {
    let is_run_time =
        |operand: &Operand| operand.axis.is_some_and(|axis| operand.ty.shape[axis].fixed().is_none());
    Some(match (&error.problem, &error.operands[..]) {
        (Problem::MixedElements, [a, b]) => {
            let [a, b] = [a.ty.element, b.ty.element];
            let wider = if (a.is_float(), a.bytes()) > (b.is_float(), b.bytes()) || b == Element::Bool {
                a
            } else {
                b
            };
            format!("convert one of them, for example with `.astype({wider})`")
        }
        (_, operands @ [_, _]) if operands.iter().any(is_run_time) => {
            "a run-time size equals only itself, and never broadcasts".into()
        }
        (Problem::InnerSizes, [a, b]) if b.ty.rank() >= 2 && a.ty.shape.last() == b.ty.shape.last() => {
            format!(
                "the sizes would agree with `{}` on the right operand",
                if b.ty.rank() == 2 { ".T" } else { ".mT" }
            )
        }
        (Problem::Rank { operation: ".T", .. }, _) => {
            "`.mT` swaps the last two axes, and `transpose` takes any order".into()
        }
        (Problem::Rank { operation: "@", .. }, _) => "`*` multiplies by a scalar".into(),
        (Problem::Undefined("-", _), _) => "use `~` or `^`, or convert with `.astype`".into(),
        (Problem::Undefined(..) | Problem::Unsupported(..), [_, _]) => {
            "comparisons bind less tightly, so they need brackets: `(a < b) & (c < d)`".into()
        }
        _ => return None,
    })
}
