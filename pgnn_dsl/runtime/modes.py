"""The modes that torch may be in, which only its private functions can tell."""

from contextlib import AbstractContextManager, nullcontext

import torch


def is_transformed() -> bool:
    """Inside `torch.func`, which hides whether a tensor requires a gradient."""
    return torch._C._are_functorch_transforms_active()


def is_autocasting() -> bool:
    return torch._C._is_any_autocast_enabled()


def without_autocast(device: torch.device) -> AbstractContextManager:
    if is_autocasting() and torch.amp.is_autocast_available(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()
