import numpy as np
import pandas as pd
import pytest

import pgnn_dsl
from pgnn_dsl import InputError

xr = pytest.importorskip("xarray")

LAWS = """
axis t step 1 [day]
axis d at depth
var depth[d]: m
var T[t, d]: degC
var rate[t]: delta_degC/m
gradient: (T[d+1] - T[d]) / (depth[d+1] - depth[d]) <= rate over d
"""
CELSIUS = np.random.default_rng(0).uniform(0, 20, (2, 4, 3))
METRES = np.array([0, 1.0, 5])
RATE = np.array([0, 0.1, 0.2, 0.3])
EXCESS = (np.diff(CELSIUS) / np.diff(METRES) - RATE[:, None]).clip(min=0)


@pytest.fixture(scope="module")
def laws():
    return pgnn_dsl.loads(LAWS, backend="torch")


@pytest.fixture
def lake():
    coords = {
        "member": ["a", "b"],
        "t": pd.date_range("2020-02-27", periods=4, unit="ns"),
        "depth": ("depth", METRES / 0.3048, {"units": "ft"}),
    }
    variables = {
        "T": (("member", "t", "depth"), CELSIUS + 273.15, {"units": "K"}),
        "rate": ("t", RATE * 1000, {"units": "K km-1"}),
        "unrelated": ("t", list("wxyz")),
    }
    return xr.Dataset(variables, coords).transpose("depth", "member", "t")


def test_dimensions_in_any_order_with_their_coordinates_and_units(laws, lake):
    assert laws(lake).item() == pytest.approx(EXCESS.mean())
    assert laws(T=lake["T"], rate=RATE).item() == pytest.approx(EXCESS.mean())
    np.testing.assert_allclose(laws.residuals(lake)["gradient"].relu(), EXCESS, atol=1e-9)


def test_a_report_names_places_by_their_coordinates(laws, lake):
    member, day, level = np.unravel_index(EXCESS.argmax(), EXCESS.shape)
    report = laws.report(lake)
    date = ["2020-02-27", "2020-02-28", "2020-02-29", "2020-03-01"][day]
    expected = {"member": "ab"[member], "t": date, "d": METRES[level] / 0.3048}
    assert report.to_dict()["constraints"]["gradient"]["worst"] == expected
    assert report["gradient"].fraction_by("t") == EXCESS.any((0, 2)).mean()


def test_an_input_that_lacks_some_batch_dimensions_is_shared_along_them():
    x = xr.DataArray([[1.0, 2, 3], [4, 5, 6]], dims=("a", "b"))
    cap = xr.DataArray([0.0, 1, 9], dims="b")
    assert pgnn_dsl.loads("x <= cap")(cap=cap, x=x.T).item() == pytest.approx((1 + 1 + 4 + 4) / 6)


def test_a_nan_is_a_gap_only_when_it_is_masked(laws, lake):
    gappy = lake["T"].where(lake["depth"] < 10)
    assert laws(lake, T=gappy).isnan()
    for masked in (pgnn_dsl.masked(gappy), pgnn_dsl.masked(lake["T"], lake["depth"] < 10)):
        assert laws(lake, T=masked).item() == pytest.approx(EXCESS[..., 0].mean())


def test_a_models_own_calendar_is_a_coordinate():
    pytest.importorskip("cftime")
    days = xr.date_range("2001-02-29", periods=3, calendar="360_day", use_cftime=True)
    laws = pgnn_dsl.loads("axis t at time\nvar time[t]: h\nvar x[t]\ndiff(x, t) = 0")
    assert laws(x=xr.DataArray([0.0, 24, 48], {"time": days})).item() == pytest.approx(1)


REFUSALS = {
    "an unknown dimension": (
        lambda ds: {"T": ds["T"].rename(t="time")},
        "no dimension for the axis `t`.*'time'",
    ),
    "a wrong unit": (
        lambda ds: {"T": ds["T"].assign_attrs(units="m")},
        "in m, which does not convert to degC",
    ),
    "an unknown unit": (lambda ds: {"T": ds["T"].assign_attrs(units="warmth")}, "`warmth`, which is unknown"),
    "a difference": (lambda ds: {"T": ds["T"].assign_attrs(units="delta_degC")}, "does not convert"),
    "other points": (lambda ds: {"T": ds["T"], "rate": ds["rate"][::-1]}, "different points along 't'"),
    "an extra axis": (lambda ds: {"T": ds["T"], "rate": ds["T"]}, r"`rate` has the dimensions .* axes \[t\]"),
    "a skipped step": (lambda ds: ds.isel(t=[0, 1, 3]), "skips steps or does not ascend"),
    "another step": (
        lambda ds: ds.isel(t=[0, 2]),
        "a step of 1 day, but the coordinate 't' is not spaced so",
    ),
}


@pytest.mark.parametrize(("change", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_would_pair_up_wrongly_is_refused(laws, lake, change, message):
    with pytest.raises(InputError, match=message):
        laws(change(lake))
