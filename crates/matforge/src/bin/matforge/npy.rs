//! Reads and writes NumPy's `.npy` format.
//!
//! The header is a Python literal, but only a flat one describes an array of numbers. Reading just that form
//! needs no recursion, so no header can exhaust the stack.

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use matforge::{Array, Element, Order};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_RANK: usize = 64;
/// An empty array's other sizes are backed by no data, yet a kernel may count through them.
const MAX_EMPTY_SPAN: usize = 1 << 28;
/// NumPy pads its header so that the data start at a multiple of this.
const ALIGNMENT: usize = 64;

const TYPE_CODES: [(&str, Element); 14] = [
    ("b1", Element::Bool),
    ("i1", Element::Int(8)),
    ("i2", Element::Int(16)),
    ("i4", Element::Int(32)),
    ("i8", Element::Int(64)),
    ("u1", Element::UInt(8)),
    ("u2", Element::UInt(16)),
    ("u4", Element::UInt(32)),
    ("u8", Element::UInt(64)),
    ("f2", Element::F16),
    ("f4", Element::F32),
    ("f8", Element::F64),
    ("c8", Element::C64),
    ("c16", Element::C128),
];

/// Takes either order and byte order, and versions 1 to 3.
pub fn read(mut bytes: Vec<u8>) -> Result<Array> {
    let (header, data_bytes) = split(&bytes)?;
    let (descr, order, shape) = parse_header(header)?;
    let is_big_endian = descr.starts_with('>');
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let Some(&(_, element)) = TYPE_CODES.iter().find(|&&(known, _)| known == code) else {
        bail!(
            "its type, {descr:?}, is not a bool, an integer, or a real or complex float of up to 64 bits a part"
        )
    };
    let start = bytes.len() - data_bytes;
    let data = &mut bytes[start..];
    if is_big_endian {
        data.chunks_mut(element.part().bytes()).for_each(<[u8]>::reverse);
    }
    Ok(Array::from_bytes(element, &shape, order, data)?)
}

/// Version 1, in the array's own order.
pub fn write(array: &Array) -> Result<Vec<u8>> {
    let element = array.element();
    let (code, _) =
        TYPE_CODES.iter().find(|&&(_, known)| known == element).context(".npy has no such type")?;
    let byte_order = if element.bytes() == 1 { '|' } else { '<' };
    let fortran = if array.order() == Order::ColumnMajor { "True" } else { "False" };
    let shape = array.shape().iter().join(", ") + if array.shape().len() == 1 { "," } else { "" };
    let header =
        format!("{{'descr': '{byte_order}{code}', 'fortran_order': {fortran}, 'shape': ({shape}), }}");

    let preamble = MAGIC.len() + 4;
    let width = (preamble + header.len() + 1).next_multiple_of(ALIGNMENT) - preamble - 1;
    let header = format!("{header:width$}\n");
    Ok([MAGIC, &[1, 0], &u16::try_from(header.len())?.to_le_bytes(), header.as_bytes(), array.bytes()]
        .concat())
}

/// The header, and the number of bytes after it.
fn split(bytes: &[u8]) -> Result<(&str, usize)> {
    let cut_short = || anyhow!("it ends inside its header");
    let (length, rest) = match bytes.strip_prefix(MAGIC).context("it is not a .npy file")? {
        &[1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        &[2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [major, minor, _, _, _, _, ..] => bail!("its format version, {major}.{minor}, is unknown"),
        _ => return Err(cut_short()),
    };
    let (header, data) = rest.split_at_checked(length as usize).ok_or_else(cut_short)?;
    Ok((str::from_utf8(header).ok().context("its header is not text")?, data.len()))
}

fn parse_header(header: &str) -> Result<(&str, Order, Vec<usize>)> {
    let malformed = || anyhow!("its header is malformed");
    let mut rest =
        header.trim().strip_prefix('{').and_then(|text| text.strip_suffix('}')).ok_or_else(malformed)?;
    let (mut descr, mut order, mut shape) = (None, None, None);
    while !rest.trim().is_empty() {
        let key = quoted(&mut rest).ok_or_else(malformed)?;
        ensure!(eat(&mut rest, ":"), malformed());
        match key {
            "descr" => descr = Some(quoted(&mut rest).context("its elements are records, not numbers")?),
            "fortran_order" if eat(&mut rest, "True") => order = Some(Order::ColumnMajor),
            "fortran_order" if eat(&mut rest, "False") => order = Some(Order::RowMajor),
            "shape" => shape = Some(sizes(&mut rest).context("the shape in its header is malformed")?),
            _ => return Err(malformed()),
        }
        ensure!(eat(&mut rest, ",") || rest.trim().is_empty(), malformed());
    }
    let ((descr, order), shape) = descr.zip(order).zip(shape).ok_or_else(malformed)?;
    ensure!(shape.len() <= MAX_RANK, "it has more than {MAX_RANK} axes");
    let span = shape.iter().fold(1, |span: usize, &size| span.saturating_mul(size.max(1)));
    ensure!(
        !shape.contains(&0) || span <= MAX_EMPTY_SPAN,
        "it is empty, but its other sizes multiply to more than {MAX_EMPTY_SPAN}"
    );
    Ok((descr, order, shape))
}

fn eat(text: &mut &str, token: &str) -> bool {
    text.trim_start().strip_prefix(token).map(|rest| *text = rest).is_some()
}

fn between<'a>(text: &mut &'a str, open: char, close: char) -> Option<&'a str> {
    let (inside, rest) = text.trim_start().strip_prefix(open)?.split_once(close)?;
    *text = rest;
    Some(inside)
}

fn quoted<'a>(text: &mut &'a str) -> Option<&'a str> {
    between(text, '\'', '\'').or_else(|| between(text, '"', '"'))
}

fn sizes(text: &mut &str) -> Option<Vec<usize>> {
    // Python 2 wrote long integers as `3L`.
    let size = |text: &str| text.trim().trim_end_matches('L').parse::<isize>().ok()?.try_into().ok();
    between(text, '(', ')')?.trim().split_terminator(',').map(size).collect()
}

#[cfg(test)]
mod tests {
    use matforge::Scalar;

    use super::*;

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        [MAGIC, &[2, 0], &(header.len() as u32).to_le_bytes(), header.as_bytes(), data].concat()
    }

    fn samples() -> impl Iterator<Item = Array> {
        let shapes: [&[usize]; 4] = [&[], &[3], &[0, 2], &[2, 3, 2]];
        itertools::iproduct!(TYPE_CODES, shapes, [Order::RowMajor, Order::ColumnMajor]).map(
            |((_, element), shape, order)| {
                Array::from_values(element, shape, order, (0..).map(Scalar::Int)).unwrap()
            },
        )
    }

    #[test]
    fn what_is_written_is_read_back() {
        for array in samples() {
            assert_eq!(format!("{:?}", read(write(&array).unwrap()).unwrap()), format!("{array:?}"));
        }
    }

    #[test]
    fn big_endian_data_and_other_spellings_are_read() {
        let array =
            read(file(r#"{"shape":(2L,),"fortran_order":False,"descr":">i2"}"#, &[1, 0, 255, 254])).unwrap();
        assert_eq!(array.as_slice::<i16>().unwrap(), [256, -2]);
        let array = read(file("{'descr':'|b1','fortran_order':False,'shape':(2,)}", &[0, 7])).unwrap();
        assert_eq!(array.bytes(), [0, 1]);
    }

    #[test]
    fn a_header_is_not_trusted() {
        for (descr, shape, message) in [
            ("'<f8'", "(2,)", "8 bytes of data do not make f64[2]"),
            ("'<f8'", "(4611686018427387904, 4)", "8 bytes of data do not make"),
            ("'<f8'", "(4611686018427387904, 0)", "it is empty, but"),
            ("'<f8'", "(-1,)", "shape in its header is malformed"),
            ("'<U2'", "()", "is not a bool"),
            ("[('x', '<f8')]", "()", "records"),
        ] {
            let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}");
            let error = read(file(&header, &[0; 8])).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn mutations_give_an_array_or_an_error() {
        const SYNTAX: &[u8] = b"0123456789(),:'\"{}[]<>-L ";
        let mut rng = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for valid in samples().map(|array| write(&array).unwrap()) {
            for _ in 0..1000 {
                let mut bytes = valid.clone();
                for _ in 0..rng.usize(1..4) {
                    let (at, syntax) = (rng.usize(..bytes.len()), SYNTAX[rng.usize(..SYNTAX.len())]);
                    match rng.u8(..5) {
                        0 => bytes[at] = rng.u8(..),
                        1 => bytes[at] = syntax,
                        2 => bytes.truncate(at + 1),
                        3 => drop(bytes.splice(at..at, vec![syntax; rng.usize(..24)])),
                        // Keeps the header's length, by taking from its padding.
                        _ => bytes.get_mut(at..100).into_iter().filter(|tail| !tail.is_empty()).for_each(
                            |tail| {
                                tail.rotate_right(1);
                                tail[0] = syntax;
                            },
                        ),
                    }
                }
                if let Ok(array) = read(bytes.clone()) {
                    assert!(array.bytes().len() < bytes.len());
                    accepted += 1;
                }
            }
        }
        assert!(accepted > 1000, "the mutations never get past the header");
    }
}
