//! Reads and replaces evenly spaced parts of a tensor.

use matforge_ir::{Comparison, Element, Failure, Kind, NodeId, Op, Order, Scalar, Type, Window};

use super::indices::INDEX;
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

/// Where a cut lies in its axis.
enum Place {
    Whole,
    Nothing,
    Fixed(Window),
    /// Its start or a size is known only at run time.
    From(NodeId),
}

impl Builder {
    pub fn cut(&mut self, start: i64, step: i64, size: Size) -> Cut {
        Cut { start: self.index(start), step, size }
    }

    /// 0, 1, 2, … as values of type `index`.
    pub fn positions(&mut self, size: &Size) -> Result<Tensor> {
        let ty = Type { element: Element::Int(32), shape: vec![size.extent()?] };
        let counted = self.graph.add(Kind::Iota, vec![], ty);
        let wide = self.convert(counted, INDEX);
        Ok(self.tensor_of(wide, vec![size.clone()]))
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

    fn place(&mut self, cut: &Cut, whole: &Size) -> Result<Place> {
        let start = self.form_of(cut.start).and_then(|start| start.fixed()).map(i128::from);
        if start == Some(0) && cut.size == *whole && (cut.step == 1 || *whole == 1.into()) {
            return Ok(Place::Whole);
        } else if cut.size.factor == 0 {
            return Ok(Place::Nothing);
        } else if cut.step == 0 && cut.size != 1.into() {
            return Err(unsupported("its stride is 0"));
        }
        let (Some(start), Some(size), Some(whole)) = (start, cut.size.fixed(), whole.fixed()) else {
            return self.checked_start(cut, whole).map(Place::From);
        };
        let last = start + i128::from(cut.step) * (size as i128 - 1);
        if ![start, last].iter().all(|at| (0..whole as i128).contains(at)) {
            return Err(invalid(format!("it takes elements {start} to {last} of an axis of size {whole}")));
        }
        Ok(Place::Fixed(Window {
            start: start as usize,
            step: if size == 1 { 1 } else { cut.step as isize },
        }))
    }

    /// The start of a cut, in a call that fails unless the cut lies inside its axis.
    fn checked_start(&mut self, cut: &Cut, whole: &Size) -> Result<NodeId> {
        let ([size, whole], [zero, one, step]) =
            ([&cut.size, whole].map(|size| self.size(size)), [0, 1, cut.step].map(|value| self.index(value)));
        let [steps, last] = [size, whole].map(|count| self.apply(Op::Sub, &[count, one]));
        let reach = self.apply(Op::Mul, &[steps, step]);
        let (least, greatest) = match cut.step < 0 {
            true => (self.apply(Op::Sub, &[zero, reach]), last),
            false => (zero, self.apply(Op::Sub, &[last, reach])),
        };
        let is_formula = self.form_of(cut.start).is_some();
        let order = if is_formula { &[least, cut.start, greatest][..] } else { &[least, greatest] };
        for pair in order.windows(2) {
            let margin = self.apply(Op::Sub, &[pair[1], pair[0]]);
            let margin = self
                .form_of(margin)
                .ok_or_else(|| unsupported("a size or a position is too long a formula"))?;
            self.require(&margin, &cut.size)?;
        }
        if is_formula {
            return Ok(cut.start);
        }
        let ends = [[cut.start, least], [greatest, cut.start]]
            .map(|pair| self.apply(Op::Compare(Comparison::Less), &pair));
        let is_outside = self.apply(Op::Or, &ends);
        let safe = self.apply(Op::Select, &[is_outside, least, cut.start]);
        Ok(self.graph.checked(safe, is_outside, Failure::IndexOutOfBounds))
    }

    /// A node in which `axis` is one axis, the number of that, and a start on each axis.
    fn opened(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        start: NodeId,
    ) -> Result<(NodeId, usize, Vec<NodeId>)> {
        let (own, mut shape) = (graph_axes(&tensor.shape, &[axis]), extents(&tensor.shape));
        shape.splice(own[0]..own[0] + own.len(), [tensor.shape[axis].extent()?]);
        let mut starts = vec![self.index(0); shape.len()];
        starts[own[0]] = start;
        Ok((self.graph.reshape(tensor.node, Order::RowMajor, &shape), own[0], starts))
    }

    pub fn take(&mut self, source: &Tensor, axis: usize, cut: &Cut) -> Result<Tensor> {
        let mut shape = source.shape.clone();
        shape[axis] = cut.size.clone();
        Ok(match (self.place(cut, &source.shape[axis])?, self.graph.splat_of(source.node)) {
            (Place::Whole, _) => source.clone(),
            (Place::Nothing, _) => self.zeros(self.element(source.node), &shape),
            (_, Some(scalar)) => self.splat(scalar, &shape),
            (Place::Fixed(window), _) => {
                let mut windows = vec![Window::WHOLE; extents(&shape).len()];
                windows[graph_axes(&shape, &[axis])[0]] = window;
                self.view(Kind::Slice(windows), source, &shape)
            }
            (Place::From(start), _) => self.extract(source, axis, &Cut { start, ..cut.clone() })?,
        })
    }

    /// Takes a cut that is known to lie inside its axis.
    pub(super) fn extract(&mut self, source: &Tensor, axis: usize, cut: &Cut) -> Result<Tensor> {
        let (node, own, starts) = self.opened(source, axis, cut.start)?;
        let (mut ty, mut steps, mut shape) =
            (self.graph[node].ty.clone(), vec![1; starts.len()], source.shape.clone());
        (ty.shape[own], shape[axis]) = (cut.size.extent()?, cut.size.clone());
        steps[own] = if cut.size == 1.into() { 1 } else { cut.step as isize };
        let part = self.graph.add(Kind::Extract(steps), [vec![node], starts].concat(), ty);
        Ok(self.tensor_of(part, shape))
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

    pub(super) fn put(&mut self, whole: &Tensor, axis: usize, cut: &Cut, part: &Tensor) -> Result<Tensor> {
        let Window { start, step } = match self.place(cut, &whole.shape[axis])? {
            Place::Whole => return Ok(part.clone()),
            Place::Nothing => return Ok(whole.clone()),
            Place::Fixed(window) => window,
            Place::From(_) if cut.step != 1 && cut.size != 1.into() => {
                return Err(unsupported("it writes with a stride where a size or a position is dynamic"));
            }
            Place::From(start) => {
                let ((old, ..), (new, _, starts)) =
                    (self.opened(whole, axis, start)?, self.opened(part, axis, start)?);
                let node = self.graph.add(
                    Kind::Insert,
                    [vec![old, new], starts].concat(),
                    self.graph[old].ty.clone(),
                );
                return Ok(self.tensor_of(node, whole.shape.clone()));
            }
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
