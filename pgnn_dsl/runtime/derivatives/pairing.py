"""The derivative of one tensor by another, whose dimensions run together in part."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pairing:
    """How the dimensions of a value, flat in its batch, meet those of a variable."""

    shape: tuple[int, ...]  # The variable's.
    common: dict[int, int]  # A dimension of the variable, and that of the value which runs with it.
    fanned: list[int]  # Dimensions of the value along which it has several elements for one of the variable.

    @cached_property
    def added(self) -> list[int]:
        return [dim for dim in range(len(self.shape)) if dim not in self.common]

    def aligned(self, values: Tensor, ndim: int) -> Tensor:
        """Something shaped like the variable, along the value's dimensions and then the added ones."""
        if ndim == len(self.shape) == len(self.common) == 1:  # Each view would be a node to go back through.
            return shaped(values, self.shape)
        order = sorted(self.common, key=self.common.__getitem__)
        shape = [1] * ndim
        for own, theirs in self.common.items():
            shape[theirs] = self.shape[own]
        values = values.reshape(self.shape).permute(*order, *self.added)
        return values.reshape(*shape, *(self.shape[dim] for dim in self.added if dim))


@lru_cache(maxsize=256)
def pairing_of(
    own: tuple[str, ...], lengths: torch.Size, axes: tuple[str, ...], shape: tuple[int, ...]
) -> Pairing:
    """From the input's axes and the value's lengths, and the variable's axes and shape."""
    common = {dim: 1 + own.index(axis) for dim, axis in enumerate(axes, 1) if axis in own}
    if shape[0] == lengths[0]:
        common[0] = 0
    fanned = [dim for dim, length in enumerate(lengths) if dim not in common.values() and length > 1]
    return Pairing(shape, common, fanned)


def shaped(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return values if values.shape == shape else values.reshape(shape)


def pull(
    value: Tensor, variables: list[Tensor], seed: Tensor | None, keeps_graph: bool
) -> tuple[Tensor, ...]:
    """Gradients of `(seed * value).sum()`; zeros where it does not depend on one, as for a line's slope."""
    if not variables or not value.requires_grad:
        return tuple(map(torch.zeros_like, variables))
    seed = torch.ones_like(value) if seed is None else seed
    return torch.autograd.grad(
        value, variables, seed, retain_graph=True, create_graph=keeps_graph, materialize_grads=True
    )


def jacobian(value: Tensor, points: Tensor, pairing: Pairing, keeps_graph: bool) -> Tensor:
    """Where one element of the variable affects several of the value: a pass for each added element."""
    # A gradient is linear in its seed, so differentiating it by the seed pushes a tangent forward.
    seed = torch.ones_like(value, requires_grad=True)
    pulled = pull(value, [points], seed, True)[0].reshape(pairing.shape)
    added = [dim for dim in pairing.added if dim]
    columns: list[Tensor] = []
    for place in product(*(range(pairing.shape[dim]) for dim in added)):
        at = dict(zip(added, place, strict=True))
        columns += pull(
            pulled[tuple(at.get(dim, slice(None)) for dim in range(pulled.ndim))], [seed], None, keeps_graph
        )
    return torch.stack(columns, -1).view(*value.shape, *(pairing.shape[dim] for dim in added))


def interact(value: Tensor, points: Tensor, pairing: Pairing) -> bool:
    """Whether a gradient from half of the points reaches the other half."""
    generator = torch.Generator().manual_seed(0)
    shape = [length if dim in pairing.common.values() else 1 for dim, length in enumerate(value.shape)]
    count = torch.Size(shape).numel()
    half = (torch.randperm(count, generator=generator) < count // 2).view(shape).to(value.device)
    weights = 0.5 + torch.rand(value.shape, generator=generator).to(value)  # Ones would hide in a softmax.
    for chosen in (half, ~half) if count > 1 else ():
        gradient = (
            pairing.aligned(pull(value, [points], weights * chosen, False)[0], value.ndim)
            .abs()
            .nan_to_num(0, 0, 0)
        )
        leak = gradient.where(~chosen.view(*shape, *[1] * (gradient.ndim - value.ndim)), 0)
        if leak.max() > min(100 * torch.finfo(gradient.dtype).eps, 1e-4) * gradient.max():
            return True
    return False
