//! Estimates the time of loop IR on a machine.
//!
//! A stretch of code takes as long as its busiest resource, or as its longest chain of dependent
//! instructions where the core cannot look past it. The constants were fitted to timings on Zen 3.

use std::ops::AddAssign;

use matforge_ir::{Element, Op};

use crate::Machine;
use crate::code::{Access, Inst, Kernel, Mask, Ty, Value};

/// How many instructions a core looks ahead while it waits.
const WINDOW: f32 = 130.0;
const LOAD_LATENCY: f32 = 7.0;
const MULTIPLY_LATENCY: f32 = 4.0;
const ADD_LATENCY: f32 = 3.0;
/// Busy resources get in each other's way, so the time is this norm of their loads, not the maximum.
const CONTENTION_NORM: i32 = 6;
/// The cycles lost on entering and leaving a loop.
const LOOP_OVERHEAD: f32 = 1.5;
/// The cycles charged per instruction of code: a smaller kernel compiles faster and leaves more of the caches.
const SIZE_PENALTY: f32 = 0.012;

/// The demand on each of a core's resources, in operations.
#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    issue: f32,
    load: f32,
    store: f32,
    multiply: f32,
    shuffle: f32,
    vector: f32,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.issue += other.issue;
        self.load += other.load;
        self.store += other.store;
        self.multiply += other.multiply;
        self.shuffle += other.shuffle;
        self.vector += other.vector;
    }
}

impl Usage {
    fn cycles(&self, machine: &Machine) -> f32 {
        let rates = machine.rates;
        let demands = [
            (self.issue, rates.issue),
            (self.load, rates.load),
            (self.store, rates.store),
            // Shuffles share a port with multiplications.
            (self.multiply + 0.3 * self.shuffle, rates.multiply),
            (self.shuffle, rates.shuffle),
            (self.vector, rates.vector),
        ];
        let powers = demands.map(|(demand, rate)| f64::from(demand / f32::from(rate)).powi(CONTENTION_NORM));
        powers.iter().sum::<f64>().powf(1.0 / f64::from(CONTENTION_NORM)) as f32
    }
}

/// What a kernel is expected to cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    /// The cycles per call, when calls follow each other.
    pub cycles: f32,
    /// The longest chain of dependent instructions outside loops, in cycles.
    pub latency: f32,
    /// The size of the code.
    pub instructions: usize,
}

impl Estimate {
    /// Reads a kernel.
    pub fn of(kernel: &Kernel, machine: &Machine) -> Self {
        let uses = kernel.use_counts();
        let mut pricer =
            Pricer { kernel, machine, ready: vec![0.0; uses.len()], uses, next: 0, instructions: 0 };
        let live = pricer.live_vectors();
        let (cycles, latency) = pricer.body(&live);
        Self { cycles, latency, instructions: pricer.instructions }
    }

    /// What the planner minimises.
    pub fn score(&self) -> f32 {
        self.cycles + 0.08 * self.latency + SIZE_PENALTY * self.instructions as f32
    }
}

/// Code between loops.
#[derive(Default)]
struct Stretch {
    usage: Usage,
    start: usize,
    latency: f32,
    most_live: i32,
}

struct Pricer<'a> {
    kernel: &'a Kernel,
    machine: &'a Machine,
    uses: Vec<u32>,
    /// When each value is ready, counted from the start of its stretch.
    ready: Vec<f32>,
    next: usize,
    instructions: usize,
}

impl Pricer<'_> {
    /// The cycles of the code up to the next unmatched `End`, and its longest chain.
    fn body(&mut self, live: &[i32]) -> (f32, f32) {
        let (mut cycles, mut latency, mut recurrence) = (0.0, 0.0_f32, None::<f32>);
        let mut stretch = Stretch { start: self.next, ..Stretch::default() };
        let mut carried_since = vec![0.0; 0];
        let first = self.next;
        while let Some((inst, ty)) = self.kernel.code.get(self.next) {
            let position = self.next;
            self.next += 1;
            match inst {
                Inst::End => {
                    stretch.usage.issue += 2.0;
                    break;
                }
                Inst::Loop { expected, .. } => {
                    cycles +=
                        self.time(&stretch, true) + *expected as f32 * self.body(live).0 + LOOP_OVERHEAD;
                    stretch = Stretch { start: self.next, ..Stretch::default() };
                }
                Inst::Opaque(_) if stretch.usage.store > 0.0 => {
                    cycles += self.time(&stretch, true);
                    stretch = Stretch { start: position, ..Stretch::default() };
                }
                Inst::Yield([_, next]) => {
                    let chain = carried_since.get(next.index().wrapping_sub(first)).copied().unwrap_or(0.0);
                    recurrence = Some(recurrence.unwrap_or(0.0).max(chain));
                }
                _ if self.uses[position] == 0 => {}
                _ => {
                    let (usage, delay) = self.price(position, inst, *ty);
                    let operands = inst.operands();
                    let own = operands.iter().filter(|operand| operand.index() >= stretch.start);
                    self.ready[position] =
                        own.map(|operand| self.ready[operand.index()]).fold(0.0, f32::max) + delay;
                    // How long after the start of an iteration a value that depends on the last one is ready.
                    carried_since.resize(position - first, f32::NEG_INFINITY);
                    let since = operands
                        .iter()
                        .filter_map(|operand| carried_since.get(operand.index().wrapping_sub(first)));
                    let since = since.copied().fold(f32::NEG_INFINITY, f32::max) + delay;
                    carried_since.push(if matches!(inst, Inst::Carried(_)) { 0.0 } else { since });
                    stretch.usage += usage;
                    stretch.latency = stretch.latency.max(self.ready[position]);
                    stretch.most_live = stretch.most_live.max(live[position]);
                    latency = latency.max(stretch.latency);
                    self.instructions += usage.issue.ceil() as usize;
                }
            }
        }
        let last = self.time(&stretch, recurrence.is_none());
        (cycles + last.max(recurrence.unwrap_or(0.0)), latency)
    }

    fn time(&self, stretch: &Stretch, waits_for_chain: bool) -> f32 {
        let mut usage = stretch.usage;
        let spilled = (stretch.most_live - self.machine.registers as i32).max(0) as f32;
        let reloads = spilled * (2.0 + usage.issue / 40.0);
        usage += Usage { issue: spilled + reloads, load: reloads, store: spilled, ..Usage::default() };
        let waiting = if waits_for_chain { stretch.latency * (usage.issue / WINDOW).min(1.0) } else { 0.0 };
        usage.cycles(self.machine).max(waiting) + 1.5 * spilled
    }

    /// Whether a load or a shuffle disappears into the instruction that uses it.
    fn is_folded(&self, position: usize) -> bool {
        let is_single = self.uses[position] == 1 && self.machine.has_memory_operands;
        match &self.kernel.code[position] {
            (Inst::Load(_), _) => is_single && self.is_used_at_once(position),
            (Inst::LoadRepeated(access), _) => {
                is_single && self.machine.has_masks && access.count == 1 && self.is_used_at_once(position)
            }
            (Inst::Compute(Op::Neg, _), _) => self.is_used_at_once(position),
            (Inst::Shuffle([a, b], mask), _) => {
                let is_prefix =
                    mask.iter().enumerate().all(|(to, from)| from.is_none_or(|from| usize::from(from) == to));
                let is_splat = mask.iter().flatten().all(|from| Some(from) == mask.iter().flatten().next());
                a == b && (is_prefix || is_splat && self.machine.has_lane_operands)
            }
            _ => false,
        }
    }

    fn is_used_at_once(&self, position: usize) -> bool {
        matches!(self.kernel.code.get(position + 1), Some((Inst::Compute(_, operands), _)) if operands.contains(&Value(position as u32)))
            || matches!(self.kernel.code.get(position + 2), Some((Inst::Compute(_, operands), _))
                if operands.contains(&Value(position as u32)) && !self.is_folded(position + 1))
    }

    /// How many vector registers are taken at each instruction.
    fn live_vectors(&self) -> Vec<i32> {
        let code = &self.kernel.code;
        // A folded value lives in its operand's register, or in none.
        let mut owner: Vec<Option<usize>> = Vec::with_capacity(code.len());
        let mut last_use: Vec<usize> = (0..code.len()).collect();
        let mut loops: Vec<(usize, Vec<usize>)> = vec![];
        for (position, (inst, ty)) in code.iter().enumerate() {
            let operands = inst.operands();
            owner.push(match inst {
                _ if !matches!(ty, Ty::Vector(..)) || self.uses[position] == 0 => None,
                Inst::Zero { .. } => None,
                _ if self.is_folded(position) => owner[operands[0].index()],
                _ => Some(position),
            });
            if self.uses[position] > 0 {
                let skipped = usize::from(matches!(inst, Inst::Yield(_)));
                for held in operands.iter().skip(skipped).filter_map(|operand| owner[operand.index()]) {
                    last_use[held] = position;
                    // A value from before a loop lives until that loop ends.
                    let outermost = loops.iter_mut().find(|(start, _)| *start > held);
                    if let (Some((_, kept)), false) = (outermost, matches!(inst, Inst::Carried(_))) {
                        kept.push(held);
                    }
                }
            }
            match inst {
                Inst::Loop { .. } => loops.push((position, vec![])),
                Inst::End => loops
                    .pop()
                    .into_iter()
                    .flat_map(|(_, kept)| kept)
                    .for_each(|held| last_use[held] = position),
                _ => {}
            }
        }
        for held in self.kernel.returns.iter().filter_map(|value| owner[value.index()]) {
            last_use[held] = code.len();
        }
        let mut changes = vec![0; code.len() + 1];
        for position in (0..code.len()).filter(|&position| owner[position] == Some(position)) {
            changes[position] += 1;
            changes[last_use[position]] -= 1;
        }
        changes
            .iter()
            .scan(0, |live, change| {
                *live += change;
                Some(*live)
            })
            .collect()
    }

    /// The resources and the latency of one instruction.
    fn price(&self, position: usize, inst: &Inst, ty: Ty) -> (Usage, f32) {
        let nothing = Usage::default();
        let issue = if self.is_folded(position) { 0.0 } else { 1.0 };
        let arithmetic = |count: f32| Usage { issue: count, vector: count, ..nothing };
        let shuffles = |count: f32| Usage { shuffle: count, ..arithmetic(count) };
        match (inst, ty) {
            (Inst::Load(access), Ty::Vector(element, _)) => {
                (Usage { issue, load: 1.0 + straddling(access, element), ..nothing }, LOAD_LATENCY)
            }
            (Inst::LoadRepeated(access), Ty::Vector(element, _)) => {
                let shuffle = if self.machine.has_broadcast_loads { 0.0 } else { 1.0 };
                let load = 1.0 + straddling(access, element);
                (Usage { issue: issue + shuffle, load, ..shuffles(shuffle) }, LOAD_LATENCY + shuffle)
            }
            (Inst::Store(access, value), _) => {
                let Ty::Vector(element, _) = self.kernel.ty(*value) else { return (nothing, 0.0) };
                (Usage { issue, store: 1.0 + 2.0 * straddling(access, element), ..nothing }, 1.0)
            }
            (Inst::Shuffle(..) | Inst::Compute(Op::Neg, _), _) if issue == 0.0 => (nothing, 0.0),
            (Inst::Shuffle(sources, mask), Ty::Vector(element, _)) => {
                match self.shuffle_cost(*sources, mask, element) {
                    0.0 => (arithmetic(1.0), 1.0),
                    count => (shuffles(count), 2.0 * count - 1.0),
                }
            }
            (Inst::Compute(op, _), Ty::Vector(element, lanes)) => {
                // Narrow floats are converted around each operation, and wide types are library calls.
                let scale = match element {
                    Element::F16 | Element::BF16 => 4.0,
                    _ if element.bytes() > 8 => 8.0,
                    _ => 1.0,
                };
                let multiplies = scale
                    * f32::from(match element {
                        Element::Int(64) if lanes == 1 => 2,
                        Element::Int(64) => self.machine.i64_multiply_cost,
                        Element::Int(32) => self.machine.i32_multiply_cost,
                        Element::Int(8) => 4,
                        _ => 1,
                    });
                match op {
                    Op::Mul | Op::MulAdd | Op::External(_) => {
                        (Usage { multiply: multiplies, ..arithmetic(multiplies) }, MULTIPLY_LATENCY)
                    }
                    _ => (arithmetic(scale), if element.is_float() { ADD_LATENCY } else { 1.0 }),
                }
            }
            (Inst::Offset(_) | Inst::Opaque(_), _) => (Usage { issue: 0.7, ..nothing }, 0.0),
            (Inst::Carried(_), _) => (nothing, 0.0),
            _ => (nothing, 0.0),
        }
    }

    /// A shuffle in plain ones. A blend is 0: it needs no shuffle port.
    fn shuffle_cost(&self, [a, b]: [Value; 2], mask: &Mask, element: Element) -> f32 {
        let (segment, first) = (self.machine.segment_lanes(element), self.kernel.lanes(a));
        let moves = || {
            let lanes = mask.iter().enumerate().filter_map(|(to, from)| Some((to, usize::from((*from)?))));
            lanes.map(move |(to, from)| (to, from >= first, if from >= first { from - first } else { from }))
        };
        if moves().all(|(to, _, from)| to == from) {
            return 0.0;
        }
        if self.machine.has_masks {
            // Most need a register or a load for their indices.
            return 1.2;
        }
        let same_source = |apart: usize| {
            moves().all(|(to, source, _)| {
                moves().all(|(other, with, _)| (to ^ other) & apart != 0 || source == with)
            })
        };
        if moves().all(|(to, _, from)| to / segment == from / segment) {
            // Two sources fit one instruction if they alternate, or if each fills half a segment.
            return if a == b || same_source(1) || same_source(segment / 2) { 1.0 } else { 2.0 };
        }
        if moves().all(|(to, _, from)| to % segment == from % segment) && same_source(segment) {
            return 1.5;
        }
        let is_narrow = mask.len() <= segment;
        let crossing = if is_narrow { 2.0 } else { f32::from(self.machine.crossing_shuffle_cost) };
        if a == b { crossing } else { 2.0 * crossing }
    }
}

/// How likely an access is to touch two cache lines.
fn straddling(access: &Access, element: Element) -> f32 {
    (access.count * element.bytes()).saturating_sub(access.likely_alignment) as f32 / 64.0
}
