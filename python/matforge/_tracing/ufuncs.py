"""Ufuncs with their keywords and methods."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import views
from .array import ArrayTracer, NumberTracer, Tracer, is_sequence, is_variable, leaves, result
from .operands import ask_numpy, attempt, fold, lower, lower_value
from .trace import current

REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
ACCUMULATIONS = {"add": "cumsum", "multiply": "cumprod"}


def is_ordered(operands: Any) -> bool:
    return all(operand._is_ordered() for operand in leaves(operands) if isinstance(operand, Tracer))


def _type_for_resolution(operand: Any) -> Any:
    kind = operand.__class__
    return kind if kind in (int, float, complex) else np.dtype(bool) if kind is bool else operand.dtype


def destination(out: Any) -> ArrayTracer:
    if isinstance(out, ArrayTracer):
        return out
    if isinstance(out, np.ndarray):
        current().refuse("the array that is written to comes from code that matforge cannot look into")
    raise TypeError("return arrays must be of ArrayType")


def call(ufunc: np.ufunc, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    outs = keywords.get("out", arguments[ufunc.nin :])
    outs = (*outs, *[None] * ufunc.nout)[: ufunc.nout] if type(outs) is tuple else (outs,)
    if not any(map(is_variable, leaves((arguments, keywords)))):
        for out in outs:
            if isinstance(out, Tracer):
                out._buffer.before_write()
        return fold(ufunc, arguments, keywords)[0]
    if not ufunc.nin <= len(arguments) <= ufunc.nargs:
        ask_numpy(ufunc, arguments, keywords)
    trace = current()
    operands = [views.asarray(each) if is_sequence(each) else each for each in arguments[: ufunc.nin]]
    options = {name: value for name, value in keywords.items() if name not in ("out", "subok", "order")}
    mask = options.pop("where", True)
    dtype, casting = options.pop("dtype", None), options.pop("casting", "same_kind")
    has_out = any(out is not None for out in outs)
    if options or (mask is not True and not has_out):
        trace.refuse(f"`{ufunc.__name__}` with {', '.join(options) or 'where= but no out='} is not supported")
    if any(destination(out)._is_read_only() for out in outs if out is not None):
        raise ValueError("output array is read-only")
    if has_out or dtype is not None or casting != "same_kind":
        given = (*map(_type_for_resolution, operands), *(out if out is None else out.dtype for out in outs))
        signature = (None,) * ufunc.nin + (None if dtype is None else np.dtype(dtype),) * ufunc.nout
        loop = ufunc.resolve_dtypes(given, signature=signature, casting=casting)
        if dtype is not None:
            operands = [views.asarray(operand, own) for operand, own in zip(operands, loop, strict=False)]

    def build() -> Any:
        names = ("floor_divide", "remainder") if ufunc is np.divmod else (ufunc.__name__,)
        values = [trace.invoke(name, *lower(operands, operands)) for name in names]
        results = [finish(value, out) for value, out in zip(values, outs, strict=True)]
        return results[0] if ufunc.nout == 1 else tuple(results)

    def finish(value: Any, out: Any) -> Any:
        if out is None:
            return result(value, keywords.get("order") != "F" and is_ordered(operands))
        dtype, shape = destination(out)._type()
        value = trace.invoke("astype", value, dtype)
        if mask is not True:
            value = trace.invoke("where", lower_value(mask), value, out._read())
        if ufunc.signature and trace.builder.type(value)[1] != shape:
            ask_numpy(ufunc, arguments, keywords)
        out._write(trace.invoke("broadcast_to", value, tuple(shape)))
        return out

    return attempt(build, ufunc, arguments, keywords)


def operate(ufunc: np.ufunc, *operands: Any) -> Any:
    """An operator. Between Python numbers it gives a Python number."""
    found = call(ufunc, operands, {})
    if all(operand.__class__ in (bool, int, float, complex) for operand in operands):
        return NumberTracer(found._buffer)
    return found


def method(ufunc: np.ufunc, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from .calls import build

    bound = getattr(ufunc, name)
    if not any(map(is_variable, leaves((arguments, keywords)))):
        return fold(bound, arguments, keywords)[0]
    if name == "outer":
        left, right = map(views.asarray, arguments)
        return call(ufunc, (left[(..., *[None] * right.ndim)], right), keywords)
    known_as = {"reduce": REDUCTIONS, "accumulate": ACCUMULATIONS}.get(name, {}).get(ufunc.__name__)
    if known_as is None:
        current().refuse(f"`{ufunc.__name__}.{name}` is not supported")
    named = dict(zip(("axis", "dtype", "out", "keepdims", "initial", "where"), arguments[1:], strict=False))
    named = {"axis": 0, **named, **keywords}
    if type(named.get("out")) is tuple:
        named["out"] = named["out"][0]
    return build(getattr(np, known_as), known_as, arguments[:1], named)
