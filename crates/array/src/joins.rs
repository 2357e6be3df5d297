//! `concatenate` and `block`.

use itertools::Itertools;
use matforge_ir::{Extent, Kind, NodeId};

use crate::{Builder, Problem, Result, Value, limits};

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
            } else if shape[axis].fixed().is_none() && parts.len() > 1 {
                return Err(self.blame_among(
                    Problem::RunTimeSize("joining"),
                    parts,
                    [(position, Some(axis))],
                ));
            }
        }
        let common = self.common(parts)?;
        let nodes = self.operands(parts, common)?;
        let node = self.join(nodes, axis);
        self.value(node, common.class)
    }

    /// Concatenates nodes that are known to fit together.
    pub(crate) fn join(&mut self, mut parts: Vec<NodeId>, axis: usize) -> NodeId {
        let first = parts[0];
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
