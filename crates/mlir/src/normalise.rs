//! Has `mlir-opt` verify a file and print it in the generic form.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};
use std::{env, thread};

use itertools::Itertools;
use matforge_ir::{Error, Result};

use crate::text::scan;

const TOOL: &str = "mlir-opt-22";
const TOOL_VARIABLE: &str = "MATFORGE_MLIR_OPT";
/// What `mlir-opt` calls the file.
pub const INPUT_NAME: &str = "<stdin>";

/// Operations that MLIR 22 knows under a new name, of the same length.
const RENAMED: [(&str, &str); 2] = [("tensor.pack", "linalg.pack"), ("tensor.unpack", "linalg.unpack")];

const REPORTED_LINES: usize = 40;
/// A quoted source line may hold a whole constant.
const REPORTED_COLUMNS: usize = 400;

pub fn is_bytecode(contents: &[u8]) -> bool {
    contents.starts_with(b"ML\xefR")
}

pub fn generic_form(contents: &[u8], file_name: &str) -> Result<String> {
    let text;
    let input = if is_bytecode(contents) {
        contents
    } else {
        let source = str::from_utf8(contents)
            .map_err(|_| Error::Invalid(format!("{file_name} is neither UTF-8 text nor MLIR bytecode")))?;
        text = prepare(source.strip_prefix('\u{feff}').unwrap_or(source));
        text.as_bytes()
    };
    let tool = env::var_os(TOOL_VARIABLE).unwrap_or_else(|| TOOL.into());
    let failure = |cause: std::io::Error| {
        let cause =
            if cause.kind() == ErrorKind::NotFound { "it was not found".into() } else { cause.to_string() };
        Error::Unsupported(format!(
            "reading {file_name} needs {}, but {cause}. Install it (on Debian: apt-get install mlir-22-tools), \
             or set {TOOL_VARIABLE} to the path of MLIR 22's mlir-opt",
            tool.display()
        ))
    };
    let mut child = Command::new(&tool)
        .args(["--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-op-on-diagnostic=false"])
        .args(["--mlir-print-elementsattrs-with-hex-if-larger=0", "--mlir-disable-threading"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failure)?;
    let mut pipe = child.stdin.take().expect("it is piped");
    let output = thread::scope(|scope| {
        // If the tool stops reading, its status says why.
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output().map_err(failure)
    })?;
    match output.status.code() {
        Some(0) => String::from_utf8(output.stdout).map_err(|cause| Error::Internal(cause.to_string())),
        Some(_) => Err(Error::Invalid(report(&String::from_utf8_lossy(&output.stderr), file_name))),
        None => Err(Error::Invalid(format!("{} crashed on {file_name} ({})", tool.display(), output.status))),
    }
}

/// Blanks each trailing `loc(…)`, so that locations are those of this file, and updates old names. Nothing moves.
fn prepare(source: &str) -> String {
    let (mut prepared, mut rest) = (String::with_capacity(source.len()), source);
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$.%@#!^".contains(letter);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => scan::string_length(rest),
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            _ if is_in_word(first) => rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        let is_trailing = || !prepared.trim_end().ends_with(['=', '[', ',', '(', '<']);
        if token == "loc"
            && is_trailing()
            && let Some((_, after)) = scan::bracketed(rest, '(')
        {
            let blanked = token.bytes().chain(rest[..rest.len() - after.len()].bytes());
            prepared.extend(blanked.map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            rest = after;
        } else {
            prepared += RENAMED.iter().find(|(old, _)| *old == token).map_or(token, |(_, new)| new);
        }
    }
    prepared
}

fn report(diagnostics: &str, file_name: &str) -> String {
    let line = |line: &str| match line.strip_prefix(INPUT_NAME) {
        Some(rest) => format!("{file_name}{:.REPORTED_COLUMNS$}", rest.replacen(" error:", "", 1)),
        None => format!("{line:.REPORTED_COLUMNS$}"),
    };
    let text = diagnostics.lines().take(REPORTED_LINES).map(line).join("\n");
    if text.starts_with(file_name) { text } else { format!("{file_name}: {text}") }
}
