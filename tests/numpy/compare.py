"""Compares seeded random .mf programs with NumPy running the same statements.

`matforge` must be on the path.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

import large
from generate import generate, noise
from gpu_programs import generate_for_gpu
from ptxas import assemble
from runners import TARGETS, CommandLine, Compiled, Failure

# The error allowed in `exp` and its like, NumPy's own included, in units of the last place.
APPROXIMATION = 6
GPUS = ["gfx1100", "gfx1200", "sm_80", "gfx1151", "gfx1201", "sm_90"]


def compare(variable, found, expected, exactly):
    """NaN equals NaN, and the sign of a zero is ignored unless `exactly`."""
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        raise Failure(f"{variable} is {found.dtype}{found.shape}, not {expected.dtype}{expected.shape}")
    agree = found == expected
    if expected.dtype.kind == "c" and variable.is_approximate and not exactly:
        agree |= abs(found - expected) <= 2 * APPROXIMATION * np.finfo(expected.dtype).eps * abs(expected)
    if expected.dtype.kind == "f":
        if exactly:
            agree &= np.signbit(found) == np.signbit(expected)
        elif variable.is_approximate:
            facts = np.finfo(expected.dtype)
            unit = 2.0**-7 if variable.element == "bf16" else float(facts.eps)
            wide = found.astype("f8"), expected.astype("f8")
            agree |= np.isclose(
                *wide, rtol=APPROXIMATION * unit, atol=float(facts.tiny) * unit * APPROXIMATION
            )
        agree |= np.isnan(found) & np.isnan(expected)
    if not np.all(agree):
        at = tuple(np.argwhere(~agree)[0].tolist())
        raise Failure(f"{variable}{list(at)} is {found[at]!r}, not {expected[at]!r}")


def values(variables, trial):
    return [variable.values[trial] for variable in variables]


def check_against_numpy(program, runner, where):
    for trial, sizes in enumerate(program.trials):
        expected = values(program.results, trial)
        try:
            found = runner.run(sizes, values(program.inputs, trial), expected)
            for arrays in zip(program.results, found, expected, strict=True):
                compare(*arrays, exactly=False)
        except Failure as failure:
            raise Failure(f"{where}, with {sizes}: {failure}") from failure


def check_run(program, folder, seed):
    """`matforge run` agrees with NumPy."""
    flags = ["--strict"] if seed % 5 == 0 else []
    check_against_numpy(program, CommandLine(program, folder, flags), " ".join(["run", *flags]))


def check_objects(program, folder, seed):
    """Objects agree with NumPy, and write nothing but their results. Targets take turns."""
    name = sorted(TARGETS)[seed // 4 % len(TARGETS)]
    check_against_numpy(program, Compiled(program, folder, TARGETS[name], []), name)


def check_bits(program, folder, seed):
    """With --strict, every target gives the same bits, on inputs whose sums do round."""
    rng = np.random.default_rng(seed)
    inputs = [
        each.values[1] if each.is_index else noise(rng, each.element, each.values[1].shape)
        for each in program.inputs
    ]
    first = None
    for name, target in TARGETS.items():
        runner = Compiled(program, folder, target, ["--strict"])
        check_against_numpy(program, runner, f"{name} --strict")
        found = runner.run(program.trials[1], inputs, values(program.results, 1))
        first = first or found
        try:
            for arrays in zip(program.results, found, first, strict=True):
                compare(*arrays, exactly=True)
        except Failure as failure:
            raise Failure(f"{name} --strict against the first target: {failure}") from failure


def check_simulated(program, folder, seed):
    """GPU kernels agree with NumPy in the simulator, and ptxas assembles NVIDIA's. Targets take turns."""
    target = GPUS[seed % len(GPUS)]
    check_against_numpy(program, CommandLine(program, folder, ["--target", target, "--simulate"]), target)
    if target.startswith("sm_"):
        assemble(folder / "program.mf", target)


CHECKS = {"run": check_run, "objects": check_objects, "bits": check_bits, "simulated": check_simulated}


def failure_of(check, program, seed):
    with tempfile.TemporaryDirectory(prefix="matforge-numpy-") as folder, np.errstate(all="ignore"):
        try:
            check(program, Path(folder), seed)
        except Failure as failure:
            return failure
    return None


def report(check, program, seed):
    """The earliest variable that is wrong by itself, or else the whole program, as a .mf file."""
    alone = [program.narrowed([each]) for each in program.variables if each.expression]
    for candidate in [*alone, program]:
        if failure := failure_of(check, candidate, seed):
            return "".join(f"# {line}\n" for line in str(failure).strip().splitlines()) + candidate.source()
    return f"# It failed once, but not again.\n{program.source()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "check", choices=CHECKS, help=" ".join(f"{n}: {c.__doc__}" for n, c in CHECKS.items())
    )
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="the number of programs")
    parser.add_argument("--large", action="store_true", help="programs that are computed in blocks")
    arguments = parser.parse_args()
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        sys.exit(f"NumPy 2 is needed, not {np.__version__}")

    check, failures = CHECKS[arguments.check], 0
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        with np.errstate(all="ignore"):
            if check is check_simulated:
                program = generate_for_gpu(seed, arguments.large)
            else:
                program = (large.generate if arguments.large else generate)(seed)
        if failure_of(check, program, seed):
            failures += 1
            print(report(check, program, seed), flush=True)
    print(f"{failures} of {arguments.count} programs failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
