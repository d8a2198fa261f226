"""python -m tests.fuzz [--files 100000] [--first 0]: prints each file that crashes or hangs."""

import argparse
import sys
import traceback
from collections import Counter

from tqdm import trange

from tests.fuzz.trial import text_for, trial

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--files", type=int, default=100_000)
parser.add_argument("--first", type=int, default=0, help="the first seed")
args = parser.parse_args()

outcomes = Counter()
for seed in trange(args.first, args.first + args.files, disable=None):
    text = text_for(seed)
    try:
        outcomes[trial(text)] += 1
    except Exception:
        outcomes["FAILED"] += 1
        print(f"seed {seed}: {text!r}\n{traceback.format_exc(limit=-3)}", flush=True)
print(*(f"{count:7} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
sys.exit("FAILED" in outcomes)
