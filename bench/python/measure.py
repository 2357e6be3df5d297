"""Times the Python package on one thread, and prints Markdown. docs/benchmarks.md describes the method.

usage: measure.py [calls] [programs] [smoother]
"""

import functools
import math
import runpy
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from harness import ROOT, best, check, once, row, table

# isort: split
import numpy as np

import matforge

FIRST_CALL = """
import time, numpy, matforge
a, b = numpy.ones({0}), numpy.ones({1})
start = time.perf_counter()
matforge.einsum("{2}", a, b)
print(time.perf_counter() - start)
"""


def calls() -> Iterator[str]:
    a, b = np.random.default_rng(0).random((2, 4, 4))
    product = matforge.jit(lambda a, b: a @ b)
    contenders: dict[str, Callable[[], Any]] = {
        "NumPy's `a @ b`": lambda: a @ b,
        "`matforge.jit` of `a @ b`": lambda: product(a, b),
        "`matforge.matmul(a, b)`": lambda: matforge.matmul(a, b),
        '`matforge.einsum("ij,jk", a, b)`': lambda: matforge.einsum("ij,jk", a, b),
    }
    yield from table("Cached call on 4x4 arrays", "ns")
    for (name, call), seconds in zip(contenders.items(), best(*contenders.values()), strict=True):
        check(call(), a @ b)
        yield row(name, f"{seconds * 1e9:.0f}")
    yield ""
    yield from table("First einsum of a process", "ms")
    for case in [
        ((4, 4), (4, 4), "ij,jk->ik"),
        ((1000, 6, 6), (1000, 6, 6), "nij,nkj->nik"),
        ((300, 300), (300, 300), "ij,jk->ik"),
        ((24, 20, 12, 24), (16, 20), "aebd,ce->dcba"),
    ]:
        command = [sys.executable, "-c", FIRST_CALL.format(*case)]
        seconds = min(float(subprocess.check_output(command, cwd=ROOT / "python")) for _ in range(3))
        yield row(f"`{case[2]}` of {case[0]} and {case[1]}", f"{seconds * 1e3:.0f}")


def programs() -> Iterator[str]:
    for number, module in enumerate(("idioms", "programs")):
        if number:
            yield ""
        yield from table(
            f"python/tests/{module}.py", "NumPy, µs", "matforge, µs", "Speed-up", "First call, s"
        )
        ratios = []
        for name, (make, function) in __import__(module).CASES.items():
            arguments = make(np.random.default_rng(0))
            plain, own = (functools.partial(each, *arguments) for each in (function, matforge.jit(function)))
            first = once(own)
            check(own(), plain())
            times = best(plain, own)
            ratios.append(times[0] / times[1])
            yield row(name, *(f"{each * 1e6:.1f}" for each in times), f"{ratios[-1]:.1f}x", f"{first:.2f}")
        yield row("Geometric mean", "", "", f"{math.prod(ratios) ** (1 / len(ratios)):.1f}x", "")


def smoother() -> Iterator[str]:
    import jax

    example = runpy.run_path(str(ROOT / "examples/smoother/smoother.py"))
    readings = example["simulate"](10_000)[1]
    forward, backward = (
        functools.partial(example[name], xp=jax.numpy) for name in ("filter_step", "smoother_step")
    )

    def both_passes(readings: Any) -> Any:
        last, (xs, Ps) = jax.lax.scan(forward, (np.zeros(4), np.eye(4)), readings)
        return jax.lax.scan(backward, last, (xs[:-1], Ps[:-1]), reverse=True)[1]

    smooth_in_jax, on_device = jax.jit(both_passes), jax.numpy.asarray(readings)
    contenders: dict[str, Callable[[], Any]] = {
        "`matforge.scan`": lambda: example["smooth"](readings),
        "`jax.lax.scan`": lambda: jax.block_until_ready(smooth_in_jax(on_device)),
        "A loop of NumPy calls": lambda: example["smooth_in_numpy"](readings),
    }
    expected = example["smooth_in_numpy"](readings)
    times = best(*contenders.values())
    yield from table("examples/smoother, 10,000 steps", "ms", "Over matforge's time")
    for (name, call), seconds in zip(contenders.items(), times, strict=True):
        check(tuple(map(np.asarray, call())), expected)
        yield row(name, f"{seconds * 1e3:.2f}", f"{seconds / times[0]:.1f}x")


def main() -> None:
    parts = {part.__name__: part for part in (calls, programs, smoother)}
    print(f"Python {sys.version.split()[0]} and NumPy {np.__version__}.")
    for name in sys.argv[1:] or parts:
        print()
        for line in parts[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
