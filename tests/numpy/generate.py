"""Seeded random programs whose results do not depend on the order of rounding.

Sums and products only get operands that are small multiples of a half, so they are exact however they are
reordered or fused, and results can be compared for equality. Every other operation also meets arbitrary
floats, infinities and NaN.
"""

import math
import random

import numpy as np

from functions import FUNCTIONS, complex_function, other_product, rearrangement
from operations import (
    OPERATIONS,
    Unsuitable,
    arithmetic,
    concatenation,
    einsum,
    product,
    subscript,
    transpose,
)
from program import ALL_DTYPES, DTYPES, Program, Variable, evaluate, is_float, rounded
from updates import UPDATES, assignment, gather

FIXED_SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 23, 32, 37]
RUN_TIME_SIZES = [0, 1, 2, 3, 5, 7, 8, 13, 16, 17, 31, 37]
ELEMENTS = [*DTYPES, "f32", "f32", "f32", "f64", "f64", "f64", "i32"]
LAYOUTS = ["", "", "", " column_major", " strided", " column_major strided"]
COMPLEX_OPERATIONS = [
    *[arithmetic, product, einsum, complex_function] * 3,
    *[other_product, rearrangement, concatenation, subscript, transpose, assignment, gather],
]


def is_tame(array):
    """Whether sums of products of a few such arrays are exact. Integers wrap, so theirs always are."""
    if array.dtype.kind == "c":
        return is_tame(2 * array.real) and is_tame(2 * array.imag)
    return array.dtype.kind != "f" or bool(np.all(np.abs(array) <= 16) and np.all(array * 2 % 1 == 0))


def noise(rng, element, shape):
    """Values from the whole range of an integer type, or floats that use every bit."""
    dtype = ALL_DTYPES[element]
    if dtype.kind == "c":
        return np.asarray(rng.normal(0, 2, shape) + 1j * rng.normal(0, 2, shape), dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    normal = rng.normal(0, 2, shape)
    return rounded(np.asarray(normal > 0 if element == "bool" else normal).astype(dtype), element)


class Generator(random.Random):
    most_elements = 6000

    def __init__(self, seed):
        super().__init__(seed)
        self.rng = np.random.default_rng(seed)
        self.variables = []
        self.main_element = self.choice(ELEMENTS)
        # No two of these have the same value in both trials, so NumPy's shapes show which size is which.
        first, second, third = self.sample(RUN_TIME_SIZES, 3)
        if seed % 4 == 0 and 0 not in (first, second, third):
            first = 0
        self.trials = [{"N": first, "M": second}, {"N": second, "M": third}]
        self.sizes = [*self.choices(FIXED_SIZES, k=3), *self.choice([[], [], ["N"], ["N"], ["N", "M"]])]

    def chance(self, probability):
        return self.random() < probability

    def size(self):
        return self.choice(self.sizes)

    def known_size(self):
        """A size that an expression may mention."""
        declared = [size for each in self.variables for size in each.shape]
        return self.choice([size for size in self.sizes if isinstance(size, int) or size in declared])

    def operand(self, element=None, shape=None, ranks=(0, 1, 1, 2, 2, 2, 2, 3, 3, 4), tame=False):
        """A variable of this kind, preferably a recent one, or else a new input. `None` is any size."""

        def suits(each):
            fits = len(each.shape) in ranks if shape is None else len(each.shape) == len(shape)
            fits = fits and all(
                size in (None, own) for size, own in zip(shape or (), each.shape, strict=False)
            )
            is_plain = all(isinstance(size, int) or size.isalpha() for size in each.shape)
            is_usable = is_plain and not each.is_approximate and (not tame or all(map(is_tame, each.values)))
            return fits and is_usable and element in (None, each.element)

        candidates = [each for each in self.variables if suits(each)]
        if candidates and self.chance(0.85):
            return candidates[-1] if self.chance(0.6) else self.choice(candidates)
        shape = [None] * self.choice(ranks) if shape is None else shape
        shape = tuple(self.size() if size is None else size for size in shape)
        return self.new_input(element or self.main_element, shape, tame or self.chance(0.7))

    def new_input(self, element, shape, tame):
        values = []
        for sizes in self.trials:
            actual = [sizes.get(size, size) for size in shape]
            if math.prod(max(size, 1) for size in actual) > self.most_elements:
                raise Unsuitable
            array = noise(self.rng, element, actual)
            if element[0] == "c":
                array = self.rng.integers(-2, 3, actual) + 1j * self.rng.integers(-2, 3, actual)
            elif is_float(element) and not tame:
                special = self.rng.choice([np.nan, np.inf, -np.inf], actual)
                array = np.where(self.rng.random(actual) < 0.03, special, array)
            elif is_float(element) or (element != "bool" and self.chance(0.5)):
                array = self.rng.integers(0 if element[0] == "u" else -2, 3, actual)
            values.append(np.asarray(array).astype(ALL_DTYPES[element]))
        return self.add(Variable(f"x{len(self.variables)}", element, shape, values))

    def add(self, variable):
        if len(variable.shape) >= 2:
            variable.layout = self.choice(LAYOUTS)
        self.variables.append(variable)
        return variable

    def arrays(self, trial):
        return {each.name: each.values[trial] for each in self.variables}

    def shape_of(self, values):
        """The shape that has these values in the trials."""
        names = {tuple(sizes[name] for sizes in self.trials): name for name in self.trials[0]}
        axes = list(zip(*(value.shape for value in values), strict=True))
        if any(axis[0] != axis[1] and axis not in names for axis in axes):
            raise Unsuitable
        return tuple(names.get(axis, axis[0]) for axis in axes)

    def statement(self, expression, element=None, is_sum=False, is_approximate=False, then=(), shape=None):
        """Adds a statement. Its result is a bf16 if `element` says so, or else if an operand is."""
        variable = Variable(
            f"v{len(self.variables)}", "", (), [], expression, is_approximate=is_approximate, then=then
        )
        operands = [each for each in self.variables if variable.mentions(each)]
        for trial, sizes in enumerate(self.trials):
            arrays = {each.name: each.values[trial] for each in operands}
            value = evaluate(expression, sizes, arrays, then)
            if is_sum and value.dtype.kind == "f":
                # NumPy sometimes rounds every step of an f16 sum.
                wide = {name: array.astype("f8") for name, array in arrays.items()}
                if not np.array_equal(value, evaluate(expression, sizes, wide).astype(value.dtype)):
                    raise Unsuitable
            if value.size > self.most_elements:
                raise Unsuitable
            is_bf16 = element == "bf16" if element else any(each.element == "bf16" for each in operands)
            own = next(name for name, dtype in ALL_DTYPES.items() if dtype == value.dtype)
            variable.element = "bf16" if is_bf16 and own == "f32" else own
            variable.values.append(rounded(value, variable.element))
        variable.shape = shape or self.shape_of(variable.values)
        self.add(variable)

    def program(self, name):
        """Its results are the values that nothing uses, and a few others."""
        results = [
            each
            for each in self.variables
            if each.expression
            and (self.chance(0.1) or not any(user.mentions(each) for user in self.variables))
        ]
        return Program(name, self.trials, self.variables, results)


def generate(seed, left_out=()):
    generator = Generator(seed)
    variables, wanted = generator.variables, generator.randint(2, 10)
    operations = generator.choice([OPERATIONS, OPERATIONS + FUNCTIONS * 3, OPERATIONS + UPDATES * 5])
    if generator.chance(0.12):
        operations, generator.main_element = COMPLEX_OPERATIONS, generator.choice(["c64", "c128"])
    operations = [each for each in operations if each not in left_out]
    while sum(1 for each in variables if each.expression) < wanted:
        count = len(variables)
        try:
            generator.choice(operations)(generator)
        except Unsuitable:
            del variables[count:]
    return generator.program(f"seed{seed}")
