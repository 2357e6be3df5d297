"""More programs in the styles of public projects, written after the tracer. CASES is as in idioms.py."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import cos, einsum, sin
from scipy import linalg

from idioms import covariances, normal


# A Gaussian splatting renderer: quaternions to matrices by entry, a Jacobian from stacked rows.
def splat_covariances(centres, quaternions, scales, focal):
    w, x, y, z = (quaternions / np.linalg.norm(quaternions, axis=1)[:, None]).T
    turn = np.array(
        [
            [1 - 2 * (y**2 + z**2), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x**2 + z**2), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x**2 + y**2)],
        ]
    ).transpose(2, 0, 1)
    shaped = turn * np.exp(scales)[:, None, :]
    depth = centres[:, 2] + 8
    jacobian = np.zeros((len(centres), 2, 3))
    jacobian[:, 0, 0] = jacobian[:, 1, 1] = focal / depth
    jacobian[:, :, 2] = -focal * centres[:, :2] / depth[:, None] ** 2
    flat = jacobian @ shaped @ shaped.transpose(0, 2, 1) @ jacobian.transpose(0, 2, 1)
    flat[:, 0, 0] += 0.3
    flat[:, 1, 1] += 0.3
    return flat


def symmetric_gradient(gradient):
    return 0.5 * (gradient + einsum("ij...->ji...", gradient))


# scikit-fem's forms: small helpers over arrays whose element and quadrature axes come last.
def elastic_form(trial, test, weights, material):
    def stress(strain):
        trace = einsum("ii...", strain)
        identity = np.array([[trace if i == j else 0 * trace for j in range(2)] for i in range(2)])
        return 2 * material["shear"] * strain + material["lame"] * identity

    energy = einsum("ij...,ij...", stress(symmetric_gradient(trial)), symmetric_gradient(test))
    return np.sum(energy * weights, axis=1)


# TeNPy's effective Hamiltonian: a chain of tensordots and transposes on complex tensors.
def two_site_energy(left, right, operator, state):
    acted = np.tensordot(left, state, axes=(2, 0))
    acted = np.tensordot(acted, operator, axes=([1, 2], [0, 3]))
    acted = np.tensordot(acted, operator, axes=([3, 1], [0, 3]))
    acted = np.tensordot(acted, right, axes=([1, 3], [0, 1]))
    return acted, np.vdot(state, acted).real / np.linalg.norm(state.ravel()) ** 2


def two_site_inputs(rng):
    shapes = [(4, 3, 4), (4, 3, 4), (3, 3, 2, 2), (4, 2, 2, 4)]
    return [rng.standard_normal(shape) + 1j * rng.standard_normal(shape) for shape in shapes]


# scikit-learn's Gaussian mixtures: a loop over components that fills columns, with SciPy's factorisations.
def responsibilities(samples, means, spreads):
    count, features = samples.shape
    scores = np.empty((count, len(means)))
    for k, (mean, spread) in enumerate(zip(means, spreads, strict=True)):
        factor = linalg.cholesky(spread, lower=True)
        whitener = linalg.solve_triangular(factor, np.eye(features), lower=True).T
        white = np.dot(samples, whitener) - np.dot(mean, whitener)
        scores[:, k] = np.sum(np.log(whitener.flat[:: features + 1])) - 0.5 * np.sum(np.square(white), axis=1)
    scores -= scores.max(axis=1)[:, np.newaxis]
    np.exp(scores, out=scores)
    return scores / scores.sum(axis=1, keepdims=True)


@dataclass
class Link:
    length: float
    twist: float

    def transform(self, angle):
        c, s, ct, st = cos(angle), sin(angle), math.cos(self.twist), math.sin(self.twist)
        return np.array(
            [
                [c, -s * ct, s * st, self.length * c],
                [s, c * ct, -c * st, self.length * s],
                [0, st, ct, 0],
                [0, 0, 0, 1],
            ]
        )


ARM = [Link(0.1 * joint, math.pi / 2 * (joint % 2)) for joint in range(6)]


# Robotics Toolbox: a list of link objects, 4x4 literals, and a Jacobian filled by column.
def arm_jacobian(angles):
    frames = [np.eye(4)]
    for link, angle in zip(ARM, angles, strict=True):
        frames.append(frames[-1] @ link.transform(angle))
    jacobian = np.zeros((6, len(ARM)))
    for joint, frame in enumerate(frames[:-1]):
        axis = frame[:3, 2]
        jacobian[:, joint] = np.r_[np.cross(axis, frames[-1][:3, 3] - frame[:3, 3]), axis]
    return frames[-1], jacobian


# python-control and PythonRobotics: a Riccati recursion that collects its gains in a list.
def finite_horizon_gains(A, B, Q, R):
    cost, gains = Q, []
    for _ in range(8):
        gain = np.linalg.solve(R + B.T @ cost @ B, B.T @ cost @ A)
        cost = Q + A.T @ cost @ (A - B @ gain)
        gains.insert(0, gain)
    return np.stack(gains), cost


# SORT's association: boxes broadcast against each other, then a mask and argmax.
def best_overlaps(found, tracked):
    found, tracked = np.expand_dims(found, 1), np.expand_dims(tracked, 0)
    width = np.maximum(
        0.0, np.minimum(found[..., 2], tracked[..., 2]) - np.maximum(found[..., 0], tracked[..., 0])
    )
    height = np.maximum(
        0.0, np.minimum(found[..., 3], tracked[..., 3]) - np.maximum(found[..., 1], tracked[..., 1])
    )
    areas = [(box[..., 2] - box[..., 0]) * (box[..., 3] - box[..., 1]) for box in (found, tracked)]
    overlap = width * height / (sum(areas) - width * height)
    overlap[overlap < 0.1] = 0
    return overlap, overlap.argmax(axis=1)


def boxes(rng):
    corners = [rng.random((count, 2)) for count in (20, 24)]
    return [np.hstack([corner, corner + 0.1 + rng.random(corner.shape)]) for corner in corners]


# CFD Python: a stencil on slices, with boundary rows copied in place.
def relax_pressure(pressure, source, spacing):
    pressure = pressure.copy()
    for _ in range(4):
        old = pressure.copy()
        pressure[1:-1, 1:-1] = (
            old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1] - spacing**2 * source[1:-1, 1:-1]
        ) / 4
        pressure[:, -1] = pressure[:, -2]
        pressure[0, :] = pressure[1, :]
        pressure[-1, :] = 0
    return pressure


# QuTiP's master equation: commutators and a list of collapse operators, inside a Runge-Kutta step.
def lindblad_step(density, hamiltonian, collapses, dt):
    def rate(rho):
        change = -1j * (hamiltonian @ rho - rho @ hamiltonian)
        for c in collapses:
            loss = c.conj().T @ c
            change += c @ rho @ c.conj().T - 0.5 * (loss @ rho + rho @ loss)
        return change

    density = density + dt * rate(density + dt / 2 * rate(density))
    return density / np.trace(density)


def lindblad_inputs(rng):
    density, hamiltonian, *collapses = covariances(rng, 4, 4, 4) / 4 + 0.1j * rng.random((4, 4, 4))
    return [density, hamiltonian, collapses, 0.01]


def sigmoid(x):
    return 1.0 / (1.0 + np.exp(-x))


# numpy-ml's LSTM: parameters in a dictionary, gates cut from one product, and a loop over time.
def recurrent_layer(sequence, parameters):
    hidden = np.zeros((sequence.shape[1], parameters["b"].size // 4), dtype=sequence.dtype)
    cell, outputs = np.zeros_like(hidden), []
    for step in sequence:
        gates = np.concatenate((hidden, step), axis=1) @ parameters["W"] + parameters["b"]
        keep, admit, show, offer = np.split(gates, 4, axis=1)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(offer)
        hidden = sigmoid(show) * np.tanh(cell)
        outputs.append(hidden)
    return np.dstack(outputs)


def recurrent_inputs(rng):
    sequence, weights, bias = (each.astype(np.float32) for each in normal((6, 4, 8), (24, 64), 64)(rng))
    return [sequence, {"W": weights / 4, "b": bias}]


CASES = {
    "splat_covariances": (lambda rng: [*normal((400, 3), (400, 4), (400, 3))(rng), 2.0], splat_covariances),
    "elastic_form": (
        lambda rng: [*normal((2, 2, 200, 3), (2, 2, 200, 3), (200, 3))(rng), {"shear": 1.5, "lame": 2.0}],
        elastic_form,
    ),
    "two_site_energy": (two_site_inputs, two_site_energy),
    "responsibilities": (
        lambda rng: [*normal((300, 4), (3, 4))(rng), covariances(rng, 3, 4, 4)],
        responsibilities,
    ),
    "arm_jacobian": (normal(6), arm_jacobian),
    "finite_horizon_gains": (
        lambda rng: [
            0.4 * rng.random((4, 4)),
            rng.random((4, 2)),
            covariances(rng, 4, 4),
            covariances(rng, 2, 2),
        ],
        finite_horizon_gains,
    ),
    "best_overlaps": (boxes, best_overlaps),
    "relax_pressure": (lambda rng: [*normal((41, 41), (41, 41))(rng), 0.05], relax_pressure),
    "lindblad_step": (lindblad_inputs, lindblad_step),
    "recurrent_layer": (recurrent_inputs, recurrent_layer),
}
