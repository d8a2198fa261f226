"""A tape as one node of autograd's graph: forward in chunks that fit the cache, backward where it matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.runtime.backward import gradients, needs_plain_backward, plain_backward
from pgnn_dsl.training.sparse.tape import Tape

# Past this share of the points, picking them out and running them again costs more than it saves.
_DENSE = 0.5


@dataclass
class Forecast:
    """Whether the last gradient was dense. It decides only if graphs are kept, and never changes a bit."""

    is_dense: bool = False


@dataclass(frozen=True)
class Replay:
    tape: Tape
    points: int
    chunk: int
    forecast: Forecast

    def slices(self) -> list[slice]:
        return [slice(start, start + self.chunk) for start in range(0, self.points, self.chunk)]

    def at(self, tensors: Sequence[Tensor], rows: slice | Tensor) -> list[Tensor]:
        return [
            each[rows] if leaf.is_per_point else each
            for leaf, each in zip(self.tape.leaves, tensors, strict=True)
        ]

    def with_graph(
        self, tensors: Sequence[Tensor], needed: Sequence[bool], rows: slice | Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The leaves and the outputs, at these points."""
        leaves = [
            each.detach().requires_grad_(is_needed)
            for each, is_needed in zip(self.at(tensors, rows), needed, strict=True)
        ]
        with torch.enable_grad():
            return leaves, self.tape.run(leaves)


class Replayed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, replay: Replay, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.replay, ctx.kept = replay, []
        ctx.save_for_backward(*tensors)
        if replay.forecast.is_dense:
            ctx.kept = [
                replay.with_graph(tensors, ctx.needs_input_grad[1:], rows) for rows in replay.slices()
            ]
        chunks = [outputs for _, outputs in ctx.kept] or [
            replay.tape.run(replay.at(tensors, rows)) for rows in replay.slices()
        ]
        return tuple(torch.cat(pieces) for pieces in zip(*chunks, strict=True))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        replay, tensors, needed, kept = ctx.replay, ctx.saved_tensors, ctx.needs_input_grad[1:], ctx.kept
        ctx.kept = []
        with torch.autocast("cpu", enabled=False):
            if needs_plain_backward(upstream):
                return None, *plain_backward(replay.tape.run, tensors, upstream)
            return None, *_sparse_gradients(replay, tensors, needed, upstream, kept)


def _sparse_gradients(
    replay: Replay, tensors: Sequence[Tensor], needed: Sequence[bool], upstream: Sequence[Tensor], kept: list
) -> list[Tensor | None]:
    matters = reduce(or_, (_any_in_row(each.reshape(replay.points, -1)) for each in upstream))
    replay.forecast.is_dense = is_dense = int(matters.count_nonzero()) > _DENSE * replay.points
    pieces: Sequence[slice | Tensor] = (
        replay.slices() if is_dense else matters.nonzero()[:, 0].split(replay.chunk)
    )
    totals: list[Tensor | None] = [None] * len(tensors)
    for rows in pieces:  # With no points there is one empty piece, and the gradients are 0, not missing.
        leaves, outputs = kept.pop(0) if is_dense and kept else replay.with_graph(tensors, needed, rows)
        for k, gradient in enumerate(gradients(outputs, leaves, [each[rows] for each in upstream])):
            total = totals[k]
            if gradient is not None and replay.tape.leaves[k].is_per_point:
                total = totals[k] = torch.zeros_like(tensors[k]) if total is None else total
                total[rows] = gradient
            elif gradient is not None:
                totals[k] = gradient if total is None else total + gradient
    return totals


def _any_in_row(rows: Tensor) -> Tensor:
    """NaN counts."""
    return rows[:, 0].bool() if rows.shape[1] == 1 else rows.any(1)
