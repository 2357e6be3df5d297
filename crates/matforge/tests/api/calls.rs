//! Checked, typed and bound calls, on every kind of operand.

use matforge::{Compiler, Element, Input, Kernel, Order, Output, View, ViewMut, bf16, compile, f16};
use nalgebra::{DMatrix, Matrix2, Matrix2x3, Vector2, Vector3};
use ndarray::{Array2, Array3, ShapeBuilder, s};

use crate::assert_fails;

const LAYOUTS: [&str; 4] = ["", "column_major", "strided", "column_major strided"];

fn product(layout: &str) -> Kernel {
    compile(&format!(
        "fn f(A: f64[M, K] {layout}, B: f64[K, N] {layout}) -> (C: f64[M, N] {layout}) {{ C = A @ B }}"
    ))
    .unwrap()
}

fn numbered(size: usize, is_column_major: bool) -> Array2<f64> {
    Array2::from_shape_fn((size, size).set_f(is_column_major), |(row, column)| {
        (row * 7 + column * column) as f64
    })
}

#[test]
fn every_layout_of_an_argument_gives_the_same_answer() {
    let windows = [s![.., ..], s![1..4, 2..5], s![..;2, ..;2], s![..;-1, ..], s![1..2, 3..4], s![..0, ..0]];
    for kernel in LAYOUTS.map(product) {
        for (window, is_column_major) in itertools::iproduct!(windows, [false, true]) {
            let (a, b) = (numbered(6, is_column_major), numbered(6, !is_column_major));
            let (mut c, mut expected) = (a.clone(), a.clone());
            expected.slice_mut(window).assign(&a.slice(window).dot(&b.slice(window)));
            kernel.call(&[&a.slice(window), &b.slice(window)], &mut [&mut c.slice_mut(window)]).unwrap();
            assert_eq!(c, expected, "{kernel:?} on {window:?}");
        }
    }
}

#[test]
fn broadcast_views_and_blocks_of_a_batch_are_read() {
    let kernel = compile("fn f(A: i32[N, 2, 3] strided) -> (B: i32[N, 2, 3]) { B = A + 1 }").unwrap();
    let whole = Array3::from_shape_fn((3, 4, 5), |(a, b, c)| (100 * a + 10 * b + c) as i32);
    let row = ndarray::arr1(&[1, 2, 3]);
    let packed = whole.slice(s![.., ..2, ..]).to_owned();
    for view in
        [whole.slice(s![.., ..2, ..3]), packed.slice(s![.., .., 1..4]), row.broadcast((3, 2, 3)).unwrap()]
    {
        let mut result = Array3::<i32>::zeros((3, 2, 3));
        kernel.call(&[&view], &mut [&mut result]).unwrap();
        assert_eq!(result, &view + 1);
    }
}

#[test]
fn nalgebra_matrices_views_and_vectors_are_operands() {
    let a = DMatrix::from_fn(5, 5, |row, column| (row + 3 * column) as f64);
    for kernel in LAYOUTS.map(product) {
        let (mut c, mut expected) = (a.clone(), a.clone());
        let (left, right) = (a.view((1, 1), (2, 3)), a.view((0, 2), (3, 2)));
        expected.view_mut((2, 1), (2, 2)).copy_from(&(left * right));
        kernel.call(&[&left, &right], &mut [&mut c.view_mut((2, 1), (2, 2))]).unwrap();
        assert_eq!(c, expected);
    }
    let kernel = compile("fn f(A: f32[2, 3] column_major, x: f32[3]) -> (y: f32[2]) { y = A @ x }").unwrap();
    let (a, x, mut y) = (Matrix2x3::new(1., 2., 3., 4., 5., 6.), Vector3::new(1., 0., -2.), Vector2::zeros());
    kernel
        .typed::<(&Matrix2x3<f32>, &Vector3<f32>, &mut Vector2<f32>)>()
        .unwrap()
        .call(&a, &x, &mut y)
        .unwrap();
    assert_eq!(y, a * x);
}

#[test]
fn sizes_are_inferred_from_the_lengths_of_slices() {
    let kernel = compile("fn f(A: i64[M, N], S: i64[N, N]) -> (B: i64[M, N]) { B = A @ S }").unwrap();
    let mut result = vec![0i64; 6];
    kernel.call(&[&&[1i64, 2, 3, 4, 5, 6][..], &vec![0i64, 1, 1, 0]], &mut [&mut result]).unwrap();
    assert_eq!(result, [2, 1, 4, 3, 6, 5]);

    let (kernel, four) = (product(""), [1.0, 2.0, 3.0, 4.0]);
    assert_fails(kernel.evaluate(&[&four, &four]), "the size `M` cannot be inferred");
    let (shaped, mut result) = (View::new(&four, &[2, 2], Order::ColumnMajor).unwrap(), [0.0; 4]);
    kernel
        .call(&[&shaped, &four], &mut [&mut ViewMut::new(&mut result, &[2, 2], Order::RowMajor).unwrap()])
        .unwrap();
    assert_eq!(result, [10.0, 14.0, 14.0, 20.0]);
}

#[test]
fn scalars_of_every_kind_go_by_value() {
    let kernel = compile(
        "fn f(a: f16, b: bf16, c: i8, d: u64, e: bool, x: f32) -> (y: f64) {
            y = where(e, a.astype(f64) + b.astype(f64) + c.astype(f64) + d.astype(f64), x.astype(f64))
        }",
    )
    .unwrap();
    let (a, b, mut y) = (f16::from_f32(0.5), bf16::from_f32(0.25), 0.0);
    kernel.call(&[&a, &b, &-3i8, &(1u64 << 40), &true, &9f32], &mut [&mut y]).unwrap();
    assert_eq!(y, (1u64 << 40) as f64 - 2.25);
    let typed = kernel.typed::<(f16, bf16, i8, u64, bool, f32, &mut f64)>().unwrap();
    for (condition, expected) in [(true, -1.25), (false, 9.0)] {
        typed.call(a, b, -3, 1, condition, 9.0, &mut y).unwrap();
        assert_eq!(y, expected);
    }
}

#[test]
fn wrong_arguments_are_refused_by_name_and_nothing_is_written() {
    let (kernel, square, mut result) = (product(""), [[1.0; 2]; 2], [[7.0; 2]; 2]);
    let cases: [(&[&dyn Input], &str); 6] = [
        (&[&square], "has 2 inputs, but the call has 1"),
        (&[&square, &[[1f32; 2]; 2]], "`B` must be f64[K, N], not f32[2, 2]"),
        (&[&square, &[[1.0; 2]; 3]], "`B` must be f64[K, N], not f64[3, 2]; K is 2, from `A`"),
        (
            &[&square, &[[1.0; 3]; 2]],
            "`C` must be f64[M, N], not f64[2, 2]; M is 2, from `A`; N is 3, from `B`",
        ),
        (&[&square, &[1.0; 5]], "`B` must be f64[K, N], not 5 elements of f64"),
        (&[&1.0, &square], "`A` must be f64[M, K], not f64"),
    ];
    for (inputs, expected) in cases {
        assert_fails(kernel.call(inputs, &mut [&mut result]), expected);
    }
    assert_fails(kernel.call(&[&square, &square], &mut []), "has 1 results, but the call has 0");
    assert_eq!(result, [[7.0; 2]; 2]);
    assert_fails(View::new(&[0.0; 4], &[usize::MAX, 2], Order::RowMajor), "4 elements cannot have the shape");
}

#[test]
fn failures_at_run_time_are_errors() {
    let tall = View::new::<f64>(&[], &[1 << 40, 0], Order::RowMajor).unwrap();
    let wide = View::new::<f64>(&[], &[0, 1 << 40], Order::RowMajor).unwrap();
    assert_fails(product("").evaluate(&[&tall, &wide]), "out of memory");
    let largest = compile("fn f(x: f32[N]) -> (y: f32) { y = max(x) }").unwrap();
    assert_fails(largest.evaluate(&[&[0f32; 0]]), "an axis of size 0");
}

#[test]
fn wrong_types_are_refused_before_any_call() {
    type Square = [[f32; 2]; 2];
    let kernel = compile("fn f(A: f32[2, 2], k: f32) -> (B: f32[2, 2]) { B = k * A }").unwrap();
    assert!(kernel.typed::<(&Square, f32, &mut [f32; 4])>().is_ok());
    assert_fails(kernel.typed::<(&Square, f32)>(), "has 3 inputs and results");
    assert_fails(kernel.typed::<(&[f32; 3], f32, &mut Square)>(), "`A` must be f32[2, 2], not 3 elements");
    assert_fails(kernel.typed::<(&Square, f64, &mut Square)>(), "`k` must be f32, not f64");
    assert_fails(kernel.typed::<(&Square, &f32, &mut Square)>(), "`k` is a scalar input");
    assert_fails(kernel.typed::<(&Square, f32, &Square)>(), "`B` is a result");
    assert_fails(kernel.typed::<(&Matrix2<f32>, f32, &mut Square)>(), "`A` is not declared in the order");
    assert_fails(product("").typed::<(&f64, &f64, &mut f64)>(), "`A` has a run-time size");
}

#[test]
fn a_bound_kernel_runs_again_and_again() {
    let (kernel, square, mut result) = (product("column_major"), [[1.0, 2.0], [3.0, 4.0]], [[0.0; 2]; 2]);
    let mut bound = kernel.bind([square.as_input(), square.as_input()], [result.as_output()]).unwrap();
    (0..3).for_each(|_| bound.run().unwrap());
    drop(bound);
    assert_eq!(result, [[7.0, 10.0], [15.0, 22.0]]);
}

#[test]
fn kernels_are_compiled_shared_and_dropped_on_any_thread() {
    let scaling = |factor| {
        let kernel = compile(&format!("fn f(x: i32) -> (y: i32) {{ y = x * {factor} }}")).unwrap();
        kernel.typed::<(i32, &mut i32)>().unwrap()
    };
    let doubling = &scaling(2);
    let work = |factor| {
        let (own, mut doubled, mut result) = (scaling(factor), 0, 0);
        doubling.call(5, &mut doubled).unwrap();
        own.call(doubled, &mut result).unwrap();
        assert_eq!(result, 10 * factor);
        own
    };
    std::thread::scope(|scope| {
        for thread in [3, 4, 5, 6].map(|factor| scope.spawn(move || work(factor))) {
            drop(thread.join().unwrap());
        }
    });
}

#[test]
fn only_a_cpu_that_can_be_stood_in_for_is_a_target() {
    let on = |cpu: &str| {
        Compiler::new().target(cpu).compile_source("fn f(x: f32[9]) -> (y: f32[9]) { y = x + x }")
    };
    for cpu in ["gfx1100", "i386", "", "no\0such"] {
        assert_fails(on(cpu), "cannot run code for");
    }
    #[cfg(target_arch = "x86_64")]
    {
        let results = on("x86-64").unwrap().evaluate(&[&[2f32; 9]]).unwrap();
        assert_eq!(results[0].as_slice::<f32>().unwrap(), [4.0; 9]);
        // No CPU has both AVX-512 and FMA4.
        assert_fails(on("x86-64-v4").and(on("bdver1")), "this CPU lacks");
    }
}

#[test]
fn the_work_is_counted_in_the_order_that_was_chosen() {
    let compiler = Compiler::new();
    let source = "fn f(A: f64[20, 20], B: f64[20, 20], x: f64[20]) -> (y: f64[20]) { y = A @ B @ x }";
    let module = compiler.parse(source, "f.mf").unwrap();
    let (_, report) = compiler.compile_with_report(module.function("f").unwrap()).unwrap();
    assert_eq!(report.operations(&[]), [(Element::F64, 1600.0)]);
    assert_fails(module.function("g"), "f.mf has no function `g`; it has `f`");
}

#[test]
fn a_temporary_whose_size_would_wrap_round_is_an_error() {
    let source = "fn f(x: u8[N]) -> (y: u8) {
        cube = x[:, None, None] * x[None, :, None] * x[None, None, :]
        y = max(cube) + min(cube)
    }";
    let error = matforge::compile(source).unwrap().evaluate(&[&vec![1u8; 1 << 22]]).unwrap_err();
    assert!(error.to_string().contains("memory"), "{error}");
}
