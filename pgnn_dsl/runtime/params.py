"""The numbers that a file declares with `param`."""

import math
from collections.abc import Iterator, Mapping
from functools import cache

import torch
from torch import Tensor

from pgnn_dsl.runtime.modes import is_transformed
from pgnn_dsl.semantics.program import Param
from pgnn_dsl.syntax.literals import canonical_name


class Params(torch.nn.Module):
    """Reads like a dict of tensors, in physical units.

    A value that an optimiser has pushed past a bound is put back on it whenever it is read. Unlike a
    sigmoid, that can reach the bound, and leave it again.
    """

    def __init__(self, declared: Mapping[str, Param]) -> None:
        super().__init__()
        self._bounds = {name: (param.low, param.high) for name, param in declared.items()}
        limits = torch.finfo(torch.get_default_dtype())
        for name, param in declared.items():
            fits = not param.initial or limits.tiny < abs(param.initial) < limits.max
            value = torch.tensor(param.initial, dtype=None if fits else torch.float64)
            self.register_parameter(_attribute(name), torch.nn.Parameter(value))

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._bounds:
            name = canonical_name(name)
        low, high = self._bounds[name]
        value = getattr(self, _attribute(name))
        if low is None and high is None:
            return value
        if type(value) is torch.nn.Parameter and not torch.compiler.is_compiling() and not is_transformed():
            value.data.clamp_(_inward(low, 1, value.dtype), _inward(high, -1, value.dtype))
            return value
        inside = value.detach().clamp(low, high)  # Nothing may be changed in place here.
        return inside + (value - value.detach())

    def __iter__(self) -> Iterator[str]:
        return iter(self._bounds)

    def __len__(self) -> int:
        return len(self._bounds)

    def keys(self) -> list[str]:
        return list(self._bounds)

    def values(self) -> list[Tensor]:
        return [self[name] for name in self._bounds]

    def items(self) -> list[tuple[str, Tensor]]:
        return [(name, self[name]) for name in self._bounds]

    def _save_to_state_dict(self, destination: dict, prefix: str, keep_vars: bool) -> None:
        self.values()
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value.item():.6g}" for name, value in self.items())


def _attribute(name: str) -> str:
    """A param may be called `training` or `keys`."""
    return f"{name}_value"


@cache
def _inward(bound: float | None, direction: int, dtype: torch.dtype) -> float | None:
    """The nearest number of this dtype that is not past the bound."""
    if bound is None:
        return None
    rounded = torch.tensor(bound, dtype=dtype)
    if (rounded.item() - bound) * direction < 0:
        rounded = rounded.nextafter(torch.tensor(direction * math.inf, dtype=dtype))
    return rounded.item()
