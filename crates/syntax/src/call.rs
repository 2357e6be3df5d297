//! Calls: finds the function, and matches arguments to its parameters.

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::evaluate::Evaluator;
use crate::library::{self, BuiltIn, Usage};
use crate::object::Object;
use crate::tree::{Call, ExpressionId, Span, Word};

/// The arguments of a call, in the order of the parameters.
pub struct Arguments {
    /// The place of the function's name.
    pub span: Span,
    /// Those of the parameters that have no default, then all that a `*` parameter took.
    pub required: Vec<ExpressionId>,
    optional: Vec<(&'static str, ExpressionId)>,
}

impl Arguments {
    pub fn named(&self, name: &str) -> Option<ExpressionId> {
        self.optional.iter().find(|(own, _)| *own == name).map(|&(_, expression)| expression)
    }
}

impl<'s> Evaluator<'_, '_, 's> {
    pub fn call(&mut self, call: &Call<'s>) -> Result<Object<'s>> {
        let (file, Word { text, span }) = (self.scope.file, call.name);
        let caller = file.numbers[self.scope.definition.name.text];
        if let Some(callee) = file.callee(text, caller).filter(|_| !call.is_method) {
            return self.inline(callee, call);
        }
        let is_usable = |function: &&BuiltIn| !call.is_method || function.usage != Usage::Function;
        let error = match library::find(text) {
            Some(function) if is_usable(&function) => {
                let arguments = bind_built_in(function, call)
                    .map_err(|error| error.help(format!("its form is `{}`", function.signature)))?;
                return (function.build)(self, &arguments);
            }
            Some(_) => {
                Diagnostic::new(span, format!("`{text}` is not a method")).help(format!("write `{text}(x)`"))
            }
            None => {
                let own = file.numbers.keys().copied().filter(|_| !call.is_method);
                let names = library::FUNCTIONS
                    .iter()
                    .filter(is_usable)
                    .map(|function| function.name() as &str)
                    .chain(own);
                let kind = if call.is_method { "method" } else { "function" };
                Diagnostic::new(span, format!("unknown {kind} `{text}`")).suggest(text, names)
            }
        };
        Err(error)
    }

    fn inline(&mut self, number: usize, call: &Call<'s>) -> Result<Object<'s>> {
        let file = self.scope.file;
        let definition = &file.definitions[number];
        let callee = file.functions[number].as_ref().expect("callees are built first");
        let names = definition.inputs.iter().map(|input| input.name.text).collect_vec();
        let arguments = bind(call, &names, names.len(), names.len())
            .map_err(|error| error.label(definition.name.span, "defined here"))?
            .into_iter()
            .flatten()
            .collect_vec();
        let values = self.arrays(&arguments)?;
        let results = self.scope.builder.call(callee, &values).map_err(|error| {
            let declarations = error.operands.iter().map(|operand| &definition.inputs[operand.position]);
            declarations.fold(self.explain(&error, call.name.span, &arguments), |diagnostic, declaration| {
                diagnostic.label(declaration.span, format!("`{}` takes this", definition.name.text))
            })
        })?;
        Ok(match results[..] {
            [result] => Object::Array(result),
            _ => Object::tuple(results.into_iter().map(Object::Array)),
        })
    }
}

fn bind_built_in(function: &BuiltIn, call: &Call) -> Result<Arguments> {
    let parameters = function.parameters().collect_vec();
    let star = parameters.iter().position(|parameter| parameter.starts_with('*'));
    let named = parameters.iter().filter(|parameter| !parameter.starts_with('*')).collect_vec();
    let names = named
        .iter()
        .map(|parameter| parameter.split_once('=').map_or(**parameter, |(name, _)| name))
        .collect_vec();
    let required = named.iter().filter(|parameter| !parameter.contains('=')).count();

    // As in NumPy, `x.reshape(2, 3)` and `x.transpose(1, 0)` may leave out the tuple's brackets.
    let takes_rest =
        star.is_some_and(|star| parameters[star] != "*") || call.is_method && function.usage == Usage::Spread;
    let by_position = star.unwrap_or(names.len());
    let kept = if takes_rest { by_position.min(call.positional.len()) } else { call.positional.len() };
    let (positional, rest) = call.positional.split_at(kept);
    let first = Call { positional: positional.to_vec(), keywords: call.keywords.clone(), ..*call };
    let bound = bind(&first, &names, required, by_position)?;

    let optional =
        names.iter().zip(&bound).skip(required).filter_map(|(&name, &given)| Some((name, given?))).collect();
    let required = bound[..required].iter().flatten().chain(rest).copied().collect();
    Ok(Arguments { span: call.name.span, required, optional })
}

/// The argument for each of `names`. The first `required` have one, and the first `by_position` need no name.
fn bind(
    call: &Call,
    names: &[&str],
    required: usize,
    by_position: usize,
) -> Result<Vec<Option<ExpressionId>>> {
    let Word { text: function, span } = call.name;
    if call.positional.len() > by_position {
        let [most, given] =
            [by_position, call.positional.len()].map(|count| count - usize::from(call.is_method));
        let plural = if most == 1 { "" } else { "s" };
        return Err(Diagnostic::new(
            span,
            format!("`{function}` takes {most} positional argument{plural}, not {given}"),
        ));
    }
    let mut bound = call.positional.iter().copied().map(Some).pad_using(names.len(), |_| None).collect_vec();
    for &(Word { text, span }, expression) in &call.keywords {
        let Some(place) = names.iter().position(|&name| name == text) else {
            return Err(Diagnostic::new(span, format!("`{function}` has no parameter `{text}`"))
                .suggest(text, names.iter().copied()));
        };
        if bound[place].replace(expression).is_some() {
            return Err(Diagnostic::new(span, format!("`{text}` is given twice")));
        }
    }
    match bound[..required].iter().position(Option::is_none) {
        Some(place) => {
            Err(Diagnostic::new(span, format!("`{function}` needs an argument for `{}`", names[place])))
        }
        None => Ok(bound),
    }
}
