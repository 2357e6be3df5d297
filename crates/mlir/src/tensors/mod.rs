//! Values with MLIR's shapes, and the graph nodes that compute them. Nothing here knows MLIR's syntax.

mod indices;
mod loops;
mod scalars;
mod slices;
mod steps;
mod views;

use itertools::Itertools;
use matforge_ir::{Element, Extent, Freedom, Graph, Kind, NodeId, Order, Scalar, Type};
use rustc_hash::FxHashMap;

pub use loops::{Combiner, Field, Nest, Term};
pub use slices::Cut;
pub use views::inverse;

use crate::size::Size;
use crate::stop::Result;

/// A scalar, a vector or a tensor. Its node has the [extents](Size::extents) of each size as axes.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub node: NodeId,
    pub shape: Vec<Size>,
}

impl Tensor {
    pub fn scalar(node: NodeId) -> Self {
        Self { node, shape: vec![] }
    }

    /// Another node of the same shape.
    pub fn with(&self, node: NodeId) -> Self {
        Self { node, shape: self.shape.clone() }
    }
}

/// A graph that is being built.
pub struct Builder {
    pub graph: Graph,
    pub freedom: Freedom,
    known: FxHashMap<NodeId, indices::Known>,
}

impl Builder {
    pub fn new(freedom: Freedom) -> Self {
        Self { graph: Graph::default(), freedom, known: FxHashMap::default() }
    }

    /// A node that has one axis for each of the tensor's.
    pub fn node_of(&mut self, tensor: &Tensor) -> Result<NodeId> {
        let shape: Vec<_> = tensor.shape.iter().map(Size::extent).try_collect()?;
        Ok(self.graph.reshape(tensor.node, Order::RowMajor, &shape))
    }

    /// A tensor of this shape, from a node that has its elements.
    pub fn tensor_of(&mut self, node: NodeId, shape: Vec<Size>) -> Tensor {
        Tensor { node: self.graph.reshape(node, Order::RowMajor, &extents(&shape)), shape }
    }

    pub fn element(&self, node: NodeId) -> Element {
        self.graph[node].ty.element
    }

    fn add(&mut self, kind: Kind, operands: &[NodeId], shape: &[Size]) -> Tensor {
        let ty = Type { element: self.element(operands[0]), shape: extents(shape) };
        Tensor { node: self.graph.add(kind, operands.to_vec(), ty), shape: shape.to_vec() }
    }

    pub fn splat(&mut self, scalar: NodeId, shape: &[Size]) -> Tensor {
        Tensor { node: self.graph.splat(scalar, &extents(shape)), shape: shape.to_vec() }
    }

    /// What stands for elements that the program leaves undefined.
    pub fn zeros(&mut self, element: Element, shape: &[Size]) -> Tensor {
        let zero = self.graph.constant(element, Scalar::Int(0));
        self.splat(zero, shape)
    }
}

fn extents(shape: &[Size]) -> Vec<Extent> {
    shape.iter().flat_map(Size::extents).collect()
}

/// The graph's axes for some axes of `shape`.
fn graph_axes(shape: &[Size], axes: &[usize]) -> Vec<usize> {
    let first = |axis: usize| shape[..axis].iter().flat_map(Size::extents).count();
    axes.iter().flat_map(|&axis| first(axis)..first(axis + 1)).collect()
}

fn pick(shape: &[Size], axes: &[usize]) -> Vec<Size> {
    axes.iter().map(|&axis| shape[axis].clone()).collect_vec()
}
