"""Checks the values of `bool` and `index` inputs."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.modes import sees_numbers, unwrapped
from pgnn_dsl.semantics.program import Input


def as_kind(source: Input, values: Tensor, valid: Tensor | None, sizes: Mapping[str, int]) -> Tensor:
    """A `bool` or an `index` input, checked, as booleans or as int64."""
    if source.kind == "bool" and values.dtype == torch.bool:
        return values
    if values.dtype == torch.bool:
        raise InputError(
            f"`{source.name}` must hold integers that pick points of `{source.points_of}`, not booleans"
        )
    values = values if valid is None else values.where(valid, 0)
    count = sizes.get(source.points_of or "", 2 if source.kind == "bool" else 1 << 62)
    converted = values if values.dtype == torch.int64 else values.to(torch.int64)
    if values.numel() and not _is_within(values, converted, count):
        wrong = ((converted < 0) | (converted >= count) | (converted != values)).nonzero()[0].tolist()
        expected = (
            "True and False, or 1 and 0"
            if source.kind == "bool"
            else f"points of `{source.points_of}`, from 0 to {count - 1}"
        )
        found = f"{source.name}{wrong or ''} is {values[tuple(wrong)].item()}"
        raise InputError(f"`{source.name}` must hold {expected}, but {found}")
    return converted.bool() if source.kind == "bool" else converted


def _is_within(values: Tensor, converted: Tensor, count: int) -> bool:
    values, converted = unwrapped(values), unwrapped(converted)
    is_whole = (converted == values).all() if values.is_floating_point() else True
    if values.is_cpu and type(values) is Tensor and sees_numbers():
        # As unsigned numbers, negative ones are the largest.
        return bool(is_whole) and converted.numpy().view(np.uint64).max() < count
    # Reading the answer would stall a GPU, and is impossible while a graph is traced.
    low, high = torch.aminmax(converted)
    torch._assert_async(
        (low >= 0) & (high < count) & is_whole,
        "an index or bool input is out of range or not whole",
    )
    return True
