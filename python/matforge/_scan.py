"""`matforge.scan`: a loop that carries state, as one node of the graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._jit import Jit
from ._native import Refusal
from ._tracing import operands, scalar, views
from ._tracing.array import fresh, leaves, map_leaves, result
from ._tracing.trace import active, current

Carry = TypeVar("Carry")
Step = Callable[[Any, Any], tuple[Any, Any]]


def scan(
    function: Callable[[Carry, Any], tuple[Carry, Any]],
    init: Carry,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Carry, Any]:
    """Runs `carry, y = function(carry, x)` for each `x` along the first axis of `xs`, in one kernel.

    Returns the last carry, and the `y`s stacked. Each of `init`, `xs` and `y` is an array, a number, None, or
    a tuple, list or dictionary of those. With `reverse` the steps run from the end, and `y[i]` still comes
    from `xs[i]`.
    """
    found: tuple[Carry, Any] = (_scan if active.trace else _compiled)(function, init, xs, length, reverse)
    return found


def _flatten(tree: Any) -> list[Any]:
    return [leaf for leaf in leaves(tree) if leaf is not None]


def _unflatten(tree: Any, items: Any) -> Any:
    remaining = iter(items)
    return map_leaves(lambda leaf: None if leaf is None else next(remaining), tree)


def _outline(tree: Any) -> str:
    return repr(_unflatten(tree, itertools.repeat(...))).replace("Ellipsis", "array")


def _scan(function: Step, init: Any, xs: Any, length: Any, reverse: bool) -> tuple[Any, Any]:
    shapes = [np.shape(x) for x in _flatten(xs)]
    if not all(shapes):
        raise ValueError("each of xs needs an axis to scan over")
    lengths = [shape[0] for shape in shapes] + [length] * (length is not None)
    if not lengths or lengths[0] < 0 or any(other != lengths[0] for other in lengths):
        raise ValueError(
            f"scan needs one length, from xs or from length=, not {list(map(scalar.hint, lengths))}"
        )
    return (_build if active.trace else _loop)(function, init, xs, lengths[0], reverse)


_compiled: Jit[..., Any] = Jit(_scan)
_compiled._warns = False


def _step(function: Step, carry: Any, x: Any) -> tuple[Any, Any]:
    returned = function(carry, x)
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise TypeError("the function of a scan must return a pair: the next carry, and the step's output")
    if _outline(returned[0]) != _outline(carry):
        raise TypeError(
            f"the carry of a scan starts as {_outline(carry)}, but becomes {_outline(returned[0])}"
        )
    return returned


def _loop(function: Step, init: Any, xs: Any, length: int, reverse: bool) -> tuple[Any, Any]:
    """What a scan means, in NumPy."""
    carry, ys = init, []
    for position in reversed(range(length)) if reverse else range(length):
        carry, y = _step(function, carry, _unflatten(xs, (x[position].copy() for x in _flatten(xs))))
        ys.append([np.array(leaf) for leaf in _flatten(y)])
    return carry, _unflatten(y, map(np.stack, zip(*(ys[::-1] if reverse else ys), strict=True)))


def _build(function: Step, init: Any, xs: Any, length: Any, reverse: bool) -> tuple[Any, Any]:
    trace = current()
    starts = _flatten(init)
    dtypes = [views.asarray(start).dtype for start in starts]
    is_weak = [start.__class__ in (bool, int, float, complex) for start in starts]
    if any(is_weak):
        dtypes = _first_types(function, init, xs, dtypes, is_weak)
    values = [views.asarray(start, dtype)._read() for start, dtype in zip(starts, dtypes, strict=True)]
    rows = [views.asarray(x)._read() for x in _flatten(xs)]
    carries, slices = trace.builder.begin_scan(values, rows, operands.static(length), bool(reverse))
    with trace.loop():
        carry, y = _step(
            function, _unflatten(init, map(result, carries)), _unflatten(xs, map(result, slices))
        )
        nexts = [_next(start, new) for start, new in zip(carries, _flatten(carry), strict=True)]
        outputs = [views.asarray(leaf)._read() for leaf in _flatten(y)]
    try:
        finals, stacked = trace.builder.end_scan(nexts, outputs)
    except Refusal as refusal:
        trace.refuse(f"this scan is not supported: {refusal.args[0]}")
    return _unflatten(init, map(result, finals)), _unflatten(y, map(fresh, stacked))


def _first_types(function: Step, init: Any, xs: Any, dtypes: list[Any], is_weak: list[bool]) -> list[Any]:
    """The types of the carry after one step, for the parts of it that start as Python numbers."""

    def example(x: Any) -> Any:
        array = views.asarray(x)
        return result(current().invoke("zeros", tuple(array._type()[1][1:]), dtype=array.dtype))

    with current().loop():
        copies = (
            leaf if weak else views.construct(leaf)
            for leaf, weak in zip(_flatten(init), is_weak, strict=True)
        )
        carry, _ = _step(function, _unflatten(init, copies), _unflatten(xs, map(example, _flatten(xs))))
        news = [views.asarray(leaf).dtype for leaf in _flatten(carry)]
    return [new if weak else old for old, new, weak in zip(dtypes, news, is_weak, strict=True)]


def _next(start: Any, new: Any) -> Any:
    before = result(start)
    is_weak = new.__class__ in (bool, int, float, complex)
    after = views.asarray(new, np.result_type(before.dtype, new.__class__()) if is_weak else None)
    if before._type() != after._type():
        kinds = [f"{each.dtype}{list(map(scalar.hint, each.shape))}" for each in (before, after)]
        raise TypeError(f"a part of the carry of a scan starts as {kinds[0]}, but becomes {kinds[1]}")
    return after._read()
