//! Puts into a WMMA's assembly what LLVM would have put around the intrinsic.

use itertools::Itertools;
use matforge_llvm::{Function, Opcode, Value};
use rustc_hash::FxHashSet;

use crate::call::{assembly_of, is_product};
use crate::hazards::has_transcendental_hazard;

const PAUSE: &str = "v_nop";
const DRAIN: &str = "s_waitcnt_depctr 0xfff";
const GLOBAL_AND_LDS: [u32; 3] = [1, 3, 4];

/// Which WMMAs are padded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    /// Those that a value could reach too soon, however the function is optimised or inlined later.
    ByDataFlow,
    Everywhere,
}

pub fn pad(function: Function, padding: Padding, cpu: &str) {
    let products = function.instructions().filter(|&instruction| is_product(instruction)).collect_vec();
    let is_everywhere = padding == Padding::Everywhere;
    let (mut before, mut after) = (FxHashSet::default(), FxHashSet::default());
    for &product in &products {
        let factors = matrices(product).into_iter().take(2);
        // A narrowing conversion is a vector instruction, which is all the distance that is needed.
        let origins = origins(factors, function, |value| value.opcode() == Some(Opcode::LLVMFPTrunc));
        if assembly_of(product).is_none() {
            after.extend(origins.into_iter().filter(|&origin| is_product(origin)));
        } else if origins.into_iter().any(|origin| is_product(origin) || is_hidden(origin)) {
            before.insert(product);
        }
        // Only a 16-bit D is of use to another function as A or B.
        if product.ty().element().is_some_and(|element| element.bytes() == 2) && escapes(product) {
            after.insert(product);
        }
    }
    let texts = products.into_iter().filter_map(|product| {
        let [text, constraints] = assembly_of(product)?;
        let is_computed =
            || origins(matrices(product), function, |_| false).into_iter().any(|origin| !is_product(origin));
        let lines = [
            (DRAIN, has_transcendental_hazard(cpu) && (is_everywhere || is_computed())),
            (PAUSE, is_everywhere || before.contains(&product)),
            // Padding from an earlier round is worked out anew.
            (
                text.trim_start_matches(DRAIN)
                    .trim()
                    .trim_start_matches(PAUSE)
                    .trim_end_matches(PAUSE)
                    .trim(),
                true,
            ),
            (PAUSE, is_everywhere || after.contains(&product)),
        ];
        Some((product, lines.into_iter().filter(|line| line.1).map(|line| line.0).join("\n\t"), constraints))
    });
    for (product, text, constraints) in texts.collect_vec() {
        product.set_assembly(&text, &constraints);
    }
}

/// A, B and whatever follows them, without the flags.
fn matrices(product: Value) -> Vec<Value> {
    product.operands().filter(|operand| operand.ty().element() != Some(matforge_ir::Element::Bool)).collect()
}

/// Whether any instruction at all could turn out to have computed a value.
fn is_hidden(origin: Value) -> bool {
    match origin.opcode() {
        Some(Opcode::LLVMCall) => origin.intrinsic().is_none(),
        opcode => matches!(opcode, None | Some(Opcode::LLVMLoad)),
    }
}

/// The products, possible transcendental instructions and hidden values that `values` are computed from, with
/// no memory and nothing that `stops` in between.
fn origins(
    values: impl IntoIterator<Item = Value>,
    function: Function,
    stops: impl Fn(Value) -> bool,
) -> Vec<Value> {
    use Opcode::*;
    let (mut waiting, mut seen, mut found) =
        (values.into_iter().collect_vec(), FxHashSet::default(), Vec::new());
    while let Some(value) = waiting.pop() {
        if value.is_constant() || !seen.insert(value) || stops(value) {
            continue;
        }
        match value.opcode() {
            None if function.is_amd_kernel() => {}
            // Private memory becomes registers.
            Some(LLVMLoad) if is_in_memory(value.operand(0)) => {}
            None | Some(LLVMLoad) => found.push(value),
            Some(LLVMCall) if is_product(value) => found.push(value),
            Some(opcode) => {
                let is_index = || value.intrinsic().is_some_and(|name| name.starts_with("amdgcn.work"));
                if matches!(opcode, LLVMCall | LLVMFDiv | LLVMFRem) && !is_index() {
                    found.push(value);
                }
                waiting.extend(value.operands());
            }
        }
    }
    found
}

/// Whether a pointer plainly leads to global memory or LDS.
fn is_in_memory(mut pointer: Value) -> bool {
    while let Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast) = pointer.operator()
        && pointer.ty().address_space() == 0
    {
        pointer = pointer.operand(0);
    }
    GLOBAL_AND_LDS.contains(&pointer.ty().address_space())
}

/// Whether a value can go where [`origins`] does not follow it back from.
fn escapes(value: Value) -> bool {
    let (mut waiting, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = waiting.pop() {
        for user in value.users().filter(|&user| !is_product(user) && seen.insert(user)) {
            match user.opcode() {
                Some(Opcode::LLVMStore) if is_in_memory(user.operand(1)) => {}
                Some(Opcode::LLVMStore | Opcode::LLVMRet) => return true,
                Some(Opcode::LLVMCall) if user.intrinsic().is_none() => return true,
                _ => waiting.push(user),
            }
        }
    }
    false
}
