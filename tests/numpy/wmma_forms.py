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
    """The counts of stock LLVM, and of `matforge lower`. Those of the plugin are checked too."""
    stock, lowered, plugged = (folder / f"{name}.ll" for name in ("stock", "lowered", "plugged"))
    clang = ["clang", "-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", f"--offload-arch={gpu}"]
    clang += ["-O3", "-S", "-emit-llvm", f"-D{element.upper()}", SOURCE]
    execute(*clang, "-o", stock)
    execute(*clang, f"-fpass-plugin={plugin}", "-o", plugged)
    execute("matforge", "lower", stock, "-o", lowered)
    theirs, *ours = (counts(ir, gpu) for ir in (stock, lowered, plugged))
    for own in ours:
        for name in FORMS:
            baseline = theirs["loop" if name.startswith("loop") else "plain"]
            if own[name] > (theirs[name] if name in UNFOLDABLE else min(theirs[name], baseline)):
                print(
                    f"{name} for {gpu} in {element} has {own[name]} instructions, llc {theirs[name]}, plain {baseline}",
                    file=sys.stderr,
                )
    return theirs, ours[0]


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
