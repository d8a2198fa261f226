"""How one constraint's weight follows from what has been measured.

All of it is in units of |∇ data loss| / |∇ term|, so the unit that a constraint is written in cancels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

INTERVAL = 20  # Steps between measurements.
SETTLING = 60  # Steps in which a fresh model's gradients change by orders of magnitude.

_SMOOTHING = 0.3
_BALANCED_SMOOTHING = 0.1
_START = 0.3  # Starting low lets the data pull the model away from the laws' trivial solutions.
_CEILING = 10.0
_SLOWING = 1000  # Steps after which the multiplier grows as the square root of time.
_EXCESS = 3.0  # A penalty of this many data losses shows that the data has room to spare.
_MOST_GROWTH = 3.0


@dataclass
class Track:
    """One constraint's state. `ratio` is 0 until it has been violated."""

    weight: float
    ratio: float = 0.0  # |∇ data loss| / |∇ term|
    share: float = 0.0  # Of the instances that are violated.
    rate: float = 0.0  # Of the multiplier's ascent, per step.
    level: float = 0.0  # The term's recent size.

    def observe(self, ratio: float, share: float) -> None:
        self.ratio = _toward(self.ratio, ratio, _SMOOTHING)
        self.share = _toward(self.share, share, _SMOOTHING)

    @property
    def balance(self) -> float:
        """The ratio itself grows without end as violations become rare, until each one wrecks the fit."""
        return self.ratio * math.sqrt(self.share)


@dataclass(frozen=True)
class Progress:
    step: int
    elapsed: int  # Steps since the last measurement.
    excess: float  # The weighted penalty, in data losses.
    imbalance: float  # |∇ total loss| / |∇ data loss|, which is 0 once the model has converged.


def balanced(track: Track, progress: Progress) -> None:
    """The constraint pulls as hard as the data."""
    if progress.step < SETTLING:
        track.weight = _START * track.balance
    else:
        track.weight = _toward(track.weight, track.balance, _BALANCED_SMOOTHING)


def lagrangian(track: Track, progress: Progress) -> None:
    """Normalised dual ascent: the multiplier starts low, and rises for as long as there are violations.

    As in the method of multipliers, it leaps once the model has converged for the present weights. There the
    weight equals `ratio`, which is below the ceiling.
    """
    if progress.step < SETTLING or not track.rate:
        track.weight = _START * track.balance
        track.rate = track.weight / SETTLING
        return
    ascent = track.rate * progress.elapsed / math.sqrt(1 + progress.step / _SLOWING)
    growth = max(
        min(math.sqrt(progress.excess / _EXCESS), _MOST_GROWTH), 2 if _has_converged(track, progress) else 1
    )
    growth **= min(progress.elapsed / INTERVAL, 1)
    raised = max(track.weight + ascent, track.weight * growth, track.balance)
    track.weight = min(raised, _CEILING * track.ratio)


RULES: dict[str, Callable[[Track, Progress], None]] = {"balanced": balanced, "lagrangian": lagrangian}


def _has_converged(track: Track, progress: Progress) -> bool:
    """Strictly, or a network would be driven past what it can represent, at the cost of the data.

    Where only some instances are violated the model rests on a kink, and the gradients never quite cancel.
    """
    return progress.imbalance < (0.05 if track.share > 0.9 else 0.5)


def _toward(old: float, new: float, part: float) -> float:
    """A moving geometric mean, which forgets a spike as fast as a dip."""
    return old ** (1 - part) * new**part if old else new
