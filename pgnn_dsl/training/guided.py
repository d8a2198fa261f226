"""`attach`: any model, with laws."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.reports.report import Report
from pgnn_dsl.runtime.constraints import Constraints
from pgnn_dsl.runtime.inputs import declared_input
from pgnn_dsl.training.wiring import Wiring


class Guided(torch.nn.Module):
    """Made by `attach`. In every method positional arguments go to the model, and keywords to the laws."""

    def __init__(self, model: torch.nn.Module, laws: Constraints, wiring: Wiring, weighting: float) -> None:
        super().__init__()
        self.model, self.laws, self.weighting, self._wiring = model, laws, weighting, wiring

    def forward(self, /, *args: Any, **named: Any) -> Any:
        for name in named:
            declared_input(self.laws.program, name)
        return self.model(*args)

    def loss(self, data_loss: Tensor, /, *args: Any, **named: Any) -> Tensor:
        """`data_loss` plus the weighted penalty on `model(*args)`."""
        if not isinstance(data_loss, Real) and getattr(data_loss, "shape", None) not in ((), (1,)):
            came = (
                f"shape {list(data_loss.shape)}"
                if isinstance(data_loss, Tensor)
                else type(data_loss).__name__
            )
            raise InputError(f"`loss` takes the data loss first, which must be one number, not of {came}")
        return data_loss + self.penalty(*args, **named)

    def penalty(self, /, *args: Any, **named: Any) -> Tensor:
        """The weighted penalty on `model(*args)`."""
        given = self._law_inputs(args, named)
        return self.weighting * self.laws(given) if self.weighting else self.laws.bind(given).zero()

    def report(self, /, *args: Any, **named: Any) -> Report:
        """How well `guided(*args)` obeys the laws."""
        with torch.no_grad():
            return self.laws.report(self._law_inputs(args, named))

    def _law_inputs(self, args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Runs the model on the unlabelled points, and names its outputs."""
        return self._wiring.run(self.model, self.laws, args, named).given


def attach(
    model: torch.nn.Module,
    laws: Constraints,
    *,
    outputs: str | Sequence[str | None] | None = None,
    inputs: str | Sequence[str | None] | None = None,
    weighting: float = 1.0,
) -> Guided:
    if not callable(model) or hasattr(model, "program"):
        raise InputError(
            f"`attach` takes the model first and the laws second, not {type(model).__name__} first"
        )
    if not hasattr(laws, "program"):
        raise InputError(f"`attach` takes the laws that `load` or `loads` returns, not {type(laws).__name__}")
    if not isinstance(weighting, Real) or not 0 <= float(weighting) < math.inf:
        raise InputError(f"`weighting` must be a finite number, 0 or more, not {weighting!r}")
    return Guided(model, laws, Wiring(laws.program, outputs, inputs), float(weighting))
