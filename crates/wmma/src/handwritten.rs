//! Folds modifiers in other people's kernels, whose final code is generated elsewhere.

use itertools::Itertools;
use matforge_llvm::{Function, Module};
use rustc_hash::FxHashMap;

use crate::call::{Wmma, assembly_of, is_product};
use crate::fold::{fold_function, peel_first_steps};
use crate::listing::Counts;
use crate::padding::{Padding, pad};
use crate::trial::settle;

/// How far a function is changed.
#[derive(Clone, Copy)]
enum Treatment {
    None,
    Fold,
    PeelAndFold,
}

/// What a treatment made of a function.
#[derive(Clone, Copy)]
struct Trial {
    treatment: Treatment,
    padding: Padding,
    counts: Counts,
}

/// Folds modifiers into the WMMA intrinsics of a module, and returns whether that changed it. No result bit changes.
///
/// Copies are compiled with and without folding, and a function is changed only if it loses vector instructions,
/// and its loops gain none.
pub fn fold_handwritten(module: Module) -> bool {
    if !module.triple().starts_with("amdgcn") {
        return false;
    }
    let users = module.functions().into_iter().filter(|function| function.instructions().any(is_product));
    let Ok(Some(cpu)) = users.filter(|&function| is_eligible(function)).map(gpu_of).all_equal_value() else {
        return false;
    };
    let treated =
        [Treatment::Fold, Treatment::PeelAndFold].map(|treatment| try_on_copy(module, treatment, &cpu));
    if treated.iter().all(Option::is_none) {
        return false;
    }
    let Some(stock) = try_on_copy(module, Treatment::None, &cpu) else { return false };
    let mut is_changed = false;
    for function in module.functions() {
        let name = function.0.name();
        let Some(untreated) = stock.get(&name) else { continue };
        let trials = treated.iter().flatten().filter_map(|trials| trials.get(&name));
        let gains = |trial: &&Trial| {
            trial.counts.all < untreated.counts.all && trial.counts.in_loops <= untreated.counts.in_loops
        };
        if let Some(best) = trials.filter(gains).min_by_key(|trial| (trial.counts.in_loops, trial.counts.all))
        {
            is_changed |= treat(function, best.treatment, best.padding, &cpu);
        }
    }
    is_changed
}

/// Assembly that the user wrote is not ours to pad.
fn is_eligible(function: Function) -> bool {
    !function.has_attribute("optnone")
        && function.instructions().any(|instruction| Wmma::of(instruction).is_some())
        && function.instructions().all(|instruction| assembly_of(instruction).is_none())
}

/// The GPU that a function's WMMAs are for. Where it names none, it is the one with the most hazards.
fn gpu_of(function: Function) -> Option<String> {
    let is_rdna3 =
        function.instructions().filter_map(Wmma::of).map(|wmma| wmma.is_rdna3).all_equal_value().ok()?;
    let (family, default) = if is_rdna3 { ("gfx11", "gfx1100") } else { ("gfx120", "gfx1200") };
    let is_wave64 =
        function.attribute("target-features").is_some_and(|list| list.contains("+wavefrontsize64"));
    let cpu = function.attribute("target-cpu").filter(|cpu| !cpu.is_empty()).unwrap_or(default.to_owned());
    (!is_wave64 && (cpu.starts_with(family) || !is_rdna3 && cpu == "gfx12-generic")).then_some(cpu)
}

/// Returns whether the treatment applies.
fn treat(function: Function, treatment: Treatment, padding: Padding, cpu: &str) -> bool {
    let applies = match treatment {
        Treatment::None => return true,
        Treatment::Fold => fold_function(function),
        Treatment::PeelAndFold => peel_first_steps(function).then(|| fold_function(function)).is_some(),
    };
    pad(function, padding, cpu);
    applies
}

/// The outcome for each function that the treatment applies to, if there is one and the copy compiles.
fn try_on_copy(module: Module, treatment: Treatment, cpu: &str) -> Option<FxHashMap<String, Trial>> {
    let context = matforge_llvm::silent_context();
    let copy = module.copy_into(&context)?;
    let functions = Module::from(&copy).functions().into_iter();
    let treated = functions
        .filter(|&function| is_eligible(function) && treat(function, treatment, Padding::ByDataFlow, cpu));
    let names =
        Some(treated.map(|function| function.0.name()).collect_vec()).filter(|names| !names.is_empty())?;
    let machine = matforge_llvm::machine(&module.triple(), cpu, "")?;
    copy.set_data_layout(&machine.get_target_data().get_data_layout());
    let outcome = settle(&copy, &machine, &[Padding::Everywhere]).ok()?;
    let trial = |name: String| {
        let padding = if outcome.padded.contains(&name) { Padding::Everywhere } else { Padding::ByDataFlow };
        let counts = *outcome.counts.get(&name)?;
        Some((name, Trial { treatment, padding, counts }))
    };
    Some(names.into_iter().filter_map(trial).collect())
}
