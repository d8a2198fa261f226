"""The lake study from end to end, with short training."""

import math
import re
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

import pgnn_dsl
from pgnn_dsl.examples.lake import baselines, figures, models, network, study, tuning
from pgnn_dsl.examples.lake.scores import inconsistency, rmse
from pgnn_dsl.examples.lake.simulator import simulate_lake

WINDOW = (date(2002, 1, 1), date(2002, 12, 31))
MODELS = ["PHY", "NN", "PGNN0", "PGNN", "PGNN+"]
ALL_MODELS = ["PHY", "SVM", "LSBoost", *MODELS[1:]]


@pytest.fixture(scope="module")
def lake():
    return simulate_lake().query("date < '2004-01-01' and depth % 3 == 0")


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(tuning, "LAW_WEIGHTS", (1000.0,))
    for search in ("NETWORK", "PGNN_PLUS", "SVM", "BOOSTING"):
        choices = {name: values[: 1 + (name == "noise")] for name, values in getattr(models, search).items()}
        monkeypatch.setattr(models, search, choices)


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "STEPS", 4)
    monkeypatch.setattr(baselines, "TREES", 3)
    monkeypatch.setattr(study, "SEEDS", 2)
    monkeypatch.setattr(study, "SMALLER_SHARES", (0.3,))

    def predict(table, seed=0, full=False, name="lake.csv"):
        table.to_csv(tmp_path / name, index=False)
        study.main(tmp_path / name, WINDOW, seed, full, tmp_path / "out")
        return pd.read_csv(tmp_path / "out" / "predictions.csv", parse_dates=["date"])

    return predict


def printed_scores(text):
    rows = re.findall(r"^([\w+]+) +([\d.]+)(?: ± \S+)? +([\d.]+)%", text, re.MULTILINE)
    return {name: (float(error), float(share) / 100) for name, error, share in rows}


def density(T):
    return 1000 * (1 - (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963)))


def test_the_law_makes_the_simulated_lake_more_consistent(monkeypatch, capsys):
    monkeypatch.setattr(network, "STEPS", 100)
    study.main()
    text = capsys.readouterr().out
    error, share = pd.DataFrame(printed_scores(text)).to_dict("records")
    assert "simulated" in text
    assert 0 == share["PGNN+"] < share["PGNN"] < share["PGNN0"] / 2
    assert max(error["PGNN"], error["PGNN+"]) < min(error["NN"], error["PHY"])


def test_observations_in_the_test_window_change_no_prediction(lake, predict, monkeypatch):
    monkeypatch.setattr(study, "_repeat", lambda *_: [])
    monkeypatch.setattr("pgnn_dsl.examples.lake.page.write_page", lambda *_: None)
    inside = lake["date"].dt.year == 2002
    original = predict(lake, full=True)
    changed = predict(lake.assign(observed=lake["observed"].mask(inside, 30 - lake["observed"])), full=True)
    assert (changed["observed"] != original["observed"]).all()
    pd.testing.assert_frame_equal(changed[ALL_MODELS], original[ALL_MODELS], check_exact=True)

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
        inverted = (density(written[name]).groupby(written["date"]).diff() < -1e-5).groupby(written["date"])
        error = np.sqrt(np.mean((written[name] - written["observed"]) ** 2))
        assert scores[name] == pytest.approx((error, inverted.any()[inverted.size() > 1].mean()), abs=6e-4)
    assert scores["PGNN+"][1] == 0


def test_the_full_study_repeats_every_model_and_writes_one_page(lake, predict, tmp_path, capsys):
    written = predict(lake, seed=3, full=True, name="R&D $_$.csv")
    assert list(written.columns) == ["date", "depth", "observed", *ALL_MODELS]

    runs = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert list(runs.groupby(["share", "seed"]).groups) == [(0.3, 3), (0.3, 4), (1, 3), (1, 4)]
    assert runs.groupby("share")["rows"].max().is_monotonic_increasing
    whole = runs.query("share == 1 and model == 'SVM'")["rmse"]
    assert whole.iloc[0] == pytest.approx(np.sqrt(np.mean((written["SVM"] - written["observed"]) ** 2)))
    assert printed_scores(capsys.readouterr().out)["SVM"][0] == pytest.approx(whole.mean(), abs=6e-4)

    page = (tmp_path / "out" / "study.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 4
    assert "<h1>R&amp;D $_$</h1>" in page
    assert f"{whole.mean():.3f} ± {whole.std():.3f}" in page


def test_the_full_study_names_its_missing_extra_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(pgnn_dsl.Error, match=r"\[lake\]"):
        study.main(full=True)


def test_a_fill_value_is_never_trained_on_or_scored(lake, predict, capsys):
    lake = lake.reset_index(drop=True)
    with pytest.raises(pgnn_dsl.InputError, match="line 2: observed is -9999"):
        predict(lake.assign(observed=lake["observed"].mask(lake.index == 0, -9999)))

    tested = lake[lake["date"].dt.year == 2002]
    predict(lake.assign(observed=lake["observed"].mask(lake.index == tested.index[0], -9999)))
    text = capsys.readouterr().out
    assert f"the first on line {tested.index[0] + 2}" in text
    others = (tested["glm"] - tested["observed"]).iloc[1:]
    assert printed_scores(text)["PHY"][0] == pytest.approx(np.sqrt(np.mean(others**2)), abs=6e-4)


@pytest.mark.parametrize("name", ["predictions.csv", "scores.csv"])
def test_the_data_is_never_overwritten(name, lake, tmp_path):
    lake.to_csv(tmp_path / name, index=False)
    with pytest.raises(pgnn_dsl.InputError, match="would overwrite the data"):
        study.main(tmp_path / name, full=True, out=tmp_path)


def test_inconsistency_counts_dates_with_two_or_more_rows():
    # Water is densest near 4 °C, so 1 °C above 3 °C is stable and 10 °C above 11 °C is not.
    rows = pd.DataFrame(
        {"date": [1, 1, 2, 2, 2, 3], "depth": [0, 1, 0, 2, 5, 1], "T": [1.0, 3.0, 20.0, 10.0, 11.0, 5.0]}
    )
    assert inconsistency(rows, "T") == 0.5
    assert inconsistency(rows.tail(1), "T") is None


def test_a_diverged_prediction_is_not_skipped_by_the_score():
    assert math.isnan(rmse(pd.DataFrame({"observed": [1.0, 2.0], "T": [1.0, math.nan]}), "T"))


def test_the_figures_draw_the_density_of_water():
    temperatures = pd.Series([0.0, 4.0, 25.0])
    np.testing.assert_allclose(figures.density(temperatures), density(temperatures), rtol=1e-12)


def test_tuning_keeps_each_change_that_helps_on_rows_it_has_not_seen(lake):
    def fit(lake, training, seed, miss, memory):
        """Off by `miss` everywhere; memory is perfect on the training rows, and costs 1 °C on the others."""
        return lake["observed"].to_numpy() + np.where(training & memory, 0, miss + memory)

    choices = {"miss": (2, 1, 3), "memory": (True, False)}
    best = tuning.tune("model", tuning.Model(fit), choices, lake, seed=0)
    assert best.model.settings == {"miss": 1, "memory": False}
    assert best.rmse == pytest.approx(1)


def test_the_law_gets_the_lightest_weight_that_does_its_job(lake, monkeypatch):
    monkeypatch.setattr(tuning, "LAW_WEIGHTS", (1000, 3000, 10_000))

    def fit(lake, training, seed, weighting):
        warming_with_depth = 0.1 if weighting < 3000 else -0.1
        return np.tile(20 + warming_with_depth * lake["depth"], (len(training), 1))

    unguided = tuning.validate(tuning.Model(fit, settings={"weighting": 0}), lake, seed=0)
    assert tuning.weigh_the_law(unguided, lake, seed=0).model.settings == {"weighting": 3000}


def test_a_blend_takes_the_share_at_which_opposite_errors_cancel(lake):
    def off_by(miss):
        def fit(lake, training, seed):
            return np.tile(lake["observed"] + miss, (len(training), 1))

        return tuning.validate(tuning.Model(fit), lake, seed=0)

    blended = tuning.blend(off_by(1), off_by(-3)).model
    assert blended.partner_share == 0.25
    np.testing.assert_allclose(blended.predict(lake, seed=0), lake["observed"])
