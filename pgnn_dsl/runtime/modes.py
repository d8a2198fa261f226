"""The modes that torch may be in, which only its private functions can tell."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch.autograd import forward_ad


def is_transformed() -> bool:
    """Inside `torch.func`, which hides whether a tensor requires a gradient."""
    return torch._C._are_functorch_transforms_active()


def sees_numbers() -> bool:
    """False while torch records or transforms operations, which must then all be its own."""
    return (
        not is_transformed()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._is_tracing()
        and forward_ad._current_level < 0
    )


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """Inside `torch.func`, the ordinary tensor that holds the values of all a vmap's slices."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def is_autocasting() -> bool:
    return torch._C._is_any_autocast_enabled()


def without_autocast(device: torch.device) -> AbstractContextManager:
    if is_autocasting() and torch.amp.is_autocast_available(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()
