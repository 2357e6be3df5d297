//! NumPy's functions by name, for the front ends that have no method for each.

mod call;
mod creation;
mod definitions;
mod functions;
mod linalg;
mod products;
mod reductions;
mod shapes;

use std::sync::LazyLock;

use itertools::Itertools;

pub use call::{Call, Place, Trail};

use crate::{Binary, Builder, Object, Problem, Result, Unary};

/// A function that can be called by name.
#[derive(Clone, Copy)]
pub struct BuiltIn {
    /// NumPy's name, without the `numpy.`.
    pub name: &'static str,
    /// As in Python: `=` gives a default, and those after a `*` must be named.
    pub parameters: &'static str,
    /// How it may be called.
    pub usage: Usage,
    build: Build,
}

type Build = fn(&mut Call) -> Result<Object>;

/// How a built-in function may be called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// Only as a function.
    Function,
    /// Also as a method of its first argument.
    Either,
    /// Either way, and the method takes the items of its tuple as arguments too.
    Spread,
}

fn entry(signature: &'static str, usage: Usage, build: Build) -> BuiltIn {
    let (name, parameters) =
        signature.trim_end_matches(')').split_once('(').expect("a signature has brackets");
    BuiltIn { name, parameters, usage, build }
}

/// Every function.
pub fn functions() -> &'static [BuiltIn] {
    static ALL: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
        let unary = Unary::NAMES.iter().map(|&(name, operation)| {
            let usage = if operation == Unary::Conjugate { Usage::Either } else { Usage::Function };
            BuiltIn { name, parameters: "x, *, dtype=None", usage, build: definitions::ufunc }
        });
        let binary = Binary::NAMES.iter().map(|&(name, _)| BuiltIn {
            name,
            parameters: "x1, x2, *, dtype=None",
            usage: Usage::Function,
            build: definitions::ufunc,
        });
        unary.chain(binary).chain(functions::all()).chain(linalg::all()).collect()
    });
    &ALL
}

/// The function of a name. Those of `linalg` are also found without it.
pub fn find(name: &str) -> Option<&'static BuiltIn> {
    let named = |name_of: fn(&BuiltIn) -> &str| functions().iter().find(|function| name_of(function) == name);
    named(|function| function.name).or_else(|| named(BuiltIn::short_name))
}

impl BuiltIn {
    /// Its name without a module.
    pub fn short_name(&self) -> &'static str {
        self.name.trim_start_matches("linalg.")
    }

    /// Such as `stack(arrays, axis=0)`.
    pub fn signature(&self) -> String {
        format!("{}({})", self.short_name(), self.parameters)
    }

    /// The names of its parameters, with their defaults, other than any with a `*`.
    pub fn named_parameters(&self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let named = self.parameters.split(", ").filter(|parameter| !parameter.starts_with('*'));
        named.map(|parameter| {
            parameter.split_once('=').map_or((parameter, None), |(name, default)| (name, Some(default)))
        })
    }

    /// Builds a call. The last arguments have the names `keywords`. A method's first argument is its subject.
    /// `trail` learns which arguments an error is about.
    pub fn call(
        &self,
        builder: &mut Builder,
        arguments: &[Object],
        keywords: &[&str],
        is_method: bool,
        trail: &mut Trail,
    ) -> Result<Object> {
        let parameters = self.parameters.split(", ").collect_vec();
        let star = parameters.iter().position(|parameter| parameter.starts_with('*'));
        let names = self.named_parameters().map(|(name, _)| name).collect_vec();
        let required = self.named_parameters().filter(|(_, default)| default.is_none()).count();
        // As in NumPy, `x.reshape(2, 3)` and `x.transpose(1, 0)` may leave out the tuple's brackets.
        let takes_rest =
            star.is_some_and(|star| parameters[star] != "*") || is_method && self.usage == Usage::Spread;
        let (positional, by_position) = (arguments.len() - keywords.len(), star.unwrap_or(names.len()));
        let parameters = Parameters {
            function: self.short_name(),
            names: &names,
            required,
            by_position,
            takes_rest,
            is_method,
        };
        let bound = parameters.bind(positional, keywords)?;
        let rest = by_position.min(positional)..positional;
        let result = (self.build)(&mut Call { builder, function: self, arguments, bound, rest, trail })?;
        if builder.is_numpy { builder.harden_all(result) } else { Ok(result) }
    }
}

/// What a function takes.
pub struct Parameters<'a> {
    /// Its name.
    pub function: &'a str,
    /// The name of each parameter.
    pub names: &'a [&'a str],
    /// So many of the first need an argument.
    pub required: usize,
    /// So many of the first need no name.
    pub by_position: usize,
    /// Any further positional arguments are allowed.
    pub takes_rest: bool,
    /// The first argument is not counted in messages.
    pub is_method: bool,
}

impl Parameters<'_> {
    /// The number of the argument for each parameter, where those with `keywords` follow the positional ones.
    pub fn bind(
        &self,
        positional: usize,
        keywords: &[&str],
    ) -> std::result::Result<Vec<Option<usize>>, Problem> {
        let function = self.function.to_owned();
        if positional > self.by_position && !self.takes_rest {
            let [most, given] =
                [self.by_position, positional].map(|count| count - usize::from(self.is_method));
            return Err(Problem::TooManyArguments { function, most, given });
        }
        let mut bound = (0..positional.min(self.by_position))
            .map(Some)
            .pad_using(self.names.len(), |_| None)
            .collect_vec();
        for (number, &name) in (positional..).zip(keywords) {
            let Some(place) = self.names.iter().position(|&own| own == name) else {
                return Err(Problem::NoSuchParameter { function, name: name.into() });
            };
            if bound[place].replace(number).is_some() {
                return Err(Problem::GivenTwice(name.into()));
            }
        }
        match bound[..self.required].iter().position(Option::is_none) {
            Some(place) => Err(Problem::MissingArgument { function, name: self.names[place].into() }),
            None => Ok(bound),
        }
    }
}

impl Builder {
    /// `numpy.NAME(*positional, **keywords)`.
    pub fn invoke(
        &mut self,
        name: &str,
        positional: &[Object],
        keywords: &[(&str, Object)],
    ) -> Result<Object> {
        let function = find(name).ok_or_else(|| Problem::UnknownFunction(name.into()))?;
        let (names, objects): (Vec<_>, Vec<_>) = keywords.iter().cloned().unzip();
        function.call(self, &[positional, &objects].concat(), &names, false, &mut Trail::default())
    }

    /// What NumPy's functions give is never a Python number.
    fn harden_all(&mut self, object: Object) -> Result<Object> {
        match object {
            Object::Array(value) => self.harden(value).map(Object::Array),
            _ => Ok(object),
        }
    }
}
