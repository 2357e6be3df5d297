//! Scalar, vector, tensor and memref types.

use matforge_array::limits;
use matforge_ir::{Element, Extent};

use super::affine::Map;
use super::{Tables, scan};
use crate::stop::{Result, unsupported};

/// In each number, `None` is `?`.
#[derive(Clone, Debug)]
pub struct Shaped {
    pub form: Form,
    pub element: Element,
    pub shape: Vec<Option<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Scalar,
    Vector,
    Tensor,
    /// With its layout, unless that is the identity.
    Memref(Option<Strided>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strided {
    pub strides: Vec<Option<i64>>,
    pub offset: Option<i64>,
}

impl Shaped {
    pub fn read<'t>(text: &'t str, tables: &Tables<'t>) -> Result<Self> {
        let ty = Self::parse(text, tables)
            .ok_or_else(|| unsupported(format!("the type `{text:.200}` is not handled")))?;
        let extents: Vec<_> = ty.shape.iter().map(|size| Extent::Fixed(size.unwrap_or(1))).collect();
        limits::check(&extents).map_err(|cause| unsupported(format!("`{text:.200}`: {cause}")))?;
        Ok(ty)
    }

    fn parse<'t>(text: &'t str, tables: &Tables<'t>) -> Option<Self> {
        let Some((container, rest)) = text.split_once('<') else {
            return Some(Self { form: Form::Scalar, element: element(text)?, shape: vec![] });
        };
        let mut parts = scan::items(rest);
        let (mut rest, mut shape) = (parts.next()?, vec![]);
        while rest.starts_with(|first: char| first == '?' || first.is_ascii_digit()) {
            let size;
            (size, rest) = rest.split_once('x')?;
            shape.push(number(size)?);
        }
        let form = match (container, parts.next().map(|part| tables.resolve(part)), parts.next()) {
            ("vector", None, _) => Form::Vector,
            ("tensor", None, _) => Form::Tensor,
            ("memref", None, _) => Form::Memref(None),
            ("memref", Some(layout), None) => Form::Memref(Some(strided(layout, shape.len())?)),
            _ => return None,
        };
        Some(Self { form, element: element(rest)?, shape })
    }
}

/// Signless integers count as signed. An operation that reads them as unsigned says so.
fn element(name: &str) -> Option<Element> {
    let bits = |digits: &str| digits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits));
    Some(match name {
        "i1" => Element::Bool,
        "index" => Element::Int(64),
        "f8E4M3FN" => Element::F8E4M3,
        "f8E5M2" => Element::F8E5M2,
        "f16" => Element::F16,
        "bf16" => Element::BF16,
        "f32" => Element::F32,
        "f64" => Element::F64,
        _ if let Some(digits) = name.strip_prefix("ui") => Element::UInt(bits(digits)?),
        _ => Element::Int(bits(name.strip_prefix("si").or(name.strip_prefix('i'))?)?),
    })
}

fn number<T: std::str::FromStr>(text: &str) -> Option<Option<T>> {
    if text == "?" { Some(None) } else { text.parse().ok().map(Some) }
}

/// No memory is this many elements long, and no offset in bytes overflows below it.
const STRIDE_LIMIT: u64 = 1 << 40;

fn strided(layout: &str, rank: usize) -> Option<Strided> {
    let found = if let Some(rest) = layout.strip_prefix("strided<") {
        let (strides, rest) = scan::bracketed(rest, '[')?;
        let offset = rest.strip_prefix(", offset: ").map_or("0", |offset| offset.trim_end_matches('>'));
        Strided { strides: scan::items(strides).map(number).collect::<Option<_>>()?, offset: number(offset)? }
    } else {
        let map = Map::read(layout).ok()?;
        let [sum] = &map.results[..] else { return None };
        let mut found = Strided { strides: vec![Some(0); rank], offset: Some(sum.constant) };
        for &(variable, coefficient) in &sum.terms {
            match found.strides.get_mut(variable) {
                Some(stride) => *stride = Some(stride.unwrap_or(0).checked_add(coefficient)?),
                None => found.offset = None,
            }
        }
        found
    };
    found.strides.iter().flatten().all(|stride| stride.unsigned_abs() < STRIDE_LIMIT).then_some(found)
}
