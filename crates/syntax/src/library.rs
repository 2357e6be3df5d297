//! The built-in functions: their signatures, and how their arguments reach the builder.

use matforge_array::{Binary, Block, Builder, Reduction, Unary, Value};
use matforge_ir::{Element, Extent, Structure};

use crate::call::Arguments;
use crate::diagnostic::Result;
use crate::evaluate::Evaluator;
use crate::object::Object;
use crate::tree::{ExpressionId, Form};

pub struct BuiltIn {
    /// As in Python: `=` marks an optional parameter, and those after a `*` must be named.
    pub signature: &'static str,
    pub usage: Usage,
    pub build: Build,
}

type Build = for<'s> fn(&mut Evaluator<'_, '_, 's>, &Arguments) -> Result<Object<'s>>;

/// How a built-in function may be called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Function,
    Either,
    /// Either way, and the method takes the items of its tuple as arguments too.
    Spread,
}

const fn entry(signature: &'static str, usage: Usage, build: Build) -> BuiltIn {
    BuiltIn { signature, usage, build }
}

pub const FUNCTIONS: &[BuiltIn] = {
    use Usage::{Either, Function, Spread};
    &[
        entry("abs(x)", Function, |e, a| e.unary(a, Unary::Abs)),
        entry("sqrt(x)", Function, |e, a| e.unary(a, Unary::Sqrt)),
        entry("exp(x)", Function, |e, a| e.unary(a, Unary::Exp)),
        entry("tanh(x)", Function, |e, a| e.unary(a, Unary::Tanh)),
        entry("minimum(x1, x2)", Function, |e, a| e.pair(a, |b, x, y| b.binary(Binary::Minimum, x, y))),
        entry("maximum(x1, x2)", Function, |e, a| e.pair(a, |b, x, y| b.binary(Binary::Maximum, x, y))),
        entry("where(condition, x, y)", Function, |e, a| e.select(a)),
        entry("astype(x, dtype)", Either, |e, a| e.astype(a)),
        entry("matmul(x1, x2)", Function, |e, a| e.pair(a, Builder::matmul)),
        entry("dot(a, b)", Either, |e, a| e.pair(a, Builder::dot)),
        entry("outer(a, b)", Function, |e, a| e.pair(a, Builder::outer)),
        entry("einsum(subscripts, *operands, optimize=False)", Function, |e, a| e.einsum(a)),
        entry("sum(a, axis=None, *, keepdims=False)", Either, |e, a| e.reduce(a, Reduction::Sum)),
        entry("max(a, axis=None, *, keepdims=False)", Either, |e, a| e.reduce(a, Reduction::Max)),
        entry("min(a, axis=None, *, keepdims=False)", Either, |e, a| e.reduce(a, Reduction::Min)),
        entry("trace(a, offset=0, axis1=0, axis2=1)", Either, |e, a| e.trace(a)),
        entry("transpose(a, axes=None)", Spread, |e, a| e.transpose(a)),
        entry("reshape(a, shape)", Spread, |e, a| e.reshape(a)),
        entry("concatenate(arrays, axis=0)", Function, |e, a| e.concatenate(a)),
        entry("block(arrays)", Function, |e, a| e.block(a)),
        entry("array(object, dtype=None)", Function, |e, a| e.create(a, [a.required[0]], |_, [x]| Ok(x))),
        entry("zeros(shape, dtype=None)", Function, |e, a| e.filled(a, Builder::zeros)),
        entry("ones(shape, dtype=None)", Function, |e, a| e.filled(a, Builder::ones)),
        entry("full(shape, fill_value, dtype=None)", Function, |e, a| e.full(a)),
        entry("eye(N, M=None, k=0, dtype=None)", Function, |e, a| e.eye(a)),
        entry("solve(a, b)", Function, |e, a| e.pair(a, Builder::solve)),
        entry("inv(a)", Function, |e, a| e.apply(a.span, [a.required[0]], |b, [x]| b.inv(x))),
        entry("det(a)", Function, |e, a| e.apply(a.span, [a.required[0]], |b, [x]| b.det(x))),
        entry("slogdet(a)", Function, |e, a| e.slogdet(a)),
        entry("cholesky(a, *, upper=False)", Function, |e, a| e.cholesky(a)),
        entry("solve_triangular(a, b, *, lower=False, unit_diagonal=False)", Function, |e, a| {
            e.solve_triangular(a)
        }),
        entry("cho_solve(c_and_lower, b)", Function, |e, a| e.cho_solve(a)),
        entry("symmetric(a)", Function, |e, a| {
            e.apply(a.span, [a.required[0]], |b, [x]| b.assume(x, Structure::Symmetric))
        }),
    ]
};

impl BuiltIn {
    pub fn name(&self) -> &'static str {
        self.signature.split_once('(').map_or(self.signature, |(name, _)| name)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.signature[self.name().len() + 1..self.signature.len() - 1].split(", ")
    }
}

pub fn find(name: &str) -> Option<&'static BuiltIn> {
    FUNCTIONS.iter().find(|function| function.name() == name)
}

pub fn is_built_in(name: &str) -> bool {
    find(name).is_some()
}

type Built = matforge_array::Result<Value>;

impl<'s> Evaluator<'_, '_, 's> {
    fn unary(&mut self, call: &Arguments, operation: Unary) -> Result<Object<'s>> {
        self.apply(call.span, [call.required[0]], |builder, [x]| builder.unary(operation, x))
    }

    fn pair(
        &mut self,
        call: &Arguments,
        operation: fn(&mut Builder, Value, Value) -> Built,
    ) -> Result<Object<'s>> {
        self.apply(call.span, [call.required[0], call.required[1]], |builder, [x, y]| {
            operation(builder, x, y)
        })
    }

    fn slogdet(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let matrix = self.arrays(&call.required)?[0];
        let both = self
            .scope
            .builder
            .slogdet(matrix)
            .map_err(|error| self.explain(&error, call.span, &call.required))?;
        Ok(Object::tuple(both.map(Object::Array)))
    }

    fn cholesky(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let upper = call.named("upper").map_or(Ok(false), |flag| self.flag(flag))?;
        self.apply(call.span, [call.required[0]], |builder, [a]| builder.cholesky(a, upper))
    }

    fn solve_triangular(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let flag = |name| call.named(name).map_or(Ok(false), |flag| self.flag(flag));
        let (lower, is_unit) = (flag("lower")?, flag("unit_diagonal")?);
        self.apply(call.span, [call.required[0], call.required[1]], |builder, [a, b]| {
            builder.solve_triangular(a, b, lower, is_unit)
        })
    }

    fn cho_solve(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let pair = match self.objects[call.required[0]].items() {
            &[Object::Array(factor), Object::Array(lower)] => lower.as_bool().map(|lower| (factor, lower)),
            _ => None,
        };
        let (factor, lower) =
            pair.ok_or_else(|| self.expected("a factor and a flag, such as `(L, True)`", call.required[0]))?;
        let right = self.arrays(&call.required[1..])?[0];
        let value = self.scope.builder.cho_solve(factor, lower, right);
        value.map(Object::Array).map_err(|error| self.explain(&error, call.span, &call.required))
    }

    fn select(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let operands = std::array::from_fn(|position| call.required[position]);
        self.apply(call.span, operands, |builder, [condition, x, y]| builder.select(condition, x, y))
    }

    fn astype(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let element = self.element(call.required[1])?;
        self.apply(call.span, [call.required[0]], |builder, [x]| builder.astype(x, element))
    }

    fn einsum(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let (text, operands) = (call.required[0], &call.required[1..]);
        let Object::Text(subscripts) = self.objects[text] else {
            return Err(self.expected("subscripts in quotes", text));
        };
        let values = self.arrays(operands)?;
        let value = self.scope.builder.einsum(subscripts, &values);
        value.map(Object::Array).map_err(|error| self.explain(&error, self.span(text), operands))
    }

    fn reduce(&mut self, call: &Arguments, reduction: Reduction) -> Result<Object<'s>> {
        let axes = self
            .given(call.named("axis"))
            .map(|axes| self.integers(&[axes], "an axis"))
            .transpose()
            .map_err(|error| match reduction {
            Reduction::Sum => error,
            _ => error.help("`maximum` and `minimum` compare two arrays"),
        })?;
        let keep_axes = call.named("keepdims").map_or(Ok(false), |flag| self.flag(flag))?;
        self.apply(call.span, [call.required[0]], |builder, [x]| {
            builder.reduce(reduction, x, axes.as_deref(), keep_axes)
        })
    }

    fn trace(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let offset = self.integer_or(call.named("offset"), 0)?;
        let axes = [self.integer_or(call.named("axis1"), 0)?, self.integer_or(call.named("axis2"), 1)?];
        self.apply(call.span, [call.required[0]], |builder, [x]| builder.trace(x, offset, axes))
    }

    fn transpose(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let axes = self
            .given(call.named("axes"))
            .map(|first| self.integers(&[&[first], &call.required[1..]].concat(), "an axis"))
            .transpose()?;
        self.apply(call.span, [call.required[0]], |builder, [x]| builder.transpose(x, axes.as_deref()))
    }

    fn reshape(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let shape = self.each(&call.required[1..], "a size or -1", |item| match item.integer() {
            Some(-1) => Some(None),
            _ => item.extent().map(Some),
        })?;
        self.apply(call.span, [call.required[0]], |builder, [x]| builder.reshape(x, &shape))
    }

    fn concatenate(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let (list, axis) = (call.required[0], self.integer_or(call.named("axis"), 0)?);
        let Object::Sequence(sequence) = self.objects[list].clone() else {
            return Err(self.expected("a list of arrays", list));
        };
        self.scope.spend(sequence.items.len(), call.span)?;
        let operands = self.item_expressions(list, sequence.items.len());
        let parts = sequence
            .items
            .iter()
            .zip(&operands)
            .map(|(item, &part)| self.scope.array(item, self.expressions[part].span));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let value = self.scope.builder.concatenate(&parts, axis);
        value.map(Object::Array).map_err(|error| self.explain(&error, call.span, &operands))
    }

    fn block(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let mut operands = vec![];
        let arrays = self.nested(&self.objects[call.required[0]].clone(), call.required[0], &mut operands)?;
        let value = self.scope.builder.block(&arrays);
        value.map(Object::Array).map_err(|error| self.explain(&error, call.span, &operands))
    }

    /// An object as a block. `operands` gets the expression of each list and array in it.
    fn nested(
        &mut self,
        object: &Object<'s>,
        expression: ExpressionId,
        operands: &mut Vec<ExpressionId>,
    ) -> Result<Block> {
        operands.push(expression);
        self.scope.spend(1, self.span(expression))?;
        let Object::Sequence(sequence) = object else {
            return self.scope.array(object, self.span(expression)).map(Block::Array);
        };
        let items = sequence.items.iter().zip(self.item_expressions(expression, sequence.items.len()));
        items
            .map(|(item, expression)| self.nested(item, expression, operands))
            .collect::<Result<_>>()
            .map(Block::List)
    }

    /// Where each item of a list is written. All that a name stands for is at the name.
    fn item_expressions(&self, list: ExpressionId, length: usize) -> Vec<ExpressionId> {
        match &self.expressions[list].form {
            Form::List(items) | Form::Tuple(items) => items.clone(),
            _ => vec![list; length],
        }
    }

    fn filled(&mut self, call: &Arguments, fill: fn(&mut Builder, &[Extent]) -> Built) -> Result<Object<'s>> {
        let shape = self.each(&call.required, "a size", Object::extent)?;
        self.create(call, [], |builder, []| fill(builder, &shape))
    }

    fn full(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let shape = self.each(&call.required[..1], "a size", Object::extent)?;
        self.create(call, [call.required[1]], |builder, [fill]| builder.full(&shape, fill))
    }

    fn eye(&mut self, call: &Arguments) -> Result<Object<'s>> {
        let size =
            |size: ExpressionId| self.objects[size].extent().ok_or_else(|| self.expected("a size", size));
        let rows = size(call.required[0])?;
        let columns = self.given(call.named("M")).map_or(Ok(rows), size)?;
        let offset = self.integer_or(call.named("k"), 0)?;
        self.create(call, [], |builder, []| builder.eye(rows, columns, offset))
    }

    /// Builds an array, in the type `dtype` if the call has one.
    fn create<const N: usize>(
        &mut self,
        call: &Arguments,
        operands: [ExpressionId; N],
        operation: impl FnOnce(&mut Builder, [Value; N]) -> Built,
    ) -> Result<Object<'s>> {
        let element = self.given(call.named("dtype")).map(|dtype| self.element(dtype)).transpose()?;
        self.apply(call.span, operands, |builder, values| {
            let value = operation(builder, values)?;
            element.map_or(Ok(value), |element| builder.astype(value, element))
        })
    }

    fn element(&self, expression: ExpressionId) -> Result<Element> {
        match self.objects[expression] {
            Object::Element(element) => Ok(element),
            _ => Err(self.expected("an element type such as `f32`", expression)),
        }
    }

    fn flag(&self, expression: ExpressionId) -> Result<bool> {
        let flag = if let Object::Array(value) = self.objects[expression] { value.as_bool() } else { None };
        flag.ok_or_else(|| self.expected("`True` or `False`", expression))
    }

    fn integer_or(&self, expression: Option<ExpressionId>, default: i64) -> Result<i64> {
        expression.map_or(Ok(default), |expression| self.integer(expression))
    }

    fn integers(&self, arguments: &[ExpressionId], what: &str) -> Result<Vec<i64>> {
        self.each(arguments, what, Object::integer)
    }

    /// Reads the items of one tuple, or one item from each of several arguments.
    fn each<T>(
        &self,
        arguments: &[ExpressionId],
        what: &str,
        read: impl Fn(&Object<'s>) -> Option<T>,
    ) -> Result<Vec<T>> {
        let items: Vec<_> = match *arguments {
            [only] => {
                let items = self.objects[only].items();
                items.iter().zip(self.item_expressions(only, items.len())).collect()
            }
            _ => arguments.iter().map(|&argument| (&self.objects[argument], argument)).collect(),
        };
        let read = |(item, expression)| {
            read(item).ok_or_else(|| self.scope.expected(what, item, self.span(expression)))
        };
        items.into_iter().map(read).collect()
    }
}
