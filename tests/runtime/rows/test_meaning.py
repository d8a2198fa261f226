"""What laws mean on a table: on a full grid what they mean on arrays, on ragged rows what a loop gives."""

import numpy as np
import pandas as pd
import pytest
import torch

import pgnn_dsl
from pgnn_dsl.data.rows import batches

DECLARED = "var x[t, d], s[t], w[d], ice[t]\n"
ON_GRIDS = [
    "x[d] <= x[d+1] over d",
    "x[t+1, d+1] - x[t, d] = s[t+1] * w[d] over t, d",
    "x[t, 0] <= x[t, -1] + s[t] over t",
    "x[0, 0] = x[-1, 1]",
    "x <= x[t=0] * w[0]",
    "x[d] = x[size(d) - 1 - d] over d",
    "x[2*d] >= x[2*d + 1] over d",
    "x[d] <= 0 over d in 1:-1",
    "x[d] <= 0 over d in -3::2",
    "x[d] * d <= s over d where d > 0 and ice > 0",
    "(x[d-1] if d > 0 else 0) <= x[d] over d",
    "x[d] = 0 over d where x[d-1] > 0 or d == 0",
    "sum(x * w over d) / sum(w over d) = s",
    "mean(x[t+1, d] - x[t, d] over d) = s[t] over t",
    "x[t, d] <= mean(x[t, k] over k in d) over t, d",
    "max(x over d) - min(x over t) <= 1",
    "prod(x over d where x > 0) <= 0.1",
    "mean(x over d where x > 1) = 0",
    "sum(max(x over d) over t) / size(t) = 0",
    "sum(x over t, d) = 1",
    "sum(x[t+k] over k in 0:3) <= 0 over t",
    "sum(x[t-k] over k in 0:3 where k <= t) <= 0 over t",
    "sum(x[t, k] over k in d where k <= d) <= 0 over t, d",
    "sum(x[d+1] - x[d] over d) = 0",
    "x[t, i] - x[t, j] <= 1 over t, i in d, j in d where i < j",
    "x[d+k] >= k over d, k in 0:2",
    "mean(x[t, d] over d) = mean(x[0, d] over d) over t in 1:",
    "def m[t] = sum(x[t, d] over d) / size(d)\nm[t+1] <= m[t] over t",
    "axis t step 0.5\ndiff(x, t) = diff(x, t, 2) + s",
    "axis t step 0.5\nx[t+1] <= x[-1, d] + x[1, d] over t in 1:, d",
    "axis t step 0.5\nintegral(x over t) = coord(d)\naxis d at depth",
    "axis t step 0.5\nx * coord(t) <= 1 where coord(t) > 0.5",
    "axis d at depth\ndiff(x, d) = diff(x, d, 2) + integral(x over d)",
    "axis t periodic step 0.5\ndiff(x, t) + x[t+7] = integral(x over t) over t",
    "axis d periodic\nx[d+1] - x[d-2] = x[d=-1] over d",
    "axis t step 0.5\naxis d at depth\ndiff(diff(x, t), d) = 0",
]
DEPTHS = np.array([0, 0.5, 2, 2.5, 7])


def grid(sites):
    random = np.random.default_rng(0)
    shapes = {"x": (sites, 6, 5), "s": (sites, 6, 1), "w": (sites, 1, 5), "ice": (sites, 6, 1)}
    arrays = {name: random.normal(size=shape) for name, shape in shapes.items()}
    index = pd.MultiIndex.from_product([range(sites), 0.5 * np.arange(6), DEPTHS], names=["site", "t", "d"])
    frame = pd.DataFrame({name: np.broadcast_to(each, shapes["x"]).ravel() for name, each in arrays.items()})
    return arrays, frame.set_index(index).reset_index().sample(frac=1, random_state=0)


@pytest.mark.parametrize("law", ON_GRIDS)
def test_a_full_grid_in_any_order_gives_what_arrays_give(law, monkeypatch):
    laws = pgnn_dsl.loads(DECLARED + law, backend="torch")
    arrays, frame = grid(sites=2)
    dense = {name: torch.tensor(each) for name, each in arrays.items()}
    dense = {name: each if name == "x" else each.flatten(1) for name, each in dense.items()}
    dense |= {"depth": torch.tensor(DEPTHS)} if "depth" in law else {}
    expected = laws(dense | {"x": dense["x"].requires_grad_()})
    x = torch.tensor(frame["x"].to_numpy(), requires_grad=True)
    rows = laws.for_rows(frame, by="site")
    total = rows(x=x)
    (total + expected).backward()
    assert expected > 0
    torch.testing.assert_close(total, expected)
    torch.testing.assert_close(x.grad, dense["x"].grad.flatten()[frame.index.tolist()])

    monkeypatch.setattr(batches, "PIECE", 20)
    wanted = laws.report(dense)["c1"]
    whole = rows.report(x=x)["c1"]
    parts = [rows.report(batch=batch)["c1"] for batch in rows.batches(17, generator=torch.Generator())]
    assert sum(each.count for each in parts) == whole.count == wanted.count
    assert (whole.violated, whole.max, whole.mean) == pytest.approx(
        (wanted.violated, wanted.max, wanted.mean)
    )
    assert sum(each.violated for each in parts) == wanted.violated
    assert sum(each.mean * each.count for each in parts) == pytest.approx(wanted.mean * wanted.count)


@pytest.fixture(scope="module")
def ragged():
    random = np.random.default_rng(1)
    frame = pd.MultiIndex.from_product([[1, 2, 3, 5, 6, 9], range(12)], names=["t", "d"]).to_frame(
        index=False
    )
    frame = frame.sample(frac=0.5, random_state=2).assign(x=lambda rows: random.normal(size=len(rows)))
    return frame.assign(s=np.sin(frame["t"]), w=1 + frame["d"] ** 2, ice=0)


def residuals(law, frame):
    found = pgnn_dsl.loads(DECLARED + law).for_rows(frame).residuals()["c1"].flatten().numpy()
    return sorted(found[~np.isnan(found)])


def profiles(frame, by="t", along="d"):
    return {key: each.sort_values(along) for key, each in frame.groupby(by)}


def test_the_next_depth_is_the_next_on_that_date_also_for_the_coordinate(ragged):
    expected = np.concatenate([np.diff(each.x) / np.diff(each.d) for each in profiles(ragged).values()])
    law = "axis d at z\n(x[d+1] - x[d]) / (z[d+1] - z[d]) = 0 over d"
    assert residuals(law, ragged) == pytest.approx(sorted(expected))


def test_the_next_date_is_the_next_at_that_depth_unless_there_is_a_step(ragged):
    series = profiles(ragged, "d", "t").values()
    changes = np.concatenate([np.diff(each.x) for each in series])
    gaps = np.concatenate([np.diff(each.t) for each in series])
    law = "x[t+1] = x[t] over t"
    assert residuals(law, ragged) == pytest.approx(sorted(changes))
    assert residuals("axis t step 1\n" + law, ragged) == pytest.approx(sorted(changes[gaps == 1]))


def test_a_definition_is_about_the_date_that_it_is_given(ragged):
    means = [
        np.average(each.x, weights=each.w) + each.w.iloc[0] / len(each) for each in profiles(ragged).values()
    ]
    law = "def m[t] = sum(x[t, d] * w[d] over d) / sum(w[d] over d) + w[0] / size(d)\nm[t+1] = m[t] over t"
    assert residuals(law, ragged) == pytest.approx(sorted(np.diff(means)))
    assert residuals("axis t step 1\n" + law, ragged) == pytest.approx(sorted(np.diff(means)[[0, 1, 3]]))


def test_integrals_and_fixed_points_use_each_profiles_own_depths(ragged):
    expected = [
        np.sum(np.diff(each.d) * (each.x.values[1:] + each.x.values[:-1]) / 2)
        - each.x.iloc[-1] * each.s.iloc[0]
        for each in profiles(ragged).values()
    ]
    law = "axis d at z\nintegral(x over d) = x[d=-1] * s"
    assert residuals(law, ragged) == pytest.approx(sorted(expected))


def test_a_sum_across_two_dates_takes_the_depths_that_both_have(ragged):
    by_date = {date: each.set_index("d").x for date, each in profiles(ragged).items()}
    expected = [(by_date[date + 1] - by_date[date]).sum() for date in by_date if date + 1 in by_date]
    law = "axis t step 1\nsum(x[t+1, d] - x[t, d] over d) = 0 over t"
    assert residuals(law, ragged) == pytest.approx(sorted(expected))


def test_a_window_is_whole_or_dropped(ragged):
    at = ragged.set_index(["t", "d"]).x
    expected = [at[t, d] + at[t + 1, d] for t, d in at.index if (t + 1, d) in at.index]
    law = "axis t step 1\nsum(x[t+k] over k in 0:2) = 0 over t"
    assert residuals(law, ragged) == pytest.approx(sorted(expected))


def test_another_sites_dates_are_not_neighbours():
    frame = pd.DataFrame({"site": list("aab"), "t": [1, 3, 2], "d": 0, "x": [1.0, 2, 4]})
    laws = pgnn_dsl.loads("axis t step 1\nvar x[t, d]\nsum(x[t+1, d] - x[t, d] over d) = 1 over t")
    with pytest.raises(pgnn_dsl.InputError, match=r"no instance.*exactly one step"):
        laws.for_rows(frame, by="site")


def test_a_reduction_without_any_term_is_zero():
    frame = pd.DataFrame({"t": [1, 2], "d": 0, "x": [np.inf, 2], "s": [3.0, 4]})
    assert residuals("sum(x[d+1] - x[d] over d) = s", frame) == [-4, -3]


def test_a_gap_hides_a_row_only_from_the_laws_that_read_it():
    frame = pd.DataFrame({"d": [0, 1, 2, np.nan], "x": [3, np.nan, 1, 0], "y": [1, 9, 2, 0]})
    report = pgnn_dsl.loads("a: x[d] <= x[d+1] over d\nb: y[d] <= y[d+1] over d").for_rows(frame).report()
    assert [(each.count, each.max) for each in report.values()] == [(1, 2), (2, 7)]


def test_a_result_that_many_rows_share_is_computed_once():
    frame = pd.DataFrame({"t": np.arange(100_000), "x": np.linspace(0, 1, 100_000)})
    for kind, largest in (("mean", 0.5), ("min", 1)):
        rows = pgnn_dsl.loads(f"x[t] <= {kind}(x[k] over k in t) over t with tol=0").for_rows(frame)
        assert rows.report()["c1"].max == pytest.approx(largest)
    with pytest.raises(pgnn_dsl.InputError, match="10,000,000,000 points"):
        pgnn_dsl.loads("x[i] <= x[j] over i in t, j in t").for_rows(frame)
