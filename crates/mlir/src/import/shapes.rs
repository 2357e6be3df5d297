//! The `tensor`, `memref` and `bufferization` dialects.

use itertools::{Itertools, izip};
use matforge_ir::NodeId;

use super::memory::Step;
use super::{Importer, Value, not_handled};
use crate::size::Size;
use crate::stop::{Result, invalid, unsupported};
use crate::tensors::{Cut, Tensor};
use crate::text::{Form, Operation};

impl<'a> Importer<'a> {
    pub(super) fn shaped(&mut self, operation: &'a Operation<'a>) -> Result<Option<Value>> {
        let count = operation.operands.len();
        let tensor = match operation.name {
            "tensor.empty" | "memref.alloc" | "memref.alloca" => {
                let shape = self.declared_shape(operation, 0)?;
                self.builder.zeros(operation.result_type()?.element, &shape)
            }
            "tensor.splat" => {
                let shape = self.declared_shape(operation, 1)?;
                self.builder.splat(self.node(operation, 0)?, &shape)
            }
            "tensor.from_elements" => self.listed(operation)?,
            "tensor.dim" | "memref.dim" => {
                let (source, axis) =
                    (self.tensor(operation, 0)?, self.known(self.node(operation, 1)?, "its axis")?);
                let size = source
                    .shape
                    .get(axis as usize)
                    .ok_or_else(|| invalid(format!("there is no axis {axis}")))?;
                Tensor::scalar(self.builder.size(size))
            }
            "tensor.extract" | "memref.load" => {
                let (source, cuts) = (self.tensor(operation, 0)?, self.position(operation, 1)?);
                let element = self.builder.slice(&source, &cuts)?;
                self.builder.reshape(&element, &[])?
            }
            "tensor.insert" | "memref.store" => {
                let (element, cuts) = (self.tensor(operation, 0)?, self.position(operation, 2)?);
                return self.write_part(&self.value(operation, 1)?, &cuts, &element);
            }
            "tensor.insert_slice" => {
                let (part, cuts) = (self.tensor(operation, 0)?, self.cuts(operation, 2)?);
                return self.write_part(&self.value(operation, 1)?, &cuts, &part);
            }
            "memref.copy" | "bufferization.materialize_in_destination" => {
                let source = self.tensor(operation, 0)?;
                return self.write(&self.value(operation, 1)?, source);
            }
            "tensor.concat" => {
                let parts = self.tensors(operation, 0..count)?;
                let joined = self.builder.concatenate(&parts, operation.integer("dim")?)?;
                return self.as_declared(operation, joined.into()).map(Some);
            }
            "tensor.pad" => self.padded(operation)?,
            "bufferization.to_tensor" | "bufferization.to_buffer" => self.tensor(operation, 0)?,
            "memref.get_global" => return self.global(operation).map(Some),
            "memref.dealloc" => return Ok(None),
            _ => {
                let seen = self.seen(operation)?;
                return self.as_declared(operation, seen).map(Some);
            }
        };
        let is_memref = matches!(operation.result_type()?.form, Form::Memref(_));
        let value = if is_memref { self.allocate(tensor, false) } else { tensor.into() };
        self.as_declared(operation, value).map(Some)
    }

    /// The operations that give another view of their first operand.
    fn seen(&mut self, operation: &Operation) -> Result<Value> {
        let step = match operation.name {
            "tensor.cast" | "memref.cast" | "memref.assume_alignment" => return self.value(operation, 0),
            "tensor.collapse_shape" | "memref.collapse_shape" => {
                let source = self.tensor(operation, 0)?;
                let mut sizes = source.shape.iter();
                let lengths = operation.group_lengths("reassociation");
                Step::Reshape(
                    lengths.into_iter().map(|length| Size::product(sizes.by_ref().take(length))).collect(),
                )
            }
            "tensor.expand_shape" | "memref.expand_shape" => {
                let sizes = self.mixed(operation, "static_output_shape", &mut 1)?;
                let shape: Vec<_> = sizes.into_iter().map(|size| self.builder.as_size(size)).try_collect()?;
                let mut sizes = shape.iter();
                for (whole, length) in
                    self.tensor(operation, 0)?.shape.iter().zip(operation.group_lengths("reassociation"))
                {
                    whole.equate(&Size::product(sizes.by_ref().take(length)))?;
                }
                Step::Reshape(shape)
            }
            "tensor.reshape" | "memref.reshape" => {
                let shape = operation.result_type()?.shape.into_iter().map(|size| size.map(Size::from));
                Step::Reshape(
                    shape
                        .collect::<Option<_>>()
                        .ok_or_else(|| unsupported("its result has a dynamic size"))?,
                )
            }
            "memref.transpose" => Step::Permute(operation.map("permutation")?.loops()),
            "tensor.extract_slice" | "memref.subview" => {
                let cuts = self.cuts(operation, 1)?;
                let shape = without_dropped(operation, &cuts)?;
                let part = self.view(self.value(operation, 0)?, Step::Slice(cuts))?;
                return self.view(part, Step::Reshape(shape));
            }
            _ => return Err(not_handled()),
        };
        self.view(self.value(operation, 0)?, step)
    }

    /// A static size in a result's type settles a dynamic one.
    fn as_declared(&mut self, operation: &Operation, value: Value) -> Result<Value> {
        for (size, declared) in self.read(&value)?.shape.iter().zip(operation.result_type()?.shape) {
            declared.map_or(Ok(()), |declared| size.equate(&declared.into()))?;
        }
        Ok(value)
    }

    /// The result's shape, with an operand from `first` on for each `?`.
    pub(super) fn declared_shape(&mut self, operation: &Operation, first: usize) -> Result<Vec<Size>> {
        let mut operands = first..;
        let size = |size: Option<usize>| match size {
            Some(size) => Ok(size.into()),
            None => self.builder.as_size(self.node(operation, operands.next().unwrap_or(first))?),
        };
        operation.result_type()?.shape.into_iter().map(size).collect()
    }

    /// The array whose elements are the operands.
    pub(super) fn listed(&mut self, operation: &Operation) -> Result<Tensor> {
        let mut parts = vec![self.builder.zeros(operation.result_type()?.element, &[0.into()])];
        for number in 0..operation.operands.len() {
            parts.push(self.builder.splat(self.node(operation, number)?, &[1.into()]));
        }
        let flat = self.builder.concatenate(&parts, 0)?;
        let shape = self.declared_shape(operation, 0)?;
        self.builder.reshape(&flat, &shape)
    }

    /// The element that the operands from `first` on pick.
    fn position(&self, operation: &Operation, first: usize) -> Result<Vec<Cut>> {
        (first..operation.operands.len())
            .map(|number| self.node(operation, number).map(one_element))
            .collect()
    }

    fn cuts(&mut self, operation: &Operation, mut next: usize) -> Result<Vec<Cut>> {
        let [starts, sizes, steps] = ["static_offsets", "static_sizes", "static_strides"]
            .map(|list| self.mixed(operation, list, &mut next));
        let cut = |(start, size, step)| {
            Ok(Cut { start, step: self.known(step, "a stride")?, size: self.builder.as_size(size)? })
        };
        izip!(starts?, sizes?, steps?).map(cut).collect()
    }

    fn padded(&mut self, operation: &'a Operation<'a>) -> Result<Tensor> {
        let (mut padded, mut next) = (self.tensor(operation, 0)?, 1);
        let by_position = Value::Refused(unsupported("its padding depends on the position"));
        let yielded = self.run(&operation.regions[0], vec![by_position; padded.shape.len()])?;
        let filler = self.read(&yielded[0])?.node;
        let [low, high] = ["static_low", "static_high"].map(|list| self.mixed(operation, list, &mut next));
        for (axis, (low, high)) in izip!(low?, high?).enumerate() {
            let lengths = [self.builder.as_size(low)?, self.builder.as_size(high)?];
            if lengths.iter().any(|length| length.factor > 0) {
                padded = self.builder.pad(&padded, axis, lengths, filler)?;
            }
        }
        Ok(padded)
    }

    fn global(&mut self, operation: &Operation) -> Result<Value> {
        let is_constant = |global: &&&Operation| {
            global.attribute("constant").is_some()
                && global.attribute("initial_value").is_some_and(|own| !own.is_empty())
        };
        let global = self.symbols.get(&operation.string("name")).filter(is_constant);
        let global = global.ok_or_else(|| unsupported("the global is not a constant with a value"))?;
        let (ty, shape) = (operation.result_type()?, self.declared_shape(operation, 0)?);
        if ty.form != Form::Memref(None) {
            return Err(unsupported("the global has a layout"));
        }
        let contents = self.builder.constant(global.elements("initial_value", &ty)?, ty.element, &shape);
        Ok(self.allocate(contents, true))
    }
}

pub(super) fn one_element(start: NodeId) -> Cut {
    Cut { start, step: 1, size: 1.into() }
}

/// The shape of a slice, whose type may leave out axes of static size 1.
fn without_dropped(operation: &Operation, cuts: &[Cut]) -> Result<Vec<Size>> {
    let mut declared = operation.result_type()?.shape.into_iter().peekable();
    let written = operation.integers::<i64>("static_sizes")?;
    let kept = cuts
        .iter()
        .zip(written)
        .filter(|(_, size)| declared.next_if(|own| *size != 1 || *own == Some(1)).is_some());
    Ok(kept.map(|(cut, _)| cut.size.clone()).collect())
}
