"""Reads a tensor at subscripts, with views where it can."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor

from pgnn_dsl.plan.forms import Sizes, extremes, indices_of
from pgnn_dsl.semantics.subscripts import Index, Subscript


class Grid(Protocol):
    """Tensors on a grid have a batch dimension and then one for each index, of length 1 where they do not vary."""

    ranges: Mapping[Index, range]
    sizes: Sizes

    def wraps(self, subscript: Subscript) -> bool: ...
    def positions(self, subscript: Subscript) -> Tensor: ...


def pick(source: Tensor, subscripts: Sequence[Subscript], grid: Grid) -> Tensor:
    """`source` has a batch dimension and one for each subscript. A subscript that leaves its axis is clamped."""
    order = list(grid.ranges)
    along = [[index for index in order if index in used] for used in map(indices_of, subscripts)]
    varying = [index for indices in along for index in indices]
    shape = [source.shape[0], *(len(grid.ranges[index]) if index in varying else 1 for index in order)]
    if 0 in shape or not source.numel():
        return (
            source.flatten(1).sum(1).view(-1, *[1] * len(order)).expand(shape)
            if subscripts
            else source.view(shape)
        )
    is_separable = len(set(varying)) == len(varying) and all(
        grid.positions(each).shape[0] == 1 for each in subscripts if each.gathers
    )
    if not is_separable:
        batch = torch.arange(source.shape[0], device=source.device).view(-1, *[1] * len(order))
        return source[
            (
                batch,
                *(
                    _clamped(each, length, grid)
                    for each, length in zip(subscripts, source.shape[1:], strict=True)
                ),
            )
        ]
    for dim, subscript in enumerate(subscripts, 1):
        source = _pick_along(source, dim, subscript, grid)
    if varying != (ordered := [index for index in order if index in varying]):
        source = source.reshape(shape[0], *(len(grid.ranges[index]) for index in varying))
        source = source.permute(0, *(1 + varying.index(index) for index in ordered))
    return source if list(source.shape) == shape else source.reshape(shape)


def _pick_along(source: Tensor, dim: int, subscript: Subscript, grid: Grid) -> Tensor:
    length = source.shape[dim]
    strides = [coefficient for atom, coefficient in subscript.terms if isinstance(atom, Index)]
    if not subscript.gathers and len(strides) <= 1 and min(strides, default=1) > 0:
        low, high = extremes(subscript, grid.ranges, grid.sizes)
        stride = max(strides, default=1)
        if (low, high, stride) == (0, length - 1, 1):
            return source
        if low >= 0 and high < length:
            return source[(*[slice(None)] * dim, slice(low, high + 1, stride))]
        if grid.wraps(subscript) and (high - low + 1, stride) == (length, 1):
            return source.roll(-low, dim)
    return source.index_select(dim, _clamped(subscript, length, grid).flatten())


def _clamped(subscript: Subscript, length: int, grid: Grid) -> Tensor:
    return grid.positions(subscript).clamp(0, length - 1)
