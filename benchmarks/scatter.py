"""A balance at every bus of a random grid, at two sizes: `python -m benchmarks.scatter`.

Times are medians of the penalty and its gradient in float32. Memory is the peak of what one such step
allocates through torch and NumPy, beyond its inputs.
"""

import tracemalloc
from functools import partial
from itertools import accumulate

import torch
from torch.profiler import ProfilerActivity, profile

import pgnn_dsl
from benchmarks.timing import side_by_side

LAW = """
var theta[bus], injection[bus], reactance[line]
var src[line], dst[line]: index(bus)

def flow[line] = (theta[src[line]] - theta[dst[line]]) / reactance[line]
balance: injection[bus] =
    sum(flow[line] over line where src[line] == bus) - sum(flow[line] over line where dst[line] == bus)
    over bus
"""
SIZES = (100_000, 1_000_000)  # Lines; there are half as many buses.


def grid(lines):
    torch.manual_seed(0)
    buses = lines // 2
    return {
        "theta": torch.randn(buses, requires_grad=True),
        "injection": torch.randn(buses),
        "reactance": 0.5 + torch.rand(lines),
        "src": torch.randint(buses, (lines,)),
        "dst": torch.randint(buses, (lines,)),
    }


def by_hand(inputs):
    theta, injection, reactance, src, dst = inputs.values()
    flow = (theta.index_select(0, src) - theta.index_select(0, dst)) / reactance
    return injection.index_add(0, src, flow, alpha=-1).index_add(0, dst, flow).square().mean()


def step(penalty, inputs):
    return torch.autograd.grad(penalty(inputs), inputs["theta"])[0]


def peak_bytes(function):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        tracemalloc.start()
        function()
        outside_torch = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [each for each in recorded.profiler.kineto_results.events() if each.name() == "[memory]"]
    changes = (each.nbytes() for each in sorted(events, key=lambda each: each.start_ns()))
    return max(accumulate(changes, initial=0)) + outside_torch


def main():
    penalties = {"by hand": by_hand} | {
        name: pgnn_dsl.loads(LAW, backend=name) for name in ("torch", "fused")
    }
    grids = {lines: grid(lines) for lines in SIZES}
    small, large = SIZES
    print(
        f"| Back end | {small:,} lines | {large:,} lines | Time ratio | Memory ratio |\n|---|---|---|---|---|"
    )
    for name, penalty in penalties.items():
        steps = {lines: partial(step, penalty, inputs) for lines, inputs in grids.items()}
        torch.testing.assert_close(steps[large](), step(by_hand, grids[large]))
        times = side_by_side(steps, seconds=1.5)
        peaks = {lines: peak_bytes(each) for lines, each in steps.items()}
        cells = [f"{1e3 * times[lines]:.2f} ms, {peaks[lines] / 1e6:.1f} MB" for lines in SIZES]
        ratios = [f"{each[large] / each[small]:.1f}" for each in (times, peaks)]
        print(f"| {' | '.join([name, *cells, *ratios])} |")


if __name__ == "__main__":
    main()
