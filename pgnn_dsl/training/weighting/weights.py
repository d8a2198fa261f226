"""When to measure and to update the weights, and the state that a checkpoint holds."""

import math
from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import torch
import torch._functorch.config
from torch import Tensor

from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.runtime.modes import is_transformed
from pgnn_dsl.training.weighting.measuring import Step
from pgnn_dsl.training.weighting.rules import INTERVAL, RULES, SETTLING, Progress, Track

_EARLY_INTERVAL = 3
_JUMP = 100  # A term that grows by this factor is measured at once.
_LARGEST = 1e37  # So that a weight is finite in float32.


class Weighting(torch.nn.Module):
    """The state is Python numbers: `.half()` cannot round it, nor an update reach an earlier loss."""

    def __init__(self, rule: str, initial: dict[str, float]) -> None:
        super().__init__()
        _allow_repeated_backward()
        self.rule, self._initial = rule, initial
        self._tracks = {name: Track(weight) for name, weight in initial.items()}
        self._steps = self._measured_at = 0
        # The last that was not 0. Without data, each term's gradient is made this long.
        self._data_norm = 1.0

    @property
    def weights(self) -> dict[str, float]:
        return {name: track.weight for name, track in self._tracks.items()}

    def update(self, step: Step, parameters: Iterable[Tensor]) -> None:
        if is_transformed():
            raise InputError(
                f'weighting="{self.rule}" cannot update inside torch.func; there, add `guided.penalty(...)`, '
                "which uses the weights as they are, to the data loss"
            )
        if not self._tracks:
            return
        data_loss, terms = step.values()
        if not all(map(math.isfinite, (data_loss, *terms))):
            return
        if self._is_due(terms):
            self._measure(step, [each for each in parameters if each.requires_grad], data_loss, terms)
        self._steps += 1

    def _is_due(self, terms: list[float]) -> bool:
        # A measurement costs a backward pass for each term.
        interval = (_EARLY_INTERVAL if self._steps < SETTLING else INTERVAL) * (1 + len(terms) // 10)
        return (
            not self._steps
            or self._steps - self._measured_at >= interval
            or any(term > _JUMP * each.level for term, each in zip(terms, self._tracks.values(), strict=True))
        )

    def _measure(self, step: Step, parameters: list[Tensor], data_loss: float, terms: list[float]) -> None:
        data_norm = step.gradient_norm(step.data_loss, parameters)
        if 0 < data_norm < math.inf:
            self._data_norm = data_norm
        progress = self._progress(step, parameters, data_loss, terms, data_norm)
        for (name, track), term, share in zip(
            self._tracks.items(), terms, step.violated_shares(), strict=True
        ):
            track.level = max(term, track.level / 2)
            norm = step.gradient_norm(step.terms[name], parameters, term) if share and term else 0.0
            if not track.ratio:
                # Any other weight for a law that holds would depend on its unit. One that is violated, but
                # not by way of these parameters, cannot be measured and must not be lost.
                track.weight = self._initial[name] if share and not norm else 0.0
            if self._data_norm / _LARGEST < norm < math.inf:
                track.observe(self._data_norm / norm, share)
                RULES[self.rule](track, progress)
        self._measured_at = self._steps

    def _progress(
        self, step: Step, parameters: list[Tensor], data_loss: float, terms: list[float], data_norm: float
    ) -> Progress:
        elapsed, weights = self._steps - self._measured_at, self.weights
        if self._steps < SETTLING:
            return Progress(self._steps, elapsed, 0.0, 1.0)
        penalty = sum(weight * term for weight, term in zip(weights.values(), terms, strict=True))
        total = step.data_loss + sum(weight * step.terms[name] for name, weight in weights.items())
        imbalance = step.gradient_norm(total, parameters) / data_norm if data_norm else 1.0
        return Progress(self._steps, elapsed, penalty / data_loss if data_loss > 0 else 0.0, imbalance)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        _allow_repeated_backward()

    def get_extra_state(self) -> Tensor:
        tracks = (number for track in self._tracks.values() for number in astuple(track))
        state = [list(RULES).index(self.rule), self._steps, self._measured_at, self._data_norm, *tracks]
        return torch.tensor(state, dtype=torch.float64, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        own = self.get_extra_state()
        if state.shape != own.shape or state[0].item() != own[0].item():
            raise InputError(
                f'this state was not saved with weighting="{self.rule}" and {len(self._tracks)} constraints'
            )
        _, steps, measured_at, self._data_norm = state[:4].tolist()
        self._steps, self._measured_at = int(steps), int(measured_at)
        rows = state[4:].reshape(-1, len(astuple(Track(0)))).tolist()
        self._tracks = {name: Track(*row) for name, row in zip(self._tracks, rows, strict=True)}

    def extra_repr(self) -> str:
        return self.rule


def _allow_repeated_backward() -> None:
    """A compiled graph would overwrite its saved tensors in the first backward pass, and refuse a second."""
    torch._functorch.config.donated_buffer = False
