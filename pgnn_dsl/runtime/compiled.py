"""Lets `torch.compile` put the torch back end's operations into its graph."""

from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.runtime.evaluator import BY_KEY, Evaluator
from pgnn_dsl.runtime.inputs.masks import Masked


def traced(evaluator: Evaluator, result: str, given: dict[str, Any], params: dict[str, Tensor]) -> Any:
    """`result` names a method of Call."""
    # The compiler cannot differentiate a graph twice, and knows no arrays but tensors.
    leaves = [leaf for each in given.values() for leaf in (each if isinstance(each, Masked) else [each])]
    if evaluator.has_derivatives or not all(
        isinstance(each, (Tensor, int, float, type(None))) for each in leaves
    ):
        return _outside_graph(evaluator, result, given, params)
    values = {name: each.values if isinstance(each, Masked) else each for name, each in given.items()}
    masks = {name: each.valid for name, each in given.items() if isinstance(each, Masked)}
    found = _inside_graph(evaluator.key, result, values, masks, params)
    return found if result == "total" else dict(zip(evaluator.names, found, strict=True))


@torch.compiler.disable
def _outside_graph(
    evaluator: Evaluator, result: str, given: dict[str, Any], params: dict[str, Tensor]
) -> Any:
    return getattr(evaluator.bind(given, params), result)()


@torch.compiler.allow_in_graph
def _inside_graph(
    key: str, result: str, values: dict[str, Any], masks: dict[str, Any], params: dict[str, Tensor]
) -> Any:
    """The compiler records the tensor operations that this runs, and none of the Python that chooses them."""
    given = {
        name: Masked(_fixed(each), _fixed(masks[name])) if name in masks else _fixed(each)
        for name, each in values.items()
    }
    found = getattr(BY_KEY[key].bind(given, params), result)()
    return found if result == "total" else tuple(found.values())  # A graph's node cannot give a dict.


def _fixed(value: Any) -> Any:
    """Plans are made for known lengths, so each new shape gets a graph of its own."""
    if isinstance(value, Tensor):
        return value.view([int(length) for length in value.shape])
    return float(value) if isinstance(value, torch.SymFloat | torch.SymInt) else value
