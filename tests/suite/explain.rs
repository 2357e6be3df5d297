//! `matforge explain`, and through it the transpose rewrites.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use matforge_tests::shell::Shell;
use serde_json::Value;

use crate::checks::{expect_contains, test};

/// A function of `transposes.ll`, its transposes, and the most that may be left.
const TRANSPOSES: &[(&str, u64, u64)] = &[
    ("twice", 2, 0),
    ("of_product", 1, 0),
    ("product_of_transposes", 2, 0),
    ("left_factor", 1, 0),
    ("sum_of_transposes", 2, 1),
    ("around_sum", 3, 0),
    ("around_difference", 3, 0),
    ("around_negation", 2, 0),
    ("around_integer_sum", 3, 0),
    ("around_casts", 2, 0),
    ("around_scaling", 2, 0),
    ("of_splat", 1, 0),
    ("of_constant_splat", 1, 0),
    ("of_shared_sum", 1, 1),
    ("of_shared_product", 1, 1),
];

/// Functions whose transposes no rewrite can remove. The second reshapes between its two.
const UNAVOIDABLE: &[&str] = &["alone", "across_reshape", "sum_of_transposes", "of_shared_sum"];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![test("explain::text", text_has_every_part)];
    for &(function, before, most_after) in TRANSPOSES {
        trials.push(test(format!("explain::rewrites::{function}"), move |shell| {
            let found = count_transposes(shell, function)?;
            // Only transposes of other values than splats count.
            let is_counted_right = found.0 == before || function.ends_with("splat") && found.0 == 0;
            ensure!(is_counted_right, "{} transposes before, not {before}", found.0);
            ensure!(found.1 <= most_after, "{} transposes are left, more than {most_after}", found.1);
            Ok(())
        }));
    }
    for &function in UNAVOIDABLE {
        trials.push(test(format!("explain::counts::{function}"), move |shell| {
            ensure!(count_transposes(shell, function)?.1 > 0, "a transpose that is left is not counted");
            Ok(())
        }));
    }
    trials.push(test("explain::shared_product_is_computed_once", shared_product_is_computed_once));
    trials
}

fn count_transposes(shell: &Shell, name: &str) -> Result<(u64, u64)> {
    let report: Value = serde_json::from_str(&shell.run("matforge explain transposes.ll --json")?.stdout)?;
    let functions = report["functions"].as_array().context("the report lists no functions")?;
    let function = functions.iter().find(|function| function["name"] == name).context("no such function")?;
    let count = |key: &str| function[key].as_u64().with_context(|| format!("no {key} in {function}"));
    Ok((count("transposes_before")?, count("transposes_after")?))
}

fn text_has_every_part(shell: &Shell) -> Result<()> {
    let text = shell.run("llvm-as product.ll; matforge explain product.bc --target x86-64-v3")?.stdout;
    for start in ["before:", "after:", "plan:"] {
        ensure!(
            text.lines().any(|line| line.trim_start().starts_with(start)),
            "no `{start}` line in:\n{text}"
        );
    }
    expect_contains(&text, &["update", "cycles"])
}

fn shared_product_is_computed_once(shell: &Shell) -> Result<()> {
    let multiplications = |function| -> Result<usize> {
        let commands = format!(
            "llvm-extract --func={function} transposes.ll -S -o one.ll; matforge lower one.ll --target x86-64-v3 -o -"
        );
        Ok(shell.run(&commands)?.stdout.matches("= fmul ").count())
    };
    let (alone, shared) = (multiplications("square_product")?, multiplications("of_shared_product")?);
    ensure!(alone > 0 && shared < 2 * alone, "{shared} multiplications, where one product has {alone}");
    Ok(())
}
