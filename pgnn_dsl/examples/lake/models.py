"""The models of the study, and the settings that validation chooses among."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pgnn_dsl
from pgnn_dsl.examples.lake.features import basic_features, features_with_history
from pgnn_dsl.examples.lake.network import train_ensemble
from pgnn_dsl.examples.lake.tuning import Choices, Model, Validated, blend, tune, weigh_the_law

DESCRIPTIONS = {
    "PHY": "the physics model",
    "SVM": "a support vector machine on the drivers",
    "LSBoost": "boosted trees on the drivers",
    "NN": "networks on the drivers",
    "PGNN0": "NN + the physics model's output",
    "PGNN": "PGNN0 + the density law as a penalty",
    "PGNN+": "PGNN + the weather of nearby dates, laws enforced",
}
STRICT_LAWS = """
use water
var T[t, d]: degC

stable: rho(T[d]) <= rho(T[d+1]) over d
liquid: T >= 0 [degC]
"""
REPEATS = 5

DRIVER_NOISES = (0.3, 0.1, 1.0)
PENALTIES: Choices = {"l1": (2e-3, 2e-4, 6e-3), "l2": (0.03, 0.003, 0.2)}
NETWORK: Choices = {"noise": DRIVER_NOISES, **PENALTIES}
PGNN_PLUS: Choices = {
    "noise": (1.5, 0.7, 3.0),
    "bases": (("physics", "mean"), ("physics", "physics")),
    **PENALTIES,
}
SVM: Choices = {"noise": DRIVER_NOISES, "gamma": (0.05, 0.015, 0.15), "C": (30.0, 8.0, 100.0)}
BOOSTING: Choices = {
    "noise": DRIVER_NOISES,
    "max_depth": (4, 3, 6),
    "learning_rate": (0.04, 0.02, 0.1),
}


def tune_networks(lake: pd.DataFrame, seed: int, thorough: bool) -> Iterator[tuple[str, Validated]]:
    """`lake` must come with its test observations blanked; then nothing here can depend on them."""

    def tuned(name: str, fit: Any, choices: Choices) -> Validated:
        if not thorough:
            choices = {key: values if key == "noise" else values[:1] for key, values in choices.items()}
        return tune(name, Model(fit, REPEATS), choices, lake, seed)

    density = pgnn_dsl.load("lake_density")
    yield "NN", tuned("NN", partial(_fit_basic, sees_physics=False, laws=density), NETWORK)
    unguided = tuned("PGNN0", partial(_fit_basic, sees_physics=True, laws=density), NETWORK)
    yield "PGNN0", unguided
    pgnn = weigh_the_law(unguided, lake, seed)
    yield "PGNN", pgnn

    # Its laws have no weight to choose and hardly move the error, so the search leaves them out.
    strict = pgnn_dsl.loads(STRICT_LAWS)
    plus = blend(tuned("PGNN+", partial(_fit_with_history, laws=strict), PGNN_PLUS), pgnn)
    guided = plus.model.with_settings(weighting="balanced")
    yield "PGNN+", replace(plus, model=replace(guided, enforced=strict))


def tune_baselines(lake: pd.DataFrame, seed: int) -> Iterator[tuple[str, Validated]]:
    from pgnn_dsl.examples.lake.baselines import fit_boosting, fit_svm  # They need the `lake` extra.

    # Unlabelled rows are of no use to them, and slow to predict.
    labelled = lake.dropna(subset="observed")
    yield "SVM", tune("SVM", Model(fit_svm), SVM, labelled, seed)
    yield "LSBoost", tune("LSBoost", Model(fit_boosting), BOOSTING, labelled, seed)


def _fit_basic(
    lake: pd.DataFrame, training: np.ndarray, seed: int, noise: float, sees_physics: bool, **settings: Any
) -> np.ndarray:
    return train_ensemble(lake, basic_features(lake, noise, sees_physics), training, seed, **settings)


def _fit_with_history(
    lake: pd.DataFrame, training: np.ndarray, seed: int, noise: float, **settings: Any
) -> np.ndarray:
    return train_ensemble(lake, features_with_history(lake, noise), training, seed, **settings)
