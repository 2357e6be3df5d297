//! Finds the memory that the buffers and the stages of a plan ask for.

use itertools::Itertools;

use super::pack::plan_panels;
use super::scratch::{Request, Scratch};
use super::view::Storage;
use super::{Lowering, linear};
use crate::code::{IndexOp, Value};
use crate::{Buffer, Packing, Plan, Role};

/// A larger spare takes memory only when its detour is taken.
const MAX_IDLE_SPARE_BYTES: i64 = 64 << 10;

impl Lowering<'_> {
    /// Gives the temporaries their memory, and returns the request for each step's panels.
    pub(super) fn allocate_scratch(
        &mut self,
        plan: &Plan,
        are_taken: &[Option<Value>],
    ) -> Vec<Option<usize>> {
        let is_in_scratch =
            |buffer: &Buffer| buffer.role == Role::Temporary && buffer.home.registers.is_none();
        self.temporaries = plan.buffers.iter().positions(is_in_scratch).collect();
        let mut used = vec![None; plan.buffers.len()];
        for (position, step) in plan.steps.iter().enumerate() {
            step.stage
                .buffers()
                .for_each(|buffer| used[buffer].get_or_insert((position, position)).1 = position);
        }
        let mut requests = vec![];
        for buffer in self.temporaries.clone() {
            let mut bytes = self.whole(buffer).span;
            let is_small =
                self.builder.kernel.constant(bytes).is_some_and(|bytes| bytes <= MAX_IDLE_SPARE_BYTES);
            let is_taken =
                plan.detours.iter().position(|detour| detour.spare == buffer).and_then(|own| are_taken[own]);
            if let Some(is_taken) = is_taken.filter(|_| !is_small && plan.machine.cache_bytes > 0) {
                bytes = self.builder.arithmetic(IndexOp::Mul, bytes, is_taken);
            }
            requests.push(Request { bytes, steps: used[buffer] });
        }
        let mut panels = vec![];
        for (position, step) in plan.steps.iter().enumerate() {
            panels.push((step.schedule.packing != Packing::None || step.stage.has_workspace()).then(|| {
                let bytes = match step.stage.value.as_linear() {
                    Some(own) => linear::workspace_bytes(
                        &mut self.builder,
                        own,
                        step,
                        plan.buffers[step.stage.output].ty.element,
                    ),
                    None => plan_panels(&mut self.builder, &step.stage, &step.schedule, self.buffers).1,
                };
                requests.push(Request { bytes, steps: Some((position, position)) });
                requests.len() - 1
            }));
        }
        self.scratch = Scratch::allocate(&mut self.builder, &plan.steps, &requests);
        self.find_temporaries();
        panels
    }

    pub(super) fn find_temporaries(&mut self) {
        for (&buffer, pointer) in self.temporaries.iter().zip(&self.scratch.pointers) {
            self.storage[buffer] = pointer.map(Storage::Memory);
        }
    }
}
