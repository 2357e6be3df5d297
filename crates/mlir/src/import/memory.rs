//! Memrefs. Each is a view of a buffer, whose contents are a tensor that every write replaces.

use itertools::Itertools;

use super::{Importer, Value};
use crate::size::Size;
use crate::stop::{Result, invalid};
use crate::tensors::{Cut, Tensor, inverse};

pub(super) struct Buffer {
    pub contents: Tensor,
    pub is_written: bool,
    pub is_constant: bool,
}

#[derive(Clone)]
pub(super) struct Memref {
    buffer: usize,
    steps: Vec<Step>,
}

/// One way to see the elements of a tensor or a memref.
#[derive(Clone)]
pub(super) enum Step {
    Slice(Vec<Cut>),
    Reshape(Vec<Size>),
    Permute(Vec<usize>),
}

impl Importer<'_> {
    pub(super) fn allocate(&mut self, contents: Tensor, is_constant: bool) -> Value {
        self.buffers.push(Buffer { contents, is_written: false, is_constant });
        Value::Memref(Memref { buffer: self.buffers.len() - 1, steps: vec![] })
    }

    fn follow(&mut self, source: &Tensor, step: &Step) -> Result<Tensor> {
        self.step()?;
        match step {
            Step::Slice(cuts) => self.builder.slice(source, cuts),
            Step::Reshape(shape) => self.builder.reshape(source, shape),
            Step::Permute(axes) => Ok(self.builder.permute(source, axes)),
        }
    }

    /// A new tensor, or another view of the same buffer.
    pub(super) fn view(&mut self, source: Value, step: Step) -> Result<Value> {
        let contents = self.read(&source)?;
        let seen = self.follow(&contents, &step)?;
        let Value::Memref(mut memref) = source else { return Ok(seen.into()) };
        memref.steps.push(step);
        Ok(Value::Memref(memref))
    }

    /// The contents of the buffer, and what each step makes of them.
    fn levels(&mut self, memref: &Memref) -> Result<Vec<Tensor>> {
        let mut levels = vec![self.buffers[memref.buffer].contents.clone()];
        for (depth, step) in memref.steps.iter().enumerate() {
            levels.push(self.follow(&levels[depth], step)?);
        }
        Ok(levels)
    }

    pub(super) fn read(&mut self, value: &Value) -> Result<Tensor> {
        match value {
            Value::Tensor(tensor) => Ok(tensor.clone()),
            Value::Memref(memref) => Ok(self.levels(memref)?.swap_remove(memref.steps.len())),
            Value::Refused(stop) => Err(stop.clone()),
        }
    }

    /// Gives a destination new contents. A memref changes, and a tensor is followed by a new one.
    pub(super) fn write(&mut self, destination: &Value, mut contents: Tensor) -> Result<Option<Value>> {
        let old = self.read(destination)?;
        old.shape.iter().zip_eq(&contents.shape).try_for_each(|(old, new)| old.equate(new))?;
        let Value::Memref(memref) = destination else { return Ok(Some(contents.into())) };
        for (step, level) in memref.steps.iter().zip(self.levels(memref)?).rev() {
            contents = match step {
                Step::Slice(cuts) => self.builder.replace(&level, cuts, &contents)?,
                Step::Reshape(_) => self.builder.reshape(&contents, &level.shape)?,
                Step::Permute(axes) => self.builder.permute(&contents, &inverse(axes)),
            };
        }
        let buffer = &mut self.buffers[memref.buffer];
        if buffer.is_constant {
            return Err(invalid("it writes to a constant"));
        }
        (buffer.contents, buffer.is_written) = (contents, true);
        Ok(None)
    }

    /// The same for a part of the destination.
    pub(super) fn write_part(
        &mut self,
        destination: &Value,
        cuts: &[Cut],
        part: &Tensor,
    ) -> Result<Option<Value>> {
        let whole = self.read(destination)?;
        let contents = self.builder.replace(&whole, cuts, part)?;
        self.write(destination, contents)
    }
}
