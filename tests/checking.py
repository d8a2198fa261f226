"""Short ways to ask what a text means, or why it is refused."""

from textwrap import dedent

import pgnn_dsl
from pgnn_dsl.diagnostics.source import Source
from pgnn_dsl.lint.review import review


def reviewed(text):
    return review(Source(dedent(text)))


def codes(text):
    return [str(diagnostic.code) for diagnostic in reviewed(text).diagnostics]


def only_diagnostic(text):
    (diagnostic,) = reviewed(text).diagnostics
    return diagnostic


def residual(text, **inputs):
    """Of the first constraint, in float64, as a number or nested lists."""
    import torch

    tensors = {name: torch.tensor(value) for name, value in inputs.items()}
    for name, tensor in tensors.items():
        if tensor.is_floating_point():
            tensors[name] = torch.tensor(inputs[name], dtype=torch.float64)
    residuals = pgnn_dsl.loads(dedent(text), backend="torch").residuals(tensors)
    return next(iter(residuals.values())).tolist()
