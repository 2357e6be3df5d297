//! A pure DAG of shaped values.

use std::hash::{Hash, Hasher};
use std::ops::{Index, Range};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    Classification, Contraction, Element, Extent, Freedom, Kind, Op, Order, Requirement, Scalar, Type, Window,
};

/// A node of one [`Graph`]. Operands have lower numbers than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeId(u32);

impl NodeId {
    /// The node's position, for tables beside the graph.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// The operation.
    pub kind: Kind,
    /// Its operands.
    pub operands: Vec<NodeId>,
    /// The type of its result.
    pub ty: Type,
}

/// A function from inputs to results. Equal nodes are stored once, so common subexpressions are shared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Graph {
    nodes: Vec<Node>,
    #[serde(skip)]
    numbering: FxHashMap<Node, NodeId>,
    inputs: Vec<NodeId>,
    /// The values that the graph returns.
    pub results: Vec<NodeId>,
    /// The products as the source wrote them, for reports. Rewrites and comparisons ignore them.
    pub written: Vec<Classification>,
    /// What a caller must check before it computes the graph. Rewrites drop them.
    pub requirements: Vec<Requirement>,
}

impl Graph {
    /// A graph with the inputs of this one and nothing else, for a rewrite to fill.
    pub fn with_same_inputs(&self) -> Self {
        let mut graph = Self::default();
        for &input in &self.inputs {
            graph.input(self[input].ty.clone());
        }
        graph
    }

    /// The input nodes, in order.
    pub fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    /// Every node, operands before users.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// How often each node is a result, or an operand of something that the results need.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.nodes.len()];
        for result in &self.results {
            counts[result.index()] += 1;
        }
        for (id, node) in self.nodes().rev() {
            if counts[id.index()] > 0 {
                node.operands.iter().for_each(|operand| counts[operand.index()] += 1);
            }
        }
        counts
    }

    /// Adds a node, or finds its equal.
    pub fn add(&mut self, kind: Kind, operands: Vec<NodeId>, ty: Type) -> NodeId {
        *self.numbering.entry(Node { kind, operands, ty }).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    /// Adds the next input.
    pub fn input(&mut self, ty: Type) -> NodeId {
        let input = self.add(Kind::Input(self.inputs.len()), vec![], ty);
        self.inputs.push(input);
        input
    }

    /// Applies an operation other than a conversion, a bitcast or an external one.
    pub fn elementwise(&mut self, op: Op, freedom: Freedom, operands: &[NodeId]) -> NodeId {
        let mut ty = self[operands[operands.len() - 1]].ty.clone();
        if let Op::Compare(_) = op {
            ty.element = Element::Bool;
        }
        let freedom = effective(freedom, ty.element);
        self.add(Kind::Elementwise(op, freedom), operands.to_vec(), ty)
    }

    /// A scalar constant, rounded or wrapped to `element`.
    pub fn constant(&mut self, element: Element, value: Scalar) -> NodeId {
        let part = element.part();
        let real = self.add(Kind::Constant([value.to_bits(part)].into()), vec![], Type::fixed(part, &[]));
        self.convert(real, element)
    }

    /// Converts each element to another type.
    pub fn convert(&mut self, value: NodeId, element: Element) -> NodeId {
        let ty = Type { element, ..self[value].ty.clone() };
        if ty == self[value].ty {
            value
        } else {
            self.add(Kind::Elementwise(Op::Convert, Freedom::NONE), vec![value], ty)
        }
    }

    /// Reads the bits of each element as another type of the same width.
    pub fn bitcast(&mut self, value: NodeId, element: Element) -> NodeId {
        let ty = Type { element, ..self[value].ty.clone() };
        self.add(Kind::Elementwise(Op::Bitcast, Freedom::NONE), vec![value], ty)
    }

    /// Whether a node converts its operand to a type that has all its values.
    pub fn is_widening(&self, id: NodeId) -> bool {
        let Node { kind, operands, ty } = &self[id];
        matches!(kind, Kind::Elementwise(Op::Convert, _))
            && ty.element.holds_all_of(self[operands[0]].ty.element)
    }

    /// Repeats a scalar.
    pub fn splat(&mut self, scalar: NodeId, shape: &[Extent]) -> NodeId {
        if shape.is_empty() {
            return scalar;
        }
        let ty = Type { element: self[scalar].ty.element, shape: shape.to_vec() };
        self.add(Kind::Broadcast(vec![]), vec![scalar], ty)
    }

    /// The scalar that `value` repeats, if it is a splat.
    pub fn splat_of(&self, value: NodeId) -> Option<NodeId> {
        matches!(&self[value].kind, Kind::Broadcast(axes) if axes.is_empty()).then(|| self[value].operands[0])
    }

    /// Reorders the axes.
    pub fn permute(&mut self, value: NodeId, axes: &[usize]) -> NodeId {
        if axes.is_sorted() {
            return value;
        }
        let ty = &self[value].ty;
        let ty = Type { element: ty.element, shape: axes.iter().map(|&axis| ty.shape[axis]).collect() };
        self.add(Kind::Permute(axes.to_vec()), vec![value], ty)
    }

    /// Gives the elements another shape.
    pub fn reshape(&mut self, value: NodeId, order: Order, shape: &[Extent]) -> NodeId {
        if self[value].ty.shape == shape {
            return value;
        }
        let ty = Type { element: self[value].ty.element, shape: shape.to_vec() };
        self.add(Kind::Reshape(order), vec![value], ty)
    }

    /// The elements whose position along an axis is in a range.
    pub fn part(&mut self, value: NodeId, axis: usize, range: Range<usize>) -> NodeId {
        let mut ty = self[value].ty.clone();
        let mut windows = vec![Window::WHOLE; ty.rank()];
        (windows[axis].start, ty.shape[axis]) = (range.start, Extent::Fixed(range.len()));
        if ty == self[value].ty { value } else { self.add(Kind::Slice(windows), vec![value], ty) }
    }

    /// Joins one or more values along an axis of fixed size.
    pub fn concatenate(&mut self, parts: &[NodeId], axis: usize) -> NodeId {
        let mut ty = self[parts[0]].ty.clone();
        ty.shape[axis] = Extent::Fixed(parts.iter().map(|&part| self[part].ty.shape[axis].expected()).sum());
        if let [only] = parts { *only } else { self.add(Kind::Concatenate(axis), parts.to_vec(), ty) }
    }

    /// Multiplies two values.
    pub fn contract(&mut self, maps: Contraction, freedom: Freedom, operands: [NodeId; 2]) -> NodeId {
        let extents = self.loop_extents(&maps, &operands);
        let element = self[operands[0]].ty.element;
        let ty = Type { element, shape: maps.result.iter().map(|&index| extents[index]).collect() };
        self.add(Kind::Contract(maps, effective(freedom, element)), operands.to_vec(), ty)
    }

    /// The extent of each loop of a contraction.
    pub fn loop_extents(&self, maps: &Contraction, operands: &[NodeId]) -> Vec<Extent> {
        let mut extents = vec![Extent::Fixed(1); maps.loops()];
        for (map, &operand) in maps.operands.iter().zip(operands) {
            for (&index, &extent) in map.iter().zip(&self[operand].ty.shape) {
                extents[index] = extent;
            }
        }
        extents
    }
}

/// Integers wrap, so no order of operations changes their result.
fn effective(freedom: Freedom, element: Element) -> Freedom {
    if element.rounds() { freedom } else { Freedom::ALL }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Serialize for Graph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Graph {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut graph = Self::deserialize(deserializer)?;
        graph.numbering = graph.nodes().map(|(id, node)| (node.clone(), id)).collect();
        Ok(graph)
    }
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes && self.results == other.results && self.requirements == other.requirements
    }
}

impl Eq for Graph {}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.nodes, &self.results).hash(state);
    }
}
