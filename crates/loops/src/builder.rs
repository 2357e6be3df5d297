//! Builds loop IR, folding constants and sharing equal instructions as it goes.

use std::sync::Arc;

use matforge_ir::{Element, Extent, Op, Scalar};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::code::{Access, IndexOp, Inst, Kernel, Mask, SCRATCH_ALIGNMENT, Share, Ty, Value};
use crate::{Cut, Machine};

/// What is known about a value.
#[derive(Clone, Copy)]
struct Facts {
    /// An index, or a pointer's distance from the start of its buffer, is a multiple of this power of two.
    granule: usize,
    /// The alignment of a pointer's buffer.
    base_alignment: usize,
    /// See [`Access::is_fresh`].
    is_fresh: bool,
}

const UNKNOWN: Facts = Facts { granule: 1, base_alignment: 1, is_fresh: false };

const ALIGNED: Facts = Facts { granule: SCRATCH_ALIGNMENT, base_alignment: SCRATCH_ALIGNMENT, ..UNKNOWN };

/// The current block of a cut.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: Value,
    pub size: Value,
    /// The start in the iteration after this one.
    pub next: Value,
    /// The size of a whole block.
    pub most: usize,
}

pub struct Builder {
    pub machine: Machine,
    pub kernel: Kernel,
    /// By the depth of their cuts.
    pub blocks: Vec<Block>,
    /// The value of each buffer that the current stage has as an [`Offset`](crate::Offset).
    pub offsets: FxHashMap<usize, Value>,
    facts: Vec<Facts>,
    known: FxHashMap<(Inst, Ty), Value>,
    /// Whether each value is still in scope: those of a finished loop are not.
    is_visible: Vec<bool>,
    /// Loads before this position may be stale.
    last_write: usize,
}

impl Builder {
    pub fn new(machine: Machine) -> Self {
        let known = FxHashMap::with_capacity_and_hasher(128, Default::default());
        Self {
            machine,
            kernel: Kernel::default(),
            blocks: vec![],
            offsets: FxHashMap::default(),
            facts: vec![],
            known,
            is_visible: vec![],
            last_write: 0,
        }
    }

    fn push(&mut self, inst: Inst, ty: Ty, facts: Facts) -> Value {
        self.kernel.code.push((inst, ty));
        self.facts.push(facts);
        self.is_visible.push(true);
        Value(self.facts.len() as u32 - 1)
    }

    fn find(&self, key: &(Inst, Ty)) -> Option<Value> {
        let reads_memory = matches!(key.0, Inst::Load(_) | Inst::LoadRepeated(_));
        let value = *self.known.get(key)?;
        (self.is_visible[value.index()] && !(reads_memory && value.index() < self.last_write))
            .then_some(value)
    }

    fn shared(&mut self, inst: Inst, ty: Ty, facts: Facts) -> Value {
        let key = (inst, ty);
        self.find(&key).unwrap_or_else(|| {
            let value = self.push(key.0.clone(), ty, facts);
            self.known.insert(key, value);
            value
        })
    }

    pub fn lanes(&self, value: Value) -> usize {
        self.kernel.lanes(value)
    }

    pub fn element(&self, value: Value) -> Element {
        match self.kernel.ty(value) {
            Ty::Vector(element, _) => element,
            other => unreachable!("{other:?} has no elements"),
        }
    }

    pub fn parameter(&mut self, ty: Ty, alignment: usize) -> Value {
        let granule = if ty == Ty::Index { 1 } else { SCRATCH_ALIGNMENT };
        self.kernel.parameters.push(ty);
        self.push(
            Inst::Parameter(self.kernel.parameters.len() - 1),
            ty,
            Facts { granule, base_alignment: alignment, ..UNKNOWN },
        )
    }

    pub fn index(&mut self, value: i64) -> Value {
        self.shared(Inst::Index(value), Ty::Index, Facts { granule: granule_of(value), ..UNKNOWN })
    }

    pub fn arithmetic(&mut self, op: IndexOp, a: Value, b: Value) -> Value {
        use IndexOp::{Add, Div, Max, Min, Mul, Or, Sub};
        match (op, self.kernel.constant(a), self.kernel.constant(b)) {
            (_, Some(a), Some(b)) => self.index(match op {
                Add => a.wrapping_add(b),
                Sub => a.wrapping_sub(b),
                Mul => a.wrapping_mul(b),
                Div => a.checked_div(b).unwrap_or(0),
                Max => a.max(b),
                Min => a.min(b),
                Or => a | b,
            }),
            (Add | Sub | Or, _, Some(0)) | (Mul | Div, _, Some(1)) | (Mul, Some(0), _) => a,
            (Add | Or, Some(0), _) | (Mul, Some(1), _) | (Mul, _, Some(0)) => b,
            _ => {
                let [x, y] = [a, b].map(|value| self.facts[value.index()].granule);
                let granule = match op {
                    Mul => (x * y).min(SCRATCH_ALIGNMENT),
                    Div => 1,
                    Add | Sub | Max | Min | Or => x.min(y),
                };
                self.shared(Inst::Arithmetic(op, [a, b]), Ty::Index, Facts { granule, ..UNKNOWN })
            }
        }
    }

    /// `a op constant`
    pub fn arithmetic_with(&mut self, op: IndexOp, a: Value, constant: usize) -> Value {
        let b = self.index(constant as i64);
        self.arithmetic(op, a, b)
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Value>) -> Value {
        let one = self.index(1);
        factors.into_iter().fold(one, |product, factor| self.arithmetic(IndexOp::Mul, product, factor))
    }

    /// What an extent is taken to be when costs are compared.
    pub fn expected(&self, extent: Extent) -> usize {
        Cut::depth_of(extent).map_or(extent.expected(), |depth| self.blocks[depth].most)
    }

    pub fn prefetch(&mut self, address: Value) {
        self.push(Inst::Prefetch(address), Ty::Void, UNKNOWN);
    }

    pub fn workers(&mut self, operations: Value) -> Value {
        self.push(Inst::Workers(operations), Ty::Index, UNKNOWN)
    }

    pub fn fork(&mut self, workers: Value, count: Value) -> Value {
        self.push(Inst::Fork([workers, count]), Ty::Void, UNKNOWN)
    }

    pub fn share(&mut self, part: Share) -> Value {
        self.push(Inst::Share(part), Ty::Index, UNKNOWN)
    }

    pub fn join(&mut self, fork: Value) {
        self.is_visible[fork.index()..].fill(false);
        self.push(Inst::Join, Ty::Void, UNKNOWN);
    }

    pub fn scratch(&mut self, bytes: Value) -> Value {
        self.push(Inst::Scratch(bytes), Ty::Pointer(0), ALIGNED)
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        if self.kernel.constant(bytes) == Some(0) {
            return pointer;
        }
        let mut facts = self.facts[pointer.index()];
        facts.granule = facts.granule.min(self.facts[bytes.index()].granule);
        self.shared(Inst::Offset([pointer, bytes]), self.kernel.ty(pointer), facts)
    }

    pub fn opaque(&mut self, pointer: Value) -> Value {
        if self.machine.vector_bytes == 0 {
            return pointer;
        }
        self.push(Inst::Opaque(pointer), self.kernel.ty(pointer), self.facts[pointer.index()])
    }

    pub fn set_fresh(&mut self, pointer: Value, is_fresh: bool) {
        self.facts[pointer.index()].is_fresh = is_fresh;
    }

    pub fn overlap(&mut self, ranges: [Value; 4]) -> Value {
        self.shared(Inst::Overlap(ranges), Ty::Index, UNKNOWN)
    }

    /// Chooses between the starts of two buffers. `otherwise` is the less aligned.
    pub fn choose(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.push(
            Inst::Choose([condition, then, otherwise]),
            self.kernel.ty(then),
            self.facts[otherwise.index()],
        )
    }

    /// `count` elements, starting `offset` elements past `pointer`.
    fn access(&self, element: Element, pointer: Value, offset: i64, count: usize) -> Access {
        let facts = self.facts[pointer.index()];
        let offset = offset * element.bytes() as i64;
        let likely_alignment = facts.granule.min(granule_of(offset));
        Access {
            pointer,
            offset,
            count,
            limit: None,
            alignment: likely_alignment.min(facts.base_alignment),
            likely_alignment,
            is_fresh: facts.is_fresh,
        }
    }

    pub fn load(
        &mut self,
        element: Element,
        pointer: Value,
        offset: i64,
        count: usize,
        lanes: usize,
    ) -> Value {
        let access = self.access(element, pointer, offset, count);
        self.shared(Inst::Load(access), Ty::Vector(element, lanes), UNKNOWN)
    }

    pub fn load_repeated(
        &mut self,
        element: Element,
        pointer: Value,
        offset: i64,
        count: usize,
        lanes: usize,
    ) -> Value {
        let repeated = Inst::LoadRepeated(self.access(element, pointer, offset, count));
        let widest = self.machine.lanes(element);
        if lanes < widest
            && let Some(wide) = self.find(&(repeated.clone(), Ty::Vector(element, widest)))
        {
            return self.slice(wide, 0, lanes);
        }
        if count == lanes {
            return self.load(element, pointer, offset, count, lanes);
        }
        self.shared(repeated, Ty::Vector(element, lanes), UNKNOWN)
    }

    pub fn store(&mut self, value: Value, pointer: Value, offset: i64, count: usize) {
        let access = self.access(self.element(value), pointer, offset, count);
        self.last_write = self.push(Inst::Store(access, value), Ty::Void, UNKNOWN).index();
    }

    /// Loads the first `limit` lanes.
    pub fn load_some(
        &mut self,
        element: Element,
        (pointer, offset): (Value, i64),
        limit: Value,
        lanes: usize,
    ) -> Value {
        let access = Access { limit: Some(limit), ..self.access(element, pointer, offset, lanes) };
        self.shared(Inst::Load(access), Ty::Vector(element, lanes), UNKNOWN)
    }

    /// Stores the first `limit` lanes.
    pub fn store_some(&mut self, value: Value, (pointer, offset): (Value, i64), limit: Value) {
        let access = Access {
            limit: Some(limit),
            ..self.access(self.element(value), pointer, offset, self.lanes(value))
        };
        self.last_write = self.push(Inst::Store(access, value), Ty::Void, UNKNOWN).index();
    }

    /// A vector whose lanes are the given lanes of at most two others.
    pub fn shuffle(&mut self, lanes: impl Iterator<Item = Option<(Value, usize)>> + Clone) -> Value {
        let mut sources = lanes.clone().flatten().map(|(source, _)| source);
        let a = sources.next().expect("a shuffle has a lane that matters");
        let b = sources.find(|&source| source != a).unwrap_or(a);
        let number = |(source, lane)| (if source == a { lane } else { self.lanes(a) + lane }) as u8;
        let mask: Mask = lanes.map(|lane| lane.map(number)).collect();
        let keeps_places =
            mask.iter().enumerate().all(|(to, from)| from.is_none_or(|from| usize::from(from) == to));
        if a == b && keeps_places && mask.len() == self.lanes(a) {
            return a;
        }
        let ty = Ty::Vector(self.element(a), mask.len());
        self.shared(Inst::Shuffle([a, b], mask), ty, UNKNOWN)
    }

    /// `count` lanes of `value`, from `start`.
    pub fn slice(&mut self, value: Value, start: usize, count: usize) -> Value {
        self.shuffle((start..start + count).map(|lane| Some((value, lane))))
    }

    pub fn zero(&mut self, element: Element, lanes: usize, negative: bool) -> Value {
        self.shared(Inst::Zero { negative }, Ty::Vector(element, lanes), UNKNOWN)
    }

    pub fn constant(&mut self, element: Element, lanes: impl Iterator<Item = u64>) -> Value {
        let bits: SmallVec<_> = lanes.collect();
        let ty = Ty::Vector(element, bits.len());
        self.shared(Inst::Constant(bits), ty, UNKNOWN)
    }

    /// Whether a value is a constant with this number in every lane.
    pub fn is_all(&self, value: Value, number: i128) -> bool {
        let (Inst::Constant(lanes), Ty::Vector(element, _)) = &self.kernel.code[value.index()] else {
            return false;
        };
        lanes.iter().all(|&bits| bits == Scalar::Int(number).to_bits(*element))
    }

    pub fn table(&mut self, element: Element, bits: Arc<[u64]>) -> Value {
        self.push(Inst::Table(element, bits), Ty::Pointer(0), ALIGNED)
    }

    pub fn spread(&mut self, index: Value, element: Element, lanes: usize) -> Value {
        self.shared(Inst::Spread(index), Ty::Vector(element, lanes), UNKNOWN)
    }

    pub fn index_from(&mut self, scalar: Value) -> Value {
        self.shared(Inst::IndexFrom(scalar), Ty::Index, UNKNOWN)
    }

    /// `end - start`, if `end` was made by adding a constant to `start`.
    pub fn known_distance(&self, start: Value, end: Value) -> Option<i64> {
        match self.kernel.code[end.index()].0 {
            _ if start == end => Some(0),
            Inst::Arithmetic(IndexOp::Add, [base, distance]) if base == start => {
                self.kernel.constant(distance)
            }
            _ => None,
        }
    }

    pub fn compute(&mut self, op: Op, element: Element, operands: &[Value]) -> Value {
        let ty = Ty::Vector(element, self.lanes(operands[0]));
        // Multiply-adds are most of the code and never repeat, so looking for them would only cost time.
        let is_unique = op == Op::MulAdd;
        let inst = Inst::Compute(op, operands.into());
        if is_unique { self.push(inst, ty, UNKNOWN) } else { self.shared(inst, ty, UNKNOWN) }
    }

    /// Opens a loop, and turns `carried` from initial values into the values within an iteration.
    pub fn begin_loop(&mut self, count: Value, expected: usize, carried: &mut [Value]) -> Value {
        let counter = self.push(Inst::Loop { count, expected }, Ty::Index, UNKNOWN);
        self.last_write = counter.index();
        for value in carried {
            *value = self.push(Inst::Carried(*value), self.kernel.ty(*value), UNKNOWN);
        }
        counter
    }

    /// Closes a loop, and turns `next` from the values after an iteration into those after the loop.
    pub fn end_loop(&mut self, counter: Value, next: &mut [Value]) {
        self.is_visible[counter.index()..].fill(false);
        for (carried, value) in (counter.0 + 1..).zip(next) {
            *value = self.push(Inst::Yield([Value(carried), *value]), self.kernel.ty(*value), UNKNOWN);
        }
        self.push(Inst::End, Ty::Void, UNKNOWN);
    }
}

fn granule_of(value: i64) -> usize {
    1 << value.trailing_zeros().min(SCRATCH_ALIGNMENT.ilog2())
}
