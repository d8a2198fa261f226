"""Shorthand for tests of what a constraint means."""

import torch

import pgnn_dsl

NAN, INF = float("nan"), float("inf")


def laws(text, **options):
    return pgnn_dsl.loads(text, backend="torch", **options)


def tensor(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def as_inputs(inputs):
    return {name: tensor(each) if isinstance(each, list) else each for name, each in inputs.items()}


def residuals(text, **inputs):
    """Of the only constraint. Lists become tensors."""
    (found,) = laws(text).residuals(as_inputs(inputs)).values()
    return found


def gradient(text, by, **inputs):
    inputs = as_inputs(inputs)
    values = getattr(inputs[by], "values", None) if isinstance(inputs[by], tuple) else inputs[by]
    return torch.autograd.grad(laws(text)(inputs), values)[0]


def assert_equal(found, expected, **tolerances):
    expected = torch.as_tensor(expected, dtype=found.dtype)
    torch.testing.assert_close(found, expected, equal_nan=True, **tolerances)
