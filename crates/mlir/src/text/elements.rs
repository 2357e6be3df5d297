//! The elements of constants. `mlir-opt` is told to print all but splats in hexadecimal.

use std::sync::Arc;

use matforge_ir::{Element, Scalar};

use super::{Shaped, Tables, scan};
use crate::stop::{Result, invalid, unreadable, unsupported};

/// A resource starts with its alignment.
const RESOURCE_HEADER_BYTES: usize = 4;

/// The bits of each element, or of one that stands for all.
pub fn read(text: &str, ty: &Shaped, tables: &Tables) -> Result<Arc<[u64]>> {
    let count = ty.shape.iter().flatten().product::<usize>();
    let decode = |quoted: &str| const_hex::decode(quoted.trim_matches('"')).map_err(|_| unreadable(quoted));
    let (kind, inside) = match text.split_once('<') {
        Some((kind, rest)) => (kind, scan::until(rest, 0).0),
        None => ("dense", scan::until(text, b' ').0),
    };
    match kind {
        "dense" if count == 0 => Ok([0].into()),
        "dense" if !inside.starts_with('"') => {
            Ok([literal(inside, ty.element).ok_or_else(|| unreadable(text))?].into())
        }
        "dense" if ty.element == Element::Bool => {
            let bytes = decode(inside)?;
            let bits = bytes.iter().flat_map(|byte| (0..8).map(move |bit| u64::from(byte >> bit & 1)));
            Some(bits.take(count).collect())
                .filter(|_| bytes.len() == count.div_ceil(8))
                .ok_or_else(|| unreadable(text))
        }
        "dense" => unpack(&decode(inside)?, ty.element, count).ok_or_else(|| unreadable(text)),
        "dense_resource" => {
            let data = tables.resources.get(inside);
            let bytes =
                decode(data.ok_or_else(|| invalid(format!("the file lacks the data of `{inside}`")))?)?;
            let bytes = bytes.get(RESOURCE_HEADER_BYTES..).unwrap_or(&[]);
            unpack(bytes, ty.element, count).ok_or_else(|| {
                invalid(format!(
                    "`{inside}` has {} bytes, for {count} elements of {}",
                    bytes.len(),
                    ty.element
                ))
            })
        }
        _ => Err(unsupported(format!("a `{kind:.80}` constant is not handled"))),
    }
}

fn unpack(bytes: &[u8], element: Element, count: usize) -> Option<Arc<[u64]>> {
    let bits = |own: &[u8]| match element {
        Element::Bool => u64::from(own[0] != 0),
        _ => own.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    };
    (bytes.len() == count * element.bytes()).then(|| bytes.chunks_exact(element.bytes()).map(bits).collect())
}

fn literal(text: &str, element: Element) -> Option<u64> {
    Some(match text {
        "true" => 1,
        "false" => 0,
        _ if let Some(digits) = text.strip_prefix("0x") => u64::from_str_radix(digits, 16).ok()?,
        _ if element.is_float() => Scalar::Float(text.parse().ok()?).to_bits(element),
        _ => Scalar::Int(text.parse().ok()?).to_bits(element),
    })
}
