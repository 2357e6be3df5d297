//! Runs a function's operations on values that are nodes of a graph.

mod arithmetic;
mod body;
mod function;
mod linalg;
mod memory;
mod packing;
mod shapes;
mod transfers;
mod vector;

use std::mem;

use itertools::Itertools;
use matforge_ir::{Comparison, Kind, NodeId, Op, Scalar};
use rustc_hash::FxHashMap;

pub use function::functions;
use memory::{Buffer, Memref};

use crate::stop::{Result, Stop, invalid, unreadable, unsupported};
use crate::tensors::{Builder, Tensor};
use crate::text::{Block, Operation, ValueName};

/// The operations that are imported for one function, with those of every call and every new start.
const STEPS: usize = 200_000;
/// The depth of calls in calls.
const CALL_DEPTH: usize = 64;

/// The functions and globals of a module, by name.
type Symbols<'a> = FxHashMap<String, &'a Operation<'a>>;

#[derive(Clone)]
enum Value {
    Tensor(Tensor),
    Memref(Memref),
    /// A value that cannot be had. That matters only if it is used.
    Refused(Stop),
}

struct Importer<'a> {
    builder: Builder,
    symbols: &'a Symbols<'a>,
    values: FxHashMap<ValueName<'a>, Value>,
    buffers: Vec<Buffer>,
    /// What the `vector.mask` round the current operation gives.
    mask: Option<Tensor>,
    steps: usize,
    depth: usize,
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

fn not_handled() -> Stop {
    unsupported("this operation is not handled")
}

impl<'a> Importer<'a> {
    /// Imports a block, and returns what its last operation yields.
    fn run(&mut self, block: &'a Block<'a>, arguments: Vec<Value>) -> Result<Vec<Value>> {
        self.values.extend(block.arguments.iter().map(|&name| (name, 0)).zip(arguments));
        for operation in &block.operations {
            if ["func.return", "vector.yield", "tensor.yield"].contains(&operation.name) {
                return (0..operation.operands.len()).map(|number| self.value(operation, number)).collect();
            }
            let results = self.operation(operation).map_err(|stop| operation.blame(stop))?;
            self.values
                .extend(results.into_iter().enumerate().map(|(at, value)| ((operation.defines, at), value)));
        }
        Err(unreadable("a block with no end"))
    }

    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > STEPS {
            Err(unsupported(format!("the function has more than {STEPS} operations")))
        } else {
            Ok(())
        }
    }

    fn operation(&mut self, operation: &'a Operation<'a>) -> Result<Vec<Value>> {
        self.step()?;
        let (dialect, name) = operation.name.split_once('.').ok_or_else(not_handled)?;
        let result = match (dialect, name) {
            ("func", "call") => return self.call(operation),
            ("cf", "assert") => return self.require(self.node(operation, 0)?, operation).map(|()| vec![]),
            ("linalg", "pack") => self.pack(operation)?,
            ("linalg", "unpack") => self.unpack(operation)?,
            ("linalg", "softmax") => self.softmax(operation)?,
            ("linalg", _) => return self.structured(operation),
            ("vector", "mask") => return self.masked(operation),
            ("vector", "transfer_read" | "load") => Some(self.transfer_read(operation)?.into()),
            ("vector", "transfer_write" | "store") => self.transfer_write(operation)?,
            ("vector", _) => Some(self.vector(name, operation)?.into()),
            ("tensor" | "memref" | "bufferization", _) => self.shaped(operation)?,
            _ => Some(self.elementwise(operation)?.into()),
        };
        Ok(result.into_iter().collect())
    }

    fn elementwise(&mut self, operation: &Operation) -> Result<Tensor> {
        let compute = arithmetic::find(operation).ok_or_else(not_handled)?;
        let operands: Vec<_> = self.tensors(operation, 0..operation.operands.len())?;
        let declared =
            || Ok(operation.result_type()?.shape.iter().flatten().map(|&size| size.into()).collect());
        let shape = operands.last().map_or_else(declared, |last| Ok(last.shape.clone()))?;
        let mut nodes = vec![];
        for operand in operands {
            operand.shape.iter().zip(&shape).try_for_each(|(own, other)| own.equate(other))?;
            // The condition of a choice may be one scalar.
            nodes.push(
                if operand.shape.is_empty() { self.builder.splat(operand.node, &shape) } else { operand }
                    .node,
            );
        }
        Ok(Tensor { node: compute.apply(&mut self.builder, operation, &nodes)?, shape })
    }

    fn call(&mut self, operation: &Operation) -> Result<Vec<Value>> {
        let name = operation.string("callee");
        let body = self.symbols.get(&name).and_then(|callee| callee.regions.first());
        let body = body.filter(|body| !body.operations.is_empty());
        let body =
            body.ok_or_else(|| unsupported(format!("`{}` has no body in this file", name.escape_debug())))?;
        if self.depth == CALL_DEPTH {
            return Err(unsupported(format!("calls are recursive, or nested more than {CALL_DEPTH} deep")));
        }
        let arguments =
            (0..operation.operands.len()).map(|number| self.value(operation, number)).try_collect()?;
        let caller = mem::take(&mut self.values);
        self.depth += 1;
        let results = self.run(body, arguments);
        (self.values, self.depth) = (caller, self.depth - 1);
        results
    }

    /// An assertion that sizes are equal becomes part of the signature, which every call is checked against.
    fn require(&mut self, condition: NodeId, operation: &Operation) -> Result<()> {
        let mut pending = vec![condition];
        while let Some(condition) = pending.pop() {
            self.step()?;
            let node = &self.builder.graph[condition];
            let sizes: Option<Vec<_>> = node.operands.iter().map(|&own| self.builder.size_of(own)).collect();
            match (self.builder.constant_of(condition), &node.kind, sizes) {
                (Some(Scalar::Int(0)), ..) => {
                    return Err(invalid(format!(
                        "it always fails: {}",
                        operation.string("msg").escape_debug()
                    )));
                }
                (Some(_), ..) => {}
                (_, Kind::Elementwise(Op::And, _), _) => pending.extend(&node.operands),
                (_, Kind::Elementwise(Op::Compare(Comparison::Equal), _), Some(sizes)) => {
                    sizes[0].equate(&sizes[1])?
                }
                _ => return Err(unsupported("it asserts something other than that sizes are equal")),
            }
        }
        Ok(())
    }

    fn named(&self, name: ValueName) -> Result<Value> {
        match self.values.get(&name).ok_or_else(|| unreadable(name.0))? {
            Value::Refused(stop) => Err(stop.clone()),
            value => Ok(value.clone()),
        }
    }

    fn value(&self, operation: &Operation, number: usize) -> Result<Value> {
        self.named(*operation.operands.get(number).ok_or_else(|| unreadable("its operands"))?)
    }

    /// The elements that an operand holds now.
    fn tensor(&mut self, operation: &Operation, number: usize) -> Result<Tensor> {
        self.read(&self.value(operation, number)?)
    }

    fn tensors(
        &mut self,
        operation: &Operation,
        numbers: impl Iterator<Item = usize>,
    ) -> Result<Vec<Tensor>> {
        numbers.map(|number| self.tensor(operation, number)).collect()
    }

    /// A scalar operand.
    fn node(&self, operation: &Operation, number: usize) -> Result<NodeId> {
        match self.value(operation, number)? {
            Value::Tensor(scalar) => Ok(scalar.node),
            _ => Err(unreadable("a scalar operand")),
        }
    }

    /// A list of indices, in which a marker stands for the next of the operands from `*next` on.
    fn mixed(&mut self, operation: &Operation, list: &str, next: &mut usize) -> Result<Vec<NodeId>> {
        let index = |value| match value {
            i64::MIN => self.node(operation, mem::replace(next, *next + 1)),
            _ => Ok(self.builder.index(value)),
        };
        operation.integers(list)?.into_iter().map(index).collect()
    }

    /// The value of an index that must be known when compiling.
    fn known(&self, index: NodeId, what: &str) -> Result<i64> {
        match self.builder.constant_of(index) {
            Some(Scalar::Int(value)) => Ok(value as i64),
            _ => Err(unsupported(format!("{what} is known only at run time"))),
        }
    }
}
