"""Calls whose arrays are on a card. They keep their trace's guards, and launch from a step of their own."""

from __future__ import annotations

import ctypes
import operator
from typing import Any

import numpy as np

from . import _native
from ._devices import Array, Library, library_of, mirror
from ._errors import TraceError
from ._tracing.program import Ref
from ._tracing.run import Traced

BYTE = np.dtype("u1")


class Launcher:
    """Takes a kernel's inputs and then its destinations, queues it, and returns its results."""

    def __init__(self, function: _native.Function) -> None:
        self.function, self.inputs = function, len(function.inputs)
        self.loaded: dict[int, _native.OnCard] = {}

    def __call__(self, *operands: Any) -> list[Any]:
        library, card = _place(operands)
        if card not in self.loaded:
            self.loaded[card] = self.function.load_on_card(card)
        kernel, kept = self.loaded[card], []

        def described(value: Any) -> tuple[Array, int]:
            """An array with the value's layout, and its address on the card. A scalar is passed by value."""
            array = mirror(value)
            if array is None:
                array = np.asarray(value)
                return array, 0 if _is_by_value(array) else upload(array)
            return np.asarray(value.item(), array.dtype) if _is_by_value(array) else array, library.address(
                value
            )

        def upload(array: Array) -> int:
            low, high = np.lib.array_utils.byte_bounds(array)
            kept.append(
                library.upload(card, np.frombuffer(bytearray(ctypes.string_at(low, high - low)), BYTE))
            )
            return library.address(kept[-1]) + array.ctypes.data - low

        def workspace(length: int) -> int:
            # Both libraries give freed memory only to later work on the same stream.
            kept.append(library.empty(card, [length], BYTE))
            return library.address(kept[-1])

        inputs, results = list(map(described, operands[: self.inputs])), []
        for destination, (dtype, shape) in zip(operands[self.inputs :], kernel.results(inputs), strict=True):
            if destination is not None:
                library.note_write(destination)
            results.append(library.empty(card, shape, dtype) if destination is None else destination)
        places = [(mirror(result), library.address(result)) for result in results]
        kernel.launch(inputs, places, workspace, library.stream(card))
        return results


def _is_by_value(array: Array) -> bool:
    return array.ndim == 0 and array.dtype.kind != "c"


def _place(operands: tuple[Any, ...]) -> tuple[Library, int]:
    found = [(library, library.card(value)) for value in operands if (library := library_of(value))]
    if len({(type(library), card) for library, card in found}) != 1:
        places = ", ".join(sorted({f"{type(library).__name__} on card {card}" for library, card in found}))
        raise ValueError(f"the arrays of a call must be of one library and on one card, not {places}")
    return found[0]


def _same(value: Any) -> Any:
    return value


def steps_on_card(traced: Traced, launcher: Launcher | None) -> tuple[list[Any], Ref]:
    """The steps that follow the guards, with the launch as the first, and the slot of the return value."""
    program, originals = traced.program, traced.mirrors
    if any(ref is not None and ref not in originals for ref in traced.destinations):
        raise TraceError("a call with arrays on a card cannot write to a NumPy array")
    effects = program.steps[traced.guards :]
    launch = program.slots - len(effects)
    arrays = set(originals)

    def moved(ref: Ref) -> Ref:
        return ref + 1 if ref >= launch else originals.get(ref, ref)

    operands = (
        program.constant(None) if ref is None else moved(ref) for ref in traced.inputs + traced.destinations
    )
    steps: list[Any] = [
        ("call", (program.constant(launcher), *operands), None) if launcher else ("tuple", (), None)
    ]
    for slot, (operation, refs, detail) in enumerate(effects, launch):
        function = program.constants[~refs[0]] if operation == "call" and refs[0] < 0 else None
        if operation == "result":
            arrays.add(slot)
            steps.append(("element", (launch,), detail))
            continue
        if operation == "scalar":
            # Reading it would wait for the card, so it stays there, as an array of rank 0.
            arrays.add(slot)
            operation, refs = "call", (program.constant(_same), *refs)
        elif function is np.generic.item:
            refs = (program.constant(operator.methodcaller("item")), *refs[1:])
        elif function and arrays.intersection(refs):
            name = getattr(function, "__name__", repr(function))
            if name not in ("__setattr__", "__setitem__"):
                raise TraceError(
                    f"the function needs `{name}` of an array on the host, but its arrays are on a card"
                )
        steps.append((operation, tuple(map(moved, refs)), detail))
    return steps, moved(traced.returned)
