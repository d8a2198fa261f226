import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import pgnn_dsl
from pgnn_dsl import InputError

UP = "var x[t, d]\nup: x[d] <= x[d+1] over d"
COLUMNS = {"t": "date", "d": "depth"}
JUNE, JULY, AUGUST = "2020-06-21", "2020-07-13", "2020-08-30"


@pytest.fixture
def frame():
    """By depth, June reads 1, 4, 2 and July 7, 6.5."""
    rows = [(JUNE, 10, 2), (JULY, 0.5, 7), (JUNE, 0, 1), (AUGUST, 3, 9), (JUNE, 2, 4), (JULY, 9, 6.5)]
    return pd.DataFrame(rows, columns=["date", "depth", "x"])


@pytest.fixture
def rows(frame):
    return pgnn_dsl.loads(UP).for_rows(frame, COLUMNS)


def test_places_are_the_columns_values(rows):
    up = rows.report()["up"]
    assert (up.count, up.violated, up.worst) == (3, 2, {"t": JUNE, "d": 2})
    assert up.worst_places() == [(2, {"t": JUNE, "d": 2}), (0.5, {"t": JULY, "d": 0.5})]
    assert (up.fraction_by("t"), up.fraction_by("d")) == (1, 2 / 3)
    assert "date=2020-06-21, depth=2" in repr(rows.report())


def test_residuals_stand_at_their_rows(rows):
    np.testing.assert_equal(rows.residuals()["up"].numpy(), [np.nan, 0.5, -3, np.nan, 2, np.nan])


def test_predictions_may_be_a_column_a_batch_or_masked(rows, frame):
    x = torch.tensor(frame["x"].tolist())
    assert rows(x=x[:, None]).dtype == torch.float32
    assert rows(x=x[:, None]).item() == rows(x=frame["x"].astype("float32")).item() == pytest.approx(2.5 / 3)
    assert rows(x=torch.stack([x, -x])).item() == pytest.approx((2.5 + 3) / 6)
    assert rows.report(x=torch.stack([x, -x]))["up"].worst == {"batch": 1, "t": JUNE, "d": 0}
    assert rows(x=pgnn_dsl.masked(x, x != 2)).item() == pytest.approx(0.5 / 2)
    assert rows(x=x.where(x != 2, torch.nan)).isnan()


def test_a_file_that_declares_nothing_is_grouped_by_the_other_columns(frame):
    assert pgnn_dsl.loads("x[d] <= x[d+1] over d").for_rows(frame, COLUMNS)().item() == pytest.approx(2.5 / 3)


DATES = {
    "timestamps": pd.to_datetime,
    "nanoseconds": lambda text: pd.to_datetime(text).dt.as_unit("ns"),
    "zoned": lambda text: pd.to_datetime(text).dt.tz_localize("Europe/Berlin"),
    "dates": lambda text: text.map(datetime.date.fromisoformat),
    "day first": lambda text: pd.to_datetime(text).dt.strftime("%d.%m.%Y"),
    "categories": lambda text: text.astype("category"),
    "periods": lambda text: pd.to_datetime(text).dt.to_period("D"),
}


@pytest.mark.parametrize("spell", DATES.values(), ids=DATES)
@pytest.mark.parametrize("step", ["1", "24 [h]"])
def test_a_daily_step_across_a_change_of_clocks_and_of_month(spell, step):
    dates = pd.Series(["2021-04-01", "2021-03-28", "2021-03-29", "2021-03-31"])
    laws = pgnn_dsl.loads(f"axis t step {step}\nx[t+1] = x[t] over t")
    rows = laws.for_rows(pd.DataFrame({"t": spell(dates), "x": [30.0, 1, 3, 20]}))
    assert rows().item() == (2**2 + 10**2) / 2


def test_a_coordinate_is_the_columns_value_and_an_index_counts_from_the_first_row():
    laws = pgnn_dsl.loads("axis t step 0.5\nx[t] = coord(t) over t where t > 0", backend="torch")
    assert laws.for_rows(pd.DataFrame({"t": [4, 3.5, 5], "x": 0.0}))().item() == (4**2 + 5**2) / 2


def test_a_projection_moves_all_rows_of_an_input_that_lacks_an_axis(frame):
    rows = pgnn_dsl.loads("var x[t, d], cap[t]\nx <= cap").for_rows(frame.assign(cap=5.0), COLUMNS)
    assert rows.project(adjust=["cap"])["cap"].tolist() == pytest.approx([5, 7, 5, 9, 5, 7])


def test_months_are_those_of_the_calendar():
    frame = pd.DataFrame({"t": ["2020-01-31", "2020-02-29", "2020-03-31", "2020-05-31"], "x": [1.0, 2, 4, 9]})
    assert pgnn_dsl.loads("axis t step 1 [month]\nx[t+1] = x[t] over t").for_rows(frame)().item() == 2.5


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_step_survives_rounding_but_no_nearby_row_stands_in(dtype):
    laws = pgnn_dsl.loads("axis t step 1/3\nx[t+1] = x[t] over t")
    thirds = pd.DataFrame({"t": [0, 0.333, 0.667, 1.333], "x": [1, 2, 4, 9]}, dtype=dtype)
    assert laws.for_rows(thirds)().item() == 2.5
    dense = pd.DataFrame({"t": [0, 0.001, 0.001 + 1 / 3], "x": [1, 2, 4]}, dtype=dtype)
    assert laws.for_rows(dense).report()["c1"].count == 1


def test_units_in_headers_and_dates_as_coordinates_are_converted():
    laws = pgnn_dsl.loads(
        "axis t at time\naxis d at depth\nvar time[t]: h\nvar depth[d]: m\nvar T[t, d]: degC\n"
        "down: (T[d+1] - T[d]) / (depth[d+1] - depth[d]) = 0 over d\n"
        "on: (T[t+1] - T[t]) / (time[t+1] - time[t]) = 0 over t"
    )
    frame = pd.DataFrame(
        {"Time": [JUNE, JUNE, "2020-06-23"], "Depth (ft)": [0, 10, 0], "T [°F]": [50, 41, 68]}
    )
    report = laws.for_rows(frame).report()
    assert (report["down"].max, report["on"].max) == pytest.approx((5 / 3.048, 10 / 48))


REFUSALS = {
    "a missing axis": (
        UP,
        {"t": "date"},
        r"no column for `d` \(did you mean 'depth'\?\).*'date', 'depth', 'x'",
    ),
    "a misspelt column": (UP, COLUMNS | {"d": "dept"}, r"no column 'dept' \(did you mean 'depth'\?\)"),
    "a misspelt input": (UP, COLUMNS | {"xx": "x"}, "`xx` is neither an axis nor an input.*`x`"),
    "duplicates": (
        "x[t] <= x[t+1] over t",
        {"t": "date"},
        f"rows 0 and 2, both at date={JUNE}, are one point",
    ),
    "text as an order": (
        "x[d] <= x[d+1] over d",
        {"d": "name"},
        "order of `d`: row 0, column 'name': 'f' is text",
    ),
    "text as a value": (UP, COLUMNS | {"x": "name"}, "row 0, column 'name': 'f' is not a number"),
    "one value a date": ("var x[t], y[t, d]\nx <= y", COLUMNS | {"y": "x"}, "rows 0 and 2.* but is 2 and 1"),
    "a graph": ("var x[t]\nvar i[d]: index(t)\nx[i[d]] >= 0 over d", COLUMNS, "no meaning on a table"),
    "a number as a bool": (
        "var x: bool\nvar depth\ndepth >= 0 where x",
        {},
        "'2.0' is neither true nor false",
    ),
    "dates as lengths": (
        "axis t step 1 [m]\nvar x[t, d]\nx[t+1] = x[t] over t",
        COLUMNS,
        "do not convert to m",
    ),
    "a wrong unit": (
        "var x: kg\nx >= 0",
        {"x": "mass (m)"},
        "'mass .m.' is in m, which does not convert to kg",
    ),
}


@pytest.mark.parametrize(("text", "columns", "message"), REFUSALS.values(), ids=REFUSALS)
def test_what_has_no_clear_meaning_is_refused(frame, text, columns, message):
    with pytest.raises(InputError, match=message):
        pgnn_dsl.loads(text).for_rows(frame.assign(name=list("fedcba"), **{"mass (m)": 1}), columns)


def test_bad_calls_say_what_was_expected(rows, frame):
    with pytest.raises(InputError, match=r"each of the 6 rows, but its shape is \[5\]"):
        rows(x=torch.zeros(5))
    with pytest.raises(InputError, match="another order"):
        rows(x=frame["x"].sort_values())
    with pytest.raises(InputError, match="`y` is not an input"):
        rows(y=torch.zeros(6))
    with pytest.raises(InputError, match="`x` is needed"):
        pgnn_dsl.loads(UP).for_rows(frame.drop(columns="x"), COLUMNS)()
    with pytest.raises(InputError, match="one of this table's `batches`"):
        rows(batch=next(copy.deepcopy(rows).batches(3)))
    narrow = pgnn_dsl.loads("var x[t, d], cap[t]\nx <= cap").for_rows(frame, COLUMNS)
    assert narrow(cap=8).item() == pytest.approx(1 / 6)
    with pytest.raises(InputError, match=r"`cap\[t\]` must be the same on rows 0 and 2"):
        narrow(cap=torch.arange(6.0))


def test_params_are_shared_and_copies_work(frame):
    laws = pgnn_dsl.loads("param cap = 5\nvar x[t, d]\nx <= cap")
    rows = laws.for_rows(frame, COLUMNS)
    assert list(map(id, rows.parameters())) == list(map(id, laws.parameters()))
    rows().backward()
    assert laws.params["cap"].grad.item() == -0.5
    for copied in (copy.deepcopy(rows), pickle.loads(pickle.dumps(rows))):
        assert copied().item() == 7.5 / 6


def test_derivatives_by_autograd_reach_through_a_column_of_inputs(frame):
    rows = pgnn_dsl.loads("var u, z\ndiff(u, z) = 0").for_rows(frame)
    z = torch.tensor(frame[["depth"]].to_numpy(), requires_grad=True)
    assert rows(u=z**2, z=z).item() == pytest.approx((4 * frame["depth"] ** 2).mean())


def test_batches_hold_whole_profiles_and_work_with_attach(rows, frame):
    guided = pgnn_dsl.attach(torch.nn.Identity(), rows, outputs="x", weighting=2.0)
    x = torch.tensor(frame[["x"]].to_numpy())
    found = {}
    for batch in rows.batches(3, shuffle=False):
        found[tuple(batch.rows)] = guided.penalty(x[batch.rows], batch=batch).item()
    assert found == {(0, 2, 4): 2 * 2 / 2, (1, 3, 5): 2 * 0.5}


def test_a_batch_without_instances_has_no_penalty_and_a_zero_gradient(rows):
    batch = [*rows.batches(1, shuffle=False)][-1]
    x = torch.tensor([np.inf], requires_grad=True)
    total = rows(x=x, batch=batch)
    total.backward()
    assert (batch.rows.tolist(), total.item(), x.grad.item()) == ([3], 0, 0)


def test_a_table_given_the_wrong_way_gets_the_right_one(frame):
    laws = pgnn_dsl.loads(UP)
    with pytest.raises(InputError, match="for_rows"):
        laws.report(frame)
    with pytest.raises(InputError, match=r"columns=\{'t': 'date'\}"):
        laws.for_rows(frame, {"date": "t", "depth": "d"})
