"""Seeded random programs of the kinds that have GPU kernels of their own: products, and small problems.

As in `generate`, every sum is exact in any order.
"""

import numpy as np

from generate import Generator, generate
from program import DTYPES, Variable
from updates import assignment, gather, loop

# The types of A and B, and that of their sum.
MATRIX_UNIT = [
    *2 * [("f16", "f16", "f32"), ("bf16", "bf16", "f32")],
    *[("f16", "f16", "f16"), ("bf16", "bf16", "bf16")],
    *[("i8", "i8", "i32"), ("u8", "u8", "i32"), ("u8", "i8", "i32"), ("i8", "u8", "i32")],
    *[("f8e4m3", "f8e4m3", "f32"), ("f8e5m2", "f8e4m3", "f32")],
]
ORDINARY = [("f32", "f32", "f32"), ("f64", "f64", "f64"), ("i32", "i32", "i32")]
WHOLE_SIZES = [16, 32, 64, 64, 128, 192, 256]
RAGGED_SIZES = [1, 7, 17, 24, 33, 40, 65, 72, 100, 129, 136, 200]
FACTORS = [*5 * ["{}"], "(-{})", "abs({})", "({} * 2)", "maximum({}, 0)", "({} * {signs})"]
SUMS = [
    *["{a} @ {b}", "{a} @ {b} + {c}", "(-{a}) @ {b} + {c}", "{a} @ (-{b}) - {c}", "{c} - {a} @ {b}"],
    *["{a} @ {b} + abs({c})", "{a} @ {b} - abs({c})", "{a} @ {b} + 1", "-({a} @ {b})", "{a} @ {b} - 3"],
    *["maximum({a} @ {b} + {row}, 0)", "2 * ({a} @ {b}) + {c} * {row}", "{a} @ {b} + {c} * {row}"],
]


class Writer(Generator):
    most_elements = 1 << 24

    def __init__(self, seed, is_large):
        super().__init__(seed)
        self.trials, self.is_large = [{}, {}], is_large

    def new_size(self, whole=WHOLE_SIZES, ragged=RAGGED_SIZES):
        """A fixed size, or a run-time one that is whole in the first trial and ragged in the second."""
        scale = self.choice([1, 2, 4]) if self.is_large else 1
        pair = scale * self.choice(whole), scale * self.choice(ragged)
        taken = zip(*(trial.values() for trial in self.trials), strict=True)
        if self.chance(0.6) or pair in taken or pair[0] == pair[1]:
            return self.choice(pair)
        name = f"N{len(self.trials[0])}"
        for trial, size in zip(self.trials, pair, strict=True):
            trial[name] = size
        return name

    def array(self, element, *shape):
        """Bytes take every value, so that signed and unsigned differ."""
        low, high = {"i8": (-128, 127), "u8": (0, 255)}.get(element, (-2, 2))
        shapes = [[trial.get(size, size) for size in shape] for trial in self.trials]
        values = [self.rng.integers(low, high + 1, each).astype(DTYPES.get(element, "f4")) for each in shapes]
        return self.add(Variable(f"x{len(self.variables)}", element, shape, values))

    def assign(self, expression, element):
        self.statement(expression, element)
        return self.variables[-1]

    def factor(self, element, wide, batch, rows, columns):
        if self.chance(0.25):
            text = f"{self.array(element, *batch, columns, rows)}.mT"
        else:
            text = str(self.array(element, *batch, rows, columns))
        form = self.choice(FACTORS)
        # Only some elements are negated.
        signs = self.array(element, columns) if "signs" in form else None
        text = form.format(text, signs=signs)
        return text if element == wide else f"{text}.astype({wide})"

    def product(self):
        left, right, wide = self.choice(MATRIX_UNIT if self.chance(0.85) else ORDINARY)
        rows, columns, depth = (self.new_size() for _ in range(3))
        batch = [self.new_size([2], [1, 3])] if self.chance(0.25) and not self.is_large else []
        a = self.factor(left, wide, batch, rows, depth)
        b = self.factor(right, wide, batch if self.chance(0.5) else [], depth, columns)
        # A 16-bit sum is rounded, so where an addend joins it would show.
        form = self.choice(SUMS) if wide not in ("f16", "bf16") else "{a} @ {b}"
        c = self.array(wide, *batch, rows, columns) if "{c}" in form else None
        row = self.array(wide, columns) if "{row}" in form else None
        result = self.assign(form.format(a=a, b=b, c=c, row=row), wide)
        if left not in DTYPES:
            return
        if left != wide and self.chance(0.25):
            bounded = f"minimum(maximum({result}, 0), 8).astype({left}).astype({wide})"
            result = self.assign(
                f"{bounded} @ {self.factor(right, wide, [], columns, self.new_size())}", wide
            )
        if wide == "f32" and self.chance(0.3):
            self.assign(f"{result}.astype({left})", left)

    def solve(self, element, count, size):
        """The factors hold small powers of two, and pivoting finds them again, so every step is exact."""
        is_positive = self.chance(0.3)
        matrix, right = (
            self.array(element, count, size, size),
            self.array(element, count, size, self.randint(1, 3)),
        )
        for values in matrix.values:
            lower = np.tril(self.rng.integers(-1, 2, values.shape) / 2, -1) + np.eye(size)
            upper = np.triu(values, 1) + np.eye(size) * self.rng.choice([-2, -1, 1, 2], values.shape)
            order = self.rng.random(values.shape[:-1]).argsort()[..., None]
            values[...] = lower @ lower.mT if is_positive else np.take_along_axis(lower @ upper, order, 1)
        forms = [f"cholesky({matrix})"] if is_positive else [f"solve({matrix}, {right})", f"inv({matrix})"]
        self.assign(f"$linalg.${self.choice(forms)}", element)

    def batch(self):
        element, count = self.choice(["f32", "f64"]), self.new_size([64, 256, 512], [1, 33, 100, 300])
        states, measured = self.randint(2, 6), self.randint(1, 4)
        F, H = (self.array(element, *self.choice([[], [count]]), rows, states) for rows in (states, measured))
        P, x = self.array(element, count, states, states), self.array(element, count, states, 1)
        P = self.assign(f"{F} @ {P} @ {F}.mT + {self.array(element, states, states)}", element)
        self.assign(f"{H} @ {P} @ {H}.mT", element)
        self.solve(element, count, states)
        self.assign(
            self.choice([f"{H} @ ({F} @ {x})", f"({P} * {x}).sum(axis=-1)", f"{P}.max(axis=1)"]), element
        )


def generate_for_gpu(seed, is_large=False):
    """Of five programs, three are products, one is a batch, and one has any operations."""
    if seed % 5 == 4:
        # They may have loops, or indices that are checked at run time, which GPUs refuse.
        return generate(seed, left_out=[assignment, gather, loop])
    writer = Writer(seed, is_large)
    with np.errstate(all="ignore"):
        writer.batch() if seed % 5 == 3 else writer.product()
    return writer.program(f"seed{seed}")
