"""What traces: each expression against NumPy, then views and assignment, then what is refused."""

import math

import numpy as np
import pytest

import matforge
from compare import agree, agree_on, assert_same_outcome, normal, outcome

# A: 3x3, B: 5x3x3, v and w: 3.
EXPRESSIONS = """
np.log(abs(A)), np.sin(v), np.arccos(np.tanh(v)), np.arctan2(v, w), abs(v) ** w, 2**v, abs(v) ** 0.5, divmod(v, w)
np.isnan(np.sqrt(v)), np.isfinite(A).all(), (A > 0).any(axis=0), np.clip(A, -0.5, w), A.clip(max=0), A.round(1)
B.mean((0, 2)), np.var(B, axis=0, ddof=1), B.std(1, keepdims=True), B.prod(-1), B.argmax(1), np.cumsum(A, 1)
np.linalg.norm(B, axis=(1, 2)), np.linalg.norm(v, 1), np.linalg.norm(A), np.cross(B, v), np.kron(A, A[:2])
np.tensordot(B, A, ([1, 2], [1, 0])), np.linalg.multi_dot([A, A.T, v]), np.dot(B, B), A.dot(v), np.inner(A, v)
np.vstack([A, v]), np.hstack([v, 1, w]), np.column_stack([v, w]), np.block([[A, A], [np.zeros((3, 3)), np.eye(3)]])
np.split(B, [1, 3]), np.hsplit(A, 3), np.array_split(v, 2), np.unstack(A), np.tile(v, (2, 2)), np.repeat(v, 2)
np.diag(v), np.diag(A, 1), np.diagonal(B, 0, 1, 2), np.triu(B, 1), np.tril(A) * np.tri(3), np.trace(B, 0, 1, 2)
np.swapaxes(B, 0, 1), np.moveaxis(B, 0, -1), np.ravel(B.T), B.flatten("F"), np.expand_dims(v, 1), np.rot90(A)
np.ones_like(B), np.full_like(A, v[0]), np.zeros_like(v, dtype=int), np.full((2, 3), v), np.zeros_like(v, shape=2)
np.array([[v[0], 0], [1, w[2]]]), np.asarray([v, w], "f4"), np.r_[v, 0, w[:2]], np.c_[v, w], np.array(v, ndmin=3)
np.add.reduce(B), np.multiply.outer(v, w), np.maximum.reduce(A, 1), np.add.accumulate(v), np.sqrt([v[0] ** 2, 4])
np.average(A, 0), np.diff(B, axis=0), np.roll(A, 1, 0), np.isclose(v, w), np.polyval([1, 2, 3], v), np.ptp(v)
np.append(v, w), np.meshgrid(v, w), np.broadcast_to(v, (2, 3)), np.linspace(0, 1, 3) * v, np.linalg.matrix_power(A, 3)
np.sum(A, 0, where=A > 0), A.max(initial=9), A.min(1, where=v > 0, initial=3), np.count_nonzero(A > 0, axis=1)
np.pad(A, 1), np.pad(v, (0, 2), constant_values=w[0]), np.pad(A, ((1, 0), (2, 1)), "edge"), np.where(v > 0, w.astype("i1"), 300), np.cov(A), np.nansum(A)
np.isscalar(v[0]), np.isscalar(v), isinstance(v, np.ndarray), isinstance(v[0], float), type(v) is np.ndarray
np.ndim(v[0]), np.shape(B), np.size(B), np.result_type(v, 1j), np.iscomplexobj(v), np.iterable(v[0]), B.nbytes
B[1, ..., None, ::-1], B[[0, 2], :, [1, 1]], B[:, np.array([True, False, True])], A[np.triu_indices(3)], v[v.argmax()]
(v + 1j * w).conj() @ A, abs(v + 1j), np.exp(1j * v).real, np.vdot(v + 1j, w - 1j), (A * 1j).imag
math.sqrt(v @ v) * w.astype("f4"), math.cos(v[0]) + 1, v[1].item(), A.tolist(), sum(A), [*v], A.flat[::4]
A[A > 0], A[A > 0].sum(), B[B[:, 0, 0] > -9, 1].mean(0), (A[v < 9] @ w).max(), A[np.nonzero(A < 0)]
"""


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_expression(expression):
    agree_on(eval(f"lambda A, B, v, w: ({expression})", {"np": np, "math": math}), (3, 3), (5, 3, 3), 3, 3)


STATEMENTS = """
row = A[1]; row += v; A.T[0] *= 2
out = np.zeros((4, 4)); out[:3, :3] = A; out[:3, 3] = v; out[3, 3] = 1
out = np.eye(3); corner = out[1:, 1:]; out[2] = v; out = corner
out = np.empty((2, 3)); flat = out.reshape(-1); flat[:3] = v; flat[3:] = w
out = A.T.reshape(-1); out[0] = 5
out = A[:, 0].ravel(); out[0] = 5; A.ravel()[1] = 7
out = A[0, 0]; A[0, 0] = 5; out += 1
out = A[0, 0, ...]; A[0, 0] = 5
A[0], A[1] = A[1], A[0]; v[1:] = v[:-1]; w[::-1] += w
A[A < 0] = 0; B[B > 0] *= 2; v[w > 0] = w[w > 0]
large = np.linalg.norm(B, axis=2) > 1; B[large] /= np.linalg.norm(B[large], axis=-1)[:, None]
B[B[:, 0, 0] > 0, 1] = v; A[:, w > 0] = 1
np.add(v, w, out=A[0]); np.matmul(A, A, out=B[1]); np.dot(A, v, out=w); np.sum(B, 0, out=A)
np.divide(v, w, out=A[2], where=w > 0); np.copyto(v, w, where=w < 0); np.clip(B, 0, 1, B)
np.fill_diagonal(A, v); B.fill(w[0]); A.flat[::4] += 1; A[[0, 2], [1, 1]] = w[:2]
np.split(B, 5)[1][...] = 0; np.moveaxis(B, 0, 2)[0] = 1; np.atleast_2d(v)[0, 0] = 2; np.flip(w)[0] = 3
out = v + 0j; out.imag = w; out.real[0] = 4
out = np.zeros(3, int); out[:] = 10 * v; out[v.argmin()] += 1
out = np.asarray(A); out[0] = 1; out = np.array(A); out[1] = 2; out = np.ascontiguousarray(A.T); out[2] = 3
out = np.arange(3); out = v[out[::-1]] if out.sum() == 3 else None
at = (v[0] > 0).astype(int); out = B[at : at + 2].copy(); B[at + 1 : at + 3] = 0
out = np.diagonal(A); A[1, 1] = 9
A @= A; v **= 2; w //= 0.25
"""


@pytest.mark.parametrize("statements", STATEMENTS.strip().splitlines())
def test_statements(statements):
    scope = {"np": np}
    exec(f"def f(A, B, v, w): out = None; {statements}; return out", scope)
    agree_on(scope["f"], (3, 3), (5, 3, 3), 3, 3)


MISTAKES = """
A + B[:, :2]; A @ B[:, :2]; A[3]; A[0, 0, 0]; A[1.5]; A.sum(2); A.reshape(2, -1); A.transpose(0); len(A[0, 0])
np.concatenate([A, B]); np.array([A, B]); A & A; A.nothing; np.einsum("ij,jk->l", A, A); A[:0].max(); A[::0]
np.diagonal(A).fill(0); np.add(A, 1j, out=A); A.astype("i1") + 300; np.linalg.inv(B[:, :2]); np.split(A, 2); v.mT
2 ** (A * 9).astype(int); np.take(v, (A * 100).astype(int)); math.sqrt(-1 - v[0] ** 2); A[v > 9].max(); A[B[:, 0, 0] > 0]
"""


@pytest.mark.parametrize("expression", MISTAKES.replace("\n", "; ").strip("; ").split("; "))
def test_mistakes_raise_what_numpy_raises(expression):
    function, arguments = eval(f"lambda A, B, v: {expression}"), normal((3, 3), (5, 3, 3), 3)
    expected = outcome(function, *arguments)
    assert isinstance(expected, Exception)
    assert_same_outcome(outcome(matforge.jit(function), *arguments), expected)


def branches(x):
    if x.sum() > 0:
        return x
    return -x


def swallows(x):
    try:
        return x * float(x[0])
    except BaseException:
        return x


def sorts(x):
    return np.sort(x)


def counts(x):
    return len(x[x > 0])


def formats(x):
    return f"{x}"


def writes_to_a_possible_view(x):
    product = np.einsum("i,j", x, x)
    product.reshape(-1)[0] = 1
    return product + 1


def returns_a_function(x):
    return lambda: x


@pytest.mark.parametrize(
    ("function", "line", "cause"),
    [
        (branches, "if x.sum() > 0:", "np.where"),
        (swallows, "return x * float(x[0])", "float"),
        (sorts, "return np.sort(x)", "sort"),
        (counts, "return len(x[x > 0])", "mask"),
        (formats, 'return f"{x}"', "text"),
        (writes_to_a_possible_view, "return product + 1", "share memory"),
        (returns_a_function, "matforge.jit(function)(np.ones(3))", "cannot leave"),
    ],
)
def test_what_cannot_be_traced_names_its_line(function, line, cause):
    with pytest.raises(matforge.TraceError, match=cause) as caught:
        matforge.jit(function)(np.ones(3))
    assert __file__ in str(caught.value) and str(caught.value).endswith(line)


def test_a_mistake_can_be_caught():
    def f(a, b):
        try:
            return a @ b
        except ValueError:
            return a.T @ b

    agree(
        f, normal((2, 3), (3, 4)), normal((3, 2), (3, 4)), normal((50, 2), (50, 4)), normal((50, 50), (50, 4))
    )
