"""Filters and smooths a track of 10,000 steps. Both passes run in one kernel."""

import time

import numpy as np

import matforge

DT = 0.1
# Position and velocity in a plane, of which the position is measured.
F = np.eye(4) + DT * np.eye(4, k=2)
H = np.eye(2, 4)
Q = np.kron([[DT**3 / 3, DT**2 / 2], [DT**2 / 2, DT]], np.eye(2))
R = 0.25 * np.eye(2)


def filter_step(estimate, reading, xp=np):
    x, P = estimate
    x, P = F @ x, F @ P @ F.T + Q
    gain = xp.linalg.solve(H @ P @ H.T + R, H @ P).T
    estimate = x + gain @ (reading - H @ x), P - gain @ H @ P
    return estimate, estimate


def smoother_step(later, filtered, xp=np):
    (x_later, P_later), (x, P) = later, filtered
    forecast = F @ P @ F.T + Q
    gain = xp.linalg.solve(forecast, F @ P).T
    estimate = x + gain @ (x_later - F @ x), P + gain @ (P_later - forecast) @ gain.T
    return estimate, estimate


@matforge.jit
def smooth(readings):
    """The mean and the covariance at each step but the last, given all readings."""
    last, (xs, Ps) = matforge.scan(filter_step, (np.zeros(4), np.eye(4)), readings)
    return matforge.scan(smoother_step, last, (xs[:-1], Ps[:-1]), reverse=True)[1]


def smooth_in_numpy(readings):
    estimates = [(np.zeros(4), np.eye(4))]
    for reading in readings:
        estimates.append(filter_step(estimates[-1], reading)[0])
    for step in reversed(range(1, len(readings))):
        estimates[step] = smoother_step(estimates[step + 1], estimates[step])[0]
    return tuple(map(np.array, zip(*estimates[1:-1], strict=True)))


def simulate(steps):
    """The true states, and noisy readings of them."""
    rng, states = np.random.default_rng(0), [np.zeros(4)]
    for push in rng.multivariate_normal(np.zeros(4), Q, steps - 1):
        states.append(F @ states[-1] + push)
    return np.array(states), states @ H.T + rng.multivariate_normal(np.zeros(2), R, steps)


def main():
    states, readings = simulate(10_000)
    print(f"readings: off by {np.std(readings - states[:, :2]):.3f}")
    smooth(readings)
    for name, function in [("NumPy", smooth_in_numpy), ("matforge", smooth)]:
        start = time.perf_counter()
        means, _ = function(readings)
        seconds = time.perf_counter() - start
        print(f"{name}: off by {np.std((means - states[:-1])[:, :2]):.3f}, in {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
