//! What each instruction of the loop IR will become, in classes of machine instructions.

use std::ops::{AddAssign, Mul};

use matforge_ir::{Element, Op};

use crate::Machine;
use crate::code::{Access, Inst, Kernel, Mask, Ty, Value};

/// A kind of work that a core does.
#[derive(Clone, Copy)]
pub enum Class {
    Load,
    /// A load that is an operand of another instruction.
    FoldedLoad,
    RepeatedLoad,
    /// The second access of a load that crosses a cache line.
    SplitLoad,
    /// A load of fresh memory. It waits for a store.
    ForwardedLoad,
    /// A load of fresh memory that probably spans two stores, and so waits for both to reach the cache.
    StalledLoad,
    Store,
    SplitStore,
    Multiply,
    Add,
    /// A choice between the same lanes of two vectors, or a zero.
    Blend,
    /// A shuffle within segments.
    Shuffle,
    /// A move of whole segments.
    SegmentMove,
    /// A shuffle of single lanes across segments.
    Crossing,
    /// Arithmetic on addresses.
    Scalar,
}

const CLASSES: usize = Class::Scalar as usize + 1;

/// How much work of each class some code does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts(pub [f32; CLASSES]);

impl Counts {
    pub fn of(class: Class, count: f32) -> Self {
        Self::default().with(class, count)
    }

    pub fn with(mut self, class: Class, count: f32) -> Self {
        self.0[class as usize] += count;
        self
    }

    /// The sum of the counts, each times its weight.
    pub fn weighted(&self, weights: &[(Class, f32)]) -> f32 {
        weights.iter().map(|&(class, weight)| self.0[class as usize] * weight).sum()
    }

    /// The number of machine instructions.
    pub fn instructions(&self) -> f32 {
        let hidden = [
            Class::FoldedLoad,
            Class::SplitLoad,
            Class::ForwardedLoad,
            Class::StalledLoad,
            Class::SplitStore,
        ]
        .map(|class| (class, 1.0));
        self.0.iter().sum::<f32>() - self.weighted(&hidden)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }
}

impl Mul<f32> for Counts {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self(self.0.map(|count| count * factor))
    }
}

const LOAD_LATENCY: f32 = 7.0;
const MULTIPLY_LATENCY: f32 = 4.0;
const ADD_LATENCY: f32 = 3.0;

/// A kernel, with what is known about how its instructions will be selected.
pub struct Selection<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a Machine,
    pub uses: Vec<u32>,
    /// Whether each value disappears into the instruction that uses it.
    pub is_folded: Vec<bool>,
}

impl<'a> Selection<'a> {
    pub fn new(kernel: &'a Kernel, machine: &'a Machine) -> Self {
        let uses = kernel.use_counts();
        let mut is_folded = vec![false; uses.len()];
        for (position, (inst, _)) in kernel.code.iter().enumerate() {
            match inst {
                Inst::Compute(_, operands) => {
                    let can_fold = |operand: &&Value| match &kernel.code[operand.index()].0 {
                        _ if uses[operand.index()] > 1 => false,
                        Inst::Load(_) => machine.has_memory_operands,
                        Inst::LoadRepeated(access) => machine.has_masks && access.count == 1,
                        _ => false,
                    };
                    if let Some(operand) = operands.iter().rfind(can_fold) {
                        is_folded[operand.index()] = true;
                    }
                    // The sign goes into the multiply-add or the subtraction that follows.
                    is_folded[position] = matches!(inst, Inst::Compute(Op::Neg, _));
                }
                Inst::Shuffle([a, b], mask) if a == b => {
                    let lanes =
                        || mask.iter().enumerate().filter_map(|(to, from)| Some((to, usize::from((*from)?))));
                    let is_splat =
                        || lanes().all(|(_, from)| lanes().next().is_some_and(|(_, first)| from == first));
                    is_folded[position] =
                        lanes().all(|(to, from)| to == from) || machine.has_lane_operands && is_splat();
                }
                _ => {}
            }
        }
        Self { kernel, machine, uses, is_folded }
    }

    /// The work and the latency of one instruction.
    pub fn price(&self, position: usize) -> (Counts, f32) {
        let (inst, ty) = &self.kernel.code[position];
        let is_folded = self.is_folded[position];
        match (inst, *ty) {
            (Inst::Load(access) | Inst::LoadRepeated(access), Ty::Vector(element, _)) => {
                let counts = match inst {
                    _ if is_folded => Counts::of(Class::FoldedLoad, 1.0),
                    Inst::Load(_) => Counts::of(Class::Load, 1.0),
                    _ if self.machine.has_broadcast_loads => Counts::of(Class::RepeatedLoad, 1.0),
                    _ => Counts::of(Class::Load, 1.0).with(Class::Shuffle, 1.0),
                };
                let split = splitting(access, element);
                let wait = if split > 0.0 { Class::StalledLoad } else { Class::ForwardedLoad };
                (
                    counts.with(Class::SplitLoad, split).with(wait, u8::from(access.is_fresh).into()),
                    LOAD_LATENCY,
                )
            }
            (Inst::Store(access, value), _) => {
                let Ty::Vector(element, _) = self.kernel.ty(*value) else {
                    unreachable!("only vectors are stored")
                };
                (Counts::of(Class::Store, 1.0).with(Class::SplitStore, splitting(access, element)), 1.0)
            }
            _ if is_folded => (Counts::default(), 0.0),
            (Inst::Shuffle(sources, mask), Ty::Vector(element, _)) => self.shuffle(*sources, mask, element),
            (Inst::Compute(op, _), Ty::Vector(element, lanes)) => self.arithmetic(op, element, lanes),
            (Inst::Carried(start), _) if matches!(self.kernel.code[start.index()].0, Inst::Zero { .. }) => {
                (Counts::of(Class::Scalar, 1.0), 0.0)
            }
            (Inst::Offset(_) | Inst::Opaque(_) | Inst::Overlap(_) | Inst::Choose(_), _) => {
                (Counts::of(Class::Scalar, 1.0), 0.0)
            }
            _ => (Counts::default(), 0.0),
        }
    }

    fn arithmetic(&self, op: &Op, element: Element, lanes: usize) -> (Counts, f32) {
        let (multiply, add) = match element {
            // Narrow floats are converted around each operation, and wide types are library calls.
            _ if element.is_narrow_float() => (4, 4),
            _ if element.bytes() > 8 => (8, 8),
            Element::Int(64) if lanes == 1 => (2, 1),
            Element::Int(64) => (self.machine.i64_multiply_cost, 1),
            Element::Int(32) => (self.machine.i32_multiply_cost, 1),
            Element::Int(8) => (4, 1),
            _ => (1, 1),
        };
        match op {
            Op::Add | Op::Sub | Op::Neg => (
                Counts::of(Class::Add, f32::from(add as u8)),
                if element.is_float() { ADD_LATENCY } else { 1.0 },
            ),
            Op::Math(_) | Op::Pow | Op::Rem | Op::FloorDiv | Op::Mod => {
                (Counts::of(Class::Multiply, 20.0 * f32::from(multiply)), 20.0 * MULTIPLY_LATENCY)
            }
            Op::Div | Op::Sqrt => {
                (Counts::of(Class::Multiply, 8.0 * f32::from(multiply)), 3.0 * MULTIPLY_LATENCY)
            }
            _ => (Counts::of(Class::Multiply, multiply.into()), MULTIPLY_LATENCY),
        }
    }

    fn shuffle(&self, [a, b]: [Value; 2], mask: &Mask, element: Element) -> (Counts, f32) {
        let (segment, first) = (self.machine.segment_lanes(element), self.kernel.lanes(a));
        // For each lane that matters: where it goes, whether it is from the second operand, and from which lane.
        let moves = || {
            let lanes = mask.iter().enumerate().filter_map(|(to, from)| Some((to, usize::from((*from)?))));
            lanes.map(move |(to, from)| (to, from >= first, if from >= first { from - first } else { from }))
        };
        // Whether one bit of a lane's number decides which operand it is from.
        let is_split_by = |bit: usize| {
            [false, true]
                .into_iter()
                .any(|flipped| moves().all(|(to, is_second, _)| (to & bit != 0) == (is_second != flipped)))
        };
        let (class, count, latency) = if moves().all(|(to, _, from)| to == from) {
            (Class::Blend, 1.0, 1.0)
        } else if self.machine.has_masks {
            // Most take their indices from a register, or from memory.
            return (Counts::of(Class::Shuffle, 1.0).with(Class::Load, 0.3), 3.0);
        } else if moves().all(|(to, _, from)| to / segment == from / segment) {
            // An immediate describes four lanes, so wider patterns must be the same in each segment.
            let pattern = |to: usize| moves().filter(move |&(other, ..)| other % segment == to % segment);
            let is_immediate = mask.len() <= 4
                || moves().all(|(to, source, from)| {
                    pattern(to).all(|(_, with, other)| (with, other % segment) == (source, from % segment))
                });
            if !is_immediate {
                let sources = if a == b { 1.0 } else { 2.0 };
                return (
                    Counts::of(Class::Shuffle, 1.5 * sources)
                        .with(Class::FoldedLoad, sources)
                        .with(Class::Blend, sources - 1.0),
                    3.0 * sources,
                );
            }
            let is_one = a == b || is_split_by(1) || is_split_by(segment / 2);
            if is_one { (Class::Shuffle, 1.0, 1.0) } else { (Class::Shuffle, 2.0, 2.0) }
        } else if moves().all(|(to, _, from)| to % segment == from % segment)
            && (a == b || is_split_by(segment))
        {
            (Class::SegmentMove, 1.0, 3.0)
        } else if mask.len() <= segment {
            return (Counts::of(Class::SegmentMove, 1.0).with(Class::Shuffle, 1.0), 4.0);
        } else {
            (Class::Crossing, if a == b { 1.0 } else { 2.0 }, 7.0)
        };
        (Counts::of(class, count), latency)
    }
}

/// How likely an access is to touch two cache lines.
fn splitting(access: &Access, element: Element) -> f32 {
    (access.count * element.bytes()).saturating_sub(access.likely_alignment) as f32 / 64.0
}
