"""Which rows train, validate and test. Whole dates go one way, since one profile's rows are near copies."""

from datetime import date

import numpy as np
import pandas as pd

import pgnn_dsl

TRAINING_ROWS = 3000
SMALL_LAKE_TRAINING_SHARE = 2 / 3
FOLDS = 5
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


def validation_folds(lake: pd.DataFrame) -> np.ndarray:
    """[fold, row] masks that share out the observed rows evenly, in whole years.

    A year's errors go together, so a part of one would flatter a model that has seen the rest. A lake
    with fewer years than folds is cut into runs of dates.
    """
    dates = lake["date"].where(lake["observed"].notna())
    blocks = dates.dt.year
    if blocks.nunique() < FOLDS:
        blocks = (dates.rank(method="dense") - 1) * _BLOCKS // dates.nunique()
    folds = np.zeros((FOLDS, len(lake)), dtype=bool)
    for block in blocks.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        folds[folds.sum(axis=1).argmin()] |= (blocks == block).to_numpy()
    return folds


def thinned(lake: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    """The lake with the observations of a random share of its observed dates, and of at least two."""
    dates = lake["date"][lake["observed"].notna()].drop_duplicates()
    kept = dates.sample(max(2, round(share * len(dates))), random_state=seed)
    return lake.assign(observed=lake["observed"].where(lake["date"].isin(kept)))


def _require_dates(count: int, where: str) -> None:
    if count < _BLOCKS:
        raise pgnn_dsl.InputError(
            f"training needs observations on at least {_BLOCKS} dates, and {where} has {count}"
        )
