"""A guard says where a value will be used; None says everywhere.

Elsewhere the value may be NaN, and `0 * NaN` would reach the gradient. So under a guard, whatever is read
passes through a `where` before it meets anything that is not linear.
"""

from functools import lru_cache

import torch
from sympy import Add, Expr, Mul
from torch import Tensor

from pgnn_dsl.runtime.modes import is_transformed
from pgnn_dsl.semantics.expressions import Read, accesses_in

Guard = Tensor | None


def narrowed(guard: Guard, condition: Tensor) -> Tensor:
    return condition if guard is None else guard & condition


def anywhere(guard: Tensor, shape: list[int]) -> Tensor:
    """For a value of this shape, which is computed once for all the points that share it."""
    dims = [dim for dim, size in enumerate(shape) if size == 1 and guard.shape[dim] != 1]
    return guard.any(dims, keepdim=True) if dims else guard


def with_next(guard: Tensor, dim: int) -> Tensor:
    """For a value that each point needs at its own place along `dim`, and at the next."""
    if guard.shape[dim] == 1:
        return guard
    edge = torch.zeros_like(guard.narrow(dim, 0, 1))
    return torch.cat([guard, edge], dim) | torch.cat([edge, guard], dim)


def may_need_gradient(values: Tensor) -> bool:
    return values.requires_grad or is_transformed()


@lru_cache(maxsize=1 << 14)
def is_gated_whole(expr: Expr) -> bool:
    """A read, or a linear combination of several, for which one `where` does."""
    return isinstance(expr, Read) or (_is_linear(expr) and len(set(accesses_in(expr))) > 1)


@lru_cache(maxsize=1 << 14)
def _is_linear(expr: Expr) -> bool:
    varying = [arg for arg in expr.args if not arg.is_Number]
    if isinstance(expr, Add) or (isinstance(expr, Mul) and len(varying) == 1):
        return all(map(_is_linear, varying))
    return isinstance(expr, Read)
