"""Traces one call, as often as it takes to find what can be left to run time."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from . import methods
from .effects import Effects
from .policy import History
from .program import Place, Program, Ref
from .trace import Concessions, Retrace, Trace, active
from .world import World

methods.define()


class Traced(NamedTuple):
    function: _native.Function | None
    """What the kernel computes, if there is anything."""
    program: Program
    guards: int
    """How many of the program's steps come before the kernel."""
    checks: int
    """How many of those after it may fail the call."""
    inputs: list[Ref]
    destinations: list[Ref | None]
    """For each result, the array that it is written into, or None for a new one."""
    returned: Ref
    mirrors: dict[Ref, Ref]


def trace_call(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    strict: bool,
    history: History,
) -> Traced:
    conceded = Concessions()
    while True:
        trace = active.trace = Trace(len(arguments) + len(keywords), strict, history, conceded)
        try:
            # Nothing is computed with floating-point checks when the kernel runs, so nor is it now.
            with np.errstate(all="ignore"):
                return _run(trace, function, arguments, keywords)
        except Retrace:
            pass
        except Exception as error:
            if isinstance(trace.failure, Retrace):
                continue
            if not trace.has_variables:
                if trace.failure is None or trace.failure is error:
                    raise
                raise trace.failure from None
            # With plain integers and floats it may work, and if not, the error is the real one.
            conceded.everything = True
        finally:
            active.trace = None


def _names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return [names[index] if index < len(names) else f"arg{index}" for index in range(count)]


def _run(
    trace: Trace, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Traced:
    world, program = World(trace), trace.program
    names = [*_names(function, len(arguments)), *keywords]
    values = [*arguments, *keywords.values()]
    entered = [world.enter(value, Place(slot, names[slot]), True) for slot, value in enumerate(values)]
    name = getattr(getattr(function, "func", function), "__name__", "function")
    named = dict(zip(keywords, entered[len(arguments) :], strict=True))
    returned = world.enter_constant(function, name)(*entered[: len(arguments)], **named)
    if trace.failure:
        raise trace.failure

    if len(world.mutable) > 1 and max(world.mutable) >= 0:
        program.check("distinct", *world.mutable)
    if trace.overlap_matters:
        written = [buffer.origin.ref for buffer in trace.written if buffer.origin]
        others = [
            buffer.origin.ref for buffer in trace.arrays if buffer.origin and buffer not in trace.written
        ]
        program.check("apart", *written, *others, detail=len(written))
    guards = len(program.steps)
    effects = Effects(world)
    effects.check()
    checks = len(program.steps) - guards
    slot = effects.finish(returned)

    results = [(value, buffer.layout if buffer else None) for value, buffer in effects.results]
    try:
        graph = trace.builder.finish(name, [path for path, _ in trace.inputs], len(trace.symbols), results)
    except _native.Refusal as refusal:
        trace.refuse(f"{refusal.args[0]}; matforge.scan keeps a long loop out of the graph")
    trace.check_sizes(graph)
    if graph.has_requirements:
        program.steps.insert(guards, ("sizes", (), graph))
        guards += 1
    destinations = [buffer.origin.ref if buffer and buffer.origin else None for _, buffer in effects.results]
    return Traced(
        graph if results else None,
        program,
        guards,
        checks,
        [ref for _, ref in trace.inputs],
        destinations,
        slot,
        trace.mirrors,
    )
