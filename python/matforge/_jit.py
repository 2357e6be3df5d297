"""`matforge.jit`: the cache of traces around one function."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from . import _native
from ._errors import RecompileWarning
from ._gpu import Launcher, steps_on_card
from ._tracing import library
from ._tracing.policy import History
from ._tracing.run import Traced, trace_call
from ._tracing.trace import active

if TYPE_CHECKING:
    from ._kernel import Kernel

P = ParamSpec("P")
R = TypeVar("R")

MOST_TRACES = 256
"""How many traces one function keeps. The oldest goes first."""
SUSPICIOUS_TRACES = 64


class Jit(_native.Dispatcher, Generic[P, R]):
    """A function that is compiled for the arguments that it meets. `matforge.jit` makes one."""

    __module__ = "matforge"
    __wrapped__: Callable[P, R]
    __qualname__: str

    strict: bool
    traces: int
    """How often the function has been traced."""
    compilations: int
    """How many kernels have been compiled for it."""

    def __init__(self, function: Callable[P, R], strict: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"matforge.jit needs a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.strict, self.traces, self.compilations = strict, 0, 0
        self._history = History()
        self._warns = True
        self._latest: _native.Function | None = None
        self._kernels: dict[tuple[_native.Function, Any], Any] = {}

    if TYPE_CHECKING:

        def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R: ...

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        is_method = instance is not None and isinstance(self.__wrapped__, FunctionType)
        return MethodType(self, instance) if is_method else self

    def __repr__(self) -> str:
        return f"matforge.jit({self.__wrapped__!r})"

    def explain(self, *arguments: Any, **keywords: Any) -> str:
        """What the compiler makes of a call with these arguments, or with none, of the latest trace."""
        return self.kernel(*arguments, **keywords).explain()

    def kernel(self, *arguments: Any, **keywords: Any) -> Kernel:
        """The graph for these arguments, or with none, of the latest trace. Nothing is run."""
        from ._kernel import Kernel

        function = self._latest if not (arguments or keywords) else None
        function = function or self._trace(arguments, keywords).function
        if function is None:
            raise ValueError("the function computes nothing from its inputs, so it has no kernel")
        return Kernel(function)

    def _trace(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Traced:
        outer = active.trace
        try:
            return trace_call(self.__wrapped__, arguments, keywords, self.strict, self._history)
        finally:
            active.trace = outer

    def _miss(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Called by the dispatcher when no trace suits a call."""
        if active.trace is not None:
            active.trace.refuse("a compiled function is called by code that matforge cannot look into")
        traced = self._trace(arguments, keywords)
        self.traces += 1
        if self.traces == SUSPICIOUS_TRACES and self._warns:
            message = (
                f"{self!r} has been traced {self.traces} times: something that it depends on keeps changing"
            )
            warnings.warn(message, RecompileWarning, stacklevel=2)
        launch, checks, returned = None, traced.checks, traced.returned
        effects = traced.program.steps[traced.guards :]
        if traced.mirrors:
            effects, returned = steps_on_card(
                traced, traced.function and self._compile(traced.function, Launcher)
            )
            checks += checks > 0
        elif traced.function:
            launch = (
                self._compile(traced.function, _native.Function.compile),
                traced.inputs,
                traced.destinations,
            )
        entry = _native.Entry(
            (len(arguments), tuple(keywords)),
            traced.program.constants,
            traced.program.steps[: traced.guards],
            launch,
            (checks, effects),
            returned,
        )
        self.entries.insert(0, entry)
        del self.entries[MOST_TRACES:]
        return entry

    def _fall_back(
        self, error: Exception | None, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        """Called if the kernel has failed, or if arguments overlap. Nothing has been changed yet.

        The function may catch the error, or have done something before it, so only NumPy knows what is right.
        """
        try:
            return self.__wrapped__(*arguments, **keywords)
        except Exception as own:
            if error is not None and type(own) is type(error) and str(own) != str(error):
                own.add_note(f"matforge: {error}")
            raise

    def _compile(self, function: _native.Function, compiler: Callable[[_native.Function], Any]) -> Any:
        self._latest = function
        compiled = self._kernels.get((function, compiler))
        if compiled is None:
            if len(self._kernels) >= MOST_TRACES:
                self._kernels.clear()
            compiled = self._kernels[function, compiler] = compiler(function)
            self.compilations += 1
        return compiled

    @functools.cached_property
    def _portable(self) -> Any:
        """A script's function, for a worker that may lack the script, so that cloudpickle must see its code.

        Plain pickle looks a function up by name, and under its own it would find this wrapper.
        """
        function: Any = self.__wrapped__
        copy = library.copy_function(function, function.__globals__, function.__closure__)
        copy.__qualname__ = f"{self.__qualname__}._portable"
        return copy

    def __reduce__(self) -> str | tuple[Any, ...]:
        function, name = self.__wrapped__, getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            if self.__module__ != "__main__":
                return name
            if isinstance(function, FunctionType):
                function = self._portable
        return _restore, (function, self.strict)


def _restore(function: Callable[..., Any], strict: bool) -> Jit[..., Any]:
    return Jit(function, strict)


@overload
def jit(function: Callable[P, R], /, *, strict: bool = False) -> Jit[P, R]: ...
@overload
def jit(*, strict: bool = False) -> Callable[[Callable[P, R]], Jit[P, R]]: ...
def jit(function: Any = None, /, *, strict: bool = False) -> Any:
    """Compiles a function that is written with NumPy.

    With `strict`, arithmetic keeps the source's order and rounds every step: all CPUs give the same bits.
    """
    if function is None:
        return functools.partial(jit, strict=strict)
    if active.trace is None:
        return Jit(function, strict)
    active.trace.inline(strict)
    return function


def stand_in(function: Callable[..., Any]) -> Jit[..., Any]:
    """A compiled version of one of NumPy's functions, to be exported under the same name."""
    compiled = Jit(function)
    compiled.__module__, compiled.__qualname__, compiled._warns = "matforge", function.__name__, False
    return compiled
