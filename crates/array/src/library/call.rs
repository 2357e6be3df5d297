//! Reads the arguments of a call as what their parameters need.

use std::ops::Range;

use itertools::Itertools;
use matforge_ir::{Element, Extent, Scalar, Type};

use super::BuiltIn;
use crate::{Block, Builder, Object, Problem, Result, Value};

/// The number of an argument, and then of an item in each sequence that leads to an object.
pub type Place = Vec<usize>;

/// The arguments that a call has looked at.
#[derive(Debug, Default)]
pub struct Trail {
    /// The arrays in the order in which they were read, with their types if those say what they are.
    arrays: Vec<(Place, Option<Type>)>,
    /// The argument that could not be read.
    pub fault: Option<Place>,
}

impl Trail {
    /// The argument that an error blames, unless that is something computed from the arguments.
    pub fn place(&self, operand: &crate::Operand) -> Option<&Place> {
        let (place, ty) = self.arrays.get(operand.position)?;
        ty.as_ref().is_none_or(|ty| *ty == operand.ty).then_some(place)
    }
}

/// A call that is being built. A parameter is given by its name, which is `*` for the further arguments.
pub struct Call<'a> {
    pub(super) builder: &'a mut Builder,
    pub(super) function: &'a BuiltIn,
    pub(super) arguments: &'a [Object],
    pub(super) bound: Vec<Option<usize>>,
    pub(super) rest: Range<usize>,
    pub(super) trail: &'a mut Trail,
}

impl Call<'_> {
    /// The argument of a parameter, or its default.
    fn argument(&self, name: &str) -> (Place, Object) {
        let mut parameters = self.function.named_parameters().zip(&self.bound);
        match parameters.find(|((own, _), _)| *own == name).expect("the signature has the parameter") {
            (_, &Some(number)) => (vec![number], self.arguments[number].clone()),
            ((_, Some("True")), None) => (vec![], Value::from(true).into()),
            ((_, Some("False")), None) => (vec![], Value::from(false).into()),
            ((_, default), None) => (vec![], default.and_then(|text| text.parse::<i64>().ok()).into()),
        }
    }

    pub(super) fn object(&self, name: &str) -> Object {
        self.argument(name).1
    }

    pub(super) fn has(&self, name: &str) -> bool {
        !self.object(name).is_none()
    }

    /// The items of an argument that is a sequence, or else that argument. Further arguments follow it.
    fn items(&self, name: &str) -> Vec<(Place, Object)> {
        let rest = self.rest.clone().map(|number| (vec![number], self.arguments[number].clone()));
        if name == "*" {
            return rest.collect();
        }
        match self.argument(name) {
            (place, Object::Sequence(sequence)) if self.rest.is_empty() => sequence
                .items
                .iter()
                .enumerate()
                .map(|(item, object)| ([&place[..], &[item]].concat(), object.clone()))
                .collect(),
            only => [only].into_iter().chain(rest).collect(),
        }
    }

    fn read<T>(
        &mut self,
        (place, object): (Place, Object),
        what: &'static str,
        read: impl Fn(&Builder, &Object) -> Option<T>,
    ) -> Result<T> {
        read(self.builder, &object).ok_or_else(|| {
            self.trail.fault = Some(place);
            self.builder.expected(what, &object).into()
        })
    }

    fn each<T>(
        &mut self,
        name: &str,
        what: &'static str,
        read: impl Fn(&Builder, &Object) -> Option<T>,
    ) -> Result<Vec<T>> {
        self.items(name).into_iter().map(|item| self.read(item, what, &read)).collect()
    }

    fn read_operand(&mut self, (place, object): (Place, Object)) -> Result<Value> {
        let value = self.builder.array_of(&object).inspect_err(|_| self.trail.fault = Some(place.clone()))?;
        self.trail.arrays.push((place, Some(self.builder.ty(value))));
        Ok(value)
    }

    /// An operand of an elementwise operation, where a Python number stays weak.
    pub(super) fn operand(&mut self, name: &str) -> Result<Value> {
        self.read_operand(self.argument(name))
    }

    fn read_array(&mut self, argument: (Place, Object)) -> Result<Value> {
        let value = self.read_operand(argument)?;
        if self.builder.is_numpy { self.builder.harden(value) } else { Ok(value) }
    }

    pub(super) fn array(&mut self, name: &str) -> Result<Value> {
        self.read_array(self.argument(name))
    }

    /// The first item of a sequence.
    pub(super) fn first_array(&mut self, name: &str) -> Result<Value> {
        self.read_array(self.items(name).swap_remove(0))
    }

    /// The items of a sequence of arrays, or the rows of one array.
    pub(super) fn arrays(&mut self, name: &str) -> Result<Vec<Value>> {
        if name != "*" && !matches!(self.object(name), Object::Sequence(_)) {
            let is_array = |builder: &Builder, object: &Object| {
                matches!(object, Object::Array(value) if builder.rank(*value) > 0).then_some(())
            };
            self.read(self.argument(name), "a list of arrays", is_array)?;
            let rows = self.array(name)?;
            return self.builder.unstack(rows, 0);
        }
        let items = self.items(name);
        self.builder.steps += items.len();
        items.into_iter().map(|item| self.read_array(item)).collect()
    }

    /// Nested lists of arrays.
    pub(super) fn block(&mut self, name: &str) -> Result<Block> {
        self.nested(self.argument(name))
    }

    fn nested(&mut self, (place, object): (Place, Object)) -> Result<Block> {
        self.builder.steps += 1;
        let Object::Sequence(sequence) = &object else {
            let array = self.read_array((place, object))?;
            self.trail.arrays.last_mut().into_iter().for_each(|(_, ty)| *ty = None);
            return Ok(Block::Array(array));
        };
        self.trail.arrays.push((place.clone(), None));
        let items = sequence.items.iter().enumerate();
        items
            .map(|(item, object)| self.nested(([&place[..], &[item]].concat(), object.clone())))
            .try_collect()
            .map(Block::List)
    }

    pub(super) fn integer(&mut self, name: &str) -> Result<i64> {
        self.read(self.argument(name), "a constant integer", |_, object| object.integer())
    }

    pub(super) fn number(&mut self, name: &str) -> Result<f64> {
        self.read(self.argument(name), "a constant number", |_, object| match object {
            Object::Array(value) => match value.as_literal()?.convert(Element::F64) {
                Scalar::Float(number) => Some(number),
                Scalar::Int(_) => None,
            },
            _ => None,
        })
    }

    /// One axis, or a tuple of them.
    pub(super) fn axes(&mut self, name: &str) -> Result<Vec<i64>> {
        self.each(name, "an axis", |_, object| object.integer())
    }

    pub(super) fn size(&mut self, name: &str) -> Result<Extent> {
        self.read(self.argument(name), "a size", Builder::size_of)
    }

    pub(super) fn shape(&mut self, name: &str) -> Result<Vec<Extent>> {
        let shape = self.each(name, "a size", Builder::size_of)?;
        crate::limits::check(&shape)?;
        Ok(shape)
    }

    /// A shape in which -1 stands for whatever size fits.
    pub(super) fn partial_shape(&mut self, name: &str) -> Result<Vec<Option<Extent>>> {
        self.each(name, "a size or -1", |builder, item| match item.integer() {
            Some(-1) => Some(None),
            _ => builder.size_of(item).map(Some),
        })
    }

    pub(super) fn flag(&mut self, name: &str) -> Result<bool> {
        self.read(self.argument(name), "`True` or `False`", |_, object| match object {
            Object::Array(value) => value.as_bool(),
            _ => None,
        })
    }

    pub(super) fn element(&mut self, name: &str) -> Result<Element> {
        self.read(self.argument(name), "an element type such as `f32`", |_, object| match object {
            Object::Element(element) => Some(*element),
            _ => None,
        })
    }

    pub(super) fn text(&mut self, name: &str, what: &'static str) -> Result<String> {
        self.read(self.argument(name), what, |_, object| {
            if let Object::Text(text) = object { Some(text.to_string()) } else { None }
        })
    }

    /// What `read` makes of an argument, unless that is `None`.
    pub(super) fn optional<T>(
        &mut self,
        name: &str,
        read: fn(&mut Self, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.has(name).then(|| read(self, name)).transpose()
    }

    /// A value in the type `dtype`, if the call has one.
    pub(super) fn typed(&mut self, value: Value) -> Result<Value> {
        self.optional("dtype", Self::element)?
            .map_or(Ok(value), |element| self.builder.assigned_as(value, element))
    }

    /// An array and its `axis`, or the flattened array and its only axis if that is `None`.
    pub(super) fn array_and_axis(&mut self, name: &str) -> Result<(Value, i64)> {
        let value = self.array(name)?;
        match self.optional("axis", Self::integer)? {
            Some(axis) => Ok((value, axis)),
            None => Ok((self.builder.ravel(value)?, 0)),
        }
    }

    /// Refuses an argument that has the right type.
    pub(super) fn refuse<T>(&mut self, name: &str, problem: Problem) -> Result<T> {
        self.trail.fault = Some(self.argument(name).0);
        Err(problem.into())
    }
}
