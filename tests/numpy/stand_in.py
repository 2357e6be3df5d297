"""Checks what `matforge` asks of NVIDIA's driver, against a stand-in for it that reports each call."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from card import compiled, evaluate, launches
from ptxas import cuda_folder
from runners import CLANG, execute

SOURCE = """
fn chain(A: f16[M, 64], B: f16[64, 256], scale: f32, W: f32[256, 3]) -> (C: f32[M, 3]) {
    C = maximum(scale * (A.astype(f32) @ B.astype(f32)), 0) @ W
}
"""
ROWS, PROCESSORS = 384, 5


def build_driver(folder):
    """Returns the environment in which it is found."""
    source, include = Path(__file__).parent.parent / "fixtures/cuda_driver.c", cuda_folder() / "include"
    execute(
        CLANG,
        "-shared",
        "-fPIC",
        "-Werror",
        "-Wl,-soname,libcuda.so.1",
        f"-I{include}",
        source,
        "-o",
        folder / "libcuda.so.1",
    )
    return {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")}


def check_calls(report, program, inputs, result):
    calls = [json.loads(line) for line in report.splitlines()]
    A, B, W, C, workspace = (call for call in calls if "allocate" in call)
    uploads = {call["upload"]: call["bytes"] for call in calls if "upload" in call}
    assert uploads == {
        own["allocate"]: each.tobytes().hex() for own, each in zip([A, B, W], inputs, strict=True)
    }
    scale = int(np.float32(0.5).view("u4"))
    arguments = [ROWS, A["allocate"], B["allocate"], scale, W["allocate"], C["allocate"]]
    device = {"processors": PROCESSORS, "workspace": workspace["allocate"]}
    assert workspace["length"] == evaluate(program["workspace_bytes"], arguments, device) > 0
    expected = [
        launch | {"groups": groups, "arguments": values, "stream": 0}
        for launch, groups, values in launches(program, arguments, device)
    ]
    assert [call for call in calls if "kernel" in call] == expected, (calls[-len(expected) :], expected)
    # The module and three inputs come before the result.
    assert result.shape == (ROWS, 3) and result.tobytes() == b"\4" * C["length"]
    return expected


def main(folder):
    environment, rng = os.environ | build_driver(folder), np.random.default_rng(0)
    (folder / "chain.mf").write_text(SOURCE)
    inputs = [
        rng.random(shape).astype(dtype)
        for shape, dtype in [((ROWS, 64), "f2"), ((64, 256), "f2"), ((256, 3), "f4")]
    ]
    for name, array in zip("ABW", inputs, strict=True):
        np.save(folder / f"{name}.npy", array)

    def matforge(command, target, **settings):
        operands = "A=A.npy B=B.npy scale=0.5 W=W.npy --out ." if command == "run" else f"--size M={ROWS}"
        words = ["matforge", command, "chain.mf", "--target", target, *operands.split()]
        return subprocess.run(
            words, cwd=folder, env=environment | settings, capture_output=True, text=True, check=False
        )

    for target in ("sm_80", "sm_90"):
        done = matforge("run", target, CARD="90")
        assert done.returncode == 0, done.stderr[-500:]
        made = check_calls(
            done.stderr, compiled(SOURCE, target, folder)["programs"][0], inputs, np.load(folder / "C.npy")
        )
        assert ("element_bytes" in str(made)) == (target == "sm_90")
    done = matforge("bench", "sm_80", CARD="86")
    assert done.returncode == 0 and "a call" in done.stdout and "on Stand-in" in done.stdout, done.stderr[
        -500:
    ]
    for target, settings, message in [
        (
            "sm_90",
            {},
            "no NVIDIA card is available: the CUDA driver failed in cuInit: no CUDA-capable device",
        ),
        ("sm_90", {"CARD": "86"}, "does not run on Stand-in, of compute capability 8.6; compile for sm_80"),
        ("sm_80", {"CARD": "75"}, "needs 8.0 or more"),
        ("sm_80", {"CARD": "80", "FAIL": "cuModuleLoad"}, "told to fail (999)\nwhat ptxas said"),
        ("sm_80", {"CARD": "80", "FAIL": "cuStreamSynchronize"}, "failed in cuStreamSynchronize"),
    ]:
        done = matforge("run", target, **settings)
        assert done.returncode == 1 and message in done.stderr, done.stderr[-500:]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
