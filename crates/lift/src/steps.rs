//! Decides what is computed where.
//!
//! Arithmetic waits, and grows into one region, until something needs its result or could change its operands.
//! A load does nothing at its own place, unless its memory may change before a region reads it.

use itertools::Itertools;
use matforge_llvm::{Aliases, Block, Opcode, Value};
use rustc_hash::FxHashSet;

use crate::clobbers::is_unchanged;
use crate::control_flow::ControlFlow;
use crate::operation::{Operation, splat_scalar};
use crate::shapes::Matrices;

/// The most operations in one region. It bounds the planner's search, and the recursion of every graph pass.
const MAX_REGION: usize = 40;

/// Something to do just before an instruction.
pub struct Step {
    pub before: Value,
    pub action: Action,
}

pub enum Action {
    /// Computes `body`, keeps those of its values that are needed later, and does the store.
    Compute { body: Vec<Value>, kept: Vec<Value>, store: Option<Value> },
    /// Copies what a load reads, at its own place.
    Snapshot(Value),
    /// Puts a large vector that something else has made in memory.
    Adopt(Value),
    /// Hands a value to a phi, at the end of a block before it.
    Pass { value: Value, phi: Value },
    /// Takes the value of a phi, at the start of its block.
    Enter(Value),
    /// An `extractelement`.
    Extract(Value),
    /// An `insertelement`.
    Insert(Value),
    /// A volatile store.
    VolatileStore(Value),
}

impl Action {
    /// The vectors that the action takes from outside itself.
    pub fn inputs(&self, matrices: &Matrices) -> Vec<Value> {
        match self {
            Self::Compute { body, store, .. } => {
                let operands = body.iter().chain(store).flat_map(|&member| matrices.operands(member));
                operands
                    .map(|(operand, _)| operand)
                    .filter(|operand| !body.contains(operand))
                    .unique()
                    .collect()
            }
            Self::Pass { value, .. } => vec![*value],
            Self::Extract(member) | Self::Insert(member) | Self::VolatileStore(member) => {
                vec![member.operand(0)]
            }
            Self::Snapshot(_) | Self::Adopt(_) | Self::Enter(_) => vec![],
        }
    }
}

/// The steps of each block, in the order of `flow`.
pub fn form_steps(matrices: &Matrices, flow: &ControlFlow, aliases: &Aliases) -> Vec<Vec<Step>> {
    let mut blocks =
        flow.blocks.iter().map(|&block| steps_of_block(block, matrices, flow, aliases)).collect_vec();
    let mut needed = FxHashSet::default();
    for step in blocks.iter().flatten() {
        for input in step.action.inputs(matrices) {
            let is_read_in_place = match matrices.operation(input) {
                Some(Operation::Load(access)) => {
                    let can_index = access.strided.is_none() || !matches!(step.action, Action::Extract(_));
                    !needed.contains(&input) && can_index && is_unchanged(input, step.before, flow, aliases)
                }
                _ => false,
            };
            if !is_read_in_place {
                needed.insert(input);
            }
        }
    }
    for steps in &mut blocks {
        steps.retain(|step| match step.action {
            Action::Snapshot(load) => {
                let Some(Operation::Load(access)) = matrices.operation(load) else { return true };
                needed.contains(&load)
                    || access.is_volatile
                    || access.strided.is_some() && matrices.has_other_users(load)
            }
            Action::Adopt(value) => needed.contains(&value),
            _ => true,
        });
    }
    blocks
}

/// The steps of a block, with a snapshot of every load and an adoption of every large vector.
fn steps_of_block(block: Block, matrices: &Matrices, flow: &ControlFlow, aliases: &Aliases) -> Vec<Step> {
    let mut former = Former { matrices, steps: vec![], body: vec![], loads: vec![] };
    let (start, function) = (block.first_insertion_point(), block.function());
    match *flow.predecessors(block) {
        [] => function.parameters().into_iter().for_each(|parameter| former.adopt(parameter, start)),
        // The result of an `invoke` exists only in the block that follows it.
        [only] if only.successors().next() == Some(block) => former.adopt(only.terminator(), start),
        _ => {}
    }
    for instruction in block.instructions() {
        let operation = matrices.operation(instruction);
        if instruction.opcode() == Some(Opcode::LLVMPHI) {
            match operation {
                Some(_) => former.push(start, Action::Enter(instruction)),
                None => former.adopt(instruction, start),
            }
            continue;
        }
        match operation {
            Some(Operation::Multiply(_) | Operation::Transpose(_) | Operation::Elementwise) => {
                former.wait(instruction)
            }
            Some(Operation::Store(access)) if !access.is_volatile => {
                former.flush(instruction, Some(instruction))
            }
            _ => {
                if former.must_precede(instruction, aliases) {
                    former.flush(instruction, None);
                }
                match operation {
                    Some(Operation::Load(_)) => former.push(instruction, Action::Snapshot(instruction)),
                    Some(Operation::Store(_)) => former.push(instruction, Action::VolatileStore(instruction)),
                    Some(Operation::Extract) => former.push(instruction, Action::Extract(instruction)),
                    Some(Operation::Insert) => former.push(instruction, Action::Insert(instruction)),
                    _ => instruction.next().into_iter().for_each(|next| former.adopt(instruction, next)),
                }
            }
        }
    }
    let end = block.terminator();
    for successor in block.successors().unique() {
        let phis =
            successor.instructions().take_while(|instruction| instruction.opcode() == Some(Opcode::LLVMPHI));
        for phi in phis.filter(|&phi| matrices.get(phi).is_some()) {
            let incoming = phi.incoming().find(|&(_, from)| from == block);
            former
                .steps
                .extend(incoming.map(|(value, _)| Step { before: end, action: Action::Pass { value, phi } }));
        }
    }
    former.steps
}

struct Former<'a> {
    matrices: &'a Matrices,
    steps: Vec<Step>,
    /// The arithmetic that is waiting.
    body: Vec<Value>,
    /// The loads that it reads.
    loads: Vec<Value>,
}

impl Former<'_> {
    fn push(&mut self, before: Value, action: Action) {
        self.steps.push(Step { before, action });
    }

    fn adopt(&mut self, value: Value, before: Value) {
        if self.matrices.lives_in_memory(value) && splat_scalar(value).is_none() {
            self.push(before, Action::Adopt(value));
        }
    }

    fn wait(&mut self, instruction: Value) {
        if self.body.len() == MAX_REGION {
            self.flush(instruction, None);
        }
        self.body.push(instruction);
        let is_load = |operand: &Value| matches!(self.matrices.operation(*operand), Some(Operation::Load(_)));
        self.loads.extend(instruction.operands().filter(is_load));
    }

    /// Whether the waiting arithmetic must be done before an instruction.
    fn must_precede(&self, instruction: Value, aliases: &Aliases) -> bool {
        if self.body.is_empty() {
            return false;
        }
        // A call may read the floating-point flags, or change the rounding mode.
        let may_see_flags =
            self.matrices.target.observes_flags && instruction.opcode() == Some(Opcode::LLVMCall);
        instruction.next().is_none()
            || may_see_flags
            || instruction.operands().any(|operand| self.body.contains(&operand))
            || instruction.may_write()
                && self.loads.iter().any(|&load| aliases.may_clobber(instruction, load))
    }

    fn flush(&mut self, before: Value, store: Option<Value>) {
        let body = std::mem::take(&mut self.body);
        self.loads.clear();
        let is_outside = |user: Value| !body.contains(&user) && Some(user) != store;
        // Even an unused result raises its flags.
        let is_kept = |value: &Value| {
            value.users().any(is_outside)
                || self.matrices.target.observes_flags && value.users().next().is_none()
        };
        let kept = body.iter().copied().filter(is_kept).collect_vec();
        if store.is_some() || !kept.is_empty() {
            self.push(before, Action::Compute { body, kept, store });
        }
    }
}
