"""Moves operands between the user's code, the builder and NumPy."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .._native import Refusal, Value
from . import scalar
from .array import NumberTracer, Tracer, known, leaves, map_leaves
from .scalar import Scalar
from .trace import current

T = TypeVar("T")


def lower(tree: Any, peers: Any = ()) -> Any:
    """For the builder. Python numbers among the operands take the type of the arrays among `peers`."""
    trace = current()

    def dtypes() -> list[np.dtype[Any]]:
        typed = (peer for peer in leaves(peers) if type(peer) is not NumberTracer)
        return [peer.dtype for peer in typed if isinstance(peer, np.ndarray | np.generic)]

    def leaf(value: Any) -> Any:
        if type(value) is NumberTracer and dtypes():
            return trace.invoke("astype", value._read(), np.result_type(*dtypes(), value.__class__()))
        if isinstance(value, Tracer):
            return value._read()
        if type(value) is Scalar:
            return value._operand([dtype for dtype in dtypes() if dtype.kind in "iu"])
        if isinstance(value, np.ndarray | np.generic):
            return trace.constant(np.asarray(value))
        if isinstance(value, range):
            return list(value)
        return np.dtype(value) if isinstance(value, type) else value

    return map_leaves(leaf, tree)


def lower_value(value: Any, peers: Any = ()) -> Value:
    """The same for one array, number or nested list."""
    return current().builder.array(lower(value, peers))


def static(tree: Any) -> Any:
    """For the builder, of arguments such as axes and shapes. Only run-time sizes stay variable."""

    def leaf(value: Any) -> Any:
        if type(value) is Scalar:
            return value._extent or leaf(value._pin())
        if isinstance(value, Tracer):
            return value._concrete("a size or an axis").tolist()
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else lower(value)

    return map_leaves(leaf, tree)


def fold(function: Callable[..., Any], arguments: Any, keywords: Any) -> tuple[Any, bool]:
    """Has NumPy do a call on known arrays. Also tells whether a result is a new view of an argument."""
    given: dict[int, tuple[Any, Tracer]] = {}

    def unwrap(value: Any) -> Any:
        if not isinstance(value, Tracer):
            return scalar.pinned(value)
        array = value._concrete(f"`{getattr(function, '__name__', function)}`")
        given[id(array)] = array, value
        return array

    has_view = False

    def wrap(value: Any) -> Any:
        nonlocal has_view
        if type(value) is not np.ndarray:
            return value
        if id(value) in given:
            return given[id(value)][1]
        bases = [tracer for array, tracer in given.values() if np.may_share_memory(array, value)]
        has_view |= bool(bases)
        tracer = known(value)
        for base in bases:
            tracer._buffer.may_alias(base._buffer)
        return tracer

    function = getattr(function, "_implementation", function)
    result = function(*map_leaves(unwrap, arguments), **map_leaves(unwrap, keywords))
    return map_leaves(wrap, result), has_view


def ask_numpy(function: Callable[..., Any], arguments: Any, keywords: Any) -> None:
    """Raises what NumPy raises for a call with these types and shapes, if anything."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            function(*map_leaves(_stand_in, arguments), **map_leaves(_stand_in, keywords))
        except np.linalg.LinAlgError as error:
            # Zeros are singular, which says nothing about the real operands.
            if not any(word in str(error).lower() for word in ("singular", "definite")):
                raise


def _stand_in(value: Any) -> Any:
    if not isinstance(value, Tracer):
        return scalar.hint(value)
    if (array := value._known()) is not None:
        return array.copy()
    zeros = np.zeros(tuple(map(scalar.hint, value.shape)), value.dtype)
    zeros.flags.writeable = not value._is_read_only()
    kind: Any = value.__class__
    return zeros if kind is np.ndarray else kind(zeros[()])


def attempt(
    build: Callable[[], T],
    function: Callable[..., Any],
    arguments: Any,
    keywords: Any,
    otherwise: Callable[[], T] | None = None,
) -> T:
    """Builds a call. If the builder refuses, NumPy decides whether the call is wrong, and how to say so."""
    try:
        return build()
    except Refusal as refusal:
        problem, is_unsupported = refusal.args
    trace = current()
    operands = list(leaves((arguments, keywords)))
    sizes = set[int]().union(
        *(trace.sizes_behind(operand._type()[1]) for operand in operands if isinstance(operand, Tracer)),
        *(operand._sizes for operand in operands if type(operand) is Scalar),
    )
    if sizes:
        trace.retrace(sizes)
    if any(type(operand) is Scalar for operand in operands):
        trace.conceded.everything = True
        trace.retrace(())
    if not is_unsupported:
        ask_numpy(function, arguments, keywords)
    if otherwise:
        return otherwise()
    trace.refuse(f"this use of `{getattr(function, '__name__', function)}` is not supported: {problem}")
