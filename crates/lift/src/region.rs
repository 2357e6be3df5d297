//! Turns the instructions of one region into a graph, and says how its kernel is called.

use matforge_ir::{Contraction, Element, Extent, Freedom, Graph, Kind, NodeId, Op, Type};
use matforge_llvm::{Aliases, Builder, Opcode, Value};
use matforge_loops::{Layout, Place, Port};
use matforge_plan::{Overlap, OverlapKind, Signature};
use rustc_hash::FxHashMap;

use crate::held::Held;
use crate::kernels::Externals;
use crate::operation::{Operation, Shape, splat_scalar};
use crate::shapes::Matrices;

/// A graph under construction.
pub struct Region<'a> {
    matrices: &'a Matrices,
    /// The instructions that are computed here.
    body: &'a [Value],
    /// Finds anything else.
    source: &'a dyn Fn(Value, Shape) -> Held,
    externals: &'a mut Externals,
    nodes: FxHashMap<(Value, Shape), NodeId>,
    scalars: FxHashMap<Value, NodeId>,
    pub call: Call,
}

/// A kernel, and what to call it with.
#[derive(Default)]
pub struct Call {
    pub graph: Graph,
    pub signature: Signature,
    /// The value behind each input.
    pub inputs: Vec<Value>,
    strides: Vec<Value>,
    input_values: Vec<Vec<Value>>,
    output_pointers: Vec<Value>,
}

impl Call {
    pub fn arguments(&self, builder: &Builder) -> Vec<Value> {
        let strides = self.strides.iter().map(|&stride| builder.resize(stride, builder.context.int(64)));
        strides.chain(self.input_values.iter().flatten().chain(&self.output_pointers).copied()).collect()
    }

    /// The port of `held`, with its run-time stride numbered among the others.
    fn port(&mut self, held: &Held) -> Port {
        let mut port = held.port.clone();
        if let Some(stride) = held.stride {
            let symbol = self.strides.iter().position(|&known| known == stride).unwrap_or_else(|| {
                self.strides.push(stride);
                self.strides.len() - 1
            });
            port.layout.axes[1].1 = Some(Extent::Symbol(symbol));
        }
        port
    }

    fn input(&mut self, value: Value, ty: Type, port: Port, values: Vec<Value>) -> NodeId {
        self.inputs.push(value);
        self.signature.inputs.push(port);
        self.input_values.push(values);
        self.graph.input(ty)
    }
}

fn element_of(value: Value) -> Element {
    value.ty().element().expect("members and their operands have element types")
}

impl<'a> Region<'a> {
    pub fn new(
        matrices: &'a Matrices,
        body: &'a [Value],
        source: &'a dyn Fn(Value, Shape) -> Held,
        externals: &'a mut Externals,
    ) -> Self {
        Self {
            matrices,
            body,
            source,
            externals,
            nodes: FxHashMap::default(),
            scalars: FxHashMap::default(),
            call: Call::default(),
        }
    }

    /// Adds a result: `value`, put where `to` says.
    pub fn output(&mut self, value: Value, to: &Held) {
        let node = self.node(value, to.shape);
        let port = self.call.port(to);
        self.call.graph.results.push(node);
        self.call.signature.outputs.push(port);
        self.call.output_pointers.extend(&to.values);
    }

    /// Finishes the call. `store` is the user's store that the last result does, and `is_in_place` tells the
    /// loads whose memory the kernel reads.
    pub fn finish(
        mut self,
        store: Option<Value>,
        is_in_place: impl Fn(Value) -> bool,
        aliases: &Aliases,
    ) -> Call {
        let Call { signature, inputs, input_values, output_pointers, .. } = &mut self.call;
        let is_memory = |port: &Port| matches!(port.place, Place::Memory { .. });
        let in_memory = signature.outputs.iter().enumerate().filter(|(_, port)| is_memory(port));
        for ((output, _), &pointer) in in_memory.zip(output_pointers.iter()) {
            let store = store.filter(|_| output + 1 == signature.outputs.len());
            for (input, &value) in
                inputs.iter().enumerate().filter(|&(input, _)| is_memory(&signature.inputs[input]))
            {
                if input_values[input][0] == pointer {
                    signature.overlaps.push(Overlap { input, output, kind: OverlapKind::SameStart });
                } else if store.is_some_and(|store| is_in_place(value) && aliases.may_overlap(value, store)) {
                    signature.overlaps.push(Overlap { input, output, kind: OverlapKind::Possible });
                }
            }
        }
        self.call
    }

    fn node(&mut self, value: Value, shape: Shape) -> NodeId {
        if let Some(&node) = self.nodes.get(&(value, shape)) {
            return node;
        }
        let extents = shape.map(Extent::Fixed);
        let node = if let Some(scalar) =
            if value.ty().lanes().is_some() { splat_scalar(value) } else { Some(value) }
        {
            let scalar = self.scalar(scalar);
            self.call.graph.splat(scalar, &extents)
        } else {
            let own =
                if self.body.contains(&value) { self.computed(value) } else { self.input(value, shape) };
            self.call.graph.reshape(own, self.matrices.options.layout, &extents)
        };
        self.nodes.insert((value, shape), node);
        node
    }

    fn scalar(&mut self, value: Value) -> NodeId {
        let port = Port { layout: Layout::dense([]), place: Place::Registers(1) };
        let add = || self.call.input(value, Type::fixed(element_of(value), &[]), port, vec![value]);
        *self.scalars.entry(value).or_insert_with(add)
    }

    fn input(&mut self, value: Value, wanted: Shape) -> NodeId {
        let held = (self.source)(value, wanted);
        let shape = if held.port.layout.is_dense() { wanted } else { held.shape };
        let port = self.call.port(&held);
        self.call.input(value, Type::fixed(element_of(value), &shape), port, held.values)
    }

    fn computed(&mut self, instruction: Value) -> NodeId {
        let (operation, shape) = self.matrices.get(instruction).expect("a region holds only members");
        if let Some(&node) = self.nodes.get(&(instruction, shape)) {
            return node;
        }
        let mut operands = operation.operands(instruction, shape);
        if instruction.opcode() == Some(Opcode::LLVMSelect) && operands.len() == 2 {
            operands.insert(0, (instruction.operand(0), shape));
        }
        let operands: Vec<_> =
            operands.into_iter().map(|(operand, shape)| self.node(operand, shape)).collect();
        let mut freedom = instruction.freedom();
        freedom.fuse |= self.matrices.options.allow_contract && matches!(operation, Operation::Multiply(_));
        if self.matrices.target.observes_flags {
            freedom = Freedom::NONE;
        }
        let graph = &mut self.call.graph;
        let node = match (operation, arithmetic(instruction).filter(|_| !self.matrices.target.observes_flags))
        {
            (Operation::Multiply(_), _) => {
                graph.written.push(Contraction::matmul().classify());
                graph.contract(Contraction::matmul(), freedom, [operands[0], operands[1]])
            }
            (Operation::Transpose(_), _) => graph.permute(operands[0], &[1, 0]),
            (_, Some(Op::Sub)) if is_integer_zero(instruction.operand(0)) => {
                graph.elementwise(Op::Neg, freedom, &operands[1..])
            }
            (_, Some(op)) => graph.elementwise(op, freedom, &operands),
            (_, None) => {
                let kind =
                    Kind::Elementwise(Op::External(self.externals.describe(instruction)), Freedom::NONE);
                graph.add(kind, operands, Type::fixed(element_of(instruction), &shape))
            }
        };
        self.nodes.insert((instruction, shape), node);
        node
    }
}

/// The operations that rewrites and the planner can reason about.
fn arithmetic(instruction: Value) -> Option<Op> {
    Some(match instruction.opcode()? {
        Opcode::LLVMFNeg => Op::Neg,
        Opcode::LLVMAdd | Opcode::LLVMFAdd => Op::Add,
        Opcode::LLVMSub | Opcode::LLVMFSub => Op::Sub,
        Opcode::LLVMMul | Opcode::LLVMFMul => Op::Mul,
        _ if instruction.intrinsic() == Some("fmuladd") => Op::MulAdd,
        _ => return None,
    })
}

fn is_integer_zero(value: Value) -> bool {
    splat_scalar(value).and_then(Value::as_constant) == Some(0)
}
