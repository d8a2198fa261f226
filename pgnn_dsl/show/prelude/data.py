"""An exported module's inputs: the shape rules, and reading at subscripts."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.show.prelude.declared import (
    BOOL_INPUTS,
    CONSTRAINTS,
    DIMS,
    INDEX_INPUTS,
    INPUTS,
    NEEDS_FLOAT64,
)


class Data:
    """One call's inputs, checked against their declarations."""

    def __init__(
        self, given: Mapping[str, Any], params: Any, functions: Mapping[str, Callable[..., Tensor]]
    ) -> None:
        read = {name for *_, reads in CONSTRAINTS.values() for name in reads}
        if not read <= set(given) <= set(INPUTS):
            raise ValueError(f"the inputs must be {sorted(read)}, not {sorted(given)}")
        self.params, self.functions = params, functions
        self.given = {name: as_tensor(name, value) for name, value in given.items()}
        self.sizes = axis_lengths(self.given)
        self.batch, self.batched = batch_shape(self.given)
        self.device = next((each.device for each in self.given.values() if not each.is_cpu), None)
        self.derivatives: dict[tuple[str, ...], Tensor] = {}

        real = read - {*BOOL_INPUTS, *INDEX_INPUTS}
        numbers = {name for name in real if isinstance(given[name], int | float)}
        dtypes = {self.given[name].dtype for name in real - numbers}
        floats = {dtype for dtype in dtypes if dtype.is_floating_point}
        is_double = torch.float64 in floats or (numbers and not floats)
        self.result_dtype = torch.float64 if is_double else torch.float32
        has_long_numbers = NEEDS_FLOAT64 or dtypes & {torch.int32, torch.int64}
        self.dtype = torch.float64 if has_long_numbers else self.result_dtype

    def __getitem__(self, name: str) -> "Array":
        values = self.flat(name).to(self.device)
        if name not in BOOL_INPUTS and name not in INDEX_INPUTS:
            return Array(values.to(self.dtype))
        count = 2 if name in BOOL_INPUTS else self.size(INDEX_INPUTS[name])
        whole = values.long()
        if ((whole != values) | (whole < 0) | (whole >= count)).any():
            raise ValueError(f"`{name}` must hold whole numbers from 0 to {count - 1}")
        return Array(whole.bool() if name in BOOL_INPUTS else whole)

    def flat(self, name: str) -> Tensor:
        """An input with all its batch dimensions in one, which has length 1 if the input is shared."""
        samples = math.prod(self.batch) if name in self.batched else 1
        return self.given[name].reshape(samples, *(self.sizes[axis] for axis in INPUTS[name]))

    def param(self, name: str) -> Tensor:
        return self.params[name].to(self.device, self.dtype).view([1] * DIMS)

    def size(self, axis: str) -> int:
        if axis not in self.sizes:
            raise ValueError(f"the length of the axis `{axis}` is needed, and no input has that axis")
        return self.sizes[axis]

    def index(self, dim: int, points: range, may_be_empty: bool = False) -> Tensor:
        """The values of an index, along its own dimension."""
        self.require(may_be_empty or len(points))
        shape = [len(points) if each == dim else 1 for each in range(DIMS)]
        return (points.start + torch.arange(len(points), device=self.device)).view(shape)

    def require(self, points: Any) -> None:
        if not points:
            raise ValueError(
                f"an axis is too short for a constraint's subscripts: the lengths are {self.sizes}"
            )

    def constant(self, value: float, dtype: torch.dtype | None = None) -> Tensor:
        return torch.full([1] * DIMS, value, dtype=dtype or self.dtype, device=self.device)

    def zero(self) -> Tensor:
        """With gradients, all zero, for whatever requires them."""
        touched = [each.flatten()[:0].sum() for each in (*self.given.values(), *self.params.parameters())]
        return sum(touched, self.constant(0).sum()).to(self.result_dtype)


def as_tensor(name: str, value: Any) -> Tensor:
    if isinstance(value, int | float):
        return torch.tensor(value, dtype=torch.float64)
    if not isinstance(value, Tensor) and (not hasattr(value, "dtype") or hasattr(value, "mask")):
        raise ValueError(f"`{name}` must be a tensor, a plain NumPy array or a number, not {type(value)}")
    tensor = value if isinstance(value, Tensor) else torch.tensor(value.copy())
    if tensor.is_complex() or (name in INDEX_INPUTS and tensor.dtype == torch.bool):
        raise ValueError(f"`{name}` cannot be {tensor.dtype}")
    return tensor


def axis_lengths(given: Mapping[str, Tensor]) -> dict[str, int]:
    """An input's last dimensions are its axes, and an axis has one length in all inputs."""
    sizes: dict[str, int] = {}
    for name, values in given.items():
        axes, shape = INPUTS[name], list(values.shape)
        if len(shape) < len(axes):
            raise ValueError(f"`{name}` must end in the axes {list(axes)}, but its shape is {shape}")
        for axis, length in zip(axes, shape[len(shape) - len(axes) :], strict=True):
            if sizes.setdefault(axis, length) != length:
                raise ValueError(
                    f"the axis `{axis}` has length {length} in `{name}`, but {sizes[axis]} elsewhere"
                )
    return sizes


def batch_shape(given: Mapping[str, Tensor]) -> tuple[tuple[int, ...], set[str]]:
    """The dimensions before the axes, and the inputs that have them. Without axes, [N, 1] may mean [N]."""
    readings = {}
    for name, values in given.items():
        leading = tuple(values.shape[: values.ndim - len(INPUTS[name])])
        found = [leading[:-1], leading] if not INPUTS[name] and leading[-1:] == (1,) else [leading]
        if found[0]:
            readings[name] = found
    for batch in next(iter(readings.values()), [()]):
        if all(batch in found for found in readings.values()):
            return batch, set(readings)
    batches = {name: list(found[0]) for name, found in readings.items()}
    raise ValueError(f"inputs must have the same batch dimensions or none, but these have {batches}")


class Array:
    """An input that takes indices as subscripts. One off its axis is clamped: that value goes unused."""

    def __init__(self, values: Tensor) -> None:
        self.values = values

    def __getitem__(self, subscripts: Any) -> Tensor:
        values = self.values
        sample = torch.arange(len(values), device=values.device).view(len(values), *[1] * (DIMS - 1))
        subscripts = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        places = [
            torch.as_tensor(each, device=values.device).clamp(0, length - 1)
            for each, length in zip(subscripts, values.shape[1:], strict=True)
        ]
        shape = torch.broadcast_tensors(sample, *places)[0].shape
        if not values.numel() or not shape.numel():
            return values.flatten()[:0].sum().to(values.dtype).expand(shape)
        varying = [dim for place in places for dim, length in enumerate(place.shape) if length > 1]
        if 0 in varying or varying != sorted(set(varying)):
            return values[sample, *places]
        for dim, place in enumerate((each.flatten() for each in places), 1):
            is_slice = place.is_cpu and bool((place.diff() == 1).all())
            values = (
                values.narrow(dim, int(place[0]), len(place)) if is_slice else values.index_select(dim, place)
            )
        return values.reshape(shape)
