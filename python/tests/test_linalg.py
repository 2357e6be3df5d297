"""NumPy's and SciPy's solvers, and declared structure."""

import numpy as np
import pytest
import scipy.linalg

import matforge
from compare import agree, assert_same, assert_same_outcome, normal, outcome, positive_definite

# A: general, S: positive definite, B: a matrix of right-hand sides, v: a vector.
NUMPY = "la.solve(A, B), la.solve(A, v), la.inv(A), la.inv(A) @ B, la.cholesky(S), la.det(A), la.slogdet(A)"
SCIPY = """
sl.solve(A, B), sl.solve(A, v, transposed=True), sl.solve(S, v, assume_a="pos"), sl.solve(A, B, assume_a="sym")
sl.inv(A), sl.det(A), sl.cholesky(S), sl.cholesky(S, lower=True), sl.cho_solve(sl.cho_factor(S), B)
sl.solve_triangular(A, B), sl.solve_triangular(A, v, "T", lower=True, unit_diagonal=True), sl.block_diag(A, B)
"""


def inputs(seed, batch, size, dtype):
    A, B, v = normal((*batch, size, size), (*batch, size, 2), size, seed=seed)
    S = positive_definite(np.random.default_rng(seed), *batch, size, size)
    return [each.astype(dtype) for each in (A + 6 * np.eye(size), S + 9 * np.eye(size), B, v)]


def define(expression):
    return eval(f"lambda A, S, B, v: ({expression})", {"la": np.linalg, "sl": scipy.linalg})


@pytest.mark.parametrize(("batch", "size", "dtype"), [((), 3, "f8"), ((40,), 4, "f4"), ((2, 3), 2, "i4")])
def test_numpy(batch, size, dtype):
    agree(define(NUMPY), *(inputs(seed, batch, size, dtype) for seed in (1, 2)))


def test_complex_systems():
    expression = "la.solve(A + 1j * S, B), la.solve(A, 1j * v), la.inv(A - 1j), sl.inv(1j * S[0])"
    agree(define(expression), *(inputs(seed, (2,), 3, "f8") for seed in (1, 2)))
    with pytest.raises(matforge.TraceError, match="complex"):
        matforge.jit(define("la.det(1j * A)"))(*inputs(1, (), 3, "f8"))


@pytest.mark.parametrize("expression", SCIPY.strip().splitlines())
def test_scipy(expression):
    agree(define(expression), *(inputs(seed, (), 3, "f8") for seed in (1, 2)))


@pytest.mark.parametrize(
    "expression",
    [
        "la.inv(0 * A)",
        "la.solve(A * [1, 0, 1], v)",
        "la.cholesky(-S)",
        "sl.solve(A, v / 0)",
        "la.inv(A.astype('f2'))",
    ],
)
def test_failures(expression):
    arguments = inputs(1, (), 3, "f8")
    expected = outcome(define(expression), *arguments)
    assert isinstance(expected, Exception)
    assert_same_outcome(outcome(matforge.jit(define(expression)), *arguments), expected)


def test_a_singular_matrix_is_named_and_changes_nothing():
    def invert(matrices, out):
        out[...] = np.linalg.inv(matrices)

    matrices, out = inputs(1, (40,), 3, "f8")[0], np.zeros((40, 3, 3))
    matrices[17] = 1
    with pytest.raises(np.linalg.LinAlgError, match="batch index 17"):
        matforge.jit(invert)(matrices, out)
    assert not out.any()


def test_declared_structure_reads_only_its_part():
    def f(F, P):
        whole = matforge.symmetric(P)
        return F @ whole @ F.T, matforge.lower(P) @ F, matforge.upper(P.T) @ F, matforge.diagonal(P) @ F

    F, P = normal((5, 5), (5, 5))
    clean = np.tril(P) + np.tril(P, -1).T
    P[np.triu_indices(5, 1)] = np.nan
    expected = F @ clean @ F.T, np.tril(clean) @ F, np.triu(clean) @ F, np.diag(np.diag(clean)) @ F
    got = matforge.jit(f)(F, P)
    assert_same(got, expected)
    assert_same(f(F, P), expected)
    assert np.array_equal(got[0], got[0].T)
