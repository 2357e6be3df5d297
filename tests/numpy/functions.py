"""Random statements that call the everyday functions."""

import numpy as np

from operations import axis_of, broadcastable, call, literal, partner, require, spell
from program import is_float

EXACT = [
    *["sign", "square", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite", "signbit"],
    *["logical_not", "conj", "real", "imag", "fabs"],
]
CIRCULAR = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
ROUNDED = [
    *["exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "degrees", "radians"],
    *[*CIRCULAR, *(f"arc{name}" for name in CIRCULAR)],
]


def is_fixed(*sizes):
    return all(isinstance(size, int) for size in sizes)


def elementwise(g):
    name = g.choice(EXACT + ROUNDED)
    x = g.operand(tame=name == "square")
    require(name != "sign" or x.element != "bool")
    # The sign of a zero sum, or of NaN, is not defined.
    require(name != "signbit" or not x.expression)
    g.statement(f"{name}({x})", is_approximate=name in ROUNDED)


def pairwise(g):
    first = g.operand(tame=True)
    left, right = g.sample([first, partner(g, first, tame=True)], 2)
    forms = [f"{name}({left}, {right})" for name in ("fmin", "fmax", "logical_and", "logical_xor")]
    forms += [
        f"clip({first}, {literal(g, first.element)}, {partner(g, first)})",
        f"{first} ** {g.randint(0, 3)}",
    ]
    if not first.expression:
        divisor = g.choice([3, first])
        forms += [f"{first} // {divisor}", f"{first} % {divisor}", f"fmod({first}, {divisor})"]
    if first.element[0] in "iu":
        other = g.operand(first.element, broadcastable(g, first.shape))
        forms += [f"~{first} {operator} {other}" for operator in ("&", "|", "^", "<<", ">>")]
    # NumPy's own shortcut for a square gives truth values another type than its `power` does.
    require(first.element != "bool")
    g.statement(g.choice(forms))


def rounded_pairwise(g):
    x = g.operand(g.choice(["f32", "f64"]))
    y = g.operand(x.element, broadcastable(g, x.shape))
    require(not x.expression and not y.expression)
    power = g.choice([y, -1, 0.5, -0.5, 2.5, 5, -3])
    forms = [f"{x} ** {power}", f"hypot({x}, {y})", f"arctan2({x}, {y})", f"logaddexp(abs({x}), {y})"]
    g.statement(g.choice(forms), is_approximate=True)


def statistic(g):
    name = g.choice(["any", "all", "mean", "var", "std", "argmax", "argmin", "cumsum", "norm", "prod"])
    x = g.operand(ranks=(1, 2, 2, 3), tame=name not in ("any", "all", "argmax", "argmin"))
    axis = g.randrange(len(x.shape))
    has_elements = all(value.shape[axis] for value in x.values)
    spelt, keep = f"axis={axis_of(g, x, axis)}", f"keepdims={g.chance(0.4)}"
    if name in ("any", "all", "argmax", "argmin"):
        require(has_elements or name in ("any", "all"))
        return g.statement(call(g, name, x, spelt, keep))
    if name in ("cumsum", "prod"):
        require(x.element not in ("f16", "bf16") and (name == "cumsum" or not is_float(x.element)))
        return g.statement(call(g, name, x, spelt), is_sum=True)
    require(x.element not in ("f16", "bf16") and all(np.all(np.abs(value + 0.0) <= 16) for value in x.values))
    if name == "norm":
        order = g.choice([None, 0, 1, 2, 3, *["inf"] * has_elements])
        return g.statement(f"$linalg.$norm({x}, {order}, {spelt}, {keep})", is_approximate=True)
    lost = [f"ddof={g.randint(0, 1)}"] * (name != "mean")
    g.statement(call(g, name, x, spelt, keep, *lost), is_approximate=True)


def other_product(g):
    x = g.operand(ranks=(1, 2, 2, 3), tame=True)
    last, name = x.shape[-1], g.choice(["tensordot", "inner", "vecdot", "vdot", "kron", "cross", "multi_dot"])

    def other(*shape):
        return g.operand(x.element, shape, tame=True)

    if name == "tensordot":
        axes = g.sample(range(len(x.shape)), g.randint(0, min(2, len(x.shape))))
        y = other(None, *(x.shape[axis] for axis in axes))
        expression = f"tensordot({x}, {y}, ({axes}, {list(range(1, len(axes) + 1))}))"
    elif name == "kron":
        y = other(*[None] * g.randint(1, 2))
        require(is_fixed(*x.shape, *y.shape))
        expression = f"kron({x}, {y})"
    elif name == "cross":
        require(x.element not in ("bool", "f16", "bf16"))
        expression = f"cross({other(*x.shape, 3)}, {other(*broadcastable(g, x.shape), 3)})"
    elif name == "multi_dot":
        require(len(x.shape) <= 2 and x.element not in ("f16", "bf16"))
        middle = other(last, None)
        expression = f"$linalg.$multi_dot([{x}, {middle}, {other(middle.shape[1])}])"
    else:
        shape = {"inner": (None, last), "vecdot": (*broadcastable(g, x.shape[:-1]), last), "vdot": x.shape}
        expression = f"{name}({x}, {other(*shape[name])})"
    g.statement(expression, is_sum=True)


def rearrangement(g):
    x = g.operand(ranks=(1, 2, 2, 3))
    a, b = (g.randrange(len(x.shape)) for _ in "ab")
    offset = g.randint(-2, 2)
    forms = [
        f"swapaxes({x}, {a}, {axis_of(g, x, b)})",
        f"moveaxis({x}, {axis_of(g, x, a)}, {b})",
        f"expand_dims({x}, {spell([a, -1])})",
        f"squeeze({x}[None], 0)",
        f"atleast_{g.randint(1, 3)}d({x})",
        f"flip({x}, {g.choice([None, a])})",
        f"{g.choice(['triu', 'tril'])}({x}, {offset})",
        f"broadcast_to({x}, {spell([2, *x.shape])})",
        f"{x} + {g.choice(['zeros', 'ones'])}_like({x}.copy())",
        f"stack([{x}, {g.operand(x.element, x.shape)}], {g.randint(-1, len(x.shape))})",
    ]
    if is_fixed(x.shape[a]):
        forms += [
            f"roll({x}, {g.randint(-9, 9)}, {a})",
            f"repeat({x}, {g.randint(0, 3)}, {a})",
            f"array_split({x}, 3, {a})[{g.randint(0, 2)}]",
            f"split({x}, [1, -2], {a})[{g.randint(0, 2)}]",
            *[f"diff({x}, 1, {a})"] * (not is_float(x.element)),
        ]
    if is_fixed(*x.shape):
        joins = ["hstack", "vstack", "dstack", "column_stack"]
        forms += [f"{g.choice(joins)}([{x}, {x}])", f"ravel({x})", f"tile({x}, (2, 1))"]
        forms += [f"diag({x}, {offset})"] * (len(x.shape) <= 2)
        forms += [f"diagonal({x}, {offset}, {a}, {b})"] * (a != b)
    g.statement(g.choice(forms))


def sequence(g):
    size = g.known_size()
    forms = [
        f"arange({size})",
        f"arange({size} + 1, 1, -1)",
        "arange(-1, 3.2, 0.5)",
        f"tri({size}, 3, {g.randint(-1, 1)})",
        f"identity({size})",
    ]
    g.statement(f"{g.choice(forms)}.astype(f64)")


def complex_function(g):
    z = g.operand(g.main_element, tame=True)
    w = g.operand(z.element, broadcastable(g, z.shape), tame=True)
    real = g.operand({"c64": "f32", "c128": "f64"}[z.element], z.shape[g.randint(0, 2) :], tame=True)
    exact = [f"conj({z})", f"{z}.real", f"{z}.imag", f"{z} == {w}", f"{z} < {w}", f"{z} ** 3", f"-{z}"]
    exact += [f"{z} * {real} + 2j", f"{real} * (1 - 0.5j)", f"{z}.astype(c128)", f"sum({z})"]
    if g.chance(0.6):
        return g.statement(g.choice(exact))
    # These depend on the signs of zeros, so the parts are moved away from them.
    away = f"({z} + (0.25 + 0.125j))"
    forms = [f"{name}({away})" for name in ["abs", "angle", "sqrt", "exp", "log", "sign", *CIRCULAR]]
    g.statement(g.choice([*forms, f"{w} / {away}", f"{away} ** (0.5 - 0.25j)"]), is_approximate=True)


FUNCTIONS = [
    *[elementwise, statistic, rearrangement] * 2,
    pairwise,
    rounded_pairwise,
    other_product,
    sequence,
]
