"""No stale results: all that a function reads is either an input or guarded, and all that it writes is written."""

import collections
import contextlib
import copy
import dataclasses
import functools
import random
import sys
import threading
import time
import types
from typing import NamedTuple

import numpy as np
import pytest
from numpy import zeros

import matforge
from compare import agree, assert_same, normal

WEIGHTS = np.eye(2)
GAIN = 2
SETTINGS = {"layers": [types.SimpleNamespace(bias=1.0)]}
CALLS = 0
X = np.array([1.0, 2.0])


def follows(function, *changes):
    """The compiled function must agree with the plain one after each change."""
    compiled = matforge.jit(function)
    for change in (lambda: None, *changes):
        change()
        assert_same(compiled(X), function(X))
    return compiled


def helper(x):
    return GAIN * (2 * WEIGHTS.T) @ x + SETTINGS["layers"][0].bias


def test_globals_through_callees(monkeypatch):
    module = sys.modules[__name__]
    for name in ("WEIGHTS", "SETTINGS"):
        monkeypatch.setattr(module, name, copy.deepcopy(getattr(module, name)))
    in_place = [lambda: WEIGHTS.fill(3), lambda: monkeypatch.setattr(module, "WEIGHTS", np.ones((2, 2)))]
    assert follows(lambda x: helper(x), *in_place).traces == 1
    follows(
        lambda x: helper(x) * abs(x),
        lambda: monkeypatch.setattr(module, "GAIN", 3),
        lambda: monkeypatch.setattr(module, "GAIN", 4),
        lambda: monkeypatch.setattr(module, "WEIGHTS", np.ones((2, 2), "f4")),
        lambda: setattr(SETTINGS["layers"][0], "bias", X),
        lambda: SETTINGS["layers"].insert(0, types.SimpleNamespace(bias=5)),
        lambda: monkeypatch.setattr(helper, "__code__", (lambda x: -x).__code__),
        lambda: monkeypatch.setattr(module, "helper", np.exp),
        lambda: monkeypatch.setattr(module, "abs", np.negative, raising=False),
    )


def test_modules_imported_inside(monkeypatch):
    module = types.ModuleType("settings_of_a_test")
    module.scale = np.ones(2)
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def f(x):
        import settings_of_a_test
        from numpy import empty

        out = empty(2)
        out[:] = x * -settings_of_a_test.scale
        return out

    follows(f, lambda: module.scale.fill(2), lambda: setattr(module, "scale", 7))


def test_closures_defaults_and_partials():
    scale, shift = np.ones(2), np.zeros(2)

    def f(x, power=1, *, offset=shift):
        return (x * -scale) ** power + 2 * offset

    def rebind():
        nonlocal scale
        scale = 3.0

    follows(f, lambda: scale.fill(2), rebind, lambda: shift.fill(1), lambda: setattr(f, "__defaults__", (2,)))
    partial = functools.partial(f, offset=np.ones(2))
    follows(partial, lambda: partial.keywords["offset"].fill(4), lambda: partial.keywords.update(power=3))


def test_decorated_callees():
    scale = np.ones(2)

    @functools.cache
    def table(size):
        return np.arange(size)

    @contextlib.contextmanager
    def doubled(x):
        yield x * -scale

    @np.errstate(divide="ignore")
    def f(x):
        with doubled(x) as y:
            return y / (2 * scale) + table(2) + round(x[0], 1)

    follows(f, lambda: scale.fill(3))


def test_a_closure_that_is_made_for_each_call_needs_one_trace():
    apply = matforge.jit(lambda function, x: function(x))
    for weights in normal(2, 2, 2):
        assert_same(apply(lambda x: x * weights, X), X * weights)  # noqa: B023
    assert apply.traces == 1


class Base:
    rate = 2.0
    table = np.ones(2)

    def step(self, x):
        return x * self.rate + -self.table


class Model(Base):
    def __init__(self):
        self._bias = np.zeros(2)

    @property
    def bias(self):
        return 2 * self._bias

    @staticmethod
    def halve(x):
        return x / 2

    def step(self, x):
        return self.halve(super().step(x)) + self.bias + getattr(self, "extra", 0)


def test_attributes_of_instances_and_classes(monkeypatch):
    model = Model()
    follows(
        model.step,
        lambda: model._bias.fill(1),
        lambda: Base.table.fill(5),
        lambda: monkeypatch.setattr(Base, "rate", 3.0),
        lambda: monkeypatch.setattr(Model, "rate", 4.0, raising=False),
        lambda: setattr(model, "rate", 5.0),
        lambda: setattr(model, "extra", X),
        lambda: setattr(model, "halve", np.sqrt),
    )


class Tracker:
    def __init__(self):
        self.state, self.steps, self.old = np.zeros(4), 0, "old"

    @matforge.jit
    def advance(self, force):
        self.state[2:] += force
        self.before = self.state.copy()
        self.position = self.state[:2]
        self.position += self.state[2:]
        self.steps += 1
        self.last = force
        if hasattr(self, "old"):
            del self.old
        return self


def test_a_method_writes_its_attributes_on_every_call():
    tracker, plain = Tracker(), Tracker()
    state = tracker.state
    for _ in range(6):
        assert tracker.advance(X) is tracker
        Tracker.advance.__wrapped__(plain, X)
        assert_same(tracker, plain)
    assert tracker.state is state and tracker.position.base is state and tracker.last is X
    assert Tracker.advance.compilations <= 2


def test_globals_and_cells_are_written_on_every_call():
    total = 0.0

    @matforge.jit
    def count(x):
        global CALLS
        nonlocal total
        CALLS += 1
        total = total + x.sum()

    before = CALLS
    for _ in range(5):
        count(X)
    assert (CALLS - before, total) == (5, 15)


class Pair(NamedTuple):
    left: np.ndarray
    right: np.ndarray

    def swapped(self):
        return Pair(self.right, np.array([self.left[1], self.left[0]]))


@dataclasses.dataclass(frozen=True)
class Pose:
    position: np.ndarray
    weight: float = 1.0


@dataclasses.dataclass(slots=True)
class Slotted:
    value: np.ndarray


def test_containers_and_objects_go_in_and_come_out():
    def f(items, table, pair, pose):
        items[0] += 1
        items.append(table.pop("a") * 2)
        table["b"] = [pair.swapped(), dataclasses.replace(pose, position=pose.position * pose.weight)]
        return copy.deepcopy(pose), collections.OrderedDict(x=sum(items)), Pose(pair.left + 1)

    def arguments(seed):
        a, b, c, d, e = normal(2, 2, 2, 2, 2, seed=seed)
        return [a], {"a": b}, Pair(c, d), Pose(e, seed + 0.5)

    assert agree(f, arguments(1), arguments(2)).traces == 1


def test_slots():
    @matforge.jit
    def f(box):
        box.value = box.value * 2
        return Slotted(box.value + 1)

    box = Slotted(X)
    assert [f(box).value.tolist() for _ in range(2)] == [[3, 5], [5, 9]]


def test_the_same_array_twice():
    def f(a, b):
        a += 1
        return a + b, a is b

    a, b = normal(3, 3)
    agree(f, (a, b), (a, a), (a, b))


def test_arguments_that_overlap_in_part():
    def f(a, b):
        a += 1
        return a * b

    compiled = matforge.jit(f)
    for cut in (lambda x: (x[:3], x[3:]), lambda x: (x[:3], x[1:4]), lambda x: (x[::2], x[1::2])):
        own, plain = np.arange(6.0), np.arange(6.0)
        assert_same((compiled(*cut(own)), own), (f(*cut(plain)), plain))


def test_compiled_functions_call_each_other():
    inner = matforge.jit(lambda x: x @ WEIGHTS)
    follows(lambda x: inner(matforge.einsum("i,j", x, x)) + matforge.matmul(x, x))


def test_printing_happens_on_every_call(capsys):
    show = matforge.jit(lambda x: print("sum", x.sum(), sep="="))
    show(X)
    show(2 * X)
    assert capsys.readouterr().out == "sum=3.0\nsum=6.0\n"


RNG = np.random.default_rng(0)
READ_ONLY = types.MappingProxyType({"gain": 2})
NUMBERS = iter(range(10))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.random.rand(2),
        lambda x: x + RNG.normal(),
        lambda x: x + np.random.default_rng().normal(),
        lambda x: x + random.random(),
        lambda x: x * time.time(),
        lambda x: x * next(NUMBERS),
        lambda x: x * READ_ONLY["gain"],
    ],
)
def test_what_would_be_frozen_is_refused(function):
    with pytest.raises(matforge.TraceError, match="later calls"):
        matforge.jit(function)(X)


def test_other_threads_see_only_numpy():
    seen = []

    def look(frame, event, argument):
        if frame.f_code is f.__code__ and event == "return":
            worker = threading.Thread(
                target=lambda: seen.append((type(zeros(1)), type(np.eye(1)), type(WEIGHTS)))
            )
            worker.start()
            worker.join()

    def f(x):
        out = zeros(2)
        out[0] = (WEIGHTS @ x)[1]
        return out

    sys.setprofile(look)
    try:
        matforge.jit(f)(X)
    finally:
        sys.setprofile(None)
    assert seen == [(np.ndarray,) * 3]


def test_endless_containers_are_refused_quickly():
    nested = []
    for _ in range(5000):
        nested = [nested]
    for argument in (nested, [1] * 200_000):
        with pytest.raises(matforge.TraceError, match="at most"):
            matforge.jit(lambda x: 0)(argument)
