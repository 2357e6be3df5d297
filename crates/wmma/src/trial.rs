//! Generates machine code, to see what folding has done to it.

use inkwell::targets::{FileType, TargetMachine};
use matforge_ir::{Error, Result};
use matforge_llvm::{Module, inkwell};
use rustc_hash::FxHashMap;

use crate::hazards::find_hazard;
use crate::listing::{Counts, Listing};
use crate::padding::{Padding, pad};

/// Generates an object, and checks its machine code for hazards. On a hit it pads the inline assembly of that
/// function in `module` and tries again, so any other output must be made from `module` afterwards.
pub fn checked_object(module: &inkwell::module::Module, machine: &TargetMachine) -> Result<Vec<u8>> {
    settle(module, machine, &[Padding::ByDataFlow, Padding::Everywhere]).map(|outcome| outcome.object)
}

pub struct Outcome {
    object: Vec<u8>,
    /// The vector instructions of each function.
    pub counts: FxHashMap<String, Counts>,
    /// The functions that had to be padded.
    pub padded: Vec<String>,
}

fn generate(module: &inkwell::module::Module, machine: &TargetMachine) -> Result<(Vec<u8>, Vec<Listing>)> {
    // Code generation rewrites the IR.
    let object = machine.write_to_memory_buffer(&module.clone(), FileType::Object);
    let object = object.map_err(|message| Error::Internal(message.to_string()))?.as_slice().to_vec();
    let listings = Listing::of_object(&object, &machine.get_cpu().to_string())?;
    Ok((object, listings))
}

fn counts(listings: &[Listing]) -> FxHashMap<String, Counts> {
    listings.iter().map(|listing| (listing.name.clone(), listing.vector_instructions())).collect()
}

/// Pads in each of the ways of `remedies` in turn, until no hazard is left.
pub fn settle(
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
