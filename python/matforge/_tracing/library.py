"""What traced code sees in place of NumPy, SciPy and the standard library.

Nothing is patched. Traced functions are copies whose globals hand out these stand-ins, so other threads, and
this one after the trace, see only the real things. The libraries themselves are taken never to change.
"""

from __future__ import annotations

import builtins
import enum
import functools
import sys
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CellType, FunctionType, MethodWrapperType, ModuleType, UnionType
from typing import Any, NoReturn

import numpy as np

from . import calls, scalar, ufuncs
from .array import ArrayTracer, NumberTracer, Tracer, is_variable, leaves, map_leaves
from .operands import fold
from .scalar import Scalar
from .trace import LIBRARIES, current, package_of

PURE_MODULES = frozenset(
    """abc bisect builtins cmath collections contextlib copy copyreg dataclasses decimal enum fractions
    functools heapq inspect itertools logging math numbers operator re statistics string sys textwrap types
    typing warnings""".split()  # noqa: SIM905
)
"""The parts of the standard library that give the same answer on every call."""

IMMUTABLE = (int, float, complex, str, bytes, range, frozenset, UnionType)
IMPURE_BUILTINS = (open, input)
NUMPY_FILES = frozenset(["fromfile", "genfromtxt", "load", "loadtxt", "save", "savetxt", "savez", "memmap"])
MATH_UFUNCS = {"fabs": "absolute", "pow": "power", "atan2": "arctan2"} | {
    name: "arc" + name[1:] for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh")
}


def module_of(value: Any) -> str:
    """The module that defines a function or a class, or is this one."""
    if type(value) is FunctionType:
        return str(dict.get(value.__globals__, "__name__"))
    if isinstance(value, ModuleType):
        return value.__name__
    owner = getattr(value, "__self__", None) if type(value) is BuiltinFunctionType else None
    if owner is not None and not isinstance(owner, ModuleType):
        return module_of(owner if isinstance(owner, type) else type(owner))
    named = value if isinstance(value, type | BuiltinFunctionType) else getattr(value, "__objclass__", None)
    return str((named or type(value)).__module__)


def is_library(module: str) -> bool:
    package = module.partition(".")[0]
    return package in LIBRARIES or package in sys.stdlib_module_names


def is_constant(value: Any) -> bool:
    """Whether it is a library's, and holds no state of the user's."""
    if isinstance(value, type) and issubclass(value, BaseException | enum.Enum):
        return True
    module = module_of(value)
    if isinstance(value, ModuleType | type | np.ufunc | np.finfo | np.iinfo | np.errstate):
        return is_library(module)
    if isinstance(value, np.ndarray | np.vectorize | Iterator | MethodWrapperType):
        return False
    if module.startswith(("numpy", "scipy")):
        return hasattr(value, "__name__") or module.endswith(("_index_tricks_impl", "_globals"))
    if module in ("builtins", "collections", "types") and not callable(value):
        return value is None or value is ... or value is NotImplemented or isinstance(value, IMMUTABLE)
    return is_library(module)


class Opaque:
    """Something that can be passed around, but whose use would be frozen into the trace."""

    __slots__ = ("_name", "_value")

    def __init__(self, value: Any, name: str) -> None:
        self._value, self._name = value, name

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._value)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        kind = (
            f"array of {self._value.dtype}" if type(self._value) is np.ndarray else type(self._value).__name__
        )
        current().refuse(
            f"matforge cannot see what `{self._name}` ({kind}) would do on later calls; use it outside the "
            "function, and pass in plain arrays"
        )

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance._value if type(instance) is Opaque else instance, self._value)


for _name in """getattr call getitem setitem iter next len bool eq array float index str repr format enter add
    radd sub rsub mul rmul matmul rmatmul truediv rtruediv neg contains""".split():  # noqa: SIM905
    setattr(Opaque, f"__{_name}__", Opaque._refuse)


class LibraryFunction:
    """A function of NumPy or SciPy. It hears of every call, even one without a traced argument."""

    __slots__ = ("__wrapped__",)

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return calls.call(self.__wrapped__, arguments, keywords)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        is_ufunc_method = name in ("reduce", "accumulate", "outer", "at", "reduceat")
        return LibraryFunction(found) if is_ufunc_method else found


class Subscripted:
    """`np.r_`, `np.mgrid` and their like."""

    def __init__(self, target: Any) -> None:
        self.__wrapped__ = target

    def __getitem__(self, key: Any) -> Any:
        if not any(map(is_variable, leaves(key))):
            return fold(self.__wrapped__.__getitem__, (key,), {})[0]
        return clone(type(self.__wrapped__).__getitem__)(self.__wrapped__, key)


class LibraryModule(ModuleType):
    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        is_plain = isinstance(found, ModuleType | int | float | str | tuple)
        if is_plain or _is_pure(self.__name__):
            return wrap(found)
        return Opaque(found, f"{self.__name__}.{name}")


def _is_pure(module: str) -> bool:
    package = module.partition(".")[0]
    if package in LIBRARIES:
        return not module.startswith(("numpy.random", "scipy.stats", "scipy.io"))
    return package.lstrip("_") in PURE_MODULES


def _math(function: Callable[..., Any]) -> Callable[..., Any]:
    name = function.__name__

    def replacement(*arguments: Any, **keywords: Any) -> Any:
        variables = list(filter(is_variable, arguments))
        if not variables or keywords:
            return function(*arguments, **keywords)
        if all(map(scalar.is_number, arguments)):
            return scalar.compute(function, *arguments)
        ufunc = getattr(np, MATH_UFUNCS.get(name, name), None)
        is_float = isinstance(ufunc, np.ufunc) and "d" * ufunc.nin + "->d" in ufunc.types
        if not is_float or name in ("floor", "ceil", "trunc", "remainder") or len(arguments) != ufunc.nin:  # type: ignore[union-attr]
            current().refuse(f"`math.{name}` of a value from an array is not supported")
        numbers = [calls.call(np.asarray, (argument, float), {}).item() for argument in arguments]
        found = NumberTracer(ufuncs.call(ufunc, tuple(numbers), {})._buffer)  # type: ignore[arg-type]
        if name not in ("atan", "atan2", "tanh", "asinh", "fabs", "copysign", "hypot"):
            # Where NumPy gives NaN or infinity, `math` may raise: let it, on the real arguments.
            current().checks.append((function, tuple(numbers)))
        return found

    return functools.wraps(function)(replacement)


def _len(value: Any) -> Any:
    return value.shape[0] if type(value) is ArrayTracer and value.ndim else len(value)


def _print(*arguments: Any, **keywords: Any) -> None:
    def snapshot(value: Any) -> Any:
        return value.copy() if isinstance(value, Tracer) else value

    items = (tuple(map_leaves(snapshot, arguments)), keywords)
    current().calls.append((_print_now, items))


def _print_now(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    print(*arguments, **keywords)


class _TypeOfType(type):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) != 1:
            return type(*arguments, **keywords)
        value = arguments[0]
        return value.__class__ if isinstance(value, Tracer | Scalar | Opaque) else type(value)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, type)


class _Type(type, metaclass=_TypeOfType):
    """`type`, which answers for a stand-in as for what it stands for."""


REPLACED_BUILTINS: dict[str, Any] = {"len": _len, "print": _print, "type": _Type}

_wrappers: dict[int, tuple[Any, Any]] = {
    id(getattr(builtins, name)): (getattr(builtins, name), own) for name, own in REPLACED_BUILTINS.items()
}
_originals: dict[int, Any] = {id(own): original for original, own in _wrappers.values()}


def _wrapper(value: Any) -> Any:
    from .._jit import Jit

    if isinstance(value, ModuleType):
        return LibraryModule(value)
    if isinstance(value, Jit):
        return wrap(value.__wrapped__)
    if isinstance(value, np.ndarray) or scalar.is_number(value):
        return value
    module = module_of(value)
    name = getattr(value, "__name__", type(value).__name__)
    if any(value is each for each in IMPURE_BUILTINS) or (is_library(module) and not _is_pure(module)):
        return value if isinstance(value, type) and issubclass(value, BaseException) else Opaque(value, name)
    if module == "math" and callable(value):
        return _math(value)
    if isinstance(value, type) or not module.startswith(("numpy", "scipy")):
        return value
    if callable(value) and not isinstance(value, np.errstate):
        return Opaque(value, name) if name in NUMPY_FILES else LibraryFunction(value)
    return Subscripted(value) if any(value is each for each in (np.r_, np.c_, np.mgrid, np.ogrid)) else value


def wrap(value: Any) -> Any:
    """The stand-in for something of a library's. There is only one, so `is` keeps its meaning."""
    if id(value) in _wrappers:
        return _wrappers[id(value)][1]
    wrapper = _wrapper(value)
    if wrapper is not value and hasattr(value, "__name__"):
        _originals[id(wrapper)] = value
        _wrappers[id(value)] = value, wrapper
    return wrapper


def original(value: Any) -> Any:
    """The inverse of `wrap`."""
    if type(value) in (LibraryFunction, Subscripted):
        return value.__wrapped__
    return value._value if type(value) is Opaque else _originals.get(id(value), value)


def _import(name: str, namespace: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
    return wrap(builtins.__import__(name, getattr(namespace, "real", namespace), None, names, level))


class Globals(dict[str, Any]):
    """The globals of one of a library's modules."""

    def __init__(self, real: dict[str, Any]) -> None:
        own = vars(builtins) | REPLACED_BUILTINS | {"__import__": _import}
        super().__init__(__name__=real.get("__name__"), __builtins__=own)
        self.real = real

    def __missing__(self, name: str) -> Any:
        found = self.real[name]
        is_numerical = isinstance(found, ModuleType) or module_of(found).startswith(("numpy", "scipy"))
        is_ours = isinstance(found, ModuleType) and package_of(vars(found)) not in ("numpy", "scipy", "math")
        return wrap(found) if is_numerical and not is_ours else found


def copy_function(function: FunctionType, namespace: dict[str, Any], cells: Any) -> FunctionType:
    copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
    return copy


@functools.lru_cache(maxsize=1024)
def clone(function: FunctionType) -> FunctionType:
    """A library's function, with stand-ins for the rest of the library."""
    cells = tuple(CellType(wrap(cell.cell_contents)) for cell in function.__closure__ or ())
    return copy_function(function, Globals(function.__globals__), cells or None)
