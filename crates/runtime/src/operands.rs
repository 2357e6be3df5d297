//! The Rust values that a kernel can read and write.

use crate::view::Form;
use crate::{Order, Primitive, View, ViewMut};

/// What a kernel can read: a scalar, a slice, a `Vec`, nested arrays, an [`Array`](crate::Array), a [`View`],
/// and with the features of those names, `ndarray` and `nalgebra` values.
///
/// A slice, a `Vec` or a flat array takes the parameter's shape and order. Nested arrays are row-major.
pub trait Input {
    /// Borrows the elements.
    fn as_input(&self) -> View<'_>;
}

/// What a kernel can write: the same types as [`Input`].
pub trait Output {
    /// Borrows the elements.
    fn as_output(&mut self) -> ViewMut<'_>;
}

/// An array whose type gives its shape and layout, so that a [`Typed`](crate::Typed) call has nothing to check.
///
/// # Safety
///
/// Every value must be just the elements that `layout` describes, starting at the value's own address.
pub unsafe trait Fixed: Sized + 'static {
    /// Describes a value at `address`.
    #[doc(hidden)]
    fn layout<'a>(address: *const Self) -> View<'a>;
}

fn flat<'a, T: Primitive>(start: *const T, length: usize) -> View<'a> {
    View::strided(start, &[length], &[1], Form::Flat)
}

fn nested<'a, T: Primitive>(start: *const T, shape: &[usize]) -> View<'a> {
    View::gapless(start.cast_mut().cast(), T::ELEMENT, shape, Order::RowMajor)
}

macro_rules! fixed {
    ($type:ty, [$($size:ident),*], |$start:ident| $layout:expr) => {
        // SAFETY: Rust's arrays have no padding.
        unsafe impl<T: Primitive, $(const $size: usize),*> Fixed for $type {
            fn layout<'a>(address: *const Self) -> View<'a> {
                let $start = address.cast::<T>();
                $layout
            }
        }

        impl<T: Primitive, $(const $size: usize),*> Input for $type {
            fn as_input(&self) -> View<'_> {
                Self::layout(self)
            }
        }

        impl<T: Primitive, $(const $size: usize),*> Output for $type {
            fn as_output(&mut self) -> ViewMut<'_> {
                ViewMut(Self::layout(std::ptr::from_mut(self)))
            }
        }
    };
}

fixed!(T, [], |start| nested(start, &[]));
fixed!([T; A], [A], |start| flat(start, A));
fixed!([[T; B]; A], [A, B], |start| nested(start, &[A, B]));
fixed!([[[T; C]; B]; A], [A, B, C], |start| nested(start, &[A, B, C]));
fixed!([[[[T; D]; C]; B]; A], [A, B, C, D], |start| nested(start, &[A, B, C, D]));

macro_rules! slices {
    ($($readable:ty),*; $($writable:ty),*) => {
        $(impl<T: Primitive> Input for $readable {
            fn as_input(&self) -> View<'_> {
                flat(self.as_ptr(), self.len())
            }
        })*
        $(impl<T: Primitive> Output for $writable {
            fn as_output(&mut self) -> ViewMut<'_> {
                let length = self.len();
                ViewMut(flat(self.as_mut_ptr(), length))
            }
        })*
    };
}

slices!([T], &[T], &mut [T], Vec<T>; [T], &mut [T], Vec<T>);

impl Input for View<'_> {
    fn as_input(&self) -> View<'_> {
        self.clone()
    }
}

impl Output for ViewMut<'_> {
    fn as_output(&mut self) -> ViewMut<'_> {
        ViewMut(self.0.clone())
    }
}

#[cfg(feature = "ndarray")]
mod with_ndarray {
    use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dimension};

    use super::{Form, Input, Output, Primitive, View, ViewMut};

    impl<T: Primitive, D: Dimension> Input for ArrayRef<T, D> {
        fn as_input(&self) -> View<'_> {
            View::strided(self.as_ptr(), self.shape(), self.strides(), Form::Exact)
        }
    }

    impl<T: Primitive, D: Dimension> Output for ArrayRef<T, D> {
        fn as_output(&mut self) -> ViewMut<'_> {
            let start = self.as_mut_ptr();
            ViewMut(View::strided(start, self.shape(), self.strides(), Form::Exact))
        }
    }

    impl<S: Data<Elem: Primitive>, D: Dimension> Input for ArrayBase<S, D> {
        fn as_input(&self) -> View<'_> {
            ArrayRef::as_input(self)
        }
    }

    impl<S: DataMut<Elem: Primitive>, D: Dimension> Output for ArrayBase<S, D> {
        fn as_output(&mut self) -> ViewMut<'_> {
            ArrayRef::as_output(self)
        }
    }
}

#[cfg(feature = "nalgebra")]
mod with_nalgebra {
    use nalgebra::{Dim, Matrix, SMatrix, Storage, StorageMut};

    use super::{Fixed, Form, Input, Output, Primitive, View, ViewMut};

    fn matrix<'a, T: Primitive>(start: *const T, shape: (usize, usize), strides: (usize, usize)) -> View<'a> {
        View::strided(start, &[shape.0, shape.1], &[strides.0 as isize, strides.1 as isize], Form::Matrix)
    }

    impl<T: Primitive, R: Dim, C: Dim, S: Storage<T, R, C>> Input for Matrix<T, R, C, S> {
        fn as_input(&self) -> View<'_> {
            matrix(self.as_ptr(), self.shape(), self.strides())
        }
    }

    impl<T: Primitive, R: Dim, C: Dim, S: StorageMut<T, R, C>> Output for Matrix<T, R, C, S> {
        fn as_output(&mut self) -> ViewMut<'_> {
            let (shape, strides) = (self.shape(), self.strides());
            ViewMut(matrix(self.as_mut_ptr(), shape, strides))
        }
    }

    // SAFETY: `SMatrix` is `repr(C)` around an array of columns.
    unsafe impl<T: Primitive, const R: usize, const C: usize> Fixed for SMatrix<T, R, C> {
        fn layout<'a>(address: *const Self) -> View<'a> {
            matrix(address.cast::<T>(), (R, C), (1, R))
        }
    }
}
