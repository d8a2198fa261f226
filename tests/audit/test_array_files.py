from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgnn_dsl
from pgnn_dsl.audit.arrays import regions

xr = pytest.importorskip("xarray")
for module in ("dask", "zarr", "netCDF4"):
    pytest.importorskip(module)

UP = "var T[t, d]: degC with min=-2, max=45\nup: T[d] <= T[d+1] over d"
MAP = ("--map", "t=time", "d=depth", "T=temp")

ACROSS_BORDERS = """
axis t step 0.5
axis y periodic step 1
axis d at depth
var x[t, y, d], s[t]
var near[d]: index(d)
next: x[t+1, y, d] <= x[t, y, d+1] + s[t-2] over t, y, d
wave: diff(x, t, 2) = diff(x, y) + diff(x, d)
window: sum(x[t-k] over k in 0:4 where k <= t) <= 0 over t
start: mean(x[t] over y) <= mean(x[t=0] over y) + x[-1, 5, 0] over t in 2:-1:2
counted: x * coord(t) <= size(t) * 0.1 over t where t > 3 and t < size(t) - 1
edge: (x[t-1] if t > 0 else 0) <= x[t] over t
climate: x[t] <= mean(x[k] over k in t where s[k] > 0) over t
graph: x[d=near[d]] <= x[d] over d
whole: sum(s over t) = 0
"""


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(regions, "REGION", 70)
    monkeypatch.setattr(regions, "PIECE", 35)


@pytest.fixture(scope="module")
def arrays():
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 11, 4, 3))
    x[0, 4, 1, 2] = np.nan
    return {"x": x, "s": random.normal(size=11), "near": np.array([2, 0, 0]), "depth": np.arange(3.0)}


def dataset(arrays):
    dims = {"x": ("batch", "t", "y", "d"), "s": "t", "near": "d", "depth": "d"}
    return xr.Dataset({name: (dims[name], each) for name, each in arrays.items()}).transpose(
        "t", "d", "batch", "y"
    )


def assert_as_in_memory(found, laws, arrays):
    report = pgnn_dsl.loads(laws).report(arrays | {"x": pgnn_dsl.masked(arrays["x"])})
    for name, expected in report.to_dict()["constraints"].items():
        assert expected["violated"]
        assert found[name] == expected | {key: pytest.approx(expected[key], 1e-12) for key in ("max", "mean")}


def test_chunks_give_what_memory_gives(audit, arrays, small_chunks):
    dataset(arrays).to_zarr("a.zarr", encoding={"x": {"chunks": (3, 2, 1, 3)}}, consolidated=False)
    result = audit(ACROSS_BORDERS, "a.zarr")
    assert_as_in_memory(result.found, ACROSS_BORDERS, arrays)
    assert "100%" in result.err
    assert "'x' lacks 1 of its 264 values" in result.err


def test_a_cluster_gives_what_memory_gives(audit, arrays, small_chunks):
    distributed = pytest.importorskip("distributed")
    laws = "var x[t, y, d], s[t], near[d], depth[d]\nx[t+1] <= x[t] over t"
    dataset(arrays).to_netcdf("a.nc")
    options = {"n_workers": 2, "processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with distributed.LocalCluster(
        **options, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as cluster:
        result = audit(laws, "a.nc", "--scheduler", cluster.scheduler_address)
        assert result.status == 1, result.err
        assert sum(each.state.executed_count for each in cluster.workers.values()) > 4
    assert_as_in_memory(result.found, laws, arrays)


def test_an_archive_follows_the_rules_for_tensors(audit, arrays):
    np.savez("a.npz", **arrays)
    assert_as_in_memory(audit(ACROSS_BORDERS, "a.npz").found, ACROSS_BORDERS, arrays)
    np.savez("a.npz", **arrays | {"s": np.zeros(4)})
    assert "'s' has 4 for `t`, but 'x' has 11" in audit(ACROSS_BORDERS, "a.npz").err
    np.savez("a.npz", **arrays | {"s": np.array([{}])})
    assert "allow_pickle" in audit(ACROSS_BORDERS, "a.npz").err


@pytest.fixture
def lake():
    """Stored from the bottom up, in kelvins, without its third day."""
    celsius = [[2, 4, 1], [9, np.nan, 5], [8, 7, 6]]
    coords = {"time": pd.to_datetime(["2020-06-01", "2020-06-02", "2020-06-04"]), "depth": [10, 2, 0]}
    temp = ("time", "depth"), np.add(celsius, 273.15), {"units": "K", "long_name": "water"}
    return xr.Dataset({"temp": temp, "wind": ("time", [1, 2, 3])}, coords, {"title": "A lake"}).transpose()


def test_coordinates_set_the_order_and_a_step_is_never_bridged(audit, lake):
    lake.to_netcdf("a.nc")
    result = audit(UP + "\naxis t step 1 [day]\nwarms: T[t+1] >= T[t] over t", "a.nc", *MAP)
    up, warms = result.found.values()
    assert (up["count"], up["max"], up["worst"]) == (4, pytest.approx(2), {"t": "2020-06-01", "d": 2})
    assert (warms["count"], warms["violated"]) == (2, 0)
    for note in ("'depth' in ascending order", "'time' skips 1 of its 4 steps", "Converted 'temp' to degC"):
        assert note in result.err


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_a_repair_keeps_all_else(audit, lake, suffix):
    lake["temp"].encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}
    lake.to_netcdf("a.nc") if suffix == ".nc" else lake.to_zarr("a.zarr", zarr_format=2)
    assert audit(UP, f"a{suffix}", *MAP, "--repair", f"fixed{suffix}", "--html", "page.html").status == 1
    lake["temp"][:2, 0] = 276.15
    with xr.open_dataset(f"fixed{suffix}") as fixed:
        xr.testing.assert_allclose(fixed, lake)
        assert (fixed.attrs, fixed["temp"].attrs) == (lake.attrs, lake["temp"].attrs)
    assert "data:image/png" in Path("page.html").read_text(encoding="utf-8")
    assert "would overwrite" in audit(UP, f"a{suffix}", *MAP, "--repair", f"a{suffix}/temp").err


def test_a_fill_value_that_the_file_does_not_declare_is_seen(audit, lake):
    lake.fillna(-9999).to_netcdf("a.nc")
    assert "-9999; the first at time=2020-06-02, depth=2" in audit(UP, "a.nc", *MAP).err
    assert audit(UP, "a.nc", *MAP, "--missing=-9999").found["up"]["count"] == 4


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda ds: ds, MAP[:3], "no array for `T` (did you mean 'temp'?)"),
        (lambda ds: ds, MAP[:2], "no dimension for `d` (did you mean 'depth'?)"),
        (lambda ds: ds.where(False), MAP, "nothing could be checked"),
        (lambda ds: ds.isel(depth=[0]), MAP, "`d` has 1 point"),
        (lambda ds: ds.assign_coords(depth=[0, 2, 2]), MAP, "'depth' has two points at 2"),
    ],
)
def test_what_cannot_be_checked_is_status_2(audit, lake, change, options, message):
    change(lake).to_netcdf("a.nc")
    result = audit(UP, "a.nc", *options)
    assert result.status == 2
    assert message in result.err


def test_a_missing_array_is_not_offered_an_option_of_tables(audit):
    np.savez("a.npz", temp=np.zeros((2, 3)))
    assert audit(UP, "a.npz").err.rstrip().endswith("--map T=NAME")
