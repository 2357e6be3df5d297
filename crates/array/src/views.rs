//! Transposes, reshapes and subscripts.

use itertools::Itertools;
use matforge_ir::{Extent, Kind, Order, Window};

use crate::{Builder, Problem, Result, Value, limits};

/// One of the items between the brackets of `x[…]`. Negative positions count from the end.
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

    /// The part that an item takes of an axis.
    fn window(self, extent: Extent) -> std::result::Result<(Window, Extent), Problem> {
        match (self, extent.fixed().map(|size| size as i64)) {
            (Self::Range { step: Some(0), .. }, _) => Err(Problem::ZeroStep),
            (Self::Range { start: None | Some(0), stop: None, step: None | Some(1) }, _) => {
                Ok((Window::WHOLE, extent))
            }
            (Self::At(index), Some(size)) if (-size..size).contains(&index) => {
                Ok((Window { start: index.rem_euclid(size) as usize, step: 1 }, Extent::Fixed(1)))
            }
            (Self::At(index), Some(_)) => Err(Problem::Index(index)),
            (Self::Range { start, stop, step }, Some(size)) => {
                let step = step.unwrap_or(1).clamp(-size - 1, size + 1);
                let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
                let place = |at: i64| if at < 0 { at + size } else { at }.clamp(low, high);
                let (first, end) = if step > 0 { (low, high) } else { (high, low) };
                let (start, stop) = (start.map_or(first, place), stop.map_or(end, place));
                let count = ((stop - start + step - step.signum()) / step).max(0) as usize;
                let step = if count > 1 { step as isize } else { 1 };
                Ok((Window { start: start.max(0) as usize, step }, Extent::Fixed(count)))
            }
            _ => Err(Problem::RunTimeSize("slicing")),
        }
    }
}

impl Builder {
    /// `x.T`, of rank 2 or less.
    pub fn t(&mut self, value: Value) -> Result<Value> {
        if self.shape(value).len() > 2 {
            return Err(self.blame(
                Problem::Rank { operation: ".T", expected: "rank 2 or less" },
                value,
                None,
            ));
        }
        self.transpose(value, None)
    }

    /// `x.mT`, which swaps the last two axes.
    pub fn mt(&mut self, value: Value) -> Result<Value> {
        let Some(batch) = (self.shape(value).len() as i64).checked_sub(2).filter(|&batch| batch >= 0) else {
            return Err(self.blame(
                Problem::Rank { operation: ".mT", expected: "rank 2 or more" },
                value,
                None,
            ));
        };
        self.transpose(value, Some(&(0..batch).chain([-1, -2]).collect_vec()))
    }

    /// `transpose(x, axes)`. Without `axes`, it reverses them.
    pub fn transpose(&mut self, value: Value, axes: Option<&[i64]>) -> Result<Value> {
        let rank = self.shape(value).len();
        let axes = axes.map_or_else(|| Ok((0..rank).rev().collect()), |axes| self.axes(value, axes))?;
        if axes.len() != rank {
            return Err(self.blame(Problem::PartialPermutation, value, None));
        }
        let node = self.node(value)?;
        let node = self.graph.permute(node, &axes);
        self.value(node, value.weak_class())
    }

    /// `reshape(x, shape)`, where `None` stands for NumPy's -1. Run-time sizes stay whole.
    pub fn reshape(&mut self, value: Value, shape: &[Option<Extent>]) -> Result<Value> {
        let known = shape.iter().flatten().copied().collect_vec();
        limits::check(&known)?;
        let missing = missing_size(&self.shape(value), &known, shape.len() - known.len());
        let missing = missing.map_err(|problem| self.blame(problem, value, None))?;
        let node = self.node(value)?;
        let shape = shape.iter().map(|extent| extent.unwrap_or(missing)).collect_vec();
        let node = self.graph.reshape(node, Order::RowMajor, &shape);
        self.value(node, value.weak_class())
    }

    /// `x[subscripts]`.
    pub fn index(&mut self, value: Value, subscripts: &[Subscript]) -> Result<Value> {
        let source = self.shape(value);
        let named =
            subscripts.iter().filter(|item| matches!(item, Subscript::At(_) | Subscript::Range { .. }));
        let Some(unnamed) = source.len().checked_sub(named.count()) else {
            return Err(self.blame(Problem::TooManyIndices, value, None));
        };
        let rest = match subscripts.iter().positions(|&item| item == Subscript::Ellipsis).at_most_one() {
            Ok(Some(position)) => position..position + 1,
            Ok(None) => subscripts.len()..subscripts.len(),
            Err(_) => return Err(Problem::TwoEllipses.into()),
        };
        let mut subscripts = subscripts.to_vec();
        subscripts.splice(rest, vec![Subscript::ALL; unnamed]);

        let (mut windows, mut part, mut shape) = (vec![], vec![], vec![]);
        for item in subscripts {
            if item == Subscript::NewAxis {
                shape.push(Extent::Fixed(1));
                continue;
            }
            let axis = windows.len();
            let (window, extent) =
                item.window(source[axis]).map_err(|problem| self.blame(problem, value, Some(axis)))?;
            windows.push(window);
            part.push(extent);
            if !matches!(item, Subscript::At(_)) {
                shape.push(extent);
            }
        }
        let mut node = self.node(value)?;
        if part != source || windows.iter().any(|&window| window != Window::WHOLE) {
            node = self.derive(Kind::Slice(windows), node, part);
        }
        let node = self.graph.reshape(node, Order::RowMajor, &shape);
        self.value(node, value.weak_class())
    }

    /// Distinct axes of a value, where negative ones count from the end.
    pub(crate) fn axes(&self, value: Value, axes: &[i64]) -> Result<Vec<usize>> {
        let rank = self.shape(value).len();
        let mut found = vec![];
        for &axis in axes {
            if !(-(rank as i64)..rank as i64).contains(&axis) {
                return Err(self.blame(Problem::NoSuchAxis { axis, rank }, value, None));
            }
            let axis = axis.rem_euclid(rank as i64) as usize;
            if found.contains(&axis) {
                return Err(self.blame(Problem::RepeatedAxis(axis), value, None));
            }
            found.push(axis);
        }
        Ok(found)
    }
}

/// The size that makes `known` as large as `source`. If no size is unknown, it must be 1.
fn missing_size(source: &[Extent], known: &[Extent], unknown: usize) -> std::result::Result<Extent, Problem> {
    let count = |shape: &[Extent]| shape.iter().filter_map(|extent| extent.fixed()).product::<usize>();
    let mut symbols = source.iter().filter(|extent| extent.fixed().is_none()).collect_vec();
    for symbol in known.iter().filter(|extent| extent.fixed().is_none()) {
        symbols.remove(symbols.iter().position(|&own| own == symbol).ok_or(Problem::Reshape)?);
    }
    let (whole, part) = (count(source), count(known));
    match (unknown, &symbols[..]) {
        (2.., _) => Err(Problem::TwoUnknownSizes),
        (0, []) if whole == part => Ok(Extent::Fixed(1)),
        (0, _) => Err(Problem::Reshape),
        _ if part == 0 => Err(Problem::Reshape),
        (_, []) if whole % part == 0 => Ok(Extent::Fixed(whole / part)),
        (_, []) => Err(Problem::Reshape),
        (_, &[&symbol]) if whole == part => Ok(symbol),
        _ => Err(Problem::ComputedSize),
    }
}
