//! Lowers a plan, or one stage of it, to the loop IR.

mod gather;
mod nest;
mod registers;
mod scatter;
mod scratch;
mod sum;
mod tile;
mod view;

use std::rc::Rc;

use itertools::Itertools;

use crate::builder::Builder;
use crate::code::{IndexOp, Kernel, SCRATCH_ALIGNMENT, Ty, Value};
use crate::{
    Assembly, Buffer, Contents, Detour, Estimate, Layout, Machine, Place, Plan, Read, Role, Schedule, Stage,
    Step,
};
use nest::{Job, panel_bytes};
use registers::{Registers, assemble};
pub use tile::Choices;
use tile::Tiler;
use view::{Origin, Storage, View};

/// About how much a core has written that has not reached its cache.
const STORE_QUEUE_BYTES: i64 = 640;

/// The kernel that a plan describes.
pub fn lower(plan: &Plan) -> Kernel {
    let mut lowering = Lowering::new(plan.machine, plan.symbols, &plan.buffers);
    for (index, buffer) in plan.buffers.iter().enumerate() {
        match buffer.role {
            Role::Input(place) | Role::Output(place @ Place::Memory { .. }) => lowering.receive(index, place),
            Role::Constant(ref bits) => {
                lowering.storage[index] =
                    Some(Storage::Memory(lowering.builder.table(buffer.ty.element, bits.clone())));
            }
            Role::Output(Place::Registers(_)) | Role::Temporary => {}
        }
    }
    let panels = lowering.allocate_scratch(plan);
    let detours = plan.detours.iter().map(|detour| lowering.start_detour(detour)).collect_vec();
    for (step, panel) in plan.steps.iter().zip(panels) {
        lowering.stage(&step.stage, step.schedule, panel);
    }
    for (detour, (output, is_taken)) in plan.detours.iter().zip(detours) {
        lowering.finish_detour(detour, output, is_taken);
    }
    for (index, buffer) in plan.buffers.iter().enumerate() {
        if let Role::Output(Place::Registers(_)) = buffer.role {
            lowering.return_buffer(index);
        }
    }
    lowering.builder.kernel
}

/// What was learnt by lowering one stage alone.
#[derive(Clone, Debug)]
pub struct Trial {
    /// What it costs.
    pub estimate: Estimate,
    /// The vectors of its output, if that is in registers.
    pub contents: Option<Contents>,
    /// Which alternatives would give other code.
    pub choices: Choices,
}

/// Lowers and prices one stage, with its buffers in the given homes.
pub fn try_stage(
    machine: Machine,
    symbols: usize,
    buffers: &[Buffer],
    stage: &Stage,
    schedule: Schedule,
) -> Trial {
    let mut lowering = Lowering::new(machine, symbols, buffers);
    let memory = Place::Memory { alignment: SCRATCH_ALIGNMENT, address_space: 0 };
    for buffer in stage.value.reads().map(|read| read.buffer).unique() {
        lowering.receive(buffer, memory);
    }
    let output = &buffers[stage.output];
    if output.home.registers.is_none() {
        lowering.receive(stage.output, memory);
    }
    let panel = schedule.packs_panel.then(|| lowering.builder.parameter(Ty::Pointer(0), SCRATCH_ALIGNMENT));
    let choices = lowering.stage(stage, schedule, panel);
    let mut contents = None;
    if let Some(Storage::Registers(results)) = lowering.storage[stage.output].clone() {
        let offsets =
            results.vectors.iter().map(|(_, keys)| keys.iter().map(|key| key.map(|key| key.1)).collect());
        contents = Some(offsets.collect());
        match output.role {
            Role::Output(_) => lowering.return_buffer(stage.output),
            _ => lowering.builder.kernel.returns.extend(results.vectors.iter().map(|&(value, _)| value)),
        }
    }
    Trial { estimate: Estimate::of(&lowering.builder.kernel, &machine), contents, choices }
}

struct Lowering<'a> {
    builder: Builder,
    buffers: &'a [Buffer],
    /// What holds each buffer that exists so far.
    storage: Vec<Option<Storage>>,
    /// The layout of each buffer, which a detour may change.
    layouts: Vec<&'a Layout>,
}

impl<'a> Lowering<'a> {
    fn new(machine: Machine, symbols: usize, buffers: &'a [Buffer]) -> Self {
        let mut builder = Builder::new(machine);
        for _ in 0..symbols {
            builder.parameter(Ty::Index, 1);
        }
        let layouts = buffers.iter().map(|buffer| &buffer.home.layout).collect();
        Self { builder, buffers, storage: vec![None; buffers.len()], layouts }
    }

    /// Adds the parameters that hold a buffer.
    fn receive(&mut self, buffer: usize, place: Place) {
        let Buffer { ty, home, .. } = &self.buffers[buffer];
        self.storage[buffer] = Some(match (&home.registers, place) {
            (None, Place::Memory { alignment, address_space }) => {
                Storage::Memory(self.builder.parameter(Ty::Pointer(address_space), alignment))
            }
            (contents, _) => {
                let mut registers = Registers::default();
                for lanes in contents.iter().flat_map(|contents| contents.iter()) {
                    let value = self.builder.parameter(Ty::Vector(ty.element, lanes.len()), 1);
                    registers.add(
                        value,
                        lanes.iter().map(|offset| offset.map(|offset| (Registers::NO_POINTER, offset))),
                    );
                }
                Storage::Registers(Rc::new(registers))
            }
        });
    }

    fn return_buffer(&mut self, buffer: usize) {
        let (Some(Storage::Registers(held)), Some(contents)) =
            (&self.storage[buffer], &self.buffers[buffer].home.registers)
        else {
            unreachable!("a result in registers is computed before it is returned")
        };
        for lanes in contents.iter() {
            let keys =
                lanes.iter().map(|offset| offset.map(|offset| (Registers::NO_POINTER, offset))).collect_vec();
            let value = assemble(&mut self.builder, &held.locate(&keys), Assembly::Shuffles, &mut false);
            self.builder.kernel.returns.push(value);
        }
    }

    /// A whole buffer, indexed by its own axes.
    fn whole(&mut self, buffer: usize) -> View {
        self.view(&Read::whole(buffer, self.buffers[buffer].ty.rank()))
    }

    fn view(&mut self, read: &Read) -> View {
        let ty = &self.buffers[read.buffer].ty;
        let storage = self.storage[read.buffer].clone().unwrap_or_else(|| Storage::Registers(Rc::default()));
        let (layout, shape) = match &read.reshape {
            Some((order, shape)) => (&Layout::ordered(*order, shape.len()), shape),
            None => (self.layouts[read.buffer], &ty.shape),
        };
        View::new(&mut self.builder, storage, ty.element, layout, &read.index, shape)
    }

    /// Gives the temporaries their memory, and returns that of each step's panels.
    fn allocate_scratch(&mut self, plan: &Plan) -> Vec<Option<Value>> {
        let is_in_scratch =
            |buffer: &Buffer| buffer.role == Role::Temporary && buffer.home.registers.is_none();
        let temporaries = plan.buffers.iter().positions(is_in_scratch).collect_vec();
        let mut requests = vec![];
        for &buffer in &temporaries {
            let touches = |step: &Step| {
                step.stage.output == buffer || step.stage.value.reads().any(|read| read.buffer == buffer)
            };
            let (first, last) =
                plan.steps.iter().positions(touches).minmax().into_option().unwrap_or((0, usize::MAX));
            requests.push((self.whole(buffer).span, first..=last));
        }
        for (position, Step { stage, schedule }) in
            plan.steps.iter().enumerate().filter(|(_, step)| step.schedule.packs_panel)
        {
            let mut total = self.builder.index(0);
            for sum in stage.value.sums() {
                let bytes = panel_bytes(&mut self.builder, schedule, sum, &stage.extents);
                total = self.builder.arithmetic(IndexOp::Add, total, bytes);
            }
            requests.push((total, position..=position));
        }
        let mut pointers = scratch::allocate(&mut self.builder, &requests).into_iter();
        for buffer in temporaries {
            self.storage[buffer] = pointers.next().map(Storage::Memory);
        }
        plan.steps.iter().map(|step| if step.schedule.packs_panel { pointers.next() } else { None }).collect()
    }

    fn pointer(&self, buffer: usize) -> Value {
        match self.storage[buffer] {
            Some(Storage::Memory(pointer)) => pointer,
            _ => unreachable!("only buffers in memory can overlap"),
        }
    }

    /// Redirects a result. Returns its real address, and whether the detour is taken if that is in doubt.
    fn start_detour(&mut self, detour: &Detour) -> (Value, Option<Value>) {
        let output = detour.copy.stage.output;
        let (real, mut target) = (self.pointer(output), self.pointer(detour.spare));
        let is_taken = detour.only_if_overlapping.as_ref().map(|inputs| {
            let mut any = self.builder.index(0);
            for &input in inputs {
                let (View { span, span_before, .. }, zero) = (self.whole(input), self.builder.index(0));
                let back = self.builder.arithmetic(IndexOp::Sub, zero, span_before);
                let lowest = self.builder.offset(self.pointer(input), back);
                let ranges = [real, self.whole(output).span, lowest, span];
                let overlaps = self.builder.overlap(ranges);
                any = self.builder.arithmetic(IndexOp::Or, any, overlaps);
            }
            target = self.builder.choose(any, target, real);
            any
        });
        self.storage[output] = Some(Storage::Memory(target));
        self.layouts[output] = self.layouts[detour.spare];
        (real, is_taken)
    }

    fn finish_detour(&mut self, detour: &Detour, real: Value, is_taken: Option<Value>) {
        let output = detour.copy.stage.output;
        self.storage[output] = Some(Storage::Memory(real));
        self.layouts[output] = &self.buffers[output].home.layout;
        let branch = is_taken.map(|count| self.builder.begin_loop(count, 0, &mut []));
        self.stage(&detour.copy.stage, detour.copy.schedule, None);
        if let Some(counter) = branch {
            self.builder.end_loop(counter, &mut []);
        }
    }

    fn stage(&mut self, stage: &Stage, schedule: Schedule, panel: Option<Value>) -> Choices {
        let value = stage.value.map(&mut |read| {
            let view = self.view(read);
            if let (Storage::Memory(pointer), Role::Temporary) =
                (&view.storage, &self.buffers[read.buffer].role)
            {
                let is_small =
                    self.builder.kernel.constant(view.span).is_some_and(|bytes| bytes <= STORE_QUEUE_BYTES);
                self.builder.set_fresh(*pointer, is_small);
            }
            view
        });
        let mut part = Read::whole(stage.output, stage.rank);
        part.index
            .iter_mut()
            .zip(stage.corner.iter().flatten())
            .for_each(|(index, &start)| index.start = start);
        let output = self.view(&part);
        let reads_scratch = |read: &Read| {
            let buffer = &self.buffers[read.buffer];
            buffer.role == Role::Temporary && buffer.home.registers.is_none()
        };
        let has_sums = stage.value.sums().next().is_some();
        let job = Job {
            value: &value,
            output: &output,
            outer_axes: stage.rank,
            needs_real_lanes: stage.needs_real_lanes,
            is_isolated: has_sums && (!schedule.is_one_tile(stage) || stage.value.reads().any(reads_scratch)),
        };
        let mut tiler = Tiler {
            builder: &mut self.builder,
            schedule,
            extents: &stage.extents,
            origins: vec![Origin::default(); stage.extents.len()],
            depth_axis: None,
            choices: Choices::default(),
        };
        let results = tiler.stage(&job, panel);
        if let Storage::Registers(_) = output.storage {
            self.storage[stage.output] = Some(Storage::Registers(Rc::new(results)));
        }
        tiler.choices
    }
}
