"""The cached call: what makes a new trace, what does not, and where results go."""

import gc
import multiprocessing
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import matforge
from compare import agree, agree_on, assert_same, normal


def test_keywords_scalars_and_tuples():
    def f(a, b, *, scale=2.0, transposed=False):
        return scale * (a.T if transposed else a) @ b, {"sum": a.sum(), "size": len(a)}, None

    a, b = normal((3, 3), (3, 2))
    compiled = matforge.jit(f)
    for arguments, keywords in [
        ((a, b), {}),
        ((a,), {"b": b, "scale": 3}),
        ((), {"b": b, "a": a, "transposed": True}),
    ]:
        assert_same(compiled(*arguments, **keywords), f(*arguments, **keywords))
    with pytest.raises(TypeError, match="missing 1 required"):
        compiled(a)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: a @ b, lambda n: [(n, 3, 3), (n, 3, 3)]),
        (lambda w, x: np.maximum(x @ w, 0), lambda n: [(8, 40), (n + 100, 8)]),
        (lambda a, b: np.einsum("ijn,jn->in", a, b), lambda n: [(3, 3, n + 100), (3, n + 100)]),
        (lambda a: a.sum(0) / a.shape[0] + np.zeros((len(a), 1, 1)), lambda n: [(n, 2, 2)]),
        (lambda a: a.mean(0) if a.shape[0] > 1 else a, lambda n: [(n, 2, 2)]),
    ],
)
def test_a_new_batch_size_needs_no_trace(function, shapes):
    assert agree(function, *(normal(*shapes(n)) for n in (10, 7, 3, 1000, 33))).traces == 1


def test_a_size_that_python_needs_is_guarded():
    def f(a):
        return sum(a[index] * index for index in range(len(a))) if len(a) > 4 else a[0]

    agree(f, *(normal((n, 2, 2)) for n in (3, 4, 5, 6, 5, 1)))


def test_a_size_that_keeps_changing_is_left_to_run_time():
    assert agree(lambda a: a @ a, *(normal((n, n)) for n in range(40, 50))).compilations == 2


def test_floats_are_inputs_and_branches_on_them_are_guarded():
    def f(x, dt):
        return x * (dt**2 / 2) if dt > 0 else x - dt

    [x] = normal(3)
    assert agree(f, *((x.astype("f4"), dt) for dt in (0.1, 0.2, -1.0, 3.0, -0.5))).traces == 2


def test_integers_become_inputs_once_they_change():
    [x] = normal((50, 3))
    assert agree(lambda x, i: x[i] * i + x[i : i + 2].sum(0), *((x, i) for i in range(10))).traces == 2
    compiled = agree(lambda x, i: x[i], *((x, i) for i in (1, 2, -3)))
    with pytest.raises(IndexError):
        compiled(x, 50)
    compiled = agree(lambda x, i: (x + i, x < i), *((np.int8([1, 100]), i) for i in (1, 2, 127)))
    with pytest.raises(OverflowError):
        compiled(np.int8([1, 100]), 128)
    agree(lambda x, axis: x.sum(axis), *((x, axis) for axis in (0, 1, 0, -1)))


def test_equal_numbers_of_other_types_or_signs_get_their_own_result():
    x = np.int8([1, 2])
    agree(lambda x, k: x * k, *((x, k) for k in (1, 1.0, True, 1 + 0j, np.float32(1), np.int64(1))))
    agree(lambda x, k: x / float(k), (x, 0.0), (x, -0.0), (x, np.float32(0)), (x, np.float32(-0.0)))


def test_python_arithmetic_keeps_its_exceptions():
    compiled = agree(lambda x, k: x * (1 / k), (np.ones(2), 2.0))
    with pytest.raises(ZeroDivisionError):
        compiled(np.ones(2), 0.0)


def test_strided_operands_are_not_copied():
    a, b = (each[::-1, ::2] for each in normal((200, 400), (200, 400)))
    out = np.empty((200, 400))[:, ::2]
    matforge.matmul(a, b, out=out)
    tracemalloc.start()
    assert matforge.matmul(a, b, out=out) is out
    assert tracemalloc.get_traced_memory()[1] < 10_000
    tracemalloc.stop()
    assert_same(out, a @ b)


def test_complex_diagonals_with_negative_and_permuted_strides():
    cube = np.arange(27).reshape(3, 3, 3)
    assert_same(matforge.einsum("iii->i", (cube + 1j)[::-1, ::-1]), np.array([24, 13, 2]) + 1j)
    converted = matforge.jit(lambda a: np.einsum("iii->i", a.astype("f8")))
    assert_same(converted(cube.transpose(0, 2, 1)), np.array([0.0, 13, 26]))


def test_any_byte_but_zero_is_true():
    for count in (1, 30):
        agree(lambda a: (a.sum(), ~a), [np.uint8([2, 0, 255] * count).view(bool)])


def test_out_may_overlap_an_operand():
    a, b = normal((20, 20), (20, 20))
    expected = a.T @ b
    assert_same(matforge.matmul(a.T, b, out=a), expected)
    part = a[::-2, ::2]
    expected = part @ part
    assert_same(matforge.matmul(part, part, out=part), expected)
    expected = a @ a
    assert_same(matforge.einsum("ij,jk", a, a, out=a), expected)


def test_out_and_dtype_are_checked_as_numpy_does():
    a = np.ones((2, 2))
    assert matforge.matmul(a, a, dtype="f4").dtype == "f4"
    assert matforge.matmul([[1, 2]], [3, 4]).tolist() == [11]
    assert_same(matforge.einsum(a, [0, 1], a, [1, 2], [2, 0]), a @ a)
    with pytest.raises(TypeError):
        matforge.matmul(a, a, out=np.empty((2, 2), int))
    with pytest.raises(ValueError, match="mismatch"):
        matforge.matmul(a, a, out=np.empty((2, 3)))
    out = np.empty((2, 2))
    matforge.matmul(a, a, out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        matforge.matmul(a, a, out=out)


def test_unaligned_and_mapped_arrays(tmp_path):
    records = np.zeros(5, [("tag", "u1"), ("value", "f8")])
    mapped = np.memmap(tmp_path / "data", "f8", "w+", shape=5)

    @matforge.jit
    def add(x):
        x += np.arange(5)

    for x in (records["value"], mapped, np.zeros(5, ">f8"), np.zeros(5)):
        add(x)
        add(x)
        assert x.tolist() == [0, 2, 4, 6, 8]
    assert not records["tag"].any()


@pytest.mark.parametrize(
    "odd", [np.ma.array([1.0]), np.array(["a"]), np.array([None]), np.ones(1, np.longdouble)]
)
def test_arrays_with_another_meaning_are_refused(odd):
    with pytest.raises(matforge.TraceError):
        matforge.jit(lambda x: x + x)(odd)


def test_results_are_fresh_and_large_ones_reuse_memory():
    double = matforge.jit(lambda x: 2 * x.T)
    [x] = normal((700, 600))
    first, second = double(x), double(x)
    assert first.flags.c_contiguous and first.flags.writeable and not np.shares_memory(first, second)
    address, row = first.ctypes.data, first[0]
    del first
    assert double(x).ctypes.data != address
    del row
    assert double(x).ctypes.data == address
    assert not np.shares_memory(matforge.jit(lambda x: x)(x), x)


def test_strict_keeps_the_order_of_a_sum():
    x = np.float32([1e8, 1, -1e8, 1] * 16)
    assert matforge.jit(strict=True)(lambda x: x.sum())(x) == 1


def test_explain():
    compiled = agree_on(lambda A, B, x: A @ B @ x, (9, 9), (9, 9), 9)
    assert 'A, einsum("ab,b->a", B, x))' in compiled.explain()
    assert "f32[2, 2]" in compiled.explain(*[np.ones((2, 2), "f4") for _ in range(3)])


def test_a_function_is_freed_with_its_traces():
    def make():
        def f(x):
            return x * len([compiled])

        compiled = matforge.jit(f)
        compiled(np.ones(2))
        return weakref.ref(compiled)

    reference = make()
    gc.collect()
    assert reference() is None


def test_too_many_traces_warn():
    compiled = matforge.jit(lambda x, text: len(text))
    with pytest.warns(matforge.RecompileWarning):
        for count in range(70):
            assert compiled(None, "x" * count) == count


def test_results_do_not_depend_on_the_threads():
    a, b = normal((500, 300), (300, 400))
    results = []
    for count in (1, 2, 5):
        matforge.set_threads(count)
        assert matforge.threads() == count
        results.append(matforge.matmul(a, b))
    matforge.set_threads(0)
    assert all(np.array_equal(results[0], result) for result in results)


def test_the_gil_is_released():
    [a] = normal((600, 600))
    out = np.empty_like(a)
    matforge.matmul(a, a, out=out)
    is_partly_written = False
    for _ in range(200):
        out[...] = np.nan
        worker = threading.Thread(target=matforge.matmul, args=(a, a), kwargs={"out": out})
        worker.start()
        while worker.is_alive() and not is_partly_written:
            is_partly_written = len(set(np.isnan(out[[0, 299, -1], [0, 299, -1]]).tolist())) == 2
        worker.join()
        if is_partly_written:
            break
    assert is_partly_written


def test_many_threads_trace_and_call_at_once():
    compiled, failures = matforge.jit(lambda a: a @ a.mT + np.eye(a.shape[-1])), []

    def work(size):
        [a] = normal((900, size, size))
        if not all(np.allclose(compiled(a), a @ a.mT + np.eye(size)) for _ in range(5)):
            failures.append(size)

    workers = [threading.Thread(target=work, args=(size,)) for size in (2, 3, 3, 4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, workers))
    assert not failures and compiled.traces >= 3


def squares(size):
    return matforge.matmul(np.ones((size, size)), np.ones((size, size)))[0, 0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs_and_compiles():
    matforge.set_threads(2)
    assert squares(400) == 400
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(squares, [400, 7]).get(60) == [400, 7]
    matforge.set_threads(0)
