"""What happens after the kernel: the return value is put together, and changes to objects are repeated."""

from __future__ import annotations

import enum
import operator
from collections import OrderedDict, defaultdict, deque
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from .._native import Value
from . import library
from .array import ArrayTracer, NumberTracer, Tracer
from .buffer import Buffer
from .classes import is_slot, own_attributes, storage_of
from .program import MISSING, Ref
from .scalar import Scalar
from .selection import Selection
from .world import NAMESPACES, Namespace, World, cell_contents


class Effects:
    """Adds the steps that follow the kernel, and gathers the results that they need."""

    def __init__(self, world: World) -> None:
        self.world, self.trace, self.program = world, world.trace, world.program
        self.results: list[tuple[Value, Buffer | None]] = []
        """Each result of the kernel, and the caller's array that it goes into."""
        self._made: dict[int, tuple[Any, Ref]] = {}
        self._keeps_views = True

    def check(self) -> None:
        """Adds the steps that may fail the call. They come before any that changes something."""
        for function, arguments in self.trace.checks:
            self.program.call(function, *map(self.make, arguments))

    def finish(self, returned: Any) -> Ref:
        """Returns the slot of the return value."""
        for buffer in self.trace.written:
            assert buffer.value is not None and buffer.origin is not None and buffer.layout is not None
            if buffer.is_copy or self.trace.checks:
                self.program.call(np.copyto, buffer.origin.ref, self._result(buffer.value))
            else:
                self.results.append((buffer.value, buffer))
        for function, arguments in self.trace.calls:
            self.program.call(function, *map(self.make, arguments))
        self._repeat_changes()
        # Unless it is also kept somewhere, a returned view is a fresh array.
        self._keeps_views = False
        return self.make(returned)

    def _repeat_changes(self) -> None:
        program, classes = self.program, self.world.classes
        for namespace in self.world.namespaces.values():
            for name, value in _changes(namespace.loaded, namespace):
                if not name.startswith("__"):
                    self._store(program.constant(namespace.real), name, value)
        for copy, members in classes.members.items():
            for name, value in _changes(members, vars(copy)):
                owner = program.constant(classes.originals[copy])
                self._set_attribute(type, owner, name, value)
        for instance in classes.instances.values():
            for name, value in _changes(instance.loaded, own_attributes(instance.copy)):
                self._set_own_attribute(type(instance.real), instance.place.ref, name, value)
        for copy, before, ref in self.world.watched:
            self._repeat_container(copy, before, ref)

    def _repeat_container(self, copy: Any, before: Any, ref: Ref) -> None:
        program = self.program
        if type(copy) is CellType:
            if cell_contents(copy) is not before:
                self._set_attribute(object, ref, "cell_contents", cell_contents(copy))
        elif isinstance(copy, dict):
            base: Any = storage_of(type(copy))
            now = dict(base.items(copy))
            if list(now)[: len(before)] != list(before):
                program.call(base.clear, ref)
                before = {}
            for key, value in _changes(before, now):
                program.call(base.__setitem__, ref, self.make(key), self.make(value))
        else:
            base = list if isinstance(copy, list) else type(copy)
            items = list(base.__iter__(copy))
            if copy != before if base is set else list(map(id, items)) != list(map(id, before)):
                made = self._tuple(items)
                program.call(base.clear, ref)
                program.call(base.update if base is set else base.extend, ref, made)

    def _store(self, mapping: Ref, key: str, value: Any) -> None:
        if value is MISSING:
            self.program.call(dict.pop, mapping, self.program.constant(key), self.program.constant(None))
        else:
            self.program.make("store", mapping, self.program.constant(key), self.make(value))

    def _set_attribute(self, base: Any, owner: Ref, name: str, value: Any) -> None:
        if value is MISSING:
            self.program.call(base.__delattr__, owner, self.program.constant(name))
        else:
            self.program.call(base.__setattr__, owner, self.program.constant(name), self.make(value))

    def _set_own_attribute(self, kind: type, owner: Ref, name: str, value: Any) -> None:
        """The class's own `__setattr__` and properties have already run, on the copy."""
        if is_slot(kind, name):
            self._set_attribute(object, owner, name, value)
        else:
            self._store(self.program.load("attribute", owner, self.program.constant("__dict__")), name, value)

    def _result(self, value: Value) -> Ref:
        self.results.append((value, None))
        return self.program.make("result", detail=len(self.results) - 1)

    def _tuple(self, items: Any) -> Ref:
        return self.program.make("tuple", *map(self.make, items))

    def make(self, value: Any) -> Ref:
        """The slot in which each call has the real counterpart of a value."""
        if id(value) not in self._made:
            self._made[id(value)] = value, self._make(value)
        return self._made[id(value)][1]

    def _make(self, value: Any) -> Ref:
        kind, program = type(value), self.program
        if isinstance(value, Tracer):
            return self._array(value)
        if kind is Scalar:
            return value._where().ref  # type: ignore[no-any-return]
        if kind is Selection:
            return program.call(operator.getitem, self.make(value.rows), self.make(value.mask))
        if id(value) in self.world.origins:
            return self.world.origins[id(value)][1]
        if kind is tuple:
            return self._tuple(value)
        if kind in (list, set):
            return program.call(kind, self._tuple(value))
        if kind in (dict, OrderedDict):
            return program.call(kind, self._tuple(list(value.items())))
        if kind is defaultdict:
            return program.call(kind, self.make(value.default_factory), self._tuple(list(value.items())))
        if kind is deque:
            return program.call(kind, self._tuple(value), self.make(value.maxlen))
        if kind is slice:
            return program.call(kind, *map(self.make, (value.start, value.stop, value.step)))
        if kind is MethodType:
            return program.call(kind, self.make(value.__func__), self.make(value.__self__))
        if kind is np.ndarray:
            return program.call(np.array, program.constant(value.copy()))
        if kind in self.world.classes.originals or kind in NAMESPACES or hasattr(kind, "_fields"):
            return self._instance(value)
        real = library.original(value)
        is_traced = kind is FunctionType and type(value.__globals__) is Namespace
        if is_traced or not (
            isinstance(real, np.generic | np.dtype | enum.Enum) or kind is object or library.is_constant(real)
        ):
            self.trace.refuse(f"a {kind.__name__} that is made in a traced function cannot leave it")
        return program.constant(real)

    def _instance(self, copy: Any) -> Ref:
        program = self.program
        kind = self.world.classes.originals.get(type(copy), type(copy))
        base: Any = kind if kind in NAMESPACES else storage_of(kind)
        items = [self._tuple(tuple.__iter__(copy))] if base is tuple else []
        ref = program.call(base.__new__, program.constant(kind), *items)
        self._made[id(copy)] = copy, ref
        if base in (list, dict, OrderedDict):
            self._repeat_container(copy, [] if base is list else {}, ref)
        if type(copy).__dictoffset__:
            for name, value in own_attributes(copy).items():
                self._set_own_attribute(kind, ref, name, value)
        return ref

    def _array(self, array: Tracer) -> Ref:
        program, buffer = self.program, array._buffer
        if not isinstance(array, ArrayTracer):
            made = program.make("scalar", self._result(array._read()))
            return program.call(np.generic.item, made) if type(array) is NumberTracer else made
        is_shared = self._keeps_views or id(buffer) in self._made or buffer in self.trace.written
        if not is_shared:
            return self._fresh(array)
        if id(buffer) not in self._made:
            buffer.check()
            whole = buffer.origin.ref if buffer.origin else self._fresh(ArrayTracer(buffer))
            self._made[id(buffer)] = buffer, whole
        ref = self._made[id(buffer)][1]
        for step in array._steps:
            function, argument = step.in_numpy()
            ref = program.call(function, ref, self.make(argument))
        return ref

    def _fresh(self, array: ArrayTracer) -> Ref:
        known = array._known()
        if known is not None:
            return self.program.call(np.ndarray.copy, self.program.constant(known.copy()))
        return self._result(array._read())


def _changes(before: Any, after: Any) -> list[tuple[Any, Any]]:
    """The items that differ. One that was deleted is `MISSING`."""
    keys = [*after, *(key for key in before if key not in after)]
    pairs = ((key, after.get(key, MISSING)) for key in keys)
    return [(key, value) for key, value in pairs if value is not before.get(key, MISSING)]
