//! Builds one function: its signature, its statements and its results.

use std::collections::HashMap;

use itertools::Itertools;
use matforge_array::{Builder, Problem, Value};
use matforge_ir::{Extent, Function, Parameter, Type};

use crate::diagnostic::{Diagnostic, Result};
use crate::evaluate::Evaluator;
use crate::explain::{headline, refusal, show};
use crate::file::File;
use crate::limits;
use crate::object::{self, Object};
use crate::tree::{Declaration, Definition, Size, Span, Statement, Word};

/// The state of the function that is being built.
pub struct Scope<'a, 's> {
    pub file: &'a File<'a, 's>,
    pub definition: &'a Definition<'s>,
    pub builder: Builder,
    pub names: HashMap<&'s str, Binding<'s>>,
    pub sizes: Vec<String>,
    /// Work that the builder does not count.
    pub steps: usize,
}

/// What a name stands for, and the declaration or the assignment that made it so.
pub struct Binding<'s> {
    pub object: Object<'s>,
    pub origin: Span,
    pub is_declared: bool,
}

/// The function or its first error, and the steps that were spent on it.
pub fn build<'s>(file: &File<'_, 's>, definition: &Definition<'s>) -> (Result<Function>, usize) {
    let builder = Builder::new(file.options.strict);
    let mut scope = Scope { file, definition, builder, names: HashMap::new(), sizes: vec![], steps: 0 };
    let function = scope.function();
    (function, scope.steps + scope.builder.work())
}

impl<'s> Scope<'_, 's> {
    fn function(&mut self) -> Result<Function> {
        let definition = self.definition;
        self.declare_sizes()?;
        let parameters = |declarations: &[Declaration]| -> Result<Vec<_>> {
            declarations.iter().map(|declaration| self.parameter(declaration)).collect()
        };
        let (inputs, results) = (parameters(&definition.inputs)?, parameters(&definition.results)?);
        for (declaration, input) in definition.inputs.iter().zip(&inputs) {
            let value =
                self.builder.input(input.ty.clone()).map_err(|error| refusal(declaration.span, &error))?;
            let value = self.structured(value, declaration)?;
            let binding =
                Binding { object: Object::Array(value), origin: declaration.span, is_declared: true };
            self.names.insert(declaration.name.text, binding);
        }
        for statement in &definition.statements {
            self.assign(statement)?;
        }
        let values = definition.results.iter().zip(&results).map(|(declaration, result)| {
            let value = self.result(declaration, &result.ty)?;
            self.structured(value, declaration)
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let graph =
            self.builder.clone().finish(&values).map_err(|error| refusal(definition.name.span, &error))?;
        self.spend(0, definition.name.span)?;
        Ok(Function {
            name: definition.name.text.into(),
            sizes: self.sizes.clone(),
            inputs,
            results,
            graph,
            mlir: None,
        })
    }

    /// Numbers the run-time sizes, and checks that no two things in the signature share a name.
    fn declare_sizes(&mut self) -> Result<()> {
        let Definition { inputs, results, .. } = self.definition;
        for size in inputs.iter().flat_map(|input| &input.sizes) {
            if let Size::Named(name) = size
                && !self.names.contains_key(name.text)
            {
                let binding = Binding {
                    object: Object::Size(Extent::Symbol(self.sizes.len())),
                    origin: name.span,
                    is_declared: true,
                };
                self.names.insert(name.text, binding);
                self.sizes.push(name.text.into());
            }
        }
        let mut taken: HashMap<_, _> =
            self.names.iter().map(|(&name, binding)| (name, binding.origin)).collect();
        for (number, Declaration { name, .. }) in inputs.iter().chain(results).enumerate() {
            if let Some(other) = taken.insert(name.text, name.span) {
                let error = Diagnostic::new(name.span, format!("`{}` is declared twice", name.text))
                    .label(other, "also declared here");
                let is_in_place =
                    number >= inputs.len() && inputs.iter().any(|input| input.name.span == other);
                return Err(if is_in_place {
                    error.help("name the result differently; a caller may pass the same array for both")
                } else {
                    error
                });
            }
        }
        Ok(())
    }

    fn parameter(&self, declaration: &Declaration) -> Result<Parameter> {
        let Word { text, span } = declaration.element;
        let element = object::element(text).ok_or_else(|| {
            Diagnostic::new(span, format!("unknown element type `{text}`"))
                .label(span, "expected bool, f16, bf16, f32, f64, i8 to i64 or u8 to u64")
                .suggest(&object::shortened(text), object::ELEMENTS.map(|(name, _)| name))
        })?;
        let extent = |size: &Size| match size {
            Size::Fixed(size) => Ok(Extent::Fixed(*size)),
            Size::Named(name) => match self.names.get(name.text) {
                Some(Binding { object: Object::Size(extent), .. }) => Ok(*extent),
                _ => Err(Diagnostic::new(name.span, format!("no input has the size `{}`", name.text))
                    .label(name.span, "a result's size must come from an input")
                    .suggest(name.text, self.sizes.iter().map(String::as_str))),
            },
        };
        let shape = declaration.sizes.iter().map(extent).collect::<Result<Vec<_>>>()?;
        matforge_array::limits::check(&shape).map_err(|error| refusal(declaration.span, &error))?;
        if let (Some(span), ..2) = (declaration.strided, shape.len()) {
            return Err(Diagnostic::new(span, "`strided` needs rank 2 or more")
                .help("a vector with gaps is a strided matrix of one column"));
        }
        let parameter = Parameter::new(declaration.name.text, Type { element, shape }, declaration.order);
        Ok(parameter.strided(declaration.strided.is_some()))
    }

    fn structured(&mut self, value: Value, declaration: &Declaration) -> Result<Value> {
        let Some(structure) = declaration.structure else { return Ok(value) };
        self.builder.assume(value, structure).map_err(|error| refusal(declaration.span, &error))
    }

    fn assign(&mut self, statement: &Statement<'s>) -> Result<()> {
        let (object, span) = Evaluator::run(self, &statement.expressions)?;
        let objects = match (&statement.targets[..], &object) {
            ([_], _) => std::slice::from_ref(&object),
            (targets, Object::Sequence(sequence)) if sequence.items.len() == targets.len() => &sequence.items,
            (targets, _) => {
                let names = targets[0].span.to(targets[targets.len() - 1].span);
                return Err(Diagnostic::new(names, format!("{} names need as many values", targets.len()))
                    .label(span, format!("this is {}", self.describe(&object))));
            }
        };
        for (target, object) in statement.targets.iter().zip(objects) {
            let binding = Binding { object: object.clone(), origin: target.span, is_declared: false };
            if let Some(Binding { object: Object::Size(_), origin, is_declared: true }) =
                self.names.insert(target.text, binding)
            {
                return Err(Diagnostic::new(
                    target.span,
                    format!("cannot assign to the size `{}`", target.text),
                )
                .label(origin, "declared here"));
            }
        }
        Ok(())
    }

    fn result(&mut self, declaration: &Declaration, declared: &Type) -> Result<Value> {
        let name = declaration.name;
        let Some(Binding { object, origin, .. }) = self.names.get(name.text) else {
            let assigned =
                self.names.iter().filter(|(_, binding)| !binding.is_declared).map(|(&name, _)| name);
            return Err(Diagnostic::new(name.span, format!("result `{}` is never assigned", name.text))
                .suggest(name.text, assigned));
        };
        let (object, origin) = (object.clone(), *origin);
        let value = self.array(&object, origin)?;
        self.builder.conform(value, declared).map_err(|error| {
            let own = self.builder.ty(value);
            let is_same_shape = own.shape == declared.shape;
            let diagnostic = match error.problem {
                Problem::Declared(_) => Diagnostic::new(
                    origin,
                    format!("result `{}`: {}", name.text, headline(&error, &self.sizes)),
                ),
                _ => return refusal(origin, &error),
            };
            let diagnostic = diagnostic
                .label(origin, format!("this is {}", show(&own, &self.sizes)))
                .label(declaration.span, format!("declared as {}", show(declared, &self.sizes)));
            if is_same_shape {
                diagnostic.help(format!("convert it with `.astype({})`", declared.element))
            } else {
                diagnostic
            }
        })
    }

    /// An object as an operand.
    pub fn array(&mut self, object: &Object<'s>, span: Span) -> Result<Value> {
        match object {
            Object::Array(value) => Ok(*value),
            Object::Size(extent) => self.builder.size(*extent).map_err(|error| refusal(span, &error)),
            Object::Sequence(sequence) => {
                self.spend(sequence.total, span)?;
                let (mut lengths, mut level) = (vec![], vec![object]);
                while level.iter().any(|item| matches!(item, Object::Sequence(_))) {
                    let length =
                        |item: &&Object| matches!(item, Object::Sequence(_)).then(|| item.items().len());
                    let Ok(Some(length)) = level.iter().map(length).all_equal_value() else {
                        return Err(refusal(span, &Problem::Ragged.into()));
                    };
                    lengths.push(length);
                    level = level.into_iter().flat_map(Object::items).collect();
                }
                let items =
                    level.into_iter().map(|item| self.array(item, span)).collect::<Result<Vec<_>>>()?;
                self.builder
                    .array(&lengths, &items)
                    .map_err(|error| Diagnostic::new(span, headline(&error, &self.sizes)))
            }
            _ => Err(self.expected("an array", object, span)),
        }
    }

    /// Counts work, so that no file takes long to compile.
    pub fn spend(&mut self, steps: usize, span: Span) -> Result<()> {
        self.steps += steps;
        if self.file.steps + self.steps + self.builder.work() > limits::STEPS {
            return Err(Diagnostic::new(
                span,
                format!("a file may take at most {} steps to compile", limits::STEPS),
            )
            .label(span, "the limit was reached here"));
        }
        Ok(())
    }

    pub fn expected(&self, what: &str, found: &Object, span: Span) -> Diagnostic {
        Diagnostic::new(span, format!("expected {what}, found {}", self.describe(found)))
    }

    pub fn describe(&self, object: &Object) -> String {
        match object {
            Object::Array(value) => value.as_integer().map_or_else(
                || show(&self.builder.ty(*value), &self.sizes),
                |integer| format!("the integer {integer}"),
            ),
            Object::Size(extent) => {
                format!("the run-time size `{}`", extent.spell(|number| self.sizes[number].clone()))
            }
            Object::Element(element) => format!("the type `{element}`"),
            Object::Text(_) => "a string".into(),
            Object::Sequence(sequence) => format!("a sequence of {}", sequence.items.len()),
            Object::Subscript(_) => "a slice".into(),
            Object::None => "`None`".into(),
        }
    }
}
