//! The elementwise part of a stage. Each kind of kernel finds the reads and the sums in its own way.

use itertools::Itertools;
use matforge_emit::{apply, constant, vectors};
use matforge_ir::{Element, Op, Scalar};
use matforge_llvm::{Opcode, Value};
use matforge_loops::{Expr, Sum};

use crate::array::{Array, Run};
use crate::int::Int;
use crate::kernel::Kernel;

/// Gives the value of a read, a position or a sum.
pub type Leaves<'a> = &'a mut dyn FnMut(&Expr) -> Value;

/// The type of an expression.
pub fn element_of(expr: &Expr, arrays: &[Array]) -> Element {
    match expr {
        Expr::Read(read) => arrays[read.buffer].ty.element,
        Expr::Position => Element::Int(32),
        Expr::Size(_) | Expr::Counter(_) => Element::Int(64),
        Expr::Constant(element, _) | Expr::Apply(_, element, _) => *element,
        Expr::Sum(sum) => sum.element,
        Expr::Linear(linear) => element_of(&linear.operands[0], arrays),
    }
}

fn is_half(element: Element) -> bool {
    matches!(element, Element::F16 | Element::BF16)
}

impl<'k> Kernel<'_> {
    /// The same bits in each of `lanes`.
    pub fn splat(&self, element: Element, bits: u64, lanes: usize) -> Value {
        constant(&self.builder, matforge_emit::carrier(element), &vec![bits; lanes], lanes > 1)
    }

    /// [`Op::Convert`]. Unlike a CPU, a GPU always has instructions for 16-bit floats.
    pub fn convert(&self, value: Value, from: Element, to: Element) -> Value {
        let (builder, lanes) = (&self.builder, vectors::lanes(value));
        let native = |element| builder.context.element(element).repeated(lanes);
        match (from, to) {
            _ if from == to => value,
            _ if is_half(from) => {
                let wide = builder.cast(
                    Opcode::LLVMFPExt,
                    self.reinterpret(value, native(from)),
                    native(Element::F32),
                );
                self.convert(wide, Element::F32, to)
            }
            _ if from.is_narrow_float() && to != Element::F32 => {
                self.convert(self.convert(value, from, Element::F32), Element::F32, to)
            }
            (Element::F32, _) if is_half(to) => {
                self.reinterpret(builder.cast(Opcode::LLVMFPTrunc, value, native(to)), self.ty(to, lanes))
            }
            _ => matforge_emit::convert(builder, value, from, to),
        }
    }

    /// An operation on values of one type that gives that type.
    pub fn apply(&self, op: &Op, element: Element, operands: &[Value]) -> Value {
        let working = if is_half(element) { Element::F32 } else { element };
        let operands = operands.iter().map(|&operand| self.convert(operand, element, working)).collect_vec();
        self.convert(apply(&self.builder, op, working, working, &operands), working, element)
    }

    /// The value of an expression in each of `lanes`.
    pub fn evaluate(&self, expr: &Expr, lanes: usize, leaves: Leaves) -> Value {
        let (op, to, operands) = match expr {
            Expr::Constant(element, bits) => return self.splat(*element, *bits, lanes),
            Expr::Size(size) => {
                let size = self.computed(*size).wide().value;
                return vectors::shuffle(&self.builder, [size, size], &vec![Some(0); lanes]);
            }
            Expr::Apply(op, to, operands) => (op, *to, operands),
            _ => return leaves(expr),
        };
        let from = element_of(&operands[operands.len() - 1], self.arrays);
        if is_half(from) && !matches!(op, Op::Select | Op::Bitcast) {
            let wide = operands.iter().map(|operand| self.widened(operand, lanes, leaves)).collect_vec();
            let working = if let Op::Compare(_) = op { to } else { Element::F32 };
            return self.convert(apply(&self.builder, op, Element::F32, working, &wide), working, to);
        }
        let operands = operands.iter().map(|operand| self.evaluate(operand, lanes, leaves)).collect_vec();
        match op {
            Op::Convert => self.convert(operands[0], from, to),
            _ => apply(&self.builder, op, from, to, &operands),
        }
    }

    /// A 16-bit float as an f32. Signs are changed after widening, where the next instruction takes them for free.
    fn widened(&self, expr: &Expr, lanes: usize, leaves: Leaves) -> Value {
        match expr {
            Expr::Apply(op @ (Op::Neg | Op::Abs), _, operands) => {
                self.apply(op, Element::F32, &[self.widened(&operands[0], lanes, leaves)])
            }
            _ => {
                self.convert(self.evaluate(expr, lanes, leaves), element_of(expr, self.arrays), Element::F32)
            }
        }
    }

    /// A read from device memory, or a position, along a run from `point`.
    pub fn leaf(&'k self, leaf: &Expr, point: &[Int<'k>], run: Run) -> Value {
        match leaf {
            Expr::Read(read) => self.load(read, point, run),
            Expr::Position => {
                let position = |lane| (point[0].narrow() + if run.axis == 0 { lane } else { 0 }).value;
                self.join(&(0..run.length).map(position).collect_vec())
            }
            _ => unreachable!("the caller finds sums"),
        }
    }

    /// What a sum is before its first term, with its seed left out. A float sum of nothing must be +0.
    pub fn nothing(&self, sum: &Sum, lanes: usize) -> Value {
        self.splat(sum.element, Scalar::identity(&sum.combiner, sum.element).to_bits(sum.element), lanes)
    }

    /// `total` with one more term, given the values of its factors. With no total, the term alone.
    pub fn add_term(&self, sum: &Sum, total: Option<Value>, factors: &[Value]) -> Value {
        let apply = |op: Op, operands: &[Value]| self.apply(&op, sum.element, operands);
        let first = if sum.is_negated { apply(Op::Neg, &factors[..1]) } else { factors[0] };
        let term = match (factors, total) {
            (&[_, second], Some(total)) if sum.freedom.fuse && sum.combiner == Op::Add => {
                return apply(Op::MulAdd, &[first, second, total]);
            }
            (&[_, second], _) => apply(Op::Mul, &[first, second]),
            _ => first,
        };
        total.map_or(term, |total| apply(sum.combiner.clone(), &[total, term]))
    }
}
