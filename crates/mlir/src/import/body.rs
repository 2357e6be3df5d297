//! The body of a `linalg` operation.
//!
//! What does not depend on an accumulator is computed for all steps at once. The rest must be a chain of one
//! operation from an accumulator to what is yielded for it, and becomes a reduction or a contraction.

use itertools::Itertools;
use matforge_ir::Op;
use rustc_hash::FxHashMap;

use super::arithmetic::{self, Compute};
use super::{Importer, not_handled};
use crate::stop::{Result, Stop, unsupported};
use crate::tensors::{Combiner, Field, Nest, Term};
use crate::text::{Block, Operation, ValueName};

pub(super) struct Body<'a, 'b> {
    block: &'a Block<'a>,
    nest: &'b Nest,
    /// One for each argument of the block.
    operands: &'b [Field],
    /// `None` for a value that depends on an accumulator.
    fields: FxHashMap<ValueName<'a>, Option<Field>>,
    definitions: FxHashMap<ValueName<'a>, &'a Operation<'a>>,
}

impl<'a, 'b> Body<'a, 'b> {
    pub fn evaluate(
        importer: &mut Importer<'a>,
        block: &'a Block<'a>,
        nest: &'b Nest,
        operands: &'b [Field],
        inputs: usize,
    ) -> Result<Self> {
        let mut body =
            Self { block, nest, operands, fields: Default::default(), definitions: Default::default() };
        for (number, (&name, field)) in block.arguments.iter().zip(operands).enumerate() {
            let is_accumulator = number >= inputs && body.is_reduced(field);
            body.fields.insert((name, 0), Some(field.clone()).filter(|_| !is_accumulator));
        }
        for operation in block.operations.iter().filter(|operation| operation.name != "linalg.yield") {
            let field = body.compute(importer, operation).map_err(|stop| operation.blame(stop))?;
            body.fields.insert((operation.defines, 0), field);
            body.definitions.insert((operation.defines, 0), operation);
        }
        Ok(body)
    }

    fn is_reduced(&self, output: &Field) -> bool {
        output.loops.len() < self.nest.sizes.len()
    }

    fn field(&self, importer: &mut Importer, name: ValueName) -> Result<Option<Field>> {
        match self.fields.get(&name) {
            Some(field) => Ok(field.clone()),
            None => match importer.read(&importer.named(name)?)? {
                scalar if scalar.shape.is_empty() => Ok(Some(Field::scalar(scalar.node))),
                _ => Err(unsupported("it uses a whole array inside a body")),
            },
        }
    }

    fn compute(&self, importer: &mut Importer, operation: &Operation) -> Result<Option<Field>> {
        importer.step()?;
        if operation.name == "linalg.index" {
            let number: usize = operation.integer("dim")?;
            let tensor = importer.builder.positions(&self.nest.sizes[number])?;
            return Ok(Some(Field { tensor, loops: vec![number] }));
        }
        let compute = arithmetic::find(operation).ok_or_else(not_handled)?;
        if !operation.result_type()?.shape.is_empty() {
            return Err(unsupported("it makes a whole array inside a body"));
        }
        let operands: Vec<_> =
            operation.operands.iter().map(|&name| self.field(importer, name)).try_collect()?;
        let Some(operands) = operands.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let apply = |builder: &mut _, nodes: &[_]| compute.apply(builder, operation, nodes);
        importer.builder.pointwise(self.nest, &operands, apply).map(Some)
    }

    /// What the operand of this number holds after the loops, and whether that is a sum of products.
    pub fn result(
        &self,
        importer: &mut Importer,
        output: usize,
        mut yielded: ValueName<'a>,
    ) -> Result<(Field, bool)> {
        let (mut total, mut is_product) = (self.operands[output].clone(), false);
        if let Some(last) = self.field(importer, yielded)? {
            if self.nest.others(&total.loops).iter().any(|&own| self.nest.sizes[own] != 1.into()) {
                return Err(unsupported("it overwrites an output at every step of a reduction"));
            }
            let loops = total.loops.iter().chain(&last.loops).copied().unique().collect_vec();
            let spread = importer.builder.spread(self.nest, &last, &loops).tensor;
            return Ok((
                Field { tensor: importer.builder.reshape(&spread, &total.tensor.shape)?, ..total },
                false,
            ));
        }
        let mut chain = vec![];
        while yielded != (self.block.arguments[output], 0) {
            let operation = self.definitions.get(&yielded).ok_or_else(not_a_reduction)?;
            let (combiner, term);
            (yielded, combiner, term) =
                self.link(importer, operation).map_err(|stop| operation.blame(stop))?;
            chain.push((combiner, term));
        }
        let family =
            |own: &Combiner| (if own.op == Op::Sub { Op::Add } else { own.op.clone() }, own.is_unsigned);
        if !chain.iter().map(|(combiner, _)| family(combiner)).all_equal() {
            return Err(not_a_reduction());
        }
        for (combiner, term) in chain.into_iter().rev() {
            is_product |= matches!(term, Term::Product(_));
            total = importer.builder.accumulate(self.nest, &total, combiner, term, None)?;
        }
        Ok((total, is_product))
    }

    /// The accumulator that an operation takes, how it combines, and with what.
    fn link(
        &self,
        importer: &mut Importer,
        operation: &Operation<'a>,
    ) -> Result<(ValueName<'a>, Combiner, Term)> {
        let Some(Compute::Direct(combiner)) = arithmetic::find(operation) else {
            return Err(not_a_reduction());
        };
        let names = &operation.operands;
        let fields: Vec<_> = names.iter().map(|&name| self.field(importer, name)).try_collect()?;
        let (side, term) = match (&combiner.op, &fields[..]) {
            (Op::MulAdd, [Some(a), Some(b), None]) => {
                return Ok((
                    names[2],
                    Combiner { op: Op::Add, ..combiner },
                    Term::Product([a.clone(), b.clone()]),
                ));
            }
            (op, [None, Some(term)]) if op.can_reduce() || *op == Op::Sub => (0, term),
            (op, [Some(term), None]) if op.can_reduce() => (1, term),
            _ => return Err(not_a_reduction()),
        };
        let is_product = |own: &&&Operation| match own.name {
            "arith.andi" => importer.builder.element(term.tensor.node) == matforge_ir::Element::Bool,
            name => name == "arith.mulf" || name == "arith.muli",
        };
        let term = match self.definitions.get(&names[1 - side]).filter(is_product) {
            Some(product) => {
                let mut factor =
                    |side: usize| self.field(importer, product.operands[side])?.ok_or_else(not_a_reduction);
                Term::Product([factor(0)?, factor(1)?])
            }
            None => Term::Other(term.clone()),
        };
        Ok((names[side], combiner, term))
    }
}

fn not_a_reduction() -> Stop {
    unsupported("an accumulator can only take in terms by one of add, mul, min, max, and, or and xor")
}
