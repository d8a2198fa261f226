"""The elements of the adjusted inputs as one vector, in physical units."""

import numpy as np
import torch
from torch import Tensor

from pgnn_dsl.plan.forms import mask_of
from pgnn_dsl.runtime.call import Call
from pgnn_dsl.runtime.inputs.scaling import Scaling
from pgnn_dsl.runtime.projection.system import Array

_UNSCALED = Scaling(0.0, 1.0)


class Elements:
    def __init__(self, call: Call, names: list[str]) -> None:
        self.sources = frozenset((name, ()) for name in names)
        self._raw = {name: call.raw[name].detach() for name in names}
        self._scalings = {name: call.setting.scalings.get(name, _UNSCALED) for name in names}
        self._ends = np.cumsum([each.numel() for each in self._raw.values()])
        self.given = self.joined([call.tensors[name] for name in names])
        # Distances are measured in the numbers that the caller passed.
        self.spread = self.joined([each.std for each in self._scalings.values()])
        self._mean = self.joined([each.mean for each in self._scalings.values()])
        arrays = call.data().arrays
        self.numbers: dict[str, Tensor] = {}  # Each element's place in the vector, or -1 if it is masked.
        for name, end in zip(names, self._ends, strict=True):
            values, valid = arrays[name, ()], arrays.get((mask_of(name), ()))
            numbers = torch.arange(end - values.numel(), end, device=call.device).view(values.shape)
            self.numbers[name] = numbers if valid is None else numbers.where(valid, -1)

    def joined(self, tensors: list[Tensor | float]) -> Array:
        """One for each input, which broadcasts to its shape."""
        doubles = (torch.as_tensor(each, dtype=torch.float64).detach().cpu() for each in tensors)
        pairs = zip(doubles, self._raw.values(), strict=True)
        return torch.cat([each.expand(raw.shape).flatten() for each, raw in pairs]).numpy()

    def split(self, vector: Array) -> dict[str, Tensor]:
        """In each input's own shape, dtype and device."""
        pairs = zip(self._raw.items(), np.split(vector, self._ends[:-1]), strict=True)
        return {name: torch.from_numpy(part).view(raw.shape).to(raw) for (name, raw), part in pairs}

    def outputs(self, values: Array) -> dict[str, Tensor]:
        """As the caller passed them. An element that has not moved is the same bit for bit."""
        moved = self.split(((values != self.given) & ~np.isnan(self.given)).astype(float))
        rounded = self.split((values - self._mean) / self.spread)
        return {name: rounded[name].where(moved[name] > 0, raw) for name, raw in self._raw.items()}

    def physical(self, outputs: dict[str, Tensor]) -> Array:
        return self.joined(list(outputs.values())) * self.spread + self._mean

    def resolution(self, values: Array) -> Array:
        """How far apart the numbers that each element can hold are, near these values."""
        formats = [torch.finfo(raw.dtype) for raw in self._raw.values()]
        epsilon, tiny = (
            self.joined([each.eps for each in formats]),
            self.joined([each.tiny for each in formats]),
        )
        stored = epsilon * (abs(values - self._mean) + tiny * self.spread)
        return np.maximum(stored, np.finfo(float).eps * (abs(values) + abs(self.given)))
