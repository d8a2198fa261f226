"""A lake is a table: date, depth, observed, glm and any number of drivers, sorted by date and depth."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

import pgnn_dsl

POINT = ["date", "depth"]
TEMPERATURES = ["observed", "glm"]
_LIQUID_RANGE = (-5, 50)  # °C; wide enough for any lake, narrow enough to catch °F, K and -9999
_MISSING_CODES = [-999, -9999, -99999]
# The columns of X_doy in the authors' .mat files; None stands for depth and glm, which are stored apart too.
_MAT_DRIVERS = (
    *("day_of_year", "growing_deg_days", None, "shortwave", "longwave", "air_temp", "freezing"),
    *("rel_humidity", "wind_speed", "rain", "snow", None),
)


def drivers_of(lake: pd.DataFrame) -> list[str]:
    # Sorted, so that the order of a file's columns changes no result.
    return sorted(set(lake.columns) - {*POINT, *TEMPERATURES}, key=str.casefold)


def read_lake(path: Path, note: Callable[[str], None]) -> pd.DataFrame:
    """Read a user's lake, telling `note` of everything that is left out or filled in.

    The index is each row's line in the file. A row without an observation stays, as an unlabelled point.
    """
    if path.suffix.lower() == ".mat":
        lake = _read_mat(path)
    else:
        lake = pgnn_dsl.read_table(path, dates=["date"], numbers=["depth", *TEMPERATURES])
    _refuse(lake, "date", lake["date"].isna(), "every row needs a date")
    _refuse(lake, "depth", ~lake["depth"].between(0, 12_000), "every row needs its metres below the surface")
    lake["date"] = lake["date"].dt.normalize()

    if lake["glm"].isna().all():
        raise pgnn_dsl.InputError("the column 'glm' is empty; it must hold the physics model's temperatures")
    if lake["glm"].isna().any():
        note(f"Rows left out because glm is empty: {lake['glm'].isna().sum():,}")
        lake = lake.dropna(subset="glm")
    check_temperatures(lake, "glm")
    lake = _without_repeats(lake, note).sort_values(POINT)
    if lake["observed"].isna().any():
        note(f"Rows without an observation, used as unlabelled points: {lake['observed'].isna().sum():,}")
    return _with_complete_drivers(lake, note)


def implausible(temperatures: pd.Series) -> pd.Series:
    return temperatures.notna() & ~temperatures.between(*_LIQUID_RANGE)


def check_temperatures(rows: pd.DataFrame, column: str) -> None:
    advice = "expected a water temperature in °C, or an empty cell for a gap"
    _refuse(rows, column, implausible(rows[column]), advice)


def _read_mat(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        try:
            stored = loadmat(file, simplify_cells=True)
            columns = {"depth": stored["Depth"], "observed": stored["Y"], "glm": stored["Modeled_temp"]}
            drivers = zip(_MAT_DRIVERS, stored["X_doy"].T, strict=True)
            lake = pd.DataFrame(columns | {name: values for name, values in drivers if name}, dtype=float)
            lake["date"] = pd.to_datetime(stored["DateTime"], format="ISO8601")
        except Exception as error:  # A damaged file can make SciPy raise almost anything.
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise pgnn_dsl.InputError(
                f"{path}: expected a lake as in github.com/arkadaw9/PGNN, with DateTime, Depth, Y, "
                f"Modeled_temp and X_doy; {cause}"
            ) from None
    return lake.set_axis(lake.index + 1)


def _refuse(rows: pd.DataFrame, column: str, faulty: pd.Series, advice: str) -> None:
    if faulty.any():
        line = rows.index[faulty].min()
        value = rows.at[line, column]
        shown = "empty" if pd.isna(value) else str(value)
        raise pgnn_dsl.InputError(f"line {line}: {column} is {shown}; {advice}")


def _without_repeats(lake: pd.DataFrame, note: Callable[[str], None]) -> pd.DataFrame:
    distinct = lake.drop_duplicates()
    if len(distinct) < len(lake):
        note(f"Rows left out because they repeat another exactly: {len(lake) - len(distinct):,}")
    rivals = distinct[distinct.duplicated(POINT, keep=False)].sort_values(POINT)
    if len(rivals):
        date, depth = rivals[POINT].iloc[0]
        raise pgnn_dsl.InputError(
            f"lines {rivals.index[0]} and {rivals.index[1]} differ but are both for {date:%Y-%m-%d} "
            f"at {depth:g} m; keep one row for each day and depth, or average them"
        )
    return distinct


def _with_complete_drivers(lake: pd.DataFrame, note: Callable[[str], None]) -> pd.DataFrame:
    for name in drivers_of(lake):
        if not pd.api.types.is_numeric_dtype(lake[name]):
            note(f"Not a driver, as it holds no numbers: {name}")
            lake = lake.drop(columns=name)
            continue
        values = lake[name].astype(float).replace([*_MISSING_CODES, np.inf, -np.inf], np.nan)
        if values.nunique() < 2:
            note(f"Not a driver, as it never changes: {name}")
            lake = lake.drop(columns=name)
            continue
        if values.isna().any():
            note(f"Gaps in {name} filled from the same or the nearest dates: {values.isna().sum():,}")
            daily = values.groupby(lake["date"]).mean().interpolate("time", limit_direction="both")
            values = values.fillna(lake["date"].map(daily))
        lake[name] = values
    return lake
