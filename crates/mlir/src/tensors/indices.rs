//! What is known of `index` values in terms of the run-time sizes, so that they can be sizes and positions.

use matforge_array::limits;
use matforge_ir::{Comparison, Element, Kind, Linear, NodeId, Op, Requirement, Scalar, Type};

use super::Builder;
use crate::size::Size;
use crate::stop::{Result, invalid, unsupported};

pub const INDEX: Element = Element::Int(64);

pub enum Known {
    Product(Size),
    /// It may be negative.
    Sum(Linear),
}

impl Builder {
    pub fn index(&mut self, value: i64) -> NodeId {
        self.graph.constant(INDEX, Scalar::Int(value.into()))
    }

    /// A size as a value.
    pub fn size(&mut self, size: &Size) -> NodeId {
        let mut product = self.index(size.factor as i64);
        for &unknown in &size.unknowns {
            let factor = self.graph.add(Kind::Size(unknown), vec![], Type::fixed(INDEX, &[]));
            product = self.graph.elementwise(Op::Mul, self.freedom, &[product, factor]);
        }
        self.known.insert(product, Known::Product(size.clone()));
        product
    }

    /// The value of a scalar as a formula.
    pub fn form_of(&self, node: NodeId) -> Option<Linear> {
        match (self.known.get(&node), self.constant_of(node)) {
            (Some(Known::Product(size)), _) => size.linear(),
            (Some(Known::Sum(form)), _) => Some(form.clone()),
            (None, Some(Scalar::Int(value))) if self.graph[node].ty == Type::fixed(INDEX, &[]) => {
                Some((value as i64).into())
            }
            _ => None,
        }
    }

    /// The value of a scalar, if it is a size whatever the run-time sizes are.
    pub fn size_of(&self, node: NodeId) -> Option<Size> {
        match self.known.get(&node) {
            Some(Known::Product(size)) => Some(size.clone()),
            _ => Some(self.form_of(node).filter(Linear::is_never_negative)?.extent()?.into()),
        }
    }

    /// A scalar that is used as a size. Calls in which it is negative are refused.
    pub fn as_size(&mut self, node: NodeId) -> Result<Size> {
        let size = match (self.size_of(node), self.form_of(node)) {
            (Some(size), _) => size,
            (_, Some(form)) if let Some(extent) = form.extent() => {
                self.require(&form, &1.into())?;
                extent.into()
            }
            (_, Some(form)) if form.fixed().is_some() => return Err(invalid("a size is negative")),
            _ => return Err(unsupported("a size does not follow from those of the arguments")),
        };
        limits::check(&size.extents().collect::<Vec<_>>()).map_err(|cause| unsupported(cause.to_string()))?;
        Ok(size)
    }

    /// Refuses the calls in which a formula is negative, unless `count` is 0.
    pub(super) fn require(&mut self, form: &Linear, count: &Size) -> Result<()> {
        if form.is_never_negative() {
            return Ok(());
        }
        let size = form.extent().ok_or_else(|| match form.fixed() {
            Some(_) => invalid("it reaches outside an axis"),
            None => unsupported("a size or a position is too long a formula"),
        })?;
        let requirement = Requirement { size, within: count.unknowns.clone() };
        if !self.graph.requirements.contains(&requirement) {
            self.graph.requirements.push(requirement);
        }
        Ok(())
    }

    /// Notes what is known of the result of an operation.
    pub(super) fn follow(&mut self, op: &Op, [a, b]: [NodeId; 2], result: NodeId) -> Option<()> {
        let (a, b) = (self.form_of(a)?, self.form_of(b)?);
        let divisor = || b.fixed().filter(|&divisor| divisor > 0);
        let form = match op {
            Op::Add => a.plus(&b)?,
            Op::Sub => a.minus(&b)?,
            Op::Mul => b.fixed().map_or_else(|| b.times(a.fixed()?), |factor| a.times(factor))?,
            Op::FloorDiv => a.over(divisor()?)?,
            Op::Div if a.is_never_negative() => a.over(divisor()?)?,
            _ => return None,
        };
        self.known.insert(result, Known::Sum(form));
        Some(())
    }

    /// The result of an operation on two sizes, if it is a size or a constant.
    pub(super) fn on_sizes(&mut self, op: &Op, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (left, right) = (self.size_of(a)?, self.size_of(b)?);
        let is_small = |size: &Size| size.unknowns.len() <= limits::RANK && size.factor <= i64::MAX as usize;
        let holds = match op {
            Op::Mul => {
                return Some(Size::product([&left, &right])).filter(is_small).map(|size| self.size(&size));
            }
            Op::Div | Op::FloorDiv => return Some(self.size(&left.divided_by(&right)?)),
            Op::Min | Op::Max if left == right => return Some(a),
            Op::Add | Op::Sub | Op::Max if right.factor == 0 => return Some(a),
            Op::Add | Op::Max if left.factor == 0 => return Some(b),
            Op::Compare(Comparison::Equal | Comparison::LessOrEqual) if left == right => true,
            Op::Compare(Comparison::NotEqual | Comparison::Less) if left == right => false,
            Op::Compare(Comparison::LessOrEqual) if left.factor == 0 => true,
            Op::Compare(Comparison::Less) if right.factor == 0 => false,
            _ => return None,
        };
        Some(self.graph.constant(Element::Bool, Scalar::Int(holds.into())))
    }
}
