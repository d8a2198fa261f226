"""Which rows train, validate and test. Whole dates go one way, since one profile's rows are near copies."""

from datetime import date

import numpy as np
import pandas as pd

import pgnn_dsl

TRAINING_ROWS = 3000
SMALL_LAKE_TRAINING_SHARE = 2 / 3
FOLDS = 4
_BLOCKS = 2 * FOLDS


def default_window(lake: pd.DataFrame) -> tuple[date, date]:
    """Widen a window about the median sampled date until at most 3,000 observations lie outside it."""
    rows_per_date = lake.dropna(subset="observed").groupby("date").size()
    dates, counts = rows_per_date.index, rows_per_date.to_numpy()
    _require_dates(len(dates), "the table")
    total = counts.sum()
    # With no more than 3,000 to begin with, the window would stay a single date.
    limit = TRAINING_ROWS if total > TRAINING_ROWS else SMALL_LAKE_TRAINING_SHARE * total
    first = last = len(dates) // 2
    while total - counts[first : last + 1].sum() > limit:
        first, last = max(first - 1, 0), min(last + 1, len(dates) - 1)
    return dates[first].date(), dates[last].date()


def split(lake: pd.DataFrame, window: tuple[date, date]) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the observed rows outside the window and of those inside it, both ends included."""
    first, last = window
    if first > last:
        raise pgnn_dsl.InputError(f"the test window ends on {last}, before it starts on {first}")
    inside = lake["date"].between(pd.Timestamp(first), pd.Timestamp(last)).to_numpy()
    labelled = lake["observed"].notna().to_numpy()
    training, test = labelled & ~inside, labelled & inside
    if not test.any():
        raise pgnn_dsl.InputError(
            f"there are no observations to test on from {first} to {last}; "
            f"the table runs from {lake['date'].min():%Y-%m-%d} to {lake['date'].max():%Y-%m-%d}"
        )
    _require_dates(lake["date"][training].nunique(), f"the table outside the test window {first} to {last}")
    return training, test


def validation_folds(lake: pd.DataFrame) -> list[np.ndarray]:
    """Masks that share out the observed rows in long runs of dates, as the test window is a long run."""
    dates = lake["date"].where(lake["observed"].notna())
    position = dates.rank(method="dense").to_numpy() - 1
    block = np.floor(position * _BLOCKS / dates.nunique())
    return [block % FOLDS == fold for fold in range(FOLDS)]


def _require_dates(count: int, where: str) -> None:
    if count < _BLOCKS:
        raise pgnn_dsl.InputError(
            f"training needs observations on at least {_BLOCKS} dates, and {where} has {count}"
        )
