"""NumPy's functions that the builder cannot have: they write, share memory or look only at types."""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

import numpy as np

from . import calls, linalg, scalar, selection, ufuncs, views
from .array import ArrayTracer, Tracer, is_variable, leaves
from .buffer import Derived
from .operands import ask_numpy, attempt, fold, static
from .trace import current


def _example(value: Any) -> Any:
    """Something of the same type and rank, with one element."""
    if type(value) is ArrayTracer:
        return np.zeros((1,) * value.ndim, value.dtype)
    return value.__class__() if issubclass(type(value), Tracer) else scalar.hint(value)


def _on_examples(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **keywords: function(*map(_example, arguments), **keywords)


def _subscripts(operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """Turns the form of `einsum` that has lists of numbers into the one that has text."""
    if isinstance(operands[0], str):
        return operands[0], operands[1:]
    letters = string.ascii_uppercase + string.ascii_lowercase

    def term(indices: Any) -> str:
        if not all(index is ... or 0 <= index < len(letters) for index in indices):
            raise ValueError("subscript is not within the valid range [0, 52)")
        return "".join("..." if index is ... else letters[index] for index in indices)

    pairs = len(operands) // 2 * 2
    output = "->" + term(operands[-1]) if len(operands) % 2 else ""
    return ",".join(map(term, operands[1:pairs:2])) + output, operands[0:pairs:2]


def _is_view(subscripts: str, array: Tracer) -> bool:
    """Whether an `einsum` of this one array sums nothing."""
    example = _example(array)
    found = np.einsum(subscripts, example)
    return not array.ndim or bool(np.shares_memory(found, example))


def einsum(*operands: Any, out: Any = None, dtype: Any = None, casting: Any = "safe", **options: Any) -> Any:
    if len(operands) < 2:
        return np.einsum(*map(_example, operands))
    subscripts, operands = _subscripts(operands)
    arrays = [views.asarray(operand) for operand in operands]
    if len(arrays) == 1 and out is None and _is_view(subscripts, arrays[0]):
        # NumPy then ignores `dtype`.
        step = Derived(
            lambda whole: current().invoke("einsum", subscripts, whole),
            lambda array, text: np.einsum(text, array),
            subscripts,
        )
        view = attempt(lambda: arrays[0]._view(step), np.einsum, (subscripts, *arrays), {})
        return view if view.ndim else view[()]
    if out is not None or dtype is not None or casting != "safe":
        try:
            np.einsum(subscripts, *map(_example, arrays), out=_example(out), dtype=dtype, casting=casting)
        except TypeError:
            # A mistake in the shapes may come first.
            ask_numpy(np.einsum, (subscripts, *arrays), {"out": out, "dtype": dtype, "casting": casting})
            raise
        if dtype is None:
            dtype = np.result_type(*(array.dtype for array in (*arrays, out) if array is not None))
        arrays = [views.asarray(array, dtype) for array in arrays]
    found = calls.call_plainly(np.einsum, (subscripts, *arrays), options)
    if out is None:
        return found
    if np.shape(found) != ufuncs.destination(out).shape:
        ask_numpy(np.einsum, (subscripts, *arrays), {"out": out, "casting": "unsafe"})
    out[...] = found
    return out


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    source = src if scalar.is_number(src) else views.asarray(src)
    np.copyto(
        np.zeros((), dst.dtype),
        np.zeros((), source.dtype) if hasattr(source, "dtype") else type(scalar.hint(source))(),
        casting,
    )
    if where is not True:
        source = calls.call(np.where, (where, views.asarray(source, dst.dtype), dst), {})
    ufuncs.destination(dst)[...] = source


def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if not any(map(is_variable, leaves((a, val)))) or a.ndim != 2 or wrap:
        fold(np.fill_diagonal, (a, val, wrap), {})
        return
    positions = np.arange(int(min(a.shape)))
    a[positions, positions] = val


def diag(v: Any, k: int = 0) -> Any:
    array = views.asarray(v)
    if array.ndim == 2:
        return views.diagonal(array, k)
    if array._known() is not None:
        return fold(np.diag, (array, k), {})[0]
    return calls.build(np.diag, "diag", (array, k), {})


def nonzero(a: Any) -> Any:
    return selection.nonzero(a) if any(map(is_variable, leaves(a))) else fold(np.nonzero, (a,), {})[0]


def where(condition: Any, *branches: Any) -> Any:
    integers = [each.dtype for each in branches if hasattr(each, "dtype") and each.dtype.kind in "iu"]
    if integers:
        # Unlike a ufunc, it wraps a Python integer that does not fit.
        branches = tuple(
            np.array(each).astype(integers[0])[()] if type(each) is int else each for each in branches
        )
    return calls.call_plainly(np.where, (condition, *branches), {}) if branches else nonzero(condition)


def _like(function: Callable[..., Any], fill: int | None) -> Callable[..., Any]:
    """`zeros_like` and its family, which read only the type of their operand."""

    def override(*arguments: Any, **keywords: Any) -> Any:
        names = ("a", *["fill_value"] * (fill is None), "dtype", "order", "subok", "shape")
        given = dict(zip(names, arguments, strict=False)) | keywords
        like = views.asarray(given["prototype"] if "prototype" in given else given["a"])
        if like._known() is not None and not any(map(is_variable, leaves(given))):
            return fold(function, (like,), _without_operand(given))[0]
        shape, dtype = (
            getattr(like, name) if given.get(name) is None else given[name] for name in ("shape", "dtype")
        )
        order = given.get("order") or "K"
        made = calls.build(np.full, "full", (shape, given.get("fill_value", fill), dtype), {})
        made._buffer.is_ordered = made.ndim < 2 or order == "C" or (order != "F" and like._is_ordered())
        return made

    return override


def _without_operand(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("a", "prototype")}


def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    array = views.asarray(array)
    if array._known() is not None:
        return fold(np.pad, (array, pad_width, mode), options)[0]
    if mode in ("edge", "wrap", "reflect", "symmetric") and not options:
        for axis, widths in enumerate(np.broadcast_to(static(pad_width), (array.ndim, 2))):
            array = array.take(np.pad(np.arange(int(array.shape[axis])), widths, mode), axis)
        return array
    fill = options.pop("constant_values", 0)
    if mode != "constant" or options or np.ndim(fill):
        current().refuse("this mode of `pad` is not supported")
    frame = np.pad(np.zeros(tuple(map(int, array.shape)), bool), static(pad_width))
    padded = views.construct(calls.call(np.full, (frame.shape, fill, array.dtype), {}))
    starts = np.broadcast_to(static(pad_width), (array.ndim, 2))[:, 0].tolist()
    padded[tuple(slice(start, start + size) for start, size in zip(starts, array.shape, strict=True))] = array
    return padded


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return calls.call(np.sum, (views.asarray(a, bool), axis), {"keepdims": keepdims})


def _unknown(name: str) -> Callable[..., Any]:
    return lambda *arguments, **keywords: current().refuse(f"`{name}` is not supported")


OVERRIDES: dict[str, Callable[..., Any]] = {
    "array": views.construct,
    "asarray": views.asarray,
    "asanyarray": views.asarray,
    "ascontiguousarray": views.contiguous("C"),
    "asfortranarray": views.contiguous("F"),
    "copy": lambda a, order="K", subok=False: views.construct(a, order=order),
    "empty": lambda *arguments, **keywords: calls.call_plainly(np.zeros, arguments, keywords),
    "empty_like": _like(np.zeros_like, 0),
    "zeros_like": _like(np.zeros_like, 0),
    "ones_like": _like(np.ones_like, 1),
    "full_like": _like(np.full_like, None),
    "diagonal": views.diagonal,
    "broadcast_arrays": views.broadcast_arrays,
    "broadcast_to": views.broadcast_to,
    "diag": diag,
    "einsum": einsum,
    "copyto": copyto,
    "count_nonzero": count_nonzero,
    "pad": pad,
    "nonzero": nonzero,
    "where": where,
    "fill_diagonal": fill_diagonal,
    "result_type": _on_examples(np.result_type),
    "can_cast": _on_examples(np.can_cast),
    "isscalar": lambda element: np.isscalar(_example(element)),
    "iterable": _on_examples(np.iterable),
    "lib.stride_tricks.as_strided": _unknown("as_strided"),
    **linalg.OVERRIDES,
}
