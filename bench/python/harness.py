"""What the measurements share. Import it before NumPy, which sizes its thread pool when it is loaded."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
THREADS = int(os.environ.get("MATFORGE_NUM_THREADS", "1"))
ROUND_SECONDS = 5e-3

sys.path[:0] = [str(ROOT / "python"), str(ROOT / "python/tests")]
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-THREADS:])
# This one would hold OpenBLAS to the kernels of an older CPU.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ |= {"OPENBLAS_NUM_THREADS": str(THREADS), "JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}


def once(call: Callable[[], Any], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def best(*calls: Callable[[], Any], count: int = 9) -> list[float]:
    """The seconds that each takes, in its best round. The rounds take turns, so noise hits all alike."""
    repeats = [max(1, int(ROUND_SECONDS / min(once(call), once(call)))) for call in calls]
    rounds = [list(map(once, calls, repeats)) for _ in range(count)]
    return list(map(min, zip(*rounds, strict=True)))


def check(got: Any, expected: Any) -> None:
    from compare import assert_same

    assert_same(got, expected, tolerance=100)


def table(*header: str) -> Iterator[str]:
    yield row(*header)
    yield "|---" + "|--:" * (len(header) - 1) + "|"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
