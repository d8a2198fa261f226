import pytest
import torch

from pgnn_dsl import masked
from tests.plan.helpers import NAN, laws


def cause(text, dtype=torch.float32, **inputs):
    return (
        laws(text)
        .report({name: torch.tensor(each, dtype=dtype) for name, each in inputs.items()})["c1"]
        .cause
    )


@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        ("x >= 0", {"x": [1, NAN, NAN]}, "at batch=1, it reads x[1] = nan"),
        ("x >= 0 where y > 0", {"x": [1, 2], "y": [1, NAN]}, "at batch=1, it reads y[1] = nan"),
        (
            "2 * log(x[t+1] - x[t]) <= 1 over t",
            {"x": [[1, 2, 3, 4], [1, 2, 1.5, 0]]},
            "at batch=1, t=1, `log(x[t+1] - x[t])` is nan, with x[1, 1] = 2, x[1, 2] = 1.5",
        ),
        (
            "def f(y) = 1 + sqrt(y - 1)\nf(x[t+1]) <= f(x[t]) over t",
            {"x": [1, 2, 3, 0]},
            "at t=2, `sqrt(y - 1)` is nan, with x[3] = 0",
        ),
        (
            "sum(a[i]/b[i] over i) = 1",
            {"a": [1, 2, 3], "b": [1, 0, 0]},
            "`a[i]/b[i]` is inf in float32, with a[1] = 2, b[1] = 0",
        ),
        (
            "(log(x) if x > 0 else sqrt(x)) = 0",
            {"x": [1, 0, -1]},
            "at batch=2, `sqrt(x)` is nan, with x[2] = -1",
        ),
        ("max(x[i] over i where log(x[i]) > 0) >= 0", {"x": [2, -1]}, "`log(x[i])` is nan, with x[1] = -1"),
        (
            "acos(x) = 1",
            {"x": [0.5, 1, 1]},
            "at batch=1, the gradient of `acos(x)` is not finite, with x[1] = 1",
        ),
    ],
)
def test_the_cause_names_the_place_the_part_and_the_values(text, inputs, expected):
    assert cause(text, **inputs) == expected


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("exp(x) <= 1", 100, "`exp(x)` is inf in float32, with x = 100"),
        ("tanh(exp(x)) = 0", 100, "`exp(x)` is inf in float32, which spoils the gradient, with x = 100"),
        ("x = 0", 1e20, "the term overflows float32: the residual is 1e+20, with x = 1e+20"),
    ],
)
def test_trouble_that_only_the_dtype_of_training_has(text, x, expected):
    assert cause(text, x=x) == expected
    assert cause(text, torch.float64, x=x) is None


def test_what_is_dropped_is_no_cause():
    assert cause("log(x) >= 0 where x > 0", x=[1, -1]) is None
    assert laws("log(x) >= 0").report(x=masked(torch.tensor([1, NAN])))["c1"].cause is None


def test_only_gradients_that_are_asked_for_count():
    x, y = torch.ones(1), torch.zeros(1, requires_grad=True)
    assert laws("acos(x) = y + 1").report(x=x, y=y)["c1"].cause is None


def test_an_infinite_derivative_is_named():
    x = torch.tensor([1.0, 0.0], requires_grad=True)
    report = laws("var u, x\nslope: diff(u, x) = 1").report(x=x, u=x.sqrt())
    assert "slope: at batch=1, it reads diff(u[1], x) = inf" in str(report)
    assert x.grad is None


def test_gradients_are_tested_in_inference_mode_too():
    with torch.inference_mode():
        assert "gradient of `acos(x)`" in cause("acos(x) = 1 where x > 0", torch.float64, x=[1])
