"""Turns what a caller passes into tensors, and refuses what cannot be an input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.runtime.inputs.names import declared_input, is_labelled
from pgnn_dsl.semantics.program import Input, Program

_USUAL = (torch.float32, torch.float64, torch.int64, torch.bool)


def as_tensors(program: Program, given: Mapping[str, Any]) -> tuple[dict[str, Tensor], frozenset[str]]:
    """The inputs and their masks, and the names of those that were Python numbers."""
    tensors: dict[str, Tensor] = {}
    numbers = set()
    for key, value in given.items():
        if key in program.inputs and _is_ready(value):
            tensors[key] = value
            continue
        if key in program.inputs and type(value) is Masked and _is_ready(value.values):
            tensors[key] = value.values
            tensors[mask_of(key)] = _mask(program.inputs[key], value.values, value)
            continue
        if is_labelled(value):
            from pgnn_dsl.runtime.inputs.labelled import Labelled  # It imports pandas.

            return as_tensors(program, Labelled.of(program, given).plain())
        is_column = hasattr(value, "iloc")
        source = declared_input(program, key, "; `laws.for_rows(frame)` reads a DataFrame" * is_column)
        if isinstance(value, np.ma.MaskedArray):
            value = Masked(value.data, ~np.ma.getmaskarray(value))
        values = value.values if isinstance(value, Masked) else value
        tensors[source.name] = tensor = as_tensor(values, f"`{source.name}`")
        if isinstance(values, int | float):
            numbers.add(source.name)
        if isinstance(value, Masked):
            tensors[mask_of(source.name)] = _mask(source, tensor, value)
    return tensors, frozenset(numbers)


def _is_ready(value: Any) -> bool:
    return type(value) is Tensor and value.dtype in _USUAL and value.layout is torch.strided


def as_tensor(value: Any, what: str) -> Tensor:
    if not isinstance(value, Tensor):
        if hasattr(value, "units") and hasattr(value, "magnitude"):
            raise InputError(f"{what} carries a unit; pass its magnitude in the unit that the file declares")
        try:
            array = np.asarray(value)
            if array.dtype.kind not in "biuf":
                raise TypeError
            # torch takes neither negative strides, nor foreign byte order, nor read-only memory.
            native = array.dtype.newbyteorder("=")
            dtype = np.float64 if native.itemsize > 8 else np.int64 if native.kind == "u" else native
            value = torch.from_numpy(np.require(array, dtype, ["C", "W"]))
        except (TypeError, ValueError, RuntimeError):
            found = f"{type(value).__name__}{f' of {value.dtype}' if hasattr(value, 'dtype') else ''}"
            raise InputError(f"{what} must be a tensor, a NumPy array or a number, not {found}") from None
    if value.is_complex() or value.layout != torch.strided:
        raise InputError(f"{what} must be real and dense, not a {value.layout} tensor of {value.dtype}")
    return value


def _mask(source: Input, values: Tensor, given: Masked) -> Tensor:
    valid = values == values if given.valid is None else given.valid
    if not _is_ready(valid):
        valid = as_tensor(valid, f"the mask of `{source.name}`")
    if valid.dtype != torch.bool:
        raise InputError(
            f"the mask of `{source.name}` must be boolean, not {valid.dtype}; compare it, as in `mask > 0`"
        )
    if isinstance(given.values, np.ma.MaskedArray):
        valid = valid & torch.from_numpy(~np.ma.getmaskarray(given.values))
    if valid.shape == values.shape:
        return valid
    if not source.axes and (*valid.shape, 1) == tuple(values.shape):
        return valid.unsqueeze(-1)
    if not source.axes and tuple(valid.shape) == (*values.shape, 1):
        return valid.squeeze(-1)
    # Which axis a shorter mask runs along would be a guess, unless it has them all and lacks only the batch.
    is_aligned = valid.ndim in (0, values.ndim) or valid.ndim == len(source.axes) <= values.ndim
    if not is_aligned or any(
        mine not in (1, theirs) for mine, theirs in zip(valid.shape[::-1], values.shape[::-1], strict=False)
    ):
        shapes = f"shape {list(valid.shape)}, but its values have {list(values.shape)}"
        raise InputError(f"the mask of `{source.name}` has {shapes}")
    return valid.expand(values.shape)
