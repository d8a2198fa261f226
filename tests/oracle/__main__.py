"""Compares a back end with the naive evaluator on random programs, and prints the shortest that fail."""

import argparse
import sys
import traceback
from collections import Counter

from tests.oracle.compare import Declined, check


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.oracle", description=__doc__)
    parser.add_argument("--backend", choices=["torch", "fused", "auto"], default="torch")
    parser.add_argument("--first", type=int, default=0, help="the first seed; odd ones are in float32")
    parser.add_argument("--seeds", type=int, default=100, help="how many to run")
    parser.add_argument("--show", type=int, default=3, help="how many failures to print")
    args = parser.parse_args()
    failures, declined = {}, Counter()
    for seed in range(args.first, args.first + args.seeds):
        try:
            check(seed, args.backend)
        except Declined as reason:
            declined[str(reason)] += 1
        except Exception as error:
            frames = 0 if isinstance(error, AssertionError) else -4
            failures[seed] = "".join(traceback.format_exception(error, limit=frames))
    for failure in sorted(failures.values(), key=len)[: args.show]:
        print(failure)
    for reason, count in declined.most_common(10):
        print(f"declined {count}: {reason}")
    print(f"{args.seeds} seeds, {declined.total()} declined, {len(failures)} failed: {list(failures)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
