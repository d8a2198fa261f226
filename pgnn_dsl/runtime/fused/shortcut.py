"""The way straight to a kernel, for inputs that are just like those of the last call."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.guards import TensorGuards

from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.fused.routing import Group
from pgnn_dsl.runtime.inputs.kinds import as_kind
from pgnn_dsl.runtime.modes import sees_numbers


class Shortcut:
    """On a small input, binding takes longer than the kernel does."""

    def __init__(self, call: Call, group: Group) -> None:
        self._names, self._is_tracking = tuple(call.raw), torch.is_grad_enabled()
        # As torch.compile does, this compares type, dtype, device, shape, strides and requires_grad.
        options = {"dynamic_dims_sizes": None, "dynamic_dims_strides": None}
        self._are_alike = TensorGuards(*call.raw.values(), **options).check
        self._read = [name for name, _ in group.sources]
        self._fused = group.compiled_for([call.raw[name] for name in self._read])
        self._indices, self._sizes = call.schedule.unready, call.schedule.layout.sizes

    @classmethod
    def of(cls, call: Call) -> "Shortcut | None":
        """None unless one kernel gives the total from the caller's tensors as they are."""
        groups, left = call.route(is_total=True)
        if len(groups) != 1 or left:
            return None
        are_ready = all(
            each is call.raw.get(name) and each.is_contiguous() for name, each in call.tensors.items()
        )
        return cls(call, groups[0]) if are_ready else None

    def fits(self, given: Mapping[str, Any]) -> bool:
        return (
            tuple(given) == self._names
            and self._are_alike(*given.values())
            and torch.is_grad_enabled() is self._is_tracking
            and sees_numbers()
        )

    def total(self, given: Mapping[str, Tensor]) -> Tensor:
        for source in self._indices:
            as_kind(source, given[source.name], None, self._sizes)
        return self._fused([given[name] for name in self._read])[0]
