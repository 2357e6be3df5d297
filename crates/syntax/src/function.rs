//! Builds one function: its signature, its statements and its results.

use std::collections::HashMap;

use matforge_array::{Builder, Object, Problem, Value};
use matforge_ir::{Extent, Function, Parameter, Type};

use crate::call::is_built_in;
use crate::diagnostic::{Diagnostic, Result};
use crate::evaluate::Evaluator;
use crate::explain::{headline, refusal};
use crate::file::File;
use crate::sharing::Memory;
use crate::statements::Fault;
use crate::tree::{Declaration, Definition, Size, Span, Statement, Word};
use crate::{limits, names};

/// The state of the function that is being built.
pub struct Scope<'a, 's> {
    pub file: &'a File<'a, 's>,
    pub definition: &'a Definition<'s>,
    pub builder: Builder,
    pub names: HashMap<&'s str, Binding>,
    /// How often the loops that are being written out repeat the current statement.
    pub unrolled: usize,
    /// The number of arrays that have been given memory of their own.
    arrays: usize,
    /// Work that the builder does not count.
    pub steps: usize,
}

/// What a name stands for, and the declaration or the assignment that made it so.
#[derive(Clone)]
pub struct Binding {
    pub object: Object,
    pub origin: Span,
    pub is_declared: bool,
    pub memory: Memory,
    pub fault: Option<Fault>,
}

/// The function or its first error, and the steps that were spent on it.
pub fn build<'s>(file: &File<'_, 's>, definition: &Definition<'s>) -> (Result<Function>, usize) {
    let builder = Builder::new(file.options.strict);
    let mut scope =
        Scope { file, definition, builder, names: HashMap::new(), unrolled: 1, arrays: 0, steps: 0 };
    let function = scope.function();
    (function, scope.steps + scope.builder.work())
}

impl<'s> Scope<'_, 's> {
    fn function(&mut self) -> Result<Function> {
        let definition = self.definition;
        self.declare_sizes()?;
        let mut parameters = |declarations: &[Declaration<'s>], is_input: bool| -> Result<Vec<_>> {
            declarations.iter().map(|declaration| self.parameter(declaration, is_input)).collect()
        };
        let (inputs, results) =
            (parameters(&definition.inputs, true)?, parameters(&definition.results, false)?);
        for (declaration, input) in definition.inputs.iter().zip(&inputs) {
            let value =
                self.builder.input(input.ty.clone()).map_err(|error| refusal(declaration.span, &error))?;
            let value = self.structured(value, declaration)?;
            let binding = self.declared(Object::Array(value), declaration.span);
            self.names.insert(declaration.name.text, binding);
        }
        self.run(&definition.statements)?;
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
            sizes: self.builder.size_names.clone(),
            inputs,
            results,
            graph,
            mlir: None,
        })
    }

    pub fn new_memory(&mut self) -> usize {
        self.arrays += 1;
        self.arrays
    }

    fn declared(&mut self, object: Object, origin: Span) -> Binding {
        Binding { object, origin, is_declared: true, memory: [self.new_memory()].into(), fault: None }
    }

    /// Numbers the run-time sizes, and checks that no two things in the signature share a name.
    fn declare_sizes(&mut self) -> Result<()> {
        let Definition { inputs, results, .. } = self.definition;
        for size in inputs.iter().flat_map(|input| &input.sizes) {
            if let Size::Named(name) = size
                && !self.names.contains_key(name.text)
            {
                let binding =
                    self.declared(Object::Size(Extent::Symbol(self.builder.size_names.len())), name.span);
                self.names.insert(name.text, binding);
                self.builder.size_names.push(name.text.into());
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

    fn parameter(&mut self, declaration: &Declaration<'s>, is_input: bool) -> Result<Parameter> {
        let Word { text, span } = declaration.element;
        let element = names::element(text).ok_or_else(|| {
            Diagnostic::new(span, format!("unknown element type `{text}`"))
                .label(span, "expected bool, f16, bf16, f32, f64, c64, c128, i8 to i64 or u8 to u64")
                .suggest(&names::shortened(text), names::ELEMENTS.map(|(name, _)| name))
        })?;
        let extent = |size: &Size<'s>| match size {
            Size::Formula(parts) if is_input => Err(Diagnostic::new(
                parts[parts.len() - 1].span,
                "an input's size must be an integer or a name",
            )),
            Size::Formula(parts) => {
                let size = Evaluator::run(self, parts)?;
                self.builder
                    .size_of(&size.object)
                    .ok_or_else(|| self.expected("a sum of sizes", &size.object, size.span))
            }
            Size::Fixed(size) => Ok(Extent::Fixed(*size)),
            Size::Named(name) => match self.names.get(name.text) {
                Some(Binding { object: Object::Size(extent), .. }) => Ok(*extent),
                _ => Err(Diagnostic::new(name.span, format!("no input has the size `{}`", name.text))
                    .label(name.span, "a result's size must come from an input")
                    .suggest(name.text, self.builder.size_names.iter().map(String::as_str))),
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

    pub fn look_up(&self, Word { text, span }: Word) -> Result<Object> {
        if let Some(binding) = self.names.get(text) {
            return binding
                .fault
                .as_ref()
                .map_or_else(|| Ok(binding.object.clone()), |fault| Err(fault.at(span)));
        }
        names::predefined(text).ok_or_else(|| {
            let error = Diagnostic::new(span, format!("unknown name `{text}`"));
            let mut targets = Statement::all(&self.definition.statements).flat_map(Statement::assigned);
            if let Some(later) = targets.find(|target| target.text == text) {
                error.label(span, "used before it is assigned").label(later.span, "first assigned here")
            } else if matches!(text, "np" | "numpy") {
                error.help(format!("NumPy's functions are written without `{text}.`"))
            } else if is_built_in(text) || self.file.numbers.contains_key(text) {
                error.help(format!("`{text}` is a function: call it as `{text}(…)`"))
            } else if let Some(element) = names::element(&names::shortened(text)) {
                error.help(format!("did you mean `{element}`?"))
            } else {
                error.suggest(text, self.names.keys().copied().chain(["True", "False", "None"]))
            }
        })
    }

    fn result(&mut self, declaration: &Declaration, declared: &Type) -> Result<Value> {
        let name = declaration.name;
        let Some(&Binding { origin, .. }) = self.names.get(name.text) else {
            let assigned =
                self.names.iter().filter(|(_, binding)| !binding.is_declared).map(|(&name, _)| name);
            return Err(Diagnostic::new(name.span, format!("result `{}` is never assigned", name.text))
                .suggest(name.text, assigned));
        };
        let object = self.look_up(name)?;
        let value = self.array(&object, origin)?;
        self.builder.conform(value, declared).map_err(|error| {
            let own = self.builder.ty(value);
            let is_same_shape = own.shape == declared.shape;
            let diagnostic = match error.problem {
                Problem::Declared(_) => Diagnostic::new(
                    origin,
                    format!("result `{}`: {}", name.text, headline(&error, &self.builder)),
                ),
                _ => return refusal(origin, &error),
            };
            let diagnostic = diagnostic
                .label(origin, format!("this is {}", self.builder.spell(&own)))
                .label(declaration.span, format!("declared as {}", self.builder.spell(declared)));
            if is_same_shape {
                diagnostic.help(format!("convert it with `.astype({})`", declared.element))
            } else {
                diagnostic
            }
        })
    }

    /// An object as an operand.
    pub fn array(&mut self, object: &Object, span: Span) -> Result<Value> {
        self.spend(0, span)?;
        self.builder.array_of(object).map_err(|error| Diagnostic::new(span, headline(&error, &self.builder)))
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

    pub fn expected(&self, what: &'static str, found: &Object, span: Span) -> Diagnostic {
        Diagnostic::new(span, self.builder.expected(what, found).to_string())
    }
}
