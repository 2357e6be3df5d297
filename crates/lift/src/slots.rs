//! Gives memory to the values that live there, as a register allocator would.
//!
//! A phi, the values that reach it, and a matrix before and after an insertion share one slot wherever their
//! lives allow, so that the copies between them vanish. Other values reuse slots that have fallen free.

use itertools::Itertools;
use matforge_llvm::{Block, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::control_flow::ControlFlow;
use crate::operation::matrix_type;
use crate::shapes::Matrices;
use crate::steps::{Action, Step};

/// Something that needs a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tenant {
    /// The value of an instruction or an argument. For a volatile store, the value on its way out.
    Value(Value),
    /// The value on its way to a phi.
    Incoming(Value),
}

pub struct Slots {
    /// The size of each slot.
    pub bytes: Vec<usize>,
    pub of_tenant: FxHashMap<Tenant, usize>,
}

/// A stretch of one block during which a slot holds one value. Step n reads at 2n + 1, and writes at 2n + 2.
#[derive(Clone, Copy)]
struct Stay {
    start: usize,
    end: usize,
    value: Value,
}

/// When a set of tenants is in its slot.
#[derive(Default)]
struct Life {
    bytes: usize,
    tenants: Vec<Tenant>,
    stays: FxHashMap<Block, Vec<Stay>>,
}

impl Life {
    /// Whether the two need different values at once, or within `margin` of each other.
    fn clashes(&self, other: &Self, margin: usize) -> bool {
        let (fewer, more) =
            if self.tenants.len() < other.tenants.len() { (self, other) } else { (other, self) };
        fewer.stays.iter().any(|(block, own)| {
            let clash = |(a, b): (&Stay, &Stay)| {
                a.value != b.value
                    && a.start <= b.end.saturating_add(margin)
                    && b.start <= a.end.saturating_add(margin)
            };
            more.stays
                .get(block)
                .is_some_and(|others| own.iter().cartesian_product(others.iter().rev()).any(clash))
        })
    }

    fn absorb(&mut self, other: Self) {
        self.bytes = self.bytes.max(other.bytes);
        self.tenants.extend(other.tenants);
        other.stays.into_iter().for_each(|(block, stays)| self.stays.entry(block).or_default().extend(stays));
    }
}

#[derive(Default)]
struct Lives {
    lives: Vec<Life>,
    of_tenant: FxHashMap<Tenant, usize>,
}

impl Lives {
    fn stay(&mut self, tenant: Tenant, block: Block, stay: Stay) {
        let index = *self.of_tenant.entry(tenant).or_insert_with(|| {
            let bytes = matrix_type(stay.value).map_or(0, |(element, lanes)| element.bytes() * lanes);
            self.lives.push(Life { bytes, tenants: vec![tenant], ..Life::default() });
            self.lives.len() - 1
        });
        self.lives[index].stays.entry(block).or_default().push(stay);
    }

    fn try_to_share(&mut self, a: Tenant, b: Tenant) {
        let (Some(&a), Some(&b)) = (self.of_tenant.get(&a), self.of_tenant.get(&b)) else { return };
        if a != b && !self.lives[a].clashes(&self.lives[b], 0) {
            let (from, to) =
                if self.lives[a].tenants.len() < self.lives[b].tenants.len() { (a, b) } else { (b, a) };
            let moved = std::mem::take(&mut self.lives[from]);
            self.of_tenant.extend(moved.tenants.iter().map(|&tenant| (tenant, to)));
            self.lives[to].absorb(moved);
        }
    }
}

/// Assigns the slots of a function, given the steps of each block.
pub fn assign_slots(matrices: &Matrices, flow: &ControlFlow, steps: &[Vec<Step>]) -> Slots {
    let mut lives = Lives::default();
    let mut definitions = FxHashMap::default();
    let mut live_at_end = FxHashSet::default();
    let mut copies = vec![];
    for (&block, steps) in flow.blocks.iter().zip(steps) {
        for (position, Step { action, .. }) in steps.iter().enumerate() {
            let (read, written) = (2 * position + 1, 2 * position + 2);
            for value in action.inputs(matrices) {
                // Walks back from the use to the definition.
                let Some(&(home, defined)) = definitions.get(&value) else { continue };
                let mut pending = vec![(block, read)];
                while let Some((block, end)) = pending.pop() {
                    lives.stay(
                        Tenant::Value(value),
                        block,
                        Stay { start: if block == home { defined } else { 0 }, end, value },
                    );
                    let before = flow
                        .predecessors(block)
                        .iter()
                        .filter(|&&before| block != home && live_at_end.insert((value, before)));
                    pending.extend(before.map(|&before| (before, usize::MAX)));
                }
            }
            let defined = match action {
                Action::Compute { kept, .. } => &kept[..],
                Action::Snapshot(value)
                | Action::Adopt(value)
                | Action::Enter(value)
                | Action::Insert(value) => std::slice::from_ref(value),
                _ => &[],
            };
            for &value in defined.iter().filter(|&&value| matrices.lives_in_memory(value)) {
                definitions.insert(value, (block, written));
                lives.stay(Tenant::Value(value), block, Stay { start: written, end: written, value });
            }
            match *action {
                Action::Enter(phi) if matrices.lives_in_memory(phi) => {
                    lives.stay(Tenant::Incoming(phi), block, Stay { start: 0, end: read, value: phi });
                    copies.push((Tenant::Incoming(phi), phi));
                }
                Action::Pass { value, phi } if matrices.lives_in_memory(phi) => {
                    lives.stay(Tenant::Incoming(phi), block, Stay { start: written, end: usize::MAX, value });
                    copies.push((Tenant::Incoming(phi), value));
                }
                Action::Insert(insertion) => copies.push((Tenant::Value(insertion), insertion.operand(0))),
                Action::VolatileStore(store) if matrices.lives_in_memory(store.operand(0)) => {
                    lives.stay(
                        Tenant::Value(store),
                        block,
                        Stay { start: written, end: written, value: store.operand(0) },
                    );
                    copies.push((Tenant::Value(store), store.operand(0)));
                }
                _ => {}
            }
        }
    }
    if flow.has_hidden_edges {
        // Lives are longer than they look, so nothing shares.
        return Slots::of(&lives.lives);
    }
    // Later copies are the more likely to be inside loops.
    for (tenant, value) in copies.into_iter().rev() {
        lives.try_to_share(tenant, Tenant::Value(value));
    }
    pack(lives.lives)
}

fn pack(lives: Vec<Life>) -> Slots {
    let mut slots: Vec<Life> = vec![];
    for life in lives.into_iter().filter(|life| life.bytes > 0) {
        // A kernel that wrote over its own operand would need a copy, so a slot rests for one step.
        match slots.iter_mut().find(|slot| !slot.clashes(&life, 1)) {
            Some(slot) => slot.absorb(life),
            None => slots.push(life),
        }
    }
    Slots::of(&slots)
}

impl Slots {
    fn of(slots: &[Life]) -> Self {
        let tenants = slots
            .iter()
            .enumerate()
            .flat_map(|(index, slot)| slot.tenants.iter().map(move |&tenant| (tenant, index)));
        Self { of_tenant: tenants.collect(), bytes: slots.iter().map(|slot| slot.bytes).collect() }
    }
}
