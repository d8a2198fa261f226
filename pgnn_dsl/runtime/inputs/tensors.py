"""Turns what a caller passes into tensors, and refuses what cannot be an input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.runtime.fused.routing import sees_numbers
from pgnn_dsl.runtime.inputs.masks import Masked
from pgnn_dsl.semantics.program import Input, Program
from pgnn_dsl.syntax.literals import canonical_name

_USUAL = (torch.float32, torch.float64, torch.int64, torch.bool)
DATASET = "(dataset)"  # The key of an xarray Dataset among the inputs, until its variables are picked.


def merged(mapping: Mapping[str, Any] | None, keywords: dict[str, Any]) -> dict[str, Any]:
    if mapping is None:
        return keywords
    if not hasattr(mapping, "keys"):
        raise InputError(
            f"pass inputs by name, as in laws(T=T) or laws({{'T': T}}), not as a {type(mapping).__name__}"
        )
    return {DATASET: mapping, **keywords} if hasattr(mapping, "data_vars") else {**mapping, **keywords}


def is_labelled(value: Any) -> bool:
    """Whether it is an xarray object, masked or not."""
    kind = type(value.values if isinstance(value, Masked) else value)
    return hasattr(kind, "coords") and hasattr(kind, "dims")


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


def declared_input(program: Program, key: object, advice: str = "") -> Input:
    name = canonical_name(str(key))
    if name in program.inputs:
        return program.inputs[name]
    hint = did_you_mean(
        name, program.inputs, f"the inputs are {', '.join(list(program.inputs)[:50]) or 'none'}"
    )
    if name in program.constants:
        hint = f"it is a `const`, which load(..., constants={{'{name}': ...}}) sets"
    elif name in program.params:
        hint = "it is a `param`, which is learned"
    raise InputError(f"`{key}` is not an input of these laws; {hint}{advice}")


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
    if torch._C._functorch.is_batchedtensor(values):
        return True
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
