//! Defines a function with Rust's operators in place of `.mf` text.

use std::cell::{OnceCell, RefCell};

use itertools::Itertools;
use matforge_array::{Builder, Value};
use matforge_ir::Error;
use matforge_runtime::{Extent, Order, Parameter, Primitive, Type};

use crate::expr::{Expr, Operand};
use crate::{Compiler, Function, Result};

/// The size of one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    /// Known when compiling.
    Fixed(usize),
    /// Known at run time, from the inputs that have it.
    Named(String),
}

impl From<usize> for Size {
    fn from(size: usize) -> Self {
        Self::Fixed(size)
    }
}

impl From<&str> for Size {
    fn from(name: &str) -> Self {
        Self::Named(name.to_owned())
    }
}

/// The layout that a kernel is compiled for. Arguments in any other go through a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    order: Order,
    is_strided: bool,
}

impl Layout {
    /// As in nested arrays and `ndarray`.
    pub const ROW_MAJOR: Self = Self { order: Order::RowMajor, is_strided: false };
    /// As in `nalgebra`.
    pub const COLUMN_MAJOR: Self = Self { order: Order::ColumnMajor, is_strided: false };

    /// Also takes a block of a larger matrix in place.
    pub const fn strided(self) -> Self {
        Self { is_strided: true, ..self }
    }
}

/// A function that is being defined. [`Compiler::define`] starts one.
#[derive(Debug)]
pub struct Definition {
    name: String,
    state: RefCell<State>,
    first_error: OnceCell<Error>,
}

#[derive(Clone, Debug)]
struct State {
    builder: Builder,
    sizes: Vec<String>,
    inputs: Vec<Parameter>,
    results: Vec<(Parameter, Value)>,
}

impl Compiler {
    /// Starts a function with no inputs and no results.
    pub fn define(&self, name: &str) -> Definition {
        let state =
            State { builder: Builder::new(self.strict), sizes: vec![], inputs: vec![], results: vec![] };
        Definition { name: name.to_owned(), state: state.into(), first_error: OnceCell::new() }
    }
}

impl Definition {
    /// Adds an array input.
    pub fn input<T: Primitive>(
        &self,
        name: &str,
        shape: impl IntoIterator<Item: Into<Size>>,
        layout: Layout,
    ) -> Expr<'_> {
        let shape = shape.into_iter().map(Into::into).collect_vec();
        for size in &shape {
            let sizes = &mut self.state.borrow_mut().sizes;
            if let Size::Named(name) = size
                && !sizes.contains(name)
            {
                sizes.push(name.clone());
            }
        }
        let ty = Type { element: T::ELEMENT, shape: self.known_extents(shape) };
        self.state.borrow_mut().inputs.push(self.parameter(name, ty.clone(), layout));
        self.build(|builder| builder.input(ty))
    }

    /// Adds a scalar input.
    pub fn scalar<T: Primitive>(&self, name: &str) -> Expr<'_> {
        self.input::<T>(name, [0; 0], Layout::ROW_MAJOR)
    }

    /// Adds a result, which has the type of `value`.
    pub fn result<'a>(&'a self, name: &str, value: impl Operand<'a>, layout: Layout) {
        let value = value.in_definition(self).value;
        let mut state = self.state.borrow_mut();
        let parameter = self.parameter(name, state.builder.ty(value), layout);
        state.results.push((parameter, value));
    }

    /// The function, or the first mistake that was made in it.
    pub fn finish(&self) -> Result<Function> {
        let State { builder, sizes, inputs, results } = self.state.borrow().clone();
        let (results, values): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        if let Some(name) = inputs.iter().chain(&results).map(|parameter| &parameter.name).duplicates().next()
        {
            self.refuse(&format!("`{name}` is declared twice"));
        }
        if results.is_empty() {
            self.refuse("a function needs a result");
        }
        if let Some(error) = self.first_error.get() {
            return Err(error.clone().into());
        }
        let graph = builder.finish(&values).map_err(Error::from)?;
        Ok(Function(matforge_ir::Function {
            name: self.name.clone(),
            sizes,
            inputs,
            results,
            graph,
            mlir: None,
        }))
    }

    fn parameter(&self, name: &str, ty: Type, Layout { order, is_strided }: Layout) -> Parameter {
        if is_strided && ty.rank() < 2 {
            self.refuse(&format!("`{name}` is strided, which needs rank 2 or more"));
        }
        Parameter::new(name, ty, order).strided(is_strided)
    }

    pub(crate) fn known_extents(&self, shape: impl IntoIterator<Item: Into<Size>>) -> Vec<Extent> {
        let extent = |size| match size {
            Size::Fixed(size) => Extent::Fixed(size),
            Size::Named(name) => match self.state.borrow().sizes.iter().position(|known| *known == name) {
                Some(number) => Extent::Symbol(number),
                None => {
                    self.refuse(&format!("no input has the size `{name}`"));
                    Extent::Fixed(1)
                }
            },
        };
        shape.into_iter().map(Into::into).map(extent).collect()
    }

    /// Does nothing once there is an error.
    pub(crate) fn attempt<T>(
        &self,
        operation: impl FnOnce(&mut Builder) -> matforge_array::Result<T>,
    ) -> Option<T> {
        if self.first_error.get().is_some() {
            return None;
        }
        operation(&mut self.state.borrow_mut().builder).map_err(|error| self.fail(error.into())).ok()
    }

    pub(crate) fn build(
        &self,
        operation: impl FnOnce(&mut Builder) -> matforge_array::Result<Value>,
    ) -> Expr<'_> {
        self.attempt(operation).map_or_else(|| self.placeholder(), |value| Expr { definition: self, value })
    }

    pub(crate) fn refuse(&self, problem: &str) -> Expr<'_> {
        self.fail(Error::Invalid(problem.to_owned()))
    }

    fn fail(&self, error: Error) -> Expr<'_> {
        self.first_error.get_or_init(|| error);
        self.placeholder()
    }

    pub(crate) fn placeholder(&self) -> Expr<'_> {
        false.in_definition(self)
    }
}
