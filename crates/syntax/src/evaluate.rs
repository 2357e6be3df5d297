//! Evaluates the right side of a statement.

use std::rc::Rc;

use matforge_array::{Builder, Subscript, Value};

use crate::diagnostic::{Diagnostic, Result};
use crate::function::Scope;
use crate::library::is_built_in;
use crate::limits;
use crate::object::{self, Object, Sequence};
use crate::tree::{Expression, ExpressionId, Form, Infix, Span, Word};

pub struct Evaluator<'e, 'a, 's> {
    pub scope: &'e mut Scope<'a, 's>,
    pub expressions: &'e [Expression<'s>],
    /// One for each expression so far.
    pub objects: Vec<Object<'s>>,
}

impl<'e, 'a, 's> Evaluator<'e, 'a, 's> {
    /// What the last of `expressions` stands for, and its place.
    pub fn run(
        scope: &'e mut Scope<'a, 's>,
        expressions: &'e [Expression<'s>],
    ) -> Result<(Object<'s>, Span)> {
        let mut evaluator = Self { scope, expressions, objects: vec![] };
        for expression in expressions {
            let object = evaluator.evaluate(expression)?;
            evaluator.objects.push(object);
            evaluator.scope.spend(0, expression.span)?;
        }
        let last = expressions.len() - 1;
        Ok((evaluator.objects.swap_remove(last), expressions[last].span))
    }

    fn evaluate(&mut self, expression: &Expression<'s>) -> Result<Object<'s>> {
        let span = expression.span;
        match &expression.form {
            Form::Literal(value) => Ok(Object::Array(*value)),
            Form::Text(text) => Ok(Object::Text(text)),
            Form::Ellipsis => Ok(Object::Subscript(Subscript::Ellipsis)),
            Form::Name(name) => self.look_up(*name),
            Form::Tuple(items) | Form::List(items) => self.sequence(items, span),
            Form::Range(bounds) => {
                let [start, stop, step] =
                    bounds.map(|bound| self.given(bound).map(|bound| self.integer(bound)).transpose());
                Ok(Object::Subscript(Subscript::Range { start: start?, stop: stop?, step: step? }))
            }
            &Form::Unary(sign, operand) => self.apply(span, [operand], |builder, [a]| builder.unary(sign, a)),
            &Form::Infix(operator, span, operands) => {
                self.apply(span, operands, |builder, [a, b]| match operator {
                    Infix::Matmul => builder.matmul(a, b),
                    Infix::Elementwise(operation) => builder.binary(operation, a, b),
                })
            }
            &Form::Attribute(subject, name) => self.attribute(subject, name),
            Form::Index(subject, items) => self.index(*subject, items, span),
            Form::Call(call) => self.call(call),
        }
    }

    fn look_up(&self, Word { text, span }: Word) -> Result<Object<'s>> {
        let names = &self.scope.names;
        names.get(text).map(|binding| binding.object.clone()).or_else(|| Object::predefined(text)).ok_or_else(
            || {
                let error = Diagnostic::new(span, format!("unknown name `{text}`"));
                let mut targets =
                    self.scope.definition.statements.iter().flat_map(|statement| &statement.targets);
                if let Some(later) = targets.find(|target| target.text == text) {
                    error.label(span, "used before it is assigned").label(later.span, "first assigned here")
                } else if matches!(text, "np" | "numpy") {
                    error.help(format!("NumPy's functions are written without `{text}.`"))
                } else if is_built_in(text) || self.scope.file.numbers.contains_key(text) {
                    error.help(format!("`{text}` is a function: call it as `{text}(…)`"))
                } else if let Some(element) = object::element(&object::shortened(text)) {
                    error.help(format!("did you mean `{element}`?"))
                } else {
                    error.suggest(text, names.keys().copied().chain(["True", "False", "None"]))
                }
            },
        )
    }

    fn sequence(&self, items: &[ExpressionId], span: Span) -> Result<Object<'s>> {
        let sequence = Sequence::new(items.iter().map(|&item| self.objects[item].clone()).collect());
        if sequence.depth > limits::NESTING || sequence.total > limits::LIST_ITEMS {
            let (depth, items) = (limits::NESTING, limits::LIST_ITEMS);
            return Err(Diagnostic::new(
                span,
                format!("a list may be nested {depth} deep and have {items} items at most"),
            ));
        }
        Ok(Object::Sequence(Rc::new(sequence)))
    }

    fn attribute(&mut self, subject: ExpressionId, Word { text, span }: Word) -> Result<Object<'s>> {
        let value = self.array(subject)?;
        let ty = self.scope.builder.ty(value);
        match text {
            "T" => self.apply(span, [subject], |builder, [a]| builder.t(a)),
            "mT" => self.apply(span, [subject], |builder, [a]| builder.mt(a)),
            "shape" => Ok(Object::tuple(ty.shape.into_iter().map(Object::size))),
            "dtype" => Ok(Object::Element(ty.element)),
            _ => {
                let error = Diagnostic::new(span, format!("unknown attribute `{text}`"));
                Err(match is_built_in(text) {
                    true => error.help(format!("`{text}` is a function: call it as `{text}(…)`")),
                    false => error.suggest(text, ["T", "mT", "shape", "dtype"]),
                })
            }
        }
    }

    fn index(&mut self, subject: ExpressionId, items: &[ExpressionId], span: Span) -> Result<Object<'s>> {
        let span = Span { start: self.span(subject).end, ..span };
        if let (Object::Sequence(sequence), &[item]) = (&self.objects[subject], items)
            && let Some(index) = self.objects[item].integer()
        {
            let length = sequence.items.len() as i64;
            return match (-length..length).contains(&index) {
                true => Ok(sequence.items[index.rem_euclid(length) as usize].clone()),
                false => Err(Diagnostic::new(span, format!("index {index} is out of bounds"))
                    .label(self.span(subject), format!("a sequence of {length}"))),
            };
        }
        let subscript = |&item: &ExpressionId| match &self.objects[item] {
            Object::Subscript(subscript) => Ok(*subscript),
            Object::None => Ok(Subscript::NewAxis),
            _ => self.integer(item).map(Subscript::At),
        };
        let subscripts = items.iter().map(subscript).collect::<Result<Vec<_>>>()?;
        self.apply(span, [subject], |builder, [a]| builder.index(a, &subscripts))
    }

    /// Builds the operation at `span` from the arrays that `operands` stand for.
    pub fn apply<const N: usize>(
        &mut self,
        span: Span,
        operands: [ExpressionId; N],
        operation: impl FnOnce(&mut Builder, [Value; N]) -> matforge_array::Result<Value>,
    ) -> Result<Object<'s>> {
        let values = self.arrays(&operands)?;
        let value = operation(&mut self.scope.builder, std::array::from_fn(|position| values[position]));
        value.map(Object::Array).map_err(|error| self.explain(&error, span, &operands))
    }

    pub fn array(&mut self, expression: ExpressionId) -> Result<Value> {
        self.scope.array(&self.objects[expression], self.expressions[expression].span)
    }

    pub fn arrays(&mut self, expressions: &[ExpressionId]) -> Result<Vec<Value>> {
        expressions.iter().map(|&expression| self.array(expression)).collect()
    }

    pub fn integer(&self, expression: ExpressionId) -> Result<i64> {
        self.objects[expression].integer().ok_or_else(|| self.expected("a constant integer", expression))
    }

    /// An optional part, unless it is left out or `None`.
    pub fn given(&self, expression: Option<ExpressionId>) -> Option<ExpressionId> {
        expression.filter(|&expression| !matches!(self.objects[expression], Object::None))
    }

    pub fn expected(&self, what: &str, expression: ExpressionId) -> Diagnostic {
        self.scope.expected(what, &self.objects[expression], self.span(expression))
    }

    pub fn span(&self, expression: ExpressionId) -> Span {
        self.expressions[expression].span
    }
}
