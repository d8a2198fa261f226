"""Reads a tensor at subscripts, with views where it can."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor

from pgnn_dsl.plan.bounds import stays_on_axis
from pgnn_dsl.plan.forms import Sizes, extremes, fixed_value, indices_of
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access, Index, Subscript

_WIDE_ROW = 16  # Of narrower rows `gather` is up to five times faster than `index_select`.


class Grid(ABC):
    """Its tensors have a batch dimension and then one for each index, of length 1 where they do not vary."""

    def __init__(
        self, program: Program, ranges: Mapping[Index, range], sizes: Sizes, device: torch.device
    ) -> None:
        self.ranges, self.sizes, self.device = ranges, sizes, device
        self._program = program
        self._positions: dict[Subscript, Tensor] = {}

    @abstractmethod
    def read(self, access: Access) -> Tensor: ...

    def wraps(self, subscript: Subscript) -> bool:
        is_periodic = subscript.axis is not None and self._program.axes[subscript.axis].periodic
        return is_periodic and not stays_on_axis(subscript, self._program)

    def positions(self, subscript: Subscript) -> Tensor:
        if subscript not in self._positions:
            total = self._unwrapped(subscript)
            self._positions[subscript] = (
                total % self.sizes[str(subscript.axis)] if self.wraps(subscript) else total
            )
        return self._positions[subscript]

    def clamped(self, subscript: Subscript, length: int) -> Tensor:
        is_checked = isinstance(subscript.lone_atom, Access) and stays_on_axis(subscript, self._program)
        positions = self.positions(subscript)
        return positions if is_checked or self.wraps(subscript) else positions.clamp(0, length - 1)

    def _unwrapped(self, subscript: Subscript) -> Tensor:
        varying = [term for term in subscript.terms if isinstance(term[0], Index | Access)]
        fixed = (
            times * fixed_value(atom, self.sizes)
            for atom, times in subscript.terms
            if (atom, times) not in varying
        )
        offset, terms = subscript.offset + sum(fixed), []
        for atom, times in varying:
            if isinstance(atom, Access):
                terms.append(self.read(atom) if times == 1 else times * self.read(atom))
            elif isinstance(atom, Index):
                points = self.ranges[atom]
                shape = [1, *(len(points) if each == atom else 1 for each in self.ranges)]
                start, stop = (times * end + offset for end in (points.start, points.stop))
                terms.append(torch.arange(start, stop, times, device=self.device).view(shape))
                offset = 0
        if not terms:
            return torch.full([1] * (1 + len(self.ranges)), offset, device=self.device)
        return reduce(operator.add, terms) + offset if offset else reduce(operator.add, terms)


def pick(source: Tensor, subscripts: Sequence[Subscript], grid: Grid) -> Tensor:
    """`source` has a batch dimension and one for each subscript. One that leaves its axis is clamped."""
    order = list(grid.ranges)
    along = [[index for index in order if index in used] for used in map(indices_of, subscripts)]
    varying = [index for indices in along for index in indices]
    shape = [source.shape[0], *(len(grid.ranges[index]) if index in varying else 1 for index in order)]
    if 0 in shape or not source.numel():  # Nothing to read, but gradients must still reach the source.
        return (
            source.unsqueeze(-1)
            .flatten(1)
            .sum(1)
            .view(len(source), *[1] * len(order))
            .to(source.dtype)
            .expand(shape)
        )
    is_separable = len(set(varying)) == len(varying) and all(
        grid.positions(each).shape[0] == 1 for each in subscripts if each.gathers
    )
    if not is_separable:
        batch = torch.arange(source.shape[0], device=source.device).view(-1, *[1] * len(order))
        return source[(batch, *map(grid.clamped, subscripts, source.shape[1:]))]
    for dim, (subscript, indices) in enumerate(zip(subscripts, along, strict=True), 1):
        source = _pick_along(source, dim, subscript, _stride(subscript, indices, grid), grid)
    if varying != (ordered := [index for index in order if index in varying]):
        source = source.reshape(shape[0], *(len(grid.ranges[index]) for index in varying))
        source = source.permute(0, *(1 + varying.index(index) for index in ordered))
    return source if list(source.shape) == shape else source.reshape(shape)


def _stride(subscript: Subscript, indices: list[Index], grid: Grid) -> int | None:
    """The distance between its points, if they rise evenly, as those of `4*i + k` do for `k in 0:4`."""
    times = dict(subscript.terms)
    if subscript.gathers or any(times[a] != times[b] * len(grid.ranges[b]) for a, b in pairwise(indices)):
        return None
    stride = times[indices[-1]] if indices else 1
    return stride if stride > 0 else None


def _pick_along(source: Tensor, dim: int, subscript: Subscript, stride: int | None, grid: Grid) -> Tensor:
    length = source.shape[dim]
    if stride:
        low, high = extremes(subscript, grid.ranges, grid.sizes)
        if (low, high, stride) == (0, length - 1, 1):
            return source
        if low >= 0 and high < length:
            return source[(*[slice(None)] * dim, slice(low, high + 1, stride))]
        if grid.wraps(subscript) and stride == 1:
            return _around(source, dim, low % length, high - low + 1)
    positions, before, after = (
        grid.clamped(subscript, length).flatten(),
        source.shape[:dim],
        source.shape[dim + 1 :],
    )
    if after.numel() >= _WIDE_ROW:
        return source.index_select(dim, positions)
    return source.gather(dim, positions.view(-1, *[1] * len(after)).expand(*before, -1, *after))


def _around(ring: Tensor, dim: int, start: int, count: int) -> Tensor:
    length = ring.shape[dim]
    if count == length:
        return ring.roll(-start, dim)
    ends = [start, *range(length, start + count, length), start + count]
    return torch.cat([ring.narrow(dim, low % length, high - low) for low, high in pairwise(ends)], dim)
