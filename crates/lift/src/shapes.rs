//! Finds the instructions that work on matrices, and their shapes.
//!
//! Shapes spread from the intrinsics, forwards and backwards, until nothing changes. The first shape to reach a
//! value stays. A user that takes it in another shape reshapes it.

use std::collections::VecDeque;

use matforge_ir::{Element, Error};
use matforge_llvm::{Function, Opcode, Value};
use matforge_loops::Machine;
use matforge_plan::Target;
use rustc_hash::FxHashMap;

use crate::control_flow::ControlFlow;
use crate::operation::{Operation, Shape, is_matrix_intrinsic, matrix_type, splat_scalar, unplaceable};
use crate::{Fault, Options};

/// Longer vectors are ours even with no intrinsic near: LLVM would write out an instruction for every register.
const MAX_PLAIN_LANES: usize = 128;

/// LLVM's instruction selection takes minutes on longer vectors, or crashes.
const MAX_FLAT_LANES: usize = 32768;

/// The matrix code of one function.
pub struct Matrices {
    pub target: Target,
    pub options: Options,
    /// The instructions that we replace. A store has the shape of its value, and an extraction of its operand.
    members: FxHashMap<Value, (Operation, Shape)>,
}

impl Matrices {
    pub fn get(&self, value: Value) -> Option<(Operation, Shape)> {
        self.members.get(&value).copied()
    }

    pub fn operation(&self, value: Value) -> Option<Operation> {
        self.get(value).map(|(operation, _)| operation)
    }

    /// The shape of a vector: one column, if nothing says otherwise.
    pub fn shape(&self, value: Value) -> Shape {
        self.get(value).map_or_else(|| [value.ty().lanes().unwrap_or(1), 1], |(_, shape)| shape)
    }

    /// The matrix operands of a member, each with the shape that it is taken in.
    pub fn operands(&self, member: Value) -> Vec<(Value, Shape)> {
        self.get(member).map_or(vec![], |(operation, shape)| operation.operands(member, shape))
    }

    /// Whether something that we do not replace needs the value as a plain vector.
    pub fn has_other_users(&self, value: Value) -> bool {
        value.users().any(|user| !self.members.contains_key(&user))
    }

    pub fn lives_in_memory(&self, value: Value) -> bool {
        lives_in_memory(value, self.target.machine)
    }
}

/// Whether a vector is kept in memory: one that would take over half of the registers.
pub fn lives_in_memory(value: Value, machine: Machine) -> bool {
    matrix_type(value).is_some_and(|(element, lanes)| {
        // LLVM 22 can scramble narrow floats when it gathers them from arguments into several registers.
        let is_narrow = matches!(element, Element::F16 | Element::BF16);
        2 * lanes > machine.registers * machine.lanes(element) || is_narrow && lanes > 8
    })
}

/// Whether a vector is too long to leave to LLVM.
pub fn is_long(value: Value) -> bool {
    value.ty().lanes().is_some_and(|lanes| lanes > MAX_PLAIN_LANES)
}

/// What an instruction stores, or else its result.
fn data_of(instruction: Value) -> Value {
    if instruction.opcode() == Some(Opcode::LLVMStore) { instruction.operand(0) } else { instruction }
}

/// Whether an instruction loads or stores a matrix of `long double`. A vector type would be aligned to its size.
fn moves_long_doubles(instruction: Value) -> bool {
    let ty = data_of(instruction).ty();
    let is_access = matches!(instruction.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMStore));
    is_access
        && ty.lanes().is_some_and(|lanes| lanes > 1)
        && ty.scalar().is_extended_float()
        && instruction.alignment() <= 16
}

/// Whether a function has anything for us to do.
pub fn has_matrix_code(function: Function) -> bool {
    // The tiles of Intel's AMX are long vectors in IR, but live in registers of their own.
    let is_tile_cast =
        |instruction: Value| instruction.intrinsic().is_some_and(|name| name.starts_with("x86.cast."));
    function.instructions().any(is_seed)
        && (function.instructions().any(is_matrix_intrinsic) || !function.instructions().any(is_tile_cast))
}

/// Whether an instruction is ours whatever surrounds it.
fn is_seed(instruction: Value) -> bool {
    let data = data_of(instruction);
    // LLVM 22 rounds arithmetic on eight bfloats wrongly on AArch64. Our kernels take four at a time.
    let is_misrounded = || {
        let triple = || instruction.block().function().module().triple();
        matrix_type(data).is_some_and(|(element, lanes)| element == Element::BF16 && lanes > 4)
            && ["aarch64", "arm64"].iter().any(|name| triple().starts_with(name))
    };
    is_matrix_intrinsic(instruction)
        || moves_long_doubles(instruction)
        || (is_long(data) || is_misrounded()) && Operation::of_plain(instruction).is_some()
}

/// Refuses an instruction that is left to LLVM, if LLVM would get it wrong or never finish.
fn check_leftover(instruction: Value) -> Result<(), Error> {
    if moves_long_doubles(instruction) {
        return Err(unplaceable(data_of(instruction).ty()));
    }
    let longest = instruction.operands().chain([instruction]).filter_map(|value| value.ty().lanes()).max();
    let is_splat = |value: Value| value.splat().is_some();
    let makes_splat =
        || is_splat(instruction) || instruction.ty().lanes().is_some() && instruction.users().all(is_splat);
    match longest {
        Some(lanes) if lanes > MAX_FLAT_LANES && !makes_splat() => Err(Error::Unsupported(format!(
            "a matrix of {lanes} elements is passed by value or used as one vector, and LLVM cannot compile vectors of \
             more than {MAX_FLAT_LANES}. Pass it by pointer or by reference"
        ))),
        _ => Ok(()),
    }
}

/// The matrix code of a function.
pub fn infer_shapes(flow: &ControlFlow, target: Target, options: Options) -> Result<Matrices, Fault> {
    let instructions = || flow.blocks.iter().flat_map(|block| block.instructions());
    let mut spreader = Spreader {
        matrices: Matrices { target, options, members: FxHashMap::default() },
        forwards: VecDeque::new(),
        backwards: VecDeque::new(),
    };
    for call in instructions().filter(|&instruction| is_matrix_intrinsic(instruction)) {
        let operation = Operation::of_intrinsic(call, options.layout).map_err(|error| (call, error))?;
        spreader.add(call, operation, operation.own_shape().expect("an intrinsic states its shape"));
    }
    spreader.spread();
    if options.verify_shapes {
        verify(&spreader.matrices, instructions())?;
    }
    for seed in instructions().filter(|&instruction| is_seed(instruction)) {
        let data = data_of(seed);
        // Storing what a call returned is already the best that can be done.
        if data == seed || data.is_constant() || splat_scalar(data).is_some() {
            spreader.offer(seed, spreader.matrices.shape(data));
            spreader.spread();
        }
    }
    for leftover in instructions().filter(|&instruction| spreader.matrices.get(instruction).is_none()) {
        check_leftover(leftover).map_err(|error| (leftover, error))?;
    }
    Ok(spreader.matrices)
}

struct Spreader {
    matrices: Matrices,
    forwards: VecDeque<Value>,
    backwards: VecDeque<Value>,
}

impl Spreader {
    fn add(&mut self, instruction: Value, operation: Operation, shape: Shape) {
        self.matrices.members.insert(instruction, (operation, shape));
        self.backwards.push_back(instruction);
        if instruction.ty().lanes().is_some() {
            self.forwards.push_back(instruction);
        }
    }

    /// Gives a shape to an instruction that has none, if it can take one.
    fn offer(&mut self, instruction: Value, shape: Shape) {
        if self.matrices.get(instruction).is_some() {
            return;
        }
        let Some(operation) = Operation::of_plain(instruction) else { return };
        // LLVM does well with the elements and the volatile accesses of a vector that is in registers.
        let is_ours = match operation {
            Operation::Load(access) if access.is_volatile => self.matrices.lives_in_memory(instruction),
            Operation::Store(access) if !access.is_volatile => true,
            Operation::Store(_) | Operation::Extract | Operation::Insert => {
                self.matrices.lives_in_memory(instruction.operand(0))
            }
            _ => true,
        };
        if is_ours {
            self.add(instruction, operation, shape);
        }
    }

    fn spread(&mut self) {
        loop {
            if let Some(value) = self.forwards.pop_front() {
                value.users().for_each(|user| self.offer(user, self.matrices.shape(value)));
            } else if let Some(member) = self.backwards.pop_front() {
                self.matrices
                    .operands(member)
                    .into_iter()
                    .for_each(|(operand, shape)| self.offer(operand, shape));
            } else {
                return;
            }
        }
    }
}

fn verify(matrices: &Matrices, instructions: impl Iterator<Item = Value>) -> Result<(), Fault> {
    // Arguments and the results of calls have the shape that they are first taken in.
    let mut others = FxHashMap::default();
    for user in instructions {
        for (value, taken) in matrices.operands(user) {
            let own =
                matrices.get(value).map_or_else(|| *others.entry(value).or_insert(taken), |(_, shape)| shape);
            if own != taken && !value.is_constant() && splat_scalar(value).is_none() {
                let ([rows, columns], [other_rows, other_columns]) = (own, taken);
                let message = format!(
                    "{value} is a {rows}x{columns} matrix, but is used here as {other_rows}x{other_columns}"
                );
                return Err((user, Error::Invalid(message)));
            }
        }
    }
    Ok(())
}
