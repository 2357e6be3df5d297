"""Assembles kernels with NVIDIA's ptxas. As a command, it fails if a kernel of a .mf file spills registers."""

import re
import sys
from pathlib import Path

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


if __name__ == "__main__":
    try:
        assemble(
            Path(sys.argv[1]),
            sys.argv[2],
            "--warn-on-spills",
            "--warn-on-local-memory-usage",
            "--warning-as-error",
        )
    except Failure as failure:
        sys.exit(str(failure))
