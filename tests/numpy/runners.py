"""The two ways to run a program: `matforge run`, and a compiled object that is called from C."""

import platform
import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np

from program import DTYPES, is_float

HOST = platform.machine()
CLANG = shutil.which("clang-22") or "clang"


class Failure(Exception):
    """matforge did something wrong."""


def execute(*command, given=b""):
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, input=given, capture_output=True, timeout=120, check=False)
    except subprocess.TimeoutExpired as error:
        raise Failure(str(error)) from error
    if done.returncode != 0:
        raise Failure(f"{words[0]} exited with {done.returncode}: {done.stderr.decode()[:2000]}")
    return done.stdout


class CommandLine:
    """Runs a program with `matforge run`."""

    def __init__(self, program, folder, flags):
        self.program, self.folder, self.flags = program, folder, flags
        (folder / "program.mf").write_text(program.source())

    def run(self, _sizes, inputs, _expected):
        arguments = []
        for variable, array in zip(self.program.inputs, inputs, strict=True):
            np.save(self.folder / f"{variable}.npy", array)
            arguments.append(f"{variable}={self.folder}/{variable}.npy")
        execute("matforge", "run", self.folder / "program.mf", *arguments, "--out", self.folder, *self.flags)
        return [np.load(self.folder / f"{result}.npy") for result in self.program.results]


@dataclass
class Target:
    cpu: str
    architecture: str
    # What the host must have to run it, if it is not emulated.
    feature: str = ""
    # A CPU with much the same plans, but with no instruction that another lacks a form of.
    stand_in: str = ""

    def runs_here(self):
        with open("/proc/cpuinfo") as facts:
            return not self.feature or self.feature in facts.read().split()


TARGETS = {
    "sse2": Target("x86-64", "x86_64"),
    "avx2": Target("x86-64-v3", "x86_64", "avx2"),
    "avx512": Target("znver5", "x86_64", "avx512_vp2intersect", "x86-64-v4"),
    "neon": Target("neoverse-n1", "aarch64"),
}

# Standard input holds the sizes, then each array's offset and leading dimension, then the arrays. The
# program calls the function on them in place, and sends everything back.
DRIVER = """
#include <stdint.h>
#include <stdio.h>
int {name}({types});
static int64_t word[1 << 25];
#define AT(i) ((void *)((char *)word + word[i]))
int main(void) {{
    size_t length = fread(word, 1, sizeof word, stdin);
    int status = {name}({arguments});
    fwrite(word, 1, length, stdout);
    return status;
}}
"""
FILLER = 0xA5
GAP = 3


def c_type(element):
    if is_float(element):
        return "double" if element == "f64" else "float"
    return "_Bool" if element == "bool" else f"{'u' * (element[0] == 'u')}int{element[1:]}_t"


class InOneBlock:
    """Lays out all of a call's arguments in one block of memory, which a subclass's `execute` works on."""

    # Arrays are aligned to 256 bytes and so are their rows, or else they are as awkward as they can be.
    is_aligned = False

    def is_by_value(self, variable):
        return not variable.shape and not variable.expression and variable.element[0] != "c"

    def stored(self, variable, array):
        """The elements as memory holds them, with the fastest axis last."""
        if self.is_by_value(variable) and variable.element in ("f16", "bf16"):
            return array.astype("f4")
        if variable.element == "bf16":
            array = np.asarray(array.view("u4") >> 16).astype("u2")
        if variable.element.startswith("f8"):
            # Its exponent and fraction are those of an f16, scaled by the difference of their biases.
            scale, shift = (1, 8) if variable.element == "f8e5m2" else (2.0**-8, 7)
            array = (np.abs(array * scale).astype("f2").view("u2") >> shift | np.signbit(array) << 7).astype(
                "u1"
            )
        return array.T if "column_major" in variable.layout else array

    def run(self, sizes, inputs, expected):
        variables = self.program.inputs + self.program.results
        arrays = [self.stored(*pair) for pair in zip(variables, inputs + expected, strict=True)]
        words, places, unshared = [sizes[name] for name in self.program.sizes], [], {}
        end = 8 * (len(words) + 2 * len(variables))
        for variable, array in zip(variables, arrays, strict=True):
            leading = array.shape[-1] if array.shape else 1
            if "strided" in variable.layout:
                leading += GAP + (-(leading + GAP) % 256 if self.is_aligned else 0)
            padded = np.empty((*array.shape[:-1], leading), array.dtype)
            offset = end + (-end % 256 if self.is_aligned else -end % array.itemsize + array.itemsize)
            end = offset + padded.nbytes
            # The first result of an input's type is computed in place.
            if variable.expression:
                offset = unshared.pop(variable.declaration(""), offset)
            elif variable.shape:
                unshared[variable.declaration("")] = offset
            words += [offset, leading]
            places.append((array.shape, array.dtype, offset, padded.strides[: array.ndim]))

        def views(memory):
            return [
                np.ndarray(shape, dtype, memory, offset, strides) for shape, dtype, offset, strides in places
            ]

        before = bytearray(np.array(words, "i8").tobytes().ljust(end + 64, bytes([FILLER])))
        for view, array in zip(views(before), arrays[: len(inputs)], strict=False):
            view[...] = array
        after = bytearray(self.execute(bytes(before)))
        results = views(after)[len(inputs) :]
        for view, result in zip(views(before)[len(inputs) :], results, strict=True):
            view[...] = result
        if before != after:
            raise Failure("a byte outside the results was written")
        return [loaded(*pair) for pair in zip(self.program.results, results, strict=True)]


class Compiled(InOneBlock):
    """Runs a program's object code. Where the host lacks the instructions, it still runs their plans."""

    def __init__(self, program, folder, target, flags):
        self.program, self.executable = program, folder / "program"
        source, code = folder / "program.mf", folder / ("program.o" if target.runs_here() else "program.ll")
        source.write_text(program.source())
        cpu = target.cpu if target.runs_here() else target.stand_in or target.cpu
        execute("matforge", "compile", source, "--target", cpu, "-o", code, *flags)
        if code.suffix == ".ll":
            code.write_text(re.sub(r'"(target-cpu|target-features|tune-cpu)"="[^"]*"', "", code.read_text()))
        (folder / "driver.c").write_text(self.driver())
        link = [f"--target={target.architecture}-linux-gnu", "-fuse-ld=lld", "-static", "-w"]
        if code.suffix == ".ll":
            link += ["-O1", "-Xclang", "-disable-llvm-passes"]
        execute(CLANG, *link, folder / "driver.c", code, "-lm", "-o", self.executable)
        self.emulator = [] if target.architecture == HOST else [f"qemu-{target.architecture}"]

    def driver(self):
        parameters = [("int64_t", f"word[{number}]") for number in range(len(self.program.sizes))]
        for number, variable in enumerate(self.program.inputs + self.program.results):
            word, element = len(self.program.sizes) + 2 * number, c_type(variable.element)
            by_value = (element, f"*({element} *)AT({word})")
            parameters.append(by_value if self.is_by_value(variable) else ("void *", f"AT({word})"))
            if "strided" in variable.layout:
                parameters.append(("int64_t", f"word[{word + 1}]"))
        types, arguments = (", ".join(column) for column in zip(*parameters, strict=True))
        return DRIVER.format(name=self.program.name, types=types, arguments=arguments)

    def execute(self, memory):
        return execute(*self.emulator, self.executable, given=memory)


def loaded(variable, array):
    if variable.element == "bf16":
        array = np.asarray(array.astype("u4") << 16).view(DTYPES["bf16"])
    return array.T if "column_major" in variable.layout else array
