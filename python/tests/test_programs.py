"""Whole programs, unedited: our own in the styles of other projects, and those projects' own functions."""

import copy

import numpy as np
import pytest
import simdkalman.primitives as simd
from filterpy import kalman
from pytransform3d import batch_rotations as rotations

import idioms
import matforge
import programs
from compare import agree, assert_same, normal, positive_definite

CASES = idioms.CASES | programs.CASES


@pytest.mark.parametrize("name", CASES)
def test_program(name):
    make, function = CASES[name]
    assert agree(function, *(make(np.random.default_rng(seed)) for seed in (1, 2)), tolerance=10).traces == 1


def filter_inputs(seed, *batch):
    rng = np.random.default_rng(seed)
    x, z, F, H = normal((*batch, 4, 1), (*batch, 2, 1), (4, 4), (2, 4), seed=seed)
    return (
        x,
        positive_definite(rng, *batch, 4, 4),
        z,
        F,
        positive_definite(rng, 4, 4),
        H,
        positive_definite(rng, 2, 2),
    )


def test_filterpy_functions():
    inputs = [filter_inputs(seed) for seed in (1, 2)]
    agree(kalman.predict, *((x, P, F, Q) for x, P, _, F, Q, _, _ in inputs))
    calls = [(x, P, z, R, H) for x, P, z, _, _, H, R in inputs]
    # `update` catches the error that a singular matrix raises.
    singular = (np.ones((1, 1)), np.ones((1, 1)), np.ones((2, 1)), np.zeros((2, 2)), np.ones((2, 1)))
    agree(kalman.update, *calls, singular)


def test_filterpy_methods():
    plain = kalman.KalmanFilter(4, 2)
    plain.x, plain.P, _, plain.F, plain.Q, plain.H, plain.R = filter_inputs(1)
    own = copy.deepcopy(plain)
    predict, update = matforge.jit(own.predict), matforge.jit(own.update)
    for z in normal(2, 2, 2, 2):
        plain.predict()
        plain.update(z)
        predict()
        update(z)
        assert_same(own, plain, tolerance=100)
    assert (predict.traces, update.traces) == (1, 1)
    assert own.log_likelihood == pytest.approx(plain.log_likelihood)


def test_simdkalman():
    inputs = [filter_inputs(seed, count) for seed, count in enumerate((50, 60))]
    inputs[1][2][3] = np.nan
    agree(simd.predict, *((x, P, F, Q) for x, P, _, F, Q, _, _ in inputs))
    agree(simd.smooth, *((x, P, F, Q, 2 * x, 2 * P) for x, P, _, F, Q, _, _ in inputs), tolerance=100)
    for update in (simd.update, simd.update_with_nan_check):
        agree(update, *((x, P, H, R, z) for x, P, z, _, _, H, R in inputs), tolerance=10)


def turns(seed):
    return rotations.matrices_from_quaternions(*normal((40, 4), seed=seed))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("matrices_from_quaternions", lambda seed: normal((40, 4), seed=seed)),
        ("matrices_from_compact_axis_angles", lambda seed: normal((5, 8, 3), seed=seed)),
        ("quaternions_from_matrices", lambda seed: [turns(seed)]),
        ("active_matrices_from_angles", lambda seed: [1, *normal(40, seed=seed)]),
        ("active_matrices_from_intrinsic_euler_angles", lambda seed: [2, 1, 0, *normal((40, 3), seed=seed)]),
        ("batch_concatenate_quaternions", lambda seed: normal((40, 4), (40, 4), seed=seed)),
        ("batch_q_conj", lambda seed: normal((40, 4), seed=seed)),
        ("angles_between_vectors", lambda seed: normal((40, 3), (40, 3), seed=seed)),
        ("cross_product_matrices", lambda seed: normal((40, 3), seed=seed)),
    ],
)
def test_pytransform3d(name, make):
    assert agree(getattr(rotations, name), make(1), make(2)).traces == 1


def test_pytransform3d_where_it_branches_on_values():
    with pytest.raises(
        matforge.TraceError, match=r"(?s)a branch.*pytransform3d.*if np.any\(angle_close_to_pi\)"
    ):
        matforge.jit(rotations.axis_angles_from_matrices)(turns(1))
