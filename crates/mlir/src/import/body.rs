//! The body of a `linalg` operation.
//!
//! What does not depend on an accumulator is computed for all steps at once. A chain of one operation from an
//! accumulator to what is yielded for it becomes a reduction or a contraction. Any other body becomes a loop.

use itertools::Itertools;
use matforge_ir::{Element, NodeId, Op};
use rustc_hash::FxHashMap;

use super::arithmetic::{self, Compute};
use super::{Importer, not_handled};
use crate::stop::{Result, unsupported};
use crate::tensors::{Combiner, Field, Nest, Term};
use crate::text::{Block, Operation, ValueName};

pub(super) struct Body<'a, 'b> {
    block: &'a Block<'a>,
    nest: &'b Nest,
    /// One for each argument of the block: the inputs, then the outputs.
    operands: &'b [Field],
    yielded: &'a [ValueName<'a>],
    /// The loops that are at one step, each with the number of that step.
    counters: Vec<(usize, NodeId)>,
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
        counters: Vec<(usize, NodeId)>,
    ) -> Result<Self> {
        let (last, operations) = block.operations.split_last().ok_or_else(not_handled)?;
        let (fields, definitions) = Default::default();
        let mut body = Self { block, nest, operands, yielded: &last.operands, counters, fields, definitions };
        for (number, (&name, field)) in block.arguments.iter().zip(operands).enumerate() {
            let is_accumulator = body.counters.is_empty() && body.accumulators().contains(&number);
            body.fields.insert((name, 0), Some(field.clone()).filter(|_| !is_accumulator));
        }
        for operation in operations {
            let field = body.compute(importer, operation).map_err(|stop| operation.blame(stop))?;
            body.fields.insert((operation.defines, 0), field);
            body.definitions.insert((operation.defines, 0), operation);
        }
        Ok(body)
    }

    /// The numbers of the outputs that lack a loop.
    fn accumulators(&self) -> impl Iterator<Item = usize> {
        let outputs = self.operands.len() - self.yielded.len()..self.operands.len();
        outputs.filter(|&output| self.operands[output].loops.len() < self.nest.sizes.len())
    }

    fn yielded(&self, output: usize) -> ValueName<'a> {
        self.yielded[output + self.yielded.len() - self.operands.len()]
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
            return Ok(Some(match self.counters.iter().find(|(own, _)| *own == number) {
                Some(&(_, counter)) => Field::scalar(counter),
                None => Field {
                    tensor: importer.builder.positions(&self.nest.sizes[number])?,
                    loops: vec![number],
                },
            }));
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

    /// What is yielded for an output, over that output's loops.
    fn next_value(&self, importer: &mut Importer, output: usize) -> Result<Field> {
        let field = self.field(importer, self.yielded(output))?;
        let field =
            field.ok_or_else(|| unsupported("an output that has every loop depends on an accumulator"))?;
        Ok(importer.builder.spread(self.nest, &field, &self.operands[output].loops))
    }

    /// What the operand of this number holds after the loops, and whether that is a sum of products.
    pub fn result(&self, importer: &mut Importer<'a>, output: usize) -> Result<(Field, bool)> {
        if !self.accumulators().contains(&output) {
            return Ok((self.next_value(importer, output)?, false));
        }
        let Some(chain) = self.chain(importer, output) else {
            return Ok((self.stepwise(importer, output)?, false));
        };
        let (mut total, mut is_product) = (self.operands[output].clone(), false);
        for (combiner, term) in chain.into_iter().rev() {
            is_product |= matches!(term, Term::Product(_));
            total = importer.builder.accumulate(self.nest, &total, combiner, term, None)?;
        }
        Ok((total, is_product))
    }

    /// The terms that an accumulator takes in, from the last, if each can be reduced by itself.
    fn chain(&self, importer: &mut Importer, output: usize) -> Option<Vec<(Combiner, Term)>> {
        let (mut chain, mut value) = (vec![], self.yielded(output));
        while value != (self.block.arguments[output], 0) {
            let (combiner, term);
            (value, combiner, term) = self.link(importer, self.definitions.get(&value)?)?;
            chain.push((combiner, term));
        }
        let family =
            |own: &Combiner| (if own.op == Op::Sub { Op::Add } else { own.op.clone() }, own.is_unsigned);
        let may_part = chain.len() < 2 || importer.builder.freedom.reorder;
        (may_part && chain.iter().map(|(combiner, _)| family(combiner)).all_equal()).then_some(chain)
    }

    /// The accumulator that an operation takes, how it combines, and with what.
    fn link(
        &self,
        importer: &mut Importer,
        operation: &Operation<'a>,
    ) -> Option<(ValueName<'a>, Combiner, Term)> {
        let Compute::Direct(combiner) = arithmetic::find(operation)? else { return None };
        let names = &operation.operands;
        let fields: Vec<_> = names.iter().map(|&name| self.field(importer, name)).try_collect().ok()?;
        let (side, term) = match (&combiner.op, &fields[..]) {
            (Op::MulAdd, [Some(a), Some(b), None]) if importer.builder.freedom.fuse => {
                return Some((
                    names[2],
                    Combiner { op: Op::Add, ..combiner },
                    Term::Product([a.clone(), b.clone()]),
                ));
            }
            (op, [None, Some(term)]) if op.can_reduce() || *op == Op::Sub => (0, term),
            (op, [Some(term), None]) if op.can_reduce() => (1, term),
            _ => return None,
        };
        let is_product = |own: &&&Operation| match own.name {
            "arith.andi" => importer.builder.element(term.tensor.node) == Element::Bool,
            name => name == "arith.mulf" || name == "arith.muli",
        };
        let term = match self.definitions.get(&names[1 - side]).filter(is_product) {
            Some(product) => {
                let mut factor = |side: usize| self.field(importer, product.operands[side]).ok().flatten();
                Term::Product([factor(0)?, factor(1)?])
            }
            None => Term::Other(term.clone()),
        };
        Some((names[side], combiner, term))
    }

    /// Runs the summed loops one step after another, with all the accumulators together.
    fn stepwise(&self, importer: &mut Importer<'a>, output: usize) -> Result<Field> {
        let (summed, outputs) =
            (self.nest.others(&self.operands[output].loops), self.accumulators().collect_vec());
        if outputs.iter().any(|&other| self.nest.others(&self.operands[other].loops) != summed) {
            return Err(unsupported(
                "its accumulators lack different loops, and one is not a plain reduction",
            ));
        } else if summed.iter().any(|&own| self.nest.sizes[own].factor == 0) {
            return Ok(self.operands[output].clone());
        }
        let (mut operands, mut counters, mut open) = (self.operands.to_vec(), vec![], vec![]);
        for own in summed {
            let mut values = outputs.iter().map(|&output| operands[output].tensor.node).collect_vec();
            let counter = importer.builder.begin_loop(&self.nest.sizes[own], &mut values)?;
            outputs
                .iter()
                .zip(&values)
                .for_each(|(&output, &carried)| operands[output].tensor.node = carried);
            operands =
                operands.iter().map(|field| importer.builder.at_step(field, own, counter)).try_collect()?;
            counters.push((own, counter));
            open.push((counter, values));
        }
        let step = Body::evaluate(importer, self.block, self.nest, &operands, counters)?;
        let next = outputs.iter().map(|&output| Ok(step.next_value(importer, output)?.tensor.node));
        let mut values = next.collect::<Result<Vec<_>>>()?;
        for (counter, carried) in open.into_iter().rev() {
            values = importer.builder.end_loop(counter, &carried, &values);
        }
        let mut last = self.operands[output].clone();
        last.tensor.node = values[outputs.partition_point(|&other| other < output)];
        Ok(last)
    }
}
