"""From a lake's rows to tensors. Nothing here reads an observation."""

import numpy as np
import pandas as pd
import torch

_OUTLIER = 4  # standard deviations; a cloudburst is capped there
_DRIFT = 0.5  # standard deviations


def standardized(columns: pd.DataFrame) -> torch.Tensor:
    scaled = ((columns - columns.mean()) / columns.std()).fillna(0).clip(-_OUTLIER, _OUTLIER)
    return torch.tensor(scaled.to_numpy(dtype=np.float32))


def place_and_season(lake: pd.DataFrame) -> pd.DataFrame:
    """Depth, and the day of the year as a point on a circle, so that 31 December lies beside 1 January."""
    angle = 2 * np.pi * lake["date"].dt.day_of_year / 365.25
    return pd.DataFrame({"depth": lake["depth"], "sine": np.sin(angle), "cosine": np.cos(angle)})


def physics_output(lake: pd.DataFrame) -> pd.DataFrame:
    """The physics model's temperature here and in the date's top row; together they show stratification."""
    return pd.DataFrame({"here": lake["glm"], "top": lake.groupby("date")["glm"].transform("first")})


def drifting(lake: pd.DataFrame, drivers: list[str], training: np.ndarray) -> list[str]:
    """Drivers whose level on the training dates is not their level on the others, month for month.

    A network would have to extrapolate them, and validation on the training dates cannot see that.
    """
    values = lake[drivers]
    anomaly = values - values.groupby(lake["date"].dt.month).transform("mean")
    shift = (anomaly[training].mean() - anomaly[~training].mean()).abs() / values.std()
    return [name for name in drivers if shift[name] > _DRIFT]


def profiles(rows: pd.DataFrame, max_depths: int | None = None) -> torch.Tensor:
    """Row positions as a [date, depth] grid, for the dates that have two or more rows.

    A short profile repeats some of its rows, which breaks no law: equal densities are stable.
    One longer than `max_depths` is thinned evenly.
    """
    sizes = rows.groupby("date").size().to_numpy()
    starts = np.cumsum(sizes) - sizes
    width = min(sizes.max(), max_depths or sizes.max())
    offsets = np.linspace(0, sizes - 1, width, axis=1).round().astype(np.int64)
    return torch.tensor((starts[:, None] + offsets)[sizes > 1])
