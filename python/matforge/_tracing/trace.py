"""The state of one run of the user's function."""

from __future__ import annotations

import contextlib
import linecache
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _native
from .._errors import TraceError
from . import policy
from .program import Place, Program, Ref

if TYPE_CHECKING:
    from .buffer import Buffer

Size = int | _native.Extent
Array = np.ndarray[Any, Any]

LARGEST_TABLE = 1024
"""A constant array with more elements is passed to the kernel, not compiled into it."""

LIBRARIES = ("numpy", "scipy", "matforge")


class Retrace(BaseException):
    """Ends a trace that has left to run time what Python needs now. The next one knows better."""


class Concessions:
    """What earlier attempts at one call have shown must be compiled in."""

    def __init__(self) -> None:
        self.sizes: set[int] = set()
        self.everything = False


class _Active(threading.local):
    trace: Trace | None = None


active = _Active()


def current() -> Trace:
    if active.trace is None:
        raise TraceError("a value from a traced function was used after the call, or in another thread")
    return active.trace


def package_of(namespace: dict[str, Any]) -> str:
    return str(dict.get(namespace, "__name__")).partition(".")[0]


def user_line() -> str:
    """The innermost line that is neither ours nor a library's."""
    frame = sys._getframe()
    while frame.f_back and package_of(frame.f_globals) in (*LIBRARIES, *sys.stdlib_module_names):
        frame = frame.f_back
    file, line = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(file, line).strip()
    return f'\n  File "{file}", line {line}, in {frame.f_code.co_name}' + (source and f"\n    {source}")


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


class Trace:
    def __init__(self, arguments: int, strict: bool, history: policy.History, conceded: Concessions) -> None:
        self.builder = _native.Builder(strict)
        self.program = Program(arguments)
        self.strict, self.history, self.conceded = strict, history, conceded
        self.inputs: list[tuple[str, Ref]] = []
        """The name of each input of the kernel, and its slot."""
        self.arrays: list[Buffer] = []
        """The caller's arrays."""
        self.mirrors: dict[Ref, Ref] = {}
        """For the slot of each array that stands for one on a card, the slot of that one."""
        self.written: list[Buffer] = []
        self.overlap_matters = False
        """One of the caller's arrays is used after another has been written."""
        self.calls: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        """Calls to be made after every run of the kernel."""
        self.checks: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        """Calls that come before those, and raise if the traced code would have."""
        self.symbols: list[int] = []
        """The value in this call of each run-time size."""
        self.guess: int | None = None
        """The size that is left to run time although it has never changed."""
        self.has_variables = False
        self.loop_depth = 0
        self.failure: BaseException | None = None
        """Fails the trace even if the user's code catches it."""
        self._sizes: dict[int, Size] = {}
        self._numbers: dict[Ref, _native.Value] = {}

    def refuse(self, problem: str) -> NoReturn:
        error = TraceError(problem + user_line())
        self.failure = self.failure or error
        raise error from None

    def inline(self, strict: bool) -> None:
        """Checks that a compiled function can become part of this one."""
        if strict and not self.strict:
            self.refuse("a strict function can be called only from another strict one")

    def require(self, condition: Any, complaint: str) -> None:
        """Fails the calls in which a traced truth value is false."""
        self.checks.append((_require, (condition, complaint)))

    def retrace(self, sizes: Iterable[int]) -> NoReturn:
        self.conceded.sizes.update(sizes)
        self.failure = Retrace()
        raise self.failure from None

    @contextlib.contextmanager
    def loop(self) -> Iterator[None]:
        """Around the body of a scan, which runs once while tracing and many times in the kernel."""
        calls, checks = len(self.calls), len(self.checks)
        self.loop_depth += 1
        try:
            yield
        except Exception as error:
            # The builder cannot go on with a loop that never ends.
            self.failure = self.failure or error
            raise
        finally:
            self.loop_depth -= 1
        if len(self.calls) > calls:
            self.refuse("the body of a scan cannot print; return the value as an output")
        del self.checks[checks:]

    def hint(self, size: Size) -> int:
        """The value of a size in this call."""
        return size if isinstance(size, int) else size.resolve(self.symbols)

    def sizes_behind(self, shape: Iterable[Size]) -> frozenset[int]:
        """The values of the run-time sizes on which a shape depends."""
        extents = (size for size in shape if not isinstance(size, int))
        return frozenset(self.symbols[number] for extent in extents for number in extent.symbols())

    def shape_of(self, path: str, shape: tuple[int, ...]) -> list[Size]:
        """Decides which sizes of an input are left to run time. Equal sizes are taken to stay equal."""
        for axis, size in enumerate(shape):
            varies = self.history.size_varies(path, shape, axis)
            if size in self._sizes:
                continue
            self._sizes[size] = size
            if size < 2 or size in self.conceded.sizes or self.conceded.everything:
                continue
            if not varies:
                if not policy.looks_like_batch(shape, axis) or size < (self.guess or 0):
                    continue
                if self.guess is not None:
                    self.retrace([self.guess])
                self.guess = size
            self._sizes[size] = _native.Extent(len(self.symbols))
            self.symbols.append(size)
            self.has_variables = True
        return [self._sizes[size] for size in shape]

    def check_sizes(self, function: _native.Function) -> None:
        """Starts again if a run-time size has turned out to be too small, or that of a matrix."""
        if not function.suits(self.symbols):
            self.retrace(self.symbols)
        repeated, summed = function.inner_sizes()
        for number, size in enumerate(self.symbols):
            is_guess = size == self.guess
            if (number in repeated and (is_guess or size <= policy.SMALL)) or (
                number in summed and is_guess and size <= policy.LONGEST_FIXED_SUM
            ):
                self.retrace([size])

    def input(self, place: Place, array: Array, shape: Iterable[Size]) -> _native.Value:
        self.inputs.append((place.path, place.ref))
        return self.builder.input(array, list(shape))

    def number(self, place: Place, hint: Any) -> _native.Value:
        """A number that is computed in Python on every call, as an input."""
        if place.ref not in self._numbers:
            is_direct = type(hint) in (int, float, np.float64)
            ref = place.ref if is_direct else self.program.compute(np.asarray, place.ref)
            self.inputs.append((place.path, ref))
            example = np.asarray(hint)
            is_weak = not isinstance(hint, np.generic)
            value = self.builder.weak_input(example) if is_weak else self.builder.input(example, [])
            self._numbers[place.ref] = value
        return self._numbers[place.ref]

    def constant(self, array: Array) -> _native.Value:
        if not _native.supports(array.dtype):
            self.refuse(f"arrays of type {array.dtype} are not supported")
        dtype = array.dtype.newbyteorder("=")
        items = np.ascontiguousarray(array).reshape(-1).view(f"V{dtype.itemsize}")
        if array.size == 0 or (items[-1] == items[0] and (items == items[0]).all()):
            fill = array.flat[0].item() if array.size else 0
            return self.invoke("full", array.shape, fill, dtype=dtype)
        if array.size <= LARGEST_TABLE:
            return self.invoke("array", array.tolist(), dtype=dtype)
        table = np.array(array, dtype, order="C")
        return self.input(Place(self.program.constant(table), "constant"), table, table.shape)

    def invoke(self, name: str, *arguments: Any, **keywords: Any) -> _native.Value:
        """Calls a function of the builder that has one result."""
        result = self.builder.invoke(name, arguments, keywords)
        assert isinstance(result, _native.Value)
        return result
