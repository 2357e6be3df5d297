//! docs/language.md tells the truth.

use itertools::Itertools;
use matforge_syntax::limits;

use crate::{error_of, parse};

const PAGE: &str = include_str!("../../../../docs/language.md");

/// The fenced blocks that have this tag.
pub fn blocks(tag: &str) -> Vec<&'static str> {
    let fenced = PAGE.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(tag)?.strip_prefix('\n')).collect()
}

#[test]
fn examples_compile() {
    assert!(blocks("mf").len() >= 7);
    for example in blocks("mf") {
        parse(example).unwrap();
    }
}

#[test]
fn wrong_examples_give_the_errors_shown() {
    let errors = blocks("mf,error").into_iter().map(|example| error_of(example) + "\n").collect_vec();
    assert_eq!(errors, blocks("text"));
}

/// The solves have a page of their own.
#[test]
fn every_function_is_described() {
    let solves = ["solve", "inv", "det", "slogdet", "cholesky", "solve_triangular", "cho_solve", "symmetric"];
    for function in
        matforge_array::library::functions().iter().filter(|own| !solves.contains(&own.short_name()))
    {
        let spellings = [function.signature(), function.short_name().to_owned()];
        assert!(spellings.iter().any(|text| PAGE.contains(&format!("`{text}`"))), "{}", spellings[0]);
    }
}

#[test]
fn limits_are_those_stated() {
    use limits::*;
    let table = PAGE.split_once("## Limits").unwrap().1;
    let stated = table.lines().filter_map(|row| row.split('|').nth(2)?.trim().replace(',', "").parse().ok());
    let actual = [
        SOURCE_BYTES,
        NAME_BYTES,
        NESTING,
        LIST_ITEMS,
        RANK,
        SIZE,
        ELEMENTS,
        NODES,
        STEPS,
        LOOP_DEPTH,
        ERRORS,
    ];
    assert_eq!(stated.collect::<Vec<usize>>(), actual);
}
