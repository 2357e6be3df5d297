//! Subscripts that are known only at run time, loops, and complex operands.

use matforge::{CallError, Compiler, Complex, Failure, Input, Layout, compile};

/// The elements of the only result.
fn run(source: &str, inputs: &[&dyn Input]) -> Result<Vec<i64>, CallError> {
    Ok(compile(source).unwrap().evaluate(inputs)?[0].as_slice().unwrap().to_vec())
}

fn out_of_bounds(position: usize) -> Result<Vec<i64>, CallError> {
    Err(CallError::Failed { failure: Failure::IndexOutOfBounds, position })
}

#[test]
fn a_wrong_index_fails_the_call() {
    let gather = "fn f(x: i64[N], i: i64[M]) -> (y: i64[M]) { y = x[i] }";
    let scatter = "fn f(x: i64[N], i: i64[M]) -> (y: i64[N]) { y = x; y[i] = 0 }";
    let in_loop =
        "fn f(x: i64[N], i: i64[M]) -> (y: i64[M]) { y = zeros(M); for t in range(M) { y[t] = x[i[t]] } }";
    let x = [7i64, 8, 9];
    assert_eq!(run(gather, &[&x, &[2i64, -3, 1]]), Ok(vec![9, 7, 8]));
    assert_eq!(run(scatter, &[&x, &[-1i64, 0]]), Ok(vec![0, 8, 0]));
    for source in [gather, scatter, in_loop] {
        let kernel = compile(source).unwrap();
        for wrong in [3, -4, i64::MAX, i64::MIN] {
            assert_eq!(kernel.evaluate(&[&x, &[0, wrong, 5]]).map(|_| vec![]), out_of_bounds(1), "{source}");
        }
        assert!(kernel.evaluate(&[&[0i64; 0], &[0i64]]).is_err());
        assert!(kernel.evaluate(&[&[0i64; 0], &[0i64; 0]]).is_ok());
    }
}

#[test]
fn a_negative_power_of_an_integer_fails_the_call() {
    let source = "fn f(x: i64[N], n: i64[N]) -> (y: i64[N]) { y = x ** n }";
    assert_eq!(run(source, &[&[2i64, -3], &[0i64, 3]]), Ok(vec![1, -27]));
    let failed = CallError::Failed { failure: Failure::NegativePower, position: 1 };
    assert_eq!(run(source, &[&[2i64, 2], &[1i64, -1]]), Err(failed));
}

#[test]
fn a_slice_at_a_run_time_offset_must_fit() {
    let source = "fn f(x: i64[5], i: i64) -> (y: i64[2]) { y = x[i:i + 2] }";
    let from = |start: i64| run(source, &[&[0i64, 1, 2, 3, 4], &start]);
    assert_eq!([3, -3].map(from), [Ok(vec![3, 4]), Ok(vec![2, 3])]);
    // NumPy gives fewer than two elements for each of these.
    assert_eq!([4, -2, -6, i64::MAX].map(from), [(); 4].map(|()| out_of_bounds(0)));
}

#[test]
fn sizes_must_suit_the_subscripts_of_the_steps_that_run() {
    let inner = "fn f(x: i64[N]) -> (y: i64[N - 2]) { y = x[1:-1] }";
    assert_eq!(run(inner, &[&[1i64, 2, 3]]), Ok(vec![2]));
    assert!(matches!(run(inner, &[&[1i64]]), Err(CallError::Shape(_))));

    let copy = "fn f(x: i64[N], y: i64[M]) -> (z: i64[M]) { z = y; for t in range(2, M) { z[t] = x[t] } }";
    assert_eq!(run(copy, &[&[1i64, 2, 3, 4], &[0i64; 3]]), Ok(vec![0, 0, 3]));
    assert_eq!(run(copy, &[&[0i64; 0], &[5i64]]), Ok(vec![5]));
    assert!(matches!(run(copy, &[&[1i64, 2], &[0i64; 3]]), Err(CallError::Shape(_))));

    // What is the same in every step is computed before the loop.
    let hoisted =
        "fn f(x: i64[N], y: i64[M]) -> (z: i64[M]) { z = y; for t in range(M) { z[t] = 2 * x[0] } }";
    assert!(matches!(run(hoisted, &[&[0i64; 0], &[0i64; 0]]), Err(CallError::Shape(_))));

    let joined = "fn f(x: i64[N], y: i64[M]) -> (z: i64[N + M - 2]) { z = concatenate([arange(2, N), y]) }";
    assert_eq!(run(joined, &[&[0i64; 3], &[7i64]]), Ok(vec![2, 7]));
    assert!(matches!(run(joined, &[&[0i64; 0], &[7i64; 5]]), Err(CallError::Shape(_))));
}

/// It would take hours if each step copied the array.
#[test]
fn a_loop_updates_a_long_array_in_place() {
    let source = "fn f(x: i64[N]) -> (y: i64[N]) { y = x; for t in range(1, N) { y[t] += y[t - 1] } }";
    assert_eq!(run(source, &[&vec![1i64; 3_000_000]]), Ok((1..=3_000_000).collect()));
}

#[test]
fn loops_and_assignment_from_rust() {
    let compiler = Compiler::new();
    let definition = compiler.define("f");
    let x = definition.input::<i64>("x", ["T"], Layout::ROW_MAJOR);
    let zero = definition.call("zeros_like", &[&x.get(&[&0])]);
    let (_, [rest]) = definition.scan([zero], [x], true, |[sum], [item]| ([sum + item], [sum]));
    let [marked] =
        definition.repeat(definition.size("T") - 2, [rest], |t, [y]| [y.set(&[&t], -y.get(&[&t]))]);
    let [_, tail] = definition.call_with("split", &[&marked, &[1]], &[("axis", &0)]);
    definition.result("y", tail, Layout::ROW_MAJOR);
    let results =
        compiler.compile(&definition.finish().unwrap()).unwrap().evaluate(&[&[1i64, 2, 3, 4]]).unwrap();
    assert_eq!(results[0].as_slice::<i64>(), Some(&[-7, 4, 0][..]));
}

#[test]
fn complex_operands() {
    let kernel = compile(
        "fn f(a: c128, x: c128[N]) -> (y: c128[N], norm: f64) { y = a * conj(x); norm = vdot(x, x).real }",
    );
    let x = [Complex::new(1.0, 2.0), Complex::new(0.0, -3.0)];
    let (mut y, mut norm) = (x, 0.0);
    kernel.unwrap().call(&[&Complex::new(0.0, 1.0), &x], &mut [&mut y, &mut norm]).unwrap();
    assert_eq!((y, norm), ([Complex::new(2.0, 1.0), Complex::new(-3.0, 0.0)], 14.0));
}
