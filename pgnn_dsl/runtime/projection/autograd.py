"""Presents a projection to autograd and to `torch.func` as one operation."""

from typing import Any, Protocol

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import ProjectionError


class Operation(Protocol):
    """Works on plain tensors. `forward` puts a ticket before its results, for `backward`."""

    def forward(self, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]: ...
    def backward(self, ticket: Tensor, gradients: tuple[Tensor, ...]) -> tuple[Tensor, ...]: ...


def apply(operation: Operation, tensors: list[Tensor]) -> tuple[Tensor, ...]:
    return _Forward.apply(operation, *tensors)[1:]


class _Opaque(torch.autograd.Function):
    @classmethod
    def vmap(cls, info: Any, dims: tuple, *arguments: Any) -> tuple[tuple[Tensor, ...], int]:
        results = [
            cls.apply(
                *(
                    each if dim is None else each.select(dim, k)
                    for each, dim in zip(arguments, dims, strict=True)
                )
            )
            for k in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*results, strict=True))), 0


class _Forward(_Opaque):
    @staticmethod
    def forward(operation: Operation, *tensors: Tensor) -> tuple[Tensor, ...]:
        return operation.forward(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
        ctx.operation = inputs[0]
        ctx.save_for_backward(output[0], *(each for each in inputs[1:] if not each.is_inference()))

    @staticmethod
    def backward(ctx: Any, _: Tensor, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        ticket, *inputs = ctx.saved_tensors
        found = iter(_Backward.apply(ctx.operation, ticket, len(gradients), *gradients, *inputs))
        return None, *(next(found) if is_tracked else None for is_tracked in ctx.operation.is_tracked)


class _Backward(_Opaque):
    """It takes the inputs too, so that a second derivative by them is refused rather than 0."""

    @staticmethod
    def forward(operation: Operation, ticket: Tensor, count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        return operation.backward(ticket, tensors[:count])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: tuple) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> None:
        raise ProjectionError("a projection can be differentiated once, not twice")
