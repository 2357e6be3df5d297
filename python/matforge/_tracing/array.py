"""The stand-ins for arrays and NumPy scalars. methods.py gives them NumPy's methods and operators."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._native import Value
from . import scalar
from .buffer import Buffer, Step, Transpose, is_row_major, view_of
from .scalar import Dispatched, Scalar
from .trace import Array, Size, current


class Tracer(Dispatched):
    """A view of a buffer. Its own attributes start with `_`, to keep clear of NumPy's."""

    __slots__ = ("__weakref__", "_buffer", "_cache", "_steps")

    def __init__(self, buffer: Buffer, steps: tuple[Step, ...] = ()) -> None:
        self._buffer, self._steps = buffer, steps
        self._cache: tuple[Value, Value] | None = None

    def _known(self) -> Array | None:
        """The elements, if they do not depend on the inputs."""
        self._buffer.check()
        return self._phantom() if self._buffer.value is None else None

    def _phantom(self) -> Array:
        return view_of(self._buffer.phantom(), self._steps)

    def _read(self) -> Value:
        trace = self._buffer.trace
        if (known := self._known()) is not None:
            return trace.constant(known)
        return self._through_steps(self._buffer.read())

    def _through_steps(self, whole: Value) -> Value:
        if self._cache is None or self._cache[0] is not whole:
            value = whole
            for step in self._steps:
                value = step.read(self._buffer.trace, value)
            self._cache = whole, value
        return self._cache[1]

    def _write(self, value: Value) -> None:
        """Replaces the elements with a value of the same type and shape."""
        trace = self._buffer.trace
        if self._is_read_only():
            raise ValueError("assignment destination is read-only")
        wholes = [self._buffer.read()] if self._steps else []
        for step in self._steps[:-1]:
            wholes.append(step.read(trace, wholes[-1]))
        for step, whole in reversed(list(zip(self._steps, wholes, strict=True))):
            value = step.write(trace, whole, value)
        self._buffer.write(value)

    def _is_read_only(self) -> bool:
        return (bool(self._steps) or self._buffer.layout is not None) and not self._phantom().flags.writeable

    def _type(self) -> tuple[np.dtype[Any], list[Size]]:
        if self._buffer.value is None:
            known = self._phantom()
            return known.dtype, list(known.shape)
        return self._buffer.trace.builder.type(self._through_steps(self._buffer.value))

    def _is_ordered(self) -> bool:
        if not self._buffer.has_known_layout():
            return self.ndim < 2
        if self._buffer.is_ordered and not any(type(step) is Transpose for step in self._steps):
            return True
        return is_row_major(self._phantom())

    def _concrete(self, use: str) -> Array:
        known = self._known()
        if known is None:
            current().refuse(f"{use} needs the values in an array, which are not known while tracing")
        return known

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type()[0]

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(scalar.size(self._buffer.trace, size) for size in self._type()[1])

    @property
    def ndim(self) -> int:
        return len(self._type()[1])

    @property
    def size(self) -> Any:
        sizes = [size for size in self.shape if type(size) is Scalar or size != 1]
        return math.prod(sizes[1:], start=sizes[0]) if sizes else 1

    if TYPE_CHECKING:

        def __getitem__(self, key: Any) -> Any: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...

    def __bool__(self) -> bool:
        known = self._known()
        if known is None:
            current().refuse(
                "a branch depends on the values in an array, which are not known while tracing; "
                "compute both sides and choose with np.where"
            )
        return bool(known)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        known = self._concrete("code that matforge cannot look into")
        return np.array(known, dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(self._concrete("making text"))

    def __str__(self) -> str:
        return str(self._concrete("making text"))

    def __format__(self, specification: str) -> str:
        return format(self._concrete("making text"), specification)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._concrete("pickling").__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        if self._known() is None or name in ("base", "data", "ctypes", "view", "resize"):
            current().refuse(f"`.{name}` is not supported on an array that is being traced")
        found = getattr(self._known(), name)
        if not callable(found):
            return found
        from .calls import call

        return lambda *arguments, **keywords: call(getattr(np.ndarray, name), (self, *arguments), keywords)


class ScalarTracer(Tracer):
    """A NumPy scalar, which cannot be changed."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type


class NumberTracer(ScalarTracer):
    """A Python number that is taken from an array. It has the type of the arrays that it meets."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.dtype.type().item())


class ArrayTracer(Tracer):
    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def _view(self, step: Step) -> ArrayTracer:
        view = ArrayTracer(self._buffer, (*self._steps, step))
        if self._buffer.value is not None:
            whole = self._buffer.value
            view._cache = whole, step.read(self._buffer.trace, self._through_steps(whole))
        return view


def fresh(value: Value, is_ordered: bool = True) -> ArrayTracer:
    """A new array. `is_ordered` says that NumPy would lay it out in row-major order."""
    trace = current()
    is_ordered = is_ordered or len(trace.builder.type(value)[1]) < 2
    return ArrayTracer(Buffer(trace, value, None, is_ordered))


def result(value: Value, is_ordered: bool = True) -> Tracer:
    """The same, but a scalar if it has no axes, as most of NumPy's results are."""
    array = fresh(value, is_ordered)
    return array if array.ndim else ScalarTracer(array._buffer)


def known(array: Array) -> ArrayTracer:
    """Takes over an array that NumPy has just made, so that traced values can be written into it."""
    return ArrayTracer(Buffer(current(), None, array, is_row_major(array)))


def is_sequence(value: Any) -> bool:
    return issubclass(type(value), list | tuple | deque)


def leaves(value: Any) -> Iterator[Any]:
    """What is in nested sequences, dictionaries and slices."""
    if is_sequence(value):
        for item in value:
            yield from leaves(item)
    elif type(value) is dict:
        yield from leaves(list(value.values()))
    elif type(value) is slice:
        yield from (value.start, value.stop, value.step)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    kind = type(value)
    if is_sequence(value):
        items = [map_leaves(function, item) for item in value]
        if not issubclass(kind, tuple):
            return items
        return tuple.__new__(kind, items) if hasattr(kind, "_fields") else tuple(items)
    if kind is dict:
        return {key: map_leaves(function, item) for key, item in value.items()}
    if kind is slice:
        return slice(*map(function, (value.start, value.stop, value.step)))
    return function(value)


def is_variable(value: Any) -> bool:
    """Whether a leaf can differ from call to call."""
    return type(value) is Scalar or (isinstance(value, Tracer) and value._buffer.value is not None)
