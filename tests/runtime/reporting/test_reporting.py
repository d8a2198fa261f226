"""The default tolerance passes rounding, and nothing more."""

import numpy as np
import pytest
import torch

from tests.plan.helpers import INF, laws

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def uniform(low, high, *shape):
    generator = torch.Generator().manual_seed(0)
    return low + (high - low) * torch.rand(shape, generator=generator, dtype=torch.float64)


def violated(text, **inputs):
    return laws(text).report(inputs)["c1"].violated


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("text", "solve"),
    [
        ("y = 3 * x + 0.1", lambda x: 3 * x + 0.1),
        ("y * y = x", torch.sqrt),
        ("y = exp(4 * x)", lambda x: (4 * x).exp()),
        ("log(y) = -x", lambda x: (-x).exp()),
        ("y / x = 1 / 3", lambda x: x / 3),
        ("y <= x^3 <= y", lambda x: x**3),
        ("var x[k], y\nsum(x over k) = y", lambda x: x.sum(-1)),
        ("var x[k], y\nprod(x over k) = y", lambda x: x.prod(-1)),
        ("var x[k], y\nmin(x / 3 over k) = y", lambda x: x.amin(-1) / 3),
    ],
)
def test_a_rounded_solution_passes_and_a_wrong_one_does_not(text, solve, dtype):
    x = uniform(0.5, 2, 200, 3)
    y = solve(x)
    assert violated(text, x=x.to(dtype), y=y.to(dtype)) == 0
    assert violated(text, x=x.to(dtype), y=(y * (1 + 100 * torch.finfo(dtype).eps)).to(dtype)) == y.numel()


def test_the_smallest_float16_numbers_have_coarser_steps():
    x = uniform(1e-7, 1e-5, 100)
    assert violated("3 * x = y", x=x.half(), y=(3 * x).half()) == 0


def test_terms_that_cancel_do_not_widen_it():
    text = "use water\nvar T[d]: degC\nrho(T[d]) <= rho(T[d+1]) over d"
    assert violated(text, T=torch.tensor([4.0, 4.01])) == 1  # The densities differ by 4e-9 of their size.


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_an_exact_input_does_not_widen_it(dtype):
    text = "axis t at time\nvar time[t]: s\nvar x[t]: m\ndiff(x, t) <= 1 [m/s]"
    time = (1_700_000_000 + 60 * np.arange(5)).astype(dtype)
    assert violated(text, time=time, x=60 * torch.arange(5.0)) == 0
    assert violated(text, time=time, x=60.01 * torch.arange(5.0)) == 3


def test_a_large_value_that_a_minimum_passes_over_does_not_widen_it():
    assert violated("min(x[k] over k) >= 0", x=torch.tensor([-1e-3, 1e20])) == 1


def test_a_param_is_as_precise_as_float32():
    x = uniform(1, 2, 50)
    assert violated("param k = 0.3\ny = k * x", x=x, y=0.3 * x) == 0
    assert violated("param k = 0.3\ny = k * x", x=x, y=0.30001 * x) == 50


def test_a_normalised_input_is_judged_in_physical_units():
    law, T = laws("T = y", normalized={"T": (280.0, 10.0)}), uniform(260, 300, 50)
    assert law.report(T=((T - 280) / 10).float(), y=T).ok
    assert law.report(T=((T - 280) / 10).float(), y=T + 1e-3)["c1"].violated == 50


def test_infinity_is_violated_and_a_given_tolerance_is_a_strict_bound():
    assert violated("x <= 1", x=torch.tensor([INF, -INF])) == 1
    assert violated("x <= 1 with tol=0.5", x=torch.tensor([1.5, 1.51])) == 1
    assert violated("x <= 1 with tol=0", x=torch.tensor([1, 1 + 2**-23])) == 1


def test_a_report_keeps_the_instances_that_the_penalty_keeps():
    assert laws("x = 0 where x <= 0.1").report(x=torch.tensor([0.1]))["c1"].count == 1


def test_an_extern_with_float32_weights_can_be_reported_on():
    layer = torch.nn.Linear(1, 1)
    law = laws("extern f(x)\nf(x) = y", functions={"f": lambda x: layer(x[..., None])[..., 0]})
    x = torch.tensor([1.0, 2.0])
    assert law.report(x=x, y=layer(x[:, None]) + torch.tensor([[0.0], [1.0]]))["c1"].violated == 1
