"""Times large workloads on a card, beside the same formulas in PyTorch, or in CuPy where that is missing."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import numpy as np

from card import Kernel, compiled
from program import DTYPES, rounded

ROUNDS = 7
ROUND_SECONDS = 0.05
# Results are compared with NumPy's on this many rows or problems, spread over all of them.
SAMPLES = 64
TOLERANCES = {"bf16": 2**-7, "f16": 2**-10, "f32": 1e-4, "f64": 1e-12, "i32": 0}


@dataclass
class Workload:
    name: str
    # The element type and shape of each, by name. A first size of `N` stands for `count`.
    inputs: dict
    results: dict
    body: str
    count: int
    # The same as `body`, given a library and the inputs.
    formula: Callable
    # These hold symmetric positive definite matrices.
    covariances: str = ""
    # What PyTorch runs, if it has something faster than `formula`.
    in_torch: Callable | None = None

    @property
    def source(self):
        # The rows of a product are fixed, and the problems of a batch are counted at run time.
        inputs, results = (
            ", ".join(f"{name}: {element}[{shape}]" for name, (element, shape) in each.items())
            for each in (self.inputs, self.results)
        )
        text = f"fn timed({inputs}) -> ({results}) {{\n{self.body}\n}}\n"
        return text if self.covariances else text.replace("[N", f"[{self.count}")

    def shape(self, text):
        return [self.count if size == "N" else int(size) for size in text.split(", ")]


def product(element, size, result=None, body="C = A @ B", formula=lambda _, A, B: [A @ B], **others):
    inputs = {"A": (element, f"N, {size}"), "B": (element, f"{size}, {size}")} | others.pop("inputs", {})
    name = f"{element} {size}x{size}x{size}{others.pop('remark', '')}"
    return Workload(name, inputs, {"C": (result or element, f"N, {size}")}, body, size, formula, **others)


def kalman_step(library, F, Q, H, R, x, P, z):
    x, P = F @ x, F @ P @ F.T + Q
    HP = H @ P
    K = library.linalg.solve(HP @ H.T + R, HP).swapaxes(1, 2)
    return [x + K @ (z - H @ x), P - K @ HP]


def kalman(element):
    inputs = {
        "F": "6, 6",
        "Q": "6, 6",
        "H": "3, 6",
        "R": "3, 3",
        "x": "N, 6, 1",
        "P": "N, 6, 6",
        "z": "N, 3, 1",
    }
    body = """x = F @ x; P = F @ P @ F.T + Q; HP = H @ P
        K = solve(HP @ H.T + R, HP).mT
        x_next = x + K @ (z - H @ x); P_next = P - K @ HP"""
    shapes = inputs, {"x_next": inputs["x"], "P_next": inputs["P"]}
    inputs, results = ({name: (element, shape) for name, shape in each.items()} for each in shapes)
    return Workload(
        f"{element} Kalman step, 6 states, 1,000,000 filters",
        inputs,
        results,
        body,
        10**6,
        kalman_step,
        "QRP",
    )


WORKLOADS = [
    product("bf16", 4096),
    product("f16", 4096),
    product("bf16", 8192),
    product("bf16", 1024),
    product("bf16", 4095),
    product("bf16", 4096, body="C = A @ B.T", formula=lambda _, A, B: [A @ B.T], remark=", B transposed"),
    product(
        "bf16",
        4096,
        body="C = maximum(A @ B + bias, 0)",
        formula=lambda _, A, B, bias: [(A @ B + bias).clip(0, None)],
        inputs={"bias": ("bf16", "4096")},
        remark=", bias and ReLU",
        in_torch=lambda torch, A, B, bias: torch._addmm_activation(bias, A, B),
    ),
    product(
        "i8",
        4096,
        "i32",
        "C = A.astype(i32) @ B.T.astype(i32)",
        lambda _, A, B: [A @ B.T],
        remark=", B transposed",
        in_torch=lambda torch, A, B: torch._int_mm(A, B.T),
    ),
    product(
        "i8",
        4096,
        "i32",
        "C = A.astype(i32) @ B.astype(i32)",
        in_torch=lambda torch, A, B: torch._int_mm(A, B),
    ),
    product("f32", 4096),
    kalman("f32"),
    kalman("f64"),
]


def random_input(rng, element, shape, is_covariance):
    if element == "i8":
        return rng.integers(-128, 128, shape, "i1")
    array = rng.standard_normal(shape, "f4")
    if is_covariance:
        array = array @ array.swapaxes(-1, -2) + np.eye(shape[-1], dtype="f4")
    return rounded(array.astype(DTYPES[element]), element)


def seconds(calls):
    """The median time of each call. They take turns, because a card slows down as it warms up."""
    import cupy

    def measure(call, runs):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        for _ in range(runs):
            call()
        end.record()
        end.synchronize()
        return cupy.cuda.get_elapsed_time(start, end) / 1000 / runs

    runs = [int(ROUND_SECONDS / min(measure(call, 1), measure(call, 3))) + 1 for call in calls]
    rounds = [list(map(measure, calls, runs)) for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def peer(workload, arrays):
    """A call of the other library, if it has the types."""
    import cupy

    elements = [element for element, _ in workload.inputs.values()]
    if not find_spec("torch"):
        return None if {"bf16", "i8"} & set(elements) else partial(workload.formula, cupy, *arrays)
    import torch

    tensors = [torch.from_dlpack(array) for array in arrays]
    tensors = [
        each.view(torch.bfloat16) if own == "bf16" else each
        for each, own in zip(tensors, elements, strict=True)
    ]
    return partial(workload.in_torch or workload.formula, torch, *tensors)


def is_right(workload, inputs, results):
    rows = np.linspace(0, workload.count - 1, SAMPLES).astype(int)
    shapes = [shape for _, shape in workload.inputs.values()]
    sampled = [
        (each[rows] if shape[0] == "N" else each).astype("f8")
        for each, shape in zip(inputs, shapes, strict=True)
    ]
    for result, (element, _), expected in zip(
        results, workload.results.values(), workload.formula(np, *sampled), strict=True
    ):
        found = result[rows].get()
        found = (found.astype("i4") << 16).view("f4") if element == "bf16" else found
        if not np.abs(found - expected).max() <= TOLERANCES[element] * np.abs(expected).max():
            return False
    return True


def time_workloads(workloads, targets, kernels):
    """Prints a table, and returns the number of wrong results."""
    import cupy

    library = __import__("torch") if find_spec("torch") else cupy
    columns = [
        "Workload",
        *targets,
        f"{library.__name__} {library.__version__}",
        f"Speed of {targets[-1]} against it",
    ]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    rng, failures = np.random.default_rng(0), 0
    for workload in workloads:
        inputs, arrays = [], []
        for name, (element, shape) in workload.inputs.items():
            inputs.append(random_input(rng, element, workload.shape(shape), name in workload.covariances))
            arrays.append(
                cupy.asarray((inputs[-1].view("i4") >> 16).astype("i2") if element == "bf16" else inputs[-1])
            )
        results = [
            cupy.empty(workload.shape(shape), "i2" if element == "bf16" else DTYPES[element])
            for element, shape in workload.results.values()
        ]
        arguments = [workload.count] * ("[N" in workload.source) + [
            each.data.ptr for each in arrays + results
        ]
        loaded = [Kernel(compiled(workload.source, target, kernels)) for target in targets]
        calls = [kernel.bind(arguments) for kernel in loaded]
        for target, call in zip(targets, calls, strict=True):
            for result in results:
                result.fill(0)
            call()
            if not is_right(workload, inputs, results):
                failures += 1
                print(f"# {workload.name} differs from NumPy on {target}")
        other = peer(workload, arrays)
        times = seconds([*calls, other] if other else calls)
        ratio = [f"{times[-1] / times[-2]:.2f}x"] if other else ["", ""]
        print(
            f"| {' | '.join([workload.name, *(f'{1e6 * each:.1f} µs' for each in times), *ratio])} |",
            flush=True,
        )
    return failures
