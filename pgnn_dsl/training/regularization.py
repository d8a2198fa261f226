"""The method's other term, R(θ)."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.params import Params


def regularization(model: torch.nn.Module | Iterable[Tensor], l1: float = 0.0, l2: float = 0.0) -> Tensor:
    """l1·‖θ‖₁ + l2·‖θ‖₂, where θ is these tensors, or a model's trainable parameters, as one vector.

    The second norm is not squared. A file's `param`s are physical quantities, and are left out.
    """
    for name, factor in (("l1", l1), ("l2", l2)):
        if not 0 <= factor < math.inf:
            raise InputError(f"`{name}` must be a finite number, 0 or more, not {factor}")
    if isinstance(model, torch.nn.Module):
        physical = {id(p) for each in model.modules() if isinstance(each, Params) for p in each.parameters()}
        model = (each for each in model.parameters() if each.requires_grad and id(each) not in physical)
    flat = [each.flatten() for each in ([model] if isinstance(model, Tensor) else model)]
    theta = torch.cat(flat) if flat else torch.zeros(0)
    theta = theta.to(torch.promote_types(theta.dtype, torch.float32))
    norms = (
        factor * torch.linalg.vector_norm(theta, order) for factor, order in ((l1, 1), (l2, 2)) if factor
    )
    return sum(norms, theta[:0].real.sum())
