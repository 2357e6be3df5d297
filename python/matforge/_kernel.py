"""Functions that are already graphs: those of a file, and those of a finished trace."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native
from ._jit import Jit
from ._tracing import operands, scalar, ufuncs, views
from ._tracing.array import result
from ._tracing.trace import current


class Kernel(Jit[..., Any]):
    """A graph that can be called on arrays, or from a traced function. It pickles without its code."""

    __module__ = "matforge"

    def __init__(self, function: _native.Function) -> None:
        super().__init__(functools.partial(_inline, function))
        self._function = function
        self.__name__ = self.__qualname__ = function.name
        self.__doc__ = function.signature

    def __repr__(self) -> str:
        return f"<matforge.Kernel {self._function.signature}>"

    def explain(self, *arguments: Any, **keywords: Any) -> str:
        """What the compiler makes of the function as it is declared, or of a call with these arguments."""
        return super().explain(*arguments, **keywords) if arguments or keywords else self._function.explain()

    def _fall_back(self, error: Exception | None, arguments: Any, keywords: Any) -> Any:
        raise error or ValueError(f"arrays that {self.__name__} writes to share memory")

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._function.to_bytes(),)


def _restore(graph: bytes) -> Kernel:
    return Kernel(_native.Function.from_bytes(graph))


def _bind(function: _native.Function, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
    names = [name for name, _, _ in function.inputs]
    if len(arguments) > len(names) or sorted(keywords) != sorted(names[len(arguments) :]):
        given = ", ".join([f"{len(arguments)} by position", *(f"`{name}`" for name in keywords)])
        raise TypeError(f"{function.signature} takes {len(names)} arguments, but the call has {given}")
    return [*arguments, *(keywords[name] for name in names[len(arguments) :])]


def _argument(function: _native.Function, parameter: tuple[str, np.dtype[Any], list[Any]], value: Any) -> Any:
    name, dtype, shape = parameter
    if isinstance(value, list | tuple | bool | int | float | complex) and not isinstance(value, np.generic):
        fits = np.can_cast(views.asarray(value).dtype, dtype, "same_kind")
        fits = fits or (views.asarray(value).dtype.kind == "i" and dtype.kind == "u")
        value = views.asarray(value, dtype if fits else None)
    array = views.asarray(value)
    if array.dtype != dtype:
        raise TypeError(f"`{name}` of {function.signature} must be {dtype}, not {array.dtype}")
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(type(size) is int and size != int(own) for size, own in sizes):
        given = tuple(map(scalar.hint, array.shape))
        raise ValueError(f"`{name}` of {function.signature} cannot have the shape {given}")
    return array


def _inline(function: _native.Function, /, *arguments: Any, **keywords: Any) -> Any:
    has_own_out = any(name == "out" for name, _, _ in function.inputs)
    out = None if has_own_out else keywords.pop("out", None)
    given = _bind(function, arguments, keywords)
    arrays = [_argument(function, *pair) for pair in zip(function.inputs, given, strict=True)]
    try:
        values = current().builder.call(function, operands.lower(arrays))
    except _native.Refusal as refusal:
        raise ValueError(f"{function.signature}: {refusal.args[0]}") from None
    results = [result(value) for value in values]
    for position in reversed(function.written):
        ufuncs.destination(given[position])[...] = results.pop()
    if out is not None:
        outs = list(out) if isinstance(out, tuple) else [out]
        if [(each.dtype, each.shape) for each in outs] != [(each.dtype, each.shape) for each in results]:
            raise ValueError(f"out= must have the types and shapes of the results of {function.signature}")
        for destination, own in zip(outs, results, strict=True):
            ufuncs.destination(destination)[...] = own
        results = outs
    return results[0] if len(results) == 1 else tuple(results) or None


class Module:
    """The functions of a file, as attributes and as items."""

    __module__ = "matforge"

    def __init__(self, kernels: dict[str, Kernel]) -> None:
        vars(self).update(kernels)

    def __getitem__(self, name: str) -> Kernel:
        kernel: Kernel = vars(self)[name]
        return kernel

    def __getattr__(self, name: str) -> Kernel:
        raise AttributeError(f"the file has no function `{name}`; it has {', '.join(self)}")

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return f"<matforge.Module with {', '.join(self)}>"


def load(path: str | os.PathLike[str], *, strict: bool = False) -> Module:
    """Reads a .mf or .mlir file. Each function is compiled when it is first called."""
    return Module({function.name: Kernel(function) for function in _native.load(path, strict)})
