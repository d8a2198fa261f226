"""The three neural models, each tuned by cross-validation on the training dates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from torch import nn
from tqdm import tqdm

from pgnn_dsl.examples.lake.network import Settings, fit_and_predict
from pgnn_dsl.examples.lake.scores import rmse
from pgnn_dsl.examples.lake.split import FOLDS, validation_folds

DRIVER_NOISES = (0.1, 0.3, 1.0)
LAW_WEIGHTS = (100.0, 1000.0)
ACCEPTED_LOSS = 0.05  # the share of validation RMSE that a more consistent PGNN may cost


@dataclass(frozen=True)
class Model:
    settings: Settings
    validation_rmse: float
    temperatures: np.ndarray  # one for each row of the lake


def train_models(lake: pd.DataFrame, laws: nn.Module, seed: int) -> dict[str, Model]:
    """`lake` must come with its test observations blanked; then nothing here can depend on them."""
    networks = FOLDS * (2 * len(DRIVER_NOISES) + len(LAW_WEIGHTS))
    models: dict[str, Model] = {}
    # disable=None shows the bar on a terminal only; a log gets the line for each model.
    with tqdm(total=networks, unit="network", leave=False, disable=None) as progress:

        def tune(name: str, candidates: list[Settings], choose: Callable[[list[Model]], Model]) -> None:
            progress.set_description(name)
            models[name] = choose([_cross_validate(lake, laws, each, seed, progress) for each in candidates])
            progress.write(f"Trained {name}: validation RMSE {models[name].validation_rmse:.3f} °C")

        tune("NN", [Settings(noise) for noise in DRIVER_NOISES], _most_accurate)
        tune("PGNN0", [Settings(noise, sees_physics=True) for noise in DRIVER_NOISES], _most_accurate)
        guided = [replace(models["PGNN0"].settings, law_weight=weight) for weight in LAW_WEIGHTS]
        tune("PGNN", guided, strictest_affordable)
    return models


def strictest_affordable(models: list[Model]) -> Model:
    limit = (1 + ACCEPTED_LOSS) * _most_accurate(models).validation_rmse
    affordable = [model for model in models if model.validation_rmse <= limit]
    return max(affordable, key=lambda model: model.settings.law_weight)


def _most_accurate(models: list[Model]) -> Model:
    return min(models, key=lambda model: model.validation_rmse)


def _cross_validate(
    lake: pd.DataFrame, laws: nn.Module, settings: Settings, seed: int, progress: tqdm
) -> Model:
    """Train one network without each fold and score it on that fold. The model is their mean."""
    held_out = np.full(len(lake), np.nan)
    predictions = []
    for number, fold in enumerate(validation_folds(lake)):
        visible = lake.assign(observed=lake["observed"].mask(fold))
        predicted = fit_and_predict(visible, laws, settings, seed * FOLDS + number)
        held_out[fold] = predicted[fold]
        predictions.append(predicted)
        progress.update()
    return Model(settings, rmse(lake.assign(held_out=held_out), "held_out"), np.mean(predictions, axis=0))
