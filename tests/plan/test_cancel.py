"""Shared terms cancel before rounding buries the rest, and nothing else is rewritten."""

import math

import pytest
import torch

from pgnn_dsl import masked
from tests.plan.helpers import NAN, assert_equal, laws, residuals, tensor

RHO = "def rho(T) = 1000 * (1 - (T + 288.9414) * (T - 3.9863)^2 / (508929.2 * (T + 68.12963)))\n"


def rho(T):
    return 1000 * (1 - (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "text",
    [
        "rho(T[d]) - rho(T[d+1]) <= 0 over d",
        "rho(T[d]) <= rho(T[d+1]) over d",
        "9.81 * rho(T[d]) - 9.81 * rho(T[d+1]) <= 0 over d",
        "g * rho(T[d]) <= g * rho(T[d+1]) over d",
        "(rho(T[d]) - rho(T[d+1])) / g <= 0 over d",
        "(1 if rho(T[d]) > rho(T[d+1]) else 0) <= 0 over d",
    ],
)
def test_inversions_near_the_densest_water_are_seen(text, dtype):
    T = (3.5 + torch.rand(400, 50, generator=torch.Generator().manual_seed(0))).to(dtype)
    is_inverted = rho(T.double()).diff() < 0
    found = residuals(RHO + text, T=T, **({"g": 9.81} if "g" in text else {}))
    assert (is_inverted & ~(found > 0)).sum() <= 1e-4 * is_inverted.sum() + 1


def test_autocast_does_not_lower_the_precision():
    T = 3.5 + torch.rand(40, 50, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        found = laws(RHO + "rho(T[d]) <= rho(T[d+1]) over d")(T=T)
    assert_equal(found, (-rho(T.double()).diff()).relu().mean(), rtol=1e-4, atol=0)


def test_a_bracket_stays_closed_where_nothing_cancels():
    x = tensor([300.001, 302.0], torch.float32)
    assert_equal(residuals("exp(0.5*(x - 300)) = 0", x=x), (0.5 * (x.double() - 300)).exp())
    assert_equal(residuals("0.1*(x - 300) = 0", x=x), 0.1 * (x.double() - 300), rtol=1e-6, atol=0)


@pytest.mark.parametrize("side", ["x / x", "0 * x + 1", "x - x + 1", "sqrt(x)^2 - x + 1"])
def test_what_cancels_keeps_its_instances_and_its_gaps(side):
    law, x = laws(f"{side} = 0 with reduce=sum"), tensor([4.0, NAN, 1.0])
    assert law(x=masked(x)) == 2
    assert law(x=x).isnan()


def test_no_input_is_assumed_positive():
    assert_equal(residuals("sqrt(x^2) = x", x=[-2.0]), 4)
    assert_equal(residuals("log(x * y) = 0", x=[-2.0], y=[-3.0]), math.log(6))


def test_names_that_sympy_knows_are_plain_inputs():
    inputs = {"E": 1.0, "I": 2.0, "S": 3.0, "N": 4.0, "beta": 5.0, "gamma": 6.0}
    assert_equal(residuals("E + I*I + S*N = beta - gamma", **inputs), 18)


def test_a_constant_past_float32_does_not_overflow_a_result_within_it():
    assert_equal(residuals("1e-50 * x * x = 0", x=tensor([1e25], torch.float32)), 1)
