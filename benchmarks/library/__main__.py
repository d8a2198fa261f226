"""Times each bundled file's penalty, forward and backward, beside the fastest other way of computing it."""

import argparse
import json
import statistics
from itertools import product
from pathlib import Path

import torch

from benchmarks.library import graphs, grids  # noqa: F401
from benchmarks.library.case import CASES, SIZES
from benchmarks.library.fields import FIELDS
from benchmarks.library.penalties import time_field, time_penalty

_WAYS = ("ours", "by hand", "compiled", "peer", "floor")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.library", description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES, *FIELDS], metavar="NAME")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "float64"], default=["float32", "float64"])
    parser.add_argument("--masks", nargs="+", choices=["no", "yes"], default=["no", "yes"])
    parser.add_argument("--threads", nargs="+", type=int, default=sorted({1, torch.get_num_threads()}))
    parser.add_argument("--seconds", type=float, default=0.2, help="for each way in each case")
    parser.add_argument(
        "--no-compile", action="store_true", help="leave out torch.compile, which takes hours"
    )
    parser.add_argument("--out", type=Path, help="append the results here, as lines of JSON")
    args = parser.parse_args()

    gains = {"without derivatives": [], "with derivatives": []}
    print(f"{'microseconds':56}" + "".join(f"{way:>10}" for way in _WAYS) + "    gain")
    for threads, dtype, masks, name, size in product(
        args.threads, args.dtypes, args.masks, args.names, args.sizes
    ):
        torch.set_num_threads(threads)
        setting = SIZES.index(size), getattr(torch, dtype)
        if name in CASES:
            times = time_penalty(CASES[name], *setting, masks == "yes", not args.no_compile, args.seconds)
        elif masks == "no":
            times = time_field(FIELDS[name], *setting, args.seconds)
        else:
            continue
        gain = min(time for way, time in times.items() if way not in ("ours", "floor")) / times["ours"]
        gains["without derivatives" if name in CASES else "with derivatives"].append(gain)
        cells = "".join(f"{1e6 * times[way]:10.0f}" if way in times else " " * 10 for way in _WAYS)
        label = f"{name:22}{size:7}{dtype:8}{'masked' * (masks == 'yes'):8}{threads:2} threads "
        print(f"{label}{cells}{gain:8.2f}", flush=True)
        if args.out:
            with args.out.open("a") as file:
                row = {
                    "name": name,
                    "size": size,
                    "dtype": dtype,
                    "masks": masks,
                    "threads": threads,
                    "gain": gain,
                }
                print(json.dumps(row | times), file=file)
    for kind, found in gains.items():
        if found:
            print(f"{kind}: geometric mean {statistics.geometric_mean(found):.2f}, least {min(found):.2f}")


if __name__ == "__main__":
    main()
