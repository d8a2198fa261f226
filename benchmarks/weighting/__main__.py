"""python -m benchmarks.weighting [--lakes FOLDER] [--results FILE]

The defaults of automatic weighting were chosen with --validation, and without the tasks in HELD_OUT.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import pandas as pd
import torch
from tqdm import tqdm

from benchmarks.weighting.methods import AUTOMATIC, SWEEP, train
from benchmarks.weighting.tasks import all_tasks

HELD_OUT = ["mendota"]
_FIRST_VALIDATION_SEED = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lakes", type=Path, help="the folder with mille_lacs.csv and mendota.csv")
    parser.add_argument(
        "--results", type=Path, help="a file that keeps each run; those in it are not repeated"
    )
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--methods", nargs="+", default=[*SWEEP, "cooper", *AUTOMATIC])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--validation", action="store_true", help="other seeds, and no test window of a lake")
    options = parser.parse_args()

    torch.set_num_threads(1)
    tasks = all_tasks(options.lakes, options.validation)
    first = _FIRST_VALIDATION_SEED if options.validation else 0
    wanted = list(product(options.tasks or tasks, options.methods, range(first, first + options.seeds)))
    lines = options.results.read_text().splitlines() if options.results and options.results.exists() else []
    done = {tuple(run[:3]): run for run in map(json.loads, lines)}
    for name, method, seed in tqdm([each for each in wanted if each not in done], unit="run", disable=None):
        torch.manual_seed(seed)
        task, start = tasks[name](), time.process_time()
        done[name, method, seed] = run = [
            name,
            method,
            seed,
            *train(task, method),
            time.process_time() - start,
        ]
        if options.results:
            with options.results.open("a") as file:
                print(json.dumps(run), file=file)
    runs = pd.DataFrame(
        [done[each] for each in wanted], columns=["task", "method", "seed", "error", "violation", "seconds"]
    )
    _print_medians(runs)


def _print_medians(runs: pd.DataFrame) -> None:
    for name, own in runs.groupby("task", sort=False):
        medians = own.groupby("method", sort=False)[["error", "violation", "seconds"]].median(skipna=False)
        swept = medians["error"][medians.index.isin(SWEEP)]
        if len(swept):
            medians = medians.join((medians / medians.loc[swept.idxmin()]).add_suffix(" / sweep's best"))
        print(f"\n{name}{' (held out)' * (name in HELD_OUT)}")
        print(medians.to_string(float_format="{:.4g}".format))


main()
