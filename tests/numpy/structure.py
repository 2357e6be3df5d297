"""Compares products of symmetric, triangular, diagonal and sparse matrices with NumPy's dense ones.

`matforge` must be on the path.
"""

import numpy as np

from program import DTYPES, Program, Variable, evaluate, is_float
from runners import TARGETS, Compiled, Failure
from solves import main

# For each mark, the whole matrix from the part that is read.
COMPLETE = {
    "symmetric": lambda a: np.tril(a) + np.tril(a, -1).mT,
    "lower": np.tril,
    "upper": np.triu,
    "diagonal": lambda a: np.tril(np.triu(a)),
    "": lambda a: a,
}
MARKS = {"P": "symmetric", "Q": "symmetric", "L": "lower", "U": "upper", "D": "diagonal", "X": ""}
SYMMETRIC = ["F @ P @ F.mT + Q", "X.mT @ X", "2 * (X @ P @ X.mT) - Q", "L @ L.mT", "U.mT @ D @ U + P * Q"]
GENERAL = [
    "L @ X",
    "X @ U.mT",
    "D @ X + X @ D",
    "(L @ U.mT) @ F",
    "P @ X",
    "F.mT @ X - L",
    "X @ F @ F",
    "L + D",
]


def sparse_factor(rng, n):
    """The text of a matrix with known zeros and ones."""
    side = next(side for side in (3, 4, 2, n) if n % side == 0)
    if n > 20 or rng.random() < 0.2:
        return "eye(X.shape[-1]$, dtype=X.dtype$) + 2 * D"
    zero, one = f"zeros(({side}, {side}), dtype=X.dtype)", f"eye({side}, dtype=X.dtype)"
    blocks = [zero] * 5 + [one, f"k * {one}", f"Y[:{side}, -{side}:]", f"-Y[-{side}:, :{side}].T"]
    rows = (", ".join(rng.choice(blocks, n // side)) for _ in range(n // side))
    text = f"block([{', '.join(f'[{row}]' for row in rows)}])"
    return f"(eye({n}, dtype=X.dtype) + k * {text})" if rng.random() < 0.3 else text


def check_products(seed, folder):
    """Results are right, whatever the unread triangles hold, and symmetric ones are exactly so."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([2, 3, 6, 9, 12, 15, 16, 20, 32, 40, 70]))
    element = str(rng.choice(["f64", "f64", "f32", "i32"]))
    sizes = {"K": 11 if n < 30 else 2, "N": n}
    batch = [(), (), (sizes["K"],), ("K",)][rng.integers(4)]
    side = "N" if n > 20 and rng.random() < 0.3 else n
    inputs = [
        Variable(name, element, (*batch, side, side), [], layout=f" {mark}") for name, mark in MARKS.items()
    ]
    inputs += [Variable("Y", element, (side, side), []), Variable("k", element, (), [])]
    factor = Variable("F", element, (), [], sparse_factor(rng, n))
    texts = [str(rng.choice(SYMMETRIC)), str(rng.choice(GENERAL))]
    results = [Variable(f"R{at}", element, (*batch, side, side), [], text) for at, text in enumerate(texts)]
    program = Program("structured", [], [*inputs, factor, *results], results)
    target = TARGETS[sorted(TARGETS)[seed % len(TARGETS)]]
    is_strict = seed % 9 == 8
    runner = Compiled(program, folder, target, ["--strict"] * is_strict)

    values, given = {}, []
    for variable in inputs:
        complete = COMPLETE[variable.layout.strip()]
        array = (4 * rng.normal(size=[sizes.get(size, size) for size in variable.shape])).astype(
            DTYPES[element]
        )
        values[variable.name] = complete(array)
        is_read = (
            np.tri(n, dtype=bool) if "symmetric" in variable.layout else complete(np.ones_like(array)) != 0
        )
        given.append(np.where(is_read, array, np.nan if is_float(element) else 77).astype(array.dtype))
    values["F"] = evaluate(factor.expression, sizes, values)
    expected = [evaluate(text, sizes, values) for text in texts]
    found = runner.run(sizes, given, expected)
    for text, ours, theirs in zip(texts, found, expected, strict=True):
        precision = 20 * n * np.finfo(ours.dtype).eps * abs(theirs).max() if is_float(element) else 0
        if not np.allclose(ours, theirs, rtol=0, atol=precision):
            raise Failure(f"{text} is wrong")
    if not is_strict and not np.array_equal(found[0], found[0].mT):
        raise Failure(f"{texts[0]} is not exactly symmetric")


if __name__ == "__main__":
    main({"products": check_products}, __doc__)
