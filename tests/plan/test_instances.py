"""Conditions, gaps and NaNs."""

import math

import pytest
import torch

from pgnn_dsl import masked
from tests.plan.helpers import INF, NAN, assert_equal, gradient, laws, residuals, tensor


@pytest.mark.parametrize(
    ("text", "slope"),
    [
        ("log(x) >= 1 where x > 0", -0.5),
        ("(log(x) if x > 0 else 1) >= 1", -0.5 / 3),
        ("(1 if x <= 0 else 1/x) >= 1", 0.25 / 3),
        ("sqrt(x) >= 2 where x > 0 and log(x) > 0", -0.5 / math.sqrt(2)),
        ("log(x) >= 1 where not (x <= 0 or log(x) < 0)", -0.5),
    ],
)
def test_what_is_not_taken_never_reaches_the_gradient(text, slope):
    assert_equal(gradient(text, "x", x=[-1.0, 0.0, 2.0]), [0, 0, slope])


def test_what_is_not_taken_never_reaches_a_shared_input_or_the_second_derivative():
    x, k = tensor([-1.0, 0.0, math.e]), tensor(3.0)
    (slope,) = torch.autograd.grad(laws("k * log(x) = 0 where x > 0")(x=x, k=k), k, create_graph=True)
    assert_equal(slope, 6)
    assert_equal(torch.autograd.grad(slope, x)[0], [0, 0, 12 / math.e])


def test_a_nan_that_a_condition_reads_makes_the_instance_nan():
    x, y = [1.0, 1.0, -1.0], [1.0, NAN, NAN]
    assert_equal(residuals("(1 if y > 0 else 2) = x", x=x, y=y), [0, NAN, NAN])
    assert_equal(residuals("(1 if x > 0 and y > 0 else 2) = x", x=x, y=y), [0, NAN, 3])
    assert_equal(residuals("(1 if x > 0 or y > 0 else 2) = x", x=x, y=y), [0, 0, NAN])
    outcome = laws("x >= 0 where x > 0 and y > 0").report(x=x, y=y)["c1"]
    assert (outcome.count, outcome.violated) == (2, 1)


@pytest.mark.parametrize(
    "side",
    [
        "x",
        "relu(x)",
        "max(x, 0)",
        "min(0, x)",
        "clamp(x, 0, 1)",
        "clamp(1, x, 2)",
        "sign(x)",
        "sqrt(x)",
        "0 * x",
        "x - x",
        "x^0",
    ],
)
def test_an_unmasked_nan_is_never_hidden(side):
    law, x = laws(f"{side} <= 5"), tensor([1.0, NAN])
    outcome = law.report(x=x)["c1"]
    assert law(x=x).isnan()
    assert (outcome.violated, outcome.worst) == (1, {"batch": 1})


@pytest.mark.parametrize("filler", [NAN, INF, 0.0])
def test_a_gap_drops_each_instance_that_reads_it(filler):
    u = masked(tensor([1.0, filler, 4.0, 8.0]), torch.tensor([True, False, True, True]))
    assert_equal(residuals("u[t+1] / u[t] = 0 over t", u=u), [NAN, NAN, 2])
    assert_equal(gradient("u[t+1] / u[t] = 0 over t", "u", u=u), [0, 0, -2, 1])
    assert_equal(residuals("var u[t]\nsum(u[t+k] over k in 0:2) = 0 over t", u=u), [NAN, NAN, 12])
    assert_equal(residuals("var u[t]\nsum(u[s] over s in t where s < t) = 0 over t", u=u), [0, 1, NAN, NAN])


def test_a_gap_that_is_not_read_does_not_count():
    u, wet = masked(tensor([1.0, NAN, 4.0])), torch.tensor([True, False, True])
    declared = "var u[t]\nvar wet[t]: bool\n"
    assert_equal(residuals(declared + "sum(u over t where wet) = 0", u=u, wet=wet), 5)
    assert_equal(residuals(declared + "(u if wet else 7) = 0", u=u, wet=wet), [1, 7, 4])
    assert_equal(residuals(declared + "sum(u over t where t != 1 and u > 0) = 0", u=u, wet=wet), 5)
    assert_equal(residuals(declared + "sum(u over t where u > 0 and t != 1) = 0", u=u, wet=wet), 5)


def test_with_no_instance_left_the_term_and_its_gradient_are_zero():
    for text, x in (("log(x) = 1 where x > 0", tensor([-1.0])), ("log(x) = 1", masked(tensor([NAN])))):
        assert laws(text)(x=x) == 0
        assert_equal(gradient(text, "x", x=x), [0])
        assert laws(text).report(x=x)["c1"].count == 0


@pytest.mark.parametrize(
    ("kind", "of_nothing"), [("sum", 0), ("prod", 1), ("mean", NAN), ("min", NAN), ("max", NAN)]
)
def test_a_reduction_of_nothing(kind, of_nothing):
    text, u = f"{kind}(u[t] over t where u[t] > 0) = 0", [[-1.0, 3.0], [-1.0, -2.0]]
    assert_equal(residuals(text, u=u), [3, of_nothing])
    assert laws(text)(u=tensor(u)) == (9 if math.isnan(of_nothing) else (9 + of_nothing) / 2)
    assert gradient(text, "u", u=u)[1].tolist() == [0, 0]


def test_a_mean_of_nothing_in_a_condition_drops_the_instance():
    law = laws("var u[t]\nu[0] = 0 where mean(u[t] over t where u[t] > 0) < 5")
    assert law(u=tensor([[-1.0, 3.0], [-2.0, -2.0]])) == 1


def test_a_mean_that_a_nan_has_emptied_is_nan():
    assert laws("mean(u[t] over t where u[t] > 0) = 0")(u=tensor([[1.0, 3.0], [NAN, -2.0]])).isnan()


def test_a_weight_of_zero_switches_off_even_a_nan():
    law, x = laws("log(x) = 0 with weight=0\nx = 0"), tensor([-2.0])
    assert_equal(torch.autograd.grad(law(x=x), x)[0], [-4])
    assert law.terms(x=x)["c1"].isnan()
    assert law.report(x=x)["c1"].violated == 1
