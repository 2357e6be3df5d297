"""Mutable memory over the graph's immutable values, and the ways in which a view can look at it."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._native import Value
from . import scalar
from .program import Place
from .trace import Array, Trace, current


class Buffer:
    """What one allocation holds at this point of the program."""

    def __init__(self, trace: Trace, value: Value | None, layout: Array | None, is_ordered: bool) -> None:
        self.trace = trace
        self.value = value
        """The contents, or None while they are known: then `layout` holds them, and NumPy works on it."""
        self.layout = layout
        """An array with NumPy's strides for this memory. Without one, they are row-major if `is_ordered`."""
        self.is_ordered = is_ordered
        self.origin: Place | None = None
        """Where the caller has it."""
        self.is_copy = False
        """The kernel cannot work on the caller's array itself."""
        self.loop_depth = trace.loop_depth
        self._twins: list[weakref.ref[Buffer]] = []
        self._is_in_doubt = False

    def read(self) -> Value:
        self.check()
        if self.origin and any(other is not self for other in self.trace.written):
            self.trace.overlap_matters = True
        return self.trace.constant(self.phantom()) if self.value is None else self.value

    def write(self, value: Value) -> None:
        self.before_write()
        if self.origin and self not in self.trace.written:
            self.trace.program.check("writable", self.origin.ref)
            self.trace.overlap_matters |= bool(self.trace.written)
            self.trace.written.append(self)
        self.value = value

    def forget(self) -> None:
        """Stops working on the contents with NumPy, because a view of them depends on the inputs."""
        self.value = self.read()

    def before_write(self) -> None:
        self.check()
        if self.loop_depth < self.trace.loop_depth:
            self.trace.refuse("the body of a scan cannot write to an outer array; put the array in the carry")
        for twin in self._twins:
            if other := twin():
                other._is_in_doubt = True

    def check(self) -> None:
        if current() is not self.trace:
            current().refuse("an array from another traced call was kept")
        if self.loop_depth > self.trace.loop_depth:
            self.trace.refuse("an array from the body of a scan is used outside it; return it as an output")
        if self._is_in_doubt:
            self.trace.refuse(
                "this array may share memory with one that has been written, depending on the layout that "
                "NumPy would choose; copy one of the two"
            )

    def may_alias(self, other: Buffer) -> None:
        """Records that NumPy may or may not have made one a view of the other."""
        for twin in [other, *filter(None, (twin() for twin in other._twins))]:
            self._twins.append(weakref.ref(twin))
            twin._twins.append(weakref.ref(self))

    def has_known_layout(self) -> bool:
        return self.layout is not None or self.is_ordered

    def phantom(self) -> Array:
        """An array that NumPy can take views of. Unless the contents are known it must not be read."""
        if self.layout is not None:
            return self.layout
        assert self.value is not None
        dtype, sizes = self.trace.builder.type(self.value)
        return np.empty([self.trace.hint(size) for size in sizes], dtype)


def is_row_major(array: Array) -> bool:
    """Whether NumPy would give a result that is computed from this array row-major order."""
    strides = [abs(stride) for stride, size in zip(array.strides, array.shape, strict=True) if size > 1]
    return all(strides) and strides == sorted(strides, reverse=True)


class Step(Protocol):
    """One operation that makes a view."""

    def read(self, trace: Trace, whole: Value) -> Value: ...

    def write(self, trace: Trace, whole: Value, part: Value) -> Value:
        """`whole`, after its view has become `part`."""

    def in_numpy(self) -> tuple[Callable[..., Any], Any]:
        """A function that takes the same view of an array, and its second argument."""


def hints(argument: Any) -> Any:
    """A shape, or a tuple that holds one, with the sizes of this call."""
    return tuple(map(hints, argument)) if type(argument) is tuple else scalar.hint(argument)


def view_of(array: Array, steps: tuple[Step, ...]) -> Array:
    for step in steps:
        function, argument = step.in_numpy()
        array = function(array, step.example if type(step) is Index else hints(argument))
    return array


@dataclass(frozen=True)
class Index:
    key: tuple[Any, ...]
    lowered: tuple[Any, ...]
    example: tuple[Any, ...]
    """A key that NumPy can use on a phantom."""
    source: Any
    """The object that was between the brackets."""

    def read(self, trace: Trace, whole: Value) -> Value:
        return trace.builder.get(whole, self.lowered)

    def write(self, trace: Trace, whole: Value, part: Value) -> Value:
        return trace.builder.set(whole, self.lowered, part)

    def in_numpy(self) -> tuple[Callable[..., Any], Any]:
        return operator.getitem, self.key


@dataclass(frozen=True)
class Transpose:
    axes: tuple[int, ...]

    def read(self, trace: Trace, whole: Value) -> Value:
        return trace.invoke("transpose", whole, self.axes)

    def write(self, trace: Trace, whole: Value, part: Value) -> Value:
        return trace.invoke("transpose", part, tuple(map(self.axes.index, range(len(self.axes)))))

    def in_numpy(self) -> tuple[Callable[..., Any], Any]:
        return np.ndarray.transpose, self.axes


@dataclass(frozen=True)
class Reshape:
    shape: tuple[Any, ...]

    def read(self, trace: Trace, whole: Value) -> Value:
        sizes = tuple(size._extent if type(size) is scalar.Scalar else size for size in self.shape)
        return trace.invoke("reshape", whole, sizes)

    def write(self, trace: Trace, whole: Value, part: Value) -> Value:
        return trace.invoke("reshape", part, tuple(trace.builder.type(whole)[1]))

    def in_numpy(self) -> tuple[Callable[..., Any], Any]:
        return np.ndarray.reshape, self.shape


@dataclass(frozen=True)
class Part:
    """The real or the imaginary part of complex numbers."""

    name: str

    def read(self, trace: Trace, whole: Value) -> Value:
        return trace.invoke(self.name, whole)

    def write(self, trace: Trace, whole: Value, part: Value) -> Value:
        parts = (part if name == self.name else trace.invoke(name, whole) for name in ("real", "imag"))
        return trace.builder.complex(*parts)

    def in_numpy(self) -> tuple[Callable[..., Any], Any]:
        return getattr, self.name


@dataclass(frozen=True)
class Derived:
    """A view through which nothing can be written, such as a diagonal or a broadcast."""

    build: Callable[[Value], Value]
    function: Callable[[Array, Any], Array]
    argument: Any

    def read(self, trace: Trace, whole: Value) -> Value:
        return self.build(whole)

    def write(self, trace: Trace, whole: Value, part: Value) -> Value:
        trace.refuse("writing through this kind of view is not supported; index the array itself")

    def in_numpy(self) -> tuple[Callable[..., Any], Any]:
        return self.function, self.argument
