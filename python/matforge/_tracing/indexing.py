"""`x[key]` and `x[key] = value`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from . import selection
from .array import ArrayTracer, ScalarTracer, Tracer, fresh, is_variable, leaves, map_leaves, result
from .buffer import Index
from .operands import attempt, fold, lower, lower_value, static
from .scalar import Scalar, decide, hint
from .trace import current


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def _is_traced_mask(item: Any) -> bool:
    return isinstance(item, Tracer) and item.dtype == bool and item._known() is None


def _is_basic(key: tuple[Any, ...]) -> bool:
    return all(item is None or item is ... or type(item) is slice or _is_integer(item) for item in key)


def _axes(array: Tracer, key: tuple[Any, ...]) -> list[int | None]:
    """The axis that each item of a basic index applies to, where that is plain."""
    named = [item is not None and item is not ... for item in key]
    axes: list[int | None] = []
    axis = 0
    for item, is_named in zip(key, named, strict=True):
        axes.append(axis if is_named and axis < array.ndim else None)
        axis += max(array.ndim - sum(named), 0) if item is ... else is_named
    return axes


def _normalise(array: Tracer, source: Any) -> tuple[Any, ...]:
    """A key as a tuple, whose variable integers are known to be in bounds."""
    key = tuple(source) if issubclass(type(source), tuple) else (source,)
    if not _is_basic(key):
        return tuple(_slice(item, None) if type(item) is slice else item for item in key)

    def item(item: Any, axis: int | None) -> Any:
        if type(item) is slice:
            return _slice(item, None if axis is None else array.shape[axis])
        if type(item) is Scalar:
            fits = axis is not None and -array.shape[axis] <= item < array.shape[axis]
            return item if fits else item._pin()
        return int(item) if issubclass(type(item), np.integer) else item

    return tuple(map(item, key, _axes(array, key)))


def _slice(item: slice, size: Any) -> slice:
    """Keeps the bounds variable if they are sizes, or a fixed distance apart."""
    start, stop, step = item.start, item.stop, None if item.step is None else operator.index(item.step)
    is_window = is_variable(start) and is_variable(stop) and _is_integer(start) and _is_integer(stop)
    if is_window and (isinstance(start, Tracer) or isinstance(stop, Tracer)):
        return slice(start, stop, step)
    if (
        is_window
        and size is not None
        and not start._extent
        and (step or 1) > 0
        and 0 <= start <= stop <= size
    ):
        return slice(start, stop, step)
    return slice(_bound(start), _bound(stop), step)


def _bound(bound: Any) -> Any:
    if bound is None or (type(bound) is Scalar and bound._extent):
        return bound
    return operator.index(bound)


def _lower_item(item: Any) -> Any:
    if type(item) is not slice:
        return lower(item)
    if isinstance(item.start, Tracer) or isinstance(item.stop, Tracer):
        return lower(item)
    if type(item.start) is Scalar and not item.start._extent:
        start = lower(item.start)
        return slice(
            start, current().invoke("add", start, decide(operator.sub, item.stop, item.start)), item.step
        )
    return static(item)


def _lower(key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(_lower_item, key))


def _example(array: Tracer, key: tuple[Any, ...]) -> tuple[Any, ...]:
    """A key without traced values that gives a view with the same shape and strides."""

    def item(item: Any, axis: int | None) -> Any:
        if type(item) is not slice or not any(isinstance(bound, Tracer) for bound in leaves(item)):
            return 0 if isinstance(item, Tracer) else map_leaves(hint, item)
        trace, step = current(), item.step or 1
        line = trace.invoke("zeros", array._type()[1][axis or 0])
        count = trace.hint(trace.builder.type(trace.builder.get(line, lower(item)))[1][0])
        return slice(0, count * step, step) if step > 0 else slice(-1, count * step - 1, step)

    return tuple(map(item, key, _axes(array, key)))


def get(array: Tracer, source: Any) -> Any:
    key = _normalise(array, source)
    if selection.is_chosen_by(key):
        return selection.select(array, key)
    if selection.is_involved(key) or any(map(_is_traced_mask, key)):
        selection.refuse("indexing with a mask that is not the first index")
    is_constant = not any(map(is_variable, leaves(key)))
    is_basic = _is_basic(key)
    is_element = is_basic and len(key) == array.ndim and all(map(_is_integer, key))
    if is_constant and array._known() is not None:
        if is_element or not is_basic:
            return fold(operator.getitem, (array, key), {})[0]
        array._phantom()[key]

    def build() -> Any:
        lowered = _lower(key)
        if is_basic and not is_element and isinstance(array, ArrayTracer):
            if not is_constant:
                array._buffer.forget()
            # With an ellipsis, NumPy gives a view even if no axis is left.
            whole = key if any(item is ... for item in key) else (*key, ...)
            return array._view(Index(whole, lowered, _example(array, whole), source))
        value = current().builder.get(array._read(), lowered)
        has_ellipsis = any(item is ... for item in key)
        is_ordered = array._is_ordered() and not any(type(item) is slice for item in key) and not has_ellipsis
        return (fresh if has_ellipsis else result)(value, is_ordered)

    return attempt(build, operator.getitem, (array, key), {})


def _is_same_view(array: ArrayTracer, source: Any, value: Any) -> bool:
    """Whether `value` is `array[source]`, as at the end of `array[source] += ...`."""
    if type(value) is not ArrayTracer or value._buffer is not array._buffer or not value._steps:
        return False
    *steps, last = value._steps
    has_same_steps = list(map(id, steps)) == list(map(id, array._steps))
    return has_same_steps and type(last) is Index and last.source is source


def assign(array: ArrayTracer, source: Any, value: Any) -> None:
    if array._is_read_only():
        raise ValueError("assignment destination is read-only")
    if _is_same_view(array, source, value):
        return
    key = _normalise(array, source)
    if selection.is_chosen_by(key):
        selection.assign(array, key, value)
        return
    if selection.is_involved((key, value)):
        selection.refuse("this assignment")
    if not any(map(is_variable, leaves((array, key, value)))):
        array._buffer.before_write()
        fold(operator.setitem, (array, key, value), {})
        return

    def build() -> None:
        # NumPy converts a Python number straight to the array's type, not to one that holds both.
        new = value._read() if isinstance(value, ScalarTracer) else lower_value(value, array)
        array._write(current().builder.set(array._read(), _lower(key), new))

    attempt(build, operator.setitem, (array, key, value), {})
