//! Reads and replaces evenly spaced parts of a tensor.

use matforge_ir::{Comparison, Element, Kind, NodeId, Op, Scalar, Type, Window};

use super::{Builder, Tensor, extents, graph_axes};
use crate::size::Size;
use crate::stop::{Result, invalid, unsupported};

/// The elements that are taken from one axis.
#[derive(Clone, Debug)]
pub struct Cut {
    /// The position of the first, as an `index`.
    pub start: NodeId,
    pub step: i64,
    pub size: Size,
}

impl Builder {
    pub fn cut(&mut self, start: i64, step: i64, size: Size) -> Cut {
        Cut { start: self.index(start), step, size }
    }

    /// 0, 1, 2, … as values of type `index`.
    pub fn positions(&mut self, size: &Size) -> Result<Tensor> {
        let shape = vec![size.clone()];
        if extents(&shape).len() > 1 {
            return Err(unsupported("it takes positions along an axis that collapses a dynamic size"));
        }
        let counted =
            self.graph.add(Kind::Iota, vec![], Type { element: Element::Int(32), shape: extents(&shape) });
        Ok(Tensor { node: self.convert(counted, Element::Int(64)), shape })
    }

    /// Whether the position along one axis of `shape` is less than the scalar `bound`.
    pub fn is_below(&mut self, shape: &[Size], axis: usize, bound: NodeId) -> Result<NodeId> {
        let size = &shape[axis];
        if self.size_of(bound).and_then(|bound| bound.fixed()).zip(size.fixed()).is_some_and(|(a, b)| a >= b)
        {
            let always = self.graph.constant(Element::Bool, Scalar::Int(1));
            return Ok(self.splat(always, shape).node);
        }
        let positions = self.positions(size)?;
        let bound = self.splat(bound, &positions.shape);
        let truths = self.apply(Op::Compare(Comparison::Less), &[positions.node, bound.node]);
        Ok(self.broadcast(&positions.with(truths), &[axis], shape).node)
    }

    /// The window of a cut that lies inside an axis of this size, or `None` for all of it.
    fn window(&self, cut: &Cut, whole: &Size) -> Result<Option<Window>> {
        let Some(Scalar::Int(start)) = self.constant_of(cut.start) else {
            return Err(unsupported("its position is known only at run time"));
        };
        if start == 0 && cut.size == *whole && (cut.step == 1 || *whole == 1.into()) {
            return Ok(None);
        }
        let (Some(size), Some(whole)) = (cut.size.fixed(), whole.fixed()) else {
            return Err(unsupported("it takes part of an axis whose size is dynamic"));
        };
        let last = start + i128::from(cut.step) * (size as i128 - 1);
        match size {
            0 => Ok(Some(Window::WHOLE)),
            _ if ![start, last].iter().all(|at| (0..whole as i128).contains(at)) => {
                Err(invalid(format!("it takes elements {start} to {last} of an axis of size {whole}")))
            }
            1 => Ok(Some(Window { start: start as usize, step: 1 })),
            _ if cut.step == 0 => Err(unsupported("its stride is 0")),
            _ => Ok(Some(Window { start: start as usize, step: cut.step as isize })),
        }
    }

    pub fn take(&mut self, source: &Tensor, axis: usize, cut: &Cut) -> Result<Tensor> {
        let Some(window) = self.window(cut, &source.shape[axis])? else { return Ok(source.clone()) };
        let (mut windows, mut shape) =
            (vec![Window::WHOLE; extents(&source.shape).len()], source.shape.clone());
        (windows[graph_axes(&source.shape, &[axis])[0]], shape[axis]) = (window, cut.size.clone());
        Ok(self.view(Kind::Slice(windows), source, &shape))
    }

    /// Takes one cut from each of the first axes.
    pub fn slice(&mut self, source: &Tensor, cuts: &[Cut]) -> Result<Tensor> {
        cuts.iter().enumerate().try_fold(source.clone(), |part, (axis, cut)| self.take(&part, axis, cut))
    }

    /// `whole`, with `part` in place of what [`Builder::slice`] takes.
    pub fn replace(&mut self, whole: &Tensor, cuts: &[Cut], part: &Tensor) -> Result<Tensor> {
        let mut levels = vec![whole.clone()];
        for (axis, cut) in cuts.iter().enumerate() {
            levels.push(self.take(&levels[axis], axis, cut)?);
        }
        let part = self.reshape(part, &levels[cuts.len()].shape)?;
        cuts.iter().enumerate().try_rfold(part, |part, (axis, cut)| self.put(&levels[axis], axis, cut, &part))
    }

    fn put(&mut self, whole: &Tensor, axis: usize, cut: &Cut, part: &Tensor) -> Result<Tensor> {
        let Some(Window { start, step }) = self.window(cut, &whole.shape[axis])? else {
            return Ok(part.clone());
        };
        let (size, total) = (cut.size.factor as i64, whole.shape[axis].factor as i64);
        let (start, step) = (start as i64, step as i64);
        let stretch = |builder: &mut Self, source: &Tensor, start: i64, step: i64, size: i64| {
            let cut = builder.cut(start, step, (size as usize).into());
            builder.take(source, axis, &cut)
        };
        if step < 0 {
            let reversed = stretch(self, part, size - 1, -1, size)?;
            let cut = self.cut(start + step * (size - 1), -step, cut.size.clone());
            return self.put(whole, axis, &cut, &reversed);
        }
        // Every element but the last is followed by `step - 1` old ones.
        let (mut parts, last) = (vec![stretch(self, whole, 0, 1, start)?], start + step * (size - 1));
        if step > 1 {
            let old = stretch(self, whole, start, 1, last - start)?;
            let mut split = old.shape.clone();
            split.splice(axis..=axis, [size - 1, step].map(|size| (size as usize).into()));
            let (groups, gaps) = (self.reshape(&old, &split)?, self.cut(1, 1, (step as usize - 1).into()));
            let new = stretch(self, part, 0, 1, size - 1)?;
            split[axis + 1] = 1.into();
            let pair = [self.reshape(&new, &split)?, self.take(&groups, axis + 1, &gaps)?];
            let mixed = self.concatenate(&pair, axis + 1)?;
            parts.extend([self.reshape(&mixed, &old.shape)?, stretch(self, part, size - 1, 1, 1)?]);
        } else {
            parts.push(part.clone());
        }
        parts.push(stretch(self, whole, last + 1, 1, total - last - 1)?);
        self.concatenate(&parts, axis)
    }
}
