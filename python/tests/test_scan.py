"""`matforge.scan` against Python loops."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import matforge
from compare import assert_same, normal


def test_carry_and_outputs_keep_their_structure():
    A, xs = normal((3, 3), (20, 3))

    def step(carry, x):
        state = np.tanh(A @ carry["state"] + x[0])
        state[0] += x[1]
        return {"state": state, "steps": carry["steps"] + 1}, (state.sum(), None, [state])

    for reverse in (False, True):
        carry, ys = {"state": np.ones(3), "steps": np.int64(0)}, []
        for x in list(zip(xs, xs[:, 0], strict=True))[:: -1 if reverse else 1]:
            carry, y = step(carry, x)
            ys.insert(0 if reverse else len(ys), y)
        expected = carry, (np.array([y[0] for y in ys]), None, [np.array([y[2][0] for y in ys])])
        assert_same(
            matforge.scan(step, {"state": np.ones(3), "steps": 0}, (xs, xs[:, 0]), reverse=reverse), expected
        )


def test_any_length_shares_one_kernel():
    @matforge.jit
    def running_sum(xs):
        return matforge.scan(lambda total, x: (total + x, total + x), 0, xs)

    for length in (100, 1, 1000):
        xs = np.arange(length, dtype=np.float32)
        assert_same(running_sum(xs), (xs.sum(), xs.cumsum()))
    assert running_sum.compilations == 1
    assert_same(running_sum(xs[:0]), (np.float32(0), xs[:0]))


def test_length_and_nesting():
    def power(x, _):
        return matforge.scan(lambda y, _: (2 * y, None), x, length=3)[0], x

    assert_same(matforge.scan(power, np.float64(1), length=3), (np.float64(512), np.array([1.0, 8, 64])))


def test_mistakes():
    xs = np.ones((4, 2))
    with pytest.raises(TypeError, match=r"starts as float64\[\], but becomes float64\[2\]"):
        matforge.scan(lambda total, x: (total + x, None), np.float64(0), xs)
    with pytest.raises(TypeError, match="must return a pair"):
        matforge.scan(lambda total, x: total + x, xs[0], xs)
    with pytest.raises(ValueError, match="one length"):
        matforge.scan(lambda total, x: (total, x), 0.0, xs, length=3)
    with pytest.raises(matforge.TraceError, match="outer array"):
        matforge.scan(lambda total, x: (total, np.add(x, 1, out=xs[0])), 0.0, xs)
    with pytest.raises(np.linalg.LinAlgError):
        matforge.scan(lambda total, x: (total, np.linalg.inv(np.outer(x, x))), 0.0, xs)


def test_the_smoother_example():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/smoother/smoother.py"))
    readings = example["simulate"](300)[1]
    assert_same(example["smooth"](readings), example["smooth_in_numpy"](readings), tolerance=100)
