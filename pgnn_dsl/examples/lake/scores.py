"""The study's two measures, of one column of predictions."""

import math
from functools import cache
from typing import Any

import pandas as pd

import pgnn_dsl


def rmse(rows: pd.DataFrame, column: str) -> float:
    """Over the rows that have an observation."""
    errors = (rows[column] - rows["observed"])[rows["observed"].notna()]
    return math.sqrt(errors.pow(2).mean(skipna=False))


def inconsistency(rows: pd.DataFrame, column: str) -> float | None:
    """Of the dates with two or more rows, the share with denser water above lighter; None without any."""
    profiles = rows[rows["date"].duplicated(keep=False)]
    if profiles.empty:
        return None
    report = by_profile(_density_law(), profiles).report(T=profiles[column].to_numpy())
    return report["stable"].fraction_by("t")


def score(truth: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """Both measures for each column of `predicted`, on the rows of `truth`."""
    rows = truth.join(predicted)
    scores = {name: (rmse(rows, name), inconsistency(rows, name)) for name in predicted.columns}
    table = pd.DataFrame.from_dict(scores, orient="index", columns=["rmse", "inconsistency"], dtype=float)
    return table.reset_index(names="model")


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """A line of text for each model: its mean scores and, if it has several, their standard deviation."""

    def shown(values: pd.Series, style: str) -> str:
        if values.isna().all():
            return "n/a"
        return f"{values.mean(skipna=False):{style}}" + (
            f" ± {values.std():{style}}" if len(values) > 1 else ""
        )

    by_model = scores.groupby("model", sort=False)
    return pd.DataFrame(
        {
            "Test RMSE (°C)": by_model["rmse"].agg(shown, ".3f"),
            "Physical inconsistency": by_model["inconsistency"].agg(shown, ".1%"),
        }
    )


def by_profile(laws: pgnn_dsl.Constraints, rows: pd.DataFrame) -> Any:
    """The laws on a long table, where `d+1` is the next depth that was sampled on the date."""
    return laws.for_rows(rows[["date", "depth"]], columns={"t": "date", "d": "depth"})


@cache
def _density_law() -> pgnn_dsl.Constraints:
    return pgnn_dsl.load("lake_density")
