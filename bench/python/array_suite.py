"""Batches of small problems, tensor contractions and large products.

Each entry has a function that makes the inputs, and spellings that take the array module first. matforge gets
the first spelling, and each peer its fastest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Inputs = Callable[[np.random.Generator], list[Any]]
Entry = tuple[Inputs, list[Callable[..., Any]]]


def uniform(dtype: str, *shapes: tuple[int, ...]) -> Inputs:
    return lambda rng: [rng.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def contraction(dtype: str, subscripts: str, **sizes: int) -> Entry:
    terms = subscripts.partition("->")[0].split(",")
    shapes = [tuple(sizes[letter] for letter in term) for term in terms]
    return uniform(dtype, *shapes), [lambda xp, *operands: xp.einsum(subscripts, *operands)]


def by_broadcasting(a: Any, b: Any) -> Any:
    return sum(a[..., :, k, None] * b[..., None, k, :] for k in range(a.shape[-1]))


def least_squares(xp: Any, jacobian: Any, residual: Any) -> Any:
    return xp.linalg.solve(jacobian.mT @ jacobian + xp.eye(5), jacobian.mT @ residual)


def network(xp: Any, x: Any, first: Any, second: Any, third: Any) -> Any:
    return xp.tanh(xp.tanh(x @ first) @ second) @ third


SUITE: dict[str, Entry] = {
    "transform_chains": (
        uniform("f4", *[(70_000, 4, 4)] * 3),
        [lambda xp, a, b, c: a @ b @ c, lambda xp, a, b, c: by_broadcasting(by_broadcasting(a, b), c)],
    ),
    "rotated_inertias": (
        uniform("f8", *[(50_000, 3, 3)] * 2),
        [lambda xp, r, i: r @ i @ r.mT, lambda xp, r, i: by_broadcasting(by_broadcasting(r, i), r.mT)],
    ),
    "least_squares": (uniform("f8", (30_000, 11, 5), (30_000, 11, 1)), [least_squares]),
    "push_forward": contraction("f8", "ijqe,jkqe,lkqe->ilqe", i=3, j=3, k=3, l=3, q=4, e=20_000),
    "tetrahedra": contraction("f8", "e,eia,ij,ejb->eab", e=25_000, i=6, j=6, a=12, b=12),
    "filtered_patches": contraction("f4", "ai,bj,eij->eab", a=10, b=10, i=14, j=14, e=30_000),
    "skinning": contraction("f4", "vb,bij,vj->vi", v=60_000, b=24, i=3, j=4),
    "network": (uniform("f4", (20_000, 24), (24, 96), (96, 48), (48, 3)), [network]),
    "attention_values": contraction("f4", "bhqk,bhkd->bqhd", b=40, h=6, q=96, k=96, d=48),
    "tensor_ladder": contraction("f8", "aibj,bjck->aick", a=30, i=14, b=30, j=14, c=30, k=14),
    "tensor_turned": contraction("f8", "abcd,dbe->eca", a=100, b=20, c=90, d=30, e=16),
    "tensor_outer": contraction("f4", "akc,dkb->abcd", a=60, b=50, c=40, d=80, k=18),
    "product_f32": contraction("f4", "ik,jk->ij", i=900, j=1300, k=700),
    "product_f64": contraction("f8", "ki,kj->ij", i=1100, j=600, k=1500),
}
