"""Declarations of structure, which let a traced function skip arithmetic. Elsewhere they are NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._tracing import views
from ._tracing.array import fresh
from ._tracing.trace import active


def _declare(structure: str, matrices: Any) -> Any:
    array = views.asarray(matrices) if active.trace else np.asarray(matrices)
    if array.ndim < 2 or (structure == "symmetric" and array.shape[-1] != array.shape[-2]):
        raise ValueError(f"`{structure}` needs {'square ' * (structure == 'symmetric')}matrices")
    if active.trace:
        return fresh(active.trace.builder.assume(views.asarray(array)._read(), structure))
    rows, columns = np.indices(array.shape[-2:])
    is_kept = {"upper": rows <= columns, "diagonal": rows == columns}.get(structure, rows >= columns)
    return np.where(is_kept, array, array.mT if structure == "symmetric" else array.dtype.type(0))


def symmetric(matrices: ArrayLike) -> NDArray[Any]:
    """The symmetric matrices that have this lower triangle. The rest is not read."""
    return _declare("symmetric", matrices)  # type: ignore[no-any-return]


def lower(matrices: ArrayLike) -> NDArray[Any]:
    """The lower triangle, with known zeros above it."""
    return _declare("lower", matrices)  # type: ignore[no-any-return]


def upper(matrices: ArrayLike) -> NDArray[Any]:
    """The upper triangle, with known zeros below it."""
    return _declare("upper", matrices)  # type: ignore[no-any-return]


def diagonal(matrices: ArrayLike) -> NDArray[Any]:
    """The diagonal, with known zeros around it."""
    return _declare("diagonal", matrices)  # type: ignore[no-any-return]
