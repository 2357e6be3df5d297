//! Short runs of the comparison of random .mf programs with NumPy. See `tests/README.md` for long ones.

use libtest_mimic::Trial;

use crate::checks::succeeds;

/// The check in `numpy/compare.py`, its first seed and the number of programs.
const RUNS: &[(&str, u32, u32)] = &[
    ("run", 0, 100),
    ("objects", 1000, 32),
    ("bits", 2000, 12),
    ("run --large", 275, 28),
    ("objects --large", 100, 16),
    ("bits --large", 10, 5),
];

/// A script in `numpy/`, its check, its first seed and the number of cases.
const ALGEBRA: &[(&str, &str, u32, u32)] = &[
    ("solves", "accuracy", 0, 15),
    ("solves", "bits", 5, 1),
    ("solves", "bits", 11, 1),
    ("solves", "failures", 3, 5),
    ("solves", "determinants", 2, 3),
    ("structure", "products", 0, 12),
    ("narrow", "products", 0, 14),
];

/// A folder of `examples/`, its kernels and its program, which checks its own results.
const EXAMPLES: &[[&str; 3]] = &[["navigation", "ekf", "navigate"], ["lqr", "riccati", "balance"]];

pub fn trials() -> Vec<Trial> {
    let trial = |(check, seed, count): &(&str, u32, u32)| {
        let commands =
            format!(r#"python3 -B "$TESTS"/numpy/compare.py {check} --seed {seed} --count {count}"#);
        succeeds(format!("numpy::{}", check.replace(" --", "_")), commands)
    };
    let algebra = |(script, check, seed, count): &(&str, &str, u32, u32)| {
        let commands =
            format!(r#"python3 -B "$TESTS"/numpy/{script}.py {check} --seed {seed} --count {count}"#);
        succeeds(format!("numpy::{script}_{check}_{seed}"), commands)
    };
    let example = |[folder, kernels, program]: &[&str; 3]| {
        let commands = format!(
            r#"cp "$TESTS"/../examples/{folder}/* .
               matforge compile {kernels}.mf -o {kernels}.o --header {kernels}.h
               cc -Wall -Werror {program}.c {kernels}.o -lm -o {program}; ./{program}"#
        );
        succeeds(format!("examples::{folder}"), commands)
    };
    RUNS.iter().map(trial).chain(ALGEBRA.iter().map(algebra)).chain(EXAMPLES.iter().map(example)).collect()
}
