"""Compares matforge with MLIR's own lowering, on files or on random contractions. See tests/README.md.

Each function is called through `matforge run` and through `_mlir_ciface_NAME`. Comments before it may say:

    // sizes: 3, 5, 3     the value of each `?` among the sizes, in order (the default is 5)
    // arg2: 4            the value of an argument
    // numpy: EXPRESSION  its results, where MLIR cannot lower it
"""

import argparse
import ctypes
import itertools
import random
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlir_contractions import contraction
from runners import CLANG, Failure, execute

LOWER = Path(__file__).parent.parent / "mlir" / "lower-with-mlir"
DTYPES = {"i1": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "index": "i8"}
DTYPES |= {"f16": "f2", "f32": "f4", "f64": "f8"}
TYPE = r"(?:tensor|memref)<(?:[^<>]|<[^<>]*>)*>|\b(?:[fi]\d+|index)\b"
FUNCTION = r"((?:^//.*\n)*) *func\.func @(\w+)\(([^)]*)\)([^{]*)\{"


class Operand:
    """An argument or a result, with the memory that holds it."""

    def __init__(self, text, sizes, rng, is_rounded):
        self.is_scalar, self.is_value = "<" not in text, not text.startswith("memref")
        *shape, element = re.split(r"(?<=[\d?])x", re.sub(r"^\w+<|[,>].*", "", text))
        self.shape = [next(sizes) if size == "?" else int(size) for size in shape]
        self.dtype = np.dtype(DTYPES[element])
        layout = re.search(r"strided<\[(.*)\](?:, offset: (\S+?))?>", text)
        given = layout[1].split(", ") if layout else [None] * len(shape)
        self.offset = int(((layout and layout[2]) or "0").replace("?", "3"))
        self.strides, span = [0] * len(shape), 1
        for axis in reversed(range(len(shape))):
            self.strides[axis] = int({None: span, "?": span + 2}.get(given[axis], given[axis]))
            span += abs(self.strides[axis]) * max(self.shape[axis] - 1, 0)
        count = self.offset + span + 16
        if self.dtype.kind != "f":
            self.memory = rng.integers(-(2**63), 2**63, count) >> rng.choice([0, 61], count)
            self.memory = (self.memory & 1 if self.dtype.kind == "b" else self.memory).astype(self.dtype)
        else:
            # Sums of products of small integers are exact in any order.
            self.memory = (rng.normal(size=count) if is_rounded else rng.integers(-3, 4, count)).astype(
                self.dtype
            )

    def view(self, memory):
        width = self.dtype.itemsize
        return np.ndarray(
            self.shape, self.dtype, memory, self.offset * width, [s * width for s in self.strides]
        )

    def passed(self, memory):
        if self.is_scalar:
            return np.ctypeslib.as_ctypes_type(self.dtype)(self.view(memory).item())
        words = [0, memory.ctypes.data, self.offset, *self.shape, *self.strides]
        return (ctypes.c_int64 * len(words))(*words)


@dataclass
class Function:
    name: str
    notes: dict
    arguments: list
    results: list

    def call(self, library):
        """All the memory of each argument and result, after the call."""
        operands = self.arguments + self.results
        memories = [operand.memory.copy() for operand in operands]
        pairs = list(zip(operands, memories, strict=True))
        returned = [(own, memory) for own, memory in pairs[len(self.arguments) :] if own.is_scalar]
        passed = [own.passed(memory) for own, memory in pairs if not (own in self.results and own.is_scalar)]
        fields = np.zeros((), np.dtype([("", own.dtype) for own, _ in returned], align=True))
        function = library[f"_mlir_ciface_{self.name}"]
        if len(returned) == 1:
            function.restype = np.ctypeslib.as_ctypes_type(returned[0][0].dtype)
            fields[()] = (function(*passed),)
        else:
            function(*[ctypes.c_void_p(fields.ctypes.data)] * bool(returned), *passed)
        for (own, memory), value in zip(returned, fields.item(), strict=True):
            own.view(memory)[...] = value
        return memories

    def expected(self, library):
        operands = self.arguments + self.results
        if "numpy" not in self.notes:
            # MLIR overwrites a tensor that is passed as `outs`, but tensors are values.
            pairs = zip(operands, self.call(library), strict=True)
            return [own.memory if own in self.arguments and own.is_value else new for own, new in pairs]
        names = {f"arg{number}": own.view(own.memory) for number, own in enumerate(self.arguments)}
        values = eval(self.notes["numpy"] + ",", {"np": np, **names})
        memories = [own.memory.copy() for own in operands]
        for own, memory, value in zip(self.results, memories[len(self.arguments) :], values, strict=True):
            own.view(memory)[...] = value
        return memories

    def run(self, path, folder, flags):
        """The same through `matforge run`."""
        folder.mkdir()
        named = {f"arg{number}": own for number, own in enumerate(self.arguments)}
        for name, own in named.items():
            np.save(folder / f"in_{name}.npy", own.view(own.memory))
        inputs = [f"{name}={folder}/in_{name}.npy" for name in named]
        execute("matforge", "run", path, "--fn", self.name, *inputs, "--out", folder, *flags)
        memories = []
        for name, own in (
            named | {f"result{number}": own for number, own in enumerate(self.results)}
        ).items():
            memories.append(own.memory.copy())
            if name not in named or (folder / f"{name}.npy").exists():
                found = np.load(folder / f"{name}.npy")
                if (found.dtype, list(found.shape)) != (own.dtype, own.shape):
                    raise Failure(f"{name} of {self.name} is {found.dtype}{found.shape}")
                own.view(memories[-1])[...] = found
        return memories


def functions(text, is_rounded):
    rng = np.random.default_rng(1)
    for comments, name, arguments, results in re.findall(FUNCTION, text, re.MULTILINE):
        notes = dict(re.findall(r"^// (\w+): (.*)", comments, re.MULTILINE))
        sizes = itertools.cycle(map(int, notes.get("sizes", "5").split(",")))
        lists = [re.findall(TYPE, re.sub(r"%\w+", "", types)) for types in (arguments, results)]
        function = Function(
            name, notes, *([Operand(ty, sizes, rng, is_rounded) for ty in own] for own in lists)
        )
        for number, own in enumerate(function.arguments):
            if f"arg{number}" in notes:
                own.view(own.memory)[...] = eval(notes[f"arg{number}"], {"np": np})
        yield function


def lowered_by_mlir(text, folder):
    (folder / "own.mlir").write_text(re.sub(r"(?ms)^// numpy: .*?^}\n", "", text))
    (folder / "own.ll").write_bytes(execute(LOWER, folder / "own.mlir"))
    libraries = execute("llvm-config-22", "--libdir").decode().strip()
    support = [f"-Wl,-rpath,{libraries}", f"{libraries}/libmlir_c_runner_utils.so.22.1", "-lm"]
    execute(CLANG, "-w", "-shared", "-fPIC", folder / "own.ll", *support, "-o", folder / "own.so")
    return ctypes.CDLL(folder / "own.so")


def agree(found, expected, is_exact):
    if is_exact or found.dtype.kind != "f":
        return np.array_equal(found, expected, equal_nan=True)
    tolerance = 8 * np.finfo(found.dtype).eps
    return np.allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def check(path, folder, is_strict):
    """What is wrong with each function of a file."""
    text, flags = path.read_text(), ["--strict"] * is_strict
    execute("matforge", "compile", path, "--target", "native", "-o", folder / "matforge.so", *flags)
    ours, theirs = ctypes.CDLL(folder / "matforge.so"), lowered_by_mlir(text, folder)
    for function in functions(text, is_strict):
        expected = function.expected(theirs)
        ways = {"run": function.run(path, folder / function.name, flags), "C": function.call(ours)}
        for way, memories in ways.items():
            for number, (found, right) in enumerate(zip(memories, expected, strict=True)):
                if not agree(found, right, is_strict):
                    yield f"{path}: {function.name}, operand {number}, through {way}:\n{found}\nnot\n{right}"
    print(f"{path.name}: {len(re.findall(FUNCTION, text, re.MULTILINE))} functions")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=0, help="the number of random contractions")
    parser.add_argument("--strict", action="store_true", help="compare every bit of sums that round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        files, seeds = options.files, range(options.seed, options.seed + options.count)
        for start in range(0, len(seeds), 20):
            files.append(Path(root, f"random{start}.mlir"))
            texts = (contraction(f"seed{seed}", random.Random(seed)) for seed in seeds[start : start + 20])
            files[-1].write_text("".join(texts))

        def problems(path):
            try:
                return list(check(path, Path(tempfile.mkdtemp(dir=root)), options.strict))
            except Failure as failure:
                return [f"{path}: {failure}"]

        with ThreadPoolExecutor(2) as pool:
            found = [problem for problems in pool.map(problems, files) for problem in problems]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
