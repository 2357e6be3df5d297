"""Random statements that index at run time, assign to parts of arrays, or loop."""

import numpy as np

from operations import key, literal, require
from program import evaluate


def least(g, size):
    return min(sizes.get(size, size) for sizes in g.trials)


def indices(g, size, shape):
    """A new input of positions on an axis, negative ones too."""
    require(least(g, size) > 0)
    element = g.choice(["i64", "i64", "i32", "i8", "u8"])
    variable = g.new_input(element, tuple(shape), tame=True)
    bound = least(g, size)
    low = 0 if element == "u8" else -bound
    variable.values = [
        np.asarray(g.rng.integers(low, bound, old.shape, old.dtype)) for old in variable.values
    ]
    variable.is_index = True
    return variable


def run_time_item(g, size, index_shape):
    """One item of a subscript. The result's size on its axis is fixed, or is `size`."""
    bound = least(g, size)
    if bound == 0 or g.chance(0.25):
        return g.choice([":", "::-1"])
    length, kind = g.randint(1, bound), g.randrange(6)
    if kind == 0:
        start = g.new_input("i64", (), tame=True)
        start.values = [np.asarray(g.randint(1, bound - length + 1) - 1) for _ in g.trials]
        start.is_index = True
        return f"{start}:{start} + {length}:{g.choice([1, 1, 2])}"
    if kind == 1:
        return g.choice([f":{length}", f"-{length}:", f"{length - 1}::-1", f"{size} - {length}:"])
    if kind == 2:
        return str(g.choice([g.randrange(-bound, bound), indices(g, size, ())]))
    if kind == 3 and len(index_shape) == 1 and index_shape[0] in range(1, 40):
        return str([g.randrange(-bound, bound) for _ in range(index_shape[0])])
    return str(indices(g, size, g.choice([index_shape, index_shape[1:]])))


def run_time_key(g, x):
    index_shape = [g.size() for _ in range(g.choice([1, 1, 2]))]
    items = [run_time_item(g, size, index_shape) for size in x.shape[: g.randint(1, len(x.shape))]]
    if g.chance(0.15):
        items.insert(g.randint(0, len(items)), "None")
    return ", ".join(items)


def gather(g):
    x = g.operand(ranks=(1, 2, 2, 3))
    g.statement(f"{x}[{run_time_key(g, x)}]")


def along_run_time_axis(g):
    """Slices and joins whose sizes are formulas."""
    size = g.choice(["N", "M"])
    x = g.operand(shape=[size, *[None] * g.randint(0, 1)], tame=True)
    y, rest = g.operand(x.element, [None, *x.shape[1:]]), x.shape[1:]
    forms = {
        f"concatenate([{x}, {y}])": f"{size} + {y.shape[0]}",
        f"{x}[::2]": f"({size} + 1) // 2",
        f"{x}[::-3]": f"({size} + 2) // 3",
        f"repeat({x}, 3, 0)": f"3 * {size}",
    }
    if least(g, size) >= 2:
        forms |= {
            f"maximum({x}[1:], {x}[:-1])": f"{size} - 1",
            f"{x}[1:-1][::-1]": f"{size} - 2",
            f"roll({x}, {g.choice([-2, 1])}, 0)": size,
        }
    expression = g.choice([*forms])
    g.statement(expression, shape=(forms[expression], *rest))


def assignment(g):
    x = g.operand(ranks=(1, 2, 2, 3), tame=True)
    lines = []
    for _ in range(g.randint(1, 3)):
        operator = g.choice(["=", "=", "+=", "*="])
        if g.chance(0.2):
            first = g.randrange(len(x.shape))
            mask = g.operand("bool", x.shape[first : g.randint(first + 1, len(x.shape))])
            lines.append(f"#[{':, ' * first}{mask}] {operator} {literal(g, x.element)}")
            continue
        subscript = key(g, x) if g.chance(0.5) else run_time_key(g, x)
        trials = [g.arrays(trial) | sizes for trial, sizes in enumerate(g.trials)]
        shape = g.shape_of([evaluate(f"{x}[{subscript}]", {}, names) for names in trials])
        if g.chance(0.3):
            new = literal(g, x.element)
        elif g.chance(0.2) and shape:
            new = f"flip(#[{subscript}], 0)"
        else:
            own = [g.choice([1, size, size]) for size in shape[g.randint(0, len(shape)) * g.chance(0.3) :]]
            new = g.operand(x.element, own, tame=True)
        lines.append(f"#[{subscript}] {operator} {new}")
    require(x.element not in ("f16", "bf16"))
    g.statement(g.choice([f"{x}.copy()", f"{x}.copy()", f"zeros_like({x})"]), then=lines)


def loop(g):
    """Integers wrap, so any recurrence on them is exact."""
    x = g.operand(g.choice(["i32", "i64", "u8"]), ranks=(1, 2, 2, 3))
    size, row = x.shape[0], x.shape[1:]
    y, start = g.operand(x.element, x.shape), g.operand(x.element, row)
    square = g.operand(x.element, row[:1] * 2) if row else None
    mixed = f"{square} @ #s" if row else "3 * #s"
    # A position that no step changes must exist even if there are no steps.
    first = 0 if least(g, size) else "t"
    bodies = [
        [f"for t in range(1, {size}):", f"    #[t] += #[t - 1] * {y}[t]"],
        [f"for t in reversed(range({size} - 1)):", f"    #[t] = #[t + 1] - {y}[{size} - 1 - t] + #[{first}]"],
        [f"#s = {start}.copy()", f"for t in range({size}):", f"    #s = {mixed} + {y}[t]", "    #[t] = #s"],
        [
            f"#a = {start}.copy()",
            f"#b = {start} + 1",
            f"for t in range(0, {size}, 2):",
            "    #a, #b = #b, #a + #[t]",
            "    #[t] = #a",
        ],
        [
            f"for t in range({size}):",
            "    #old = #.copy()",
            f"    #[t - 1] = {y}[t]",
            "    #[t] += #old[t - 1]",
        ],
        [f"for t in range({size}):", f"    # = # * 3 + {y}[t]"],
        [f"for t in range({size} - 2):", "    #[t:t + 2] = #[t + 1:t + 3] + 1"],
        [f"for i in range({size}):", f"    for j in range({size}):", f"        #[i] += #[j] * {y}[j]"],
        [
            f"for i in range({size}):",
            "    #sum = 0",
            f"    for j in range({size}):",
            f"        #sum += #[j] ^ {y}[i]",
            "    #[i] = #sum",
        ],
        ["#k = 0", f"for t in range({size}):", f"    #k = (#k + t) % {size}", f"    #[#k] -= {y}[t]"],
    ]
    g.statement(f"{x}.copy()", then=[line for body in g.sample(bodies, g.randint(1, 2)) for line in body])


UPDATES = [*[gather, assignment, loop] * 2, along_run_time_axis]
