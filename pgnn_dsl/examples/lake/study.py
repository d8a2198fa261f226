"""Predict a lake's temperatures with a physics model, a network, and networks that physics guides."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import pgnn_dsl
from pgnn_dsl.examples.lake.features import drifting, profiles
from pgnn_dsl.examples.lake.models import Model, train_models
from pgnn_dsl.examples.lake.scores import inconsistency, rmse
from pgnn_dsl.examples.lake.simulator import simulate_lake
from pgnn_dsl.examples.lake.split import default_window, split
from pgnn_dsl.examples.lake.table import POINT, check_temperatures, drivers_of, implausible, read_lake


def main(
    data: Path | None = None, test: tuple[date, date] | None = None, seed: int = 0, out: Path | None = None
) -> None:
    if data is None:
        print("The data is simulated. To study a real lake, give its table with --data FILE.")
        lake = simulate_lake()
    else:
        lake = read_lake(data, note=print)
    window = test or default_window(lake)
    training_rows, test_rows = split(lake, window)
    visible = _visible_to_models(lake, training_rows)
    destination = _prepare_destination(out, data) if out else None
    print(
        f"Training on {training_rows.sum():,} observations; "
        f"testing on {test_rows.sum():,} from {window[0]} to {window[1]}.",
        flush=True,
    )

    # One thread is the fastest for networks this small, and gives the same sums on any number of cores.
    torch.set_num_threads(1)
    laws = pgnn_dsl.load("lake_density")
    models = train_models(visible, laws, seed)

    temperatures = {name: model.temperatures for name, model in models.items()}
    predictions = lake[[*POINT, "observed"]].assign(PHY=lake["glm"], **temperatures)[test_rows]
    _print_scores(_scorable(predictions), models, laws)
    if destination:
        predictions.to_csv(destination, index=False)
        print(f"\nWrote {destination}")


def _visible_to_models(lake: pd.DataFrame, training_rows: np.ndarray) -> pd.DataFrame:
    """The lake without its test observations, which serve for the final score alone."""
    visible = lake.assign(observed=lake["observed"].where(training_rows))
    check_temperatures(visible, "observed")
    if len(profiles(visible)) == 0:
        raise pgnn_dsl.InputError("no date has rows at two depths, so the density law has nothing to compare")
    unreliable = drifting(visible, drivers_of(visible), training_rows)
    for name in unreliable:
        print(f"Not a driver, as it drifts between the training and test dates: {name}")
    return visible.drop(columns=unreliable)


def _prepare_destination(out: Path, data: Path | None) -> Path:
    """Called before training, so that a bad folder costs no waiting."""
    out.mkdir(parents=True, exist_ok=True)
    destination = out / "predictions.csv"
    if data and destination.exists() and destination.samefile(data):
        raise pgnn_dsl.InputError(f"writing {destination} would overwrite the data; choose another --out")
    return destination


def _scorable(predictions: pd.DataFrame) -> pd.DataFrame:
    """Test observations are first read here, after training, so a fill value costs only its own row."""
    faulty = implausible(predictions["observed"])
    if faulty.any():
        print(
            f"Test observations not scored, as they are no water temperatures in °C: {faulty.sum():,}, "
            f"the first on line {faulty.index[faulty].min()}"
        )
    return predictions.assign(observed=predictions["observed"].mask(faulty))


def _print_scores(predictions: pd.DataFrame, models: dict[str, Model], laws: pgnn_dsl.Constraints) -> None:
    descriptions = {
        "PHY": "the physics model",
        "NN": "a network on the drivers",
        "PGNN0": "NN + the physics model's output",
        "PGNN": f"PGNN0 + the density law, weight {models['PGNN'].settings.law_weight:g}",
    }
    print(f"\n{'Model':<6}{'Test RMSE (°C)':>16}{'Physical inconsistency':>25}")
    for name, description in descriptions.items():
        share = inconsistency(predictions, name, laws)
        shown = "n/a" if share is None else f"{share:.1%}"
        print(f"{name:<6}{rmse(predictions, name):>16.3f}{shown:>25}   {description}")
    print("\nPhysical inconsistency is the share of test profiles with denser water above lighter.")
