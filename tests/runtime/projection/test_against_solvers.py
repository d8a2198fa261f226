"""The nearest point, against CVXPY where the constraints are convex and SLSQP where they are not."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.optimize import isotonic_regression, minimize

import pgnn_dsl
from benchmarks.projection import lake_profiles, lightness, slsqp_lake

GIVEN = np.random.default_rng(0).normal(size=(5, 8))
TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}

CONVEX = {
    "0 <= x <= 0.5": lambda x: [x >= 0, x <= 0.5],
    "sum(x over i) = 1\nx >= 0": lambda x: [cp.sum(x) == 1, x >= 0],
    "sum((i - 3) * x[i] over i) <= -2\n-1 <= x <= 1": lambda x: [
        (np.arange(8) - 3) @ x <= -2,
        cp.abs(x) <= 1,
    ],
    "x[i] >= x[i+1] over i\n0 <= x <= 0.5": lambda x: [cp.diff(x) <= 0, x >= 0, x <= 0.5],
    "x[i-1] + x[i+1] >= 2*x[i] over i": lambda x: [cp.diff(x, 2) >= 0],
    "x[i+1] = x[i] within 0.1 over i\nsum(x over i) = 0": lambda x: [
        cp.abs(cp.diff(x)) <= 0.1,
        cp.sum(x) == 0,
    ],
    "sum(x[k] over k in i where k <= i) >= 0 over i": lambda x: [cp.cumsum(x) >= 0],
    "x[i] <= 2*mean(x over i) over i\nx >= 0": lambda x: [x >= 0, x <= cp.sum(x) / 4],
    # Redundant, degenerate and badly scaled.
    "sum(x over i) = 1\nmean(2*x over i) = 0.25\nsum(x over i) <= 1\n0 <= x <= 1": lambda x: [
        x >= 0,
        cp.sum(x) == 1,
    ],
    "x >= 0\nsum(x over i) = 0": lambda x: [x == 0],
    "1e12 * sum(x over i) = 1e12\n1e-12 * (x[i+1] - x[i]) >= 0 over i": lambda x: [
        cp.diff(x) >= 0,
        cp.sum(x) == 1,
    ],
    "x[0]^2 <= 0": lambda x: [x[0] == 0],
    # Corners.
    "sum(abs(x) over i) = 1": lambda x: [cp.norm1(x) <= 1],
    "sum(abs(x[i+1] - x[i]) over i) <= 1": lambda x: [cp.tv(x) <= 1],
    "max(x over i) - min(x over i) <= 0.5": lambda x: [cp.max(x) - cp.min(x) <= 0.5],
    "relu(x) = 0": lambda x: [x <= 0],
    "sqrt(x[1]^2 + x[2]^2) <= -0.5 * x[6]": lambda x: [cp.norm(x[1:3]) <= -0.5 * x[6]],
    "sum(sqrt(x[2*k]^2 + x[2*k+1]^2) over k in 0:4) <= 1": lambda x: [
        cp.sum(cp.norm(cp.vstack([x[::2], x[1::2]]), axis=0)) <= 1
    ],
    # Smooth, some with a domain that the given point is outside of, some flat where it is.
    "sqrt(sum(x^2 over i)) <= 1": lambda x: [cp.norm(x) <= 1],
    "mean((x - mean(x over i))^2 over i) <= 0.1": lambda x: [cp.sum_squares(x - cp.sum(x) / 8) <= 0.8],
    "sum(exp(20*x) over i) <= 1": lambda x: [cp.log_sum_exp(20 * x) <= 0],
    "sum(x * log(x) over i) <= -1.9\nsum(x over i) = 1": lambda x: [
        cp.sum(cp.entr(x)) >= 1.9,
        cp.sum(x) == 1,
    ],
    "sum(sqrt(x) over i) >= 6": lambda x: [cp.sum(cp.sqrt(x)) >= 6],
    "prod(x + 3 over i) >= 20000": lambda x: [cp.sum(cp.log(x + 3)) >= np.log(20000)],
    "x[i]^3 <= x[i+1]^3 over i": lambda x: [cp.diff(x) >= 0],
    "tanh(5*x) <= 0.5": lambda x: [x <= np.arctanh(0.5) / 5],
    "clamp(x, -1, 0.5) <= 0.2": lambda x: [x <= 0.2],
    # Conditions on what is adjusted.
    "x <= -1 where x >= 0.5": lambda x: [x <= 0.5],
    "(x^2 if x > 0 else -x) <= 0.25": lambda x: [x <= 0.5, x >= -0.25],
    "sum(x over i where x > 0) <= 0.5": lambda x: [cp.sum(cp.pos(x)) <= 0.5],
}

NOT_CONVEX = {
    "sum(x^2 over i) = 30": ("eq", lambda x: x @ x - 30),
    "x[i+1] = x[i] + 0.3 * x[i] * (1 - x[i]) over i": ("eq", lambda x: x[1:] - x[:-1] * (1.3 - 0.3 * x[:-1])),
    "abs(x[i+1] - x[i]) >= 1 over i": ("ineq", lambda x: abs(np.diff(x)) - 1),
    "x[i]^2 <= x[i+1]^2 over i": ("ineq", lambda x: np.diff(x * x)),
    "x[1] = (2 * (x[0] - 0.1) if x[0] > 0.1 else 0)": ("eq", lambda x: x[1] - 2 * max(x[0] - 0.1, 0)),
    "max(x over i) = 1": ("eq", lambda x: x.max() - 1),
}


def projected(text, given):
    """Checked by the report in both precisions."""
    laws = pgnn_dsl.loads(f"var x[i]\n{text}")
    for values in (given.astype(np.float32), given):
        fixed = laws.project(x=values, adjust=["x"])["x"].numpy()
        assert fixed.dtype == values.dtype
        assert laws.report(x=fixed).ok
    return fixed


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("text", CONVEX)
def test_convex_constraints_agree_with_cvxpy(text):
    x, given = cp.Variable(8), cp.Parameter(8)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - given)), CONVEX[text](x))
    for given.value, fixed in zip(GIVEN, projected(text, GIVEN), strict=True):
        problem.solve(solver="CLARABEL", **TIGHT)
        np.testing.assert_allclose(fixed, x.value, atol=1e-5)


@pytest.mark.parametrize("text", [text for text in CONVEX if "x[i+1]" in text and "^" not in text])
def test_problems_too_large_for_dense_factors_agree_with_cvxpy(text):
    given, x = np.random.default_rng(0).normal(size=150), cp.Variable(150)
    cp.Problem(cp.Minimize(cp.sum_squares(x - given)), CONVEX[text](x)).solve(solver="CLARABEL", **TIGHT)
    np.testing.assert_allclose(projected(text, given), x.value, atol=1e-5)


@pytest.mark.parametrize("text", NOT_CONVEX)
def test_other_constraints_are_as_near_as_by_slsqp(text):
    kind, function = NOT_CONVEX[text]
    for given, fixed in zip(GIVEN, projected(text, GIVEN), strict=True):
        theirs = minimize(
            lambda x, given=given: ((x - given) ** 2).sum(),
            given,
            method="SLSQP",
            constraints={"type": kind, "fun": function},
            options={"ftol": 1e-11},
        )
        assert ((fixed - given) ** 2).sum() <= theirs.fun + 1e-5


def test_lake_profiles_of_all_seasons_are_as_near_as_by_slsqp():
    T = lake_profiles(45, 30)
    fixed = pgnn_dsl.load("lake_density").project(T=T, adjust=["T"])["T"].numpy()
    assert np.diff(lightness(fixed)[0]).max() < 1e-12
    theirs = np.array([slsqp_lake(each).x for each in T])
    assert (np.linalg.norm(fixed - T, axis=1) <= np.linalg.norm(theirs - T, axis=1) + 1e-6).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_lake_profiles_are_stable_after_rounding(dtype):
    T = torch.tensor(lake_profiles(150, 50)).to(dtype)
    fixed = pgnn_dsl.load("lake_density").project(T=T, adjust=["T"])["T"]
    assert fixed.dtype == dtype
    assert np.diff(lightness(fixed.double().numpy())[0]).max() <= 1e-5


def test_lake_profiles_that_sit_on_the_peak_are_solved():
    T = 3.9863 + np.array([[0, 1, 0, -1, 0], [0, 0, 1e-9, 0, 0.5], [0, 0, 0, 0, -2]])
    fixed = pgnn_dsl.load("lake_density").project(T=T, adjust=["T"])["T"].numpy()
    theirs = np.array([slsqp_lake(each + 1e-3).x for each in T])
    assert np.diff(lightness(fixed)[0]).max() < 1e-12
    assert (np.linalg.norm(fixed - T, axis=1) <= np.linalg.norm(theirs - T, axis=1) + 5e-3).all()


def test_a_long_chain_is_isotonic_regression():
    given = np.random.default_rng(0).normal(size=20_000) + np.linspace(0, 3, 20_000)
    np.testing.assert_allclose(
        projected("x[i] <= x[i+1] over i", given), isotonic_regression(given).x, atol=1e-12
    )


def test_an_ill_conditioned_stencil_gives_the_line_of_least_squares():
    given, at = np.random.default_rng(0).normal(size=3000), np.arange(3000)
    fixed = projected("x[i-1] + x[i+1] = 2*x[i] over i", given)
    np.testing.assert_allclose(fixed, np.polyval(np.polyfit(at, given, 1), at), atol=1e-7)


@pytest.mark.parametrize(
    ("text", "given", "distance"),
    [
        ("sum(x^2 over i) = 4", [0, 0, 0], 2),  # No slope at the given point.
        ("x[0] * x[1] = 1", [3, 3], 7**0.5),  # Symmetry leads to (1, 1), which is a farthest point.
        ("abs(x) >= 1\nx >= -0.5", [-0.4], 1.4),  # The nearer side is closed.
    ],
)
def test_a_misleading_start_still_gives_the_nearest_point(text, given, distance):
    given = np.array(given, dtype=float)
    assert np.linalg.norm(projected(text, given) - given) == pytest.approx(distance)
