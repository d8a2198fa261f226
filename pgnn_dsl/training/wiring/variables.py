"""Prepares a model's arguments so that the laws can read them, and differentiate by them."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.training.wiring.naming import Names, check_width, columns_of


def named_arguments(
    args: tuple[Any, ...], names: Names, variables: Collection[str]
) -> tuple[tuple[Any, ...], dict[str, Tensor]]:
    """The arguments to give the model, and the parts of the first, from which its result will be computed."""
    if names is None:
        return args, {}
    if not args or not isinstance(args[0], Tensor):
        came = type(args[0]).__name__ if args else "absent"
        raise InputError(f"`inputs` names the model's first argument, which must be a tensor, but is {came}")
    if isinstance(names, str):
        points = _tracked(names, args[0]) if names in variables else args[0]
        return (points, *args[1:]), {names: points}
    if not any(name in variables for name in names):
        return args, columns_of(args[0], names, "inputs")
    check_width(args[0], names, "inputs")
    columns = [
        _tracked(name, each) if name is not None and name in variables else each
        for name, each in zip(names, args[0].unbind(-1), strict=True)
    ]
    parts = {name: each for name, each in zip(names, columns, strict=True) if name is not None}
    return (torch.stack(columns, -1), *args[1:]), parts


def with_tracked_keywords(
    args: tuple[Any, ...], named: dict[str, Any], variables: Collection[str]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Readies `penalty(x, t, x=x, t=t)` for `diff`, without changing the tensors that the caller holds."""
    ready = {
        id(value): _tracked(name, value)
        for name, value in named.items()
        if name in variables and isinstance(value, Tensor) and any(value is each for each in args)
    }
    if ready:
        args = tuple([ready.get(id(each), each) for each in args])
        named = {name: ready.get(id(each), each) for name, each in named.items()}
    return args, named


def recordable(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Autograd cannot save a tensor that was made in inference mode."""
    if all(type(each) is Tensor and not each.is_inference() for each in args):
        return args
    return tree_map_only(Tensor, lambda each: each.clone() if each.is_inference() else each, args)


def _tracked(name: str, points: Tensor) -> Tensor:
    if not points.is_floating_point():
        raise InputError(f"`diff` by `{name}` needs floating-point values, not {points.dtype}")
    if points.requires_grad:
        return points
    return (points.clone() if points.is_inference() else points.detach()).requires_grad_()
