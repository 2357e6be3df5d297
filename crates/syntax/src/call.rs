//! Calls: finds the function, and points its errors at the arguments.

use itertools::Itertools;
use matforge_array::library::{self, BuiltIn, Parameters, Place, Trail, Usage};
use matforge_array::{Object, Problem};

use crate::diagnostic::{Diagnostic, Result};
use crate::evaluate::Evaluator;
use crate::tree::{Call, ExpressionId, Form, Word};

pub fn is_built_in(name: &str) -> bool {
    library::find(name).is_some()
}

impl Call<'_> {
    /// The positional arguments, then the named ones.
    pub fn arguments(&self) -> Vec<ExpressionId> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, argument)| argument)).copied().collect()
    }

    fn names(&self) -> Vec<&str> {
        self.keywords.iter().map(|(name, _)| name.text).collect()
    }

    /// The error for arguments that do not suit the `parameters`, if that is the problem.
    fn mismatch<'p>(
        &self,
        problem: &Problem,
        parameters: impl Iterator<Item = &'p str>,
    ) -> Option<Diagnostic> {
        let at = |name: &str| {
            let keyword = self.keywords.iter().rfind(|(keyword, _)| keyword.text == name);
            Diagnostic::new(keyword.map_or(self.name.span, |(keyword, _)| keyword.span), problem.to_string())
        };
        match problem {
            Problem::NoSuchParameter { name, .. } => Some(at(name).suggest(name, parameters)),
            Problem::GivenTwice(name) => Some(at(name)),
            Problem::TooManyArguments { .. } | Problem::MissingArgument { .. } => Some(at("")),
            _ => None,
        }
    }
}

impl<'s> Evaluator<'_, '_, 's> {
    pub fn call(&mut self, call: &Call<'s>) -> Result<Object> {
        let (file, Word { text, span }) = (self.scope.file, call.name);
        let caller = file.numbers[self.scope.definition.name.text];
        if let Some(callee) = file.callee(text, caller).filter(|_| !call.is_method) {
            return self.inline(callee, call);
        }
        let is_usable = |function: &&BuiltIn| !call.is_method || function.usage != Usage::Function;
        Err(match library::find(text) {
            Some(function) if is_usable(&function) => return self.built_in(function, call),
            Some(_) => {
                Diagnostic::new(span, format!("`{text}` is not a method")).help(format!("write `{text}(x)`"))
            }
            None => {
                let own = file.numbers.keys().copied().filter(|_| !call.is_method);
                let names = library::functions()
                    .iter()
                    .filter(is_usable)
                    .map(|function| function.short_name() as &str);
                let kind = if call.is_method { "method" } else { "function" };
                Diagnostic::new(span, format!("unknown {kind} `{text}`")).suggest(text, names.chain(own))
            }
        })
    }

    fn built_in(&mut self, function: &BuiltIn, call: &Call<'s>) -> Result<Object> {
        let (arguments, mut trail) = (call.arguments(), Trail::default());
        let objects = arguments.iter().map(|&argument| self.objects[argument].clone()).collect_vec();
        function.call(&mut self.scope.builder, &objects, &call.names(), call.is_method, &mut trail).map_err(
            |error| {
                if let Some(mismatch) =
                    call.mismatch(&error.problem, function.named_parameters().map(|(name, _)| name))
                {
                    return mismatch.help(format!("its form is `{}`", function.signature()));
                }
                let at = |place: &Place| self.expression_at(&arguments, place);
                let span = trail.fault.as_ref().and_then(at).map_or(call.name.span, |fault| self.span(fault));
                let diagnostic = self.explain_by(&error, span, |operand| trail.place(operand).and_then(at));
                match (function.name, &error.problem) {
                    ("max" | "min", Problem::Expected { what: "an axis", .. }) => {
                        diagnostic.help("`maximum` and `minimum` compare two arrays")
                    }
                    _ => diagnostic,
                }
            },
        )
    }

    /// Where an argument or an item of it is written. All that a name stands for is at the name.
    fn expression_at(&self, arguments: &[ExpressionId], place: &Place) -> Option<ExpressionId> {
        let (&argument, items) = place.split_first()?;
        Some(items.iter().fold(arguments[argument], |list, &item| match &self.expressions[list].form {
            Form::List(items) | Form::Tuple(items) => items[item],
            _ => list,
        }))
    }

    fn inline(&mut self, number: usize, call: &Call<'s>) -> Result<Object> {
        let file = self.scope.file;
        let definition = &file.definitions[number];
        let callee = file.functions[number].as_ref().expect("callees are built first");
        let names = definition.inputs.iter().map(|input| input.name.text).collect_vec();
        let (function, count) = (call.name.text, names.len());
        let parameters = Parameters {
            function,
            names: &names,
            required: count,
            by_position: count,
            takes_rest: false,
            is_method: false,
        };
        let bound = parameters.bind(call.positional.len(), &call.names()).map_err(|problem| {
            let mismatch =
                call.mismatch(&problem, names.iter().copied()).expect("only arguments can be wrong");
            mismatch.label(definition.name.span, "defined here")
        })?;
        let given = call.arguments();
        let arguments = bound.into_iter().flatten().map(|number| given[number]).collect_vec();
        let values = self.arrays(&arguments)?;
        let results = self.scope.builder.call(callee, &values).map_err(|error| {
            let declarations = error.operands.iter().map(|operand| &definition.inputs[operand.position]);
            declarations.fold(self.explain(&error, call.name.span, &arguments), |diagnostic, declaration| {
                diagnostic.label(declaration.span, format!("`{}` takes this", definition.name.text))
            })
        })?;
        Ok(if let [result] = results[..] { result.into() } else { Object::tuple(results) })
    }
}
