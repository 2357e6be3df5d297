//! Finds the ends of strings, brackets and list items.

use std::iter;

/// The length of the string that `text` starts with, or of all of it if that has no end.
pub fn string_length(text: &str) -> usize {
    let mut end = 1;
    while let Some(found) = text[end..].find('"') {
        end += found + 1;
        if text[..end - 1].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0 {
            return end;
        }
    }
    text.len()
}

/// Splits `text` before the first `stop` that is outside strings and brackets, or before an unmatched bracket.
pub fn until(text: &str, stop: u8) -> (&str, &str) {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0usize);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            _ if byte == stop && depth == 0 => break,
            b'"' => at += string_length(&text[at..]) - 1,
            // `->`, and the `>=` of an integer set.
            b'>' if text[..at].ends_with(['-', ' ']) => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if depth == 0 => break,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    text.split_at(at)
}

/// What is inside the bracket that `text` starts with, if that is `open`, and what follows it.
pub fn bracketed(text: &str, open: char) -> Option<(&str, &str)> {
    let (inside, rest) = until(text.trim_start().strip_prefix(open)?, 0);
    Some((inside, rest.get(1..)?))
}

/// The items of a list with commas.
pub fn items(mut list: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        let (item, rest) = until(list, b',');
        list = rest.get(1..).unwrap_or("");
        Some(item.trim()).filter(|item| !item.is_empty())
    })
}

/// The text of a name that may be in quotes.
pub fn unquoted(name: &str) -> String {
    let Some(inside) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.to_owned();
    };
    let (mut bytes, mut rest) = (vec![], inside.as_bytes());
    while let Some((&byte, after)) = rest.split_first() {
        let escaped =
            after.get(..2).filter(|_| byte == b'\\').and_then(|digits| const_hex::decode(digits).ok());
        bytes.push(escaped.as_ref().map_or(byte, |code| code[0]));
        rest = after.get(if escaped.is_some() { 2 } else { usize::from(byte == b'\\') }..).unwrap_or(&[]);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
