"""Checks every kind of kernel against NumPy on an NVIDIA card, and times some beside PyTorch.

With `--kernels DIR --compile-only` it needs `matforge` but no card. With a copy of that folder,
`--kernels DIR` then needs a card and CuPy, but no `matforge`.
"""

import argparse
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from card import OnCard, compiled
from compare import check_against_numpy
from gpu_programs import generate_for_gpu
from gpu_timing import WORKLOADS, time_workloads
from runners import CommandLine, Failure

TARGETS = ["sm_80", "sm_90"]


def targets_of_card():
    try:
        import cupy

        capability = int(cupy.cuda.Device().compute_capability)
    except (ImportError, RuntimeError) as error:
        sys.exit(f"the check needs an NVIDIA card and CuPy: {error}")
    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{name}, driver for CUDA {cupy.cuda.runtime.driverGetVersion()}, CuPy {cupy.__version__}")
    return TARGETS if capability == 90 else TARGETS[:1]


def check(program, target, kernels):
    built = compiled(program.source(), target, kernels)
    for is_aligned in (True, False):
        where = f"{target}, {'aligned' if is_aligned else 'unaligned'}"
        check_against_numpy(program, OnCard(program, built, is_aligned), where)
    if shutil.which("matforge"):
        with tempfile.TemporaryDirectory() as folder:
            runner = CommandLine(program, Path(folder), ["--target", target])
            check_against_numpy(program, runner, f"run --target {target}")


def run(arguments, kernels):
    targets, failures = TARGETS if arguments.compile_only else targets_of_card(), 0
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        program = generate_for_gpu(seed, is_large=seed % 3 == 0)
        for target in targets:
            try:
                compiled(program.source(), target, kernels) if arguments.compile_only else check(
                    program, target, kernels
                )
            except Failure as failure:
                failures += 1
                print(f"# {failure}\n{program.source()}", flush=True)
    print(f"{failures} failures in {arguments.count} programs for {' and '.join(targets)}", flush=True)
    if not arguments.compile_only and find_spec("matforge"):
        from python_on_card import check_python

        check_python()
    chosen = [each for each in WORKLOADS if arguments.workloads in each.name]
    if not arguments.compile_only:
        return failures + time_workloads(chosen, targets, kernels)
    for workload in chosen:
        for target in targets:
            compiled(workload.source, target, kernels)
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=Path, help="where compiled kernels are kept")
    parser.add_argument("--compile-only", action="store_true", help="only fill that folder")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=60, help="the number of random programs")
    parser.add_argument("--workloads", default="", help="time only those whose names contain this")
    arguments = parser.parse_args()
    if arguments.compile_only and not arguments.kernels:
        parser.error("--compile-only needs --kernels")
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        kernels = arguments.kernels or Path(scratch)
        if arguments.compile_only:
            # What an older matforge left there must not pass for new.
            kernels.mkdir(parents=True, exist_ok=True)
            for stale in kernels.glob("sm_??-????????????????.json"):
                stale.unlink()
        sys.exit(run(arguments, kernels) > 0)


if __name__ == "__main__":
    main()
