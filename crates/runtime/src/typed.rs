//! Calls whose arguments are checked once, by their types.

use std::marker::PhantomData;
use std::{fmt, mem, ptr};

use crate::{CallError, Fixed, Kernel, Parameter, View};

/// A kernel whose arguments have the types of the tuple `A`. A call is one indirect call, with no checks.
pub struct Typed<A> {
    kernel: Kernel,
    arguments: PhantomData<fn() -> A>,
}

/// How an argument reaches the kernel.
#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Value,
    Shared,
    Mutable,
}

/// The type of one argument of a [`Typed`] kernel: `T` for a scalar input, `&T` for an array input, and
/// `&mut T` for a result.
///
/// # Safety
///
/// `describe` must be true of everything that `pass` returns.
pub unsafe trait Argument {
    /// The same type, borrowed for one call.
    type Borrowed<'a>;
    #[doc(hidden)]
    type Passed;
    #[doc(hidden)]
    fn pass(argument: Self::Borrowed<'_>) -> Self::Passed;
    #[doc(hidden)]
    fn describe() -> (Passing, View<'static>);
}

/// A tuple of up to 16 [`Argument`]s: the inputs, then the results.
pub trait Arguments {
    #[doc(hidden)]
    fn describe() -> Vec<(Passing, View<'static>)>;
}

// SAFETY: `Fixed` promises it.
unsafe impl<T: Fixed> Argument for &T {
    type Borrowed<'a> = &'a T;
    type Passed = *const T;

    #[inline]
    fn pass(argument: &T) -> *const T {
        argument
    }

    fn describe() -> (Passing, View<'static>) {
        (Passing::Shared, T::layout(ptr::null()))
    }
}

// SAFETY: `Fixed` promises it.
unsafe impl<T: Fixed> Argument for &mut T {
    type Borrowed<'a> = &'a mut T;
    type Passed = *mut T;

    #[inline]
    fn pass(argument: &mut T) -> *mut T {
        argument
    }

    fn describe() -> (Passing, View<'static>) {
        (Passing::Mutable, T::layout(ptr::null()))
    }
}

impl Kernel {
    /// Checks the types of the arguments now, so that calls need not.
    ///
    /// The kernel must have no run-time size and no `strided` parameter, and each type must have its
    /// parameter's layout.
    pub fn typed<A: Arguments>(&self) -> Result<Typed<A>, CallError> {
        let signature = self.signature();
        let (passings, mut views): (Vec<_>, Vec<_>) = A::describe().into_iter().unzip();
        signature.check_count("inputs and results", signature.parameters().count(), views.len())?;
        let is_variable =
            |parameter: &&Parameter| parameter.is_strided() || parameter.ty.fixed_shape().is_none();
        if let Some(parameter) = signature.parameters().find(is_variable) {
            let problem = "has a run-time size or stride, so it needs `call` or `bind`";
            return Err(CallError::argument(parameter, problem.to_owned()));
        }
        signature.conform(&mut views)?;
        for (index, parameter) in signature.parameters().enumerate() {
            let (expected, problem) = match (index < signature.inputs.len(), parameter.is_real_scalar()) {
                (true, true) => (Passing::Value, "is a scalar input, so it goes by value"),
                (true, _) => (Passing::Shared, "is an array or complex input, so it goes by `&`"),
                (false, _) => (Passing::Mutable, "is a result, so it goes by `&mut`"),
            };
            if passings[index] != expected {
                return Err(CallError::argument(parameter, problem.to_owned()));
            }
            if views[index].run_time_strides(parameter).is_none() {
                let problem = "is not declared in the order of its Rust type: nested arrays are row-major, \
                               and nalgebra's matrices are `column_major`";
                return Err(CallError::argument(parameter, problem.to_owned()));
            }
        }
        Ok(Typed { kernel: self.clone(), arguments: PhantomData })
    }
}

macro_rules! tuples {
    () => {};
    ($($type:ident $name:ident)+) => {
        impl<$($type: Argument),+> Arguments for ($($type,)+) {
            fn describe() -> Vec<(Passing, View<'static>)> {
                vec![$($type::describe()),+]
            }
        }

        impl<$($type: Argument),+> Typed<($($type,)+)> {
            /// Runs the kernel. It fails if there is no memory for large temporaries, or with [`CallError::Failed`].
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub fn call(&self, $($name: $type::Borrowed<'_>),+) -> Result<(), CallError> {
                // SAFETY: `Kernel::typed` checked that this is the function's type. One that returns 32 bits
                // does so in the same register, and has no status for which the others are read.
                CallError::check(unsafe {
                    let function: unsafe extern "C" fn($($type::Passed),+) -> u64 =
                        mem::transmute(self.kernel.entry.direct);
                    function($($type::pass($name)),+)
                })
            }
        }

        shorter_tuples!($($type $name)+);
    };
}

macro_rules! shorter_tuples {
    ($type:ident $name:ident $($rest:tt)*) => {
        tuples!($($rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);

impl<A> Clone for Typed<A> {
    fn clone(&self) -> Self {
        Self { kernel: self.kernel.clone(), arguments: PhantomData }
    }
}

impl<A> fmt::Debug for Typed<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Typed({})", self.kernel.signature())
    }
}
