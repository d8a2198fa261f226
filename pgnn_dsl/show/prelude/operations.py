"""What an exported constraint needs besides torch's own functions."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pgnn_dsl.show.prelude.declared import DIMS

IDENTITY = {"sum": 0.0, "prod": 1.0, "amin": math.inf, "amax": -math.inf}


def fit(points: range, length: int, stride: int, offset: int, *inner: tuple[int, range]) -> range:
    """The points p where stride * p + offset + factor * k lies on the axis, for each (factor, range of k)."""
    if not all(others for _, others in inner):
        return points
    ends = [(factor * others[0], factor * others[-1]) for factor, others in inner]
    low, high = offset + sum(map(min, ends)), offset + sum(map(max, ends))
    least, most = (-low, length - 1 - high) if stride > 0 else (length - 1 - high, -low)
    return range(max(points.start, -(-least // stride)), min(points.stop, most // stride + 1))


def guard(values: Tensor, used: Tensor) -> Tensor:
    """Replaces what is not used, so that a NaN computed from it cannot reach the gradient."""
    return values.where(used, 1)


def anywhere(used: Tensor, *indices: Tensor) -> Tensor:
    """Whether it holds at any value of these indices."""
    dims = dims_of(*indices)
    return used.any(dims, keepdim=True) if dims else used


def dims_of(*indices: Tensor) -> list[int]:
    return [dim for index in indices for dim, length in enumerate(index.shape) if length != 1]


def in_a_row(values: Tensor, over: list[Tensor]) -> Tensor:
    """With the points of the innermost indices in one more dimension, at the end."""
    values = torch.broadcast_tensors(values, *over)[0]
    first = min(dims_of(*over), default=DIMS)
    return values.reshape(*values.shape[:first], *[1] * (DIMS - first), math.prod(values.shape[first:]))


def fold(kind: str, terms: Tensor, over: list[Tensor], where: Tensor | None = None) -> Tensor:
    terms = in_a_row(terms if where is None else terms.where(where, IDENTITY[kind]), over)
    return getattr(terms, kind)(-1) if terms.shape[-1] else terms.sum(-1) + IDENTITY[kind]


def scatter(
    kind: str,
    terms: Tensor,
    over: list[Tensor],
    key: Tensor,
    at: Tensor,
    length: int,
    where: Tensor | None = None,
) -> Tensor:
    """The fold over the points where key == at, for every `at` in one pass."""
    terms = terms if where is None else terms.where(where, IDENTITY[kind])
    terms, key = (in_a_row(each, over) for each in torch.broadcast_tensors(terms, key))
    rows = terms.shape[:-1]
    table = terms.new_full((*rows, length + 1), IDENTITY[kind]).scatter_reduce(-1, key, terms, kind)
    return table.flatten()[cells(rows, length, at)]


def cells(rows: torch.Size, length: int, at: Tensor) -> Tensor:
    """Places in a flat table. Each row has one spare place, for an `at` that is off the axis."""
    row = torch.arange(math.prod(rows), device=at.device).view(*rows)
    return row * (length + 1) + at.where((at >= 0) & (at < length), length)


def is_asked_for(key: Tensor, at: Tensor, length: int, used: Tensor, *indices: Tensor) -> Tensor:
    """Which terms of a scatter reach a result that is used. They vary with these outer indices."""
    samples = torch.broadcast_shapes(key.shape[:1], at.shape[:1], used.shape[:1])
    rows = torch.broadcast_shapes((*samples, *[1] * (DIMS - 1)), *(index.shape for index in indices))
    read, used = torch.broadcast_tensors(cells(rows, length, at), used)
    table = used.new_zeros(math.prod(rows) * (length + 1)).index_fill(0, read[used], True)
    return table[cells(rows, length, key)]


def root(function: Callable[..., Tensor], base: Tensor, *exponent: Tensor) -> Tensor:
    """A root or a power, whose slope at a base of 0 is taken as 0 where it would be infinite."""
    at_zero = function(base.new_zeros(()), *(each.detach() for each in exponent))
    is_regular = (base != 0) | (exponent[0] >= 1 if exponent else False)
    return torch.where(is_regular, function(base.where(is_regular, 1), *exponent), at_zero)


def extern(function: Callable[..., Tensor], *arguments: Tensor, by: tuple[int, ...] = ()) -> Tensor:
    """The caller's elementwise function, or its derivative by the arguments at these positions."""
    arguments = torch.broadcast_tensors(*arguments)
    if by:
        return torch.func.grad(lambda *at: extern(function, *at, by=by[:-1]).sum(), by[-1])(*arguments)
    result = function(*arguments)
    if not isinstance(result, Tensor) or (arguments and result.shape != arguments[0].shape):
        raise ValueError(f"{function} must work elementwise, and return a tensor shaped like its arguments")
    return result.to(arguments[0].dtype) if arguments else result.reshape([1] * DIMS)
