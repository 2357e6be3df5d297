"""Kernels from files, pickling, and a cluster."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import matforge
from compare import assert_same, normal

ROOT = Path(__file__).parents[2]
SOURCE = """
fn predict(F: f64[3, 3], P: f64[N, 3, 3], k: f64) -> (next: f64[N, 3, 3]) {
    next = k * (F @ P @ F.T)
}

fn moments(x: f32[N]) -> (total: f32, squares: f32[N]) {
    total = sum(x)
    squares = x * x
}
"""
MLIR = """
func.func @accumulate(%a: memref<?x4xf32>, %b: memref<4x2xf32>, %c: memref<?x2xf32>) {
  linalg.matmul ins(%a, %b : memref<?x4xf32>, memref<4x2xf32>) outs(%c : memref<?x2xf32>)
  return
}
"""


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "k.mf").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    return matforge.load(tmp_path / "k.mf")


def test_a_loaded_function(kernels):
    F, P = normal((3, 3), (7, 3, 3))
    expected = 2 * F @ P @ F.T
    assert list(kernels) == ["predict", "moments"]
    assert_same(kernels.predict(F, P, 2), expected)
    assert_same(kernels["predict"](F.tolist(), k=2.0, P=np.asfortranarray(P)), expected)
    assert_same(kernels.moments([1, 2]), (np.float32(3), np.float32([1, 4])))
    assert_same(matforge.jit(lambda F, P: kernels.predict(F, P[::-1], 1) * 2)(F, P), expected[::-1])
    assert kernels.predict(F, P, 2, out=P) is P
    assert_same(P, expected)
    assert "function predict" in kernels.predict.explain()


def test_wrong_arguments_are_named(kernels):
    F, P = normal((3, 3), (7, 3, 3))
    with pytest.raises(TypeError, match=r"`P` of predict.* must be float64, not float32"):
        kernels.predict(F, P.astype("f4"), 1)
    with pytest.raises(ValueError, match=r"`F` of predict.*shape \(2, 3\)"):
        kernels.predict(F[:2], P, 1)
    with pytest.raises(TypeError, match="takes 3 arguments"):
        kernels.predict(F, P)
    with pytest.raises(AttributeError, match="it has predict, moments"):
        _ = kernels.update


def test_wrong_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.mf"):
        matforge.load(tmp_path / "absent.mf")
    (tmp_path / "bad.mf").write_text("fn f(a: f32[2]) -> (b: f32[3]) {\n    b = a\n}\n")
    with pytest.raises(ValueError, match=r"bad\.mf:2"):
        matforge.load(tmp_path / "bad.mf")


def test_mlir_writes_its_memref(tmp_path):
    (tmp_path / "k.mlir").write_text(MLIR)
    a, b, c = (each.astype("f4") for each in normal((5, 4), (4, 2), (5, 2)))
    expected = c + a @ b
    assert matforge.load(tmp_path / "k.mlir").accumulate(a, b, c) is None
    assert_same(c, expected)


@matforge.jit
def gram(a):
    return a.mT @ a + np.eye(3)


def test_kernels_pickle_as_graphs(kernels, tmp_path):
    F, P = normal((3, 3), (7, 3, 3))
    (tmp_path / "k.mf").unlink()
    assert_same(pickle.loads(pickle.dumps(kernels)).predict(F, P, 1), F @ P @ F.T)
    pickled = pickle.dumps(gram.kernel(P))
    assert b"test_kernels" not in pickled
    assert_same(pickle.loads(pickled)(P[:4]), gram(P[:4]))
    with pytest.raises(ValueError, match="version"):
        pickle.loads(pickled.replace(matforge.__version__.encode(), b"9" * len(matforge.__version__)))


def test_functions_pickle_as_functions_do():
    for function in (gram, matforge.einsum, matforge.matmul):
        assert pickle.loads(pickle.dumps(function)) is function
    assert pickle.loads(pickle.dumps(matforge.jit(np.dot, strict=True))).strict


def run_script(path):
    environment = {"PYTHONPATH": str(Path(matforge.__file__).parents[1])}
    return subprocess.run(
        [sys.executable, "-B", path], env=environment, check=True, capture_output=True, text=True, timeout=120
    ).stdout


def test_a_function_of_a_script_reaches_a_spawned_process(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, numpy, matforge\n"
        "@matforge.jit\ndef square(a): return a @ a\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: print(pool.apply(square, [numpy.ones(3)]))\n"
    )
    assert run_script(tmp_path / "script.py") == "3.0\n"


def test_the_cluster_example():
    output = run_script(ROOT / "examples/cluster/cluster.py")
    assert output.count("agrees with NumPy") == 3 and "2 worker processes" in output
