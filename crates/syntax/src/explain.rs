//! Turns a refused operation into an error that shows its operands and where they came from.

use itertools::Itertools;
use matforge_array::{Builder, Error, Operand, Problem};
use matforge_ir::Element;

use crate::diagnostic::Diagnostic;
use crate::evaluate::Evaluator;
use crate::tree::{ExpressionId, Form, Span};

/// The problem, with both types if two operands disagree.
pub fn headline(error: &Error, builder: &Builder) -> String {
    match (&error.problem, &error.operands[..]) {
        (Problem::Declared(declared), [own]) => {
            format!("expected {}, found {}", builder.spell(declared), builder.spell(&own.ty))
        }
        (
            Problem::Undefined(..)
            | Problem::Unsupported(..)
            | Problem::Cast(..)
            | Problem::NotImplemented(_),
            _,
        ) => error.problem.to_string(),
        (problem, [a, b]) if a.position != b.position => {
            format!("{problem}: {} and {}", builder.spell(&a.ty), builder.spell(&b.ty))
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
        self.explain_by(error, span, |operand| operands.get(operand.position).copied())
    }

    /// The same, where `find` gives the expression of an operand.
    pub fn explain_by(
        &self,
        error: &Error,
        span: Span,
        find: impl Fn(&Operand) -> Option<ExpressionId>,
    ) -> Diagnostic {
        let builder = &self.scope.builder;
        let mut diagnostic = Diagnostic::new(span, headline(error, builder));
        for operand @ Operand { ty, axis, .. } in &error.operands {
            let Some(expression) = find(operand) else { continue };
            let size =
                axis.map(|axis| format!(", with {} on axis {axis}", builder.spell_size(ty.shape[axis])));
            diagnostic =
                diagnostic.label(self.span(expression), builder.spell(ty) + &size.unwrap_or_default());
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
                false => format!("`{name}` becomes {} here", self.scope.builder.describe(&binding.object)),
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
        (Problem::Undefined("&" | "|" | "^", _), [_, _]) => {
            "comparisons bind less tightly, so they need brackets: `(a < b) & (c < d)`".into()
        }
        _ => return None,
    })
}
