"""The lake's table, its split and its simulator: everything before training."""

import os
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import pgnn_dsl
from pgnn_dsl.examples.lake import simulator
from pgnn_dsl.examples.lake.features import features_with_history, neighbours, unfit_drivers
from pgnn_dsl.examples.lake.scores import rmse
from pgnn_dsl.examples.lake.split import default_window, split, thinned, validation_folds
from pgnn_dsl.examples.lake.table import drivers_of, read_lake

TABLE = """\
date,depth,observed,glm,wind,boat,gauge
2010-05-03,2,,11,-9999,Ida,1
2010-05-01,0,12,13,4,Ida,1
2010-05-05,0,14,15,8,Ida,1
2010-05-05,0,14,15,8,Ida,1
2010-05-05,1,13,,8,Ida,1
"""


@pytest.fixture
def read(tmp_path):
    def read(text, note=print):
        (tmp_path / "lake.csv").write_text(text)
        return read_lake(tmp_path / "lake.csv", note)

    return read


def daily_lake(days, depths=2):
    dates = pd.date_range("2000-01-01", periods=days).repeat(depths)
    return pd.DataFrame({"date": dates, "depth": np.tile(range(depths), days), "observed": 10.0})


def test_a_table_is_sorted_and_everything_changed_in_it_is_told(read):
    notes = []
    lake = read(TABLE, notes.append)
    assert list(lake.index) == [3, 2, 4]
    assert drivers_of(lake) == ["wind"]
    assert list(lake["wind"]) == [4, 6, 8]
    for word in ("glm is empty", "repeat", "unlabelled", "boat", "gauge", "wind"):
        assert sum(word in note for note in notes) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2010-05-01", "", "line 3: date is empty"),
        ("01,0,", "01,-1,", "line 3: depth is -1"),
        ("12,13,", "12,286.15,", "line 3: glm is 286.15"),
        ("2010-05-01", "2010-05-05", "lines 3 and 4 differ but are both for 2010-05-05 at 0 m"),
        ("glm", "model", "no column 'glm'"),
    ],
)
def test_a_faulty_table_is_refused_with_the_line(read, old, new, message):
    with pytest.raises(pgnn_dsl.InputError, match=message):
        read(TABLE.replace(old, new))


def test_the_window_widens_about_the_middle_until_3000_rows_are_left():
    # 401 dates of 10 rows: 101 dates must go, which are days 150 to 250.
    assert default_window(daily_lake(401, depths=10)) == (date(2000, 5, 30), date(2000, 9, 7))


def test_a_small_lake_keeps_a_third_for_the_test():
    assert default_window(daily_lake(15)) == (date(2000, 1, 6), date(2000, 1, 10))


def test_both_ends_of_the_window_are_tested():
    training, test = split(daily_lake(20), (date(2000, 1, 2), date(2000, 1, 4)))
    assert list(np.flatnonzero(test)) == [2, 3, 4, 5, 6, 7]
    assert (training == ~test).all()


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ((date(2000, 1, 9), date(2000, 1, 2)), "before it starts"),
        ((date(1990, 1, 1), date(1991, 1, 1)), "runs from 2000-01-01 to 2000-01-20"),
        ((date(2000, 1, 2), date(2001, 1, 1)), "at least 10 dates"),
    ],
)
def test_a_useless_window_is_refused(window, message):
    with pytest.raises(pgnn_dsl.InputError, match=message):
        split(daily_lake(20), window)


def test_folds_share_out_whole_training_dates():
    lake = daily_lake(30)
    lake.loc[20:39, "observed"] = np.nan
    folds = validation_folds(lake)
    assert (np.sum(folds, axis=0) == lake["observed"].notna()).all()
    assert all(fold.any() and (fold[::2] == fold[1::2]).all() for fold in folds)


def test_folds_keep_years_whole_when_there_are_enough():
    lake = daily_lake(3650, depths=1)
    years = [set(lake["date"].dt.year[fold]) for fold in validation_folds(lake)]
    assert [len(each) for each in years] == [2, 2, 2, 2, 2]


def test_thinning_keeps_whole_dates_and_every_row():
    lake = thinned(daily_lake(40), share=0.25, seed=0)
    assert len(lake) == 80
    assert lake.groupby("date")["observed"].count().value_counts().to_dict() == {0: 30, 2: 10}


def test_neighbours_never_span_two_dates():
    assert neighbours(pd.DataFrame({"date": [1, 1, 2, 3, 3, 3]})).tolist() == [[0, 1], [3, 4], [4, 5]]


def test_a_trend_and_the_calendar_are_unfit_drivers_and_a_season_is_not():
    lake = daily_lake(4 * 365, depths=1)
    season = np.sin(2 * np.pi * lake.index / 365)
    lake = lake.assign(trend=lake.index, season=season, doy=lake["date"].dt.day_of_year)
    unfit = unfit_drivers(lake, training=lake.index < 900)
    assert list(unfit) == ["trend", "doy"]


def test_a_hot_day_is_remembered_for_as_long_as_each_feature_says():
    lake = daily_lake(40 * 365, depths=1).assign(glm=10.0)
    lake["air"] = np.random.default_rng(0).normal(size=len(lake))
    values = features_with_history(lake, noise=0).values
    today = next(column for column in values.T if np.mean(column * lake["air"]) > 0.9)

    def echo(lag):
        """How strongly each feature follows the air of `lag` days before."""
        return (values * np.roll(today, lag)[:, None]).mean(axis=0)

    for days in (3, 10, -3):
        # White noise under weights exp(-lag / days) has this correlation with its own latest value.
        same_day = np.sqrt(1 - np.exp(-2 / abs(days)))
        matches = (abs(echo(0) - same_day) < 0.03) & (abs(echo(days) - same_day / np.e) < 0.03)
        assert matches.sum() == 1


def test_the_authors_mat_files_are_read(tmp_path):
    stored = {
        "DateTime": np.array([["2010-05-02"], ["2010-05-01"]], dtype=object),
        "Depth": [[1.0], [2.0]],
        "Y": [[11.0], [12.0]],
        "Modeled_temp": [[13.0], [14.0]],
        "X_doy": np.arange(24.0).reshape(2, 12),
    }
    scipy.io.savemat(tmp_path / "lake.mat", stored)
    first = read_lake(tmp_path / "lake.mat", print).iloc[0]
    assert first["date"] == pd.Timestamp("2010-05-01")
    assert list(first[["depth", "observed", "glm", "air_temp", "snow"]]) == [2, 12, 14, 17, 22]

    scipy.io.savemat(tmp_path / "lake.mat", {"Y": stored["Y"]})
    with pytest.raises(pgnn_dsl.InputError, match="it has no 'Depth'"):
        read_lake(tmp_path / "lake.mat", print)
    (tmp_path / "lake.mat").write_text(TABLE)
    with pytest.raises(pgnn_dsl.InputError, match="expected a lake"):
        read_lake(tmp_path / "lake.mat", print)


def test_the_simulated_lake_stratifies_turns_over_and_has_a_biased_model():
    lake = simulator.simulate_lake()
    month, top, bottom = lake["date"].dt.month, lake["depth"] == 0, lake["depth"] == 15

    def step(number):
        observed = lake["observed"].where(month == number)
        return observed[top].mean() - observed[bottom].mean()

    assert step(7) > 5
    assert abs(step(11)) < 1
    assert step(1) < -1
    assert abs((lake["glm"] - lake["observed"]).mean()) > 0.3


@pytest.mark.skipif("PGNN_LAKES" not in os.environ, reason="PGNN_LAKES names the real lakes' folder")
@pytest.mark.parametrize("suffix", ["csv", "mat"])
@pytest.mark.parametrize(
    ("name", "window", "training_rows", "error"),
    [
        ("mille_lacs", (date(2002, 11, 17), date(2012, 12, 28)), 2999, 1.691),
        ("mendota", (date(1983, 2, 7), date(2006, 4, 4)), 2980, 2.764),
    ],
)
def test_the_real_lakes_give_the_known_split_and_score(suffix, name, window, training_rows, error):
    lake = read_lake(Path(os.environ["PGNN_LAKES"], f"{name}.{suffix}"), print)
    assert default_window(lake) == window
    training, test = split(lake, window)
    assert training.sum() == training_rows
    assert rmse(lake[test], "glm") == pytest.approx(error, abs=5e-4)
