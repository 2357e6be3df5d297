//! Transposes and reshapes.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Type};

use crate::{Builder, Problem, Result, Value, limits};

impl Builder {
    /// `x.T`, of rank 2 or less.
    pub fn t(&mut self, value: Value) -> Result<Value> {
        if self.rank(value) > 2 && !self.is_numpy {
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

    /// `reshape(x, shape)`, where `None` stands for NumPy's -1. Run-time sizes are not multiplied together.
    pub fn reshape(&mut self, value: Value, shape: &[Option<Extent>]) -> Result<Value> {
        let known = shape.iter().flatten().copied().collect_vec();
        limits::check(&known)?;
        let missing = missing_size(&self.shape(value), &known, shape.len() - known.len());
        let missing = missing.map_err(|problem| self.blame(problem, value, None))?;
        let node = self.node(value)?;
        let shape = shape.iter().map(|extent| extent.unwrap_or(missing)).collect_vec();
        let node = self.reshaped(node, &shape);
        self.value(node, value.weak_class())
    }

    /// `reshape(x, shape)`, with every size given.
    pub(crate) fn with_shape(&mut self, value: Value, shape: &[Extent]) -> Result<Value> {
        self.reshape(value, &shape.iter().copied().map(Some).collect_vec())
    }

    /// One axis of a value, where a negative one counts from the end.
    pub(crate) fn axis(&self, value: Value, axis: i64) -> Result<usize> {
        Ok(self.axes(value, &[axis])?[0])
    }

    /// Distinct axes of a value, where negative ones count from the end.
    pub(crate) fn axes(&self, value: Value, axes: &[i64]) -> Result<Vec<usize>> {
        self.axes_of_rank(value, self.rank(value), axes)
    }

    /// The same for an array of another rank that is made of the value.
    pub(crate) fn axes_of_rank(&self, value: Value, rank: usize, axes: &[i64]) -> Result<Vec<usize>> {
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
    let count = |shape: &[Extent]| Type { element: Element::Bool, shape: shape.to_vec() }.count();
    let ((whole, mut symbols), (part, used)) = (count(source), count(known));
    for symbol in used {
        symbols.remove(symbols.iter().position(|&own| own == symbol).ok_or(Problem::Reshape)?);
    }
    match (unknown, &symbols[..]) {
        (2.., _) => Err(Problem::TwoUnknownSizes),
        (0, []) if whole == part => Ok(Extent::Fixed(1)),
        (0, _) => Err(Problem::Reshape),
        _ if part == 0 => Err(Problem::Reshape),
        (_, []) if whole % part == 0 => Ok(Extent::Fixed(whole / part)),
        (_, []) => Err(Problem::Reshape),
        (_, [symbol]) if whole % part == 0 => symbol
            .linear()
            .times((whole / part) as i64)
            .and_then(|size| size.extent())
            .ok_or(Problem::ComputedSize),
        _ => Err(Problem::ComputedSize),
    }
}
