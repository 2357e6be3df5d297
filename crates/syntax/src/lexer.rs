//! Splits text into tokens. As in Python, a line break inside brackets is not one.

use crate::diagnostic::{Diagnostic, Result};
use crate::limits;
use crate::tree::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Text,
    Symbol,
    LineBreak,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

/// Each comes before any that it starts with.
const LONG_SYMBOLS: &[&str] = &[
    "...", "**=", "//=", "<<=", ">>=", "->", "==", "!=", "<=", ">=", "**", "//", "<<", ">>", "+=", "-=",
    "*=", "/=", "%=", "@=", "&=", "|=", "^=",
];
const SHORT_SYMBOLS: &str = "()[]{},:;=.+-*/@%<>&|^~";

/// The tokens of a file. The last is [`Kind::End`], and round and square brackets are balanced.
pub fn tokens(source: &str) -> Result<Vec<Token>> {
    if source.len() > limits::SOURCE_BYTES {
        let message = format!("a file may have at most {} bytes", limits::SOURCE_BYTES);
        return Err(Diagnostic::new(Span { start: 0, end: 0 }, message));
    }
    let mut tokens: Vec<Token> = vec![];
    let mut open = vec![];
    let mut start = 0;
    while start < source.len() {
        let (kind, length) = next(&source[start..])
            .map_err(|(length, message)| Diagnostic::new(Span { start, end: start + length }, message))?;
        let span = Span { start, end: start + length };
        start = span.end;
        match kind {
            Some(Kind::LineBreak) if !open.is_empty() => {}
            Some(kind) => {
                balance(source, span, &mut open)?;
                tokens.push(Token { kind, span });
            }
            None => {}
        }
    }
    if let Some(&span) = open.last() {
        return Err(Diagnostic::new(span, "this bracket is never closed"));
    }
    let end = tokens.iter().rfind(|token| token.kind != Kind::LineBreak).map_or(0, |token| token.span.end);
    tokens.push(Token { kind: Kind::End, span: Span { start: end, end } });
    Ok(tokens)
}

fn balance(source: &str, span: Span, open: &mut Vec<Span>) -> Result<()> {
    match &source[span.range()] {
        "(" | "[" => open.push(span),
        closer @ (")" | "]" | "{" | "}") => match open.pop() {
            Some(opener) if !matches!((&source[opener.range()], closer), ("(", ")") | ("[", "]")) => {
                return Err(Diagnostic::new(opener, "this bracket is never closed")
                    .label(span, format!("it is still open at this `{closer}`")));
            }
            None if matches!(closer, ")" | "]") => {
                return Err(Diagnostic::new(span, "this bracket closes nothing"));
            }
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

/// The kind and the length of what `rest` starts with. Spaces and comments have no kind.
fn next(rest: &str) -> std::result::Result<(Option<Kind>, usize), (usize, String)> {
    let until = |stops: fn(char) -> bool| rest.find(stops).unwrap_or(rest.len());
    let (kind, length) = match rest.as_bytes() {
        [b' ' | b'\t' | b'\x0c', ..] => return Ok((None, 1)),
        [b'\\', b'\r', b'\n', ..] => return Ok((None, 3)),
        [b'\\', b'\n', ..] => return Ok((None, 2)),
        [b'#', ..] => return Ok((None, until(|c| c == '\n' || c == '\r'))),
        [b'\n' | b'\r', ..] => (Kind::LineBreak, 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(rest.as_bytes())),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => match until(|c| !c.is_ascii_alphanumeric() && c != '_') {
            length @ ..=limits::NAME_BYTES => (Kind::Name, length),
            length => {
                return Err((length, format!("a name may have at most {} characters", limits::NAME_BYTES)));
            }
        },
        &[quote @ (b'"' | b'\''), ..] => match rest[1..].find([char::from(quote), '\n']) {
            Some(inside) if rest.as_bytes()[inside + 1] == quote => (Kind::Text, inside + 2),
            _ => return Err((1, "this string is never closed".into())),
        },
        _ => match (
            LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)),
            rest.chars().next().unwrap_or_default(),
        ) {
            (Some(symbol), _) => (Kind::Symbol, symbol.len()),
            (None, first) if SHORT_SYMBOLS.contains(first) => (Kind::Symbol, 1),
            (None, first) => return Err((first.len_utf8(), format!("unexpected character {first:?}"))),
        },
    };
    Ok((Some(kind), length))
}

/// Letters count as part of a number, so that `2x` and `1.0f` are refused whole.
fn number_length(bytes: &[u8]) -> usize {
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}
