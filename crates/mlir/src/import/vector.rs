//! The `vector` dialect's operations on values.

use itertools::{Itertools, izip};
use matforge_ir::{Element, NodeId, Op, Scalar};

use super::shapes::one_element;
use super::{Importer, Value, arithmetic, linalg, not_handled};
use crate::size::Size;
use crate::stop::{Result, unreadable, unsupported};
use crate::tensors::{Combiner, Cut, Field, Tensor, Term};
use crate::text::{Map, Operation};

/// The operations that a `vector.mask` may hold.
const MASKABLE: [&str; 6] =
    ["contract", "outerproduct", "reduction", "multi_reduction", "transfer_read", "transfer_write"];

impl<'a> Importer<'a> {
    pub(super) fn masked(&mut self, operation: &'a Operation<'a>) -> Result<Vec<Value>> {
        let block = &operation.regions[0];
        let is_maskable = |own: &&Operation| MASKABLE.contains(&own.name.trim_start_matches("vector."));
        if let Some(other) = block.operations.iter().rev().skip(1).find(|own| !is_maskable(own)) {
            return Err(other.blame(not_handled()));
        }
        if operation.operands.len() > 1 {
            return Err(unsupported("it has a value to pass through"));
        }
        self.mask = Some(self.tensor(operation, 0)?);
        let results = self.run(block, vec![]);
        self.mask = None;
        results
    }

    pub(super) fn vector(&mut self, name: &str, operation: &Operation) -> Result<Tensor> {
        // An operation that we do not know is refused as that, whatever its types are.
        let operands = |importer: &mut Self| importer.tensors(operation, 0..operation.operands.len());
        let shape = |importer: &mut Self| importer.declared_shape(operation, 0);
        match name {
            "contract" | "outerproduct" | "reduction" | "multi_reduction" => {
                let operands = operands(self)?;
                self.reduction(name, operation, operands)
            }
            "fma" => {
                let operands = operands(self)?;
                let nodes = operands.iter().map(|operand| operand.node).collect_vec();
                Ok(operands[0].with(self.builder.apply(Op::MulAdd, &nodes)))
            }
            "broadcast" => {
                let (source, shape) = (self.tensor(operation, 0)?, shape(self)?);
                let axes = (shape.len() - source.shape.len()..shape.len()).collect_vec();
                Ok(self.builder.broadcast(&source, &axes, &shape))
            }
            "transpose" => {
                let source = self.tensor(operation, 0)?;
                Ok(self.builder.permute(&source, &operation.integers("permutation")?))
            }
            "shape_cast" => {
                let source = self.tensor(operation, 0)?;
                let shape = shape(self)?;
                self.builder.reshape(&source, &shape)
            }
            "extract" | "extract_strided_slice" => {
                let (source, shape) = (self.tensor(operation, 0)?, shape(self)?);
                let cuts = self.part(operation, 1, &shape)?;
                let part = self.builder.slice(&source, &cuts)?;
                self.builder.reshape(&part, &shape)
            }
            "insert" | "insert_strided_slice" => {
                let (part, whole) = (self.tensor(operation, 0)?, self.tensor(operation, 1)?);
                let mut shape = vec![1.into(); whole.shape.len() - part.shape.len()];
                shape.extend_from_slice(&part.shape);
                let cuts = self.part(operation, 2, &shape)?;
                self.builder.replace(&whole, &cuts, &part)
            }
            "from_elements" => self.listed(operation),
            "step" => shape(self).and_then(|shape| self.builder.positions(&shape[0])),
            "create_mask" => {
                let bounds = operands(self)?.iter().map(|bound| bound.node).collect_vec();
                shape(self).and_then(|shape| self.corner(&shape, &bounds))
            }
            "constant_mask" => {
                let bounds = self.mixed(operation, "mask_dim_sizes", &mut 0)?;
                shape(self).and_then(|shape| self.corner(&shape, &bounds))
            }
            _ => Err(not_handled()),
        }
    }

    /// The cuts of an operation that has a position, or offsets for a part of this shape.
    fn part(&mut self, operation: &Operation, mut next: usize, shape: &[Size]) -> Result<Vec<Cut>> {
        let position = self.mixed(operation, "static_position", &mut next)?.into_iter().map(one_element);
        let offsets = izip!(self.mixed(operation, "offsets", &mut next)?, shape);
        Ok(position.chain(offsets.map(|(start, size)| Cut { start, step: 1, size: size.clone() })).collect())
    }

    /// The mask that holds where every index is below its bound.
    fn corner(&mut self, shape: &[Size], bounds: &[NodeId]) -> Result<Tensor> {
        // A mask of rank 0 has one bound.
        let full = if shape.is_empty() { &[1.into()] } else { shape };
        let always = self.builder.graph.constant(Element::Bool, Scalar::Int(1));
        let mut mask = self.builder.splat(always, full);
        for (axis, &bound) in bounds.iter().enumerate() {
            let is_below = self.builder.is_below(full, axis, bound)?;
            mask.node = self.builder.both(mask.node, is_below);
        }
        self.builder.reshape(&mask, shape)
    }

    /// Takes one operand, or the product of two, into an accumulator.
    fn reduction(&mut self, name: &str, operation: &Operation, mut operands: Vec<Tensor>) -> Result<Tensor> {
        let element = operation.result_type()?.element;
        let (maps, mut combiner) = (maps(name, operation, &operands)?, combiner(operation)?);
        let factors = maps.len() - 1;
        if operands.len() == factors {
            // With no accumulator, the kind of an outer product means nothing.
            combiner.op = if factors == 2 { Op::Add } else { combiner.op };
            let nothing = match element {
                Element::Int(bits) if combiner.is_unsigned => {
                    Scalar::identity(&combiner.op, Element::UInt(bits))
                }
                // As a signed integer, true is -1.
                Element::Bool if !combiner.is_unsigned && matches!(combiner.op, Op::Min | Op::Max) => {
                    Scalar::Int((combiner.op == Op::Max).into())
                }
                _ => Scalar::identity(&combiner.op, element),
            };
            let nothing = self.builder.graph.constant(element, nothing);
            let shape = self.declared_shape(operation, 0)?;
            operands.push(self.builder.splat(nothing, &shape));
        }
        let nest = linalg::nest(&maps, &operands)?;
        let mut fields = izip!(operands, &maps)
            .map(|(mut tensor, map)| {
                if self.builder.element(tensor.node) != element {
                    let signed = self.builder.read_as(tensor.node, false);
                    tensor.node = self.builder.narrow(signed, element);
                }
                Field { tensor, loops: map.loops() }
            })
            .collect_vec();
        let start = fields.remove(factors);
        let term =
            <[Field; 2]>::try_from(fields).map_or_else(|mut one| Term::Other(one.remove(0)), Term::Product);
        if name == "contract" {
            self.note_product(&maps[..2], &maps[2]);
        }
        let mask = self.mask.clone().map(|tensor| Field { tensor, loops: nest.others(&[]) });
        Ok(self.builder.accumulate(&nest, &start, combiner, term, mask.as_ref())?.tensor)
    }
}

/// The maps of the factors and of the accumulator.
fn maps(name: &str, operation: &Operation, operands: &[Tensor]) -> Result<Vec<Map>> {
    let rank = operands[0].shape.len();
    let (loops, lists) = match name {
        "contract" => return operation.maps("indexing_maps"),
        "outerproduct" if operands[1].shape.is_empty() => (1, vec![vec![0], vec![], vec![0]]),
        "outerproduct" => (2, vec![vec![0], vec![1], vec![0, 1]]),
        "reduction" => (rank, vec![(0..rank).collect(), vec![]]),
        _ => {
            let reduced = operation.integers("reduction_dims")?;
            (rank, vec![(0..rank).collect(), (0..rank).filter(|own| !reduced.contains(own)).collect()])
        }
    };
    Ok(lists.into_iter().map(|list| Map::projection(loops, list)).collect())
}

/// A kind has the name of an `arith` operation, or lacks only its last letter.
fn combiner(operation: &Operation) -> Result<Combiner> {
    let kind = operation.keyword("kind").unwrap_or("add");
    arithmetic::direct(kind)
        .or_else(|| arithmetic::direct(&format!("{kind}i")))
        .ok_or_else(|| unreadable(kind))
}
