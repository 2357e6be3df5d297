//! Reads and replaces rectangular parts of nodes.
//!
//! At fixed places both are made of slices and joins, so a read finds what was written there, an entry that was
//! never written stays a constant, and a run of assignments copies nothing twice.

use itertools::{Itertools, izip};
use matforge_ir::{Extent, Kind, Node, NodeId, Order, Scalar, Type, Window};

use crate::Builder;

/// A loop updates a carried array of more elements than this in place, rather than making it anew.
const MAX_REBUILT_ELEMENTS: usize = 256;

/// A position that is known to lie within its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Fixed(usize),
    /// An i64 scalar.
    Computed(NodeId),
}

/// The positions `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub start: Start,
    pub step: isize,
    pub count: Extent,
}

impl Run {
    pub fn whole(count: Extent) -> Self {
        Self { start: Start::Fixed(0), step: 1, count }
    }

    pub fn one(start: Start) -> Self {
        Self { start, step: 1, count: Extent::Fixed(1) }
    }

    /// The same as a slice's window, if that can say it.
    fn window(self, axis: Extent) -> Option<Window> {
        match (self.start, self.count, axis) {
            _ if self == Self::whole(axis) => Some(Window::WHOLE),
            (Start::Fixed(start), Extent::Fixed(_), Extent::Fixed(_)) => {
                Some(Window { start, step: self.step })
            }
            _ => None,
        }
    }
}

impl Builder {
    /// The same elements in another shape.
    pub(crate) fn reshaped(&mut self, mut node: NodeId, shape: &[Extent]) -> NodeId {
        if let Some(scalar) = self.graph.splat_of(node) {
            return self.graph.splat(scalar, shape);
        } else if self.graph[node].kind == Kind::Reshape(Order::RowMajor) {
            node = self.graph[node].operands[0];
        }
        self.graph.reshape(node, Order::RowMajor, shape)
    }

    /// The elements on one run of each axis.
    pub(crate) fn cut(&mut self, node: NodeId, runs: &[Run]) -> NodeId {
        let shape = self.graph[node].ty.shape.clone();
        let windows = runs.iter().zip(&shape).map(|(run, &axis)| run.window(axis)).collect_vec();
        let fixed = izip!(&windows, runs, &shape).map(|(window, run, &axis)| match window {
            Some(window) => (*window, run.count),
            None => (Window::WHOLE, axis),
        });
        let (fixed, counts): (Vec<_>, Vec<_>) = fixed.unzip();
        let node = self.sliced(node, &fixed, &counts);
        let counts = runs.iter().map(|run| run.count).collect_vec();
        if windows.iter().all(Option::is_some) {
            return node;
        } else if let Some(scalar) = self.graph.splat_of(node) {
            return self.graph.splat(scalar, &counts);
        }
        let rest = runs
            .iter()
            .zip(windows)
            .map(|(&run, window)| window.map_or(run, |_| Run::whole(run.count)))
            .collect_vec();
        let starts = rest.iter().map(|run| self.start_node(run.start));
        let operands = [node].into_iter().chain(starts).collect();
        let ty = Type { element: self.graph[node].ty.element, shape: counts };
        let part = self.graph.add(Kind::Extract(rest.iter().map(|run| run.step).collect()), operands, ty);
        self.unless_empty(part)
    }

    fn sliced(&mut self, id: NodeId, windows: &[Window], shape: &[Extent]) -> NodeId {
        let Node { kind, operands, ty } = self.graph[id].clone();
        let part = Type { element: ty.element, shape: shape.to_vec() };
        if shape == ty.shape && windows.iter().all(|&window| window == Window::WHOLE) {
            return id;
        } else if shape.contains(&Extent::Fixed(0)) {
            return self.zeros_of(ty.element, shape);
        }
        let is_one = shape.iter().all(|&extent| extent == Extent::Fixed(1));
        match kind {
            Kind::Empty => return self.graph.add(kind, vec![], part),
            Kind::Broadcast(axes) if axes.is_empty() => return self.graph.splat(operands[0], shape),
            Kind::Constant(bits) if is_one => {
                let number = windows
                    .iter()
                    .zip(ty.resolve(&[]))
                    .fold(0, |number, (window, size)| number * size + window.start);
                return self.table(&[Scalar::from_bits(bits[number], ty.element)], part);
            }
            Kind::Slice(outer) => {
                let within = |(outer, inner): (&Window, &Window)| Window {
                    start: outer.start.wrapping_add_signed(outer.step * inner.start as isize),
                    step: outer.step * inner.step,
                };
                let windows = outer.iter().zip(windows).map(within).collect_vec();
                return self.sliced(operands[0], &windows, shape);
            }
            Kind::Concatenate(axis) if windows[axis].step == 1 && shape[axis] != ty.shape[axis] => {
                let pieces = self.overlaps(&operands, axis, windows[axis].start, shape[axis].expected());
                let (mut windows, mut shape) = (windows.to_vec(), shape.to_vec());
                let pieces = pieces.into_iter().filter(|piece| piece.count > 0).map(|piece| {
                    (windows[axis].start, shape[axis]) = (piece.in_piece, Extent::Fixed(piece.count));
                    self.sliced(piece.node, &windows, &shape)
                });
                let pieces = pieces.collect();
                return self.join(pieces, axis);
            }
            _ => {}
        }
        self.graph.add(Kind::Slice(windows.to_vec()), vec![id], part)
    }

    /// What each piece of a join shares with `count` positions from `start`.
    fn overlaps(&self, pieces: &[NodeId], axis: usize, start: usize, count: usize) -> Vec<Overlap> {
        let mut end = 0;
        let overlap = |&node: &NodeId| {
            let own = end;
            end += self.graph[node].ty.shape[axis].expected();
            let first = own.max(start);
            Overlap {
                node,
                in_piece: first - own,
                in_range: first - start,
                count: end.min(start + count).saturating_sub(first),
            }
        };
        pieces.iter().map(overlap).collect()
    }

    /// `base` with `part`, which has its rank, in place of the elements from `corner` on.
    pub(crate) fn overwrite(&mut self, base: NodeId, corner: &[Start], part: NodeId) -> NodeId {
        let (ty, shape) = (self.graph[base].ty.clone(), self.graph[part].ty.shape.clone());
        if shape == ty.shape {
            return part;
        } else if shape.contains(&Extent::Fixed(0)) {
            return base;
        }
        let runs = corner.iter().zip(&shape).map(|(&start, &count)| Run { start, step: 1, count });
        let windows: Option<Vec<_>> = runs.zip(&ty.shape).map(|(run, &axis)| run.window(axis)).collect();
        let is_large = !matches!(ty.count(), (..=MAX_REBUILT_ELEMENTS, symbols) if symbols.is_empty());
        let is_in_place =
            is_large && matches!(self.graph[base].kind, Kind::Carried(_) | Kind::Insert | Kind::Final);
        match windows {
            Some(windows) if !is_in_place => {
                self.rejoined(base, &windows.iter().map(|window| window.start).collect_vec(), part)
            }
            _ => {
                let starts = corner.iter().map(|&start| self.start_node(start));
                let operands = [base, part].into_iter().chain(starts).collect();
                self.graph.add(Kind::Insert, operands, ty)
            }
        }
    }

    fn rejoined(&mut self, base: NodeId, corner: &[usize], part: NodeId) -> NodeId {
        let (Node { kind, operands, ty }, shape) =
            (self.graph[base].clone(), self.graph[part].ty.shape.clone());
        let Some(partial) = (0..ty.rank()).find(|&axis| shape[axis] != ty.shape[axis]) else { return part };
        let (axis, pieces) = match kind {
            Kind::Concatenate(axis) => (axis, operands),
            _ => {
                let (start, end) = (corner[partial], corner[partial] + shape[partial].expected());
                let ranges = [0..start, start..end, end..ty.shape[partial].expected()];
                let ranges = ranges.into_iter().filter(|range| !range.is_empty());
                (partial, ranges.map(|range| self.rows(base, partial, range.start, range.len())).collect())
            }
        };
        let mut corner = corner.to_vec();
        let pieces =
            self.overlaps(&pieces, axis, corner[axis], shape[axis].expected()).into_iter().map(|piece| {
                if piece.count == 0 {
                    return piece.node;
                }
                corner[axis] = piece.in_piece;
                let own = self.rows(part, axis, piece.in_range, piece.count);
                self.rejoined(piece.node, &corner, own)
            });
        let pieces = pieces.collect();
        self.join(pieces, axis)
    }

    /// Consecutive positions of one fixed axis.
    fn rows(&mut self, node: NodeId, axis: usize, start: usize, count: usize) -> NodeId {
        self.cut_axis(node, axis, Run { start: Start::Fixed(start), step: 1, count: Extent::Fixed(count) })
    }

    /// A run of one axis, and the whole of the others.
    pub(crate) fn cut_axis(&mut self, node: NodeId, axis: usize, run: Run) -> NodeId {
        let mut runs = self.graph[node].ty.shape.iter().map(|&size| Run::whole(size)).collect_vec();
        runs[axis] = run;
        self.cut(node, &runs)
    }
}

struct Overlap {
    node: NodeId,
    in_piece: usize,
    in_range: usize,
    count: usize,
}
