"""Trains a perceptron to tell three spiral arms apart, and prints it as torch-mlir would.

python3 train.py > perceptron.mlir
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
WIDTHS = [2, 32, 32, 3]

HEAD = """\
// Written by train.py: Linear, ReLU, Linear, ReLU, Linear, for a batch of any size.
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
module attributes {torch.debug_module_name = "Perceptron"} {
  ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
  func.func @forward(%x0: tensor<?x2xf32>) -> tensor<?x3xf32> {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %dim = tensor.dim %x0, %c0 : tensor<?x2xf32>
"""
LINEAR = """
    %weight{i} = arith.constant dense_resource<weight{i}> : tensor<{n}x{k}xf32>
    %bias{i} = arith.constant dense_resource<bias{i}> : tensor<{n}xf32>
    %room{i} = tensor.empty() : tensor<{k}x{n}xf32>
    %transposed{i} = linalg.transpose ins(%weight{i} : tensor<{n}x{k}xf32>)
        outs(%room{i} : tensor<{k}x{n}xf32>) permutation = [1, 0]
    %empty{i} = tensor.empty(%dim) : {y}
    %zeros{i} = linalg.fill ins(%cst : f32) outs(%empty{i} : {y}) -> {y}
    %product{i} = linalg.matmul ins(%x{i}, %transposed{i} : tensor<?x{k}xf32>, tensor<{k}x{n}xf32>)
        outs(%zeros{i} : {y}) -> {y}
    %sum{i} = linalg.generic {{indexing_maps = [#map, #map1, #map], iterator_types = {parallel}}}
        ins(%product{i}, %bias{i} : {y}, tensor<{n}xf32>) outs(%empty{i} : {y}) {{
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %0 = arith.addf %in, %in_0 : f32
      linalg.yield %0 : f32
    }} -> {y}
"""
RELU = """\
    %x{next} = linalg.generic {{indexing_maps = [#map, #map], iterator_types = {parallel}}}
        ins(%sum{i} : {y}) outs(%empty{i} : {y}) {{
    ^bb0(%in: f32, %out: f32):
      %0 = arith.cmpf ugt, %in, %cst : f32
      %1 = arith.select %0, %in, %cst : f32
      linalg.yield %1 : f32
    }} -> {y}
"""


def train() -> list[tuple[Floats, Floats]]:
    """Gradient descent on the cross-entropy. classify.c draws its points in the same way."""
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=(n, k)) * np.sqrt(2 / k), np.zeros(n)) for k, n in pairwise(WIDTHS)]
    for _ in range(10_000):
        arm, radius = rng.integers(3, size=128), rng.uniform(0.1, 1, 128)
        angle = 2 * np.pi * arm / 3 + 5 * radius + rng.uniform(-0.6, 0.6, 128)
        inputs = [np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)]
        for weight, bias in layers:
            scores = inputs[-1] @ weight.T + bias
            inputs.append(np.maximum(scores, 0))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        slope = (odds / odds.sum(axis=1, keepdims=True) - np.eye(3)[arm]) / len(arm)
        for (weight, bias), x in zip(layers[::-1], inputs[-2::-1], strict=True):
            before = slope @ weight * (x > 0)
            weight -= 0.1 * slope.T @ x
            bias -= 0.1 * slope.sum(axis=0)
            slope = before
    return layers


def main() -> None:
    text, resources = HEAD, []
    for i, (weight, bias) in enumerate(train()):
        n, k = weight.shape
        template = LINEAR + RELU if i < 2 else LINEAR
        text += template.format(
            i=i, next=i + 1, n=n, k=k, y=f"tensor<?x{n}xf32>", parallel='["parallel", "parallel"]'
        )
        for name, array in [("weight", weight), ("bias", bias)]:
            resources.append(f'      {name}{i}: "0x04000000{array.astype("<f4").tobytes().hex().upper()}"')
    print(text + "    return %sum2 : tensor<?x3xf32>\n  }\n}\n")
    print("{-#\n  dialect_resources: {\n    builtin: {\n" + ",\n".join(resources) + "\n    }\n  }\n#-}")


if __name__ == "__main__":
    main()
