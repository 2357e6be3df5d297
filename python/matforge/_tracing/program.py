"""The steps that the native dispatcher takes on every call: guards, then the kernel, then effects."""

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

Ref = int
"""A slot, which holds an argument or what a step loaded. A negative one is a constant."""

MISSING = object()
"""What a load gives if there is no such item or attribute."""

READ_ONLY: dict[type, tuple[str, ...]] = {
    functools.partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    FunctionType: ("__closure__",),
}
"""Attributes that need no load if their owner is a constant."""


class Place(NamedTuple):
    """Where a value is found on every call, and how the user would spell that."""

    ref: Ref
    path: str


class Program:
    """A list of steps. python/native/src/steps.rs defines each operation."""

    def __init__(self, arguments: int) -> None:
        self.steps: list[tuple[str, tuple[Ref, ...], Any]] = []
        self.constants: list[Any] = [MISSING]
        self._constant_refs = {id(MISSING): -1}
        self.slots = arguments
        self._guards: dict[tuple[str, tuple[Ref, ...], Any], Ref] = {}

    def constant(self, value: Any) -> Ref:
        if id(value) not in self._constant_refs:
            self.constants.append(value)
            self._constant_refs[id(value)] = -len(self.constants)
        return self._constant_refs[id(value)]

    def load(self, operation: str, *refs: Ref, detail: Any = None) -> Ref:
        """Adds a step that fills a slot and changes nothing, unless there is one like it."""
        step = (operation, refs, detail)
        if step not in self._guards:
            self._guards[step] = self.make(operation, *refs, detail=detail)
        return self._guards[step]

    def check(self, operation: str, *refs: Ref, detail: Any = None) -> None:
        """Adds a step that decides whether the program suits a call."""
        step = (operation, refs, detail)
        if step not in self._guards:
            self._guards[step] = 0
            self.steps.append(step)

    def expect(self, operation: str, ref: Ref, value: Any) -> None:
        """Checks a slot against a constant. Another constant needs no check."""
        if (
            ref >= 0
            and operation == "equal"
            and isinstance(value, complex | np.float32 | np.float16 | np.complex64)
        ):
            # Unlike `==`, text tells the two zeros apart, and a NaN matches itself.
            self.expect("equal", self.compute(repr, ref), repr(value))
        elif ref >= 0:
            self.check(operation, ref, self.constant(value))

    def make(self, operation: str, *refs: Ref, detail: Any = None) -> Ref:
        """Adds a step that fills a slot anew."""
        self.steps.append((operation, refs, detail))
        self.slots += 1
        return self.slots - 1

    def call(self, function: Callable[..., Any], *refs: Ref) -> Ref:
        return self.make("call", self.constant(function), *refs)

    def compute(self, function: Callable[..., Any], *refs: Ref) -> Ref:
        """Calls a function that has no effects."""
        return self.load("call", self.constant(function), *refs)

    def attribute(self, place: Place, name: str) -> Place:
        owner = self.constants[~place.ref] if place.ref < 0 else None
        if name in READ_ONLY.get(type(owner), ()):
            return Place(self.constant(getattr(owner, name)), f"{place.path}.{name}")
        return Place(self.load("attribute", place.ref, self.constant(name)), f"{place.path}.{name}")

    def item(self, mapping: Ref, key: Any, path: str) -> Place:
        return Place(self.load("item", mapping, self.constant(key)), path)

    def element(self, sequence: Ref, index: int, path: str) -> Place:
        if sequence < 0 and type(items := self.constants[~sequence]) is tuple:
            return Place(self.constant(items[index]), path)
        return Place(self.load("element", sequence, detail=index), path)
