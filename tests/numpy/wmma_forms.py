"""Counts the vector instructions of hand-written WMMA kernels with and without matforge, and prints a table.

LLVM's tools and `matforge` must be on the path. The argument is the plugin.
"""

import re
import sys
import tempfile
from pathlib import Path

from runners import Failure, execute

SOURCE = Path(__file__).parent.parent / "fixtures/wmma_forms.hip"
FORMS = dict(re.findall(r"^KERNEL\((\w+),.*// (.*)", SOURCE.read_text(), re.MULTILINE))
COLUMNS = [(gpu, element) for gpu in ("gfx1100", "gfx1200") for element in ("f16", "bf16")]
UNFOLDABLE = ["some", "outside"]
# Peeling would push their offsets out of gfx1100's range, and so add arithmetic to every iteration.
LEFT_ALONE = {"gfx1100": [*UNFOLDABLE, "loop_minus_c", "loop_zero"], "gfx1200": UNFOLDABLE}


def counts(ir, gpu):
    """The vector ALU instructions of each kernel, other than WMMAs."""
    code = ir.with_suffix(".o")
    execute("llc", "-O3", f"-mcpu={gpu}", "-filetype=obj", ir, "-o", code)
    parts = re.split(r"(?m)^\w+ <(\w+)>:$", execute("llvm-objdump", "-d", code).decode())
    return {
        name: len(re.findall(r"\tv_(?!wmma)", text))
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def column(folder, plugin, gpu, element):
    """The counts of stock LLVM and of `matforge lower`. One column checks the plugin too."""
    stock, lowered = folder / "stock.ll", folder / "lowered.ll"
    clang = ["clang", "-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", f"--offload-arch={gpu}"]
    clang += ["-O3", "-S", "-emit-llvm", f"-D{element.upper()}", SOURCE]
    execute(*clang, "-o", stock)
    execute("matforge", "lower", stock, "-o", lowered)
    theirs, ours = counts(stock, gpu), counts(lowered, gpu)
    for name in FORMS:
        plain = theirs["loop" if name.startswith("loop") else "plain"]
        if ours[name] > (theirs[name] if name in LEFT_ALONE[gpu] else min(theirs[name], plain)):
            raise Failure(f"{name} for {gpu} in {element}: {ours[name]} instructions, from {theirs[name]}")
    if (gpu, element) == COLUMNS[-1]:
        execute(*clang, f"-fpass-plugin={plugin}", "-o", lowered)
        if (plugged := counts(lowered, gpu)) != ours:
            raise Failure(f"the plugin leaves {plugged}, and `matforge lower` {ours}")
    return theirs, ours


def main():
    with tempfile.TemporaryDirectory() as folder:
        columns = [column(Path(folder), sys.argv[1], *each) for each in COLUMNS]
    print("| Form |", *(f"{gpu} {element} |" for gpu, element in COLUMNS))
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name, form in FORMS.items():
        print(f"| {form} |", *(f"{theirs[name]} → {ours[name]} |" for theirs, ours in columns))


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
