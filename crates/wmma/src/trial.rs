//! Generates machine code, to see what folding has done to it.

use inkwell::targets::{FileType, TargetMachine};
use itertools::Itertools;
use matforge_ir::{Error, Result};
use matforge_llvm::{Function, Module, inkwell};
use rustc_hash::FxHashMap;

use crate::call::{Wmma, is_product};
use crate::fold::fold_function;
use crate::hazards::find_hazard;
use crate::listing::Listing;
use crate::padding::{Padding, pad};

/// Generates an object, and checks its machine code for hazards. On a hit it pads the inline assembly of that
/// function in `module` and tries again, so any other output must be made from `module` afterwards.
pub fn checked_object(module: &inkwell::module::Module, machine: &TargetMachine) -> Result<Vec<u8>> {
    settle(module, machine, &[Padding::ByDataFlow, Padding::Everywhere]).map(|outcome| outcome.object)
}

struct Outcome {
    object: Vec<u8>,
    /// The vector instructions of each function.
    counts: FxHashMap<String, usize>,
    /// The functions that had to be padded.
    padded: Vec<String>,
}

fn generate(module: &inkwell::module::Module, machine: &TargetMachine) -> Result<(Vec<u8>, Vec<Listing>)> {
    // Code generation rewrites the IR.
    let object = machine.write_to_memory_buffer(&module.clone(), FileType::Object);
    let object = object.map_err(|message| Error::Internal(message.to_string()))?.as_slice().to_vec();
    let listings = Listing::of_object(&object, &machine.get_cpu().to_string())?;
    Ok((object, listings))
}

fn counts(listings: &[Listing]) -> FxHashMap<String, usize> {
    listings.iter().map(|listing| (listing.name.clone(), listing.vector_instructions())).collect()
}

fn settle(
    module: &inkwell::module::Module,
    machine: &TargetMachine,
    remedies: &[Padding],
) -> Result<Outcome> {
    let (cpu, mut remedies, mut padded) = (machine.get_cpu().to_string(), remedies.iter(), Vec::new());
    loop {
        let (object, listings) = generate(module, machine)?;
        let hits = listings.iter().filter_map(|listing| Some((&listing.name, find_hazard(listing, &cpu)?)));
        let (names, hazards): (Vec<_>, Vec<_>) = hits.unzip();
        let Some(hazard) = hazards.first() else {
            return Ok(Outcome { object, counts: counts(&listings), padded });
        };
        let padding =
            remedies.next().ok_or_else(|| Error::Internal(format!("a hazard is left: {hazard}")))?;
        for function in Module::from(module).functions() {
            if names.contains(&&function.0.name()) {
                pad(function, *padding, &cpu);
                padded.push(function.0.name());
            }
        }
    }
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

/// Folds modifiers into the WMMA intrinsics of a module whose final code is generated elsewhere, and returns whether
/// that changed it. No result bit changes.
///
/// A copy is compiled with and without folding, and only functions that lose vector instructions are changed.
pub fn fold_handwritten(module: Module) -> bool {
    if !module.triple().starts_with("amdgcn") {
        return false;
    }
    let users = module.functions().into_iter().filter(|function| function.instructions().any(is_product));
    let Ok(Some(cpu)) = users.filter(|&function| is_eligible(function)).map(gpu_of).all_equal_value() else {
        return false;
    };
    let Some(winners) = try_on_copy(module, &cpu) else { return false };
    for function in module.functions() {
        if let Some(&padding) = winners.get(&function.0.name()) {
            fold_function(function);
            pad(function, padding, &cpu);
        }
    }
    !winners.is_empty()
}

/// Assembly that the user wrote is not ours to pad.
fn is_eligible(function: Function) -> bool {
    !function.has_attribute("optnone")
        && function.instructions().any(|instruction| Wmma::of(instruction).is_some())
        && function.instructions().all(|instruction| crate::call::assembly_of(instruction).is_none())
}

/// The functions that gain, each with the padding that it needs.
fn try_on_copy(module: Module, cpu: &str) -> Option<FxHashMap<String, Padding>> {
    let context = matforge_llvm::silent_context();
    let stock = module.copy_into(&context)?;
    let folded = stock.clone();
    let changed = Module::from(&folded).functions().into_iter();
    let changed = changed.filter(|&function| is_eligible(function) && fold_function(function)).collect_vec();
    if changed.is_empty() {
        return None;
    }
    changed.iter().for_each(|&function| pad(function, Padding::ByDataFlow, cpu));
    let names = changed.iter().map(|function| function.0.name()).collect_vec();
    let machine = matforge_llvm::machine(&module.triple(), cpu, "")?;
    for copy in [&stock, &folded] {
        copy.set_data_layout(&machine.get_target_data().get_data_layout());
    }
    let before = counts(&generate(&stock, &machine).ok()?.1);
    let after = settle(&folded, &machine, &[Padding::Everywhere]).ok()?;
    let gains = |name: &String| {
        after.counts.get(name).zip(before.get(name)).is_some_and(|(after, before)| after < before)
    };
    let padding =
        |name: &String| if after.padded.contains(name) { Padding::Everywhere } else { Padding::ByDataFlow };
    Some(names.iter().filter(|name| gains(name)).map(|name| (name.clone(), padding(name))).collect())
}
