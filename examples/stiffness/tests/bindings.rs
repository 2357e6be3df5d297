//! The generated bindings, on signatures that the example's own kernels lack.

use matforge_runtime::f16;

mod awkward {
    include!(concat!(env!("OUT_DIR"), "/awkward.rs"));
}

#[test]
fn every_kind_of_argument_arrives() {
    let (mut halves, mut constant) = ([[0f32; 2]; 3], 0i8);
    let numbers = [[1i16, 2], [3, 4], [5, -6]];
    awkward::r#type(&numbers, f16::from_f32(0.5), true, &mut halves, &mut constant).unwrap();
    assert_eq!((halves, constant), ([[0.5, 1.0], [1.5, 2.0], [2.5, -3.0]], -3));
}

#[test]
fn arguments_are_checked() {
    let mut elements = [9u8; 5];
    let error = awkward::kernel(&mut elements).unwrap_err();
    assert_eq!(error.to_string(), "`direct` must be u8[2, 2], not 5 elements of u8");
    awkward::kernel(&mut elements[..4]).unwrap();
    assert_eq!(elements, [1, 0, 0, 1, 9]);
}
