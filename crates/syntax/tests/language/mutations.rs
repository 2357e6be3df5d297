//! Damaged programs give a valid graph or an error, never a panic.

use fastrand::Rng;
use itertools::Itertools;

use crate::{parse, reference, values};

const INTRUDERS: &str = "0 1 -1 2 -2 7 0.5 1e999 2147483647 2147483648 9223372036854775807 -9223372036854775808 \
    99999999999999999999999999999999999999 N M None True ... : :: , ( ) [ ] [] () { } = -> @ * / - ~ & < == . .T \
    .mT .shape [0] [::-1] [1:1] [None] [...] .sum() .max(0) .astype(bool) .reshape(-1) eye(0) eye(N) zeros(0) \
    [[1,2],[3,4]] bool u8 i64 f16 bf16 strided column_major fn \" ' \"ii\" \"...i,...i\" # \\ \n \r \t ; é 世 \0 \u{feff}";

/// Words, numbers, and every other character by itself.
fn pieces(source: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let characters = source.char_indices().tuple_windows();
    let cuts = characters.filter(|&((_, a), (_, b))| !(is_word(a) && is_word(b))).map(|(_, (at, _))| at);
    [0].into_iter()
        .chain(cuts)
        .chain([source.len()])
        .tuple_windows()
        .map(|(from, to)| &source[from..to])
        .collect()
}

fn mutate(rng: &mut Rng, source: &str, intruders: &[&str]) -> String {
    let mut pieces = pieces(source);
    for _ in 0..rng.usize(1..=2) {
        let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        let intruder = intruders[rng.usize(..intruders.len())];
        let is_number = |piece: &str| piece.starts_with(|c: char| c.is_ascii_digit());
        match rng.u8(..8) {
            0 => pieces[at] = "",
            1 => pieces.swap(at, other),
            2 => pieces[at] = pieces[other],
            3 => pieces[at] = intruder,
            4 => pieces.insert(at, intruder),
            5 if rng.bool() => pieces.truncate(at + 1),
            // Another number leaves the syntax whole, and so reaches the checks behind it.
            _ => {
                if let Some(number) = pieces[at..].iter_mut().find(|piece| is_number(piece)) {
                    *number = intruders[rng.usize(..16)];
                }
            }
        }
    }
    pieces.concat()
}

/// `MATFORGE_MUTATIONS` sets the number of programs.
#[test]
fn mutated_programs_give_a_result_or_an_error() {
    let count: u64 = std::env::var("MATFORGE_MUTATIONS").map_or(20_000, |count| count.parse().unwrap());
    let intruders = INTRUDERS.split(' ').collect_vec();
    let examples = reference::blocks("mf").into_iter().map(String::from).collect_vec();
    let families = [examples, values::programs().collect()];
    let mut accepted = 0;
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let family = &families[rng.usize(..2)];
        let original = &family[rng.usize(..family.len())];
        let source = mutate(&mut rng, original, &intruders);
        match std::panic::catch_unwind(|| parse(&source)) {
            Ok(Ok(_)) => accepted += 1,
            Ok(Err(errors)) => assert!(errors.to_string().contains("k.mf"), "{errors}\nin:\n{source}"),
            Err(_) => panic!("seed {seed} panicked on:\n{source}"),
        }
    }
    assert!((count / 20..count / 2).contains(&accepted), "{accepted} of {count} were accepted");
}
