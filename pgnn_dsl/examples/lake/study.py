"""Predict a lake's temperatures with a physics model, black boxes, and networks that physics guides."""

import tempfile
from datetime import date
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import pgnn_dsl
from pgnn_dsl.diagnostics.extras import require
from pgnn_dsl.examples.lake.features import neighbours, unfit_drivers
from pgnn_dsl.examples.lake.models import DESCRIPTIONS, tune_baselines, tune_networks
from pgnn_dsl.examples.lake.scores import score, summary
from pgnn_dsl.examples.lake.simulator import simulate_lake
from pgnn_dsl.examples.lake.split import default_window, split, thinned
from pgnn_dsl.examples.lake.table import POINT, check_temperatures, implausible, read_lake
from pgnn_dsl.examples.lake.tuning import Model, progress

SEEDS = 5
SMALLER_SHARES = (0.05, 0.15, 0.4)  # of the training dates
SEEDS_OF_SMALLER_SHARES = 3


def main(
    data: Path | None = None,
    test: tuple[date, date] | None = None,
    seed: int = 0,
    full: bool = False,
    out: Path | None = None,
) -> None:
    if full:
        for library in ("sklearn", "matplotlib"):
            require(library, "lake", "--full")
    if data is None:
        print("The data is simulated. To study a real lake, give its table with --data FILE.")
        lake = simulate_lake()
    else:
        lake = read_lake(data, note=print)
    window = test or default_window(lake)
    training_rows, test_rows = split(lake, window)
    visible = _visible_to_models(lake, training_rows)
    if full and not out:
        out = Path(tempfile.mkdtemp(prefix="lake-study-", dir="."))
    if out:
        _prepare_folder(out, data)
    setup = (
        f"Training on {training_rows.sum():,} observations; "
        f"testing on {test_rows.sum():,} from {window[0]} to {window[1]}."
    )
    print(setup, flush=True)

    # One thread is the fastest for networks this small, and gives the same sums on any number of cores.
    torch.set_num_threads(1)
    models = _tune(visible, seed, full)
    predicted = _predict(models, visible, seed)[test_rows]

    truth = lake.loc[test_rows, [*POINT, "observed"]]
    scorable = _without_fill_values(truth)
    scores = score(scorable, predicted).assign(seed=seed, rows=training_rows.sum(), share=1.0)
    if out:
        truth.join(predicted).to_csv(out / "predictions.csv", index=False)
    if full and out:
        from pgnn_dsl.examples.lake.page import write_page  # It needs the `lake` extra.

        scores = pd.concat([scores, *_repeat(models, visible, scorable, seed)])
        scores.to_csv(out / "scores.csv", index=False)
        title = data.stem if data else "A simulated lake"
        write_page(out, title, setup, scores, scorable.join(predicted))
    _print_scores(scores[scores["share"] == 1])
    if out:
        print(f"\nWrote {out / ('study.html' if full else 'predictions.csv')}")


def _visible_to_models(lake: pd.DataFrame, training_rows: np.ndarray) -> pd.DataFrame:
    """The lake without its test observations, which serve for the final score alone."""
    visible = lake.assign(observed=lake["observed"].where(training_rows))
    check_temperatures(visible, "observed")
    if len(neighbours(visible)) == 0:
        raise pgnn_dsl.InputError("no date has rows at two depths, so the density law has nothing to compare")
    unfit = unfit_drivers(visible, training_rows)
    for name, reason in unfit.items():
        print(f"Not a driver, as it {reason}: {name}")
    return visible.drop(columns=list(unfit))


def _prepare_folder(out: Path, data: Path | None) -> None:
    """Called before training, so that a bad folder costs no waiting."""
    out.mkdir(parents=True, exist_ok=True)
    for table in (out / "predictions.csv", out / "scores.csv"):
        if data and table.exists() and table.samefile(data):
            raise pgnn_dsl.InputError(f"writing {table} would overwrite the data; choose another --out")


def _tune(visible: pd.DataFrame, seed: int, full: bool) -> dict[str, Model]:
    models = {}
    for name, best in chain(
        tune_baselines(visible, seed) if full else (), tune_networks(visible, seed, full)
    ):
        settings = ", ".join(f"{key}={value}" for key, value in best.model.settings.items())
        if best.model.partner_share:
            settings += f", and {best.model.partner_share:.0%} PGNN"
        print(f"Tuned {name}: validation RMSE {best.rmse:.3f} °C with {settings}", flush=True)
        models[name] = best.model
    return models


def _predict(models: dict[str, Model], visible: pd.DataFrame, seed: int) -> pd.DataFrame:
    columns = {name: models[name].predict(visible, seed) for name in progress(list(models), "Training")}
    return pd.DataFrame({"PHY": visible["glm"], **columns})


def _repeat(
    models: dict[str, Model], visible: pd.DataFrame, truth: pd.DataFrame, first_seed: int
) -> list[pd.DataFrame]:
    """The scores of the same settings with the other seeds, and with fewer training dates."""
    seeds = range(first_seed, first_seed + SEEDS)
    runs = [*product([1.0], seeds), *product(SMALLER_SHARES, seeds[:SEEDS_OF_SMALLER_SHARES])]
    scores = []
    for number, (share, seed) in enumerate(runs[1:], start=2):
        print(f"Run {number} of {len(runs)}: seed {seed}, {share:.0%} of the training dates", flush=True)
        smaller = thinned(visible, share, seed)
        predicted = _predict(models, smaller, seed)
        rows = smaller["observed"].count()
        scores.append(score(truth, predicted).assign(seed=seed, rows=rows, share=share))
    return scores


def _without_fill_values(truth: pd.DataFrame) -> pd.DataFrame:
    """Test observations are first read here, after training, so a fill value costs only its own row."""
    faulty = implausible(truth["observed"])
    if faulty.any():
        print(
            f"Test observations not scored, as they are no water temperatures in °C: {faulty.sum():,}, "
            f"the first on line {faulty.index[faulty].min()}"
        )
    return truth.assign(observed=truth["observed"].mask(faulty))


def _print_scores(scores: pd.DataFrame) -> None:
    table = summary(scores)
    print(f"\n{'Model':<8}{table.columns[0]:>16}{table.columns[1]:>25}")
    for name, error, share in table.itertuples():
        print(f"{name:<8}{error:>16}{share:>25}   {DESCRIPTIONS[name]}")
    print("\nPhysical inconsistency is the share of test profiles with denser water above lighter.")
    if (seeds := scores["seed"].nunique()) > 1:
        print(f"Each score is the mean ± the standard deviation of {seeds} seeds.")
