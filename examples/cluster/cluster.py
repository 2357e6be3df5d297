"""Runs compiled functions on a dask cluster of worker processes.

A function travels as Python code and a kernel as its graph. Each worker compiles them for its own CPU. For
several machines, give `Client` the address of their scheduler instead.
"""

import os

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import matforge

rng = np.random.default_rng(0)
F = rng.standard_normal((6, 6))


@matforge.jit
def predict(P):
    return F @ P @ F.T + np.eye(6)


@matforge.jit
def apply(P, x):
    return np.einsum("nij,nj->ni", P, x)


def check(name, lazy, expected):
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-10)
    print(f"{name} agrees with NumPy")


def main():
    P, x = rng.standard_normal((50_000, 6, 6)), rng.standard_normal((50_000, 6))
    blocks, vectors = da.from_array(P, chunks=(12_000, 6, 6)), da.from_array(x, chunks=(12_000, 6))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        client.run(matforge.set_threads, 1)
        print(len(set(client.run(os.getpid).values()) - {os.getpid()}), "worker processes")

        check("map_blocks", blocks.map_blocks(predict, dtype=float), F @ P @ F.T + np.eye(6))

        expected = np.einsum("nij,nj->ni", P, x)
        for name, function in [("blockwise", apply), ("a kernel", apply.kernel(P, x))]:
            lazy = da.blockwise(function, "ni", blocks, "nij", vectors, "nj", dtype=float, concatenate=True)
            check(name, lazy, expected)


if __name__ == "__main__":
    main()
