//! The builder that Python uses promotes types as NumPy does.

use itertools::Itertools;
use matforge_array::{Binary, Builder, Value};
use matforge_ir::Element::{self, *};
use matforge_ir::Type;

const ELEMENTS: [Element; 14] = [
    Bool,
    Int(8),
    Int(16),
    Int(32),
    Int(64),
    UInt(8),
    UInt(16),
    UInt(32),
    UInt(64),
    F16,
    F32,
    F64,
    C64,
    C128,
];

/// The table is NumPy 2.4's `result_type` of each type with each type, and then with `1`, `1.5` and `1j`.
#[test]
fn sums_have_numpys_types() {
    let mut builder = Builder::numpy(false);
    let arrays = ELEMENTS.map(|element| builder.input(Type::fixed(element, &[2])).unwrap());
    let numbers = [Value::integer(1), 1.5.into(), builder.complex(0.0.into(), 1.0.into()).unwrap()];
    for (array, row) in arrays.into_iter().zip_eq(include_str!("promotion.txt").lines()) {
        for (other, expected) in arrays.into_iter().chain(numbers).zip_eq(row.split_whitespace().skip(2)) {
            let sum = builder.binary(Binary::Add, array, other).unwrap();
            assert_eq!(builder.ty(sum).element.to_string(), expected, "{row}");
        }
    }
}
