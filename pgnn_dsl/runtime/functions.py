"""Built-in functions and the caller's own, applied to tensors."""

from collections.abc import Callable

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.builtins import BUILTINS


def apply_builtin(name: str, arguments: list[Tensor]) -> Tensor:
    if name == "clamp":  # In one step, torch loses the gradient of equal bounds and fails on some shapes.
        return arguments[0].clamp_min(arguments[1]).clamp_max(arguments[2])
    builtin = BUILTINS[name]
    assert builtin.torch
    function = getattr(torch, builtin.torch, None) or getattr(torch.nn.functional, builtin.torch)
    if not builtin.is_root:
        return function(*arguments)
    base, *rest = arguments
    at_zero = function(base.new_zeros(()), *(each.detach() for each in rest))
    is_zero = base == 0
    return torch.where(is_zero, at_zero, function(base.where(~is_zero, 1), *rest))


def apply_extern(
    name: str, function: Callable[..., Tensor], arguments: list[Tensor], by: tuple[int, ...]
) -> Tensor:
    """Its value, or its derivative by the arguments at these positions."""
    arguments = list(torch.broadcast_tensors(*arguments))
    if by:

        def total(*at: Tensor) -> Tensor:
            return apply_extern(name, function, list(at), by[:-1]).sum()

        return torch.func.grad(total, argnums=by[-1])(*arguments)
    result = function(*arguments)
    if not isinstance(result, Tensor) or (arguments and result.shape != arguments[0].shape):
        found = f"shape {list(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
        raise InputError(
            f"the extern `{name}` must work elementwise, and return a tensor shaped like its arguments, not {found}"
        )
    return result.to(arguments[0].dtype) if arguments else result
