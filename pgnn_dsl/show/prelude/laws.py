"""The exported module's public class."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.show.prelude.data import Data
from pgnn_dsl.show.prelude.declared import CONSTRAINTS, EXTERNS, PARAMS


class Laws(torch.nn.Module):
    """Calling it gives the weighted sum of the terms. Inputs come as a mapping, as keywords, or both."""

    def __init__(self, functions: Mapping[str, Callable[..., Tensor]] | None = None) -> None:
        super().__init__()
        self.params, self.functions = Params(), dict(functions or {})
        if set(self.functions) != set(EXTERNS):
            raise ValueError(f"`functions` must hold {list(EXTERNS)}, not {list(self.functions)}")
        for name, function in self.functions.items():
            if isinstance(function, torch.nn.Module):
                self.add_module(f"extern_{name}", function)

    def forward(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Tensor:
        data = Data({**(inputs or {}), **named}, self.params, self.functions)
        terms = [weight * term(data, name) for name, (_, weight, _, _) in CONSTRAINTS.items() if weight]
        return torch.stack(terms).sum() if terms else data.zero()

    def terms(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Tensor]:
        """Each constraint's term, before its weight."""
        data = Data({**(inputs or {}), **named}, self.params, self.functions)
        return {name: term(data, name) for name in CONSTRAINTS}

    def residuals(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Tensor]:
        """Each constraint's signed residuals; NaN where an instance is dropped."""
        data = Data({**(inputs or {}), **named}, self.params, self.functions)
        found = {name: instances(data, name) for name in CONSTRAINTS}
        return {
            name: residual.where(keep, math.nan).to(data.result_dtype)
            for name, (residual, _, keep) in found.items()
        }


def instances(data: Data, name: str) -> list[Tensor]:
    """A constraint's residuals, its penalties, and which are kept: along the batch and then its indices."""
    function, _, _, reads = CONSTRAINTS[name]
    indices, *values = function(data)
    batch = data.batch if data.batched.intersection(reads) else ()
    lengths = [index.numel() for index in indices]
    flat = (math.prod(batch), *lengths)
    return [each.reshape(each.shape[: len(flat)]).expand(flat).reshape((*batch, *lengths)) for each in values]


def term(data: Data, name: str) -> Tensor:
    _, penalty, keep = instances(data, name)
    total = penalty.where(keep, 0).sum()
    return (total / keep.sum().clamp(min=1) if CONSTRAINTS[name][2] == "mean" else total).to(
        data.result_dtype
    )


class Params(torch.nn.Module):
    """The learned numbers, by name. One that has left its bounds is put back when it is read."""

    def __init__(self) -> None:
        super().__init__()
        limits = torch.finfo(torch.get_default_dtype())
        for name, (initial, _, _) in PARAMS.items():
            dtype = None if not initial or limits.tiny < abs(initial) < limits.max else torch.float64
            self.register_parameter(f"{name}_value", torch.nn.Parameter(torch.tensor(initial, dtype=dtype)))

    def __getitem__(self, name: str) -> Tensor:
        (_, low, high), value = PARAMS[name], getattr(self, f"{name}_value")
        if low is not None or high is not None:
            value.data.clamp_(low, high)
        return value
