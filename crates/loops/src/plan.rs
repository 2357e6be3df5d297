//! Everything that the planner decides about one kernel.

use std::sync::Arc;

use matforge_ir::Type;

use crate::{Home, Machine, Place, Schedule, Stage};

/// Who owns a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The caller passes it in.
    Input(Place),
    /// The caller gets it back.
    Output(Place),
    /// It is part of the code: these are the bits of its elements.
    Constant(Arc<[u64]>),
    /// It exists only within the kernel.
    Temporary,
}

/// An array that a stage reads or writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// Its element type and shape.
    pub ty: Type,
    /// Who owns it.
    pub role: Role,
    /// Where it is kept.
    pub home: Home,
}

/// A stage and how it is computed.
#[derive(Clone, Debug)]
pub struct Step {
    /// What is computed.
    pub stage: Stage,
    /// How.
    pub schedule: Schedule,
}

/// A result that could overwrite an input too early. It goes to a spare buffer and is copied at the end.
#[derive(Clone, Debug)]
pub struct Detour {
    /// The temporary that stands in for the result.
    pub spare: usize,
    /// The detour is taken if the result overlaps one of these inputs at run time. `None` is always.
    pub only_if_overlapping: Option<Vec<usize>>,
    /// The copy from the spare to the result.
    pub copy: Step,
}

/// A kernel, decided in every detail.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What it will run on.
    pub machine: Machine,
    /// The number of run-time sizes and strides.
    pub symbols: usize,
    /// The inputs, then the results, then the temporaries.
    pub buffers: Vec<Buffer>,
    /// The stages, in order.
    pub steps: Vec<Step>,
    /// The results that need care.
    pub detours: Vec<Detour>,
}
