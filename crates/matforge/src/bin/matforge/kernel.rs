//! The arguments that choose a function and compile it in this process.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use itertools::Itertools;
use matforge::{Compiler, Function};

use crate::files;

#[derive(Args)]
pub struct Selection {
    /// A .mf or .mlir file; - is standard input
    file: PathBuf,
    /// The function, if the file has several
    #[arg(long = "fn", value_name = "NAME")]
    function: Option<String>,
    /// What to compile for: native, an LLVM name such as x86-64-v3 whose code this CPU can run, or a GPU such as sm_90
    #[arg(long, value_name = "TARGET", default_value = "native")]
    target: String,
    /// Keep the source's order of operations, for the same bits on every CPU
    #[arg(long)]
    strict: bool,
}

impl Selection {
    pub fn compiler(&self) -> Compiler {
        Compiler::new().target(&self.target).strict(self.strict)
    }

    /// The function that was named, or else all of them.
    pub fn functions(&self) -> Result<Vec<Function>> {
        let name = files::display_name(&self.file);
        let module = self.compiler().parse_bytes(&files::read(&self.file)?, &name)?;
        Ok(match (&self.function, module.functions()) {
            (Some(name), _) => vec![module.function(name)?.clone()],
            (None, []) => vec![module.only_function()?.clone()],
            (None, all) => all.to_vec(),
        })
    }

    pub fn function(&self) -> Result<Function> {
        match self.functions()?.into_iter().exactly_one() {
            Ok(function) => Ok(function),
            Err(several) => bail!(
                "{} has several functions; choose one with --fn: {}",
                files::display_name(&self.file),
                several.map(|function| function.signature().name).join(", ")
            ),
        }
    }
}

/// `NAME=VALUE`, from the command line.
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl std::str::FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
        Ok(Self { name: name.to_owned(), value: value.to_owned() })
    }
}

/// Refuses a name that is given twice, or is not among the `known` names of this `kind`.
pub fn check_names(assignments: &[Assignment], kind: &str, known: &[&str]) -> Result<()> {
    let mut names = assignments.iter().map(|assignment| assignment.name.as_str());
    if let Some(name) = names.clone().duplicates().next() {
        bail!("`{name}` is given twice");
    }
    match (names.find(|name| !known.contains(name)), known) {
        (None, _) => Ok(()),
        (Some(name), []) => bail!("there is no {kind} `{name}`, nor any other"),
        (Some(name), _) => bail!("there is no {kind} `{name}`; choose from {}", known.join(", ")),
    }
}

/// The value that was given for `name`.
pub fn value_of<'a>(assignments: &'a [Assignment], name: &str) -> Option<&'a str> {
    assignments.iter().find(|assignment| assignment.name == name).map(|assignment| assignment.value.as_str())
}
