"""Seeded random einsums and programs against NumPy. MATFORGE_TEST_SEEDS=FIRST:END runs other seeds."""

import os

import numpy as np
import pytest

import matforge
from compare import assert_same, assert_same_outcome, outcome

SEEDS = range(*map(int, os.environ.get("MATFORGE_TEST_SEEDS", "0:250").split(":")))
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16", "f4", "f8"]


def pick(rng, items):
    return items[rng.integers(len(items))]


def array(seed, shape, dtype):
    """Small whole numbers, so that sums are exact in any order, in a random layout. Narrow integers wrap."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    layout = rng.integers(8)
    order = rng.permutation(len(shape)) if layout in (1, 2) else np.arange(len(shape))
    steps = [pick(rng, [1, 1, -1, 2, -2, 7]) if layout in (2, 3) else 1 for _ in shape]
    whole = [shape[axis] * abs(steps[axis]) + (layout == 4) for axis in order]
    limit = 100 if dtype.kind in "iu" and dtype.itemsize == 1 else 3
    values = rng.integers(-limit * (dtype.kind not in "ub"), limit + 1, whole)
    if dtype.kind == "c":
        values = values + 1j * rng.integers(-limit, limit + 1, whole)
    values = np.array(values > 1 if dtype.kind == "b" else values, dtype).transpose(np.argsort(order))
    values = values[(*(slice(None, None, step) for step in steps), ...)][(*map(slice, shape), ...)]
    if layout == 5 and shape:
        return np.broadcast_to(values[(*[slice(None)] * rng.integers(len(shape)), slice(1))], shape)
    return values.astype(dtype.newbyteorder()) if layout == 6 and rng.random() < 0.3 else values


def random_einsum(rng):
    letters = rng.choice(list("abcdeAB"), rng.integers(1, 6), replace=False)
    sizes = {letter: pick(rng, [0, 1, 2, 2, 3, 3, 4, 5, 5, 7, 9, 17, 40]) for letter in letters}
    batch = [pick(rng, [1, 2, 3, 35]) for _ in range(pick(rng, [0, 0, 1, 2]))]
    while np.prod([*sizes.values(), *batch]) > 20_000:
        sizes[max(sizes, key=sizes.get)] //= 2
    terms, shapes = [], []
    for _ in range(pick(rng, [1, 2, 2, 2, 3, 4])):
        term = list(rng.choice(letters, rng.integers(0, 4)))
        shape = [sizes[letter] + (rng.random() < 0.02) if rng.random() < 0.93 else 1 for letter in term]
        if batch and rng.random() < 0.8:
            place = rng.integers(len(term) + 1)
            term.insert(place, "...")
            shape[place:place] = [size if rng.random() < 0.8 else 1 for size in batch[rng.integers(2) :]]
        terms.append("".join(term))
        shapes.append(tuple(shape))
    subscripts = ",".join(terms)
    if rng.random() < 0.75:
        used = sorted(set(subscripts) - set(",.")) + ["z"] * (rng.random() < 0.02)
        output = list(rng.permutation(used)[: rng.integers(len(used) + 1)])
        if batch and rng.random() < 0.95:
            output.insert(rng.integers(len(output) + 1), "...")
        subscripts += "->" + "".join(output)
    return subscripts, shapes


def native(value):
    """NumPy hands back a view of a lone operand, in that operand's byte order."""
    return value.astype(value.dtype.newbyteorder("=")) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("seed", SEEDS)
def test_einsum(seed):
    rng = np.random.default_rng([1, seed])
    subscripts, shapes = random_einsum(rng)
    common = pick(rng, DTYPES)
    operands = [
        array(rng.integers(2**32), shape, common if rng.random() < 0.8 else pick(rng, DTYPES))
        for shape in shapes
    ]
    options = {}
    if rng.random() < 0.15:
        options = {"dtype": pick(rng, DTYPES), "casting": pick(rng, ["safe", "same_kind"])}
    print(subscripts, [(each.dtype, each.shape, each.strides) for each in operands], options)
    expected = native(outcome(np.einsum, subscripts, *operands, **options))
    got = outcome(matforge.einsum, subscripts, *operands, **options)
    assert_same_outcome(got, expected)
    if isinstance(expected, np.ndarray):
        assert got.flags.c_contiguous
        outs = [array(seed, expected.shape, expected.dtype) for _ in range(2)]
        if (
            outs[0].flags.writeable
            and expected.dtype == options.get("dtype", expected.dtype)
            and rng.random() < 0.3
        ):
            assert matforge.einsum(subscripts, *operands, out=outs[0], **options) is outs[0]
            assert_same(native(outs[0]), expected)


# Each is exact on small whole numbers, so that a later comparison or conversion cannot magnify a rounding.
STATEMENTS = """
    {new} = {a} + {b}; {new} = {a} - {b}; {new} = {a} * {b}; {new} = {a} * {number}; {new} = {number} - {a}
    {new} = {a} + s; {new} = {a} * (s + 1); {new} = {a} / 2; {new} = {a} // 2; {new} = {a} % 3; {new} = {a} ** 2
    {new} = -{a}; {new} = abs({a}.real); {new} = ~{a}; {new} = {a} & {b}; {new} = {a} | {b}; {new} = {a}.conj()
    {new} = {a} < {b}; {new} = {a} == {b}; {new} = {a} >= {number}; {new} = np.maximum({a}, {b})
    {new} = np.where({a} != 0, {b}, {number}); {new} = np.clip({a}, 0, 2); {new} = {a}.imag
    {new} = {a} @ {b}; {new} = {a} @ {b}.T; {new} = {a}.mT @ {b}; {new} = np.dot({a}, {b})
    {new} = np.outer({a}, {b}); {new} = np.tensordot({a}, {b}, 1); {new} = np.trace({a})
    {new} = {a}.sum({axis}); {new} = np.sum({a}, axis={axis}, keepdims=True); {new} = {a}.real.max({axis})
    {new} = {a}.any({axis}); {new} = {a}.sum(); {new} = {a}.astype(np.result_type({a}, {b}))
    {new} = {a}.T; {new} = {a}.swapaxes(0, {axis}); {new} = np.moveaxis({a}, {axis}, 0); {new} = {a}.copy()
    {new} = {a}.reshape(-1); {new} = {a}.ravel(); {new} = {a}.reshape({a}.shape[::-1]); {new} = np.squeeze({a})
    {new} = {a}[{key}]; {new} = {a}[{key}]; {new} = {a}[{key}]; {new} = np.flip({a}, {axis})
    {new} = np.concatenate([{a}, {b}], {axis}); {new} = np.stack([{a}, {b}], {axis}); {new} = np.triu({a})
    {new} = np.array([{a}, {b}]); {new} = np.zeros_like({a}); {new} = np.zeros({a}.shape, {b}.dtype)
    {new} = np.eye(3) + {a}; {new} = np.diagonal({a}); {new} = np.atleast_2d({a}); {new} = {a}[[0, -1]]
    {a}[{key}] = 1; {a}[{key}] = {b}[{key}]; {a}[{key}] += 1; {a}[...] = {b}; {a} += {b}; {a} *= 2
    {a}[{b} != 0] = 2; {a}[{a} != 1] *= 2; np.add({a}, {b}, out={a}); np.multiply({b}, 2, out={a}[{key}])
"""
KEYS = [
    "0",
    "-1",
    "1:",
    ":-1",
    "::-1",
    "::2",
    "..., 0",
    "..., None",
    "None",
    ":, 1",
    "1, ...",
    "..., 1:3",
    "2",
]
NUMBERS = ["2", "-1", "0.5", "True", "300", "1j", "np.float32(2)", "np.int8(3)"]


def define(lines, names):
    scope = {"np": np}
    source = "\n    ".join(["def program(v0, v1, v2, s):", *lines, f"return {', '.join(names[3:])}, s"])
    exec(source.replace("return ,", "return None,"), scope)
    return scope["program"], source


@pytest.mark.parametrize("seed", SEEDS)
def test_program(seed):
    rng = np.random.default_rng([2, seed])
    statements = [part.strip() for line in STATEMENTS.strip().splitlines() for part in line.split(";")]
    size, common = pick(rng, [1, 2, 3, 3, 4, 9]), pick(rng, DTYPES)
    batch = pick(rng, [0, 1, 5, 37])
    kinds = [(), (size,), (size, size), (size, size), (1, size), (None, size, size), (None, size)]
    inputs = [(pick(rng, kinds), common if rng.random() < 0.7 else pick(rng, DTYPES)) for _ in range(3)]
    scalar = pick(rng, [2, 0.5, np.float32(2), np.int16(1)])

    def arguments(call):
        shapes = [[batch + call if own is None else own for own in shape] for shape, _ in inputs]
        arrays = [array([seed, index], shapes[index], inputs[index][1]) for index in range(3)]
        return *map(native_view, arrays), scalar + call

    lines, names = [], ["v0", "v1", "v2"]
    while len(lines) < 7:
        template = pick(rng, statements)
        operands = {letter: pick(rng, names) for letter in "ab"}
        choices = {"axis": rng.integers(-2, 2), "key": pick(rng, KEYS), "number": pick(rng, NUMBERS)}
        line = template.format(new=f"v{len(names)}", **operands, **choices)
        added = [f"v{len(names)}"] * ("{new}" in template)
        tried = outcome(define([*lines, line], names + added)[0], *arguments(0))
        if isinstance(tried, Exception):
            if rng.random() < 0.04:
                lines.append(line)
                break
        elif all(np.size(value) < 20_000 and np.ndim(value) < 6 for value in tried):
            lines.append(line)
            names += added
    program, source = define(lines, names)
    print(source, inputs, size, batch, scalar)
    compiled = matforge.jit(program)
    for call in range(2):
        own, plain = arguments(call), arguments(call)
        got, expected = outcome(compiled, *own), outcome(program, *plain)
        if isinstance(got, matforge.TraceError) and "may share memory" in str(got):
            return
        assert_same_outcome(got, expected)
        if not isinstance(expected, Exception):
            assert_same(own, plain, "arguments")


def native_view(values):
    return values if values.dtype.isnative else native(values)
