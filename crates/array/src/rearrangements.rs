//! The functions that only move elements, in terms of transposes, reshapes, subscripts and joins.

use itertools::Itertools;
use matforge_ir::{Comparison, Extent, Structure};

use crate::positions::size_product;
use crate::value::Class;
use crate::{Binary, Builder, Object, Problem, Reduction, Result, Subscript, Value, limits};

const UNIT: Extent = Extent::Fixed(1);

impl Builder {
    /// `expand_dims(x, axes)`
    pub fn expand_dims(&mut self, value: Value, axes: &[i64]) -> Result<Value> {
        let mut shape = self.shape(value);
        let axes = self.axes_of_rank(value, shape.len() + axes.len(), axes)?;
        axes.into_iter().sorted().for_each(|axis| shape.insert(axis, UNIT));
        self.with_shape(value, &shape)
    }

    /// The value with axes of size 1 in front, up to this rank.
    pub(crate) fn with_rank(&mut self, value: Value, rank: usize) -> Result<Value> {
        self.expand_dims(value, &(0..rank as i64 - self.rank(value) as i64).collect_vec())
    }

    /// `squeeze(x, axes)`. Without `axes`, it drops all of size 1.
    pub fn squeeze(&mut self, value: Value, axes: Option<&[i64]>) -> Result<Value> {
        let shape = self.shape(value);
        let axes = match axes {
            Some(axes) => self.axes(value, axes)?,
            None if self.is_numpy && self.ty(value).fixed_shape().is_none() => {
                return Err(Problem::RunTimeSize("`squeeze`").into());
            }
            None => shape.iter().positions(|&size| size == UNIT).collect(),
        };
        if let Some(&axis) = axes.iter().find(|&&axis| shape[axis] != UNIT) {
            return Err(self.blame(
                Problem::Rank { operation: "squeeze", expected: "axes of size 1" },
                value,
                Some(axis),
            ));
        }
        self.with_shape(
            value,
            &(0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect_vec(),
        )
    }

    /// `moveaxis(x, sources, destinations)`
    pub fn moveaxis(&mut self, value: Value, sources: &[i64], destinations: &[i64]) -> Result<Value> {
        let (sources, destinations) = (self.axes(value, sources)?, self.axes(value, destinations)?);
        if sources.len() != destinations.len() {
            return Err(Problem::Invalid("each axis that is moved needs one destination").into());
        }
        let mut order = (0..self.rank(value))
            .filter(|axis| !sources.contains(axis))
            .map(|axis| axis as i64)
            .collect_vec();
        destinations
            .into_iter()
            .zip(sources)
            .sorted()
            .for_each(|(place, axis)| order.insert(place, axis as i64));
        self.transpose(value, Some(&order))
    }

    /// `swapaxes(x, a, b)`
    pub fn swapaxes(&mut self, value: Value, axes: [i64; 2]) -> Result<Value> {
        let mut order = (0..self.rank(value) as i64).collect_vec();
        order.swap(self.axis(value, axes[0])?, self.axis(value, axes[1])?);
        self.transpose(value, Some(&order))
    }

    /// `ravel(x)`
    pub fn ravel(&mut self, value: Value) -> Result<Value> {
        self.reshape(value, &[None])
    }

    /// `flip(x, axes)`. Without `axes`, it reverses all.
    pub fn flip(&mut self, value: Value, axes: Option<&[i64]>) -> Result<Value> {
        let axes = axes.map(|axes| self.axes(value, axes)).transpose()?;
        let step = |axis| axes.as_ref().is_none_or(|axes| axes.contains(&axis)).then_some(-1);
        let ranges =
            (0..self.rank(value)).map(|axis| Subscript::Range { start: None, stop: None, step: step(axis) });
        self.index(value, &ranges.collect_vec())
    }

    /// `roll(x, shift, axis)`
    pub fn roll(&mut self, value: Value, shift: i64, axis: i64) -> Result<Value> {
        let size = self.shape(value)[self.axis(value, axis)?].fixed();
        let shift = size.map_or(shift, |size| shift.checked_rem(size as i64).unwrap_or(0));
        let mut parts = self.split(value, &[shift.saturating_neg().into()], axis)?;
        parts.reverse();
        self.concatenate(&parts, axis)
    }

    /// `unstack(x, axis)`
    pub fn unstack(&mut self, value: Value, axis: i64) -> Result<Vec<Value>> {
        let axis = self.axis(value, axis)?;
        let count = self.shape(value)[axis].fixed();
        match count.ok_or_else(|| self.blame(Problem::RunTimeSize("unpacking"), value, Some(axis)))? {
            count @ ..=limits::NODES => {
                (0..count as i64).map(|position| self.along(value, axis, position)).collect()
            }
            _ => Err(Problem::TooManyNodes.into()),
        }
    }

    /// `repeat(x, count, axis)`, or if `is_tiled`, so many copies of the whole axis.
    pub fn repeat(&mut self, value: Value, count: Extent, axis: i64, is_tiled: bool) -> Result<Value> {
        let (mut shape, axis) = (self.shape(value), self.axis(value, axis)?);
        let place = axis + usize::from(!is_tiled);
        let expanded = self.expand_dims(value, &[place as i64])?;
        let mut copies = shape.clone();
        copies.insert(place, count);
        shape[axis] = size_product(shape[axis], count)?;
        let copies = self.full(&copies, expanded)?;
        self.with_shape(copies, &shape)
    }

    /// `tile(x, counts)`
    pub fn tile(&mut self, value: Value, counts: &[Extent]) -> Result<Value> {
        let value = self.with_rank(value, counts.len())?;
        let mut axes = counts.iter().rev().zip(1..).filter(|&(&count, _)| count != UNIT);
        axes.try_fold(value, |value, (&count, from_end): (_, i64)| self.repeat(value, count, -from_end, true))
    }

    /// `diagonal(x, offset, axis1, axis2)`. NumPy's defaults are 0 and `[0, 1]`.
    pub fn diagonals(&mut self, value: Value, offset: i64, axes: [i64; 2]) -> Result<Value> {
        self.diagonal_for("diagonal", value, offset, axes)
    }

    /// `trace(x, offset, axis1, axis2)`, with the same defaults.
    pub fn trace(&mut self, value: Value, offset: i64, axes: [i64; 2]) -> Result<Value> {
        let diagonal = self.diagonal_for("trace", value, offset, axes)?;
        self.reduce(Reduction::Sum, diagonal, Some(&[-1]), false)
    }

    fn diagonal_for(
        &mut self,
        operation: &'static str,
        value: Value,
        offset: i64,
        axes: [i64; 2],
    ) -> Result<Value> {
        let shape = self.shape(value);
        if shape.len() < 2 {
            return Err(self.blame(Problem::Rank { operation, expected: "rank 2 or more" }, value, None));
        }
        let axes = self.axes(value, &axes)?;
        let starts = [offset.saturating_neg().max(0), offset.max(0)];
        let stops;
        if let [Some(rows), Some(columns)] = [0, 1].map(|side| shape[axes[side]].fixed()) {
            let length = (rows as i64 - starts[0]).min(columns as i64 - starts[1]).max(0);
            stops = starts.map(|start| Some(start + length));
        } else if shape[axes[0]] == shape[axes[1]] {
            stops = [starts[1], starts[0]].map(|other| (other > 0).then_some(-other));
        } else {
            return Err(self.blame(Problem::RunTimeSize("the diagonal of an oblong"), value, None));
        }
        let mut square = vec![Subscript::ALL; shape.len()];
        (0..2).for_each(|side| {
            square[axes[side]] = Subscript::Range { start: Some(starts[side]), stop: stops[side], step: None }
        });
        let square = self.index(value, &square)?;
        let square = self.moveaxis(square, &[axes[0] as i64, axes[1] as i64], &[-2, -1])?;
        let node = self.node(square)?;
        let node =
            self.diagonal(node, &(0..shape.len()).map(|axis| axis.min(shape.len() - 2)).collect_vec()).node;
        self.value(node, value.weak_class())
    }

    /// `diag(x, k)`: a diagonal of a matrix, or the matrix that has a vector on one.
    pub fn diag(&mut self, value: Value, offset: i64) -> Result<Value> {
        let length = match self.shape(value)[..] {
            [length] => length,
            [_, _] => return self.diagonals(value, offset, [0, 1]),
            _ => {
                return Err(self.blame(
                    Problem::Rank { operation: "diag", expected: "rank 1 or 2" },
                    value,
                    None,
                ));
            }
        };
        let spare = offset.unsigned_abs() as usize;
        let padding = self.zeros_of(self.ty(value).element, &[Extent::Fixed(spare)]);
        let padding = self.value(padding, value.weak_class().map(|_| Class::Truth))?;
        let row = match offset {
            0 => value,
            1.. => self.concatenate(&[padding, value], 0)?,
            _ => self.concatenate(&[value, padding], 0)?,
        };
        let size = if offset == 0 { length } else { self.shape(row)[0] };
        self.banded(row, [size; 2], Comparison::Equal, offset, true)
    }

    /// `tril(x, k)` if `is_lower`, else `triu(x, k)`.
    pub fn triangle(&mut self, value: Value, offset: i64, is_lower: bool) -> Result<Value> {
        let shape = match self.shape(value)[..] {
            [.., _, _] if offset == 0 && !value.is_weak() => {
                return self.assume(value, if is_lower { Structure::Lower } else { Structure::Upper });
            }
            [.., rows, columns] => [rows, columns],
            [size] => [size; 2],
            [] => {
                return Err(self.blame(
                    Problem::Rank { operation: if is_lower { "tril" } else { "triu" }, expected: "an array" },
                    value,
                    None,
                ));
            }
        };
        self.banded(
            value,
            shape,
            if is_lower { Comparison::LessOrEqual } else { Comparison::Less },
            offset,
            is_lower,
        )
    }

    /// `value` where [`Builder::beside_diagonal`] is `wanted`, and zero elsewhere.
    fn banded(
        &mut self,
        value: Value,
        shape: [Extent; 2],
        comparison: Comparison,
        offset: i64,
        wanted: bool,
    ) -> Result<Value> {
        let mask = self.beside_diagonal(shape, comparison, offset);
        let (mask, zero) = (self.value(mask, Some(Class::Truth))?, Value::from(false));
        if wanted { self.select(mask, value, zero) } else { self.select(mask, zero, value) }
    }

    /// `diff(x, 1, axis)`
    pub fn diff(&mut self, value: Value, axis: i64) -> Result<Value> {
        let axis = self.axis(value, axis)?;
        let later = self.along(value, axis, Object::slice(1, Object::None, Object::None))?;
        let earlier = self.along(value, axis, Object::slice(Object::None, -1, Object::None))?;
        let is_truth = self.ty(value).element == matforge_ir::Element::Bool;
        self.binary(if is_truth { Binary::NotEqual } else { Binary::Sub }, later, earlier)
    }
}
