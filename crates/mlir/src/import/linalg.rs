//! `linalg.generic` and the named operations, as loops over operands. Their bodies decide what they compute.

use itertools::Itertools;
use matforge_ir::{IndexingMaps, Math, Op, Scalar};

use super::body::Body;
use super::{Importer, Value, not_handled};
use crate::size::Size;
use crate::stop::{Result, unsupported};
use crate::tensors::{Combiner, Cut, Field, Nest, Tensor, Term, inverse};
use crate::text::{Map, Operation};

/// The elements of an operand that its map reaches.
struct Access {
    cuts: Vec<Cut>,
    /// The loop of each axis that is not indexed by a constant.
    loops: Vec<usize>,
}

impl<'a> Importer<'a> {
    pub(super) fn structured(&mut self, operation: &'a Operation<'a>) -> Result<Vec<Value>> {
        let block = operation.regions.first().ok_or_else(not_handled)?;
        let yielded = &block.operations.last().ok_or_else(not_handled)?.operands;
        let operands = self.tensors(operation, 0..operation.operands.len())?;
        let inputs = operands.len() - yielded.len();
        let maps = maps(operation, &operands, inputs)?;
        let nest = nest(&maps, &operands)?;
        let accesses: Vec<_> = maps.iter().map(|map| self.access(map, &nest)).try_collect()?;
        if !accesses[inputs..].iter().all(|access| access.loops.iter().all_unique()) {
            return Err(unsupported("one loop indexes two axes of an output"));
        }
        let fields =
            operands.iter().zip(&accesses).map(|(operand, access)| self.field(operand, access, &nest));
        let fields: Vec<_> = fields.try_collect()?;
        let body = Body::evaluate(self, block, &nest, &fields, vec![])?;

        let mut results = vec![];
        for output in inputs..operands.len() {
            let (field, is_product) = body.result(self, output)?;
            if is_product {
                self.note_product(&maps[..inputs], &maps[output]);
            }
            results.extend(self.write_part(
                &self.value(operation, output)?,
                &accesses[output].cuts,
                &field.tensor,
            )?);
        }
        Ok(results)
    }

    fn access(&mut self, map: &Map, nest: &Nest) -> Result<Access> {
        let mut access = Access { cuts: vec![], loops: vec![] };
        for index in &map.results {
            let (step, size) = match index.terms[..] {
                [] => (1, 1.into()),
                [(number, step)] if number < nest.sizes.len() => {
                    access.loops.push(number);
                    (step, nest.sizes[number].clone())
                }
                _ => return Err(unsupported("an index is a sum of loops, as in a convolution")),
            };
            access.cuts.push(self.builder.cut(index.constant, step, size));
        }
        Ok(access)
    }

    fn field(&mut self, operand: &Tensor, access: &Access, nest: &Nest) -> Result<Field> {
        let part = self.builder.slice(operand, &access.cuts)?;
        let shape = access.loops.iter().map(|&own| nest.sizes[own].clone()).collect_vec();
        let field = Field { tensor: self.builder.reshape(&part, &shape)?, loops: access.loops.clone() };
        Ok(self.builder.spread(nest, &field, &access.loops.iter().copied().unique().collect_vec()))
    }

    /// Lists a sum of products in `explain`. Scalar inputs, such as zero points, do not count.
    pub(super) fn note_product(&mut self, inputs: &[Map], result: &Map) {
        let arrays = inputs.iter().filter(|map| inputs.len() == 2 || !map.results.is_empty());
        let Some((lhs, rhs)) = arrays.take(2).collect_tuple() else { return };
        // An index that is not just a loop matches no other.
        let mut spare = result.dimensions..;
        let [lhs, rhs, kept] = [lhs, rhs, result].map(|map| {
            map.results.iter().filter_map(|index| index.bare().or_else(|| spare.next())).collect_vec()
        });
        let maps = IndexingMaps { loops: spare.start, lhs: &lhs, rhs: &rhs, result: &kept };
        self.builder.graph.written.push(maps.classify());
    }

    pub(super) fn softmax(&mut self, operation: &Operation) -> Result<Option<Value>> {
        let (input, axis) = (self.tensor(operation, 0)?, operation.integer::<usize>("dimension")?);
        let (builder, nest) = (&mut self.builder, Nest { sizes: input.shape.clone() });
        let element = builder.element(input.node);
        let mut field = Field { loops: nest.others(&[]), tensor: input };
        for (reduction, correction) in [(Op::Max, Op::Sub), (Op::Add, Op::Div)] {
            let start = Field::scalar(builder.graph.constant(element, Scalar::identity(&reduction, element)));
            let start = builder.spread(&nest, &start, &nest.others(&[axis]));
            let combiner = Combiner { op: reduction, is_unsigned: false };
            let total = builder.accumulate(&nest, &start, combiner, Term::Other(field.clone()), None)?;
            field = builder.pointwise(&nest, &[field, total], |builder, nodes| {
                let corrected = builder.apply(correction.clone(), nodes);
                Ok(if correction == Op::Sub {
                    builder.apply(Op::Math(Math::Exp), &[corrected])
                } else {
                    corrected
                })
            })?;
        }
        self.write(&self.value(operation, 1)?, field.tensor)
    }
}

fn maps(operation: &Operation, operands: &[Tensor], inputs: usize) -> Result<Vec<Map>> {
    let mut stated = ["indexing_maps", "linalg.memoized_indexing_maps"].into_iter();
    if let Some(name) = stated.find(|name| operation.attribute(name).is_some()) {
        return operation.maps(name);
    }
    let loops = operands.iter().map(|operand| operand.shape.len()).max().unwrap_or(0);
    let left_out = operation.integers("dimensions")?;
    let map = |(number, operand): (usize, &Tensor)| {
        Ok(match (operation.name, operand.shape.len()) {
            ("linalg.transpose", _) if number < inputs => {
                Map::projection(loops, inverse(&operation.integers("permutation")?))
            }
            (_, rank) if rank == 0 || rank == loops && left_out.is_empty() => Map::projection(loops, 0..rank),
            ("linalg.broadcast" | "linalg.reduce", rank) => {
                Map::projection(loops, (0..loops).filter(|own| rank == loops || !left_out.contains(own)))
            }
            _ => return Err(not_handled()),
        })
    };
    operands.iter().enumerate().map(map).collect()
}

/// Each loop is as long as the axes that it indexes.
pub(super) fn nest(maps: &[Map], operands: &[Tensor]) -> Result<Nest> {
    let mut sizes: Vec<Option<&Size>> = vec![None; maps.first().map_or(0, |map| map.dimensions)];
    for (map, operand) in maps.iter().zip(operands) {
        for (index, size) in map.results.iter().zip(&operand.shape) {
            if let Some(known) = index.bare().and_then(|number| sizes.get_mut(number)) {
                known.get_or_insert(size).equate(size)?;
            }
        }
    }
    let sizes = sizes.into_iter().map(|size| size.cloned()).collect::<Option<_>>();
    Ok(Nest { sizes: sizes.ok_or_else(|| unsupported("a loop indexes no axis by itself"))? })
}
