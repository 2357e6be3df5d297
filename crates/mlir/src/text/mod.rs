//! Reads what `mlir-opt` prints in the generic form: one operation to a line, with regions between lines.
//!
//! Attributes and types stay text until an operation asks for them, so those that we do not know do no harm.

mod affine;
mod attributes;
mod elements;
pub mod scan;
mod types;

use std::cell::RefCell;
use std::iter::Peekable;
use std::str::Lines;
use std::sync::Arc;

use matforge_ir::Error;
use rustc_hash::FxHashMap;

pub use affine::Map;
pub use types::{Form, Shaped};

use crate::normalise::INPUT_NAME;
use crate::stop::{Result, Stop, unreadable};

/// The depth of regions in regions.
const NESTING: usize = 100;

/// What operations refer to by name.
pub struct Tables<'t> {
    file_name: &'t str,
    aliases: FxHashMap<&'t str, &'t str>,
    resources: FxHashMap<&'t str, &'t str>,
    /// The constants that have been decoded, by the address of their text.
    decoded: RefCell<FxHashMap<usize, Arc<[u64]>>>,
}

/// The name of a group of values, and the number of one of them.
pub type ValueName<'t> = (&'t str, usize);

pub struct Operation<'t> {
    pub name: &'t str,
    /// The name of its results.
    pub defines: &'t str,
    pub operands: Vec<ValueName<'t>>,
    /// The first block of each region. Another is reached only by a branch, which is refused.
    pub regions: Vec<Block<'t>>,
    attributes: Vec<(&'t str, &'t str)>,
    result_types: Vec<&'t str>,
    location: &'t str,
    tables: &'t Tables<'t>,
}

#[derive(Default)]
pub struct Block<'t> {
    pub arguments: Vec<&'t str>,
    pub operations: Vec<Operation<'t>>,
}

impl<'t> Tables<'t> {
    pub fn of(text: &'t str, file_name: &'t str) -> Self {
        let aliases =
            text.lines().filter(|line| line.starts_with('#')).filter_map(|line| line.split_once(" = "));
        let resources = text.lines().skip_while(|line| *line != "{-#").filter_map(|line| {
            let (name, value) = scan::until(line.trim(), b':');
            Some((name, value.strip_prefix(": ")?.trim_end_matches(',')))
        });
        Self {
            file_name,
            aliases: aliases.collect(),
            resources: resources.collect(),
            decoded: RefCell::default(),
        }
    }

    fn resolve(&self, text: &'t str) -> &'t str {
        self.aliases.get(text).copied().unwrap_or(text)
    }

    /// The first file, line and column in a location. Bytecode may record nested ones, or none.
    fn position(&self, mut location: &'t str) -> Option<String> {
        for _ in 0..NESTING {
            location = &location[location.find(['"', '#'])?..];
            if location.starts_with('#') {
                location = self.aliases.get(location.split([' ', ',', ')', ']', '>']).next()?)?;
                continue;
            }
            let file;
            (file, location) = location.split_at(scan::string_length(location));
            if location.starts_with(':') {
                let (file, numbers) = (scan::unquoted(file), location.split([' ', ',', ')', ']']).next()?);
                return Some(match file == INPUT_NAME {
                    true => format!("{}{numbers}", self.file_name),
                    false => format!("{} (from {}{numbers})", self.file_name, file.escape_debug()),
                });
            }
        }
        None
    }
}

impl Operation<'_> {
    /// Makes a failure name this operation and its place.
    pub fn blame(&self, stop: Stop) -> Stop {
        stop.at(|| {
            let position = self.tables.position(self.location);
            format!("{}: `{}`", position.as_deref().unwrap_or(self.tables.file_name), self.name)
        })
    }
}

/// The operations at the top of a file.
pub fn operations<'t>(
    text: &'t str,
    tables: &'t Tables<'t>,
) -> std::result::Result<Vec<Operation<'t>>, Error> {
    let mut reader = Reader { lines: text.lines().peekable(), tables };
    while reader.lines.next_if(|line| !line.starts_with('"')).is_some() {}
    let module = reader.operation(0).map_err(|stop| stop.at(|| tables.file_name.to_owned()).into_error())?;
    Ok(vec![module])
}

struct Reader<'t> {
    lines: Peekable<Lines<'t>>,
    tables: &'t Tables<'t>,
}

impl<'t> Reader<'t> {
    fn line(&mut self) -> Result<&'t str> {
        self.lines.next().map(str::trim).ok_or_else(|| unreadable("the end of the file"))
    }

    fn next_starts_with(&mut self, starts: &[char]) -> bool {
        self.lines.peek().is_some_and(|line| line.trim_start().starts_with(starts))
    }

    fn operation(&mut self, depth: usize) -> Result<Operation<'t>> {
        if depth > NESTING {
            return Err(crate::stop::unsupported(format!("regions are nested more than {NESTING} deep")));
        }
        let mut line = self.line()?;
        let (mut operation, mut rest) = self.head(line).ok_or_else(|| unreadable(line))?;
        if rest.trim() == "({" {
            while !line.starts_with("})") {
                operation.regions.push(self.block(depth)?);
                while self.next_starts_with(&['^']) {
                    self.block(depth)?;
                }
                line = self.line()?;
            }
            rest = &line[2..];
        }
        read_tail(&mut operation, rest).ok_or_else(|| unreadable(line))?;
        Ok(operation)
    }

    /// Reads `%0 = "name"(operands)[successors] <{properties}>`.
    fn head(&self, line: &'t str) -> Option<(Operation<'t>, &'t str)> {
        let (defined, rest) = line.split_once('"')?;
        let (name, rest) = rest.split_once('"')?;
        let (operands, rest) = scan::bracketed(rest, '(')?;
        let rest = scan::bracketed(rest, '[').map_or(rest, |(_, rest)| rest);
        let (properties, rest) = scan::bracketed(rest, '<').unwrap_or(("{}", rest));
        let operand = |text: &'t str| match text.split_once('#') {
            Some((name, number)) => Some((name, number.parse().ok()?)),
            None => Some((text, 0)),
        };
        let operation = Operation {
            name,
            defines: defined.split([':', ' ']).next()?,
            operands: scan::items(operands).map(operand).collect::<Option<_>>()?,
            regions: vec![],
            attributes: entries(scan::bracketed(properties, '{')?.0).collect(),
            result_types: vec![],
            location: "",
            tables: self.tables,
        };
        Some((operation, rest))
    }

    fn block(&mut self, depth: usize) -> Result<Block<'t>> {
        let mut block = Block::default();
        if self.next_starts_with(&['^']) {
            let label = self.line()?;
            let arguments = label.find('(').and_then(|at| scan::bracketed(&label[at..], '('));
            let arguments = scan::items(arguments.map_or("", |(inside, _)| inside));
            block.arguments = arguments.map(|argument| scan::until(argument, b':').0).collect();
        }
        while !self.next_starts_with(&['^', '}']) {
            block.operations.push(self.operation(depth + 1)?);
        }
        Ok(block)
    }
}

/// Reads `{attributes} : (types) -> types loc(…)`.
fn read_tail<'t>(operation: &mut Operation<'t>, tail: &'t str) -> Option<()> {
    let (attributes, rest) = scan::bracketed(tail, '{').unwrap_or(("", tail));
    operation.attributes.extend(entries(attributes));
    let (_, results, rest) = function_type(rest.trim_start().strip_prefix(':')?)?;
    (operation.result_types, operation.location) = (results, rest);
    Some(())
}

/// The types of the arguments and of the results, and the text that follows.
fn function_type(text: &str) -> Option<(Vec<&str>, Vec<&str>, &str)> {
    let (arguments, rest) = scan::bracketed(text, '(')?;
    let rest = rest.strip_prefix(" -> ")?;
    let (results, rest) = scan::bracketed(rest, '(').unwrap_or_else(|| scan::until(rest, b' '));
    Some((scan::items(arguments).collect(), scan::items(results).collect(), rest))
}

fn entries(dictionary: &str) -> impl Iterator<Item = (&str, &str)> {
    scan::items(dictionary).map(|entry| {
        let (key, value) = scan::until(entry, b'=');
        (key.trim_end(), value.get(1..).unwrap_or("").trim_start())
    })
}
