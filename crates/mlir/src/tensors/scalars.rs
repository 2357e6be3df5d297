//! Elementwise operations. Those on constants are worked out here, since shapes depend on them.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Kind, NodeId, Op, Scalar};

use super::Builder;

impl Builder {
    /// The value of every element, if that is one constant.
    pub fn constant_of(&self, node: NodeId) -> Option<Scalar> {
        match &self.graph[self.graph.splat_of(node).unwrap_or(node)].kind {
            Kind::Constant(bits) if bits.len() == 1 => Some(Scalar::from_bits(bits[0], self.element(node))),
            _ => None,
        }
    }

    /// A constant with the shape of `model`.
    fn filled(&mut self, model: NodeId, element: Element, value: Scalar) -> NodeId {
        let (scalar, shape) = (self.graph.constant(element, value), self.graph[model].ty.shape.clone());
        self.graph.splat(scalar, &shape)
    }

    /// A constant with the type of `model`.
    pub fn like(&mut self, model: NodeId, value: Scalar) -> NodeId {
        self.filled(model, self.element(model), value)
    }

    pub fn convert(&mut self, node: NodeId, element: Element) -> NodeId {
        match self.constant_of(node) {
            Some(value) => self.filled(node, element, value),
            None => self.graph.convert(node, element),
        }
    }

    /// Applies an operation other than a conversion to operands of one shape.
    pub fn apply(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        let last = operands[operands.len() - 1];
        let element = if let Op::Compare(_) = op { Element::Bool } else { self.element(last) };
        let constants: Option<Vec<_>> = operands.iter().map(|&operand| self.constant_of(operand)).collect();
        // The interpreter rounds these two otherwise than compiled code does.
        let is_exact = !element.is_float() || !matches!(op, Op::MulAdd | Op::Min | Op::Max);
        if let Some(Ok(value)) = constants.filter(|_| is_exact).map(|all| Scalar::apply(&op, element, &all)) {
            return self.filled(last, element, value);
        }
        let simpler = match (&op, operands) {
            (Op::Select, &[condition, a, b]) => self.simpler_select(condition, a, b),
            (_, &[a, b]) => self.on_sizes(&op, a, b),
            _ => None,
        };
        simpler.unwrap_or_else(|| {
            let result = self.graph.elementwise(op.clone(), self.freedom, operands);
            if let [a, b] = *operands {
                self.follow(&op, [a, b], result);
            }
            result
        })
    }

    pub fn not(&mut self, truths: NodeId) -> NodeId {
        self.negated(truths).unwrap_or_else(|| {
            let all = self.like(truths, Scalar::Int(1));
            self.apply(Op::Xor, &[truths, all])
        })
    }

    pub fn both(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match [a, b].map(|own| self.constant_of(own) == Some(Scalar::Int(1))) {
            [true, _] => b,
            [_, true] => a,
            _ => self.apply(Op::And, &[a, b]),
        }
    }

    /// The operand of a `not`.
    fn negated(&self, truths: NodeId) -> Option<NodeId> {
        let node = &self.graph[truths];
        let is_not = matches!(node.kind, Kind::Elementwise(Op::Xor, _))
            && self.constant_of(node.operands[1]) == Some(Scalar::Int(1));
        is_not.then(|| node.operands[0])
    }

    /// ReLU is written as a comparison and a choice. As one operation it uses a product once, and so joins its loop.
    fn simpler_select(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> Option<NodeId> {
        if let Some(value) = self.constant_of(condition).or((then == otherwise).then_some(Scalar::Int(1))) {
            return Some(if value == Scalar::Int(0) { otherwise } else { then });
        }
        if let Some(opposite) = self.negated(condition) {
            return Some(self.apply(Op::Select, &[opposite, otherwise, then]));
        }
        let node = &self.graph[condition];
        let if_equal = match node.kind {
            Kind::Elementwise(Op::Compare(Comparison::Less), _) => otherwise,
            Kind::Elementwise(Op::Compare(Comparison::LessOrEqual), _) => then,
            _ => return None,
        };
        let is_min = node.operands == [then, otherwise];
        if !is_min && node.operands != [otherwise, then] {
            return None;
        }
        let operands = [if_equal, if if_equal == then { otherwise } else { then }];
        let [plain, skips_nan] = if is_min { [Op::Min, Op::MinNum] } else { [Op::Max, Op::MaxNum] };
        let bound = |node| match self.constant_of(node) {
            Some(Scalar::Float(value)) if !value.is_nan() => Some(value),
            _ => None,
        };
        // NaN gives `otherwise`, and of two zeros `Max` gives the positive one.
        let op = match (bound(then), bound(otherwise)) {
            _ if !self.element(then).is_float() => plain,
            (Some(bound), _) if bound != 0.0 || if_equal == then && bound.is_sign_negative() == is_min => {
                plain
            }
            (_, Some(bound)) if bound != 0.0 || if_equal == otherwise => skips_nan,
            _ => return None,
        };
        Some(self.apply(op, &operands))
    }

    /// An integer as one that is signed or not. A truth value widens to a byte.
    pub fn read_as(&mut self, node: NodeId, is_unsigned: bool) -> NodeId {
        match (self.element(node), is_unsigned) {
            (Element::Bool, true) => self.convert(node, Element::UInt(8)),
            (Element::Bool, false) => {
                let byte = self.convert(node, Element::Int(8));
                self.apply(Op::Neg, &[byte])
            }
            (Element::Int(bits), true) => self.convert(node, Element::UInt(bits)),
            _ => node,
        }
    }

    /// Converts, where a truth value is an integer's lowest bit.
    pub fn narrow(&mut self, mut node: NodeId, element: Element) -> NodeId {
        if element == Element::Bool && self.element(node).is_integer() {
            let one = self.like(node, Scalar::Int(1));
            node = self.apply(Op::And, &[node, one]);
        }
        self.convert(node, element)
    }

    /// Applies an operation as MLIR does on signless integers.
    pub fn signless(&mut self, op: Op, is_unsigned: bool, operands: &[NodeId]) -> NodeId {
        let element = self.element(operands[0]);
        let are_sizes = operands.iter().all(|&operand| self.size_of(operand).is_some());
        if are_sizes || matches!(op, Op::And | Op::Or | Op::Xor) {
            return self.apply(op, operands);
        }
        let is_comparison = matches!(op, Op::Compare(_));
        let operands = operands.iter().map(|&operand| self.read_as(operand, is_unsigned)).collect_vec();
        let result = self.apply(op, &operands);
        if is_comparison { result } else { self.narrow(result, element) }
    }
}
