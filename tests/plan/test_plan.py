"""Relations, penalties, stencils and integrals against their formulas."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import huber_loss

from tests.plan.helpers import assert_equal, gradient, laws, residuals, tensor

X = [-1.0, 0.5, 1.0, 4.0]


@pytest.mark.parametrize(
    ("text", "expected", "term"),
    [
        ("x = 1", [-2, -0.5, 0, 3], 13.25 / 4),
        ("x == 1", [-2, -0.5, 0, 3], 13.25 / 4),
        ("x <= 1", [-2, -0.5, 0, 3], 3 / 4),
        ("x < 1", [-2, -0.5, 0, 3], 3 / 4),
        ("x >= 1", [2, 0.5, 0, -3], 2.5 / 4),
        ("x > 1", [2, 0.5, 0, -3], 2.5 / 4),
        ("0 <= x <= 2", [1, -0.5, -1, 2], 3 / 4),
        ("2 >= x >= 0", [1, -0.5, -1, 2], 3 / 4),
        ("x = 1 within 1", [1, -0.5, -1, 2], 3 / 4),
        ("x = 1 with reduce=sum", [-2, -0.5, 0, 3], 13.25),
        ("x = 1 with penalty=linear", [-2, -0.5, 0, 3], 5.5 / 4),
        ("x >= 1 with penalty=squared", [2, 0.5, 0, -3], 4.25 / 4),
        ("x = 1 with scale=2", [-2, -0.5, 0, 3], 13.25 / 16),
        ("x = 1 with tol=1, weight=3", [-2, -0.5, 0, 3], 13.25 / 4),
    ],
)
def test_residual_and_term(text, expected, term):
    assert_equal(residuals(text, x=X), expected)
    assert_equal(laws(text).terms(x=tensor(X))["c1"], term)


def test_the_total_is_the_weighted_sum():
    assert_equal(laws("x <= 1 with weight=10\nx >= 1 with weight=0.5")(x=tensor(X)), 7.5 + 2.5 / 8)


def test_huber_is_torchs():
    x = tensor([-3.0, -1.4, 0.0, 0.2, 1.4, 5.0])
    found = laws("x = 0 with penalty=huber(0.7), scale=2")(x=x)
    expected = huber_loss(x / 2, torch.zeros_like(x), delta=0.7)
    assert_equal(found, expected)
    assert_equal(*(torch.autograd.grad(each, x)[0] for each in (found, expected)))


@pytest.mark.parametrize(
    "text",
    [
        "x <= y",
        "x >= y",
        "y <= x <= 1",
        "x = y within 0",
        "abs(x) <= -1",
        "sqrt(x^2 + y^2) >= 1",
        "(x^2 + y^2)^0.25 >= 1",
    ],
)
def test_the_gradient_at_a_kink_is_zero(text):
    inputs = {"x": [0.0], "y": [0.0]} if "y" in text else {"x": [0.0]}
    assert_equal(gradient(text, "x", **inputs), [0])


def test_clamp_between_equal_bounds_passes_the_gradient_to_them():
    assert_equal(gradient("clamp(x, y, y) >= 9", "y", x=[0.0, 2.0], y=[1.0, 1.0]), [-0.5, -0.5])


def test_a_column_and_a_vector_pair_up():
    assert_equal(residuals("a = b", a=[[1.0], [2.0]], b=[1.0, 5.0]), [0, -3])


def test_stencils_on_an_uneven_axis_are_exact_for_a_parabola():
    z = np.array([0.0, 0.3, 1.0, 1.2, 4.0])
    text, u = "axis d at z\nvar u[d]\n{} = 0", 3 * z**2 - z
    assert_equal(residuals(text.format("diff(u, d)"), u=u, z=z), 6 * z[1:-1] - 1)
    assert_equal(residuals(text.format("diff(u, d, 2)"), u=u, z=z), [6, 6, 6])
    assert_equal(residuals(text.format("coord(d) - u"), u=u, z=z), z - u)
    assert_equal(
        residuals(text.format("integral(u over d)"), u=u, z=z), np.sum(np.diff(z) * (u[1:] + u[:-1]) / 2)
    )


def test_a_periodic_axis_closes_its_stencils_and_integrals():
    text, u = "axis x periodic step 0.5\nvar u[x]\n{} = 0", np.array([1.0, 2.0, 4.0, 8.0])
    assert_equal(residuals(text.format("diff(u, x)"), u=u), np.roll(u, -1) - np.roll(u, 1))
    assert_equal(residuals(text.format("diff(u, x, 2)"), u=u), 4 * (np.roll(u, -1) - 2 * u + np.roll(u, 1)))
    assert_equal(residuals(text.format("integral(u over x)"), u=u), 7.5)


def test_a_part_shared_between_shifts_wraps_too():
    u = np.arange(5.0)
    flux = np.exp(np.sin(u)) * u
    text = "axis x periodic\nvar u[x]\ndef f(a) = exp(sin(a)) * a\nf(u[x+1]) = f(u[x]) over x"
    assert_equal(residuals(text, u=u), np.roll(flux, -1) - flux)


def test_constants_reach_torch_as_numbers():
    assert_equal(residuals("max(0, H) + sqrt(2) * H = pi", H=[-1.0]), -math.sqrt(2) - math.pi)
