//! The stages of a kernel, before anything is tiled.

use matforge_ir::{Order, Type};
use matforge_loops::{Buffer, Home, Layout, Read, Role, Stage};

use crate::Target;
use crate::candidates::can_unroll;
use crate::explore::is_indexed;

/// The stages of a kernel. The homes of its temporaries are still to be chosen.
#[derive(Clone, Default)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub stages: Vec<Stage>,
    /// The temporaries that must keep their layout, such as those that are read in another shape.
    pub pinned: Vec<usize>,
    /// How many loops have been made.
    loops: usize,
}

impl Program {
    /// An id for a loop.
    pub fn new_loop(&mut self) -> usize {
        self.loops += 1;
        self.loops
    }
    pub fn temporary(&mut self, ty: &Type, order: Order) -> usize {
        self.add(ty, Role::Temporary, order)
    }

    /// Adds a dense buffer in memory.
    pub fn add(&mut self, ty: &Type, role: Role, order: Order) -> usize {
        let home = Home { layout: Layout::ordered(order, ty.rank()), registers: None };
        self.buffers.push(Buffer { ty: ty.clone(), role, home });
        self.buffers.len() - 1
    }

    /// Moves temporaries that need nothing from a factorisation to before it. A core waits long for its
    /// divisions, and can meanwhile do only the work that it has already seen. Inputs are then also read before
    /// results are written, which spares tests for overlap.
    pub fn hoist_above_routines(&mut self) {
        let Some(mut place) = self.stages.iter().position(|stage| stage.value.as_linear().is_some()) else {
            return;
        };
        if self.stages.iter().any(|stage| stage.nest.depth() > 0) {
            return;
        }
        let mut late = vec![false; self.buffers.len()];
        let later = place..self.stages.len();
        for position in later {
            let stage = &self.stages[position];
            let is_free = stage.value.as_linear().is_none()
                && stage.corner.is_none()
                && self.buffers[stage.output].role == Role::Temporary
                && !stage.buffers().any(|buffer| late[buffer]);
            if is_free {
                self.stages[place..=position].rotate_right(1);
                place += 1;
            } else {
                late[stage.output] = true;
            }
        }
    }

    /// A loop cannot index registers, so stages too large to unroll get copies of such ports in memory.
    pub fn route_registers_through_memory(&mut self, target: Target) {
        for buffer in 0..self.buffers.len() {
            let ty = self.buffers[buffer].ty.clone();

            let loops_over_it = |stage: &Stage| {
                let reads = stage.value.reads().any(|read| read.buffer == buffer);
                (reads || stage.output == buffer) && !can_unroll(stage, &self.buffers, target.machine)
            };
            if self.buffers[buffer].home.registers.is_none()
                || !is_indexed(&self.buffers[buffer])
                || !self.stages.iter().any(loops_over_it)
            {
                continue;
            }
            let copy = self.temporary(&ty, Order::ColumnMajor);
            let renamed = |old: usize| if old == buffer { copy } else { old };
            for stage in &mut self.stages {
                stage.output = renamed(stage.output);
                stage.value =
                    stage.value.map(&mut |read| Read { buffer: renamed(read.buffer), ..read.clone() });
            }
            if self.pinned.contains(&buffer) {
                self.buffers[copy].home.layout = self.buffers[buffer].home.layout.clone();
                self.pinned.push(copy);
            }
            match self.buffers[buffer].role {
                Role::Input(_) => self.stages.insert(0, Stage::copy(buffer, copy, &ty.shape)),
                _ => self.stages.push(Stage::copy(copy, buffer, &ty.shape)),
            }
        }
    }
}
