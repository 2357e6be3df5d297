"""The kinds of random statement. Each function adds one to a generator, with any inputs that it needs."""

import numpy as np

from program import DTYPES, is_float


class Unsuitable(Exception):
    """The statement has no single right answer, or is outside the language. Another is tried."""


def require(condition):
    if not condition:
        raise Unsuitable


def spell(sizes):
    return f"({''.join(f'{size}, ' for size in sizes)})"


def call(g, name, subject, *arguments):
    """A function, or the method of the same name."""
    arguments = ", ".join(map(str, arguments))
    return f"{subject}.{name}({arguments})" if g.chance(0.5) else f"{name}({subject}, {arguments})"


def axis_of(g, variable, axis):
    return axis - len(variable.shape) if g.chance(0.3) else axis


def literal(g, element):
    if element == "bool":
        return g.choice([True, False])
    return g.choice([1, 2, 3, -1, -2, 0.5, -1.5, 2.0][: {"u": 3, "i": 5}.get(element[0], 8)])


def constant(g, element, shape, may_be_bare=True):
    """A weak array. In a block, a bare list would be taken for a row of blocks."""
    dtype = f"$, dtype={element}$"
    forms = [f"zeros({spell(shape)}{dtype})", f"ones({spell(shape)}{dtype})"]
    forms.append(f"full({spell(shape)}, {literal(g, element)}{dtype})")
    if len(shape) == 2:
        eye = f"eye({shape[0]}, {shape[1]}, k={g.choice([0, 0, 1, -2])}{dtype})"
        forms += [eye, f"({literal(g, element)} * {eye})"]
    if all(size in range(1, 7) for size in shape):
        items = np.array([literal(g, element) for _ in np.ndindex(*shape)], object).reshape(shape)
        forms.append(f"array({items.tolist()}{dtype})")
        forms += [f"$array(${items.tolist()}$, {element})$"] * may_be_bare
    return g.choice(forms)


def broadcastable(g, shape):
    if g.chance(0.5):
        return list(shape)
    return [
        g.choice([1, size, size]) if size != 1 else g.size() for size in shape[g.randint(0, len(shape)) :]
    ]


def partner(g, first, tame=False):
    """Another operand for an elementwise operation."""
    if g.chance(0.2):
        # An integer array and a float literal give f64, and a truth value and an integer i64.
        return literal(g, first.element) if g.chance(0.8) else g.choice([2, 0.5, -1.5])
    if g.chance(0.2):
        return constant(g, first.element, first.shape[g.randint(0, 1) :])
    return g.operand(first.element, broadcastable(g, first.shape), tame=tame)


def arithmetic(g):
    first = g.operand(tame=True)
    left, right = g.sample([first, partner(g, first, tame=True)], 2)
    g.statement(f"{left} {g.choice('+*' if first.element == 'bool' else '+-*')} {right}")


def division(g):
    divisor = g.operand()
    if g.chance(0.4):
        return g.statement(f"{divisor} / {literal(g, 'f64')}")
    # The sign of a zero sum is not defined, and an input's is.
    require(not divisor.expression or all(np.all(value != 0) for value in divisor.values))
    g.statement(f"{partner(g, divisor)} / {divisor}")


def choice(g):
    first = g.operand()
    left, right = g.sample([first, partner(g, first)], 2)
    comparison = f"{left} {g.choice(['<', '<=', '>', '>=', '==', '!='])} {right}"
    mask = g.operand("bool", first.shape[g.randint(0, 1) :]) if g.chance(0.3) else comparison
    forms = [f"minimum({left}, {right})", f"maximum({left}, {right})", f"where({mask}, {left}, {right})"]
    g.statement(g.choice([*forms, comparison, f"~({comparison}) {g.choice('&|^')} ({mask})"]))


def function(g):
    x = g.operand()
    name = g.choice(["-", "abs", "sqrt", "exp", "tanh"])
    require(name != "-" or x.element != "bool")
    g.statement(f"{name}({x})", is_approximate=name in ("exp", "tanh"))


def conversion(g):
    x, element = g.operand(), g.choice([*DTYPES, "f32", "f64", g.main_element])
    if is_float(x.element) and DTYPES[element].kind in "iu":
        # NumPy leaves a float that does not fit undefined.
        require(
            all(np.all((value >= (0 if element[0] == "u" else -127)) & (value <= 127)) for value in x.values)
        )
    # By way of f32, NumPy would round a wider type to bf16 twice.
    require(element != "bf16" or all(np.array_equal(value.astype("f4"), value, True) for value in x.values))
    g.statement(f"{x}.astype({element})", element)


def product(g):
    left = g.operand(ranks=(1, 2, 2, 2, 3, 4), tame=True)
    inner, name = left.shape[-1], g.choice(["@", "@", "@", "@", "dot"])
    batch = g.choice([[], [], broadcastable(g, left.shape[:-2]), [None] * (len(left.shape) < 3)])
    suffix = g.choice(["", "", ".mT"])
    shape = [*batch, None, inner] if suffix else g.choice([[inner], *[[*batch, inner, None]] * 3])
    right = f"{g.operand(left.element, shape, tame=True)}{suffix}"
    if g.chance(0.1):
        right = constant(g, left.element, [inner, g.known_size()])
    g.statement(f"{left} @ {right}" if name == "@" else call(g, "dot", left, right), is_sum=True)


def outer(g):
    left = g.operand(ranks=(0, 1, 1, 1, 2), tame=True)
    g.statement(f"outer({left}, {g.operand(left.element, ranks=(1,), tame=True)})")


def einsum(g):
    first = g.operand(tame=True)
    batch = first.shape[: g.choice([0, 0, 0, 1, 2])]
    dots, sizes = "..." if batch else "", {}

    def letter(size):
        same = [name for name, own in sizes.items() if own == size]
        name = g.choice(same) if same and g.chance(0.3) else g.choice([*"abcdeijkXY"])
        require(sizes.setdefault(name, size) == size and len(sizes) <= 5)
        return name

    terms, operands = [dots + "".join(map(letter, first.shape[len(batch) :]))], [first]
    for _ in range(g.choice([0, 1, 1, 1, 2, 2, 3])):
        letters = [
            g.choice([*sizes]) if sizes and g.chance(0.6) else letter(g.size())
            for _ in range(g.randint(0, 3))
        ]
        ones = g.choice(letters) if letters and g.chance(0.1) else None
        own = broadcastable(g, batch) if g.chance(0.5) else []
        shape = [1 if name == ones else sizes[name] for name in letters]
        is_last = g.chance(0.3)
        terms.append("".join(letters) + dots if is_last else dots + "".join(letters))
        require(all(size == 1 or size == whole for size, whole in zip(own[::-1], batch[::-1], strict=False)))
        operands.append(g.operand(first.element, shape + own if is_last else own + shape, tame=True))
    result = (
        "->" + dots + "".join(g.sample([*sizes], g.randint(0, min(3, len(sizes))))) if g.chance(0.75) else ""
    )
    g.statement(f'einsum("{",".join(terms)}{result}", {", ".join(map(str, operands))})', is_sum=True)


def reduction(g):
    name = g.choice(["sum", "sum", "max", "min"])
    x = g.operand(ranks=(1, 2, 2, 3, 4), tame=name == "sum")
    axes = g.sample(range(len(x.shape)), g.randint(1, len(x.shape)))
    require(name == "sum" or all(value.shape[axis] for value in x.values for axis in axes))
    spelt = [axis_of(g, x, axis) for axis in axes]
    axis = None if len(axes) == len(x.shape) else spelt[0] if len(axes) == 1 else spell(spelt)
    g.statement(call(g, name, x, f"axis={axis}", f"keepdims={g.chance(0.4)}"), is_sum=name == "sum")


def trace(g):
    x = g.operand(ranks=(2, 2, 3), tame=True)
    axes, offset = g.sample(range(len(x.shape)), 2), g.choice([0, 0, 0, 1, -2])
    rows, columns = (x.shape[axis] for axis in axes)
    require((rows == columns and offset == 0) or (isinstance(rows, int) and isinstance(columns, int)))
    g.statement(call(g, "trace", x, offset, *axes), is_sum=True)


def transpose(g):
    x = g.operand(ranks=(1, 2, 2, 3, 4))
    rank = len(x.shape)
    axes = spell(axis_of(g, x, axis) for axis in g.sample(range(rank), rank))
    g.statement(
        g.choice([f"{x}.T" if rank <= 2 else f"{x}.mT", f"transpose({x})", call(g, "transpose", x, axes)])
    )


def reshape(g):
    x = g.operand()
    count = int(np.prod([size for size in x.shape if isinstance(size, int)]))
    require(count > 0)
    part = g.choice([size for size in range(1, count + 1) if count % size == 0])
    shape = [size for size in x.shape if isinstance(size, str)] + g.choice([[count], [part, count // part]])
    g.shuffle(shape)
    if g.chance(0.5) and all(value.size for value in x.values):
        shape[g.randrange(len(shape))] = -1
    g.statement(call(g, "reshape", x, spell(shape)))


def key(g, x):
    """A subscript of constants."""

    def item(size):
        if isinstance(size, str) or size == 0 or g.chance(0.2):
            return ":"
        if g.chance(0.25):
            return str(g.randrange(-size, size))
        step = g.choice([1, 1, 1, 2, 3, -1, -2])
        bounds = sorted(g.choices(range(size + 1), k=2), reverse=step < 0)
        start, stop = (g.choice(["", bound, bound - size or size + 5]) for bound in bounds)
        return f"{start}:{stop}:{step}"

    items = [item(size) for size in x.shape]
    skipped = g.randint(0, len(items))
    items[skipped : skipped + g.choice([0, 0, 1])] = ["..."]
    if g.chance(0.2):
        items.insert(g.randint(0, len(items)), "None")
    return ", ".join(items)


def subscript(g):
    x = g.operand(ranks=(1, 2, 2, 3, 4))
    g.statement(f"{x}[{key(g, x)}]")


def part(g, element, shape):
    return constant(g, element, shape, may_be_bare=False) if g.chance(0.25) else g.operand(element, shape)


def concatenation(g):
    first = g.operand(ranks=(1, 2, 2, 3))
    axis = g.randrange(len(first.shape))
    require(isinstance(first.shape[axis], int))
    parts = [first]
    for _ in range(g.randint(1, 3)):
        length = g.choice([size for size in g.sizes if isinstance(size, int)])
        parts.append(part(g, first.element, [*first.shape[:axis], length, *first.shape[axis + 1 :]]))
    g.shuffle(parts)
    g.statement(f"concatenate([{', '.join(map(str, parts))}], axis={axis_of(g, first, axis)})")


def block(g):
    corner = g.operand(ranks=(2, 2, 3))
    *batch, rows, columns = corner.shape
    require(isinstance(rows, int) and isinstance(columns, int))
    height, width = g.choices([size for size in g.sizes if isinstance(size, int)], k=2)
    shapes = [(rows, width), (height, columns), (height, width)]
    b, c, d = (part(g, corner.element, [*batch, *shape]) for shape in shapes)
    g.statement(f"block([[{corner}, {b}], [{c}, {d}]])")


def nested_list(g):
    first = g.operand(ranks=(0, 0, 1, 2))
    items = [first] + [g.operand(first.element, first.shape) for _ in range(3)]
    g.statement("array([[{}, {}], [{}, {}]])".format(*items))


OPERATIONS = [
    *[arithmetic, product, einsum] * 4,
    *[choice, function, conversion, reduction, subscript] * 2,
    *[division, outer, trace, transpose, reshape, concatenation, block, nested_list],
]
