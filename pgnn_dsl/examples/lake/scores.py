"""The study's two measures, of one column of predictions in rows sorted by date and depth."""

import math

import pandas as pd
import torch

import pgnn_dsl
from pgnn_dsl.examples.lake.features import profiles


def rmse(rows: pd.DataFrame, column: str) -> float:
    """Over the rows that have an observation."""
    errors = (rows[column] - rows["observed"])[rows["observed"].notna()]
    return math.sqrt(errors.pow(2).mean(skipna=False))


def inconsistency(rows: pd.DataFrame, column: str, laws: pgnn_dsl.Constraints) -> float | None:
    """Of the dates with two or more rows, the share with denser water above lighter; None without any."""
    grid = profiles(rows)
    if len(grid) == 0:
        return None
    temperatures = torch.tensor(rows[column].to_numpy())
    return laws.report(T=temperatures[grid])["stable"].fraction_by("t")
