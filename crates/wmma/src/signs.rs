//! Finds what has been done to the sign of each element of an operand, and builds the operand without it.
//!
//! Every value is seen as slots as wide as the operand's elements, whatever its own type. So `fneg` of two halves
//! and `xor` of an `i32` with 0x80008000 are the same thing.

use std::iter::repeat_n;

use itertools::Itertools;
use matforge_llvm::{Builder, Opcode, Value};
use rustc_hash::FxHashMap;

/// Far beyond any fragment that is built element by element. They bound the stack and the time.
const DEEPEST: usize = 128;
const MOST_SLOTS: usize = 256;

/// What happens to a sign: it is cleared, and then flipped.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Effect {
    pub clears: bool,
    pub flips: bool,
}

impl Effect {
    pub fn after(self, earlier: Self) -> Self {
        if self.clears { self } else { Self { clears: earlier.clears, flips: self.flips != earlier.flips } }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Undefined,
    Constant(u64),
    /// The last thing that was done to its sign.
    Signed(Effect),
}

impl Slot {
    pub fn effect(self) -> Option<Effect> {
        match self {
            Self::Undefined => None,
            Self::Constant(_) => Some(Effect::default()),
            Self::Signed(effect) => Some(effect),
        }
    }
}

enum Origin {
    Opaque,
    /// It only changes the signs of this value.
    Sign(Value),
    /// It only moves the slots of its operands.
    Move,
}

/// The paths from one operand back to the nearest instructions that change signs.
pub struct Trace {
    width: usize,
    seen: FxHashMap<Value, (Origin, Vec<Slot>)>,
    rebuilt: FxHashMap<Value, Value>,
}

impl Trace {
    pub fn new(width: usize) -> Self {
        Self { width, seen: FxHashMap::default(), rebuilt: FxHashMap::default() }
    }

    pub fn slots(&mut self, value: Value) -> Vec<Slot> {
        self.follow(value, 0).expect("an operand is whole slots")
    }

    /// The slots in each lane of a value.
    fn slots_per_lane(&self, value: Value) -> Option<usize> {
        let bits = 8 * value.ty().element()?.bytes();
        (bits <= 64 && bits.is_multiple_of(self.width)).then_some(bits / self.width)
    }

    fn follow(&mut self, value: Value, depth: usize) -> Option<Vec<Slot>> {
        if let Some((_, slots)) = self.seen.get(&value) {
            return Some(slots.clone());
        }
        let count = self.slots_per_lane(value)? * value.ty().lanes().unwrap_or(1);
        if count > MOST_SLOTS {
            return None;
        }
        let found = match value.opcode() {
            None => self.constant(value).map(|slots| (Origin::Opaque, slots)),
            Some(_) if depth > DEEPEST => None,
            Some(_) => {
                self.sign_change(value).or_else(|| Some((Origin::Move, self.moved(value, depth + 1)?)))
            }
        };
        let opaque = || (Origin::Opaque, vec![Slot::Signed(Effect::default()); count]);
        Some(self.seen.entry(value).or_insert(found.unwrap_or_else(opaque)).1.clone())
    }

    fn constant(&self, value: Value) -> Option<Vec<Slot>> {
        let (per_lane, mut slots) = (self.slots_per_lane(value)?, Vec::new());
        for lane in 0..value.ty().lanes().unwrap_or(1) {
            let lane = if value.ty().lanes().is_some() { value.member(lane)? } else { value };
            if lane.is_undefined() {
                slots.extend(repeat_n(Slot::Undefined, per_lane));
            } else {
                let bits = lane.constant_bits()?;
                slots.extend(
                    (0..per_lane).map(|slot| Slot::Constant(bits >> (slot * self.width) & self.ones())),
                );
            }
        }
        Some(slots)
    }

    fn ones(&self) -> u64 {
        (1 << self.width) - 1
    }

    fn sign_change(&self, value: Value) -> Option<(Origin, Vec<Slot>)> {
        use Opcode::*;
        let (opcode, per_lane) = (value.opcode()?, self.slots_per_lane(value)?);
        let whole_lanes = |from, clears| {
            let lower = repeat_n(Effect::default(), per_lane - 1);
            let lane = lower.chain([Effect { clears, flips: !clears }]).map(Slot::Signed).collect_vec();
            Some((Origin::Sign(from), lane.repeat(value.ty().lanes().unwrap_or(1))))
        };
        match opcode {
            LLVMFNeg => return whole_lanes(value.operand(0), false),
            LLVMCall if value.intrinsic() == Some("fabs") => return whole_lanes(value.operand(0), true),
            LLVMFSub | LLVMFMul | LLVMXor | LLVMAnd | LLVMOr => {}
            _ => return None,
        }
        let [first, second] = [0, 1].map(|index| value.operand(index));
        let (constant, from) = if first.is_constant() { (first, second) } else { (second, first) };
        if matches!(opcode, LLVMFSub | LLVMFMul) {
            // Unlike a modifier, arithmetic can flush subnormal numbers.
            let mode = |key| value.block().function().attribute(key);
            let flushes = ["denormal-fp-math", "denormal-fp-math-f32"]
                .into_iter()
                .filter_map(mode)
                .any(|mode| mode.split(',').any(|part| part != "ieee"));
            let wanted = matforge_ir::Scalar::Float(if opcode == LLVMFSub { -0.0 } else { -1.0 });
            let scalar = if constant.ty().lanes().is_some() { constant.splat()? } else { constant };
            let negates = scalar.constant_bits()? == wanted.to_bits(value.ty().element()?)
                && (opcode == LLVMFMul || constant == first);
            return whole_lanes(from, false).filter(|_| negates && !flushes);
        }
        let sign = 1 << (self.width - 1);
        let effect = |slot| {
            let Slot::Constant(bits) = slot else { return None };
            let touched = if opcode == LLVMAnd { !bits & self.ones() } else { bits };
            let (clears, flips) = (touched != 0 && opcode != LLVMXor, touched != 0 && opcode != LLVMAnd);
            (touched & !sign == 0).then_some(Slot::Signed(Effect { clears, flips }))
        };
        Some((Origin::Sign(from), self.constant(constant)?.into_iter().map(effect).collect::<Option<_>>()?))
    }

    fn moved(&mut self, value: Value, depth: usize) -> Option<Vec<Slot>> {
        use Opcode::*;
        let opcode = value.opcode()?;
        if !is_move(opcode) {
            return None;
        }
        let (per_lane, source_per_lane) =
            (self.slots_per_lane(value)?, self.slots_per_lane(value.operand(0))?);
        let mut slots = self.follow(value.operand(0), depth)?;
        let lane = |lane: usize| lane * per_lane..(lane + 1) * per_lane;
        let index = |operand| value.operand(operand).as_constant().filter(|&index| index < MOST_SLOTS as u64);
        match opcode {
            LLVMBitCast => Some(slots),
            LLVMExtractElement => slots.get(lane(index(1)? as usize)).map(<[_]>::to_vec),
            LLVMInsertElement => {
                let inserted = self.follow(value.operand(1), depth)?;
                slots.get_mut(lane(index(2)? as usize))?.copy_from_slice(&inserted);
                Some(slots)
            }
            LLVMShuffleVector => {
                slots.extend(self.follow(value.operand(1), depth)?);
                let pick = |from: Option<usize>| {
                    from.map_or(vec![Slot::Undefined; per_lane], |from| slots[lane(from)].to_vec())
                };
                Some(value.mask().into_iter().flat_map(pick).collect())
            }
            LLVMOr => {
                let merge = |pair| match pair {
                    (Slot::Constant(0), slot) | (slot, Slot::Constant(0)) => Some(slot),
                    _ => None,
                };
                slots.into_iter().zip(self.follow(value.operand(1), depth)?).map(merge).collect()
            }
            _ => {
                let bits = if matches!(opcode, LLVMShl | LLVMLShr) { index(1)? as usize } else { 0 };
                let distance = bits.is_multiple_of(self.width).then_some((bits / self.width) as isize)?;
                let distance = if opcode == LLVMShl { -distance } else { distance };
                let pick = |(lane, slot): (&[Slot], usize)| {
                    let from = slot.checked_add_signed(distance).and_then(|from| lane.get(from));
                    from.copied().unwrap_or(Slot::Constant(0))
                };
                Some(slots.chunks(source_per_lane).cartesian_product(0..per_lane).map(pick).collect())
            }
        }
    }

    /// Builds `value` without the changes of sign that [`Trace::slots`] found. Flags such as `nuw` are left behind.
    pub fn without_signs(&mut self, value: Value) -> Value {
        use Opcode::*;
        match self.seen.get(&value) {
            Some((Origin::Move, _)) if let Some(&rebuilt) = self.rebuilt.get(&value) => return rebuilt,
            Some((Origin::Move, _)) => {}
            Some(&(Origin::Sign(from), _)) => return from,
            Some((Origin::Opaque, _)) | None => return value,
        }
        let operands = value.operands().map(|operand| self.without_signs(operand)).collect_vec();
        let builder = Builder::before(value, value);
        let rebuilt = match value.opcode().expect("a move is an instruction") {
            _ if value.operands().eq(operands.iter().copied()) => value,
            LLVMExtractElement => builder.extract_at(operands[0], operands[1]),
            LLVMInsertElement => builder.insert_at(operands[0], operands[1], operands[2]),
            LLVMShuffleVector => builder.shuffle(operands[0], operands[1], value.mask()),
            opcode @ (LLVMOr | LLVMShl | LLVMLShr) => builder.binary(opcode, operands[0], operands[1]),
            opcode => builder.cast(opcode, operands[0], value.ty()),
        };
        self.rebuilt.insert(value, rebuilt);
        rebuilt
    }
}

fn is_move(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, LLVMBitCast | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector)
        // Pairs are packed into integers with these.
        || matches!(opcode, LLVMZExt | LLVMTrunc | LLVMShl | LLVMLShr | LLVMOr)
}

/// Erases those of the moves and changes of sign behind `values` that nothing uses.
pub fn erase_unused(values: impl IntoIterator<Item = Value>) {
    use Opcode::*;
    let (mut waiting, mut erased) = (values.into_iter().collect_vec(), rustc_hash::FxHashSet::default());
    while let Some(value) = waiting.pop() {
        let is_pure = |opcode| {
            is_move(opcode)
                || matches!(opcode, LLVMFNeg | LLVMFSub | LLVMFMul | LLVMXor | LLVMAnd)
                || value.intrinsic() == Some("fabs")
        };
        if !erased.contains(&value) && value.opcode().is_some_and(is_pure) && value.users().next().is_none() {
            waiting.extend(value.operands());
            erased.insert(value);
            value.erase();
        }
    }
}
