"""Audits of large files: `python -m benchmarks.audit {parquet,zarr,cluster,rows} FOLDER`.

The data is written to FOLDER on the first run, and used again. Commands are timed as whole processes, with
their peak resident memory, and each result is checked against hand-written code.
"""

import argparse
import inspect
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

MAP = ["--map", "t=date", "d=depth", "--format", "json"]
DEPTHS = 50


def rho(T):
    return 1000 * (1 - (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963)))


BY_HAND = f"""
import json, sys
import pandas as pd

{inspect.getsource(rho)}
frame = pd.read_parquet(sys.argv[1]).sort_values(["date", "depth"])
frame["rho"] = rho(frame["T"])
excess = (-frame.groupby("date")["rho"].diff()).dropna().clip(lower=0)
found = dict(count=len(excess), violated=int((excess > 1e-5).sum()), max=excess.max(), mean=excess.mean())
print(json.dumps({{"constraints": {{"stable": found}}}}))
"""
ACROSS_CHUNKS = """
use lake_density
steady: abs(T[t+1] - T[t]) <= 0.1 [K] over t with tol=0
"""


def temperatures(random, depths):
    return 20 - 0.3 * depths + 0.1 * random.random(depths.shape) + 0.5 * (random.random(depths.shape) < 1e-3)


def survey(rows):
    """Hourly profiles, each at 50 of 1,000 depths."""
    random = np.random.default_rng(0)
    depths = np.tile(np.arange(DEPTHS), rows // DEPTHS) + random.integers(20, size=rows) / 20
    dates = np.datetime64("1990-01-01", "us") + np.arange(rows) // DEPTHS * np.timedelta64(1, "h")
    return pd.DataFrame({"date": dates, "depth": depths, "T": temperatures(random, depths)})


def run(*arguments):
    """Seconds, the use of resources, and the constraints that it prints."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    printed = process.stdout.read()
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage, json.loads(printed)["constraints"]


def require_equal(found, expected):
    for name, figures in expected.items():
        for key, value in figures.items():
            np.testing.assert_allclose(found[name][key], value, rtol=1e-9 * (key in ("max", "mean")))


def parquet(folder):
    print(f"{'rows':>12} {'order':>9} {'audit':>8} {'pandas':>8}")
    for rows, order in ((50, "sorted"), (10**6, "shuffled"), (10**7, "shuffled"), (10**7, "sorted")):
        path = folder / f"{rows}-{order}.parquet"
        if not path.exists():
            frame = survey(rows)
            (frame if order == "sorted" else frame.sample(frac=1, random_state=0)).to_parquet(
                path, index=False
            )
        commands = ("-m", "pgnn_dsl", "audit", "lake_density", path, *MAP), ("-c", BY_HAND, path)
        ours, theirs = zip(*([run(*each) for each in commands] for _ in range(2)), strict=True)
        require_equal(ours[0][2], theirs[0][2])
        best = (min(each[0] for each in runs) for runs in (ours, theirs))
        print(f"{rows:>12,} {order:>9}", *(f"{each:>7.2f}s" for each in best), flush=True)


def write_store(path):
    """4 GB of float64 in chunks of 32 MB; and what NumPy finds in it, with the whole array in memory."""
    import xarray as xr

    random, depths = np.random.default_rng(0), np.broadcast_to(np.arange(float(DEPTHS)), (1000, DEPTHS))
    T = np.empty((10_000, *depths.shape))
    for day in T:
        day[:] = temperatures(random, depths)
    coords = {"date": pd.date_range("1990-01-01", periods=len(T)), "depth": depths[0]}
    dataset = xr.Dataset({"T": (("date", "lake", "depth"), T)}, coords)
    dataset.chunk(date=80).to_zarr(path, mode="w", consolidated=False)
    days = {
        "stable": ((-np.diff(rho(day)), 1e-5) for day in T),
        "steady": ((abs(T[day + 1] - T[day]) - 0.1, 0) for day in range(len(T) - 1)),
    }
    expected = {}
    for name, residuals in days.items():
        found = np.array([(r.size, (r > tol).sum(), r.max(), r.clip(min=0).sum()) for r, tol in residuals])
        count, violated, _, total = found.sum(0)
        expected[name] = {
            "count": count,
            "violated": violated,
            "max": found[:, 2].max(),
            "mean": total / count,
        }
    path.with_suffix(".json").write_text(json.dumps(expected))


def zarr(folder, *options):
    path, laws = folder / "lakes.zarr", folder / "lakes.pgc"
    if not path.with_suffix(".json").exists():
        # In a process of its own: a child's peak memory starts at that of its parent.
        subprocess.run([sys.executable, "-m", "benchmarks.audit", "store", folder], check=True)
    laws.write_text(ACROSS_CHUNKS)
    seconds, usage, found = run("-m", "pgnn_dsl", "audit", laws, path, *MAP, *options)
    require_equal(found, json.loads(path.with_suffix(".json").read_text()))
    print(f"Equal to the result in memory, after {seconds:.0f} s; the command itself took", end=" ")
    print(f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU and {usage.ru_maxrss / 1024:.0f} MB")


def cluster(folder):
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as workers:
        zarr(folder, "--scheduler", workers.scheduler_address)


def rows(_):
    """A penalty and its gradient, beside the same law written by hand on indices that are made once."""
    import torch

    import pgnn_dsl
    from benchmarks.timing import side_by_side

    laws = pgnn_dsl.load("lake_density")
    print(f"{'rows':>12} {'indexing':>10} {'for_rows':>10} {'by hand':>10}")
    for count in (10**4, 10**6):
        frame = survey(count).sample(frac=1, random_state=0).reset_index(drop=True)
        T = torch.tensor(frame.pop("T").to_numpy(), dtype=torch.float32, requires_grad=True)
        order = torch.tensor(frame.sort_values(["date", "depth"]).index).view(-1, DEPTHS)
        above, below = order[:, :-1].flatten(), order[:, 1:].flatten()
        table = laws.for_rows(frame, {"t": "date", "d": "depth"})

        def by_hand(T=T, above=above, below=below):
            density = rho(T)
            (density.index_select(0, above) - density.index_select(0, below)).relu().mean().backward()

        times = side_by_side(
            {
                "indexing": lambda frame=frame: laws.for_rows(frame, {"t": "date", "d": "depth"}),
                "for_rows": lambda table=table, T=T: table(T=T).backward(),
                "by hand": by_hand,
            }
        )
        print(f"{count:>12,}", *(f"{1000 * each:>8.2f}ms" for each in times.values()))


if __name__ == "__main__":
    choices = {
        "parquet": parquet,
        "zarr": zarr,
        "cluster": cluster,
        "rows": rows,
        "store": lambda to: write_store(to / "lakes.zarr"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=choices)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    choices[args.what](args.folder)
