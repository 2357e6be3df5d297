//! Evaluates an expression.

use matforge_array::{Builder, Object, Unary, Value};

use crate::call::is_built_in;
use crate::diagnostic::{Diagnostic, Result};
use crate::function::Scope;
use crate::limits;
use crate::sharing::Memory;
use crate::tree::{Expression, ExpressionId, Form, Infix, Span, Word};

pub struct Evaluator<'e, 'a, 's> {
    pub scope: &'e mut Scope<'a, 's>,
    pub expressions: &'e [Expression<'s>],
    /// One for each expression so far.
    pub objects: Vec<Object>,
    /// Likewise.
    pub memories: Vec<Memory>,
}

/// What a whole expression stands for.
pub struct Evaluated {
    pub object: Object,
    /// That of each item if it is written as a tuple, and otherwise its own.
    pub memories: Vec<Memory>,
    pub span: Span,
}

impl<'e, 'a, 's> Evaluator<'e, 'a, 's> {
    /// What the last of `expressions` stands for.
    pub fn run(scope: &'e mut Scope<'a, 's>, expressions: &'e [Expression<'s>]) -> Result<Evaluated> {
        let mut evaluator = Self { scope, expressions, objects: vec![], memories: vec![] };
        for expression in expressions {
            let object = evaluator.evaluate(expression)?;
            let memory = evaluator.memory_of(expression, &object);
            evaluator.scope.spend(1 + memory.len(), expression.span)?;
            evaluator.memories.push(memory);
            evaluator.objects.push(object);
        }
        let last = expressions.len() - 1;
        let items = if let Form::Tuple(items) = &expressions[last].form { &items[..] } else { &[last] };
        let memories = items.iter().map(|&item| evaluator.memories[item].clone()).collect();
        Ok(Evaluated { object: evaluator.objects.swap_remove(last), memories, span: expressions[last].span })
    }

    fn evaluate(&mut self, expression: &Expression<'s>) -> Result<Object> {
        let span = expression.span;
        let objects =
            |items: &[ExpressionId]| items.iter().map(|&item| self.objects[item].clone()).collect::<Vec<_>>();
        match &expression.form {
            Form::Literal(value) => Ok(Object::Array(*value)),
            &Form::Imaginary(part) => {
                self.apply(span, [], |builder, []| builder.complex(0.0.into(), part.into()))
            }
            &Form::Text(text) => Ok(Object::Text(text.into())),
            Form::Ellipsis => Ok(Object::Ellipsis),
            Form::Name(name) => self.scope.look_up(*name),
            Form::Tuple(items) => within_limits(Object::tuple(objects(items)), span),
            Form::List(items) => within_limits(Object::list(objects(items)), span),
            Form::Range(bounds) => {
                let [start, stop, step] = bounds.map(|bound| bound.map(|bound| self.objects[bound].clone()));
                Ok(Object::slice(start, stop, step))
            }
            &Form::Unary(sign, operand) => self.apply(span, [operand], |builder, [a]| builder.unary(sign, a)),
            &Form::Infix(operator, span, operands) => {
                self.apply(span, operands, |builder, [a, b]| match operator {
                    Infix::Matmul => builder.matmul(a, b),
                    Infix::Elementwise(operation) => builder.binary(operation, a, b),
                })
            }
            &Form::Attribute(subject, name) => self.attribute(subject, name),
            &Form::Index(subject, key) => self.index(subject, key, span),
            Form::Call(call) => self.call(call),
        }
    }

    fn attribute(&mut self, subject: ExpressionId, Word { text, span }: Word) -> Result<Object> {
        let value = self.array(subject)?;
        let ty = self.scope.builder.ty(value);
        match text {
            "T" => self.apply(span, [subject], |builder, [a]| builder.t(a)),
            "mT" => self.apply(span, [subject], |builder, [a]| builder.mt(a)),
            "real" => self.apply(span, [subject], |builder, [a]| builder.unary(Unary::Real, a)),
            "imag" => self.apply(span, [subject], |builder, [a]| builder.unary(Unary::Imaginary, a)),
            "ndim" => Ok((ty.rank() as i64).into()),
            "shape" => Ok(Object::tuple(ty.shape)),
            "dtype" => Ok(Object::Element(ty.element)),
            _ => {
                let error = Diagnostic::new(span, format!("unknown attribute `{text}`"));
                Err(match is_built_in(text) {
                    true => error.help(format!("`{text}` is a function: call it as `{text}(…)`")),
                    false => error.suggest(text, ["T", "mT", "real", "imag", "ndim", "shape", "dtype"]),
                })
            }
        }
    }

    fn index(&mut self, subject: ExpressionId, key: ExpressionId, span: Span) -> Result<Object> {
        let (span, key) = (Span { start: self.span(subject).end, ..span }, self.objects[key].clone());
        if let (Object::Sequence(sequence), Some(index)) = (&self.objects[subject], key.integer()) {
            let length = sequence.items.len() as i64;
            return match (-length..length).contains(&index) {
                true => Ok(sequence.items[index.rem_euclid(length) as usize].clone()),
                false => Err(Diagnostic::new(span, format!("index {index} is out of bounds"))
                    .label(self.span(subject), format!("a sequence of {length}"))),
            };
        }
        self.apply(span, [subject], |builder, [a]| builder.get(a, &key))
    }

    /// Builds the operation at `span` from the arrays that `operands` stand for.
    pub fn apply<const N: usize>(
        &mut self,
        span: Span,
        operands: [ExpressionId; N],
        operation: impl FnOnce(&mut Builder, [Value; N]) -> matforge_array::Result<Value>,
    ) -> Result<Object> {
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

    pub fn span(&self, expression: ExpressionId) -> Span {
        self.expressions[expression].span
    }
}

fn within_limits(list: Object, span: Span) -> Result<Object> {
    let (depth, items) = (limits::NESTING, limits::LIST_ITEMS);
    match &list {
        Object::Sequence(sequence) if sequence.depth > depth || sequence.total > items => {
            Err(Diagnostic::new(
                span,
                format!("a list may be nested {depth} deep and have {items} items at most"),
            ))
        }
        _ => Ok(list),
    }
}
