//! Loops that carry arrays from one step to the next.
//!
//! A body is built between two calls, like any other code, and may use every value from before the loop. What
//! depends on neither the counter nor a carried value is computed once.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Kind, NodeId, Type, indices};

use crate::value::{Class, Form};
use crate::weak::Common;
use crate::windows::{Run, Start};
use crate::{Builder, Problem, Result, Value, limits};

/// A loop that has begun. Loops must end in the reverse of the order in which they began.
#[derive(Clone, Debug)]
pub struct Loop {
    counter: NodeId,
    carried: Vec<Value>,
}

impl Loop {
    /// The number of the step, from 0, as a weak integer.
    pub fn counter(&self) -> Value {
        Value(Form::Weak(self.counter, Class::Integer))
    }
}

/// A loop along the first axis of some arrays, which stacks what each step gives.
#[derive(Clone, Debug)]
pub struct Scan {
    inner: Loop,
    length: Extent,
    row: Start,
}

/// What a node becomes at one index.
type Step<'a> = dyn FnMut(&mut Builder, NodeId, &[Start]) -> Result<NodeId> + 'a;

impl Builder {
    /// Begins a loop of `count` steps.
    pub fn begin_loop(&mut self, count: Extent) -> Result<Loop> {
        if self.open_loops.len() == limits::LOOP_DEPTH {
            return Err(Problem::TooManyLoops.into());
        }
        let counter =
            self.graph.add(Kind::Counter(self.loops, count), vec![], Type::fixed(Element::Int(64), &[]));
        self.loops += 1;
        self.open_loops.push(counter);
        Ok(Loop { counter, carried: vec![] })
    }

    /// A value that is `first` in the first step, and afterwards what the step before gave for it.
    pub fn carry(&mut self, within: &mut Loop, first: Value) -> Result<Value> {
        let first = if self.is_numpy { self.harden(first)? } else { first };
        let (ty, kind) = (self.ty(first), Kind::Carried(within.carried.len()));
        let [start] = self.nodes_as([first], ty.element)?;
        let node = self.graph.add(kind, vec![within.counter, start], ty.clone());
        let class = first.weak_class().map(|_| Class::of(ty.element));
        let value = Value(class.map_or(Form::Typed(node), |class| Form::Weak(node, class)));
        within.carried.push(value);
        Ok(value)
    }

    /// `first`, made fit to be carried by a loop whose steps give it this type, if it can be. Only a weak value
    /// changes its element type, and only a weak scalar its shape.
    pub fn widened(&mut self, first: Value, ty: &Type, is_weak: bool) -> Option<Value> {
        let (own, class) = (self.ty(first), Class::of(ty.element));
        let is_spread = first.is_weak() && own.rank() == 0 && ty.rank() > 0;
        let first = if is_spread { self.full(&ty.shape, first).ok()? } else { first };
        if self.shape(first) != ty.shape {
            None
        } else if is_weak && Class::of(own.element) >= class {
            Some(first)
        } else if is_weak {
            let common = Common { element: ty.element, class: Some(class) };
            self.in_common([first], common).ok().map(|[first]| first).filter(|_| first.is_weak())
        } else {
            self.conform(first, ty).ok()
        }
    }

    /// Ends a loop, given the next of each carried value. Gives their last values.
    pub fn end_loop(&mut self, ended: Loop, next: &[Value]) -> Result<Vec<Value>> {
        if self.open_loops.pop() != Some(ended.counter) || next.len() != ended.carried.len() {
            return Err(Problem::Invalid(
                "a loop must end after those within it, with a value for each that it carries",
            )
            .into());
        }
        let mut operands = vec![ended.counter];
        for (position, (&carried, &next)) in ended.carried.iter().zip(next).enumerate() {
            let conformed = self.conform(next, &self.ty(carried)).map_err(|_| {
                self.blame_both(Problem::Carried, [carried, next])
                    .renumbered(|side| side * ended.carried.len() + position)
            })?;
            operands.extend([self.node(carried)?, self.node(conformed)?]);
        }
        let whole = self.graph.add(Kind::Loop, operands, Type::fixed(Element::Bool, &[]));
        let last = |&carried: &Value| {
            let (ty, node) = (self.ty(carried), self.node(carried)?);
            let last = self.graph.add(Kind::Final, vec![whole, node], ty);
            self.value(last, carried.weak_class())
        };
        ended.carried.iter().map(last).collect()
    }

    /// Begins a loop along the first axis of `arrays`, or of `length` steps if there are none, and from the end
    /// if `is_reversed`. Gives the carried values, which start as `first`, and the current item of each array.
    pub fn begin_scan(
        &mut self,
        first: &[Value],
        arrays: &[Value],
        length: Option<Extent>,
        is_reversed: bool,
    ) -> Result<(Scan, Vec<Value>, Vec<Value>)> {
        let lengths = arrays.iter().map(|&array| self.shape(array).first().copied()).chain(length.map(Some));
        let Ok(Some(length)) = lengths.into_iter().all_equal_value() else {
            return Err(Problem::Invalid("a scan needs a length, or arrays whose first axes agree").into());
        };
        let mut inner = self.begin_loop(length)?;
        let mut row = inner.counter();
        if is_reversed {
            let size = self.size(length)?;
            row = self.formula([size], |[size]| size - 1 - row)?;
        }
        let row = self.start_of(row)?;
        let carried = first.iter().map(|&first| self.carry(&mut inner, first)).try_collect()?;
        let item = |&array: &Value| {
            let node = self.node(array)?;
            let node = self.cut_axis(node, 0, Run::one(row));
            let node = self.reshaped(node, &self.shape(array)[1..]);
            self.value(node, array.weak_class())
        };
        let items = arrays.iter().map(item).try_collect()?;
        Ok((Scan { inner, length, row }, carried, items))
    }

    /// Ends a scan, given the next of each carried value and what the step gives. Gives the last carried values,
    /// and the `outputs` of all steps, stacked in the order of the arrays.
    pub fn end_scan(
        &mut self,
        scan: Scan,
        next: &[Value],
        outputs: &[Value],
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        let (Scan { mut inner, length, row }, mut next, count) = (scan, next.to_vec(), next.len());
        for &output in outputs {
            let (mut ty, output) = (self.ty(output), self.harden(output)?);
            ty.shape.insert(0, length);
            limits::check(&ty.shape)?;
            let corner = [row].into_iter().pad_using(ty.rank(), |_| Start::Fixed(0)).collect_vec();
            let empty = Value(Form::Typed(self.graph.add(Kind::Empty, vec![], ty)));
            let [stack, item] = [self.carry(&mut inner, empty)?, self.expand_dims(output, &[0])?];
            let [stack, item] = [self.node(stack)?, self.node(item)?];
            next.push(Value(Form::Typed(self.overwrite(stack, &corner, item))));
        }
        let mut last = self.end_loop(inner, &next)?;
        let stacked = last.split_off(count);
        Ok((last, stacked))
    }

    /// Passes a node through `step` for each index of a shape. Up to `most_unrolled` steps need no loop.
    pub(crate) fn for_each_index(
        &mut self,
        shape: &[Extent],
        most_unrolled: usize,
        first: NodeId,
        step: &mut Step,
    ) -> Result<NodeId> {
        let sizes: Option<Vec<_>> = shape.iter().map(|extent| extent.fixed()).collect();
        if let Some(sizes) = sizes.filter(|sizes| sizes.iter().product::<usize>() <= most_unrolled) {
            let starts = indices(&sizes).map(|index| index.into_iter().map(Start::Fixed).collect_vec());
            return starts.into_iter().try_fold(first, |node, starts| step(self, node, &starts));
        }
        if shape[0] == Extent::Fixed(1) {
            let mut step = |builder: &mut Self, node, rest: &[Start]| {
                step(builder, node, &[&[Start::Fixed(0)], rest].concat())
            };
            return self.for_each_index(&shape[1..], most_unrolled, first, &mut step);
        }
        let mut outer = self.begin_loop(shape[0])?;
        let carried = self.carry(&mut outer, Value(Form::Typed(first)))?;
        let (carried, counter) = (self.node(carried)?, [Start::Computed(outer.counter)]);
        let mut step =
            |builder: &mut Self, node, rest: &[Start]| step(builder, node, &[&counter, rest].concat());
        let next = self.for_each_index(&shape[1..], 1, carried, &mut step)?;
        let last = self.end_loop(outer, &[Value(Form::Typed(next))])?;
        self.node(last[0])
    }
}
