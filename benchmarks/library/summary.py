"""The table and the plot of docs/speed.md, from the results that `benchmarks.library --out` wrote."""

import argparse
import statistics

import matplotlib.pyplot as plt
import pandas as pd

from benchmarks.library.case import SIZES
from benchmarks.library.fields import FIELDS


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.library.summary", description=__doc__)
    parser.add_argument("results")
    parser.add_argument("plot")
    args = parser.parse_args()
    rows = pd.read_json(args.results, lines=True)
    parts = rows["dtype"], rows.masks.map({"yes": "masks", "no": ""}), rows.threads.map("{} thread".format)
    usual = "float32", "", f"{rows.threads.max()} thread"
    differences = (part.where(part != normal, "") for part, normal in zip(parts, usual, strict=True))
    rows["setting"] = rows["size"].str.cat(list(differences), sep=" ").str.split().str.join(" ")
    for _, group in rows.groupby(rows.name.isin(FIELDS)):
        table = group.pivot_table("gain", "name", "setting", sort=False)
        table.loc["geometric mean"] = table.apply(lambda column: statistics.geometric_mean(column.dropna()))
        print(f"| File | {' | '.join(table.columns)} |\n|---|{'--:|' * len(table.columns)}")
        for name, gains in table.iterrows():
            print(f"| {name} | {' | '.join(f'{gain:.1f}' for gain in gains)} |")
        print(f"\nall {len(group)} cases: {statistics.geometric_mean(group.gain):.2f}\n")

    figure, axes = plt.subplots(figsize=(6.5, 6), layout="constrained")
    for size, marker in zip(SIZES, "o^s", strict=True):
        chosen = rows[rows.setting == size]
        axes.scatter(chosen.gain, chosen.name, marker=marker, label=size, zorder=2)
    axes.set_xscale("log")
    axes.set_xticks([1, 2, 3, 5, 10, 20], ["1×", "2×", "3×", "5×", "10×", "20×"])
    axes.set_xlabel("Faster than the best alternative, forward and backward")
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(args.plot, dpi=100)


if __name__ == "__main__":
    main()
