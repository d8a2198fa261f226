"""The lake study from end to end, with short training."""

import math
import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

import pgnn_dsl
from pgnn_dsl.examples.lake import network, study
from pgnn_dsl.examples.lake.models import Model, strictest_affordable
from pgnn_dsl.examples.lake.scores import inconsistency, rmse
from pgnn_dsl.examples.lake.simulator import simulate_lake

WINDOW = (date(2002, 1, 1), date(2002, 12, 31))
MODELS = ["PHY", "NN", "PGNN0", "PGNN"]


@pytest.fixture(scope="module")
def lake():
    return simulate_lake().query("date < '2004-01-01'")


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "STEPS", 5)

    def predict(table, seed=0):
        table.to_csv(tmp_path / "lake.csv", index=False)
        study.main(tmp_path / "lake.csv", WINDOW, seed, tmp_path / "out")
        return pd.read_csv(tmp_path / "out" / "predictions.csv", parse_dates=["date"])

    return predict


def printed_scores(text):
    rows = re.findall(r"^(\w+) +([\d.]+) +([\d.]+)%", text, re.MULTILINE)
    return {name: (float(error), float(share) / 100) for name, error, share in rows}


def test_the_law_makes_the_simulated_lake_more_consistent(monkeypatch, capsys):
    monkeypatch.setattr(network, "STEPS", 150)
    study.main()
    text = capsys.readouterr().out
    error, share = pd.DataFrame(printed_scores(text)).to_dict("records")
    assert "simulated" in text
    assert share["PGNN"] < share["PGNN0"]
    assert error["PGNN"] < min(error["NN"], error["PHY"])


def test_observations_in_the_test_window_change_no_prediction(lake, predict):
    inside = lake["date"].dt.year == 2002
    original = predict(lake)
    changed = predict(lake.assign(observed=lake["observed"].mask(inside, 30 - lake["observed"])))
    assert (changed["observed"] != original["observed"]).all()
    pd.testing.assert_frame_equal(changed[MODELS], original[MODELS], check_exact=True)

    trained_otherwise = predict(lake.assign(observed=lake["observed"].where(inside, lake["observed"] + 1)))
    assert (trained_otherwise["PGNN"] != original["PGNN"]).all()


def test_the_seed_matters_and_the_order_of_rows_and_columns_does_not(lake, predict):
    original = predict(lake)
    pd.testing.assert_frame_equal(predict(lake.sample(frac=1, random_state=0).iloc[:, ::-1]), original)
    assert (predict(lake, seed=1)["NN"] != original["NN"]).all()


def test_the_file_holds_the_test_rows_behind_the_printed_scores(lake, predict, capsys):
    written = predict(lake[["date", "depth", "observed", "glm"]])
    assert list(written.columns) == ["date", "depth", "observed", *MODELS]
    np.testing.assert_allclose(written["PHY"], lake["glm"][lake["date"].dt.year == 2002])
    scores = printed_scores(capsys.readouterr().out)
    for name in MODELS:
        T = written[name]
        density = 1000 * (1 - (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963)))
        inverted = (density.groupby(written["date"]).diff() < -1e-5).groupby(written["date"]).any()
        expected = np.sqrt(np.mean((T - written["observed"]) ** 2)), inverted.mean()
        assert scores[name] == pytest.approx(expected, abs=6e-4)


def test_a_fill_value_is_never_trained_on_or_scored(lake, predict, capsys):
    with pytest.raises(pgnn_dsl.InputError, match="line 2: observed is -9999"):
        predict(lake.assign(observed=lake["observed"].mask(lake.index == 0, -9999)))

    tested = lake[lake["date"].dt.year == 2002]
    predict(lake.assign(observed=lake["observed"].mask(lake.index == tested.index[0], -9999)))
    text = capsys.readouterr().out
    assert f"the first on line {tested.index[0] + 2}" in text
    others = (tested["glm"] - tested["observed"]).iloc[1:]
    assert printed_scores(text)["PHY"][0] == pytest.approx(np.sqrt(np.mean(others**2)), abs=6e-4)


def test_the_data_is_never_overwritten(lake, tmp_path):
    lake.to_csv(tmp_path / "predictions.csv", index=False)
    with pytest.raises(pgnn_dsl.InputError, match="would overwrite the data"):
        study.main(tmp_path / "predictions.csv", out=tmp_path)


def test_inconsistency_counts_dates_with_two_or_more_rows():
    # Water is densest near 4 °C, so 1 °C above 3 °C is stable and 10 °C above 11 °C is not.
    rows = pd.DataFrame({"date": [1, 1, 2, 2, 2, 3], "T": [1.0, 3.0, 20.0, 10.0, 11.0, 5.0]})
    laws = pgnn_dsl.load("lake_density")
    assert inconsistency(rows, "T", laws) == 0.5
    assert inconsistency(rows.tail(1), "T", laws) is None


def test_a_diverged_prediction_is_not_skipped_by_the_score():
    assert math.isnan(rmse(pd.DataFrame({"observed": [1.0, 2.0], "T": [1.0, math.nan]}), "T"))


def test_the_strictest_weight_that_costs_little_accuracy_wins():
    errors = {10: 1.0, 100: 1.02, 1000: 1.3}
    models = [Model(network.Settings(0, law_weight=w), error, np.empty(0)) for w, error in errors.items()]
    assert strictest_affordable(models).settings.law_weight == 100
