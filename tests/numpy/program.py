"""A .mf function, with the values that NumPy gives its variables in a few trials."""

import re
import warnings
from dataclasses import dataclass, replace

import numpy as np

# NumPy has no bf16, so it is held in f32 and rounded after each statement.
DTYPES = {"bool": np.dtype(bool), "f32": np.dtype("f4"), "bf16": np.dtype("f4")} | {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind, widths in [("f", (16, 64)), ("i", (8, 16, 32, 64)), ("u", (8, 16, 32, 64))]
    for bits in widths
}
ALL_DTYPES = DTYPES | {"c64": np.dtype("c8"), "c128": np.dtype("c16")}

# What stands between dollar signs is for NumPy alone. It spells out the type that `eye`, `zeros` and lists
# take from the other operand in .mf.
NUMPY_ONLY = re.compile(r"\$[^$]*\$")


def is_float(element):
    return ALL_DTYPES[element].kind == "f"


def rounded(array, element):
    """An array of NumPy's, with a bf16 rounded to nearest even."""
    array = np.asarray(array)
    if element != "bf16":
        return array
    bits = array.astype("f4").view("u4").astype("u8")
    nearest = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype("u4").view("f4")
    return np.where(np.isnan(array), array, nearest)


def evaluate(expression, sizes, variables, then=()):
    """Runs an expression in NumPy, and then statements in which `#` stands for its value."""
    names = vars(np) | ALL_DTYPES | sizes | variables
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        exec("\n".join([f"# = {expression}", *then]).replace("$", "").replace("#", "value"), names)
    return np.asarray(names["value"])


def with_braces(lines):
    """Python's statements as .mf spells them."""
    depth = 0
    for line in [*lines, ""]:
        own = (len(line) - len(line.lstrip())) // 4
        yield from ("    " * level + "}" for level in reversed(range(own, depth)))
        depth = own
        if line:
            yield re.sub(":$", " {", line)


@dataclass(eq=False)
class Variable:
    name: str
    element: str
    # Integers, and the names of run-time sizes or formulas in them.
    shape: tuple
    # One array for each trial.
    values: list
    # An input has none.
    expression: str = ""
    layout: str = ""
    # It comes from a function that need not round correctly.
    is_approximate: bool = False
    # Other values could be out of bounds.
    is_index: bool = False
    # The statements that change it afterwards, as `evaluate` takes them.
    then: tuple = ()

    def __str__(self):
        return self.name

    def declaration(self, name):
        shape = f"[{', '.join(map(str, self.shape))}]" if self.shape else ""
        return f"{name}: {self.element}{shape}{self.layout}"

    def mentions(self, other):
        return re.search(rf"\b{other}\b", " ".join([self.expression, *self.then])) is not None

    def statements(self):
        lines = with_braces([f"# = {self.expression}", *self.then])
        return "".join(f"    {NUMPY_ONLY.sub('', line).replace('#', self.name)}\n" for line in lines)


@dataclass
class Program:
    name: str
    # The value of each run-time size, for each trial.
    trials: list
    variables: list
    results: list

    @property
    def inputs(self):
        return [variable for variable in self.variables if not variable.expression]

    @property
    def sizes(self):
        """The run-time sizes, in order of first appearance."""
        return list(
            dict.fromkeys(size for each in self.inputs for size in each.shape if isinstance(size, str))
        )

    def source(self):
        inputs = ", ".join(each.declaration(each.name) for each in self.inputs)
        results = ", ".join(each.declaration(each.name) for each in self.results)
        body = "".join(each.statements() for each in self.variables if each.expression)
        return f"fn {self.name}({inputs}) -> ({results}) {{\n{body}}}\n"

    def narrowed(self, results):
        """The program with only what these results need."""
        needed = list(results)
        for variable in reversed(self.variables):
            if any(user.mentions(variable) for user in needed):
                needed.append(variable)
        # A size may be used without the input that declares it.
        for size in self.sizes:
            is_used = any(size in each.shape or each.mentions(size) for each in needed)
            if is_used and not any(size in each.shape for each in needed if not each.expression):
                needed.append(next(each for each in self.inputs if size in each.shape))
        return replace(self, variables=[each for each in self.variables if each in needed], results=results)
