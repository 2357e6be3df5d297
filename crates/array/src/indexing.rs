//! `x[key]`: what a subscript selects, and reading it.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Kind, NodeId, Scalar, Type, indices};

use crate::windows::{Run, Start};
use crate::{Builder, Object, Problem, Result, Value};

/// So many constant indices become slices, which fuse with their users.
const MAX_UNROLLED_CONSTANTS: usize = 32;
/// The same for indices that are known only at run time.
const MAX_UNROLLED_INDICES: usize = 1;

/// A constant item between the brackets of `x[…]`. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    /// One position, whose axis the result lacks.
    At(i64),
    /// `start:stop:step`, as in Python.
    Range {
        /// The first position.
        start: Option<i64>,
        /// The position before which it ends.
        stop: Option<i64>,
        /// The distance between positions.
        step: Option<i64>,
    },
    /// `None`: a new axis of size 1.
    NewAxis,
    /// `...`: the whole of every axis that has no item.
    Ellipsis,
}

impl Subscript {
    /// `:`
    pub const ALL: Self = Self::Range { start: None, stop: None, step: None };
}

impl From<Subscript> for Object {
    fn from(subscript: Subscript) -> Self {
        match subscript {
            Subscript::At(index) => index.into(),
            Subscript::Range { start, stop, step } => Self::slice(start, stop, step),
            Subscript::NewAxis => Self::None,
            Subscript::Ellipsis => Self::Ellipsis,
        }
    }
}

/// An item of a subscript.
#[derive(Clone, Copy)]
enum Item {
    /// An integer scalar.
    At(Value),
    Range([Option<Value>; 2], i64),
    Indices(Value),
    Mask(Value),
    NewAxis,
    Ellipsis,
}

/// The elements that a subscript picks from an array.
pub(crate) struct Selection {
    /// For each axis of the array. One that an array indexes is whole.
    pub runs: Vec<Run>,
    /// The shape of the result, without the axes that the index arrays give it.
    pub rest: Vec<Extent>,
    /// Where in that shape those axes go.
    pub place: usize,
    /// The sizes of those axes.
    pub spread: Vec<Extent>,
    /// Each axis that an array indexes, with its positions, in the shape `spread`.
    pub arrays: Vec<(usize, NodeId)>,
    /// In place of these, a mask that is known only at run time, and the first axis that it covers.
    pub mask: Option<(usize, Value)>,
    /// How many positions are worth visiting without a loop.
    pub most_unrolled: usize,
}

impl Selection {
    /// The shape of the result, with these sizes for the index arrays.
    pub fn shape(&self, spread: &[Extent]) -> Vec<Extent> {
        [&self.rest[..self.place], spread, &self.rest[self.place..]].concat()
    }

    /// The runs of the result that belong to one element of the index arrays.
    pub fn runs_of(&self, index: &[Start]) -> Vec<Run> {
        let mut runs = self.rest.iter().map(|&size| Run::whole(size)).collect_vec();
        runs.splice(self.place..self.place, index.iter().map(|&start| Run::one(start)));
        runs
    }
}

impl Builder {
    /// `x[subscripts]`.
    pub fn index(&mut self, value: Value, subscripts: &[Subscript]) -> Result<Value> {
        self.get(value, &Object::tuple(subscripts.iter().copied()))
    }

    /// `x[key]`. An index that is known only at run time makes the call fail if it is out of bounds.
    pub fn get(&mut self, value: Value, key: &Object) -> Result<Value> {
        let selection = self.selection(value, key)?;
        if selection.mask.is_some() {
            return Err(
                Problem::NotImplemented("reading through a mask, whose result has no known size,").into()
            );
        }
        let node = self.node(value)?;
        let source = self.cut(node, &selection.runs);
        let ty = Type { element: self.ty(value).element, shape: selection.shape(&selection.spread) };
        crate::limits::check(&ty.shape)?;
        let node = if selection.arrays.is_empty() {
            self.reshaped(source, &ty.shape)
        } else {
            let empty = self.graph.add(Kind::Empty, vec![], ty);
            self.for_each_index(
                &selection.spread,
                selection.most_unrolled,
                empty,
                &mut |builder, result, index| {
                    let runs = builder.indexed_runs(source, &selection, index)?;
                    let (piece, target) = (builder.cut(source, &runs), selection.runs_of(index));
                    let piece = builder.reshaped(piece, &target.iter().map(|run| run.count).collect_vec());
                    Ok(builder.overwrite(result, &target.iter().map(|run| run.start).collect_vec(), piece))
                },
            )?
        };
        self.value(node, value.weak_class())
    }

    /// `x[:, …, :, item]`, with the item on this axis.
    pub(crate) fn along(&mut self, value: Value, axis: usize, item: impl Into<Object>) -> Result<Value> {
        let before = std::iter::repeat_n(Subscript::ALL.into(), axis);
        self.get(value, &Object::tuple(before.chain([item.into()])))
    }

    /// The runs of `source` that one element of the index arrays picks.
    pub(crate) fn indexed_runs(
        &mut self,
        source: NodeId,
        selection: &Selection,
        index: &[Start],
    ) -> Result<Vec<Run>> {
        let mut runs = self.graph[source].ty.shape.iter().map(|&size| Run::whole(size)).collect_vec();
        for &(axis, positions) in &selection.arrays {
            let shape = self.graph[positions].ty.shape.clone();
            let own = index[index.len() - shape.len()..].iter().zip(shape);
            let own = own.map(|(&start, size)| {
                Run::one(if size == Extent::Fixed(1) { Start::Fixed(0) } else { start })
            });
            let position = self.cut(positions, &own.collect_vec());
            let position = self.reshaped(position, &[]);
            let position = self.value(position, None)?;
            runs[axis] = Run::one(self.start_of(position)?);
        }
        Ok(runs)
    }

    pub(crate) fn selection(&mut self, value: Value, key: &Object) -> Result<Selection> {
        let source = self.shape(value);
        let items = self.items(value, key)?;
        let is_array = |item: &Item| matches!(item, Item::Indices(_) | Item::Mask(_));
        let has_arrays = items.iter().any(is_array);
        // Beside an array, an integer counts as one.
        let advanced = items
            .iter()
            .positions(|item| is_array(item) || has_arrays && matches!(item, Item::At(_)))
            .collect_vec();
        let is_together = advanced.iter().tuple_windows().all(|(a, b)| a + 1 == *b);
        let (mut runs, mut rest, mut place, mut arrays, mut mask) = (vec![], vec![], 0, vec![], None);
        for (position, &item) in items.iter().enumerate() {
            let axis = runs.len();
            if is_together && advanced.first() == Some(&position) {
                place = rest.len();
            }
            match item {
                Item::Ellipsis => {}
                Item::NewAxis => rest.push(Extent::Fixed(1)),
                Item::At(index) => runs.push(Run::one(
                    self.on_axis(value, axis, |builder| builder.position(index, source[axis]))?,
                )),
                Item::Range(bounds, step) => {
                    runs.push(self.on_axis(value, axis, |builder| builder.run(bounds, step, source[axis]))?);
                    rest.push(runs[axis].count);
                }
                Item::Indices(indices) => {
                    arrays.push((axis, indices));
                    runs.push(Run::whole(source[axis]));
                }
                Item::Mask(truths) => {
                    let shape = self.shape(truths);
                    if shape != source[axis..axis + shape.len()] {
                        return Err(self.blame_both(Problem::MaskShape, [value, truths]));
                    }
                    runs.extend(shape.iter().map(|&size| Run::whole(size)));
                    match self.nonzero(truths)? {
                        Some(positions) => arrays.extend((axis..).zip(positions)),
                        None if items.iter().filter(|item| is_array(item)).count() == 1 => {
                            mask = Some((axis, truths))
                        }
                        None => {
                            return Err(Problem::NotImplemented("a mask beside another index array").into());
                        }
                    }
                }
            }
        }
        let values = arrays.iter().map(|&(_, indices)| indices).collect_vec();
        let spread = self.broadcast_shape(&values, 0).map_err(|_| Problem::IndexShapes)?;
        let check = |(axis, indices)| {
            Ok((
                axis,
                self.on_axis(value, axis, |builder| builder.positions(indices, source[axis], &spread))?,
            ))
        };
        let arrays: Vec<_> = arrays.into_iter().map(check).collect::<Result<_>>()?;
        let is_constant = arrays.iter().all(|&(_, node)| {
            matches!(self.graph[self.graph.splat_of(node).unwrap_or(node)].kind, Kind::Constant(_))
        });
        let most_unrolled = if is_constant { MAX_UNROLLED_CONSTANTS } else { MAX_UNROLLED_INDICES };
        Ok(Selection { runs, rest, place, spread, arrays, mask, most_unrolled })
    }

    /// Blames an axis for whatever goes wrong in `step`.
    fn on_axis<T>(
        &mut self,
        value: Value,
        axis: usize,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        step(self).map_err(|error| self.blame(error.problem, value, Some(axis)))
    }

    /// The items of a subscript, with a `:` for each axis that it leaves out.
    fn items(&mut self, value: Value, key: &Object) -> Result<Vec<Item>> {
        let is_tuple = matches!(key, Object::Sequence(sequence) if sequence.is_tuple);
        let objects = if is_tuple { key.items() } else { std::slice::from_ref(key) };
        let mut items: Vec<_> = objects.iter().map(|object| self.item(object)).try_collect()?;
        let axes = items.iter().map(|&item| match item {
            Item::NewAxis | Item::Ellipsis => 0,
            Item::Mask(truths) => self.rank(truths),
            _ => 1,
        });
        let Some(unnamed) = self.rank(value).checked_sub(axes.sum()) else {
            return Err(self.blame(Problem::TooManyIndices, value, None));
        };
        let ellipsis = items.iter().positions(|item| matches!(item, Item::Ellipsis)).at_most_one();
        let place = ellipsis.map_err(|_| Problem::TwoEllipses)?.unwrap_or(items.len());
        items.splice(place..place, vec![Item::Range([None; 2], 1); unnamed]);
        Ok(items)
    }

    fn item(&mut self, object: &Object) -> Result<Item> {
        let mut bound = |object: &Object| -> Result<Option<Value>> {
            let Object::None = object else {
                let value = self.array_of(object).ok().filter(|&value| self.form(value).is_some());
                return Ok(Some(value.ok_or_else(|| self.expected("an integer", object))?));
            };
            Ok(None)
        };
        Ok(match object {
            Object::None => Item::NewAxis,
            Object::Ellipsis => Item::Ellipsis,
            Object::Slice(parts) => {
                let [start, stop, step] = &**parts;
                let bounds = [bound(start)?, bound(stop)?];
                let fixed = if step.is_none() { Some(1) } else { step.integer() };
                Item::Range(bounds, fixed.ok_or_else(|| self.expected("a constant integer", step))?)
            }
            Object::Sequence(sequence) if sequence.items.is_empty() => {
                let empty = self.array_of(object)?;
                Item::Indices(self.astype(empty, Element::Int(64))?)
            }
            _ => {
                let value = self.array_of(object)?;
                match (self.ty(value).element, self.rank(value)) {
                    (Element::Bool, _) => Item::Mask(value),
                    (element, _) if !element.is_integer() => return Err(Problem::IndexType(element).into()),
                    (_, 0) => Item::At(value),
                    _ => Item::Indices(value),
                }
            }
        })
    }

    /// The positions at which a constant mask holds, for each of its axes.
    fn nonzero(&mut self, mask: Value) -> Result<Option<Vec<Value>>> {
        let (node, ty) = (self.node(mask)?, self.ty(mask));
        let Some(truths) = self.fold_node(node).filter(|_| ty.rank() > 0) else { return Ok(None) };
        let found =
            indices(&ty.resolve(&[])).zip(truths).filter(|(_, truth)| *truth != Scalar::Int(0)).collect_vec();
        let positions = |axis: usize| {
            let numbers = found.iter().map(|(index, _)| Scalar::Int(index[axis] as i128)).collect_vec();
            let node = self.table(&numbers, Type::fixed(Element::Int(64), &[numbers.len()]));
            self.value(node, None)
        };
        (0..ty.rank()).map(positions).collect::<Result<_>>().map(Some)
    }
}
