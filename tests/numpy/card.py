"""Launches what `matforge compile -o FILE.json` wrote. It needs only CuPy and NVIDIA's driver."""

import ctypes
import hashlib
import json
import operator

import numpy as np

from runners import Failure, InOneBlock, execute

OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.floordiv}
OPERATORS |= {"rem": operator.mod, "min": min, "max": max}


def compiled(source, target, folder):
    """The kernels of a .mf text. They are compiled unless the folder already has them."""
    path = folder / f"{target}-{hashlib.sha256(source.encode()).hexdigest()[:16]}.json"
    if not path.exists():
        path.with_suffix(".mf").write_text(source)
        execute("matforge", "compile", path.with_suffix(".mf"), "--target", target, "-o", path)
    return json.loads(path.read_text())


def evaluate(formula, arguments, device):
    """`device` has the values of `workspace` and `processors`."""
    match formula:
        case {"constant": value}:
            return value
        case {"argument": position}:
            return arguments[position]
        case {"apply": [name, operands]}:
            value = OPERATORS[name](*(evaluate(operand, arguments, device) for operand in operands))
            return min(max(value, 0), 2**64 - 1)
    return device[formula]


def launches(program, arguments, device):
    """Each launch of a call, with its groups and its arguments: integers, and the fields of tensor maps."""

    def value(formula):
        return evaluate(formula, arguments, device)

    def passed(argument):
        match argument:
            case {"computed": formula}:
                return value(formula)
            case {"scalar": position}:
                return arguments[position]
        fields = argument["tensor_map"]
        lists = {name: list(map(value, fields[name])) for name in ("sizes", "strides")}
        return fields | lists | {"address": value(fields["address"])}

    if statuses := [status for formula, status in program["failures"] if value(formula)]:
        raise Failure(f"the call is refused with status {statuses[0]}")
    for launch in program["launches"]:
        if groups := value(launch["groups"]):
            yield launch, groups, list(map(passed, launch["arguments"]))


def tensor_map(address, element_bytes, sizes, strides, tile):
    """A `CUtensorMap`, as a value that CuPy passes whole."""
    room = np.zeros(256, "u1")
    encoded = room[-room.ctypes.data % 128 :][:128]
    lists = np.array(sizes, "u8"), np.array(strides, "u8"), np.array(tile, "u4"), np.ones(len(tile), "u4")
    element, swizzle, promotion = element_bytes.bit_length() - 1, 3, 2
    status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
        encoded.ctypes,
        element,
        len(sizes),
        ctypes.c_void_p(address),
        *(each.ctypes for each in lists),
        0,
        swizzle,
        promotion,
        0,
    )
    if status:
        raise Failure(f"cuTensorMapEncodeTiled returned {status}")
    return encoded.view([("bytes", "u1", 128)])


class Kernel:
    def __init__(self, built):
        import cupy

        self.program = built["programs"][0]
        self.module = cupy.cuda.Module()
        self.module.load(built["ptx"].encode())

    def bind(self, arguments):
        """A function that queues one call on CuPy's current stream."""
        import cupy

        device = {"processors": cupy.cuda.Device().attributes["MultiProcessorCount"]}
        # A kernel must not rely on what it finds in its workspace.
        workspace = cupy.full(evaluate(self.program["workspace_bytes"], arguments, device) + 1, 0xFF, "u1")
        queued = []
        for launch, groups, values in launches(
            self.program, arguments, device | {"workspace": workspace.data.ptr}
        ):
            function, shared = self.module.get_function(launch["kernel"]), launch["shared_bytes"]
            driver = cupy.cuda.driver
            driver.funcSetAttribute(
                function.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared
            )
            values = tuple(
                tensor_map(**each) if isinstance(each, dict) else np.uint64(each) for each in values
            )
            queued.append((function, ((groups,), (launch["threads"],), values, shared)))

        def call(_kept=workspace):
            for function, parameters in queued:
                function(*parameters)

        return call


class OnCard(InOneBlock):
    """Runs a random program's kernels."""

    def __init__(self, program, built, is_aligned):
        self.program, self.kernel, self.is_aligned = program, Kernel(built), is_aligned

    def execute(self, memory):
        import cupy

        block = cupy.asarray(np.frombuffer(memory, "u1"))
        words = iter(memoryview(memory)[: len(memory) // 8 * 8].cast("Q"))
        arguments = [next(words) for _ in self.program.sizes]
        for variable in self.program.inputs + self.program.results:
            offset, leading = next(words), next(words)
            if self.is_by_value(variable):
                arguments.append(int.from_bytes(memory[offset : offset + 8], "little"))
            else:
                arguments += [block.data.ptr + offset] + [leading] * ("strided" in variable.layout)
        self.kernel.bind(arguments)()
        return block.get().tobytes()
