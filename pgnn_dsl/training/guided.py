"""`attach`: any model, with laws."""

from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.runtime.constraints import Constraints


class Guided(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, laws: Constraints, outputs: str, weighting: float) -> None:
        super().__init__()
        self.model, self.laws, self.outputs, self.weighting = model, laws, outputs, weighting

    def forward(self, *args: Any) -> Any:
        return self.model(*args)

    def penalty(self, *args: Any, **named: Any) -> Tensor:
        return self.weighting * self.laws({self.outputs: self.model(*args).squeeze(-1)}, **named)

    def loss(self, data_loss: Tensor, *args: Any, **named: Any) -> Tensor:
        return data_loss + self.penalty(*args, **named)


def attach(model: torch.nn.Module, laws: Constraints, *, outputs: str, weighting: float = 1.0) -> Guided:
    return Guided(model, laws, outputs, weighting)
