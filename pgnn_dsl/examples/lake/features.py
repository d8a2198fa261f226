"""What the models see of a lake. Nothing here reads an observation."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pgnn_dsl.examples.lake.table import drivers_of

PAST_DAYS = (3, 10, 30, 90, 180)
COMING_DAYS = (3, 10, 30)
_PHYSICS_NOISE = 0.05  # standard deviations, like the next two
_OUTLIER = 4  # a cloudburst is capped there
_DRIFT = 0.5


class Features(NamedTuple):
    values: np.ndarray  # [row, feature]
    noise: np.ndarray  # [feature]: added in training, so that no model knows a date by its weather


def basic_features(lake: pd.DataFrame, noise: float, sees_physics: bool = False) -> Features:
    """The paper's inputs: depth, season, the day's drivers and perhaps the physics model's temperature."""
    groups = [(lake[["depth"]], 0.0), (_season(lake, 1), 0.0), (lake[drivers_of(lake)], noise)]
    if sees_physics:
        groups.append((_physics_output(lake), _PHYSICS_NOISE))
    return _joined(groups)


def features_with_history(lake: pd.DataFrame, noise: float) -> Features:
    """A lake remembers: add how unusual the weather and the physics model were on the dates around."""
    depth = pd.DataFrame({"linear": lake["depth"], "logarithmic": np.log(lake["depth"] + 0.5)})
    physics = _physics_output(lake)
    above_densest = ((physics - 4) / 3).apply(np.tanh)  # Stratification turns upside down at 4 °C.
    weather = _standardized(_anomaly(lake, lake[drivers_of(lake)]))
    by_date = lake.groupby("date")["glm"]
    ends = _anomaly(lake, pd.concat([by_date.transform("first"), by_date.transform("last")], axis=1))

    history = [weather]
    history += [_fading_mean(lake, weather, days) for days in PAST_DAYS]
    history += [_fading_mean(lake, weather, -days) for days in COMING_DAYS]
    # The physics model may warm and cool at the right rate, but too early or too late.
    history += [_fading_mean(lake, ends, way * days) - ends for days in COMING_DAYS for way in (1, -1)]
    return _joined(
        [(depth, 0.0), (_season(lake, 3), 0.0), (physics, _PHYSICS_NOISE), (above_densest, _PHYSICS_NOISE)]
        + [(columns, noise) for columns in history]
    )


def unfit_drivers(lake: pd.DataFrame, training: np.ndarray) -> dict[str, str]:
    """The drivers to leave out, each with the reason."""
    values = lake[drivers_of(lake)]
    anomaly = _anomaly(lake, values)
    # A model would have to extrapolate these, and validation on the training dates cannot see that.
    shift = (anomaly[training].mean() - anomaly[~training].mean()).abs() / values.std()
    calendar = values.corrwith(lake["date"].dt.day_of_year) > 0.999
    return dict.fromkeys(shift.index[shift > _DRIFT], "drifts between the training and test dates") | (
        dict.fromkeys(calendar.index[calendar], "repeats the season, which every model sees")
    )


def neighbours(lake: pd.DataFrame) -> np.ndarray:
    """[pair, 2]: the position of each row that has a deeper one on its date, and of the next deeper one."""
    upper = np.flatnonzero(lake["date"].duplicated(keep="last"))
    return np.column_stack([upper, upper + 1])


def _season(lake: pd.DataFrame, harmonics: int) -> pd.DataFrame:
    """The day of the year as points on circles, so that 31 December lies beside 1 January."""
    angles = np.outer(2 * np.pi * lake["date"].dt.day_of_year / 365.25, range(1, harmonics + 1))
    return pd.DataFrame(np.column_stack([np.sin(angles), np.cos(angles)]), index=lake.index)


def _physics_output(lake: pd.DataFrame) -> pd.DataFrame:
    """The physics model's temperature here and in the date's top row; together they show stratification."""
    return pd.DataFrame({"here": lake["glm"], "top": lake.groupby("date")["glm"].transform("first")})


def _anomaly(lake: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """What is left of each column without its seasonal cycle, fitted with one vote for each date."""
    cycle = _season(lake, 3).assign(level=1.0)
    daily_cycle, daily_columns = (each.groupby(lake["date"]).mean() for each in (cycle, columns))
    return columns - cycle.to_numpy() @ np.linalg.lstsq(daily_cycle, daily_columns, rcond=None)[0]


def _fading_mean(lake: pd.DataFrame, anomalies: pd.DataFrame, days: int) -> pd.DataFrame:
    """The mean up to each row's date, with weights that fade over `days`; from that date on if negative.

    One imagined date without anomaly is counted in, so that sparse dates say less than dense ones.
    """
    daily = anomalies.groupby(lake["date"]).mean().asfreq("D").sort_index(ascending=days > 0)
    total, count = (
        each.ewm(halflife=abs(days) * np.log(2)).sum() for each in (daily.fillna(0), daily.notna())
    )
    return (total / (count + 1)).loc[lake["date"]].set_axis(lake.index)


def _standardized(columns: pd.DataFrame) -> pd.DataFrame:
    return ((columns - columns.mean()) / columns.std()).fillna(0).clip(-_OUTLIER, _OUTLIER)


def _joined(groups: list[tuple[pd.DataFrame, float]]) -> Features:
    values = np.column_stack([_standardized(columns).to_numpy(dtype=float) for columns, _ in groups])
    noise = np.concatenate([np.full(columns.shape[1], level) for columns, level in groups])
    spread = np.hypot(1, noise)  # With its noise, each feature has variance 1.
    return Features(values / spread, noise / spread)
