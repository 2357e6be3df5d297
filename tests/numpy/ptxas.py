"""Assembles kernels with NVIDIA's ptxas. As a command, it checks that no timed workload spills."""

import re
import sys
import tempfile
from pathlib import Path

from gpu_timing import WORKLOADS
from runners import Failure, execute


def cuda_folder():
    """Where NVIDIA's Python packages put their tools and headers."""
    folders = [Path(entry) / "nvidia/cu13" for entry in sys.path]
    found = next((folder for folder in folders if (folder / "bin/ptxas").exists()), None)
    return found or sys.exit("ptxas is missing: install tests/numpy/requirements-cuda.txt")


def assemble(source, target, *flags):
    ptx = source.with_suffix(".ptx")
    execute("matforge", "compile", source, "--target", target, "-o", ptx)
    architecture = re.search(r"^\.target (\w+)", ptx.read_text(), re.MULTILINE)[1]
    execute(
        cuda_folder() / "bin/ptxas", "--gpu-name", architecture, *flags, ptx, "-o", ptx.with_suffix(".cubin")
    )


def check_spills(folder):
    for workload in WORKLOADS:
        if workload.name.endswith(("4096", "filters", "transposed")):
            (folder / "timed.mf").write_text(workload.source)
            for target in ("sm_80", "sm_90"):
                try:
                    assemble(
                        folder / "timed.mf",
                        target,
                        "--warn-on-spills",
                        "--warn-on-local-memory-usage",
                        "--warning-as-error",
                    )
                except Failure as failure:
                    yield f"{workload.name} for {target}: {failure}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit("\n".join(check_spills(Path(scratch))) or None)
