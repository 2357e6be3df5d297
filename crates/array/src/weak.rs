//! How operands agree on an element type, and how a weak value takes one.

use itertools::Itertools;
use matforge_ir::{Element, Graph, Kind, Node, NodeId, Op, Scalar, Type, interpret};

use crate::promotion::{complex, promote};
use crate::value::{Class, Form};
use crate::{Builder, Problem, Result, Value};

/// A weak array that takes more steps than this to compute is computed at run time, not stored as a table.
const FOLDING_STEPS: usize = 1 << 15;

/// The element type in which an operation works. It has a class if the operation's result is weak.
#[derive(Clone, Copy)]
pub(crate) struct Common {
    pub element: Element,
    pub class: Option<Class>,
}

impl Common {
    /// For an operation whose result may leave the class of its operands, as a sum of ones does.
    pub fn at_least(self, class: Class) -> Self {
        Self { class: self.class.map(|own| own.max(class.min(Class::of(self.element)))), ..self }
    }
}

impl Builder {
    /// The type on which `values` agree. A weak value of a greater class than the others widens them.
    pub(crate) fn common(&self, values: &[Value]) -> Result<Common> {
        let elements = values.iter().map(|&value| self.ty(value).element).collect_vec();
        let class = values.iter().filter_map(|value| value.weak_class()).max().unwrap_or(Class::Truth);
        let mut typed = values.iter().positions(|value| !value.is_weak());
        let Some(first) = typed.next() else {
            let widest = elements.into_iter().map(Class::of).max().unwrap_or(Class::Float);
            return Ok(Common { element: widest.default_element(), class: Some(class) });
        };
        // A real array goes with the complex ones of its precision.
        let differs = |&other: &usize| elements[other].part() != elements[first].part();
        if let Some(other) = typed.clone().find(differs).filter(|_| !self.is_numpy) {
            return Err(self.blame_among(Problem::MixedElements, values, [(first, None), (other, None)]));
        }
        // Promotion is not associative, and NumPy starts from the highest kind.
        let highest =
            typed.map(|other| elements[other]).chain([elements[first]]).sorted_by_key(|&own| Class::of(own));
        let element = highest.rev().fold(Element::Bool, promote);
        let element = match class {
            _ if class <= Class::of(element) => element,
            Class::Complex if element.is_float() => complex(element),
            _ => class.default_element(),
        };
        Ok(Common { element, class: None })
    }

    /// The operands in the type `common`.
    pub(crate) fn in_common<const N: usize>(
        &mut self,
        mut values: [Value; N],
        common: Common,
    ) -> Result<[Value; N]> {
        let nodes = self.operands(&values, common);
        for (position, value) in values.iter_mut().enumerate() {
            *value = match (value.as_literal(), common.class) {
                (Some(_), Some(class))
                    if self.ty(*value).element == common.element && class == Class::of(common.element) =>
                {
                    *value
                }
                (Some(number), Some(_)) if common.element.is_float() => {
                    Value(Form::Literal(number.convert(Element::F64), Class::Float))
                }
                _ => self.value(nodes.clone()?[position], common.class)?,
            };
        }
        Ok(values)
    }

    /// The value in a type that it must fit if it is a literal. The result is not weak.
    pub(crate) fn typed_as(&mut self, value: Value, element: Element) -> Result<Value> {
        let [node] = self.nodes_as([value], element)?;
        self.value(node, None)
    }

    /// The nodes of the operands of an operation that works in `common`.
    pub(crate) fn operands(&mut self, values: &[Value], common: Common) -> Result<Vec<NodeId>> {
        let operand = |(position, &value): (usize, &Value)| {
            match value.0 {
                // Its table is computed once, when the result meets a type.
                Form::Weak(node, _) if common.class.is_some() => Ok(self.graph.convert(node, common.element)),
                _ => self.node_as(value, common.element),
            }
            .map_err(|problem| self.blame_among(problem, values, [(position, None)]))
        };
        values.iter().enumerate().map(operand).collect()
    }

    pub(crate) fn nodes_as<const N: usize>(
        &mut self,
        values: [Value; N],
        element: Element,
    ) -> Result<[NodeId; N]> {
        let nodes = self.operands(&values, Common { element, class: None })?;
        Ok(std::array::from_fn(|position| nodes[position]))
    }

    fn node_as(&mut self, value: Value, element: Element) -> std::result::Result<NodeId, Problem> {
        let key = if let Form::Weak(node, _) = value.0 { Some((node, element)) } else { None };
        if let Some(&node) = key.and_then(|key| self.adopted.get(&key)) {
            return Ok(node);
        }
        let node = match self.known_elements(value) {
            Some(numbers) => self.checked_table(&numbers, Type { element, shape: self.shape(value) })?,
            None => self.convert_at_run_time(value, element),
        };
        self.adopted.extend(key.zip(Some(node)));
        Ok(node)
    }

    /// `x.astype(element)`. The result is not weak.
    pub fn astype(&mut self, value: Value, element: Element) -> Result<Value> {
        let node = match self.known_elements(value) {
            Some(numbers) => self.table(&numbers, Type { element, shape: self.shape(value) }),
            None => self.convert_at_run_time(value, element),
        };
        self.value(node, None)
    }

    /// Spares the two commonest weak values that are not constant their detour through f64.
    fn convert_at_run_time(&mut self, value: Value, element: Element) -> NodeId {
        let node = match value.0 {
            Form::Typed(node) => return self.graph.convert(node, element),
            Form::Literal(number, _) => return self.graph.constant(element, number),
            Form::Weak(node, _) if element.is_complex() => return self.graph.convert(node, element),
            Form::Weak(node, _) => node,
        };
        let Node { kind, operands, .. } = self.graph[node].clone();
        match (kind, &operands[..]) {
            // eye(N)
            (Kind::Elementwise(Op::Convert, _), &[truth])
                if self.graph[truth].ty.element == Element::Bool =>
            {
                self.graph.convert(truth, element)
            }
            // where(x > 0, 1.0, 0.1)
            (Kind::Elementwise(Op::Select, freedom), &[condition, then, otherwise]) => {
                let [then, otherwise] = [then, otherwise].map(|branch| {
                    let ty = Type { element, ..self.graph[branch].ty.clone() };
                    match self.known_elements(Value(Form::Weak(branch, Class::Float))) {
                        Some(numbers) => self.table(&numbers, ty),
                        None => self.graph.convert(branch, element),
                    }
                });
                self.graph.elementwise(Op::Select, freedom, &[condition, then, otherwise])
            }
            _ => self.graph.convert(node, element),
        }
    }

    /// The elements of a weak value, or the one that it repeats, if they are cheap to compute now.
    fn known_elements(&mut self, value: Value) -> Option<Vec<Scalar>> {
        match value.0 {
            Form::Typed(_) => None,
            Form::Literal(number, _) => Some(vec![number]),
            Form::Weak(node, _) => self.fold_node(self.graph.splat_of(node).unwrap_or(node)),
        }
    }

    /// The elements of a node, if they are cheap to compute now.
    pub(crate) fn fold_node(&mut self, node: NodeId) -> Option<Vec<Scalar>> {
        if !self.is_constant(node) {
            return None;
        }
        let graph = self.extract(Graph::default(), &[node]);
        self.steps += graph.nodes().len();
        let mut steps: usize = 0;
        for (_, node) in graph.nodes() {
            let loops = match &node.kind {
                Kind::Contract(maps, _) => graph.loop_extents(maps, &node.operands),
                _ => node.ty.shape.clone(),
            };
            let count =
                loops.iter().try_fold(1, |count: usize, extent| count.checked_mul(extent.fixed()?.max(1)));
            steps = steps.checked_add(count?)?;
        }
        if steps > FOLDING_STEPS && !matches!(self.graph[node].kind, Kind::Constant(_)) {
            return None;
        }
        self.steps += steps;
        Some(interpret::evaluate(&graph, &[], &[]).ok()?.pop()?.values)
    }

    /// Whether a node has the same value in every call and every step of a loop.
    fn is_constant(&mut self, id: NodeId) -> bool {
        for (_, node) in self.graph.nodes().skip(self.constants.len()) {
            let varies = matches!(node.kind, Kind::Input(_) | Kind::Size(_) | Kind::Counter(..));
            self.constants
                .push(!varies && node.operands.iter().all(|operand| self.constants[operand.index()]));
        }
        self.constants[id.index()]
    }

    /// A [`table`](Self::table) of literals, which unlike computed integers do not wrap.
    pub(crate) fn checked_table(
        &mut self,
        numbers: &[Scalar],
        ty: Type,
    ) -> std::result::Result<NodeId, Problem> {
        let mut integers = numbers.iter().map(|number| number.convert(Element::Int(128)));
        match integers.find(|integer| {
            Class::of(ty.element) == Class::Integer && integer.convert(ty.element) != *integer
        }) {
            Some(integer) => Err(Problem::OutOfRange(integer, ty.element)),
            None => Ok(self.table(numbers, ty)),
        }
    }

    /// A constant from all its elements, or from the one that it repeats.
    pub(crate) fn table(&mut self, numbers: &[Scalar], ty: Type) -> NodeId {
        if ty.element.is_complex() {
            let real = self.table(numbers, Type { element: ty.element.part(), shape: ty.shape.clone() });
            let converted = self.graph.convert(self.graph.splat_of(real).unwrap_or(real), ty.element);
            return self.stretch(converted, &ty.shape);
        }
        let bits = numbers.iter().map(|number| number.to_bits(ty.element)).collect_vec();
        if !bits.iter().all_equal() {
            return self.graph.add(Kind::Constant(bits.into()), vec![], ty);
        }
        let scalar = self.graph.constant(ty.element, numbers.first().copied().unwrap_or(Scalar::Int(0)));
        self.graph.splat(scalar, &ty.shape)
    }
}
