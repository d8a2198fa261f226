"""A whole training step on the lake's grid, through `attach` and in plain torch."""

import argparse
import resource
import subprocess
import sys
from itertools import pairwise

import torch

import pgnn_dsl
from benchmarks.library.case import rho
from benchmarks.timing import side_by_side

DEPTHS, DRIVERS, LABELS = 50, 11, 1000


def lake(dates, width, share):
    """A network, and a grid on which it has inversions in about this share of the pairs."""
    torch.manual_seed(0)
    layers = [
        each
        for pair in pairwise([DRIVERS, width, width, width])
        for each in (torch.nn.Linear(*pair), torch.nn.ELU())
    ]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(width, 1))
    grid = torch.randn(dates, DEPTHS, DRIVERS)
    with torch.no_grad():
        model[-1].weight *= 10
        model[-1].bias += 15
        for profile in grid.split(100):
            order = model(profile)[..., 0].argsort(descending=True)
            is_shuffled = torch.rand(len(profile), 1) < 2 * share if share <= 0.5 else False
            order = torch.where(is_shuffled, torch.arange(DEPTHS), order) if share <= 0.5 else order.flip(1)
            profile.copy_(profile.gather(1, order[..., None].expand_as(profile)))
    return model, grid


def steps(model, grid, data_weight=1.0):
    torch.compiler.reset()
    x, y = torch.randn(LABELS, DRIVERS), torch.randn(LABELS, 1)
    guided = pgnn_dsl.attach(model, pgnn_dsl.load("lake_density"), outputs="T", weighting=100.0)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.0)  # So that the share stays as it is.

    def plain(data_loss):
        density = rho(model(grid)[..., 0])
        return data_loss + 100 * (density[:, :-1] - density[:, 1:]).relu().mean()

    def step(loss):
        def run():
            optimizer.zero_grad()
            loss(data_weight * torch.nn.functional.mse_loss(model(x), y)).backward()
            optimizer.step()
            return torch.cat([each.grad.flatten() for each in model.parameters()])

        return run

    return {
        "ours": step(lambda data_loss: guided.loss(data_loss, grid)),
        "plain": step(plain),
        "compiled": step(torch.compile(plain, dynamic=False)),
    }


def gradient_difference(dates, width, share):
    """Of the penalty alone, in float64: in float32 the plain formula rounds many inversions away."""
    model, grid = lake(dates, width, share)
    torch.set_default_dtype(torch.float64)
    ways = steps(model.double(), grid.double(), data_weight=0.0)
    torch.set_default_dtype(torch.float32)
    ours, plain = ways["ours"](), ways["plain"]()
    return (ours - plain).abs().max() / plain.abs().max()


def print_peak_memory(way, dates):
    step = steps(*lake(dates, 64, 0.02))[way]
    steps(*lake(400, 64, 0.02))[way]()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step()
    print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.step", description=__doc__)
    parser.add_argument("--dates", type=int, nargs="+", default=[4000])
    parser.add_argument("--widths", type=int, nargs="+", default=[12, 64])
    parser.add_argument("--shares", type=float, nargs="+", default=[0.02, 0.045, 0.5])
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--memory", action="store_true", help="measure peak memory instead, on Linux")
    args = parser.parse_args()
    for dates in args.dates if args.memory else ():
        for way in ("ours", "plain"):
            code = f"from benchmarks.step import print_peak_memory; print_peak_memory({way!r}, {dates})"
            found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
            print(f"{dates} dates, {way}: a step adds {found.stdout.strip()} MB to the peak")
    if args.memory:
        return
    print(f"The penalty's gradients differ by {gradient_difference(400, 12, 0.02):.0e} of the largest.")
    print("| Grid | Layers | Violated | Ours (ms) | Plain | Compiled | Gain |\n|---|---|--:|--:|--:|--:|--:|")
    for dates in args.dates:
        for width in args.widths:
            for share in args.shares:
                model, grid = lake(dates, width, share)
                violated = pgnn_dsl.load("lake_density").report(T=model(grid)[..., 0])["stable"].fraction
                ways = {
                    name: each
                    for name, each in steps(model, grid).items()
                    if name != "compiled" or not args.no_compile
                }
                times = side_by_side(ways, seconds=0.3, rounds=5)
                gain = min(each for name, each in times.items() if name != "ours") / times["ours"]
                cells = " | ".join(
                    f"{1e3 * times[name]:.1f}" if name in times else ""
                    for name in ("ours", "plain", "compiled")
                )
                print(
                    f"| {dates} × {DEPTHS} | 3 × {width} | {violated:.1%} | {cells} | {gain:.2f}× |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
