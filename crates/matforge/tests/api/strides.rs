//! Parameters with any order of axes and any strides.

#![allow(unsafe_code)]

use fastrand::Rng;
use itertools::Itertools;
use matforge::{Compiler, Element, Order, Stride, View, ViewMut};
use matforge_ir::indices;

/// An array inside a larger block of numbers.
struct Placed {
    shape: Vec<usize>,
    strides: Vec<isize>,
    memory: Vec<f32>,
    first: isize,
}

impl Placed {
    /// Also draws the declaration that the array fits.
    fn random(rng: &mut Rng, shape: &[usize], is_input: bool) -> (Self, Vec<(usize, Stride)>) {
        let mut order = (0..shape.len()).collect_vec();
        rng.shuffle(&mut order);
        let (mut strides, mut gapless, mut span, mut axes) = (vec![0; shape.len()], 1, 1, vec![]);
        for axis in order {
            let apart = (span + rng.isize(0..3)) * if rng.bool() { 1 } else { -1 };
            let other = if is_input && rng.u8(..4) == 0 { rng.isize(-1..2) } else { apart };
            let (stride, declared) = match rng.u8(..3) {
                0 if is_input || isize::abs(gapless) >= span => (gapless, Stride::Gapless),
                1 => (other, Stride::Fixed(other)),
                _ => (other, Stride::Any),
            };
            strides[axis] = stride;
            axes.push((axis, declared));
            gapless = stride * shape[axis] as isize;
            span += stride.abs() * (shape[axis] as isize - 1);
        }
        let memory = (0..2 * span).map(|_| f32::from(rng.i8(-9..10))).collect();
        (Self { shape: shape.to_vec(), strides, memory, first: span }, axes)
    }

    fn position(&self, index: &[usize]) -> usize {
        let offsets = index.iter().zip(&self.strides).map(|(&at, stride)| at as isize * stride);
        (self.first + offsets.sum::<isize>()) as usize
    }

    fn at(&self, index: &[usize]) -> f32 {
        self.memory[self.position(index)]
    }

    fn view(&self) -> View<'_> {
        let start = self.memory.as_ptr().wrapping_offset(self.first);
        // SAFETY: the memory reaches as far as the strides on both sides.
        unsafe { View::from_raw(start.cast(), Element::F32, &self.shape, &self.strides) }
    }

    fn view_mut(&mut self) -> ViewMut<'_> {
        let start = self.memory.as_mut_ptr().wrapping_offset(self.first);
        // SAFETY: the same, and a result's elements are apart.
        unsafe { ViewMut::from_raw(start.cast(), Element::F32, &self.shape, &self.strides) }
    }
}

#[test]
fn any_strides_are_read_and_written_in_place_or_through_a_copy() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let [batch, m, n, k] = [3, 20, 20, 20].map(|limit| rng.usize(1..=limit));
        let rows = if rng.bool() { "M".to_owned() } else { m.to_string() };
        let source = format!(
            "fn f(A: f32[{batch}, {rows}, {k}], B: f32[{k}, {n}]) -> (C: f32[{batch}, {rows}, {n}]) \
             {{ C = A @ B + B[0] }}"
        );
        let mut function = matforge_syntax::parse(&source, "test", Default::default()).unwrap().remove(0);
        let (a, b, mut c);
        (a, function.inputs[0].axes) = Placed::random(rng, &[batch, m, k], true);
        (b, function.inputs[1].axes) = Placed::random(rng, &[k, n], true);
        (c, function.results[0].axes) = Placed::random(rng, &[batch, m, n], false);
        let kernel = Compiler::new().compile(&function.into()).unwrap();

        let (mut whole, mut expected) = (c.memory.clone(), vec![]);
        for index in indices(&c.shape) {
            let product = (0..k).map(|at| a.at(&[index[0], index[1], at]) * b.at(&[at, index[2]]));
            expected.push(product.sum::<f32>() + b.at(&[0, index[2]]));
            whole[c.position(&index)] = expected[expected.len() - 1];
        }
        kernel.bind([a.view(), b.view()], [c.view_mut()]).unwrap().run().unwrap();
        assert_eq!(c.memory, whole, "seed {seed}: {kernel:?}");

        let mut dense = vec![0f32; expected.len()];
        let result = ViewMut::new(&mut dense, &c.shape, Order::RowMajor).unwrap();
        kernel.bind([a.view(), b.view()], [result]).unwrap().run().unwrap();
        assert_eq!(dense, expected, "seed {seed}: {kernel:?}");
    }
}
