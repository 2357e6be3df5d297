"""Compares solves, inverses, factors and determinants with NumPy's, on hard matrices.

`matforge` must be on the path.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from program import DTYPES, Program, Variable
from runners import TARGETS, CommandLine, Compiled, Failure

# The backward error may be this many times NumPy's.
ALLOWANCE = 10
# Either side of each size where the code changes form, and of a block.
SIZES = [1, 2, 3, 4, 6, 9, 10, 15, 17, 24, 25, 32, 33, 97, 200]


def conditioned(rng, n, condition, definite=False):
    left, right = (np.linalg.qr(rng.normal(size=(n, n)))[0] for _ in range(2))
    return left * np.geomspace(1, 1 / condition, n) @ (left if definite else right).T


def hard_matrix(rng, n, element, number):
    """In turn: ill-conditioned, with a zero in the leading position, and with badly scaled rows."""
    digits = 12 if element == "f64" else 5
    matrix = conditioned(rng, n, 10.0 ** (digits if number % 3 == 0 else rng.uniform(0, 3)))
    if number % 3 == 1 and n > 1:
        matrix[0, 0] = 0
    if number % 3 == 2:
        matrix *= 10.0 ** rng.uniform(-digits, digits, (n, 1))
    return matrix


def backward_error(a, x, b):
    """The worst of a stack of systems, in the infinity norm."""
    a, x, b = (np.asarray(each, np.longdouble) for each in (a, x, b))

    def norm(each):
        return abs(each).sum(-1).max(-1)

    return float(np.max(norm(a @ x - b) / (norm(a) * norm(x) + norm(b))))


class Case:
    """One function with every routine, in one shape."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        n = self.n = SIZES[seed % len(SIZES)]
        self.element = "f32" if seed % 7 == 3 else "f64"
        self.sizes = {
            "M": int(rng.choice([1, 3, 8, 19])),
            "N": n,
            "K": 2 if n > 40 else int(rng.choice([3, 21])),
        }
        # The batch is absent, fixed or known at run time, and so are the other sizes.
        self.batch = [(), (self.sizes["K"],), ("K",)][rng.integers(3)]
        self.rows = "N" if rng.random() < 0.2 else n
        self.columns = "M" if rng.random() < 0.2 else self.sizes["M"]
        self.layout = " column_major" * (rng.random() < 0.2)

    def program(self):
        square, right = (*self.batch, self.rows, self.rows), (*self.batch, self.rows, self.columns)
        inputs = [("A", square), ("S", square), ("B", right)]
        results = [
            ("X", right, "solve(A, B)"),
            ("V", square, "inv(A)"),
            ("L", square, "cholesky(S)"),
            ("Y", right, "cho_solve((L, True), B)"),
            ("Z", right, "solve_triangular(S, B, lower=True, unit_diagonal=True)"),
            ("d", self.batch, "det(S)"),
        ]
        inputs = [Variable(name, self.element, shape, [], layout=self.layout) for name, shape in inputs]
        results = [Variable(name, self.element, shape, [], text) for name, shape, text in results]
        return Program("algebra", [], inputs + results, results)

    def inputs(self, trial):
        rng, n, count = self.rng, self.n, self.sizes["K"] if self.batch else 1
        general = [hard_matrix(rng, n, self.element, trial + number) for number in range(count)]
        definite = [conditioned(rng, n, 10.0 ** rng.uniform(0, 3), definite=True) for _ in range(count)]
        arrays = general, definite, rng.normal(size=(count, n, self.sizes["M"]))
        return [np.array(each if self.batch else each[0], DTYPES[self.element]) for each in arrays]

    def check(self, runner):
        """Returns the results of one trial."""
        worst = {}
        for trial in range(3):
            a, s, b = self.inputs(trial)
            shapes = [b, a, a, b, b, a[..., 0, 0]]
            found = x, v, factor, y, z, d = runner.run(self.sizes, [a, s, b], shapes)
            unit, identity = np.tril(s, -1) + np.eye(self.n, dtype=a.dtype), np.eye(self.n, dtype=a.dtype)
            systems = {
                "solve": (a, x, b),
                "inv": (a, v, identity),
                "cho_solve": (s, y, b),
                "unit": (unit, z, b),
            }
            for name, (left, ours, right) in systems.items():
                errors = [backward_error(left, each, right) for each in (ours, np.linalg.solve(left, right))]
                worst[name] = np.maximum(worst.get(name, 0), errors)
            precision = 1e4 * self.n * np.finfo(a.dtype).eps
            if (
                not np.allclose(factor, np.linalg.cholesky(s), rtol=0, atol=precision)
                or np.triu(factor, 1).any()
            ):
                raise Failure("the Cholesky factor is wrong")
            if not np.allclose(d, np.linalg.det(s), rtol=precision, atol=np.finfo(a.dtype).tiny):
                raise Failure(f"the determinant is {d}, not {np.linalg.det(s)}")
        for name, (ours, theirs) in worst.items():
            # Rounding the exact solution can cost this much, however lucky NumPy was.
            if not ours <= ALLOWANCE * max(theirs, np.finfo(a.dtype).eps / 2):
                raise Failure(f"the backward error of {name} is {ours}, and NumPy's {theirs}")
        return found


def check_accuracy(seed, folder):
    """Backward errors are near NumPy's. Targets take turns."""
    case = Case(seed)
    case.check(Compiled(case.program(), folder, TARGETS[sorted(TARGETS)[seed % len(TARGETS)]], []))


def check_bits(seed, folder):
    """With --strict, every target gives the same bits."""
    results = [
        Case(seed).check(Compiled(Case(seed).program(), folder, target, ["--strict"]))
        for target in TARGETS.values()
    ]
    if not all(np.array_equal(*pair) for other in results for pair in zip(results[0], other, strict=True)):
        raise Failure("the targets disagree")


def check_failures(seed, folder):
    """The first matrix with a bad pivot is named, and has the determinant 0."""
    rng, n = np.random.default_rng(seed), SIZES[seed % 13]
    a = np.array([conditioned(rng, n, 10, definite=True) for _ in range(45)])
    bad = np.sort(rng.choice(45, 2, replace=False))
    a[bad, :, n // 2] = a[bad, n // 2, :] = 0
    np.save(folder / "A.npy", a)
    for call, problem in [("inv", "singular"), ("cholesky", "not positive definite"), ("det", None)]:
        shape = f"N, {n}, {n}"
        (folder / "f.mf").write_text(
            f"fn f(A: f64[{shape}]) -> (X: f64[{shape if problem else 'N'}]) {{ X = {call}(A) }}"
        )
        command = ["matforge", "run", folder / "f.mf", f"A={folder}/A.npy", "--out", folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if problem and (done.returncode == 0 or f"batch index {bad[0]} is {problem}" not in done.stderr):
            raise Failure(f"{call} with a zero pivot at {bad} said: {done.stderr}")
        if not problem and not np.array_equal(np.flatnonzero(np.load(folder / "X.npy") == 0), bad):
            raise Failure("the determinants are not zero just where a pivot is")


def check_determinants(seed, folder):
    """Signs follow the exchanges, and a determinant is right where its running product is out of range."""
    rng, n = np.random.default_rng(seed), SIZES[3 + seed % 10]
    a = rng.normal(size=(20, n, n))
    a[0, :, 0] = 0
    a[1, :, :4] *= [1e200, 1e200, 1e-200, 1e-200]
    source = Variable("A", "f64", ("N", n, n), [])
    texts = ["det(A)", "slogdet(A)[0]", "slogdet(A)[1]"]
    results = [Variable(f"r{at}", "f64", ("N",), [], text) for at, text in enumerate(texts)]
    found = CommandLine(Program("f", [], [source, *results], results), folder, []).run({}, [a], [])
    for text, ours, theirs in zip(texts, found, [np.linalg.det(a), *np.linalg.slogdet(a)], strict=True):
        if not np.allclose(ours, theirs, rtol=1e-9, atol=0):
            raise Failure(f"{text} is {ours}, not {theirs}")


CHECKS = {
    "accuracy": check_accuracy,
    "bits": check_bits,
    "failures": check_failures,
    "determinants": check_determinants,
}


def main(checks, description):
    """Runs the check that the command line names, for a range of seeds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "check", choices=checks, help=" ".join(f"{n}: {c.__doc__}" for n, c in checks.items())
    )
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=30, help="the number of cases")
    arguments, failures = parser.parse_args(), 0
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        with tempfile.TemporaryDirectory(prefix="matforge-numpy-") as folder, np.errstate(all="ignore"):
            try:
                checks[arguments.check](seed, Path(folder))
            except Failure as failure:
                failures += 1
                sources = "".join(path.read_text() for path in Path(folder).glob("*.mf"))
                print(f"# seed {seed}: {failure}\n{sources}", flush=True)
    print(f"{failures} of {arguments.count} cases failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main(CHECKS, __doc__)
