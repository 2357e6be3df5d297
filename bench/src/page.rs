//! Writes figures into docs/.

use std::fs;

use anyhow::{Context, Result};

use crate::in_repository;

const PAGE: &str = "docs/benchmarks.md";
const CHART: &str = "docs/speed.svg";

/// Replaces what stands between `<!-- begin NAME -->` and `<!-- end NAME -->` on the benchmark page.
pub fn replace_section(name: &str, text: &str) -> Result<()> {
    let page = fs::read_to_string(in_repository(PAGE)).with_context(|| format!("cannot read {PAGE}"))?;
    let page = spliced(&page, name, text).with_context(|| format!("{PAGE} has no markers for `{name}`"))?;
    write(PAGE, &page)
}

pub fn write_chart(svg: &str) -> Result<()> {
    write(CHART, svg)
}

fn write(path: &str, text: &str) -> Result<()> {
    fs::write(in_repository(path), text).with_context(|| format!("cannot write {path}"))?;
    println!("Updated {path}.\n");
    Ok(())
}

fn spliced(page: &str, name: &str, text: &str) -> Option<String> {
    let (begin, end) = (format!("<!-- begin {name} -->"), format!("<!-- end {name} -->"));
    let (before, rest) = page.split_once(&begin)?;
    let (_, after) = rest.split_once(&end)?;
    Some(format!("{before}{begin}\n{}\n{end}{after}", text.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::spliced;

    #[test]
    fn only_the_named_section_changes() {
        let page = "<!-- begin a -->\n1\n<!-- end a -->\n<!-- begin b -->\n2\n<!-- end b -->\n";
        assert_eq!(spliced(page, "b", "3\n"), Some(page.replace('2', "3")));
        assert_eq!(spliced(page, "c", "3\n"), None);
    }
}
