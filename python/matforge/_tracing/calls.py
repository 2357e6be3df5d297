"""Decides who carries out a call of a NumPy or SciPy function.

In order: a replacement from overrides.py; NumPy itself, if nothing in the call depends on the inputs; the
builder; and last the function's own Python source, which is traced like the user's.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from .. import _native
from . import selection, ufuncs, views
from .array import Tracer, fresh, is_variable, leaves, map_leaves, result
from .operands import ask_numpy, attempt, fold, lower, static
from .scalar import Scalar
from .trace import current

VIEWS = frozenset(
    """array_split astype atleast_1d atleast_2d atleast_3d diag dsplit expand_dims flip
    fliplr flipud hsplit imag linalg.diagonal linalg.matrix_transpose matrix_transpose moveaxis ndim
    permute_dims ravel real reshape rollaxis rot90 shape size split squeeze swapaxes transpose unstack
    vsplit""".split()  # noqa: SIM905
)
"""The builder's values never share memory, so these go through their source, down to the array's methods."""

STATIC = frozenset(
    """N M axes axis axis1 axis2 axisa axisb axisc ddof decimals dtype endpoint k keepdims n num offset ord
    deg repeats reps shape shift subscripts upper""".split()  # noqa: SIM905
)
"""Parameters that shape the graph, rather than flow through it."""

NEVER_SCALAR = frozenset(
    "full ones tensordot where zeros".split()  # noqa: SIM905
)
ALIASES = {"amax": "max", "amin": "min", "around": "round"}
ANY_AXIS_OF_SCALAR = ("all", "any", "argmax", "argmin", "cumprod", "cumsum", "max", "min", "prod", "sum")
REDUCTIONS = {reduction: ufunc for ufunc, reduction in ufuncs.REDUCTIONS.items()}
UNUSED = ("device", "like", "optimize", "order", "subok")


def name_of(function: Callable[..., Any]) -> str:
    """Such as `sum`, `linalg.inv` or `scipy.linalg.solve`."""
    if isinstance(function, np.ufunc):
        return function.__name__
    package, *modules = (getattr(function, "__module__", None) or "").split(".")
    public = [module for module in modules if not module.startswith("_")]
    name = getattr(function, "__name__", "")
    return ".".join([*public, name] if package == "numpy" else [package, *public, name])


def source_of(function: Callable[..., Any]) -> FunctionType | None:
    function = getattr(function, "_implementation", function)
    return function if type(function) is FunctionType else None


def call(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from .overrides import OVERRIDES

    if selection.is_involved((arguments, keywords)):
        return selection.call(function, name_of(function), arguments, keywords)
    if isinstance(function, np.ufunc):
        return ufuncs.call(function, arguments, keywords)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return ufuncs.method(owner, function.__name__, arguments, keywords)
    if override := OVERRIDES.get(name_of(function)):
        return override(*arguments, **keywords)
    return call_plainly(function, arguments, keywords)


def call_plainly(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from .library import clone

    name, source = name_of(function), source_of(function)
    through_source = source and (lambda: clone(source)(*arguments, **keywords))
    variables = list(filter(is_variable, leaves((arguments, keywords))))
    if not variables:
        found, has_view = fold(function, arguments, keywords)
        return through_source() if has_view and through_source else found
    name = ALIASES.get(name, name)
    if name not in VIEWS and _parameters(name) is not None:
        return build(function, name, arguments, keywords, through_source)
    if through_source:
        return through_source()
    if all(type(variable) is Scalar for variable in variables):
        return fold(function, arguments, keywords)[0]
    current().refuse(f"`{name}` is not supported")


@functools.cache
def _parameters(name: str) -> tuple[str, ...] | None:
    """The positional parameters of the builder's function."""
    signature = _native.signature(name)
    if signature is None:
        return None
    names: list[str] = []
    for parameter in signature[signature.index("(") + 1 : -1].split(", "):
        if parameter.startswith("*"):
            return (*names, *[parameter] * (parameter != "*"))
        names.append(parameter.partition("=")[0])
    return tuple(names)


def _numpy_parameters(function: Callable[..., Any], own: tuple[str, ...]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        return [*own, "out"]


def _reduce_some(
    function: Callable[..., Any], name: str, arguments: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    """A reduction with `where=` or `initial=`."""
    array, ufunc = views.asarray(arguments[0]), getattr(np, REDUCTIONS[name])
    mask, initial = named.pop("where", True), named.pop("initial", None)
    if mask is not True:
        if initial is None and ufunc.identity is None:
            raise ValueError(f"`{name}` has no identity, so to use a where mask one has to specify 'initial'")
        filler = views.asarray(initial if ufunc.identity is None else ufunc.identity, array.dtype)
        array = call(np.where, (views.broadcast_to(mask, array.shape), array, filler), {})
    if ufunc.identity is None and array.size == 0:
        current().refuse(f"`{name}` of an empty array with initial= is not supported")
    found = build(function, name, (array, *arguments[1:]), named)
    return found if initial is None else call(ufunc, (found, views.asarray(initial, found.dtype)), {})


def build(
    function: Callable[..., Any],
    name: str,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    otherwise: Callable[[], Any] | None = None,
) -> Any:
    """Calls the builder's function of this name, which stands for NumPy's `function`."""
    trace, parameters = current(), _parameters(name)
    if parameters is None:
        trace.refuse(f"`{name}` is not supported")
    count = len(arguments) if parameters and parameters[-1].startswith("*") else len(parameters)
    named = dict(keywords)
    if len(arguments) > count:
        named.update(zip(_numpy_parameters(function, parameters)[count:], arguments[count:], strict=False))
    order, out = named.get("order"), named.pop("out", None)
    defaults = (("where", True), ("casting", "same_kind"), ("dtype", None), ("shape", None))
    named = {
        key: value
        for key, value in named.items()
        if key not in UNUSED
        and value is not np._NoValue
        and not any(key == own and value is default for own, default in defaults)
    }
    if name in REDUCTIONS and ("where" in named or "initial" in named) and arguments and out is None:
        return _reduce_some(function, name, arguments[:count], named)
    positional = list(zip((*parameters, *[""] * len(arguments)), arguments[:count], strict=False))
    operands = [value for key, value in (*positional, *named.items()) if key not in STATIC]

    def convert(key: str, value: Any) -> Any:
        if key == "dtype":
            return None if value is None else np.dtype(value)
        if key == "axis" and name in ANY_AXIS_OF_SCALAR and value in (0, -1) and np.ndim(operands[0]) == 0:
            return None
        return static(value) if key in STATIC else lower(value, operands)

    def run() -> Any:
        lowered = {key: convert(key, value) for key, value in named.items()}
        found = trace.builder.invoke(name, [convert(*each) for each in positional], lowered)
        is_ordered = order == "C" or (order != "F" and name != "einsum" and ufuncs.is_ordered(operands))
        wrap = fresh if name in NEVER_SCALAR else result
        found = map_leaves(lambda value: wrap(value, is_ordered), found)
        return found if out is None else _deliver(found)

    def _deliver(found: Tracer) -> Any:
        if ufuncs.destination(out)._type() != found._type():
            if sizes := trace.sizes_behind([*out._type()[1], *found._type()[1]]):
                trace.retrace(sizes)
            ask_numpy(function, arguments, keywords)
            trace.refuse(f"out= of `{name}` must have the type and the shape of the result")
        out._write(found._read())
        return out

    return attempt(run, function, arguments, keywords, otherwise)
