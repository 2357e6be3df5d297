//! `concatenate`, `stack`, `block` and `split`.

use itertools::Itertools;
use matforge_ir::{Extent, Kind, NodeId};

use crate::windows::Start;
use crate::{Builder, Object, Problem, Result, Value, limits};

/// A join of a join with itself doubles its parts, so merging them must stop somewhere.
const MAX_MERGED_PARTS: usize = 256;

/// The argument of `block`.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// An array or a scalar.
    Array(Value),
    /// Blocks side by side. The innermost lists run along the last axis.
    List(Vec<Block>),
}

impl Builder {
    /// `concatenate(parts, axis)`.
    pub fn concatenate(&mut self, parts: &[Value], axis: i64) -> Result<Value> {
        let &first = parts.first().ok_or(Problem::NothingToJoin)?;
        let axis = self.axes(first, &[axis])?[0];
        let expected = self.shape(first);
        for (position, &part) in parts.iter().enumerate() {
            let shape = self.shape(part);
            if shape.len() != expected.len() {
                return Err(self.blame_among(Problem::Parts, parts, [(0, None), (position, None)]));
            } else if let Some(other) =
                (0..shape.len()).find(|&other| other != axis && shape[other] != expected[other])
            {
                return Err(self.blame_among(
                    Problem::Parts,
                    parts,
                    [(0, Some(other)), (position, Some(other))],
                ));
            }
        }
        let common = self.common(parts)?;
        let nodes = self.operands(parts, common)?;
        let is_fixed = nodes.iter().all(|&node| self.graph[node].ty.shape[axis].fixed().is_some());
        let node = if is_fixed { self.join(nodes, axis) } else { self.join_at_run_time(&nodes, axis)? };
        self.value(node, common.class)
    }

    fn join_at_run_time(&mut self, parts: &[NodeId], axis: usize) -> Result<NodeId> {
        let mut ends = vec![Extent::Fixed(0)];
        for (&part, start) in parts.iter().zip(0..) {
            let end = ends[start].linear().plus(&self.graph[part].ty.shape[axis].linear());
            ends.push(end.and_then(|end| end.extent()).ok_or(Problem::ComputedSize)?);
        }
        let mut ty = self.graph[parts[0]].ty.clone();
        ty.shape[axis] = ends[parts.len()];
        let mut corner = vec![Start::Fixed(0); ty.rank()];
        let mut whole = self.graph.add(Kind::Empty, vec![], ty);
        for (&part, start) in parts.iter().zip(ends) {
            corner[axis] = self.start_at(start);
            whole = self.overwrite(whole, &corner, part);
        }
        Ok(whole)
    }

    /// `stack(parts, axis)`.
    pub fn stack(&mut self, parts: &[Value], axis: i64) -> Result<Value> {
        let &first = parts.first().ok_or(Problem::NothingToJoin)?;
        if let Some(other) = parts.iter().position(|&part| self.shape(part) != self.shape(first)) {
            return Err(self.blame_among(Problem::Parts, parts, [(0, None), (other, None)]));
        }
        let parts: Vec<_> = parts.iter().map(|&part| self.expand_dims(part, &[axis])).try_collect()?;
        self.concatenate(&parts, axis)
    }

    /// `split(x, cuts, axis)`: the pieces between positions.
    pub fn split(&mut self, value: Value, cuts: &[Object], axis: i64) -> Result<Vec<Value>> {
        let axis = self.axis(value, axis)?;
        let bounds = [&Object::None].into_iter().chain(cuts).chain([&Object::None]).cloned();
        bounds
            .tuple_windows()
            .map(|(start, stop)| self.along(value, axis, Object::slice(start, stop, Object::None)))
            .collect()
    }

    /// Concatenates nodes that are known to fit together.
    pub(crate) fn join(&mut self, mut parts: Vec<NodeId>, axis: usize) -> NodeId {
        let first = parts[0];
        // Item assignment would otherwise nest a join for each item.
        let pieces = |&part: &NodeId| match &self.graph[part] {
            node if node.kind == Kind::Concatenate(axis) && node.operands.len() < MAX_MERGED_PARTS => {
                node.operands.clone()
            }
            _ => vec![part],
        };
        parts = parts.iter().flat_map(pieces).collect();
        let length = |part: &NodeId| self.graph[*part].ty.shape[axis].fixed();
        parts.retain(|part| length(part) != Some(0));
        match parts[..] {
            [] => first,
            [only] => only,
            _ => {
                let mut ty = self.graph[first].ty.clone();
                ty.shape[axis] = Extent::Fixed(parts.iter().filter_map(length).sum());
                self.steps += parts.len();
                self.graph.add(Kind::Concatenate(axis), parts, ty)
            }
        }
    }

    /// `block(arrays)`. An error's positions count lists as well as arrays, each list before its items.
    pub fn block(&mut self, arrays: &Block) -> Result<Value> {
        let (mut level, mut depth) = (vec![arrays], 0);
        loop {
            let (lists, values): (Vec<_>, Vec<_>) = level.into_iter().partition_map(|block| match block {
                Block::List(items) => itertools::Either::Left(items),
                Block::Array(value) => itertools::Either::Right(*value),
            });
            if lists.is_empty() {
                let rank = values.into_iter().map(|value| self.shape(value).len()).fold(depth, usize::max);
                return self.assemble(arrays, depth, rank, &mut 0);
            } else if !values.is_empty() {
                return Err(Problem::RaggedBlock.into());
            } else if depth == limits::RANK {
                return Err(Problem::TooManyAxes.into());
            }
            (level, depth) = (lists.into_iter().flatten().collect(), depth + 1);
        }
    }

    /// Joins lists that are nested `depth` deep. `seen` counts the blocks so far.
    fn assemble(&mut self, block: &Block, depth: usize, rank: usize, seen: &mut usize) -> Result<Value> {
        *seen += 1;
        match block {
            Block::Array(value) => {
                let own = self.shape(*value);
                let padding = std::iter::repeat_n(Extent::Fixed(1), rank - own.len());
                self.reshape(*value, &padding.chain(own).map(Some).collect_vec())
            }
            Block::List(items) => {
                let (mut positions, mut parts) = (vec![], vec![]);
                for item in items {
                    positions.push(*seen);
                    parts.push(self.assemble(item, depth - 1, rank, seen)?);
                }
                self.concatenate(&parts, -(depth as i64))
                    .map_err(|error| error.renumbered(|part| positions[part]))
            }
        }
    }
}
