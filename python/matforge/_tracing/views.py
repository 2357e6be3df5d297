"""Methods and functions whose result may share memory with their operand."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .array import ArrayTracer, ScalarTracer, Tracer, fresh, is_sequence, is_variable, known, leaves, result
from .buffer import Derived, Part, Reshape, Transpose, hints
from .operands import attempt, fold, lower, static
from .scalar import Scalar
from .trace import current


def _spread(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """The items of `f(1, 2)` or of `f((1, 2))`."""
    if len(items) == 1 and (is_sequence(items[0]) or getattr(items[0], "ndim", 0) == 1):
        return tuple(items[0])
    return items


def transpose(array: Tracer, *axes: Any) -> Tracer:
    rank = array.ndim
    if not axes or axes[0] is None:
        order = tuple(reversed(range(rank)))
    else:
        axes = tuple(map(operator.index, _spread(axes)))
        np.empty((0,) * rank).transpose(axes)
        order = tuple(axis % rank for axis in axes)
    return array._view(Transpose(order)) if isinstance(array, ArrayTracer) else array


def swapaxes(array: Tracer, axis1: int, axis2: int) -> Tracer:
    order = list(range(array.ndim))
    first, second = (normalize_axis_index(axis, array.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(array, order)


def matrix_transpose(array: Tracer) -> Tracer:
    if array.ndim < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(array, -1, -2)


def squeeze(array: Tracer, axis: Any = None) -> Any:
    shape = array.shape
    if axis is None:
        axis = [axis for axis, size in enumerate(shape) if size == 1]
    elif not shape and axis in (0, -1):
        axis = ()
    axes = normalize_axis_tuple(axis, len(shape))
    if any(shape[axis] != 1 for axis in axes):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return reshape(array, [size for axis, size in enumerate(shape) if axis not in axes]) if axes else array


def _is_view(array: ArrayTracer, shape: tuple[Any, ...]) -> bool | None:
    """Whether NumPy reshapes without a copy, or None if that depends on a layout that it chooses."""
    sizes = hints(shape)
    phantom = array._phantom()
    try:
        reshaped = phantom.reshape(sizes, copy=False)
    except ValueError:
        # With one element along a run-time axis, NumPy might not copy.
        for size in array.shape:
            bool(size > 1)
        return False if array._buffer.has_known_layout() else None
    long = [[size for size in each.shape if size != 1] for each in (phantom, reshaped)]
    return True if array._buffer.has_known_layout() or long[0] == long[1] else None


def reshape(source: Tracer, *sizes: Any, order: str | None = "C", copy: bool | None = None) -> Any:
    if order == "F":
        return transpose(reshape(transpose(source), _spread(sizes)[::-1], copy=copy))
    if order not in ("C", None) and not source._is_ordered():
        current().refuse(f"order={order!r} depends on the layout in memory; use 'C' or 'F'")
    array = asarray(source)
    is_symbolic = array._known() is None
    shape = tuple(
        size if type(size) is Scalar and size._extent and is_symbolic else operator.index(size)
        for size in _spread(sizes)
    )
    step = Reshape(shape)
    if is_symbolic:
        whole = array._through_steps(array._buffer.value)  # type: ignore[arg-type]
        attempt(lambda: step.read(current(), whole), np.reshape, (array, shape), {})
    else:
        array._phantom().reshape(shape)
    is_view = False if copy else _is_view(array, shape)
    if is_view:
        return array._view(step) if shape or isinstance(source, ArrayTracer) else source
    if copy is False and is_view is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    copied = duplicate(array, "C")._view(step)
    if is_view is None:
        copied._buffer.may_alias(array._buffer)
    return copied


def set_shape(array: ArrayTracer, shape: Any) -> None:
    if array._buffer.origin and not array._steps:
        current().refuse("the shape of the caller's array cannot be changed in place; use `reshape`")
    try:
        view = reshape(array, shape, copy=False)
    except ValueError:
        reshape(array, shape)
        raise AttributeError("Incompatible shape for in-place modification.") from None
    array._buffer, array._steps, array._cache = view._buffer, view._steps, None


def ravel(array: Tracer, order: str | None = "C") -> Any:
    flat = reshape(array, -1, order=order)
    if flat._buffer is array._buffer and not flat._phantom().flags.c_contiguous:
        return duplicate(flat)
    return flat


class Flat:
    """`array.flat`"""

    def __init__(self, base: Any) -> None:
        self.base = base

    def copy(self) -> Any:
        return self.base.flatten()

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        elements = self.copy()
        elements[key] = value
        self.base[...] = elements.reshape(self.base.shape)

    def __len__(self) -> int:
        return int(self.base.size)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.copy().__array__(dtype)


def duplicate(array: Tracer, order: str | None = "K") -> ArrayTracer:
    """A copy."""
    if (elements := array._known()) is not None:
        return known(elements.copy(order or "K"))  # type: ignore[arg-type]
    if order == "F":
        return fresh(transpose(array)._read())._view(Transpose(tuple(reversed(range(array.ndim)))))
    return fresh(array._read(), order == "C" or array._is_ordered())


def astype(
    array: Tracer, dtype: Any, order: str = "K", casting: Any = "unsafe", subok: bool = True, copy: Any = True
) -> Tracer:
    dtype = np.dtype(dtype)
    if not np.can_cast(array.dtype, dtype, casting):
        raise TypeError(f"Cannot cast array data from {array.dtype!r} to {dtype!r} by the rule {casting!r}")
    converted = construct(array, dtype, copy=copy or None, order=order)
    return ScalarTracer(converted._buffer) if isinstance(array, ScalarTracer) else converted


def _has_order(array: Tracer, order: str | None) -> bool | None:
    if order not in ("C", "F") or array.ndim == 0:
        return True
    if not array._buffer.has_known_layout():
        return None
    return bool(array._phantom().flags[order])  # type: ignore[index]


def construct(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
    **unused: Any,
) -> Any:
    """`np.array`."""
    keywords = {"dtype": dtype, "order": order}
    if isinstance(copy, enum.Enum):
        copy = {"ALWAYS": True, "NEVER": False}.get(copy.name)
    if type(object) is Flat:
        object = object.copy()
    if not isinstance(object, Tracer):
        if not any(map(is_variable, leaves(object))):
            array = fold(np.array, (object,), keywords)[0]
        else:
            typed = {} if dtype is None else {"dtype": np.dtype(dtype)}

            def build() -> Any:
                return current().invoke("array", lower(object), **typed)

            array = fresh(attempt(build, np.array, (object,), keywords), order != "F")
    elif dtype is not None and np.dtype(dtype) != object.dtype:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        if object._known() is not None:
            array = fold(np.array, (object,), keywords)[0]
        else:

            def convert() -> Any:
                return current().invoke("astype", object._read(), np.dtype(dtype))

            is_ordered = order == "C" or (order != "F" and object._is_ordered())
            array = fresh(attempt(convert, np.astype, (object, dtype), {}), is_ordered)
    elif not copy and isinstance(object, ArrayTracer) and (fits := _has_order(object, order)) is not False:
        array = object
        if fits is None:
            array = duplicate(object, order)
            array._buffer.may_alias(object._buffer)
    else:
        array = duplicate(object, order)
    return array[(None,) * (ndmin - array.ndim)] if ndmin > array.ndim else array


def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, **unused: Any) -> ArrayTracer:
    array: ArrayTracer = construct(a, dtype, copy=copy, order=order)
    return array


def contiguous(order: str) -> Callable[..., Any]:
    return lambda a, dtype=None, **unused: construct(a, dtype, copy=None, order=order, ndmin=1)


def part(array: Tracer, name: str) -> Any:
    """`.real` or `.imag`."""
    if isinstance(array, ScalarTracer):
        return result(current().invoke(name, array._read()))
    assert isinstance(array, ArrayTracer)
    if array.dtype.kind == "c":
        return array._view(Part(name))
    if name == "real":
        return array
    return array._view(Derived(lambda whole: current().invoke(name, whole), getattr, name))


def derive(function: Callable[..., Any], name: str, array: Any, *arguments: Any) -> ArrayTracer:
    """A view that the builder's function of this name reads."""
    base = asarray(array)
    if any(map(is_variable, leaves(arguments))):
        base._buffer.forget()
    step = Derived(
        lambda whole: current().invoke(name, whole, *static(arguments)),
        lambda array, arguments: function(array, *arguments),
        tuple(tuple(item) if is_sequence(item) else item for item in arguments),
    )
    view = attempt(lambda: base._view(step), function, (base, *arguments), {})
    # On a known array nothing has been built, so NumPy has yet to check the arguments.
    view._phantom()
    return view


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ArrayTracer:
    return derive(np.diagonal, "diagonal", a, *map(operator.index, (offset, axis1, axis2)))


def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[ArrayTracer, ...]:
    arrays = [asarray(each) for each in args]
    shape = np.broadcast_shapes(*(tuple(map(int, array.shape)) for array in arrays))
    return tuple(array if array.shape == shape else broadcast_to(array, shape) for array in arrays)


def broadcast_to(array: Any, shape: Any, subok: bool = False) -> ArrayTracer:
    sizes = (size if type(size) is Scalar and size._extent else int(size) for size in _spread((shape,)))
    return derive(np.broadcast_to, "broadcast_to", array, tuple(sizes))
