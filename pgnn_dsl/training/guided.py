"""`attach`: any model, with laws."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from numbers import Real
from operator import add
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from pgnn_dsl.diagnostics.diagnostic import did_you_mean
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.reports.report import Report
from pgnn_dsl.runtime.inputs.names import declared_input
from pgnn_dsl.training.ranks import ALONE, Finished, Ranks, ranks_of
from pgnn_dsl.training.sparse.sparse_pass import SparsePass
from pgnn_dsl.training.weighting.measuring import Step
from pgnn_dsl.training.weighting.rules import RULES
from pgnn_dsl.training.weighting.weights import Weighting
from pgnn_dsl.training.wiring.naming import with_parts
from pgnn_dsl.training.wiring.running import Run, Wiring

if TYPE_CHECKING:
    from pgnn_dsl.runtime.constraints import Constraints
    from pgnn_dsl.runtime.rows.module import Rows


class Guided(torch.nn.Module):
    """Made by `attach`. In every method positional arguments go to the model, and keywords to the laws."""

    def __init__(
        self,
        model: torch.nn.Module,
        laws: "Constraints | Rows",
        wiring: Wiring,
        weighting: float | str,
        enforce: bool,
    ) -> None:
        super().__init__()
        self.model, self.laws, self.enforce, self._wiring = model, laws, enforce, wiring
        self._written = {each.name: each.weight for each in laws.program.constraints if each.weight}
        self.weighting = Weighting(weighting, self._written) if isinstance(weighting, str) else weighting
        self._sparse = SparsePass(laws.program)

    @property
    def weights(self) -> dict[str, float]:
        """What each constraint's term is now multiplied by."""
        return (
            dict.fromkeys((each.name for each in self.laws.program.constraints), 0.0) | self._active_weights()
        )

    def forward(self, /, *args: Any, **named: Any) -> Any:
        if args and isinstance(args[0], Finished):
            return args[0].loss
        if self.enforce:
            enforced = (
                torch.compiler.disable(self._enforced) if torch.compiler.is_compiling() else self._enforced
            )
            return enforced(args, named)
        for name in named:
            declared_input(self.laws.program, name)
        return self.model(*args)

    def loss(self, data_loss: Tensor | float, /, *args: Any, **named: Any) -> Tensor:
        """`data_loss` plus the weighted penalty on `model(*args)`. In training, automatic weights move."""
        if not (data_loss.numel() == 1 if isinstance(data_loss, Tensor) else isinstance(data_loss, Real)):
            came = type(data_loss).__name__
            came = f"a tensor of shape {list(data_loss.shape)}" if isinstance(data_loss, Tensor) else came
            raise InputError(f"`loss` takes the data loss first, which must be one number, not {came}")
        return self._loss(data_loss, args, named)

    def penalty(self, /, *args: Any, **named: Any) -> Tensor:
        """The weighted penalty on `model(*args)`, with the weights as they are."""
        return self._loss(None, args, named)

    def terms(self, /, *args: Any, **named: Any) -> dict[str, Tensor]:
        """Each constraint's term on `model(*args)`, before its weight."""
        return self.laws.terms(self._law_inputs(args, named))

    def report(self, /, *args: Any, **named: Any) -> Report:
        """How well `guided(*args)` obeys the laws."""
        with torch.no_grad():
            run = self._wiring.run(self.model, self.laws, args, named)
            return self.laws.report(run.with_values(self._projected(run)) if self.enforce else run.given)

    def _law_inputs(self, args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Runs the model on the unlabelled points, and names its outputs."""
        return self._wiring.run(partial(self._sparse, self.model), self.laws, args, named).given

    def _loss(self, data_loss: Tensor | float | None, args: tuple[Any, ...], named: dict[str, Any]) -> Tensor:
        is_training = self.training and torch.is_grad_enabled()
        ranks = ranks_of(self, self.model, self.laws) if is_training else ALONE
        given, weighting = self._law_inputs(args, named), self.weighting
        if not isinstance(weighting, Weighting) and weighting and ranks.size == 1:
            penalty = weighting * self.laws(given)
        else:
            by_terms = self._penalty_by_terms
            by_terms = torch.compiler.disable(by_terms) if torch.compiler.is_compiling() else by_terms
            penalty = by_terms(given, data_loss if is_training else None, ranks)
        return ranks.synchronised(self, penalty if data_loss is None else data_loss + penalty)

    def _penalty_by_terms(
        self, given: dict[str, Any], data_loss: Tensor | float | None, ranks: Ranks
    ) -> Tensor:
        call = self.laws.bind(given)
        if not self.weighting or not self._written:
            return call.zero()
        terms = ranks.parts(
            call, {name: term for name, term in call.terms().items() if name in self._written}
        )
        if isinstance(self.weighting, Weighting) and data_loss is not None:
            self.weighting.update(Step(call, data_loss, terms, ranks), self.parameters())
        return reduce(add, [weight * terms[name] for name, weight in self._active_weights().items()])

    def _active_weights(self) -> dict[str, float]:
        if isinstance(self.weighting, Weighting):
            return self.weighting.weights
        return {name: self.weighting * weight for name, weight in self._written.items()}

    def _enforced(self, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        run = self._wiring.run(self.model, self.laws, args, named)
        return with_parts(run.result, self._wiring.outputs, self.laws.program, self._projected(run))

    def _projected(self, run: Run) -> dict[str, Tensor]:
        inputs = self.laws.program.inputs
        return self.laws.project(
            run.given, adjust=[name for name in run.outputs if inputs[name].kind == "real"]
        )


def attach(
    model: torch.nn.Module,
    laws: "Constraints | Rows",
    *,
    outputs: str | Sequence[str | None] | None = None,
    inputs: str | Sequence[str | None] | None = None,
    weighting: float | str = 1.0,
    enforce: bool = False,
) -> Guided:
    """A module that holds both, and gives the loss to train with.

    Args:
        outputs: The name of the model's output, or a list for its columns or a tuple's items. None skips one.
            A dict needs none.
        inputs: Likewise for the model's first argument, so that the laws can read it and differentiate by it.
        weighting: A factor on the penalty, or "balanced" or "lagrangian" for weights that set themselves.
        enforce: Whether calling the module projects the model's output onto the constraints.
    """
    if not callable(model) or (hasattr(model, "bind") and not hasattr(laws, "bind")):
        raise InputError(
            f"`attach` takes the model first and the laws second, not {type(model).__name__} first"
        )
    if not hasattr(laws, "bind"):
        raise InputError(f"`attach` takes the laws that `load` or `loads` returns, not {type(laws).__name__}")
    if not isinstance(enforce, bool):
        raise InputError(f"`enforce` must be True or False, not {enforce!r}")
    return Guided(model, laws, Wiring(laws.program, outputs, inputs), _checked(weighting), enforce)


def _checked(weighting: object) -> float | str:
    if isinstance(weighting, str) and weighting in RULES:
        return weighting
    if isinstance(weighting, Real) and not isinstance(weighting, bool) and 0 <= float(weighting) < math.inf:
        return float(weighting)
    hint = did_you_mean(weighting, RULES) if isinstance(weighting, str) else ""
    raise InputError(
        f'`weighting` must be "balanced", "lagrangian" or a finite number, 0 or more, not {weighting!r}'
        + f"; {hint}" * bool(hint)
    )
