//! Lowers a plan, or one stage of it, to the loop IR.

mod blocks;
mod detour;
mod gather;
mod linear;
mod nest;
mod pack;
mod pick;
mod prefetch;
mod registers;

mod scatter;
mod scratch;
mod sum;
mod temporaries;
mod tile;
mod view;
mod weights;
mod words;

use std::rc::Rc;

use itertools::Itertools;

use crate::builder::{Block, Builder};
use crate::code::{Kernel, SCRATCH_ALIGNMENT, Ty, Value};
use crate::{
    Assembly, Buffer, Contents, Estimate, Layout, Machine, Nest, Packing, Place, Plan, Read, Role, Schedule,
    Shifts, Stage, Step,
};
use blocks::OpenLoop;
use nest::Job;
use pack::{Packed, plan_panels};
use prefetch::Prefetcher;
use registers::{Registers, assemble};
use scratch::Scratch;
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
    let are_taken = plan.detours.iter().map(|detour| lowering.is_taken(detour)).collect_vec();
    let panels = lowering.allocate_scratch(plan, &are_taken);
    let detours = plan.detours.iter().zip(are_taken);
    let detours =
        detours.map(|(detour, is_taken)| (lowering.start_detour(detour, is_taken), is_taken)).collect_vec();
    let mut panels = panels.into_iter();
    for steps in plan.steps.chunk_by(|a, b| a.stage.nest == b.stage.nest) {
        lowering.enter(&steps[0].stage.nest);
        let streams = lowering.streams(steps);
        let (total, mut done) = (steps.iter().map(|step| step.stage.operations() as f64).sum::<f64>(), 0.0);
        for Step { stage, schedule } in steps {
            let space = panels.next().flatten().and_then(|request| lowering.scratch.pointers[request]);
            let part = done..done + stage.operations() as f64 / total;
            done = part.end;
            stage.offsets().for_each(|buffer| lowering.load_offset(buffer));
            let prefetcher = Prefetcher::new(&mut lowering.builder, &streams, part, stage, schedule);
            lowering.stage(stage, *schedule, space, prefetcher);
        }
    }
    lowering.enter(&Nest::default());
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
    let mut lowering = Lowering { is_trial: true, ..Lowering::new(machine, symbols, buffers) };
    for cut in stage.nest.cuts() {
        let (start, size) = (lowering.builder.index(0), lowering.builder.parameter(Ty::Index, 1));
        lowering.builder.blocks.push(Block { start, size, next: start, most: cut.size });
    }
    for buffer in stage.offsets() {
        let offset = lowering.builder.parameter(Ty::Index, 1);
        lowering.builder.offsets.insert(buffer, offset);
    }
    let memory = Place::Memory { alignment: SCRATCH_ALIGNMENT, address_space: 0 };
    for buffer in stage.value.reads().map(|read| read.buffer).unique() {
        lowering.receive(buffer, memory);
    }
    let output = &buffers[stage.output];
    if output.home.registers.is_none() {
        lowering.receive(stage.output, memory);
    }
    let panel = (schedule.packing != Packing::None || stage.has_workspace())
        .then(|| lowering.builder.parameter(Ty::Pointer(0), SCRATCH_ALIGNMENT));
    let choices = lowering.stage(stage, schedule, panel, None);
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
    scratch: Scratch,
    /// The buffer that each of the first requests for scratch is for.
    temporaries: Vec<usize>,
    open: Vec<OpenLoop>,
    /// The code is only priced.
    is_trial: bool,
}

impl<'a> Lowering<'a> {
    fn new(machine: Machine, symbols: usize, buffers: &'a [Buffer]) -> Self {
        let mut builder = Builder::new(machine);
        for _ in 0..symbols {
            builder.parameter(Ty::Index, 1);
        }
        let layouts = buffers.iter().map(|buffer| &buffer.home.layout).collect();
        Self {
            builder,
            buffers,
            storage: vec![None; buffers.len()],
            layouts,
            scratch: Scratch::default(),
            temporaries: vec![],
            open: vec![],
            is_trial: false,
        }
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

    fn load_offset(&mut self, buffer: usize) {
        let vector = match &self.storage[buffer] {
            Some(Storage::Registers(registers)) => registers.vectors[0].0,
            _ => self.builder.load(self.buffers[buffer].ty.element, self.pointer(buffer), 0, 1, 1),
        };
        let scalar = self.builder.slice(vector, 0, 1);
        let offset = self.builder.index_from(scalar);
        self.builder.offsets.insert(buffer, offset);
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
        let mut view = View::new(&mut self.builder, storage, ty.element, layout, &read.index, shape);
        if let Role::Constant(bits) = &self.buffers[read.buffer].role {
            view.table = read.index.iter().all(|index| index.shifts == Shifts::NONE).then(|| bits.clone());
        }
        view
    }

    /// Closes and opens loops until those of `nest` are open.
    fn enter(&mut self, nest: &Nest) {
        let kept = self.open.iter().zip(&nest.0).take_while(|(open, own)| open.id == own.id).count();
        self.open.drain(kept..).rev().for_each(|open| open.close(&mut self.builder));
        for own in &nest.0[kept..] {
            let (open, worker) = OpenLoop::open(&mut self.builder, own, self.scratch.workers(own.id));
            self.open.push(open);
            if let Some(worker) = worker {
                self.scratch.enter(&mut self.builder, own.id, worker);
                self.find_temporaries();
            }
        }
    }

    fn pointer(&self, buffer: usize) -> Value {
        match self.storage[buffer] {
            Some(Storage::Memory(pointer)) => pointer,
            _ => unreachable!("only buffers in memory can overlap"),
        }
    }

    fn stage(
        &mut self,
        stage: &Stage,
        schedule: Schedule,
        space: Option<Value>,
        prefetcher: Option<Prefetcher>,
    ) -> Choices {
        let mut value = stage.value.map(&mut |read| {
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
        words::load_whole(&mut self.builder, &mut value);
        let output = self.view(&stage.written());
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
        let (mut panels, _) = plan_panels(&mut self.builder, stage, &schedule, self.buffers);
        let mut tiler = Tiler {
            builder: &mut self.builder,
            schedule,
            extents: &stage.extents,
            origins: vec![Origin::default(); stage.extents.len()],
            depth_axis: None,
            unrolled_axes: value.picks().flat_map(View::axes).collect(),
            masks_tail: false,
            tail: None,
            prefetcher: None,
            choices: Choices::default(),
        };
        let results = match value.as_linear() {
            Some(linear) => tiler.routine(linear, &job, space),
            None => {
                tiler.prefetcher = prefetcher;
                tiler.masks_tail = tiler.can_mask_tail(&job, Some(Packed { panels: &panels }));
                for own in &mut panels {
                    own.place(tiler.builder, space);
                    if let Some(weights) = &own.weights {
                        own.start = Some(weights.table(
                            tiler.builder,
                            stage,
                            &schedule,
                            tiler.masks_tail,
                            !self.is_trial,
                        ));
                    }
                }
                tiler.stage(&job, (!panels.is_empty()).then_some(Packed { panels: &panels }))
            }
        };
        if let Storage::Registers(_) = output.storage {
            self.storage[stage.output] = Some(Storage::Registers(Rc::new(results)));
        }
        tiler.choices
    }
}
