//! The builder's state: inputs go in, a graph comes out.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use matforge_ir::{Element, Extent, Freedom, Graph, Kind, Node, NodeId, Op, Scalar, Type};

use crate::value::{Class, Form};
use crate::{Error, Operand, Problem, Result, Value, limits};

/// Builds the graph of one function from NumPy's operations.
#[derive(Clone, Debug)]
pub struct Builder {
    pub(crate) graph: Graph,
    pub(crate) freedom: Freedom,
    /// Element types mix as in NumPy.
    pub(crate) is_numpy: bool,
    /// The name of each run-time size, for messages.
    pub size_names: Vec<String>,
    /// Whether each of the first nodes is made of constants alone.
    pub(crate) constants: Vec<bool>,
    /// The counter of each loop that has begun and not ended, the outermost first.
    pub(crate) open_loops: Vec<NodeId>,
    /// The number of loops so far.
    pub(crate) loops: usize,
    /// Nodes copied and elements computed, beside the nodes of the graph.
    pub(crate) steps: usize,
    /// What each weak node became in the types that it has met.
    pub(crate) adopted: HashMap<(NodeId, Element), NodeId>,
    /// The matrix that each inverse is the inverse of.
    pub(crate) inverses: HashMap<NodeId, Value>,
}

impl Builder {
    /// An empty function. If `strict`, its arithmetic keeps source order and rounds every step.
    pub fn new(strict: bool) -> Self {
        Self {
            graph: Graph::default(),
            freedom: if strict { Freedom::NONE } else { Freedom::ALL },
            is_numpy: false,
            size_names: vec![],
            constants: vec![],
            open_loops: vec![],
            loops: 0,
            steps: 0,
            adopted: HashMap::new(),
            inverses: HashMap::new(),
        }
    }

    /// The same with NumPy's types: mixed operands are promoted, and only Python's numbers are weak.
    pub fn numpy(strict: bool) -> Self {
        Self { is_numpy: true, ..Self::new(strict) }
    }

    /// Adds the next input, a scalar that is weak like a Python number. It is a bool, an i64, an f64 or a c128.
    pub fn weak_input(&mut self, element: Element) -> Value {
        Value(Form::Weak(self.graph.input(Type::fixed(element, &[])), Class::of(element)))
    }

    /// Adds the next input.
    pub fn input(&mut self, ty: Type) -> Result<Value> {
        limits::check(&ty.shape)?;
        Ok(Value(Form::Typed(self.graph.input(ty))))
    }

    /// The element type and shape. A weak value reports the type that it has if it meets no other.
    pub fn ty(&self, value: Value) -> Type {
        match value.0 {
            Form::Typed(node) | Form::Weak(node, _) => self.graph[node].ty.clone(),
            Form::Literal(_, class) => Type::fixed(class.default_element(), &[]),
        }
    }

    /// The number of axes.
    pub fn rank(&self, value: Value) -> usize {
        self.ty(value).rank()
    }

    /// A type, with its run-time sizes by name.
    pub fn spell(&self, ty: &Type) -> String {
        match ty.rank() {
            0 => ty.element.to_string(),
            _ => {
                format!("{}[{}]", ty.element, ty.shape.iter().map(|&size| self.spell_size(size)).format(", "))
            }
        }
    }

    /// The same for one size.
    pub fn spell_size(&self, size: Extent) -> String {
        size.spell(|number| {
            self.size_names.get(number).cloned().unwrap_or_else(|| Extent::Symbol(number).to_string())
        })
    }

    /// The size of each axis.
    pub fn shape(&self, value: Value) -> Vec<Extent> {
        self.ty(value).shape
    }

    /// A measure of the time and memory spent so far, by which a caller can bound them.
    pub fn work(&self) -> usize {
        self.graph.nodes().len() + self.steps
    }

    /// Checks that a value has a declared type. A weak value takes it.
    pub fn conform(&mut self, value: Value, declared: &Type) -> Result<Value> {
        let own = self.ty(value);
        let fits = match value.weak_class() {
            Some(class) => class <= Class::of(declared.element),
            None => own.element == declared.element,
        };
        if !fits || own.shape != declared.shape {
            return Err(self.blame(Problem::Declared(declared.clone()), value, None));
        }
        let [node] = self.nodes_as([value], declared.element)?;
        Ok(Value(Form::Typed(node)))
    }

    /// The graph that computes `results` from the inputs, without the nodes that they do not need.
    pub fn finish(mut self, results: &[Value]) -> Result<Graph> {
        let mut nodes = vec![];
        for &result in results {
            nodes.extend(self.nodes_as([result], self.ty(result).element)?);
        }
        let mut graph = self.extract(self.graph.with_same_inputs(), &nodes);
        graph.written = self.graph.written;
        graph.requirements = self.graph.requirements;
        let loops = graph.enclosing_loops();
        if graph.results.iter().any(|result| !loops[result.index()].is_empty()) {
            return Err(Problem::Escaped.into());
        }
        let weight = |node: &Node| if let Kind::Concatenate(_) = node.kind { node.operands.len() } else { 1 };
        let operations: usize = graph.nodes().map(|(_, node)| weight(node)).sum();
        if operations > limits::NODES { Err(Problem::TooManyNodes.into()) } else { Ok(graph) }
    }

    /// Copies `results` and all that they need into `graph`.
    pub(crate) fn extract(&self, mut graph: Graph, results: &[NodeId]) -> Graph {
        let (mut needed, mut pending) = (BTreeSet::new(), results.to_vec());
        while let Some(node) = pending.pop() {
            if needed.insert(node) {
                pending.extend(&self.graph[node].operands);
            }
        }
        let mut copies = HashMap::new();
        for id in needed {
            let node = &self.graph[id];
            let operands = node.operands.iter().map(|operand| copies[operand]).collect();
            copies.insert(id, graph.add(node.kind.clone(), operands, node.ty.clone()));
        }
        graph.results = results.iter().map(|result| copies[result]).collect();
        graph
    }

    /// Hands out the result of an operation, which is weak if it has a class.
    pub(crate) fn value(&mut self, node: NodeId, class: Option<Class>) -> Result<Value> {
        let shape = self.graph[node].ty.shape.clone();
        limits::check(&shape)?;
        // Sizes are added and compared as formulas, which holds only while none is negative.
        let mut formulas = shape.iter().filter(|size| matches!(size, Extent::Computed(_)));
        formulas.try_for_each(|size| self.require_within(&size.linear(), vec![]))?;
        let node = self.unless_empty(node);
        let value = Value(class.map_or(Form::Typed(node), |class| Form::Weak(node, class)));
        if self.is_numpy && class.is_some() && self.graph[node].ty.rank() > 0 {
            self.harden(value)
        } else {
            Ok(value)
        }
    }

    /// The node, or a constant if it has no elements or combines none, so that later passes meet few such.
    pub(crate) fn unless_empty(&mut self, id: NodeId) -> NodeId {
        let is_empty = |id: &NodeId| self.graph[*id].ty.shape.contains(&Extent::Fixed(0));
        let node = &self.graph[id];
        let op = match &node.kind {
            Kind::Reduce(op, ..) if node.operands.iter().any(is_empty) => op,
            Kind::Contract(..) if node.operands.iter().any(is_empty) => &Op::Add,
            _ if is_empty(&id) => &Op::Add,
            _ => return id,
        };
        self.table(&[Scalar::identity(op, node.ty.element.part())], node.ty.clone())
    }

    /// The node of a value in its own type.
    pub(crate) fn node(&mut self, value: Value) -> Result<NodeId> {
        match value.0 {
            Form::Typed(node) | Form::Weak(node, _) => Ok(node),
            Form::Literal(_, class) => self.nodes_as([value], class.default_element()).map(|[node]| node),
        }
    }

    pub(crate) fn zeros_of(&mut self, element: Element, shape: &[Extent]) -> NodeId {
        let zero = self.graph.constant(element, Scalar::Int(0));
        self.graph.splat(zero, shape)
    }

    /// Adds a node that has the element type of its one operand.
    pub(crate) fn derive(&mut self, kind: Kind, operand: NodeId, shape: Vec<Extent>) -> NodeId {
        let element = self.graph[operand].ty.element;
        self.graph.add(kind, vec![operand], Type { element, shape })
    }

    /// An error in the only operand.
    pub(crate) fn blame(&self, problem: Problem, value: Value, axis: Option<usize>) -> Error {
        self.blame_among(problem, &[value], [(0, axis)])
    }

    /// An error in some of `values`, each given by its position and perhaps an axis.
    pub(crate) fn blame_among(
        &self,
        problem: Problem,
        values: &[Value],
        faults: impl IntoIterator<Item = (usize, Option<usize>)>,
    ) -> Error {
        let operand = |(position, axis)| Operand { position, ty: self.ty(values[position]), axis };
        Error { problem, operands: faults.into_iter().map(operand).collect() }
    }
}
