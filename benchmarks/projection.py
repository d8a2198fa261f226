"""Projection beside SLSQP and cvxpylayers: python -m benchmarks.projection [lake] [linear] [depths]"""

import sys
import time
from functools import partial

import numpy as np
import torch
from scipy.optimize import minimize

import pgnn_dsl
from benchmarks.timing import side_by_side


def lake_profiles(count, depths, seed=0):
    """A third each of summer, winter and overturn, with noise of 0.1 to 1 °C."""
    rng, z = np.random.default_rng(seed), np.linspace(0, 1, depths)

    def uniform(low, high):
        return rng.uniform(low, high, (count, 1))

    bottom = uniform(4, 10)
    summer = bottom + (uniform(15, 28) - bottom) / (1 + np.exp((z - uniform(0.2, 0.7)) / uniform(0.03, 0.15)))
    winter = 4 - uniform(2, 4) * np.exp(-z / uniform(0.1, 0.6))
    clean = np.choose(np.arange(count)[:, None] % 3, [summer, winter, uniform(3, 5) + 0 * z])
    return clean + uniform(0.1, 1) * rng.normal(size=(count, depths))


def lightness(T):
    """1000 − ρ, and its slope."""
    value = 1000 * (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963))
    rest = 2000 * (T + 288.9414) * (T - 3.9863) / (508929.2 * (T + 68.12963))
    return value, value * (1 / (T + 288.9414) - 1 / (T + 68.12963)) + rest


def slsqp_lake(given):
    """With exact derivatives."""
    differences = -np.diff(np.eye(len(given)), axis=0)
    stable = {
        "type": "ineq",
        "fun": lambda T: differences @ lightness(T)[0],
        "jac": lambda T: differences * lightness(T)[1],
    }
    options = {"ftol": 1e-9, "maxiter": 500}
    distance = lambda T: (((T - given) ** 2).sum() / 2, T - given)  # noqa: E731
    return minimize(distance, given, jac=True, method="SLSQP", constraints=stable, options=options)


def timed(function, repeats=3):
    """The median time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return np.median(times), result


def lake(count=10_000, compared=3000):
    laws, T = pgnn_dsl.load("lake_density"), lake_profiles(count, 50)
    laws.project(T=T[:9], adjust=["T"])
    for dtype in (np.float32, np.float64):
        ours, fixed = timed(lambda dtype=dtype: laws.project(T=T.astype(dtype), adjust=["T"])["T"])
        left, ours = laws.report(T=fixed)["stable"].violated, ours / count
        print(f"{count} profiles in {dtype.__name__}: {ours * 1e6:.1f} µs each, {left} violations left")
    T, fixed = T[:compared], fixed.numpy()[:compared]
    theirs, found = timed(lambda: np.array([slsqp_lake(each).x for each in T]), repeats=1)
    theirs, obeys = theirs / compared, (np.diff(lightness(found)[0]) <= 1e-5).all(1)
    excess = (np.linalg.norm(fixed - T, axis=1) / np.linalg.norm(found - T, axis=1))[obeys] - 1
    print(f"SLSQP on {compared}: {theirs * 1e6:.0f} µs each, {theirs / ours:.0f}× slower")
    print(f"  it obeys on {obeys.sum()}; there ours is as near or nearer on {(excess <= 1e-6).mean():.2%},")
    print(f"  nearer on {(excess < -1e-6).mean():.2%}, and at most {excess.max():.1e} farther")


def linear(batch=256, length=50):
    import cvxpy
    from cvxpylayers.torch import CvxpyLayer

    x, given = cvxpy.Variable(length), cvxpy.Parameter(length)
    A, b = np.random.default_rng(0).normal(size=(20, length)), np.ones(20)
    cases = {
        "20 dense rows": ("var A[j, i], b[j]\nsum(A * x over i) <= b", [A @ x <= b]),
        "simplex": ("sum(x over i) = 1\nx >= 0", [cvxpy.sum(x) == 1, x >= 0]),
        "monotone": ("x[i] <= x[i+1] over i", [cvxpy.diff(x) >= 0]),
        "ramp limits and a total": (
            "x[i+1] = x[i] within 0.2 over i\n-1 <= x <= 1\nsum(x over i) = 0",
            [cvxpy.diff(x) <= 0.2, cvxpy.diff(x) >= -0.2, x <= 1, x >= -1, cvxpy.sum(x) == 0],
        ),
        "convex": ("x[i-1] + x[i+1] >= 2 * x[i] over i", [cvxpy.diff(x, 2) >= 0]),
    }
    torch.manual_seed(0)
    values, weights = torch.randn(2, batch, length, dtype=torch.float64)

    def both_ways(function):
        leaf = values.clone().requires_grad_()
        result = function(leaf)
        (result * weights).sum().backward()
        return result.detach()

    for name, (text, constraints) in cases.items():
        laws = pgnn_dsl.loads(f"var x[i]\n{text}")
        problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(x - given)), constraints)
        layer, diffcp = (CvxpyLayer(problem, [given], [x], solver=each) for each in (None, "DIFFCP"))
        project = partial(laws.project, {"A": A, "b": b} if "A" in text else {}, adjust=["x"])
        runs = {
            "ours": partial(both_ways, lambda x, project=project: project(x=x)["x"]),
            "theirs": partial(both_ways, lambda x, layer=layer: layer(x)[0]),
        }
        ours, theirs = side_by_side(runs, rounds=5).values()
        fixed, rough = (run() for run in runs.values())
        older, _ = timed(partial(both_ways, lambda x, layer=diffcp: layer(x)[0]), repeats=1)
        exact = []
        for row in values[:32].numpy():
            given.value = row
            problem.solve(solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
            exact.append(x.value)
        errors = [abs(each[:32].numpy() - exact).max() for each in (fixed, rough)]
        print(
            f"{name}: {ours * 1e3:.1f} ms, cvxpylayers {theirs * 1e3:.0f} ms, {theirs / ours:.1f}× slower; "
            f"with diffcp {older * 1e3:.0f} ms, {older / ours:.0f}× slower; "
            f"off Clarabel by {errors[0]:.0e} and {errors[1]:.0e}"
        )


def depths(count=100):
    chain = pgnn_dsl.load("lake_density")
    ramps = pgnn_dsl.loads("var T[t, d]\nT[d+1] = T[d] within 0.5 over d")
    for name, laws in (("lake", chain), ("ramp limits", ramps)):
        for length in (50, 200, 800, 3200):
            T = lake_profiles(count, length)
            seconds, _ = timed(lambda laws=laws, T=T: laws.project(T=T, adjust=["T"]))
            each = seconds / T.size * 1e9
            print(f"{name}, {count} profiles of {length}: {seconds * 1e3:.1f} ms, {each:.0f} ns a point")


if __name__ == "__main__":
    for part in (lake, linear, depths):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
