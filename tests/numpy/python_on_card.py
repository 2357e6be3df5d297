"""Checks the Python package on CuPy's arrays and PyTorch's tensors. It needs a card."""

from importlib.util import find_spec

import cupy
import numpy as np

import matforge

SHIFT = np.arange(2000, dtype="f4").reshape(50, 40)


def predict(F, P, Q, dt):
    P = F @ P @ F.T + dt * Q
    return {"P": P, "total": P.sum(), "gain": np.linalg.solve(P @ P.mT + 100 * np.eye(6), P)}


def layer(A, B):
    return np.maximum(A.astype("f4") @ B.astype("f4") - SHIFT, 0)


def update(C, A):
    C -= A @ A.T


def check_library(to_card, to_host, on_stream):
    rng = np.random.default_rng(0)

    def random(dtype, *shape):
        return rng.integers(-3, 4, shape).astype(dtype)

    compiled = matforge.jit(predict)
    for count in (1000, 77):
        F, P, Q = random("f8", 6, 6), random("f8", count, 6, 6), random("f8", 6, 6)
        found = compiled(to_card(F), to_card(P), Q, 0.5)
        for name, expected in predict(F, P, Q, 0.5).items():
            np.testing.assert_allclose(to_host(found[name]), expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(compiled(F, P, Q, 0.5)["P"], to_host(found["P"]))

    A, B = random("f2", 64, 60), random("f2", 64, 40)
    found = matforge.jit(layer)(to_card(A).T[3:53], to_card(B))
    np.testing.assert_array_equal(to_host(found), layer(A.T[3:53], B))

    C, A = random("f4", 30, 60), random("f4", 30, 20)
    found = to_card(C)
    matforge.jit(update)(found[:, ::2], to_card(A))
    update(C[:, ::2], A)
    np.testing.assert_array_equal(to_host(found), C)

    square = matforge.jit(lambda A, out: np.matmul(A, A, out=out))
    A = random("f2", 256, 256)
    # On any other stream the kernel would run before the slow work that fills its input.
    source, ballast = to_card(A), to_card(np.zeros((8192, 8192), "f4"))
    found, late = to_card(0 * A), to_card(0 * A)
    square(late, out=found)
    cupy.cuda.runtime.deviceSynchronize()
    with on_stream():
        ballast = ballast @ ballast
        late += source
        assert square(late, out=found) is found
    cupy.cuda.runtime.deviceSynchronize()
    np.testing.assert_array_equal(to_host(found), A @ A)


def check_python():
    check_library(cupy.asarray, cupy.asnumpy, lambda: cupy.cuda.Stream(non_blocking=True))
    print("The Python package agrees with NumPy on CuPy's arrays")
    if find_spec("torch"):
        import torch

        check_library(
            lambda array: torch.from_numpy(array).cuda(),
            lambda tensor: tensor.cpu().numpy(),
            lambda: torch.cuda.stream(torch.cuda.Stream()),
        )
        if find_spec("ml_dtypes"):
            A = torch.randint(-2, 3, (512, 512), device="cuda").bfloat16()
            assert torch.equal(matforge.jit(lambda A: A @ A.T)(A), (A.float() @ A.float().T).bfloat16())
        print("The Python package agrees with NumPy on PyTorch's tensors")
