//! Functions by name, subscripts and loops, for a [`Definition`].

use std::array;
use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use itertools::Itertools;
use matforge_array::{Object, Subscript, Value};
use matforge_runtime::Element;

use crate::definition::{Definition, Size};
use crate::expr::{Expr, Operand};

/// What a function or a subscript can be given: an [`Expr`], a literal, a string, an [`Element`], a range, a
/// [`Subscript`], an `Option` for Python's `None`, or an array or a `Vec` of these for a list.
pub trait CallArgument {
    #[doc(hidden)]
    fn object(&self, definition: &Definition) -> Object;
}

macro_rules! arguments {
    ($($(<$item:ident $(, $length:ident)?>)? for $type:ty: |$own:pat_param, $definition:pat_param| $object:expr;)*) => {$(
        impl$(<$item: CallArgument $(, const $length: usize)?>)? CallArgument for $type {
            fn object(&self, $definition: &Definition) -> Object {
                let $own = self;
                $object
            }
        }
    )*};
}

arguments! {
    for Expr<'_>: |own, definition| own.in_definition(definition).value.into();
    for i32: |&own, _| i64::from(own).into();
    for i64: |&own, _| own.into();
    for f64: |&own, _| Value::from(own).into();
    for bool: |&own, _| Value::from(own).into();
    for &str: |&own, _| Object::Text(own.into());
    for Element: |&own, _| Object::Element(own);
    for Subscript: |&own, _| own.into();
    for RangeFull: |_, _| Subscript::ALL.into();
    <T> for Range<T>: |own, definition| Object::slice(own.start.object(definition), own.end.object(definition), Object::None);
    <T> for RangeFrom<T>: |own, definition| Object::slice(own.start.object(definition), Object::None, Object::None);
    <T> for RangeTo<T>: |own, definition| Object::slice(Object::None, own.end.object(definition), Object::None);
    <T> for Option<T>: |own, definition| own.as_ref().map(|own| own.object(definition)).into();
    <T> for Vec<T>: |own, definition| Object::list(own.iter().map(|item| item.object(definition)));
    <T, N> for [T; N]: |own, definition| Object::list(own.iter().map(|item| item.object(definition)));
}

impl Expr<'_> {
    /// `self[key…]`
    pub fn get(self, key: &[&dyn CallArgument]) -> Self {
        let key = Object::tuple(self.definition.objects(key));
        self.apply(|builder, value| builder.get(value, &key))
    }
}

impl<'a> Expr<'a> {
    /// The array as it is after `self[key…] = new`.
    #[must_use]
    pub fn set(self, key: &[&dyn CallArgument], new: impl Operand<'a>) -> Self {
        let (key, new) = (Object::tuple(self.definition.objects(key)), new.in_definition(self.definition));
        self.apply(|builder, value| builder.set(value, &key, new.value))
    }
}

impl Definition {
    /// Any of the language's built-in functions that gives one array.
    pub fn call(&self, name: &str, arguments: &[&dyn CallArgument]) -> Expr<'_> {
        let [result] = self.call_with(name, arguments, &[]);
        result
    }

    /// Any built-in function, with named arguments too. `N` is the number of arrays that it gives.
    pub fn call_with<const N: usize>(
        &self,
        name: &str,
        arguments: &[&dyn CallArgument],
        named: &[(&str, &dyn CallArgument)],
    ) -> [Expr<'_>; N] {
        let named = named.iter().map(|&(name, argument)| (name, argument.object(self))).collect_vec();
        let arguments = self.objects(arguments);
        let values = self.attempt(|builder| {
            let result = builder.invoke(name, &arguments, &named)?;
            result.items().iter().map(|item| builder.array_of(item)).collect::<Result<Vec<_>, _>>()
        });
        if let Some(values) = values.as_ref().filter(|values| values.len() != N) {
            self.refuse(&format!("`{name}` gives {} arrays, not {N}", values.len()));
        }
        self.expressions(values.as_deref())
    }

    /// A size as an integer, which takes the element type of the operand that it meets.
    pub fn size(&self, size: impl Into<Size>) -> Expr<'_> {
        let size = self.known_extents([size])[0];
        self.build(|builder| builder.size(size))
    }

    /// A loop of `count` steps, a literal or a sum of [sizes](Self::size). `step` gets the number of the step
    /// and the carried arrays, which start as `first`, and gives the next. The result is the last.
    pub fn repeat<'a, const C: usize>(
        &'a self,
        count: impl Operand<'a>,
        first: [Expr<'a>; C],
        step: impl FnOnce(Expr<'a>, [Expr<'a>; C]) -> [Expr<'a>; C],
    ) -> [Expr<'a>; C] {
        let (count, first) = (count.in_definition(self).value, self.values(&first));
        let begun = self.attempt(|builder| {
            let mut open = builder.begin_loop(builder.range_length(Value::integer(0), count, 1)?)?;
            let carried: Vec<_> = first.iter().map(|&first| builder.carry(&mut open, first)).try_collect()?;
            Ok((open, carried))
        });
        let last = begun.and_then(|(open, carried)| {
            let next = self.values(&step(
                Expr { definition: self, value: open.counter() },
                self.expressions(Some(&carried)),
            ));
            self.attempt(|builder| builder.end_loop(open, &next))
        });
        self.expressions(last.as_deref())
    }

    /// A loop along the first axis of `arrays`, from the end if `is_reversed`. `step` gets the carried arrays,
    /// which start as `first`, and an item of each of `arrays`. It gives the next carried arrays and some outputs.
    /// The result is the last carried arrays, and each output of all the steps, stacked.
    pub fn scan<'a, const C: usize, const X: usize, const Y: usize>(
        &'a self,
        first: [Expr<'a>; C],
        arrays: [Expr<'a>; X],
        is_reversed: bool,
        step: impl FnOnce([Expr<'a>; C], [Expr<'a>; X]) -> ([Expr<'a>; C], [Expr<'a>; Y]),
    ) -> ([Expr<'a>; C], [Expr<'a>; Y]) {
        let (first, arrays) = (self.values(&first), self.values(&arrays));
        let begun = self.attempt(|builder| builder.begin_scan(&first, &arrays, None, is_reversed));
        let ended = begun.and_then(|(scan, carried, items)| {
            let (next, outputs) = step(self.expressions(Some(&carried)), self.expressions(Some(&items)));
            let (next, outputs) = (self.values(&next), self.values(&outputs));
            self.attempt(|builder| builder.end_scan(scan, &next, &outputs))
        });
        let (last, stacked) = ended.unzip();
        (self.expressions(last.as_deref()), self.expressions(stacked.as_deref()))
    }

    fn objects(&self, arguments: &[&dyn CallArgument]) -> Vec<Object> {
        arguments.iter().map(|argument| argument.object(self)).collect()
    }

    /// Placeholders stand for values that are missing after a mistake.
    fn expressions<const N: usize>(&self, values: Option<&[Value]>) -> [Expr<'_>; N] {
        let value = |position| values.and_then(|values: &[Value]| values.get(position).copied());
        array::from_fn(|position| {
            value(position).map_or_else(|| self.placeholder(), |value| Expr { definition: self, value })
        })
    }
}
