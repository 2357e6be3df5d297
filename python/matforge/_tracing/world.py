"""A private copy of all that the traced function can reach, made as it is reached.

Each value is entered with the place where it was found. That adds the guards which tie the trace to it, and
makes arrays and changing numbers inputs of the kernel. The real objects are never touched: effects.py
compares the copies afterwards, and repeats their changes on every call.
"""

from __future__ import annotations

import argparse
import builtins
import enum
import functools
from collections import OrderedDict, defaultdict, deque
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._devices import mirror
from . import library
from .array import ArrayTracer
from .buffer import Buffer, is_row_major
from .classes import Classes
from .library import Opaque
from .program import MISSING, Place, Ref
from .scalar import NUMBERS, Scalar
from .trace import Array, Trace

MOST_PLACES = 100_000
DEEPEST_NESTING = 100

EQUAL_IS_SAME = (str, bytes, range, slice, frozenset, np.dtype, np.str_)
NAMESPACES = (SimpleNamespace, argparse.Namespace)
CACHED_FUNCTION = type(functools.cache(len))


class Watched(NamedTuple):
    """A mutable copy, with what it held when it was made."""

    copy: Any
    before: Any
    ref: Ref


class Namespace(dict[str, Any]):
    """The globals of one module."""

    def __init__(self, world: World, real: dict[str, Any]) -> None:
        own = _Builtins(vars(builtins) | {"__import__": self._import})
        super().__init__(__name__=real.get("__name__"), __builtins__=own)
        self.world, self.real, self.loaded, own.namespace = world, real, dict[str, Any](), self

    def load(self, name: str) -> Any:
        if name in self or name in self.loaded:
            return self.get(name, MISSING)
        program = self.world.program
        place = program.item(program.constant(self.real), name, name)
        found = self.world.enter(self.real.get(name, MISSING), place)
        if found is not MISSING:
            self[name] = self.loaded[name] = found
        return found

    def __missing__(self, name: str) -> Any:
        found = self.load(name)
        return library.wrap(vars(builtins)[name]) if found is MISSING else found

    def _import(
        self, name: str, namespace: Any = None, local: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        return self.world.enter_constant(builtins.__import__(name, self.real, None, names, level), name)


class _Builtins(dict[str, Any]):
    """A class body skips `Namespace.__missing__`, and so ends up here."""

    namespace: Namespace

    def __missing__(self, name: str) -> Any:
        return self.namespace[name]


def _module(namespace: Namespace, real: ModuleType) -> ModuleType:
    class Module(ModuleType):
        def __getattr__(self, name: str) -> Any:
            found = namespace.load(name)
            return namespace.world.enter_constant(getattr(real, name), name) if found is MISSING else found

        def __setattr__(self, name: str, value: Any) -> None:
            namespace[name] = value

    return Module(real.__name__)


class World:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.program = trace, trace.program
        self.classes = Classes(self)
        self.namespaces: dict[int, Namespace] = {}
        self.watched: list[Watched] = []
        self.origins: dict[int, tuple[Any, Ref]] = {}
        """By its id: each copy, and where the real object is."""
        self.mutable: list[Ref] = []
        """The objects that were distinct in this call, and whose identity matters."""
        self._copies: dict[int, tuple[Any, Any, Ref]] = {}
        self._places = self._depth = 0

    def enter_constant(self, value: Any, path: str) -> Any:
        return self.enter(value, Place(self.program.constant(value), path))

    def enter(self, value: Any, place: Place, is_argument: bool = False) -> Any:
        """What the traced code gets in place of `value`."""
        self._places += 1
        self._depth += 1
        try:
            if self._places > MOST_PLACES or self._depth > DEEPEST_NESTING:
                self.trace.refuse(
                    f"a function may reach at most {MOST_PLACES} Python objects, in containers that nest at "
                    f"most {DEEPEST_NESTING} deep; pass large data as arrays"
                )
            return self._enter(value, place, is_argument)
        finally:
            self._depth -= 1

    def _enter(self, value: Any, place: Place, is_argument: bool) -> Any:
        kind, program = type(value), self.program
        if value is None or value is MISSING or kind in (bool, object) or isinstance(value, enum.Enum):
            program.expect("is", place.ref, value)
            return value
        if issubclass(kind, NUMBERS) and (kind in NUMBERS or issubclass(kind, np.generic)):
            return self._number(value, place, is_argument)
        if issubclass(kind, EQUAL_IS_SAME):
            program.expect("equal", place.ref, value)
            return value
        if kind is tuple:
            program.expect("type", place.ref, tuple)
            return tuple(self.items(value, place, is_argument))
        if id(value) in self._copies:
            _, copy, ref = self._copies[id(value)]
            if ref != place.ref:
                program.check("is", place.ref, ref)
            return copy
        for handler in (self._array, self._container, self._callable):
            if (copy := handler(value, place, is_argument)) is not None:
                return copy
        return self._other(value, place, is_argument)

    def remember(self, value: Any, copy: Any, place: Place, is_mutable: bool = False) -> Any:
        self._copies[id(value)] = value, copy, place.ref
        self.origins[id(copy)] = copy, place.ref
        if is_mutable:
            self.mutable.append(place.ref)
        return copy

    def _number(self, value: Any, place: Place, is_argument: bool) -> Any:
        trace = self.trace
        can_vary = (
            place.ref >= 0 and not trace.conceded.everything and _native.supports(np.asarray(value).dtype)
        )
        if can_vary and trace.history.number_varies(place.path, value, is_argument):
            self.program.expect("type", place.ref, type(value))
            trace.has_variables = True
            return Scalar(trace, place, value)
        self.program.expect("equal", place.ref, value)
        return value

    def _array(self, value: Any, place: Place, is_argument: bool) -> Any:
        if (mirrored := mirror(value)) is not None:
            self.program.expect("type", place.ref, type(value))
            ref = self.program.compute(mirror, place.ref)
            self.trace.mirrors[ref] = place.ref
            return self.remember(value, self._array(mirrored, Place(ref, place.path), is_argument), place)
        if type(value) not in (np.ndarray, np.memmap):
            return None
        program, found = self.program, place
        if not _native.supports(value.dtype):
            program.expect("type", place.ref, type(value))
            program.expect("equal", program.attribute(place, "dtype").ref, value.dtype)
            return self.remember(value, Opaque(value, place.path), place)
        array = value
        if type(value) is not np.ndarray or not _native.is_readable(value):
            program.expect("type", place.ref, type(value))
            program.expect("is", program.compute(_native.is_readable, place.ref), _native.is_readable(value))
            array, found = _readable(value), Place(program.compute(_readable, place.ref), place.path)
        shape = self.trace.shape_of(place.path, array.shape)
        program.check("array", found.ref, detail=_native.Pattern(array, shape))
        buffer = Buffer(self.trace, self.trace.input(found, array, shape), array, is_row_major(array))
        buffer.origin, buffer.is_copy = place, array is not value
        self.trace.arrays.append(buffer)
        return self.remember(value, ArrayTracer(buffer), place, is_mutable=True)

    def items(self, sequence: Any, place: Place, is_argument: bool) -> list[Any]:
        """Of a list or a tuple."""
        base = tuple if isinstance(sequence, tuple) else list
        if base is list or place.ref >= 0:
            self.program.check("length", place.ref, detail=base.__len__(sequence))
        return [
            self.enter(item, self.program.element(place.ref, index, f"{place.path}[{index}]"), is_argument)
            for index, item in enumerate(base.__iter__(sequence))
        ]

    def fill(self, copy: Any, value: Any, place: Place, is_argument: bool) -> None:
        """Fills an empty list, deque or dictionary, and watches it."""
        program = self.program
        if isinstance(value, dict):
            base: Any = OrderedDict if isinstance(value, OrderedDict) else dict
            keys = tuple(base.keys(value))
            if base is dict:
                program.check("keys", place.ref, program.constant(keys))
            else:
                program.expect("equal", program.compute(tuple, program.compute(base.keys, place.ref)), keys)
            for key in keys:
                item = program.item(place.ref, key, f"{place.path}[{key!r}]")
                base.__setitem__(copy, key, self.enter(dict.__getitem__(value, key), item, is_argument))
            self.watched.append(Watched(copy, dict(base.items(copy)), place.ref))
            return
        if isinstance(value, deque):
            items = self.items(list(value), Place(program.compute(list, place.ref), place.path), is_argument)
            copy.extend(items)
        else:
            items = self.items(value, place, is_argument)
            list.extend(copy, items)
        self.watched.append(Watched(copy, items, place.ref))

    def _container(self, value: Any, place: Place, is_argument: bool) -> Any:
        kind, program = type(value), self.program
        if kind not in (list, dict, OrderedDict, defaultdict, deque, set, *NAMESPACES):
            return None
        program.expect("type", place.ref, kind)
        copy = self.remember(value, kind(), place, is_mutable=True)
        if kind is set:
            copy.update(value)
            program.expect("equal", place.ref, set(value))
            self.watched.append(Watched(copy, set(value), place.ref))
        elif kind in NAMESPACES:
            self.fill(
                vars(copy),
                vars(value),
                Place(program.attribute(place, "__dict__").ref, place.path),
                is_argument,
            )
        else:
            if kind is deque:
                copy.__init__((), self.member(value, place, "maxlen"))
            elif kind is defaultdict:
                copy.default_factory = self.member(value, place, "default_factory")
            self.fill(copy, value, place, is_argument)
        return copy

    def member(self, owner: Any, place: Place, name: str, is_argument: bool = False) -> Any:
        return self.enter(getattr(owner, name), self.program.attribute(place, name), is_argument)

    def _callable(self, value: Any, place: Place, is_argument: bool) -> Any:
        from .._jit import Jit

        kind, program = type(value), self.program
        if kind is FunctionType:
            module = library.module_of(value)
            # A decorator from a library hides the user's function in its closure.
            is_wrapper = not library.is_library(str(value.__module__)) and value.__closure__
            return self._function(value, place) if is_wrapper or not library.is_library(module) else None
        if isinstance(value, Jit) or kind is CACHED_FUNCTION:
            self.trace.inline(getattr(value, "strict", False))
            program.expect("is", place.ref, value)
            return self.enter_constant(value.__wrapped__, place.path)
        if kind is MethodType:
            program.expect("type", place.ref, kind)
            owner = self.enter(value.__self__, Place(program.attribute(place, "__self__").ref, "self"))
            if type(owner) is Opaque:
                return Opaque(value, place.path)
            return MethodType(self.member(value, place, "__func__"), owner)
        if kind is functools.partial:
            program.expect("type", place.ref, kind)
            function, arguments = (self.member(value, place, name) for name in ("func", "args"))
            copy = functools.partial(function, *arguments, **self.member(value, place, "keywords"))
            return self.remember(value, copy, place)
        owner = value.__self__ if kind is BuiltinFunctionType else None
        if owner is not None and not isinstance(owner, ModuleType | type | np.ufunc):
            program.expect("type", place.ref, kind)
            name, owner = (self.member(value, place, name) for name in ("__name__", "__self__"))
            return Opaque(value, place.path) if type(owner) is Opaque else getattr(owner, name)
        return None

    def namespace(self, real: dict[str, Any]) -> Namespace:
        if id(real) not in self.namespaces:
            self.namespaces[id(real)] = Namespace(self, real)
        return self.namespaces[id(real)]

    def _function(self, function: FunctionType, place: Place) -> FunctionType:
        """The guards look inside, so a closure that is made anew for each call still fits."""
        program, name = self.program, function.__name__
        program.expect("is", program.attribute(place, "__code__").ref, function.__code__)
        if place.ref >= 0:
            program.expect("is", program.attribute(place, "__globals__").ref, function.__globals__)
        unfilled, cells = [], []
        for index, cell in enumerate(function.__closure__ or ()):
            closure = program.attribute(place, "__closure__").ref
            own = program.element(closure, index, function.__code__.co_freevars[index])
            if id(cell) not in self._copies:
                self.remember(cell, CellType(), own, is_mutable=True)
                unfilled.append((cell, own))
            cells.append(self.enter(cell, own))
        in_library = library.is_library(library.module_of(function))
        namespace = (library.Globals if in_library else self.namespace)(function.__globals__)
        copy = library.copy_function(function, namespace, tuple(cells) or None)
        self.remember(function, copy, place)
        for cell, own in unfilled:
            self._fill_cell(self._copies[id(cell)][1], cell, own)
        named = Place(place.ref, name)
        if function.__defaults__:
            copy.__defaults__ = self.member(function, named, "__defaults__")
        if function.__kwdefaults__:
            copy.__kwdefaults__ = self.member(function, named, "__kwdefaults__")
        if set(vars(function)) - {"__wrapped__"}:
            copy.__dict__ = self.member(function, named, "__dict__")
        return copy

    def _fill_cell(self, copy: CellType, cell: CellType, place: Place) -> None:
        found = Place(self.program.attribute(place, "cell_contents").ref, place.path)
        contents = self.enter(cell_contents(cell), found)
        if contents is not MISSING:
            copy.cell_contents = contents
        self.watched.append(Watched(copy, contents, place.ref))

    def _other(self, value: Any, place: Place, is_argument: bool) -> Any:
        from .._kernel import Module

        program = self.program
        if isinstance(value, type) and self.classes.can_copy(value):
            program.expect("is", place.ref, value)
            return self.classes.copy_class(value)
        if self.classes.can_copy(type(value)):
            program.expect("type", place.ref, type(value))
            return self.classes.copy_instance(value, place, is_argument)
        if type(value) is Module:
            program.expect("is", place.ref, value)
            return type(value)({name: self.enter_constant(value[name], name) for name in value})
        if library.is_constant(value):
            program.expect("is", place.ref, value)
            return library.wrap(value)
        if isinstance(value, ModuleType):
            program.expect("is", place.ref, value)
            return self.remember(value, _module(self.namespace(vars(value)), value), place)
        program.expect("type", place.ref, type(value))
        return self.remember(value, Opaque(value, place.path), place)


def cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _readable(array: Array) -> Array:
    """A plain array whose elements a kernel can load: aligned, and in this machine's byte order."""
    if _native.is_readable(array):
        return np.asarray(array)
    return np.array(array, array.dtype.newbyteorder("="))
