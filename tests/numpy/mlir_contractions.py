"""Random contractions of up to seven loops, as MLIR functions."""

import math

# The element types of the inputs and of the result, with the casts between them.
ELEMENTS = [
    ("f32", "f32", [None]),
    ("f32", "f32", [None]),
    ("f64", "f64", [None]),
    ("i32", "i32", [None]),
    ("f16", "f32", ["extf"]),
    ("f64", "f32", ["truncf"]),
    ("i8", "i32", ["extsi", "extui"]),
    ("i16", "i64", ["extsi", "extui"]),
]
# The operands that each sort of loop indexes: batch, m, n and k, and three that no contraction has.
ROLES = [(0, 1, 2), (0, 2), (1, 2), (0, 1)] * 4 + [(0,), (1,), (2,)]
STEPS = 20_000


def body(rng, narrow, wide, casts):
    factors, letter = [], wide[0]
    for value in ["%a", "%b"]:
        if cast := rng.choice(casts):
            yield f"{value}1 = arith.{cast} {value} : {narrow} to {wide}"
            value += "1"
        if rng.random() < 0.2:
            op = rng.choice(["arith.negf", "math.absf"] if letter == "f" else ["math.ctpop"])
            yield f"{value}2 = {op} {value} : {wide}"
            value += "2"
        factors.append(value)
    rng.shuffle(factors)
    yield f"%p = arith.mul{letter} {', '.join(factors)} : {wide}"
    op, order = rng.choice([("add", "%c, %p"), ("add", "%p, %c"), ("add", "%c, %p"), ("sub", "%c, %p")])
    yield f"%s = arith.{op}{letter} {order} : {wide}"
    yield f"linalg.yield %s : {wide}"


def contraction(name, rng):
    roles = [(0, 1)] + [rng.choice(ROLES) for _ in range(rng.randrange(7))]
    rng.shuffle(roles)
    sizes = [rng.choice([1, 2, 3, 4, 5, 7, 8, 16, 17, 33]) for _ in roles]
    while math.prod(sizes) > STEPS:
        sizes[sizes.index(max(sizes))] //= 2
    is_dynamic = [rng.random() < 0.15 for _ in roles]
    maps = [[loop for loop, role in enumerate(roles) if operand in role] for operand in range(3)]
    narrow, wide, casts = rng.choice(ELEMENTS)
    container, types, unknowns = rng.choice(["tensor", "memref"]), [], []
    for loops, element in zip(maps, [narrow, narrow, wide], strict=True):
        rng.shuffle(loops)
        unknowns.append([sizes[loop] for loop in loops if is_dynamic[loop]])
        shape = "".join("?x" if is_dynamic[loop] else f"{sizes[loop]}x" for loop in loops)
        layout = ""
        if container == "memref" and loops and rng.random() < 0.4:
            layout = f", strided<[{', '.join(['?'] * (len(loops) - 1) + [rng.choice('1?')])}], offset: ?>"
        types.append(f"{container}<{shape}{element}{layout}>")

    def indices(loops):
        return ", ".join(f"d{loop}" for loop in loops)

    spelt = ", ".join(f"affine_map<({indices(range(len(roles)))}) -> ({indices(loops)})>" for loops in maps)
    iterators = ", ".join('"parallel"' if 2 in role else '"reduction"' for role in roles)
    result = f"-> {types[2]}" * (container == "tensor")
    given = [size for operand in [0, 1, 2, 2] for size in unknowns[operand]]
    statements = "\n    ".join(body(rng, narrow, wide, casts))
    return f"""// sizes: {", ".join(map(str, given or [0]))}
func.func @{name}(%x: {types[0]}, %y: {types[1]}, %z: {types[2]}) {result} {{
  {"%r = " * bool(result)}linalg.generic {{indexing_maps = [{spelt}], iterator_types = [{iterators}]}}
      ins(%x, %y : {types[0]}, {types[1]}) outs(%z : {types[2]}) {{
  ^bb0(%a: {narrow}, %b: {narrow}, %c: {wide}):
    {statements}
  }} {result}
  return {f"%r : {types[2]}" * bool(result)}
}}
"""
