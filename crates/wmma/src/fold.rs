//! Chooses the modifiers of each WMMA.

use itertools::Itertools;
use matforge_ir::{Element, Scalar};
use matforge_llvm::{Builder, Function, Module, Opcode, Value};

use crate::call::{Sum, Wmma, is_product};
use crate::signs::{Effect, Slot, Trace, erase_unused};

/// Folds what it can into every WMMA intrinsic of a module, and changes no result bit. The module's code must then
/// come from [`crate::checked_object`].
pub fn fold_modifiers(module: Module) {
    for function in module.functions() {
        fold_function(function);
    }
}

/// Returns whether anything was folded.
pub fn fold_function(function: Function) -> bool {
    let calls = function.reverse_postorder().into_iter().flat_map(|block| block.instructions());
    calls.filter_map(Wmma::of).collect_vec().iter().filter(|wmma| fold(wmma)).count() > 0
}

/// Peels the first iteration off each loop whose sums start with a sign or a constant, so that those can be folded.
/// Returns whether there was one.
pub fn peel_first_steps(function: Function) -> bool {
    let has_foldable_start = |wmma: &Wmma, phi: Value| {
        phi.incoming().any(|(start, _)| {
            let slots = read_slots(wmma, &Trace::new(wmma.sum.width()).slots(start));
            inline_constant(wmma, start).is_some()
                || common_effect(slots.iter()).is_some_and(|effect| effect != Effect::default())
        })
    };
    let headers = function.instructions().filter_map(Wmma::of).filter_map(|wmma| {
        let addend = wmma.call.operand(wmma.positions[2]);
        (addend.opcode() == Some(Opcode::LLVMPHI) && has_foldable_start(&wmma, addend))
            .then(|| addend.block())
    });
    headers.unique().collect_vec().into_iter().filter(|header| header.peel_loop()).count() > 0
}

/// An operand without its changes of sign, and what they did to its even and odd elements.
struct Operand {
    value: Value,
    effects: [Effect; 2],
}

/// Takes off one change of sign after another, while `agreed` finds modifiers for its effects on all elements.
fn strip(value: Value, width: usize, agreed: impl Fn(&[Slot]) -> Option<[Effect; 2]>) -> Operand {
    let mut operand = Operand { value, effects: Default::default() };
    loop {
        let mut trace = Trace::new(width);
        match agreed(&trace.slots(operand.value)) {
            Some(effects) if effects != [Effect::default(); 2] => {
                let (outer, value) = (operand.effects, trace.without_signs(operand.value));
                operand = Operand { value, effects: [0, 1].map(|half| outer[half].after(effects[half])) };
            }
            _ => return operand,
        }
    }
}

fn common_effect<'a>(slots: impl Iterator<Item = &'a Slot>) -> Option<Effect> {
    let mut effects = slots.filter_map(|slot| slot.effect()).dedup();
    Some(effects.next().unwrap_or_default()).filter(|_| effects.next().is_none())
}

/// A and B have one negation for the low halves of their registers, one for the high, and no absolute value.
fn factor(wmma: &Wmma, value: Value) -> Operand {
    strip(value, 16, |slots| {
        let effects = [common_effect(slots.iter().step_by(2))?, common_effect(slots[1..].iter().step_by(2))?];
        (wmma.sum != Sum::I32 && effects.iter().all(|effect| !effect.clears)).then_some(effects)
    })
}

fn read_slots(wmma: &Wmma, slots: &[Slot]) -> Vec<Slot> {
    (0..slots.len()).filter(|&element| wmma.reads_addend(element)).map(|element| slots[element]).collect()
}

fn addend(wmma: &Wmma, value: Value) -> Operand {
    strip(value, wmma.sum.width(), |slots| {
        let effect = common_effect(read_slots(wmma, slots).iter())?;
        (wmma.sum != Sum::I32 && !wmma.is_tied).then_some([effect; 2])
    })
}

/// How assembly spells C, if it is one of the inline constants, and whether that is still to be negated.
fn inline_constant(wmma: &Wmma, value: Value) -> Option<(String, bool)> {
    let slots = read_slots(wmma, &Trace::new(wmma.sum.width()).slots(value));
    let defined = slots.into_iter().filter(|&slot| slot != Slot::Undefined).all_equal_value();
    let (Ok(Slot::Constant(bits)), false) = (defined, wmma.is_tied) else { return None };
    let element = match wmma.sum {
        Sum::I32 => return (-16..=64).contains(&(bits as i32)).then(|| ((bits as i32).to_string(), false)),
        _ if bits & !(1 << (wmma.sum.width() - 1)) == 0 => return Some(("0".to_owned(), bits != 0)),
        Sum::F32 => Element::F32,
        // What other constants mean for a bf16, or for a high half, is not documented.
        Sum::F16 if !wmma.is_high => Element::F16,
        Sum::F16 | Sum::BF16 => return None,
    };
    let mut constants = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0].into_iter();
    constants
        .find(|&value| Scalar::Float(value).to_bits(element) == bits)
        .map(|value| (format!("{value:?}"), false))
}

fn fold(wmma: &Wmma) -> bool {
    let given = wmma.positions.map(|position| wmma.call.operand(position));
    let operands = [factor(wmma, given[0]), factor(wmma, given[1]), addend(wmma, given[2])];
    let constant = inline_constant(wmma, operands[2].value);
    let is_plain = operands.iter().zip(given).all(|(operand, given)| operand.value == given);
    let is_left_to_llvm = !wmma.is_rdna3 && llvm_folds(wmma, &operands, constant.as_ref());
    if is_plain && (constant.is_none() || is_left_to_llvm) {
        return false;
    }
    for (position, operand) in wmma.positions.into_iter().zip(&operands) {
        wmma.call.set_operand(position, operand.value);
    }
    erase_unused(given);
    let builder = Builder::before(wmma.call, wmma.call);
    if is_left_to_llvm {
        for (position, Operand { mut value, effects: [effect, _] }) in
            wmma.positions.into_iter().zip(operands)
        {
            if effect.clears {
                value = builder.intrinsic("llvm.fabs", value.ty(), &[value]);
            }
            wmma.call.set_operand(position, if effect.flips { builder.negate_float(value) } else { value });
        }
    } else {
        wmma.call.replace_with(assembly(&builder, wmma, &operands, constant));
        wmma.call.erase();
    }
    true
}

/// Whether LLVM 22 finds these modifiers on RDNA4 when they stand right before the call. It schedules an intrinsic
/// better than assembly.
fn llvm_folds(wmma: &Wmma, operands: &[Operand; 3], constant: Option<&(String, bool)>) -> bool {
    let is_found = |Operand { value, effects: [low, high] }: &Operand| {
        let is_float = matches!(value.ty().element(), Some(Element::F16 | Element::F32));
        low == high && (is_float || *low == Effect::default())
    };
    operands.iter().all(is_found)
        && !constant.is_some_and(|&(_, is_negated)| is_negated || wmma.sum == Sum::BF16)
}

fn assembly(
    builder: &Builder,
    wmma: &Wmma,
    operands: &[Operand; 3],
    constant: Option<(String, bool)>,
) -> Value {
    let ([a, b, c], mut effect) = (operands, operands[2].effects[0]);
    // Without the `&`, D may be put on top of A or B, even when it is tied to C.
    let (addend, constraints) = match constant {
        Some((text, flips)) => {
            effect = effect.after(Effect { clears: false, flips });
            (text, "=&v,v,v")
        }
        None if wmma.is_tied || is_accumulator(c.value, wmma.call) => ("$0".to_owned(), "=&v,v,v,0"),
        None => ("$3".to_owned(), "=&v,v,v,v"),
    };
    let mut text = format!("{} $0, $1, $2, {addend}", wmma.mnemonic);
    let [signed_a, signed_b] = wmma.are_signed;
    for (name, bits) in [
        ("op_sel", [false, false, wmma.is_high]),
        ("neg_lo", [a.effects[0].flips || signed_a, b.effects[0].flips || signed_b, effect.flips]),
        ("neg_hi", [a.effects[1].flips, b.effects[1].flips, effect.clears]),
    ] {
        if bits.contains(&true) {
            text += &format!(" {name}:[{}]", bits.map(u8::from).iter().format(","));
        }
    }
    text += if wmma.clamps { " clamp" } else { "" };
    let arguments = [a.value, b.value, c.value];
    builder.pure_assembly(&text, constraints, wmma.call.ty(), &arguments[..constraints.matches(',').count()])
}

/// Whether D is best put where C was. That costs a copy if C is needed again, and anything else costs one in a loop.
fn is_accumulator(addend: Value, call: Value) -> bool {
    let Some(opcode) = addend.opcode() else { return false };
    let is_near = opcode == Opcode::LLVMPHI || is_product(addend) || addend.block() == call.block();
    is_near && addend.users().all(|user| user == call || user.opcode() == Some(Opcode::LLVMPHI))
}
