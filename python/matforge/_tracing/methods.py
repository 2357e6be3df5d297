"""Gives the stand-ins NumPy's operators and methods."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import calls, indexing, ufuncs, views
from .array import ArrayTracer, NumberTracer, ScalarTracer, Tracer, is_sequence, is_variable, leaves
from .operands import fold
from .scalar import is_number

ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "pow": np.power,
    "matmul": np.matmul,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

FUNCTION_METHODS = """all any argmax argmin clip cumprod cumsum dot max mean min prod repeat round std sum
    take trace var"""
"""The methods that are the function of the same name, with the array first."""


def _is_operand(value: Any) -> bool:
    return isinstance(value, np.ndarray | Tracer | range) or is_number(value) or is_sequence(value)


def _operator(ufunc: np.ufunc, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Tracer, other: Any) -> Any:
        if other is None and ufunc in (np.equal, np.not_equal):
            return calls.call(np.full, (self.shape, ufunc is np.not_equal), {})[()]
        if not _is_operand(other):
            return NotImplemented
        if ufunc is np.power and not is_reflected and type(self) is ArrayTracer:
            # NumPy's operator takes short cuts, which show in the type of truth values and at -inf.
            if type(other) is int and other == 2:
                return ufuncs.call(np.square, (self,), {})
            if type(other) is float and other == 0.5 and self.dtype.kind in "fc":
                return ufuncs.call(np.sqrt, (self,), {})
        return ufuncs.operate(ufunc, other, self) if is_reflected else ufuncs.operate(ufunc, self, other)

    return method


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, other: ufuncs.call(ufunc, (self, other), {"out": (self,)})


def _unary(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self: ufuncs.operate(ufunc, self)


def _function_method(name: str) -> Callable[..., Any]:
    def method(*arguments: Any, **keywords: Any) -> Any:
        if not any(map(is_variable, leaves((arguments, keywords)))):
            return fold(getattr(np.ndarray, name), arguments, keywords)[0]
        if name == "clip":
            bounds = dict(zip(("min", "max"), arguments[1:], strict=False)) | keywords
            arguments = (arguments[0], bounds.pop("min", None), bounds.pop("max", None), *arguments[3:])
            keywords = bounds
        return calls.build(getattr(np, name), name, arguments, keywords)

    return method


def _conversion(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda self: function(self._concrete(f"`{function.__name__}()`"))


def _round(self: Tracer, digits: int | None = None) -> Any:
    if digits is None or isinstance(self, ArrayTracer | NumberTracer):
        return round(self._concrete("`round()`"), digits)  # type: ignore[call-overload]
    return calls.call(np.round, (self, digits), {})


def _item(self: Tracer, *position: Any) -> Any:
    if (known := self._known()) is not None:
        return known.item(*position)
    if not position and self.size != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    key = position[0] if len(position) == 1 else position or 0
    element = indexing.get(self if type(key) is tuple else views.reshape(self, -1), key)
    widest = {"b": bool, "f": float, "c": complex}.get(self.dtype.kind, int)
    return NumberTracer(views.astype(element, widest)._buffer)


def _tolist(self: Tracer) -> Any:
    if (known := self._known()) is not None:
        return known.tolist()
    return [_tolist(row) for row in self] if self.ndim else _item(self)  # type: ignore[attr-defined]


def _copy(self: Tracer, order: str = "C") -> Tracer:
    return self if isinstance(self, ScalarTracer) else views.duplicate(self, order)


def _conjugate(self: Tracer) -> Any:
    return ufuncs.call(np.conjugate, (self,), {}) if self.dtype.kind == "c" else self


def _part(name: str) -> property:
    return property(
        lambda self: views.part(self, name),
        lambda self, value: indexing.assign(views.part(self, name), ..., value),
    )


def define() -> None:
    members: dict[str, Any] = {
        "__getitem__": indexing.get,
        "__copy__": lambda self: _copy(self, "K"),
        "__deepcopy__": lambda self, memo: _copy(self, "K"),
        "__hash__": None,
        "__round__": _round,
        "T": property(views.transpose),
        "mT": property(views.matrix_transpose),
        "real": _part("real"),
        "imag": _part("imag"),
        "itemsize": property(lambda self: self.dtype.itemsize),
        "nbytes": property(lambda self: self.dtype.itemsize * self.size),
        "device": "cpu",
        "__array_wrap__": lambda self, array, *context: array,
        "__array_namespace__": lambda self, api_version=None: _namespace(),
        "astype": views.astype,
        "conj": _conjugate,
        "conjugate": _conjugate,
        "copy": _copy,
        "diagonal": views.diagonal,
        "flatten": lambda self, order="C": views.reshape(self, -1, order=order, copy=True),
        "flat": property(views.Flat),
        "item": _item,
        "nonzero": lambda self: np.nonzero(self),
        "ravel": views.ravel,
        "reshape": views.reshape,
        "squeeze": views.squeeze,
        "swapaxes": views.swapaxes,
        "tolist": _tolist,
        "transpose": views.transpose,
    }
    members |= {name: _function_method(name) for name in FUNCTION_METHODS.split()}
    members |= {f"__{name}__": _operator(ufunc) for name, ufunc in (ARITHMETIC | COMPARISONS).items()}
    members |= {f"__r{name}__": _operator(ufunc, True) for name, ufunc in ARITHMETIC.items()}
    members |= {f"__{name}__": _unary(ufunc) for name, ufunc in UNARY.items()}
    members |= {f"__{each.__name__}__": _conversion(each) for each in (int, float, complex, operator.index)}
    for name, member in members.items():
        setattr(Tracer, name, member)
    setattr(ScalarTracer, "__hash__", _conversion(hash))  # noqa: B010

    members = {f"__i{name}__": _in_place(ufunc) for name, ufunc in ARITHMETIC.items() if ufunc.nout == 1}
    members["shape"] = vars(Tracer)["shape"].setter(views.set_shape)
    members |= {"__setitem__": indexing.assign, "fill": lambda self, value: indexing.assign(self, ..., value)}
    for name, member in members.items():
        setattr(ArrayTracer, name, member)


def _namespace() -> Any:
    from .library import wrap

    return wrap(np)
