//! One LLVM instruction, or a few, for each of the loop IR.

use itertools::Itertools;
use matforge_ir::{Element, Op};
use matforge_llvm::{Block, Builder, Context, Opcode, Predicate, Type, Value};
use matforge_loops::Kernel;
use matforge_loops::code::{self, Access, FAILURE_SPACE, IndexOp, Inst, SCRATCH_ALIGNMENT, Ty};

use crate::arithmetic::{apply, constant};
use crate::convert::carrier;
use crate::failures::FirstFailure;
use crate::heap::stack_memory;
use crate::threads::{self, Team};
use crate::{HeapBlock, MAX_STACK_BYTES, fences, has_heap, vectors};

/// The LLVM type of a value of the loop IR.
pub fn llvm_type(context: Context, ty: Ty) -> Type {
    match ty {
        Ty::Void => context.tuple(&[]),
        Ty::Index => context.int(64),
        Ty::Pointer(address_space) => context.pointer(address_space),
        Ty::Vector(element, lanes) => context.element(element).repeated(lanes),
    }
}

/// Builds the external operation of a given index, from operands, with a given result type.
pub type BuildExternal<'a> = &'a dyn Fn(&Builder, usize, &[Value], Type) -> Value;

/// What a kernel is part of.
#[derive(Clone, Copy)]
pub enum Host<'a> {
    /// Someone else's program, whose types and run-time library it shares. It traps if memory runs out.
    Embedded(BuildExternal<'a>),
    /// A function of ours, which may call only `malloc` and `free`. f16 and bf16 values are 16-bit integers.
    /// No IR pass runs on it.
    Standalone {
        /// Where to go if memory runs out. Nothing has been written by then.
        out_of_memory: Block,
    },
}

/// Builds `kernel` at the builder's position, and returns the values that it returns. If it has a result in
/// [`FAILURE_SPACE`], the last is the least address there that failed.
///
/// Unless the kernel [is straight](Kernel::is_straight), the builder must be at the end of a block, outside any loop.
pub fn emit(builder: &Builder, kernel: &Kernel, arguments: &[Value], host: Host) -> Vec<Value> {
    let failure = kernel.parameters.contains(&Ty::Pointer(FAILURE_SPACE)).then(|| FirstFailure::new(builder));
    let mut translator = Translator {
        builder,
        kernel,
        arguments,
        host,
        values: vec![],
        loops: vec![],
        heap: None,
        failure,
        team: None,
    };
    let fenced = fences::values_to_fence(kernel, builder.function());
    let mut barriers = fences::Barriers::new(builder.function());
    for (((inst, ty), uses), is_fenced) in kernel.code.iter().zip(kernel.use_counts()).zip(fenced) {
        if uses > 0 {
            barriers.before(builder, inst);
        }
        let value = if uses > 0 { translator.translate(inst, *ty) } else { None };
        translator
            .values
            .push(value.map(|value| if is_fenced { fences::fence(builder, value) } else { value }));
    }
    if let Some(heap) = translator.heap.take() {
        heap.free(builder);
    }
    let returns = kernel.returns.iter().map(|&value| translator.value(value));
    returns.chain(failure.map(|failure| failure.address(builder))).collect()
}

struct OpenLoop {
    counter: Value,
    count: Value,
    before: Block,
    header: Block,
    exit: Block,
    /// It may run no iteration, and then control goes from `before` straight to `exit`.
    is_guarded: bool,
}

struct Translator<'a> {
    builder: &'a Builder,
    kernel: &'a Kernel,
    arguments: &'a [Value],
    host: Host<'a>,
    values: Vec<Option<Value>>,
    loops: Vec<OpenLoop>,
    heap: Option<HeapBlock>,
    failure: Option<FirstFailure>,
    team: Option<Team>,
}

impl Translator<'_> {
    fn value(&self, value: code::Value) -> Value {
        self.values[value.index()].expect("an operand is built before its user")
    }

    fn carrier(&self, element: Element) -> Element {
        if let Host::Standalone { .. } = self.host { carrier(element) } else { element }
    }

    fn address(&self, access: &Access) -> Value {
        self.builder.offset(self.value(access.pointer), self.builder.index(access.offset))
    }

    fn translate(&mut self, inst: &Inst, ty: Ty) -> Option<Value> {
        let builder = self.builder;
        let result = llvm_type(
            builder.context,
            if let Ty::Vector(element, lanes) = ty { Ty::Vector(self.carrier(element), lanes) } else { ty },
        );
        let operands = inst.operands().iter().map(|&operand| self.value(operand)).collect_vec();
        Some(match inst {
            Inst::Parameter(number) => self.arguments[*number],
            Inst::Index(value) => builder.index(*value),
            Inst::Arithmetic(op, _) => self.arithmetic(*op, operands[0], operands[1]),
            Inst::Scratch(_) => self.scratch(operands[0]),
            Inst::Offset(_) => builder.offset(operands[0], operands[1]),
            Inst::Opaque(_) => builder.opaque(operands[0], matches!(self.host, Host::Embedded(_))),
            Inst::Overlap(_) => self.overlap(&operands),
            Inst::Choose(_) => builder.select(self.is_nonzero(operands[0]), operands[1], operands[2]),
            Inst::Load(access @ Access { limit: Some(_), .. }) => {
                vectors::load_some(builder, result, self.address(access), access.alignment, operands[1])
            }
            Inst::Store(access @ Access { limit: Some(_), .. }, _) => {
                vectors::store_some(
                    builder,
                    operands[1],
                    self.address(access),
                    access.alignment,
                    operands[2],
                );
                return None;
            }
            Inst::Prefetch(_) => {
                // For reading, into the second cache, of data.
                let [access, locality, kind] = [0, 2, 1].map(|flag| builder.context.int(32).constant(flag));
                builder.intrinsic("llvm.prefetch", result, &[operands[0], access, locality, kind]);
                return None;
            }
            Inst::Workers(_) => threads::workers(builder, operands[0]),
            Inst::Fork(_) => {
                let code = &self.kernel.code[self.values.len()..];
                self.team = Some(Team::fork(
                    builder,
                    [operands[0], operands[1]],
                    code,
                    &mut self.values,
                    &mut self.failure,
                ));
                return None;
            }
            Inst::Share(part) => self.team.as_ref()?.share(*part),
            Inst::Join => {
                self.team.take()?.join(builder, &mut self.values, &mut self.failure);
                return None;
            }
            Inst::Load(access) => {
                vectors::load(builder, result, self.address(access), access.alignment, access.count)
            }
            Inst::LoadRepeated(access) => {
                let part = result.scalar().repeated(access.count);
                let part = vectors::load(builder, part, self.address(access), access.alignment, access.count);
                let mask =
                    (0..result.lanes().unwrap_or(1)).map(|lane| Some(lane % access.count)).collect_vec();
                vectors::shuffle(builder, [part, part], &mask)
            }
            Inst::Store(access, _) if self.kernel.ty(access.pointer) == Ty::Pointer(FAILURE_SPACE) => {
                self.failure?.note(builder, operands[1], self.address(access), access.count);
                return None;
            }
            Inst::Store(access, _) => {
                vectors::store(builder, operands[1], self.address(access), access.alignment, access.count);
                return None;
            }
            Inst::Shuffle(_, mask) => vectors::shuffle(
                builder,
                [operands[0], operands[1]],
                &mask.iter().map(|lane| lane.map(usize::from)).collect_vec(),
            ),
            Inst::Zero { negative: true } if result.element().is_some_and(Element::is_float) => {
                builder.negate_float(result.zero())
            }
            Inst::Zero { .. } => result.zero(),
            Inst::Constant(bits) => constant(builder, result.element()?, bits, result.lanes().is_some()),
            Inst::Table(element, bits) => {
                builder.function().module().add_table(element.bytes(), bits, 0, SCRATCH_ALIGNMENT)
            }
            Inst::IndexFrom(_) => builder.resize(operands[0], result),
            Inst::Spread(_) => {
                let scalar = builder.resize(operands[0], result.scalar());
                vectors::shuffle(builder, [scalar, scalar], &vec![Some(0); result.lanes().unwrap_or(1)])
            }
            Inst::Compute(Op::External(external), _) => match self.host {
                Host::Embedded(build) => build(builder, external.index, &operands, result),
                Host::Standalone { .. } => unreachable!("only LLVM IR has external operations"),
            },
            Inst::Compute(op, sources) => {
                let (Ty::Vector(from, _), Ty::Vector(to, _)) = (self.kernel.ty(*sources.last()?), ty) else {
                    return None;
                };
                apply(builder, op, from, to, &operands)
            }
            Inst::Loop { count, .. } => {
                self.begin_loop(operands[0], self.kernel.constant(*count).is_none_or(|count| count == 0))
            }
            Inst::Carried(_) => {
                let phi = builder.phi(result);
                phi.add_incoming(operands[0], self.loops.last()?.before);
                phi
            }
            Inst::Yield(_) => self.carry(operands[0], operands[1]),
            Inst::End => {
                let OpenLoop { counter, count, header, exit, .. } = self.loops.pop()?;
                let next = builder.binary(Opcode::LLVMAdd, counter, builder.index(1));
                counter.add_incoming(next, builder.block());
                builder.close_loop(builder.compare(Predicate::LLVMIntNE, next, count), header, exit);
                builder.move_to(exit);
                return None;
            }
        })
    }

    fn is_nonzero(&self, index: Value) -> Value {
        self.builder.compare(Predicate::LLVMIntNE, index, self.builder.index(0))
    }

    fn arithmetic(&self, op: IndexOp, a: Value, b: Value) -> Value {
        let opcode = match op {
            IndexOp::Add => Opcode::LLVMAdd,
            IndexOp::Sub => Opcode::LLVMSub,
            IndexOp::Mul => Opcode::LLVMMul,
            IndexOp::Div => Opcode::LLVMUDiv,
            IndexOp::Or => Opcode::LLVMOr,
            // A selection between constants folds, so that scratch of a known size goes on the stack.
            IndexOp::Min => {
                return self.builder.select(self.builder.compare(Predicate::LLVMIntSLT, a, b), a, b);
            }
            IndexOp::Max => {
                return self.builder.select(self.builder.compare(Predicate::LLVMIntSGT, a, b), a, b);
            }
        };
        self.builder.binary(opcode, a, b)
    }

    fn scratch(&mut self, bytes: Value) -> Value {
        let must_use_stack = !has_heap(self.builder.function().module());
        match (bytes.as_constant().map(|bytes| bytes as usize), self.host) {
            (Some(bytes), _) if bytes <= MAX_STACK_BYTES || must_use_stack => {
                stack_memory(self.builder.function(), bytes)
            }
            (_, Host::Embedded(_)) => self.heap.insert(HeapBlock::allocate(self.builder, bytes)).start,
            (_, Host::Standalone { out_of_memory }) => {
                self.heap.insert(HeapBlock::allocate_unless_small(self.builder, bytes, out_of_memory)).start
            }
        }
    }

    fn overlap(&self, ranges: &[Value]) -> Value {
        let builder = self.builder;
        let starts_before_end = |start: Value, other: &[Value]| {
            builder.compare(Predicate::LLVMIntULT, start, builder.offset(other[0], other[1]))
        };
        let both = [starts_before_end(ranges[0], &ranges[2..]), starts_before_end(ranges[2], ranges)];
        builder.resize(builder.binary(Opcode::LLVMAnd, both[0], both[1]), builder.context.int(64))
    }

    fn begin_loop(&mut self, count: Value, is_guarded: bool) -> Value {
        let builder = self.builder;
        let (before, [header, exit]) = (builder.block(), [(); 2].map(|()| builder.function().add_block()));
        if is_guarded {
            builder.branch(self.is_nonzero(count), header, exit);
        } else {
            builder.jump(header);
        }
        builder.move_to(header);
        let counter = builder.phi(count.ty());
        counter.add_incoming(builder.index(0), before);
        self.loops.push(OpenLoop { counter, count, before, header, exit, is_guarded });
        counter
    }

    /// Gives a carried value its next value, and returns its value after the loop.
    fn carry(&self, carried: Value, next: Value) -> Value {
        let (open, latch) = (self.loops.last().expect("a yield is inside a loop"), self.builder.block());
        carried.add_incoming(next, latch);
        if !open.is_guarded {
            return next;
        }
        let last = Builder::at_end(open.exit).phi(next.ty());
        last.add_incoming(carried.operand(0), open.before);
        last.add_incoming(next, latch);
        last
    }
}
