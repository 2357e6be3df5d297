"""Times large array programs beside NumPy and JAX, and prints Markdown. See docs/benchmarks.md.

MATFORGE_NUM_THREADS gives the number of threads for all three.
"""

import functools
import os
import statistics
import types
from collections.abc import Callable, Iterator
from typing import Any

from harness import THREADS, best, check, row, table

# isort: split
import jax
import numpy as np
from array_suite import SUITE

import matforge

ORDERS = (256, 500, 1024, 2000, 4096)


def in_numpy(spelling: Callable[..., Any], inputs: list[Any]) -> Callable[[], Any]:
    module = types.SimpleNamespace(**vars(np))
    module.einsum = functools.partial(np.einsum, optimize=True)
    return lambda: np.ascontiguousarray(spelling(module, *inputs))


def in_jax(spelling: Callable[..., Any], inputs: list[Any]) -> Callable[[], Any]:
    compiled, arrays = jax.jit(functools.partial(spelling, jax.numpy)), list(map(jax.numpy.asarray, inputs))
    return lambda: compiled(*arrays).block_until_ready()


def programs() -> Iterator[str]:
    yield from table(f"Threads: {THREADS}", "NumPy, ms", "JAX, ms", "matforge, ms", "Speed-up")
    ratios = []
    for name, (make, spellings) in SUITE.items():
        inputs = make(np.random.default_rng(0))
        own = functools.partial(matforge.jit(functools.partial(spellings[0], np)), *inputs)
        peers = [peer(spelling, inputs) for spelling in spellings for peer in (in_numpy, in_jax)]
        check(own(), peers[0]())
        ours, *theirs = best(own, *peers)
        ratios.append(min(theirs) / ours)
        times = (min(theirs[::2]), min(theirs[1::2]), ours)
        yield row(name, *(f"{each * 1e3:.2f}" for each in times), f"{ratios[-1]:.2f}x")
    yield row("Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}x")


def products() -> Iterator[str]:
    yield from table("Square product", "OpenBLAS, GFLOP/s", "matforge, GFLOP/s", "Speed-up")
    for dtype in ("float32", "float64"):
        for order in ORDERS:
            a, b = np.random.default_rng(0).uniform(-1, 1, (2, order, order)).astype(dtype)
            calls = [functools.partial(module.matmul, a, b) for module in (np, matforge)]
            check(calls[1](), calls[0]())
            theirs, ours = best(*calls, count=3 if order > 2000 else 9)
            rates = (f"{2e-9 * order**3 / seconds:.0f}" for seconds in (theirs, ours))
            yield row(f"{dtype}, {order}", *rates, f"{theirs / ours:.2f}x")


def main() -> None:
    if len(os.sched_getaffinity(0)) < THREADS:
        print(f"This machine has fewer than {THREADS} cores.")
        return
    for part in (programs, products) if THREADS == 1 else (programs,):
        for line in part():
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
