"""NumPy's and SciPy's solvers, in terms of the builder's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import calls, views
from .array import fresh, is_variable, leaves
from .operands import ask_numpy, attempt, fold
from .operands import lower as lower_all
from .trace import current


def _operands(check_finite: bool, *operands: Any) -> list[Any]:
    """In the type in which LAPACK would work."""
    arrays = [views.asarray(operand) for operand in operands]
    for array in arrays:
        if check_finite and array.dtype.kind in "fc":
            current().require(np.isfinite(array).all(), "array must not contain infs or NaNs")
    dtype = np.result_type(np.float32, *(array.dtype for array in arrays))
    return [views.asarray(array, dtype) for array in arrays]


def _invoke(name: str, *arguments: Any, **keywords: bool) -> Any:
    return fresh(current().invoke(name, *lower_all(arguments), **keywords), is_ordered=False)


def _hermitian(a: Any, lower: bool, conjugates: bool) -> Any:
    """The matrix that one triangle stands for."""
    a = a if lower else a.mT
    whole = np.where(np.tri(a.shape[-1].__index__(), dtype=bool), a, a.mT.conj() if conjugates else a.mT)
    return whole if lower else whole.mT


def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Any:
    a, b = _operands(check_finite, a, b)
    if transposed and a.dtype.kind == "c":
        current().refuse("`transposed` with complex numbers is not supported")
    if assume_a in ("pos", "positive definite"):
        return cho_solve(cho_factor(a, lower, check_finite=False), b, check_finite=False)
    if assume_a in ("lower triangular", "upper triangular"):
        return solve_triangular(a, b, int(transposed), assume_a.startswith("lower"), check_finite=False)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        a = _hermitian(a, lower, assume_a.startswith("her"))
    elif assume_a not in (None, "gen", "general"):
        current().refuse(f"assume_a={assume_a!r} is not supported")
    return np.linalg.solve(a.mT if transposed else a, b)


def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, b = _operands(check_finite, a, b)
    if trans not in (0, "N"):
        a, lower = a.mT.conj() if trans in (2, "C") else a.mT, not lower
    return _invoke("solve_triangular", a, b, lower=bool(lower), unit_diagonal=bool(unit_diagonal))


def cholesky(a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return calls.call(np.linalg.cholesky, tuple(_operands(check_finite, a)), {"upper": not lower})


def cho_factor(a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return cholesky(a, lower, check_finite=check_finite), lower


def cho_solve(c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True) -> Any:
    factor, lower = c_and_lower
    factor, b = _operands(check_finite, factor, b)
    return _invoke("cho_solve", (factor, bool(lower)), b)


def inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return np.linalg.inv(*_operands(check_finite, a))


def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    found = calls.call(np.linalg.det, tuple(_operands(check_finite, a)), {})
    return found.astype(np.promote_types(found.dtype, float))


def _replacing(replacement: Callable[..., Any]) -> Callable[..., Any]:
    def override(*arguments: Any, **keywords: Any) -> Any:
        import scipy.linalg

        real = getattr(scipy.linalg, replacement.__name__)
        if not any(map(is_variable, leaves((arguments, keywords)))):
            return fold(real, arguments, keywords)[0]
        return attempt(lambda: replacement(*arguments, **keywords), real, arguments, keywords)

    return override


def _in_real_parts(function: Callable[..., Any], a: Any, b: Any = None) -> Any:
    """A complex system, as a real one of twice the size."""
    if function not in (np.linalg.solve, np.linalg.inv):
        current().refuse(f"`{function.__name__}` of complex matrices is not supported")
    size = int(a.shape[-1])
    right = views.asarray(np.eye(size), a.dtype) if b is None else b[:, None] if b.ndim == 1 else b
    whole = np.concatenate([np.concatenate(row, -1) for row in ([a.real, -a.imag], [a.imag, a.real])], -2)
    parts = _invoke("linalg.solve", whole, np.concatenate([right.real, right.imag], -2))
    found = fresh(current().builder.complex(parts[..., :size, :]._read(), parts[..., size:, :]._read()))
    return found[..., 0] if b is not None and b.ndim == 1 else found


def _numpys(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's solvers refuse half precision, and work in double precision if any operand is an integer."""

    def override(*arguments: Any, **keywords: Any) -> Any:
        operands = [
            views.asarray(each)
            for each in (*arguments, *(keywords.pop(name) for name in "ab" if name in keywords))
        ]
        if any(operand.dtype == np.float16 for operand in operands):
            ask_numpy(function, operands, keywords)
        dtype = np.result_type(*(each.dtype if each.dtype.kind in "fc" else float for each in operands))
        if dtype.kind == "c" and any(map(is_variable, operands)):
            ask_numpy(function, operands, keywords)
            return _in_real_parts(function, *(views.asarray(each, dtype) for each in operands))
        found = calls.call_plainly(function, tuple(views.asarray(each, dtype) for each in operands), keywords)
        return type(np.linalg.slogdet([[1]]))(*found) if function is np.linalg.slogdet else found

    return override


OVERRIDES = {
    f"scipy.linalg.{function.__name__}": _replacing(function)
    for function in (solve, solve_triangular, cholesky, cho_factor, cho_solve, inv, det)
} | {
    f"linalg.{name}": _numpys(getattr(np.linalg, name))
    for name in ("solve", "inv", "cholesky", "det", "slogdet")
}
