"""Calls on a card's arrays, with stand-ins for CuPy and NVIDIA's driver. `make gpu-check` checks the values."""

import contextlib
import ctypes
import itertools
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import matforge

STREAM = 0x5150
ADDRESSES = itertools.count(0x7F00_0000_0000, 1 << 30)


class OnCard:
    """Has a layout and an address, but no values."""

    def __init__(self, shape, dtype="f4", order="C", card=0):
        layout = np.empty(shape, dtype, order)
        self.shape, self.dtype, self.strides = layout.shape, layout.dtype, layout.strides
        self.device, self.data = SimpleNamespace(id=card), SimpleNamespace(ptr=next(ADDRESSES))


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "tests/numpy")
        from stand_in import build_driver

    folder = tmp_path_factory.mktemp("driver")
    build_driver(folder)
    return ctypes.CDLL(str(folder / "libcuda.so.1"))


@pytest.fixture
def launches(driver, monkeypatch, capfd):
    """Gives the launches since it was last called."""
    cuda = SimpleNamespace(
        Device=contextlib.nullcontext, get_current_stream=lambda card: SimpleNamespace(ptr=STREAM + card)
    )
    cupy = SimpleNamespace(ndarray=OnCard, empty=OnCard, asarray=lambda array: OnCard(array.shape), cuda=cuda)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setenv("CARD", "80")
    return lambda: [json.loads(line) for line in capfd.readouterr().err.splitlines()]


def addresses(*arrays):
    return {array.data.ptr for array in arrays}


def test_arrays_are_passed_where_they_lie(launches):
    step = matforge.jit(lambda F, P, dt: {"P": dt * (F @ P)})
    F = OnCard((3, 3), "f8", "F")
    for dt in (0.5, 0.25):
        P = OnCard((1000, 3, 3), "f8")
        found = step(F, P, dt)["P"]
        assert (type(found), found.shape, found.dtype) == (OnCard, P.shape, P.dtype)
        (launch,) = launches()
        assert launch["stream"] == STREAM
        assert addresses(F, P, found) | {int(np.float64(dt).view("u8"))} <= set(launch["arguments"])
    assert (step.traces, step.compilations) == (1, 1)
    assert step(np.eye(3), np.ones((1000, 3, 3)), 2.0)["P"].sum() == 18000
    assert not launches()


def test_a_destination_is_written_directly(launches):
    A, B = OnCard((64,)), OnCard((64,))
    assert matforge.jit(lambda A, B: np.add(A, 1, out=B))(A, B) is B
    assert addresses(A, B) <= set(launches()[0]["arguments"])


def test_a_numpy_input_is_uploaded(launches):
    table = np.arange(64, dtype="f4")
    matforge.jit(lambda A: A * table)(OnCard((64,)))
    assert table.ctypes.data not in launches()[0]["arguments"]


@pytest.mark.parametrize(
    ("function", "second", "error", "message"),
    [
        (lambda A, B: A + B, OnCard((8,), card=1), ValueError, "on one card"),
        (lambda A, B: np.add(A, 1, out=B), np.zeros(8, "f4"), matforge.TraceError, "write to a NumPy array"),
        (lambda A, B: A[B > 0], OnCard((8,)), matforge.TraceError, "its arrays are on a card"),
    ],
)
def test_refusals(launches, function, second, error, message):
    with pytest.raises(error, match=message):
        matforge.jit(function)(OnCard((8,)), second)
    assert not launches()
