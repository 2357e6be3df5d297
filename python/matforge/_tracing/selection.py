"""`x[mask]`, whose length depends on the values in the mask.

All rows are computed, and the mask is applied when the selection is assigned, reduced or returned. So it
allows only operations that keep its rows apart.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from . import views
from .array import ArrayTracer, Tracer, is_sequence, leaves, map_leaves
from .scalar import Dispatched
from .trace import current

ROW_FUNCTIONS = frozenset(
    ["clip", "copy", "isclose", "ones_like", "round", "where", "zeros_like", "empty_like"]
)
MATRIX_FUNCTIONS = frozenset(["linalg.cholesky", "linalg.det", "linalg.inv", "matrix_transpose"])
AXIS_FUNCTIONS = {
    **dict.fromkeys(
        ["all", "amax", "amin", "any", "argmax", "argmin", "cumsum", "max", "mean", "min"], (1, None)
    ),
    **dict.fromkeys(["prod", "std", "sum", "var"], (1, None)),
    **{"concatenate": (1, 0), "stack": (1, 0), "linalg.norm": (2, None), "cross": (5, -1)},
}
"""The position of each one's `axis`, and its default."""


def refuse(what: str) -> NoReturn:
    current().refuse(
        f"{what} needs the number of true elements in a mask, which is not known while tracing; "
        "compute with the whole array and choose with np.where"
    )


class Positions:
    """One of the arrays that `np.nonzero(mask)` returns. Together they index as the mask does."""

    def __init__(self, mask: ArrayTracer, axis: int) -> None:
        self.mask, self.axis = mask, axis

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse("this use of the result of `nonzero`")

    __len__ = __iter__ = __getitem__ = __array__ = __getattr__ = __eq__ = __add__ = __sub__ = _refuse
    __array_ufunc__ = __array_function__ = _refuse


def nonzero(a: Any) -> tuple[Positions, ...]:
    mask = views.construct(a, bool)
    return tuple(Positions(mask, axis) for axis in range(mask.ndim))


class Selection(Dispatched, NDArrayOperatorsMixin):
    def __init__(self, rows: Any, mask: Any) -> None:
        self.rows, self.mask = rows, mask

    def __getitem__(self, key: Any) -> Selection:
        return Selection(self.rows[self._within_rows(key)], self.mask)

    def __setitem__(self, key: Any, value: Any) -> None:
        key = self._within_rows(key)
        self.rows[key] = _aligned(value, self.mask, self.rows[key].ndim)

    def _within_rows(self, key: Any) -> tuple[Any, ...]:
        items = key if type(key) is tuple else (key,)
        named = sum(item is not None and item is not ... for item in items)
        skips_first = items[0] is ... and named < self.ndim
        takes_all = type(items[0]) is slice and items[0] == slice(None)
        if not (skips_first or takes_all) or any(is_sequence(i) or isinstance(i, np.ndarray) for i in items):
            refuse("indexing the rows of a selection")
        return items

    def __getattr__(self, name: str) -> Any:
        if name in ("dtype", "ndim"):
            return getattr(self.rows, name)
        if name == "astype":
            return lambda *arguments, **keywords: Selection(
                self.rows.astype(*arguments, **keywords), self.mask
            )
        if name == "mT":
            return np.matrix_transpose(self)
        if name in AXIS_FUNCTIONS or name in ROW_FUNCTIONS:
            return lambda *arguments, **keywords: getattr(np, name)(self, *arguments, **keywords)
        if name.startswith("__") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        refuse(f"`.{name}` of a selection")

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse("this use of a selection")

    __len__ = __iter__ = __bool__ = __array__ = __repr__ = __float__ = __int__ = _refuse


def _split(key: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The mask with which a key starts, if it does, and the other items."""
    first = key[0] if key else None
    if type(first) is Positions:
        rank = first.mask.ndim
        if [
            type(item) is Positions and item.mask is first.mask and item.axis for item in key[1:rank]
        ] != list(range(1, rank)) or first.axis:
            first._refuse()
        return first.mask, key[rank:]
    is_mask = isinstance(first, Tracer) and first.dtype == bool and first._known() is None
    return (first if is_mask else None), key[1:]


def is_chosen_by(key: tuple[Any, ...]) -> bool:
    mask, rest = _split(key)
    return mask is not None and not any(is_sequence(item) or isinstance(item, np.ndarray) for item in rest)


def _candidates(array: Any, key: tuple[Any, ...]) -> tuple[Any, Any]:
    """The mask, and the view of which it takes a part."""
    mask, rest = _split(key)
    if array.shape[: mask.ndim] != mask.shape:
        # NumPy lets an empty axis of a mask match any.
        sizes = zip(mask.shape, array.shape, strict=False)
        if mask.ndim > array.ndim or any(own != 0 and own != size for own, size in sizes):
            raise IndexError("boolean index did not match indexed array")
        mask = views.asarray(np.zeros(tuple(map(int, array.shape[: mask.ndim])), bool))
    whole = () if any(item is ... for item in rest) else (...,)
    return mask, views.asarray(array)[(*[slice(None)] * mask.ndim, *rest, *whole)]


def select(array: Tracer, key: tuple[Any, ...]) -> Selection:
    mask, view = _candidates(array, key)
    rows = view.copy() if mask.ndim == 1 else view.copy().reshape(-1, *view.shape[mask.ndim :])
    return Selection(rows, mask.flatten())


def _aligned(value: Any, mask: Any, rank: int) -> Any:
    """An operand of an operation on all rows, which have this rank."""
    if type(value) is Selection:
        if value.mask._read() != mask._read() or value.ndim != rank:
            refuse("combining selections of different masks or ranks")
        return value.rows
    if is_sequence(value):
        value = views.asarray(value)
    if isinstance(value, np.ndarray) and value.ndim >= rank and (value.ndim > rank or len(value) != 1):
        refuse("combining a selection with an array that has a row for each of its own")
    return value


def assign(array: ArrayTracer, key: tuple[Any, ...], value: Any) -> None:
    mask, view = _candidates(array, key)
    inner = view.shape[mask.ndim :]
    new = _aligned(value, mask.flatten(), len(inner) + 1)
    if type(value) is Selection and mask.ndim != 1:
        new = new.reshape(*mask.shape, *new.shape[1:])
    changed = view.copy()
    changed[...] = new
    view[...] = np.where(mask[(..., *[None] * len(inner))], changed, view)


def _reduce_rows(name: str, selection: Selection, axis: Any) -> Any:
    rows = selection.rows
    mask = selection.mask[(..., *[None] * (rows.ndim - 1))]
    name = name.removeprefix("a") if name in ("amax", "amin") else name
    if name == "mean":
        count = np.broadcast_to(mask, rows.shape).sum(axis)
        dtype = rows.dtype if rows.dtype.kind in "fc" else np.dtype(float)
        total = np.where(mask, rows, rows.dtype.type(0)).sum(axis, np.promote_types(dtype, np.float32))
        return (total / count).astype(dtype)
    if name in ("max", "min"):
        current().require(selection.mask.any(), "the selection is empty")
        filler = rows.dtype.type(_extreme(rows.dtype, is_least=name == "max"))
    elif name in ("sum", "any", "prod", "all"):
        filler = rows.dtype.type(name in ("prod", "all"))
    else:
        refuse(f"`{name}` along the rows of a selection")
    return getattr(np.where(mask, rows, filler), name)(axis)


def _extreme(dtype: np.dtype[Any], is_least: bool) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if is_least else np.iinfo(dtype).max
    return not is_least if dtype.kind == "b" else -np.inf if is_least else np.inf


def is_involved(tree: Any) -> bool:
    return any(type(leaf) is Selection for leaf in leaves(tree))


def call(
    function: Callable[..., Any], name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    from . import calls

    selections = [leaf for leaf in leaves((arguments, keywords)) if type(leaf) is Selection]
    mask, rank = selections[0].mask, max(selection.ndim for selection in selections)
    if name in ("asarray", "asanyarray") and len(arguments) == 1 and not keywords:
        return arguments[0]
    if name in AXIS_FUNCTIONS:
        position, axis = AXIS_FUNCTIONS[name]
        axis = arguments[position] if len(arguments) > position else keywords.get("axis", axis)
        axes = axis if type(axis) is tuple else (axis,)
        if axis is None or any(each % (rank + (name == "stack")) == 0 for each in axes):
            is_plain = type(arguments[0]) is Selection and len(arguments) <= 2 and set(keywords) <= {"axis"}
            return _reduce_rows(name, arguments[0], axis) if is_plain else refuse(f"this use of `{name}`")
    elif name in MATRIX_FUNCTIONS or name == "matmul":
        is_left = type(arguments[0]) is Selection and len(selections) == 1 and name == "matmul"
        if rank < 3 and not (rank == 2 and is_left and np.ndim(arguments[1]) <= 2):
            refuse(f"`{name}` over the rows of a selection")
    elif name not in ROW_FUNCTIONS and not (isinstance(function, np.ufunc) and not function.signature):
        refuse(f"`{name}` of a selection")

    def operand(value: Any) -> Any:
        is_matrix = name == "matmul" and type(value) is not Selection and np.ndim(value) <= 2
        return value if is_matrix else _aligned(value, mask, rank)

    found = calls.call(function, map_leaves(operand, arguments), map_leaves(operand, keywords))
    return map_leaves(lambda rows: Selection(rows, mask), found)
