//! Kernels whose loops are shared between threads.

use matforge::{compile, set_threads, threads};
use ndarray::{Array2, Array3};

use crate::assert_fails;

/// One test, since the number of threads belongs to the process.
#[test]
fn the_number_of_threads_changes_neither_results_nor_failures() {
    let mut rng = fastrand::Rng::with_seed(3);
    let product = compile("fn f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) { C = tanh(A @ B) }").unwrap();
    let [a, b] = [(301, 1500), (1500, 777)].map(|shape| Array2::from_shape_fn(shape, |_| rng.f32() - 0.5));
    let inverse = compile("fn f(A: f64[N, 3, 3]) -> (B: f64[N, 3, 3]) { B = inv(A @ A.mT) }").unwrap();
    let regular =
        Array3::from_shape_fn((200_001, 3, 3), |(_, row, column)| rng.f64() + f64::from(row == column));
    let mut singular = regular.clone();
    for item in [199_000, 60_003] {
        singular.index_axis_mut(ndarray::Axis(0), item).fill(0.0);
    }
    let results = [1, 2, 7].map(|count| {
        set_threads(count);
        assert_eq!(threads(), count);
        let (mut c, mut inverses) = (Array2::<f32>::zeros((301, 777)), Array3::<f64>::zeros(regular.dim()));
        product.call(&[&a, &b], &mut [&mut c]).unwrap();
        assert_fails(inverse.call(&[&singular], &mut [&mut inverses]), "batch index 60003");
        inverse.call(&[&regular], &mut [&mut inverses]).unwrap();
        (c, inverses)
    });
    set_threads(0);
    assert!(results.iter().all(|own| *own == results[0]));
    let errors = &results[0].0 - a.dot(&b).mapv(f32::tanh);
    assert!(errors.iter().all(|error| error.abs() < 1e-3));
}
