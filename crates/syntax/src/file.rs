//! Builds the functions of a file, each after those that it calls.

use std::collections::HashMap;

use itertools::Itertools;
use matforge_ir::Function;

use crate::call::is_built_in;
use crate::diagnostic::Diagnostic;
use crate::tree::{Definition, Form, Statement, Word};
use crate::{Options, function, limits};

/// What one function can see of the others.
pub struct File<'a, 's> {
    pub options: Options,
    pub definitions: &'a [Definition<'s>],
    pub numbers: HashMap<&'s str, usize>,
    /// Those that have been built.
    pub functions: Vec<Option<Function>>,
    /// What those have used of [`limits::STEPS`].
    pub steps: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Never,
    Open,
    Closed,
}

/// The functions in source order, or the first error of each. The callers of a wrong function are skipped.
pub fn functions(definitions: &[Definition], options: Options) -> Result<Vec<Function>, Vec<Diagnostic>> {
    let mut file = File {
        options,
        definitions,
        numbers: HashMap::new(),
        functions: vec![None; definitions.len()],
        steps: 0,
    };
    for (number, Definition { name, .. }) in definitions.iter().enumerate() {
        if let Some(first) = file.numbers.insert(name.text, number) {
            let error = Diagnostic::new(name.span, format!("function `{}` is defined twice", name.text));
            return Err(vec![error.label(definitions[first].name.span, "first defined here")]);
        }
    }
    let mut errors = vec![];
    for number in file.callees_first().map_err(|error| vec![error])? {
        let is_ready = file.calls(number).iter().all(|&(callee, _)| file.functions[callee].is_some());
        if is_ready && file.steps <= limits::STEPS && errors.len() <= limits::ERRORS {
            let (function, steps) = function::build(&file, &definitions[number]);
            file.steps += steps;
            file.functions[number] = function.map_err(|error| errors.push(error)).ok();
        }
    }
    errors.sort_by_key(|error| error.span().start);
    file.functions.into_iter().collect::<Option<_>>().ok_or(errors)
}

impl<'s> File<'_, 's> {
    /// The calls that a function makes to functions of the file.
    fn calls(&self, caller: usize) -> Vec<(usize, Word<'s>)> {
        let expressions =
            Statement::all(&self.definitions[caller].statements).flat_map(Statement::expressions);
        let calls = expressions.filter_map(|expression| match &expression.form {
            Form::Call(call) if !call.is_method => Some((self.callee(call.name.text, caller)?, call.name)),
            _ => None,
        });
        calls.collect()
    }

    /// The function of the file that a name calls. Inside `fn trace`, `trace` is still the built-in one.
    pub fn callee(&self, name: &str, caller: usize) -> Option<usize> {
        self.numbers.get(name).copied().filter(|&callee| callee != caller || !is_built_in(name))
    }

    /// A depth-first walk with a stack of its own, since a chain of calls may be as long as the file.
    fn callees_first(&self) -> Result<Vec<usize>, Diagnostic> {
        let mut visits = vec![Visit::Never; self.definitions.len()];
        let mut order = vec![];
        for root in 0..self.definitions.len() {
            if visits[root] == Visit::Closed {
                continue;
            }
            let mut path = vec![(root, self.calls(root).into_iter())];
            while let Some((caller, calls)) = path.last_mut() {
                visits[*caller] = Visit::Open;
                match calls.next() {
                    None => {
                        visits[*caller] = Visit::Closed;
                        order.push(*caller);
                        path.pop();
                    }
                    Some((callee, name)) if visits[callee] == Visit::Open => {
                        let cycle =
                            path.iter().map(|&(number, _)| number).skip_while(|&number| number != callee);
                        let names =
                            cycle.take(8).map(|number| self.definitions[number].name.text).join("` calls `");
                        return Err(Diagnostic::new(
                            name.span,
                            "a function cannot call itself, even through others",
                        )
                        .label(name.span, format!("`{names}` calls `{}`", name.text)));
                    }
                    Some((callee, _)) if visits[callee] == Visit::Never => {
                        path.push((callee, self.calls(callee).into_iter()))
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(order)
    }
}
