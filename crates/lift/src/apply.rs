//! Carries out the steps, and removes the instructions that they replace.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::{Element, Error, Order};
use matforge_llvm::{Aliases, Builder, Function, Opcode, Value};
use matforge_loops::Place;
use matforge_loops::code::SCRATCH_ALIGNMENT;
use matforge_plan::FunctionReport;
use rustc_hash::FxHashMap;

use crate::elements::{load_element, store_element};
use crate::frame::Frame;
use crate::held::Held;
use crate::kernels::Kernels;
use crate::operation::{Operation, Shape, matrix_type, splat_scalar};
use crate::region::Region;
use crate::report::report_region;
use crate::shapes::Matrices;
use crate::slots::{Slots, Tenant};
use crate::steps::{Action, Step};
use crate::{Fault, volatile};

/// Replaces the matrix code of a function.
pub fn apply_steps(
    function: Function,
    matrices: &Matrices,
    steps: &[Vec<Step>],
    slots: &Slots,
    aliases: &Aliases,
    kernels: &mut Kernels,
) -> Result<FunctionReport, Fault> {
    let members =
        function.instructions().filter(|&instruction| matrices.get(instruction).is_some()).collect_vec();
    let is_transpose =
        |member: &&Value| matches!(matrices.operation(**member), Some(Operation::Transpose(_)));
    let report = FunctionReport {
        name: function.0.name(),
        machine: matrices.target.machine.name,
        transposes_before: members.iter().filter(is_transpose).count(),
        ..FunctionReport::default()
    };
    let frame = Frame::open(function, &slots.bytes);
    let mut applier = Applier {
        matrices,
        aliases,
        kernels,
        order: matrices.options.layout,
        slots: slots.of_tenant.iter().map(|(&tenant, &slot)| (tenant, frame.slots[slot])).collect(),
        slot_alignment: frame.alignment,
        held: FxHashMap::default(),
        replacements: vec![],
        wants_remarks: function.wants_remarks(),
        report,
    };
    members.iter().for_each(|&member| applier.split_phi(member));
    for step in steps.iter().flatten() {
        applier.apply(step)?;
    }
    let Applier { replacements, report, .. } = applier;
    remove(&members, &replacements, matrices);
    frame.close(function);
    if function.has_funclets() {
        function.join_funclets();
    }
    Ok(report)
}

fn remove(members: &[Value], replacements: &[(Value, Value)], matrices: &Matrices) {
    replacements.iter().for_each(|&(old, new)| old.replace_with(new));
    let is_splat =
        |operand: &Value| operand.opcode() == Some(Opcode::LLVMShuffleVector) && operand.splat().is_some();
    let splats = members.iter().flat_map(|member| member.operands()).filter(is_splat).unique().collect_vec();
    // A plain load that others use as a flat vector is already what they need.
    let (_, replaced): (Vec<Value>, Vec<Value>) =
        members.iter().partition(|&&member| matrices.has_other_users(member));
    replaced.into_iter().for_each(Value::erase);
    for splat in splats.into_iter().filter(|splat| splat.users().next().is_none()) {
        splat.erase();
    }
}

struct Applier<'a> {
    matrices: &'a Matrices,
    aliases: &'a Aliases,
    kernels: &'a mut Kernels,
    order: Order,
    slots: FxHashMap<Tenant, Value>,
    slot_alignment: usize,
    /// Where each value is that has been computed or copied.
    held: FxHashMap<Value, Held>,
    /// Applied at the end, so that until then the old instructions can still be read.
    replacements: Vec<(Value, Value)>,
    wants_remarks: bool,
    report: FunctionReport,
}

/// Where a vector is to be found, if it is not a splat. Builds whatever that takes.
fn find(
    builder: &Builder,
    matrices: &Matrices,
    held: &FxHashMap<Value, Held>,
    value: Value,
    shape: Shape,
) -> Held {
    let order = matrices.options.layout;
    if let Some(held) = held.get(&value) {
        held.clone()
    } else if let Some((Operation::Load(access), shape)) = matrices.get(value) {
        Held::accessed(access, shape, order)
    } else if value.is_constant() {
        let bytes = builder.context.int(8).vector(vectors::lanes(value));
        let stored = if value.ty().element() == Some(Element::Bool) {
            builder.cast(Opcode::LLVMZExt, value, bytes)
        } else {
            value
        };
        Held::in_memory(
            builder.function().module().add_constant(stored, SCRATCH_ALIGNMENT),
            SCRATCH_ALIGNMENT,
            shape,
            order,
        )
    } else {
        Held::split(builder, value, shape, order, matrices.target.machine)
    }
}

impl Applier<'_> {
    /// Where the vector `value` goes when it belongs to `tenant`.
    fn destination(&self, tenant: Tenant, value: Value, is_working: bool) -> Held {
        let (Tenant::Value(owner) | Tenant::Incoming(owner)) = tenant;
        let (shape, (element, _)) = (self.matrices.shape(owner), matrix_type(value).expect("it is a matrix"));
        match self.slots.get(&tenant) {
            Some(&slot) => Held::in_memory(slot, self.slot_alignment, shape, self.order),
            None => Held::in_registers(element, shape, self.order, self.matrices.target.machine, is_working),
        }
    }

    fn home(&self, value: Value) -> Held {
        let has_matrix_users = value.users().any(|user| self.matrices.get(user).is_some());
        self.destination(Tenant::Value(value), value, has_matrix_users)
    }

    /// Gives a phi of a small matrix one phi for each of its vectors.
    fn split_phi(&mut self, phi: Value) {
        if matches!(self.matrices.operation(phi), Some(Operation::Phi)) && !self.matrices.lives_in_memory(phi)
        {
            let (builder, mut held) =
                (Builder::before(phi, phi), self.destination(Tenant::Value(phi), phi, true));
            held.values =
                held.vector_types(phi.ty().scalar()).into_iter().map(|ty| builder.phi(ty)).collect();
            self.held.insert(phi, held);
        }
    }

    /// Records where a value is, and hands it to its other users as a flat vector.
    fn define(&mut self, builder: &Builder, value: Value, held: Held) {
        let stays = matches!(self.matrices.operation(value), Some(Operation::Load(access)) if access.strided.is_none() && !access.is_volatile);
        if !stays && self.matrices.has_other_users(value) {
            self.replacements.push((value, held.flatten(builder, value.ty(), self.order)));
        }
        self.held.insert(value, held);
    }

    fn apply(&mut self, step: &Step) -> Result<(), Fault> {
        let source = match &step.action {
            Action::Compute { body, .. } => body.last().copied().unwrap_or(step.before),
            _ => step.before,
        };
        self.act(&Builder::before(step.before, source), &step.action).map_err(|error| (source, error))
    }

    fn act(&mut self, builder: &Builder, action: &Action) -> Result<(), Error> {
        match *action {
            Action::Compute { ref body, ref kept, store } => {
                let mut outputs = kept.iter().map(|&value| (value, self.home(value))).collect_vec();
                if let Some((store, (Operation::Store(access), shape))) =
                    store.and_then(|store| Some((store, self.matrices.get(store)?)))
                {
                    outputs.push((store.operand(0), Held::accessed(access, shape, self.order)));
                }
                let results = self.compute(builder, body, outputs, store)?;
                kept.iter().zip(results).for_each(|(&value, held)| self.define(builder, value, held));
            }
            Action::Snapshot(load) => {
                let held = self.snapshot(builder, load)?;
                self.define(builder, load, held);
            }
            Action::Adopt(value) => {
                let held = self.home(value);
                vectors::store(builder, value, held.values[0], self.slot_alignment, usize::MAX);
                self.held.insert(value, held);
            }
            Action::Pass { value, phi } => {
                let passed = self.copy(builder, value, self.destination(Tenant::Incoming(phi), phi, true))?;
                if !self.matrices.lives_in_memory(phi) {
                    let edges = phi.incoming().filter(|&(_, from)| from == builder.block());
                    for ((_, from), (part, &vector)) in edges
                        .collect_vec()
                        .into_iter()
                        .cartesian_product(self.held[&phi].values.iter().zip(&passed.values))
                    {
                        part.add_incoming(vector, from);
                    }
                }
            }
            Action::Enter(phi) => {
                let held = self.held.get(&phi).cloned().unwrap_or_else(|| self.home(phi));
                if let Some(&incoming) = self.slots.get(&Tenant::Incoming(phi)) {
                    move_matrix(builder, held.values[0], incoming, phi);
                }
                self.define(builder, phi, held);
            }
            Action::Extract(extraction) => {
                let held = find(
                    builder,
                    self.matrices,
                    &self.held,
                    extraction.operand(0),
                    self.matrices.shape(extraction),
                );
                let Place::Memory { alignment, .. } = held.port.place else {
                    unreachable!("only memory is indexed")
                };
                self.replacements
                    .push((extraction, load_element(builder, extraction, held.values[0], alignment)));
            }
            Action::Insert(insertion) => {
                let held = self.copy(builder, insertion.operand(0), self.home(insertion))?;
                store_element(builder, insertion, held.values[0], self.slot_alignment);
                self.define(builder, insertion, held);
            }
            Action::VolatileStore(store) => {
                let (value, Some(Operation::Store(access))) =
                    (store.operand(0), self.matrices.operation(store))
                else {
                    unreachable!("it is a store")
                };
                let held = self.copy(builder, value, self.destination(Tenant::Value(store), value, false))?;
                match held.dense_pointer() {
                    Some(slot) => volatile::copy(builder, access, value.ty(), slot, true),
                    None => volatile::store(builder, access, held.flatten(builder, value.ty(), self.order)),
                }
            }
        }
        Ok(())
    }

    fn snapshot(&mut self, builder: &Builder, load: Value) -> Result<Held, Error> {
        let home = self.home(load);
        match (self.matrices.operation(load), home.dense_pointer()) {
            (Some(Operation::Load(access)), Some(slot)) if access.is_volatile => {
                volatile::copy(builder, access, load.ty(), slot, false);
                Ok(home)
            }
            (Some(Operation::Load(access)), None) if access.is_volatile => {
                let flat = volatile::load(builder, access, load.ty());
                Ok(Held::split(builder, flat, home.shape, self.order, self.matrices.target.machine))
            }
            _ => self.copy(builder, load, home),
        }
    }

    fn copy(&mut self, builder: &Builder, value: Value, mut to: Held) -> Result<Held, Error> {
        if value.is_undefined() {
            to.values.extend(to.vector_types(value.ty().scalar()).into_iter().map(|ty| ty.zero()));
            return Ok(to);
        }
        Ok(self.compute(builder, &[], vec![(value, to)], None)?.remove(0))
    }

    /// Computes `body`, and puts each output value where it says. Returns those places, filled.
    fn compute(
        &mut self,
        builder: &Builder,
        body: &[Value],
        outputs: Vec<(Value, Held)>,
        store: Option<Value>,
    ) -> Result<Vec<Held>, Error> {
        let (matrices, held) = (self.matrices, &self.held);
        let source = |value, shape| find(builder, matrices, held, value, shape);
        if let ([], [(value, to)]) = (body, &outputs[..])
            && matrices.lives_in_memory(*value)
            && !value.is_constant()
            && splat_scalar(*value).is_none()
            && let (Some(from), Some(pointer)) =
                (source(*value, to.shape).dense_pointer(), to.dense_pointer())
            && [from, pointer].iter().all(|pointer| pointer.ty().address_space() == 0)
        {
            move_matrix(builder, pointer, from, *value);
            return Ok(vec![to.clone()]);
        }
        let mut region = Region::new(matrices, body, &source, &mut self.kernels.externals);
        outputs.iter().for_each(|(value, to)| region.output(*value, to));
        let is_in_place = |value| matrices.get(value).is_some() && !held.contains_key(&value);
        let call = region.finish(store, is_in_place, self.aliases);
        let (compiled, returned) = self.kernels.run(builder, &call, matrices.target)?;
        if let Some(&root) = body.last().filter(|_| self.wants_remarks || matrices.options.report) {
            let expression = report_region(root, &call, &compiled, matrices);
            root.remark(&expression.summary(self.report.machine));
            self.report.transposes_after += expression.transposes_after;
            self.report.contractions.extend(call.graph.written.iter().cloned().map(Into::into));
            self.report.expressions.push(expression);
        }
        let mut returned = returned.into_iter();
        let fill = |(value, mut to): (Value, Held)| {
            to.values.extend(returned.by_ref().take(to.vector_types(value.ty().scalar()).len()));
            to
        };
        Ok(outputs.into_iter().map(fill).collect())
    }
}

fn move_matrix(builder: &Builder, to: Value, from: Value, matrix: Value) {
    if let Some((element, lanes)) = matrix_type(matrix).filter(|_| to != from) {
        builder.move_bytes(to, from, element.bytes() * lanes);
    }
}
