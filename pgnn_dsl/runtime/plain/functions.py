"""Built-in functions and the caller's own, applied to tensors."""

from collections.abc import Callable
from operator import attrgetter

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.plain.guards import may_need_gradient
from pgnn_dsl.semantics.builtins import BUILTINS


def apply_builtin(name: str, arguments: list[Tensor]) -> Tensor:
    if name == "clamp":  # In one step, torch loses the gradient of equal bounds and fails on some shapes.
        return arguments[0].clamp_min(arguments[1]).clamp_max(arguments[2])
    return attrgetter(str(BUILTINS[name].torch))(torch)(*arguments)


def apply_root(base: Tensor, exponent: Tensor | float = 0.5) -> Tensor:
    """A power whose slope at a base of 0 is taken as 0 where it would be infinite."""
    if not isinstance(exponent, Tensor) and not (0 < exponent < 1 and may_need_gradient(base)):
        return base**exponent
    is_nonzero = base != 0
    if not isinstance(exponent, Tensor):
        return base.where(is_nonzero, 1) ** exponent * is_nonzero
    is_regular = is_nonzero | (exponent >= 1)
    return (base.where(is_regular, 1) ** exponent).where(is_regular, 0 ** exponent.detach())


def apply_extern(
    name: str,
    function: Callable[..., Tensor],
    arguments: list[Tensor],
    by: tuple[int, ...],
    training_dtype: torch.dtype | None,
) -> Tensor:
    """Its value, or its derivative by the arguments at these positions. A report gives `training_dtype`."""
    arguments = list(torch.broadcast_tensors(*arguments))
    if by:

        def total(*at: Tensor) -> Tensor:
            return apply_extern(name, function, list(at), by[:-1], training_dtype).sum()

        return torch.func.grad(total, argnums=by[-1])(*arguments)
    try:
        result = function(*arguments)
    except RuntimeError:
        if training_dtype is None:
            raise
        result = function(*(each.to(training_dtype) for each in arguments))  # Its weights refuse float64.
    if not isinstance(result, Tensor) or (arguments and result.shape != arguments[0].shape):
        found = f"shape {list(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
        raise InputError(
            f"the extern `{name}` must work elementwise, and return a tensor shaped like its arguments, "
            f"not {found}"
        )
    return result.to(arguments[0].dtype) if arguments else result
