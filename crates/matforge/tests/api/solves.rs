//! Solves and structure through the Rust API.

use matforge::{CallError, Compiler, Failure, Layout, Structure, compile};

#[test]
fn a_typed_call_solves_or_returns_the_failure() {
    let compiler = Compiler::new();
    let f = compiler.define("f");
    let a = f.input::<f64>("A", [2, 2], Layout::ROW_MAJOR).assume(Structure::Symmetric);
    f.result("x", a.inv().matmul(f.input::<f64>("b", [2], Layout::ROW_MAJOR)), Layout::ROW_MAJOR);
    let kernel = compiler.compile(&f.finish().unwrap()).unwrap();
    let solve = kernel.typed::<(&[[f64; 2]; 2], &[f64; 2], &mut [f64; 2])>().unwrap();

    let mut x = [0.0; 2];
    assert_eq!(solve.call(&[[0.0, f64::NAN], [2.0, 1.0]], &[6.0, 5.0], &mut x), Ok(()));
    assert_eq!(x, [1.0, 3.0]);
    let singular = Err(CallError::Failed { failure: Failure::Singular, position: 0 });
    assert_eq!(solve.call(&[[1.0, f64::NAN], [2.0, 4.0]], &[6.0, 5.0], &mut x), singular);
}

#[test]
fn the_first_failure_of_a_long_batch_is_named() {
    let kernel = compile("fn f(A: f32[N, 2, 2]) -> (L: f32[N, 2, 2]) { L = cholesky(A) }").unwrap();
    let mut matrices = [4.0f32, 0.0, 2.0, 2.0].repeat(1_000_000);
    assert_eq!(
        kernel.evaluate(&[&matrices]).unwrap()[0].as_slice::<f32>().unwrap()[..4],
        [2.0, 0.0, 1.0, 1.0]
    );
    for position in [999_999, 600_001, 37] {
        matrices[4 * position + 3] = 0.5;
        let failed = CallError::Failed { failure: Failure::NotPositiveDefinite, position };
        assert_eq!(kernel.evaluate(&[&matrices]).unwrap_err(), failed);
    }
}
