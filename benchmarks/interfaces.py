"""What each interface costs on the lake's law, and the first call of every bundled file."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import torch

import pgnn_dsl
from benchmarks.library import graphs, grids  # noqa: F401
from benchmarks.library.case import CASES
from benchmarks.library.fields import FIELDS
from benchmarks.library.penalties import guided_field
from benchmarks.timing import side_by_side

DEPTHS = 50


def interfaces(dates):
    laws = pgnn_dsl.load("lake_density")
    T = (torch.linspace(24, 6, DEPTHS) + 0.2 * torch.randn(dates, DEPTHS)).requires_grad_()
    frame = pd.DataFrame({"t": np.arange(dates).repeat(DEPTHS), "d": np.tile(np.arange(DEPTHS), dates)})
    rows, by_row = laws.for_rows(frame), T.detach().flatten().requires_grad_()
    guided = pgnn_dsl.attach(torch.nn.Identity(), laws, outputs="T")
    return {
        "load": lambda: pgnn_dsl.load("lake_density"),
        "laws(T=T), and backward": lambda: torch.autograd.grad(laws(T=T), T),
        "guided.penalty(x), and backward": lambda: torch.autograd.grad(guided.penalty(T), T),
        "for_rows": lambda: laws.for_rows(frame),
        "rows(T=T), and backward": lambda: torch.autograd.grad(rows(T=by_row), by_row),
        "report": lambda: laws.report(T=T),
        "project": lambda: laws.project({"T": T.detach()}, adjust=["T"]),
    }


def print_first_call(name):
    """From after `import torch`: the library's import, `load`, a call and its backward pass."""
    if name in CASES:
        case = CASES[name]
        inputs = {
            key: each.float() if each.is_floating_point() else each
            for key, each in case.inputs(*case.shapes[1]).items()
        }
        for key in case.trained:
            inputs[key].requires_grad_()
        start = time.perf_counter()
        laws = pgnn_dsl.load(name)
        loaded = time.perf_counter()
        laws({key: each for key, each in inputs.items() if key not in laws.params}).backward()
    else:
        start = time.perf_counter()
        guided, points, data = guided_field(FIELDS[name], 1, torch.float32)
        loaded = time.perf_counter()
        guided.penalty(points, **data).backward()
    print(loaded - start, time.perf_counter() - loaded)


def first_calls(names):
    print(f"{'seconds':24}{'import and load':>16}{'cold call':>11}{'warm call':>11}")
    for name in names:
        code = f"from benchmarks.interfaces import print_first_call; print_first_call({name!r})"
        with tempfile.TemporaryDirectory() as cache:
            options = {"env": os.environ | {"PGNN_DSL_CACHE": cache}, "text": True}
            (_, cold), (load, warm) = (
                map(float, subprocess.check_output([sys.executable, "-c", code], **options).split())
                for _ in range(2)
            )
        print(f"{name:24}{load:16.2f}{cold:11.2f}{warm:11.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument(
        "--first-calls", nargs="*", metavar="NAME", help="time these files' first calls instead"
    )
    args = parser.parse_args()
    if args.first_calls is not None:
        first_calls(args.first_calls or [*CASES, *FIELDS])
        return
    small, large = (side_by_side(interfaces(dates), rounds=5) for dates in (64, 13_000))
    print(f"{'milliseconds':34}{'[64, 50]':>10}{'[13000, 50]':>13}")
    for name in small:
        print(f"{name:34}{1e3 * small[name]:10.2f}{1e3 * large[name]:13.2f}")
    check = [sys.executable, "-m", "pgnn_dsl", "check", "lake_energy"]
    (seconds,) = side_by_side({"check": lambda: subprocess.check_output(check)}, rounds=3).values()
    print(f"{'pgnn-dsl check, whole process':34}{1e3 * seconds:10.0f}")


if __name__ == "__main__":
    main()
