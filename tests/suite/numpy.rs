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

pub fn trials() -> Vec<Trial> {
    let trial = |(check, seed, count): &(&str, u32, u32)| {
        let commands =
            format!(r#"python3 -B "$TESTS"/numpy/compare.py {check} --seed {seed} --count {count}"#);
        succeeds(format!("numpy::{}", check.replace(" --", "_")), commands)
    };
    RUNS.iter().map(trial).collect()
}
