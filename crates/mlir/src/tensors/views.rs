//! Reshapes, transposes, broadcasts and joins. Constants are rearranged now, so that the planner can pack them.

use std::sync::Arc;

use itertools::Itertools;
use matforge_ir::{Element, Kind, NodeId, Op, Order, Type, Window};

use super::{Builder, Cut, Tensor, extents, graph_axes, pick};
use crate::size::Size;
use crate::stop::Result;

/// Padding a constant at compile time must not make it many times larger.
const MAX_GROWTH: usize = 16;

impl Builder {
    /// From the bits of each element, or of one that stands for all.
    pub fn constant(&mut self, bits: Arc<[u64]>, element: Element, shape: &[Size]) -> Tensor {
        let is_splat = bits.len() == 1;
        let ty = Type { element, shape: if is_splat { vec![] } else { extents(shape) } };
        let node = self.graph.add(Kind::Constant(bits), vec![], ty);
        if is_splat { self.splat(node, shape) } else { Tensor { node, shape: shape.to_vec() } }
    }

    fn table_of(&self, node: NodeId) -> Option<Arc<[u64]>> {
        if let Kind::Constant(bits) = &self.graph[node].kind { Some(bits.clone()) } else { None }
    }

    /// A reshape, a permutation or a slice.
    pub(super) fn view(&mut self, kind: Kind, source: &Tensor, shape: &[Size]) -> Tensor {
        let own = &self.graph[source.node].ty;
        if let Some(scalar) = self.graph.splat_of(source.node).or((own.rank() == 0).then_some(source.node)) {
            return self.splat(scalar, shape);
        }
        let sizes: Option<Vec<_>> = shape.iter().map(Size::fixed).collect();
        let (Some(bits), Some(sizes)) = (self.table_of(source.node), sizes) else {
            return self.add(kind, &[source.node], shape);
        };
        let strides = Order::RowMajor.strides(&own.resolve(&[]));
        let step = |window: &Window, stride: usize| stride.wrapping_mul(window.step as usize);
        let bits = match kind {
            Kind::Permute(axes) => gathered(&bits, 0, axes.iter().map(|&axis| strides[axis]).zip(sizes)),
            Kind::Slice(windows) => {
                let first = windows.iter().zip(&strides).map(|(window, stride)| window.start * stride).sum();
                gathered(
                    &bits,
                    first,
                    windows.iter().zip(strides).map(|(own, stride)| step(own, stride)).zip(sizes),
                )
            }
            _ => bits,
        };
        self.constant(bits, own.element, shape)
    }

    pub fn reshape(&mut self, source: &Tensor, shape: &[Size]) -> Result<Tensor> {
        Size::product(&source.shape).equate(&Size::product(shape))?;
        let mut node = source.node;
        if let Kind::Reshape(_) = self.graph[node].kind {
            node = self.graph[node].operands[0];
        }
        Ok(match self.graph[node].ty.shape == extents(shape) {
            true => Tensor { node, shape: shape.to_vec() },
            false if shape.contains(&0.into()) => self.zeros(self.element(node), shape),
            false => self.view(Kind::Reshape(Order::RowMajor), &source.with(node), shape),
        })
    }

    /// Axis `i` of the result is axis `axes[i]` of `source`.
    pub fn permute(&mut self, source: &Tensor, axes: &[usize]) -> Tensor {
        if axes.is_sorted() {
            return source.clone();
        }
        self.view(Kind::Permute(graph_axes(&source.shape, axes)), source, &pick(&source.shape, axes))
    }

    /// Axis `i` of `source` is indexed by axis `axes[i]` of the result. One of size 1 is repeated.
    pub fn broadcast(&mut self, source: &Tensor, axes: &[usize], shape: &[Size]) -> Tensor {
        if axes.len() == shape.len() && axes.iter().all_unique() && pick(shape, axes) == source.shape {
            return self.permute(source, &inverse(axes));
        }
        let scalar = self.graph.splat_of(source.node).or(axes.is_empty().then_some(source.node));
        if let Some(scalar) = scalar {
            return self.splat(scalar, shape);
        }
        let targets = |(own, &axis): (&Size, &usize)| {
            graph_axes(shape, &[axis]).into_iter().take(own.extents().count())
        };
        self.add(
            Kind::Broadcast(source.shape.iter().zip(axes).flat_map(targets).collect()),
            &[source.node],
            shape,
        )
    }

    /// Joins at least one part along an axis.
    pub fn concatenate(&mut self, parts: &[Tensor], axis: usize) -> Result<Tensor> {
        let mut shape = parts[0].shape.clone();
        for part in parts {
            (0..shape.len())
                .filter(|&own| own != axis)
                .try_for_each(|own| part.shape[own].equate(&shape[own]))?;
        }
        let filled = parts.iter().filter(|part| part.shape[axis].factor > 0).collect_vec();
        if filled.len() < 2 {
            return Ok(filled.first().map_or(&parts[0], |only| only).clone());
        }
        let Some(total) = filled.iter().map(|part| part.shape[axis].fixed()).sum::<Option<usize>>() else {
            return self.join_dynamic(&filled, axis);
        };
        shape[axis] = total.into();
        if let Some(bits) = self.joined_constants(&filled, axis, &shape) {
            return Ok(self.constant(bits, self.element(parts[0].node), &shape));
        }
        let nodes = filled.iter().map(|part| part.node).collect_vec();
        Ok(self.add(Kind::Concatenate(graph_axes(&shape, &[axis])[0]), &nodes, &shape))
    }

    fn join_dynamic(&mut self, parts: &[&Tensor], axis: usize) -> Result<Tensor> {
        let (mut end, mut cuts) = (self.index(0), vec![]);
        for part in parts {
            let (size, length) = (part.shape[axis].clone(), self.size(&part.shape[axis]));
            cuts.push(Cut { start: end, step: 1, size });
            end = self.apply(Op::Add, &[end, length]);
        }
        let mut shape = parts[0].shape.clone();
        shape[axis] = self.as_size(end)?;
        let ty = Type { element: self.element(parts[0].node), shape: extents(&shape) };
        let empty = Tensor { node: self.graph.add(Kind::Empty, vec![], ty), shape };
        parts.iter().zip(&cuts).try_fold(empty, |whole, (part, cut)| self.put(&whole, axis, cut, part))
    }

    fn joined_constants(&self, parts: &[&Tensor], axis: usize, shape: &[Size]) -> Option<Arc<[u64]>> {
        let table = |part: &&Tensor| self.table_of(self.graph.splat_of(part.node).unwrap_or(part.node));
        let tables: Vec<_> = parts.iter().map(table).collect::<Option<_>>()?;
        let total = Size::product(shape).fixed().filter(|&total| total > 0)?;
        if total > MAX_GROWTH * tables.iter().map(|bits| bits.len()).sum::<usize>() {
            return None;
        }
        let mut joined = Vec::with_capacity(total);
        for row in 0..Size::product(&shape[..axis]).factor {
            for (part, bits) in parts.iter().zip(&tables) {
                let length = Size::product(&part.shape[axis..]).factor;
                joined.extend((row * length..).take(length).map(|at| bits[at.min(bits.len() - 1)]));
            }
        }
        Some(joined.into())
    }

    /// Puts `before` and `after` copies of the scalar `filler` round one axis.
    pub fn pad(
        &mut self,
        source: &Tensor,
        axis: usize,
        [before, after]: [Size; 2],
        filler: NodeId,
    ) -> Result<Tensor> {
        let [before, after] = [before, after].map(|length| {
            let mut shape = source.shape.clone();
            shape[axis] = length;
            self.splat(filler, &shape)
        });
        self.concatenate(&[before, source.clone(), after], axis)
    }
}

/// The permutation that undoes `axes`.
pub fn inverse(axes: &[usize]) -> Vec<usize> {
    (0..axes.len()).sorted_by_key(|&position| axes[position]).collect()
}

/// The elements that axes reach from `first`, each with a wrapping stride and a size.
fn gathered(bits: &[u64], first: usize, axes: impl Iterator<Item = (usize, usize)>) -> Arc<[u64]> {
    let positions = axes.fold(vec![first], |starts, (stride, size)| {
        let line = |start: usize| (0..size).map(move |at| start.wrapping_add(stride.wrapping_mul(at)));
        starts.into_iter().flat_map(line).collect()
    });
    positions.into_iter().map(|position| bits[position]).collect()
}
