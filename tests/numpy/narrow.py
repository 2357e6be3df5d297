"""Compares products of 8-bit integers and of bf16 with NumPy's, on CPUs with dot-product instructions.

`matforge` must be on the path.
"""

import numpy as np

from program import DTYPES, Program, Variable, evaluate, rounded
from runners import TARGETS, Compiled, Failure, Target, execute
from solves import main

WITH_DOTS = [
    (TARGETS["avx512"], "vpdpbusd", "vdpbf16ps"),
    (Target("alderlake", "x86_64", "avx_vnni", "x86-64-v3"), "vpdpbusd", None),
    (TARGETS["neon"], "dot\tv", None),
]
# The types of the two factors and of the sums.
TYPES = [
    ("u8", "i8", "i32"),
    ("i8", "i8", "i32"),
    ("bf16", "bf16", "f32"),
    ("u8", "u8", "u32"),
    ("i8", "u8", "i64"),
    ("i8", "i8", "i8"),
    ("bf16", "bf16", "f32"),
]
SHAPES = [
    (1, 8, 1),
    (3, 9, 5),
    (16, 16, 16),
    (1, 70, 40),
    (37, 131, 1),
    (50, 66, 70),
    (400, 803, 390),
    (24, 40, 33),
]
FORMS = ["{a} @ {b}", "C - {a} @ {b}", "maximum({a} @ {b} + C, 0)"]


def check_products(seed, folder):
    """Sums are exact, over the whole range of the bytes, and the instructions are used."""
    rng = np.random.default_rng(seed)
    target, *instructions = WITH_DOTS[seed % len(WITH_DOTS)]
    left, right, wide = TYPES[seed % len(TYPES)]
    m, k, n = SHAPES[seed % len(SHAPES)]
    sizes = {"M": m}
    rows, batch = "M" if rng.random() < 0.3 else m, (9,) * (m < 30 and rng.random() < 0.3)
    declared = [("A", left, (*batch, rows, k)), ("B", right, (k, n)), ("C", wide, (*batch, rows, n))]
    layouts = ["", "", " column_major", " strided"]
    inputs = [Variable(*each, [], layout=str(rng.choice(layouts))) for each in declared]
    text = str(rng.choice(FORMS)).format(a=f"A.astype({wide})", b=f"B.astype({wide})")
    result = Variable("D", wide, inputs[2].shape, [], text)
    runner = Compiled(Program("narrow", [], [*inputs, result], [result]), folder, target, [])

    def operand(variable):
        numbers = rng.integers(-128, 128, [sizes.get(size, size) for size in variable.shape])
        return rounded(numbers.astype(DTYPES[variable.element]), variable.element)

    values = {variable.name: operand(variable) for variable in inputs}
    expected = evaluate(text, sizes, values)
    if not np.array_equal(runner.run(sizes, list(values.values()), [expected])[0], expected):
        raise Failure(f"the product is wrong on {target.cpu}")
    execute("matforge", "compile", folder / "program.mf", "--target", target.cpu, "-o", folder / "program.s")
    instruction = instructions[left == "bf16"]
    if instruction and instruction not in (folder / "program.s").read_text():
        raise Failure(f"{target.cpu} does without {instruction}")


if __name__ == "__main__":
    main({"products": check_products}, __doc__)
