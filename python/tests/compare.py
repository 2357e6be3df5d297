"""NumPy as the oracle: the same function, run plainly on copies of the same arguments."""

import copy
import warnings

import numpy as np

import matforge


def assert_same(got, expected, path="result", tolerance=1):
    """In type, structure, shape and element type, and in value up to rounding."""
    assert type(got) is type(expected) or is_same_scalar_type(got, expected), (
        f"{path}: {type(got)} is not {type(expected)}"
    )
    if isinstance(expected, np.ndarray | np.generic | float | complex):
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), path
        if expected.dtype.kind not in "fc":
            np.testing.assert_array_equal(got, expected, err_msg=path)
            return
        error = (
            tolerance * {2: 8, 4: 100, 8: 2000}[expected.real.itemsize] * float(np.finfo(expected.dtype).eps)
        )
        scale = float(np.abs(expected[np.isfinite(expected)].astype(complex)).max(initial=0))
        np.testing.assert_allclose(got, expected, rtol=error, atol=error * scale, err_msg=path)
    elif isinstance(expected, dict):
        assert list(got) == list(expected), path
        for key in expected:
            assert_same(got[key], expected[key], f"{path}[{key!r}]", tolerance)
    elif isinstance(expected, list | tuple):
        assert len(got) == len(expected), path
        for index, pair in enumerate(zip(got, expected, strict=True)):
            assert_same(*pair, f"{path}[{index}]", tolerance)
    elif hasattr(expected, "__dict__") and not callable(expected):
        assert_same(dict(sorted(vars(got).items())), dict(sorted(vars(expected).items())), path, tolerance)
    else:
        assert got == expected, path


def is_same_scalar_type(a, b):
    """`long` and `long long` are two classes."""
    return isinstance(a, np.generic) and isinstance(b, np.generic) and a.dtype == b.dtype


def outcome(function, *arguments, **keywords):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            return error


def assert_same_outcome(got, expected, tolerance=1):
    if isinstance(got, Exception) and type(got) is not type(expected):
        raise AssertionError(f"NumPy gives {expected!r}") from got
    if isinstance(expected, Exception):
        assert type(got) is type(expected), f"NumPy raises {expected!r}"
    else:
        assert_same(got, expected, tolerance=tolerance)


def agree(function, *calls, tolerance=1):
    """Checks each call's result, and what it leaves in its arguments. Returns the compiled function."""
    compiled = matforge.jit(function)
    for arguments in calls:
        own, plain = copy.deepcopy(arguments), copy.deepcopy(arguments)
        with np.errstate(all="ignore"):
            expected = function(*plain)
        assert_same(compiled(*own), expected, tolerance=tolerance)
        assert_same(own, plain, "arguments", tolerance)
    return compiled


def normal(*shapes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(shape) for shape in shapes]


def agree_on(function, *shapes):
    """On two sets of random arrays, of which the second must reuse the trace."""
    compiled = agree(function, normal(*shapes, seed=1), normal(*shapes, seed=2))
    assert compiled.traces == 1
    return compiled


def positive_definite(rng, *shape):
    root = rng.standard_normal(shape)
    return root @ root.mT + np.eye(shape[-1])
