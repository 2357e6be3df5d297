//! Short runs of the random differential tester. The `random-tester` binary does long ones.

use anyhow::{bail, ensure};
use libtest_mimic::Trial;
use matforge_tests::isa::Isa::{self, Avx2, Avx512, Neon, SkylakePlans, Sse2, Znver5Plans};
use matforge_tests::random::Sizes::{self, Huge, Large, Small};
use matforge_tests::random::{Campaign, Options};

use crate::checks::test;

const FAST: &str = "-ffast-math";
const ROW_MAJOR: &str = "-fmatrix-memory-layout=row-major";

/// Instruction set, optimisation levels, flags, shapes and the number of functions.
type Run = (Isa, &'static [&'static str], &'static str, Sizes, u64);

const RUNS: &[Run] = &[
    (Avx2, &["0", "1", "2"], "", Small, 40),
    (Avx2, &["3"], FAST, Small, 60),
    (Avx2, &["s"], "-ffp-contract=off", Small, 30),
    (Avx2, &["2"], "-ffp-contract=fast", Small, 30),
    (Avx2, &["0", "2"], ROW_MAJOR, Small, 30),
    (Avx2, &["0", "2"], "", Large, 15),
    (Avx2, &["3"], FAST, Large, 15),
    (Avx2, &["0", "2"], "", Huge, 5),
    (Sse2, &["0", "2"], "", Small, 30),
    (Sse2, &["3"], FAST, Small, 30),
    (Sse2, &["2"], ROW_MAJOR, Large, 10),
    (Neon, &["0", "2"], "", Small, 30),
    (Neon, &["3"], FAST, Small, 30),
    (Neon, &["s"], ROW_MAJOR, Small, 20),
    (Neon, &["2"], "", Large, 10),
    (Avx512, &["2"], "", Small, 30),
    (Avx512, &["3"], FAST, Small, 30),
    (Znver5Plans, &["2"], "", Small, 30),
    (Znver5Plans, &["3"], FAST, Small, 30),
    (Znver5Plans, &["2"], FAST, Large, 10),
    (SkylakePlans, &["2"], "", Small, 20),
    (SkylakePlans, &["2"], "-ffast-math -fmatrix-memory-layout=row-major", Small, 20),
];

/// Each run has its own range of seeds.
const SEEDS_PER_RUN: usize = 1000;

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (&(isa, levels, flags, sizes, count), first) in RUNS.iter().zip((0..).step_by(SEEDS_PER_RUN)) {
        let name = format!("random::{}::{sizes:?} -O{} {flags}", isa.name(), levels.join(" -O"));
        let name = name.trim_end();
        let levels = levels.iter().map(|&level| level.into()).collect();
        let options = Options { isa, levels, flags: flags.into(), sizes };
        let campaign = Campaign { options, seeds: first..first + count, jobs: 1, max_failures: 1 };
        if isa.runs_here() {
            trials.push(check(name, campaign));
        } else {
            trials.push(check(&format!("{name}::compiles"), campaign));
            let skipped = test(format!("{name}::runs"), |_| bail!("the host lacks the instructions"));
            trials.push(skipped.with_ignored_flag(true));
        }
    }
    // LLVM 22 never finishes one of these if it is given vectors of 64 bytes to shuffle without VBMI.
    let options =
        Options { isa: Avx512, levels: vec!["2".into()], flags: String::new(), sizes: Sizes::Mixed };
    trials.push(check(
        "random::byte shuffles",
        Campaign { options, seeds: 700_200..700_240, jobs: 1, max_failures: 1 },
    ));
    trials
}

fn check(name: &str, campaign: Campaign) -> Trial {
    test(name, move |_| {
        let failures = campaign.run(|_| ())?.failures;
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    })
}
