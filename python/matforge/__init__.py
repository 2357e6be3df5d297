"""Compiles NumPy code to fused, vectorised machine code."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

import numpy as _np

from ._errors import RecompileWarning, TraceError
from ._jit import Jit, jit
from ._jit import stand_in as _stand_in
from ._kernel import Kernel, Module, load
from ._native import __version__, set_threads, threads
from ._scan import scan
from ._structure import diagonal, lower, symmetric, upper

einsum: _Callable[..., _Any] = _stand_in(_np.einsum)
matmul: _Callable[..., _Any] = _stand_in(_np.matmul)

__all__ = [
    "Jit",
    "Kernel",
    "Module",
    "RecompileWarning",
    "TraceError",
    "__version__",
    "diagonal",
    "einsum",
    "jit",
    "load",
    "lower",
    "matmul",
    "scan",
    "set_threads",
    "symmetric",
    "threads",
    "upper",
]
