//! Reads suites from TOML files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;

use super::parse::parse;
use super::{Element, Kernel, Shape};
use crate::in_repository;

pub struct Suite {
    pub name: String,
    pub kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(rename = "type")]
    element: Element,
    inputs: IndexMap<String, Vec<usize>>,
    body: String,
}

impl Suite {
    /// Loads suites by name or path. With none, loads all of bench/suites.
    pub fn load(names: &[String]) -> Result<Vec<Self>> {
        let folder = in_repository("bench/suites");
        let is_toml = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "toml");
        let paths: Vec<PathBuf> = if names.is_empty() {
            let files: Vec<_> = fs::read_dir(&folder)?.map_ok(|entry| entry.path()).try_collect()?;
            files.into_iter().filter(is_toml).sorted().collect()
        } else {
            let in_folder = |name| folder.join(format!("{name}.toml"));
            names.iter().map(|name| Some(name.into()).filter(is_toml).unwrap_or(in_folder(name))).collect()
        };
        paths.iter().map(|path| read(path).with_context(|| format!("in {}", path.display()))).collect()
    }
}

fn read(path: &Path) -> Result<Suite> {
    let entries: IndexMap<String, Entry> = toml::from_str(&fs::read_to_string(path)?)?;
    let kernels = entries
        .iter()
        .map(|(name, entry)| kernel(name, entry).with_context(|| format!("in the kernel `{name}`")))
        .try_collect()?;
    Ok(Suite { name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), kernels })
}

fn kernel(name: &str, entry: &Entry) -> Result<Kernel> {
    let mut inputs = Vec::new();
    for (input, extents) in &entry.inputs {
        let shape = match extents[..] {
            [] => Shape::Scalar,
            [rows, columns] if rows > 0 && columns > 0 => Shape::Matrix(rows, columns),
            _ => bail!("the shape of `{input}` must be [] or [rows, columns], each at least 1"),
        };
        inputs.push((input.as_str(), shape));
    }
    parse(name, entry.element, &inputs, &entry.body)
}

#[cfg(test)]
mod tests {
    use super::Suite;

    #[test]
    fn every_suite_loads() {
        let suites = Suite::load(&[]).unwrap();
        assert!(suites.iter().any(|suite| suite.name == crate::MAIN_SUITE));
    }
}
