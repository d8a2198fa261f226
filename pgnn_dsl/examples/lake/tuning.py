"""One procedure chooses every model's settings: cross-validation on the training years."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import pgnn_dsl
from pgnn_dsl.examples.lake.scores import by_profile, inconsistency, rmse
from pgnn_dsl.examples.lake.split import validation_folds

LAW_WEIGHTS = (300.0, 1000.0, 3000.0, 10_000.0)
INCONSISTENCY_LEFT = 0.25  # the share of PGNN0's that PGNN may keep
PARTNER_SHARES = (0.0, 0.25, 0.5, 0.75)

Choices = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Model:
    # (lake, [mask, row] training rows, seed, **settings) -> [mask, row] temperatures
    fit: Callable[..., np.ndarray]
    repeats: int = 1  # The model is the mean of this many fits.
    settings: Mapping[str, Any] = field(default_factory=dict)
    partner: "Model | None" = None  # Its temperatures are mixed in.
    partner_share: float = 0.0
    enforced: pgnn_dsl.Constraints | None = None

    def with_settings(self, **changes: Any) -> "Model":
        return replace(self, settings={**self.settings, **changes})

    def predict(self, lake: pd.DataFrame, seed: int) -> np.ndarray:
        """Train on the rows that have an observation, and return a temperature for every row."""
        training = np.tile(lake["observed"].notna(), (self.repeats, 1))
        temperatures = self.fit(lake, training, seed, **self.settings).mean(axis=0)
        if self.partner and self.partner_share:
            temperatures += self.partner_share * (self.partner.predict(lake, seed) - temperatures)
        if self.enforced is None:
            return temperatures
        return np.asarray(by_profile(self.enforced, lake).project({"T": temperatures}, adjust=["T"])["T"])


@dataclass(frozen=True)
class Validated:
    model: Model
    rows: pd.DataFrame  # the training rows, with `held_out` from a fit that did not see them

    @property
    def rmse(self) -> float:
        return rmse(self.rows, "held_out")

    @property
    def inconsistency(self) -> float:
        return inconsistency(self.rows, "held_out") or 0.0


def validate(model: Model, lake: pd.DataFrame, seed: int) -> Validated:
    """Score each fold by a fit to the others."""
    folds = validation_folds(lake)
    labelled = folds.any(axis=0)
    predicted = model.fit(lake, labelled & ~folds, seed, **model.settings)
    return Validated(
        model, lake.assign(held_out=(predicted * folds).sum(axis=0)).iloc[np.flatnonzero(labelled)]
    )


def tune(name: str, model: Model, choices: Choices, lake: pd.DataFrame, seed: int) -> Validated:
    """Start from each setting's first choice; try the others one at a time, and keep each that helps."""
    start = {setting: values[0] for setting, values in choices.items()}
    changes = [{setting: value} for setting, values in choices.items() for value in values[1:]]
    trials: list[Validated] = []
    for change in progress([start, *changes], f"Tuning {name}"):
        trials.append(validate(model.with_settings(**change), lake, seed))
        best = min(trials, key=lambda trial: trial.rmse)
        model = best.model
    return best


def weigh_the_law(unguided: Validated, lake: pd.DataFrame, seed: int) -> Validated:
    """Raise λ_PHY until most of the inconsistency is gone."""
    for weight in progress(LAW_WEIGHTS, "Tuning PGNN"):
        guided = validate(unguided.model.with_settings(weighting=weight), lake, seed)
        if guided.inconsistency <= INCONSISTENCY_LEFT * unguided.inconsistency:
            break
    return guided


def blend(main: Validated, partner: Validated) -> Validated:
    """Mix in as much of `partner` as helps: unlike models make unlike errors."""
    own, other = main.rows["held_out"], partner.rows["held_out"]
    blends = [
        Validated(
            replace(main.model, partner=partner.model, partner_share=share),
            main.rows.assign(held_out=own + share * (other - own)),
        )
        for share in PARTNER_SHARES
    ]
    return min(blends, key=lambda each: each.rmse)


def progress(steps: Sequence[Any], title: str) -> tqdm:
    return tqdm(steps, title, leave=False, disable=None)  # None: on a terminal only
