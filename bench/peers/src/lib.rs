//! What the benchmark's nalgebra and faer kernels share. The benchmark writes the kernels.

#![allow(dead_code, unused_imports, unused_parens)]

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use nalgebra::SMatrix;

/// A temporary that is allocated once.
#[repr(align(64))]
struct Buffer<T, const N: usize>([T; N]);

#[inline(always)]
unsafe fn view<'a, T>(start: *const T, rows: usize, columns: usize) -> MatRef<'a, T> {
    unsafe { MatRef::from_raw_parts(start, rows, columns, 1, rows as isize) }
}

#[inline(always)]
unsafe fn view_mut<'a, T>(start: *mut T, rows: usize, columns: usize) -> MatMut<'a, T> {
    unsafe { MatMut::from_raw_parts_mut(start, rows, columns, 1, rows as isize) }
}

/// `to (+)= factor * from`. Unlike faer's `zip!`, these loops see that their sizes are constants.
#[inline(always)]
fn scale<T>(mut to: MatMut<T>, accumulate: Accum, from: MatRef<T>, factor: T)
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Mul<Output = T>,
{
    for column in 0..to.ncols() {
        for row in 0..to.nrows() {
            let term = factor * from[(row, column)];
            to[(row, column)] = if accumulate == Accum::Add { to[(row, column)] + term } else { term };
        }
    }
}

include!("kernels.rs");
