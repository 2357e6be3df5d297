"""Numbers that Python can compute before the kernel runs: scalar arguments and run-time sizes.

Arithmetic on them is replayed in Python on every call, so it keeps Python's meaning exactly. A comparison
becomes a guard on its answer, and any other use a guard on the value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from .program import Place, Ref
from .trace import Size, Trace, current

NUMBERS = (bool, int, float, complex, np.number, np.bool_)


class Dispatched:
    """Routes NumPy's two protocols to the tracer."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **keywords: Any) -> Any:
        from .calls import call

        return call(ufunc if method == "__call__" else getattr(ufunc, method), arguments, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        from .calls import call

        return call(function, arguments, keywords)


class Scalar(Dispatched):
    __slots__ = ("_extent", "_hint", "_place", "_sizes", "_trace")

    def __init__(
        self,
        trace: Trace,
        place: Place | None,
        hint: Any,
        sizes: frozenset[int] = frozenset(),
        extent: _native.Extent | None = None,
    ) -> None:
        self._trace, self._place, self._hint, self._sizes, self._extent = trace, place, hint, sizes, extent

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._hint)

    def _where(self) -> Place:
        if current() is not self._trace:
            current().refuse("a number from another traced call was kept")
        return self._place or Place(self._trace.program.load("size", detail=self._extent), "size")

    def _pin(self) -> Any:
        """The value, which every call that reuses the trace must have too."""
        if self._sizes:
            self._trace.retrace(self._sizes)
        self._trace.program.expect("equal", self._where().ref, self._hint)
        return self._hint

    def _operand(self, integers: list[np.dtype[Any]]) -> Any:
        """For the builder, in an operation whose other operands have these integer types."""
        if type(self._hint) is int:
            limits = [np.iinfo(dtype) for dtype in (np.dtype(np.int64), *integers)]
            is_size = self._extent is not None and all(limit.bits == 64 for limit in limits)
            low, high = max(limit.min for limit in limits), min(limit.max for limit in limits)
            if not is_size and not low <= self <= high:  # type: ignore[operator]
                return self._pin()
        return self._trace.number(self._where(), self._hint)

    def __bool__(self) -> bool:
        return bool(decide(bool, self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self._hint, name):
            raise AttributeError(f"'{type(self._hint).__name__}' object has no attribute '{name}'")
        if name in ("real", "imag"):
            return compute(operator.attrgetter(name), self)
        return getattr(self._hint if name in ("dtype", "ndim", "shape", "size") else self._pin(), name)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._pin(), dtype)

    def __copy__(self) -> Scalar:
        return self

    def __deepcopy__(self, memo: Any) -> Scalar:
        return self


def size(trace: Trace, extent: Size) -> int | Scalar:
    if isinstance(extent, int):
        return extent
    return Scalar(trace, None, trace.hint(extent), trace.sizes_behind([extent]), extent)


def pinned(value: Any) -> Any:
    return value._pin() if type(value) is Scalar else value


def hint(value: Any) -> Any:
    return value._hint if type(value) is Scalar else value


def is_number(value: Any) -> bool:
    """Whether it is a real Python or NumPy number, or a `Scalar`."""
    return issubclass(type(value), (Scalar, *NUMBERS))


def _replay(function: Callable[..., Any], operands: tuple[Any, ...]) -> tuple[Any, Ref]:
    try:
        result = function(*map(hint, operands))
    except Exception:
        # The user's code may catch it, and so take a path that suits only these values.
        for operand in operands:
            pinned(operand)
        raise
    program = current().program
    refs = (each._where().ref if type(each) is Scalar else program.constant(each) for each in operands)
    return result, program.compute(function, *refs)


def compute(function: Callable[..., Any], *operands: Any) -> Any:
    """Applies a pure function to numbers, on every call."""
    result, ref = _replay(function, operands)
    if not is_number(result) or isinstance(result, bool | np.bool_):
        return decide(function, *operands)
    trace = current()
    if function is operator.pow:
        trace.program.expect("type", ref, type(result))
    sizes = frozenset().union(*(operand._sizes for operand in operands if type(operand) is Scalar))
    return Scalar(trace, Place(ref, "number"), result, sizes)


def decide(function: Callable[..., Any], *operands: Any) -> Any:
    """The same, for a result that the trace may depend on."""
    result, ref = _replay(function, operands)
    current().program.expect("equal", ref, result)
    return result


def _binary(function: Callable[..., Any], is_reflected: bool) -> Callable[[Scalar, Any], Any]:
    def method(self: Scalar, other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        if function is operator.eq and type(other) is Scalar and self._extent is not None:
            return self._extent == other._extent or decide(function, self, other)
        if function is divmod:
            left, right = (other, self) if is_reflected else (self, other)
            return left // right, left % right  # type: ignore[operator]
        return compute(function, other, self) if is_reflected else compute(function, self, other)

    return method


def _define_operators() -> None:
    def unary(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *more: compute(function, self, *more)

    def conversion(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *more: function(self._pin(), *more)

    arithmetic = "add sub mul truediv floordiv mod pow lshift rshift and or xor divmod"
    for name in arithmetic.split():
        function = getattr(operator, f"__{name}__", divmod)
        function = operator.pow if name == "pow" else function
        setattr(Scalar, f"__{name}__", _binary(function, False))
        setattr(Scalar, f"__r{name}__", _binary(function, True))
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(Scalar, f"__{name}__", _binary(getattr(operator, name), False))
    pure = (operator.neg, operator.pos, operator.invert, abs, round, math.floor, math.ceil, math.trunc)
    for function in pure:
        setattr(Scalar, f"__{function.__name__}__", unary(function))
    for function in (operator.index, int, float, complex, hash, str, repr, format):
        setattr(Scalar, f"__{function.__name__}__", conversion(function))


_define_operators()
