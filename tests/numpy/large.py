"""Random programs that are large enough to be computed in blocks: contractions, and pipelines over a batch.

Elements are small integers, so that every order of summation gives the same result.
"""

import math

import numpy as np

from program import DTYPES, Program, Variable, evaluate

# A value is used again only if its elements stay below this, so that f32 holds every later sum exactly.
LARGEST_OPERAND = 100


class Writer:
    def __init__(self, rng):
        self.rng, self.variables, self.trials = rng, [], [{}, {}]
        self.element = str(rng.choice(["f32", "f64", "f64", "i32"]))

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def size(self, value, chance):
        """A fixed size, or with some chance a run-time one that is small in the first trial."""
        if self.rng.random() >= chance:
            return value
        name = f"N{len(self.trials[0])}"
        self.trials[0][name], self.trials[1][name] = int(self.rng.integers(min(value, 20))), value
        return name

    def input(self, shape, element=None):
        element = element or self.element
        shapes = [[trial.get(size, size) for size in shape] for trial in self.trials]
        values = [self.rng.integers(-1, 2, own).astype(DTYPES[element]) for own in shapes]
        layout = self.pick(["", "", "", "", " column_major", " strided"]) if len(shape) > 1 else ""
        return self.add(Variable(f"x{len(self.variables)}", element, tuple(shape), values, layout=layout))

    def literal(self, shape):
        return f"$array(${self.rng.integers(-1, 2, shape).tolist()}$, {self.element})$"

    def statement(self, expression, shape):
        scopes = [{each.name: each.values[trial] for each in self.variables} for trial in range(2)]
        values = [evaluate(expression, *pair) for pair in zip(self.trials, scopes, strict=True)]
        return self.add(Variable(f"v{len(self.variables)}", self.element, tuple(shape), values, expression))

    def add(self, variable):
        self.variables.append(variable)
        return variable

    def einsum(self, terms, result, sizes):
        """`terms` pairs each operand's subscripts with its text."""
        subscripts, operands = ",".join(term for term, _ in terms), ", ".join(str(text) for _, text in terms)
        expression = f'einsum("{subscripts}->{result}", {operands}$, optimize=True$)'
        return self.statement(expression, [sizes[letter] for letter in result])

    def shuffled(self, letters):
        return "".join(self.rng.permutation(list(letters)))


def contraction(writer):
    rng = writer.rng
    batch, rows, columns, summed = (
        letters[: writer.pick(counts)]
        for letters, counts in [("b", [0, 0, 1]), ("mn", [1, 1, 2]), ("pq", [1, 1, 2]), ("kl", [1, 1, 2])]
    )
    totals = [writer.pick([2, 5])] + [int(math.exp(rng.uniform(1, 7.5))) for _ in range(3)]
    while not 1e5 < (elements := sum(totals[i] * totals[j] for i, j in [(1, 2), (1, 3), (2, 3)])) < 6e5:
        totals[1:] = [max(2, round(total * math.sqrt(3e5 / elements))) for total in totals[1:]]
    sizes = {}
    for letters, total in zip([batch, rows, columns, summed], totals, strict=True):
        outer = int(rng.integers(1, math.isqrt(total) + 1)) if len(letters) > 1 else 1
        sizes |= {
            letter: writer.size(size, 0.15)
            for letter, size in zip(letters, [total // outer, outer], strict=False)
        }

    def operand(letters, may_be_constant=False):
        letters, form = writer.shuffled(letters), writer.pick(["{}", "{}", "{}", "abs({})", "narrow"])
        shape = [sizes[letter] for letter in letters]
        if may_be_constant and len(shape) == 2 and all(isinstance(size, int) for size in shape):
            return letters, writer.literal(shape)
        variable = writer.input(shape, "i8" if form == "narrow" else None)
        return letters, f"{variable}.astype({writer.element})" if form == "narrow" else form.format(variable)

    def product():
        return writer.einsum(
            [operand(batch + rows + summed), operand(batch + columns + summed, rng.random() < 0.7)],
            result,
            sizes,
        )

    result = writer.shuffled(batch + rows + columns)
    value = product()
    form = writer.pick(["{}", "{}", "{} + {}", "{1} - {0}", "maximum({} + {}, 0)", "{} * {}"])
    if form == "{}":
        return [value]
    other = product() if rng.random() < 0.3 else writer.input(value.shape[rng.integers(len(result)) :])
    return [writer.statement(form.format(value, other), value.shape)]


def pipeline(writer):
    rng = writer.rng
    items = writer.size(writer.pick([9, 40, int(rng.integers(100, 9000)), 4096, 6000]), 0.5)
    largest, order = writer.pick([3, 4, 7, 13]), writer.pick(["bij", "bij", "bij", "ijb", "ibj"])

    def shape(rows, columns):
        return [{"b": items, "i": rows, "j": columns}[letter] for letter in order]

    def small():
        return int(rng.integers(1, largest + 1))

    values = [writer.input(shape(small(), small()))]
    for _ in range(rng.integers(1, 7)):
        usable = [each for each in values if np.abs(each.values[1]).max() <= LARGEST_OPERAND]
        value = writer.pick(usable[-2:])
        sizes = dict(zip(order, value.shape, strict=True)) | {"k": small()}
        rows, columns, across = sizes["i"], sizes["j"], order.index("j")
        match writer.pick(["product", "shared", "square", "add", "sum", "join", "slice", "reshape", "total"]):
            case "product":
                other = (order.replace("j", "k").replace("i", "j"), writer.input(shape(columns, sizes["k"])))
                value = writer.einsum([(order, value), other], order.replace("j", "k"), sizes)
            case "shared":
                other = ("ki", writer.input([sizes["k"], rows]))
                value = writer.einsum([other, (order, value)], order.replace("i", "k"), sizes)
            case "square":
                terms = [(order, value), (order.replace("i", "k"), value)]
                value = writer.einsum(terms, order.replace("j", "k"), sizes | {"k": rows})
            case "add":
                value = writer.statement(f"maximum({value} - {writer.input(value.shape)}, -1)", value.shape)
            case "sum":
                value = writer.statement(f"{value} - max({value}, axis={across}, keepdims=True)", value.shape)
            case "join":
                joined = f"concatenate([{value}, {writer.input(shape(rows, 2))} * 2], axis={across})"
                value = writer.statement(joined, shape(rows, columns + 2))
            case "slice":
                value = writer.statement(
                    f"{value}[{':, ' * across}::-2] + 1", shape(rows, (columns + 1) // 2)
                )
            case "reshape" if order == "bij":
                value = writer.statement(
                    f"{value}.reshape({items}, {columns}, {rows}) + 1", shape(columns, rows)
                )
            case _:
                total = writer.einsum([(order, value)], "ij", sizes)
                value = writer.einsum([(order, value), ("ij", f"minimum(abs({total}), 2)")], order, sizes)
        values.append(value)
    return [each for each in values[1:-1] if rng.random() < 0.25] + values[-1:]


def nested_batches(writer):
    """A few large groups of many small problems."""
    groups, items = writer.size(writer.pick([2, 5]), 0.3), writer.pick([2000, 3001])
    size, order = writer.pick([2, 3, 5]), writer.pick(["gbij", "gijb"])
    sizes = {"g": groups, "b": items, "i": size, "j": size, "k": size}
    own, shared = writer.input([sizes[letter] for letter in order]), writer.input([groups, size, size])
    total = writer.einsum([(order, own)], "gij", sizes)
    terms = [(order, own), ("gjk", f"{shared} * minimum(abs({total}), 2)")]
    product = writer.einsum(terms, order.replace("j", "k"), sizes)
    terms = [(order, product), (order.replace("i", "k"), own)]
    return [product, writer.einsum(terms, order.replace("j", "k"), sizes)][writer.rng.integers(2) :]


def transposition(writer):
    sizes = {letter: writer.size(int(writer.rng.integers(200, 600)), 0.3) for letter in "ij"}
    sizes["b"] = writer.size(writer.pick([1, 3]), 0.3)
    source, target = writer.shuffled("bij"), writer.shuffled("bij")
    turned = writer.einsum([(source, writer.input([sizes[letter] for letter in source]))], target, sizes)
    return [writer.statement(f"{turned} * 2 - {writer.input(turned.shape)}", turned.shape)]


def generate(seed):
    writer = Writer(np.random.default_rng(seed))
    results = ([contraction, pipeline] * 3 + [nested_batches, transposition])[seed % 8](writer)
    return Program(f"large{seed}", writer.trials, writer.variables, results)
