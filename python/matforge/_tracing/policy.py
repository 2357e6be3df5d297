"""Which sizes and numbers are compiled in, and which are left to run time."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

SMALL = 16
"""Up to this size an axis gains so much from being unrolled that a kernel of its own is worth compiling."""
LONG = 32
"""A first or last axis beyond this size is probably a batch."""
LONGEST_FIXED_SUM = 1024
"""Beyond this size a sum is probably over samples, whose number will change."""
PATIENCE = 4
"""How many small sizes of one axis get their own kernel."""


class History:
    """What the traces of one function have met so far, by place."""

    def __init__(self) -> None:
        self._seen: defaultdict[Hashable, set[Hashable]] = defaultdict(set)

    def _count(self, key: Hashable, value: Hashable) -> int:
        seen = self._seen[key]
        if len(seen) <= PATIENCE:
            seen.add(value)
        return len(seen)

    def size_varies(self, path: str, shape: tuple[int, ...], axis: int) -> bool:
        count = self._count((path, len(shape), axis), shape[axis])
        return count > (1 if shape[axis] > SMALL or (axis == 0 and len(shape) > 2) else PATIENCE)

    def number_varies(self, path: str, number: complex | np.generic, is_argument: bool) -> bool:
        if isinstance(number, bool | np.bool_):
            return False
        has_changed = self._count((path, type(number).__name__), repr(number)) > 1
        return has_changed or (is_argument and not isinstance(number, int | np.integer))


def looks_like_batch(shape: tuple[int, ...], axis: int) -> bool:
    """A guess, for an axis that has been seen with one size only."""
    size = shape[axis]
    if shape.count(size) > 1 or axis not in (0, len(shape) - 1):
        return False
    if size > LONG:
        return size == max(shape)
    return axis == 0 and len(shape) > 2 and max(shape) <= LONG
