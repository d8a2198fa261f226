"""A balance at every bus of a grid, at two sizes: `python -m benchmarks.scatter`.

A step is the penalty and its gradient, in float32 on one thread. Its time is the least CPU time of 30, and
its memory the peak of what it allocates through torch and NumPy, beyond its inputs and any cached workspace.
The lines join buses whose numbers are near, or any two, which outgrows the processor's cache.
"""

import time
import timeit
import tracemalloc
from functools import partial
from itertools import accumulate, product

import torch
from torch.profiler import ProfilerActivity, profile

import pgnn_dsl

LAW = """
var theta[bus], injection[bus], reactance[line]
var src[line], dst[line]: index(bus)

def flow[line] = (theta[src[line]] - theta[dst[line]]) / reactance[line]
balance: injection[bus] =
    sum(flow[line] over line where src[line] == bus) - sum(flow[line] over line where dst[line] == bus)
    over bus
"""
SIZES = (100_000, 1_000_000)  # Lines; there are half as many buses.


def grid(lines, is_local):
    torch.manual_seed(0)
    buses = lines // 2
    src = torch.arange(lines) // 2 if is_local else torch.randint(buses, (lines,))
    return {
        "theta": torch.randn(buses, requires_grad=True),
        "injection": torch.randn(buses),
        "reactance": 0.5 + torch.rand(lines),
        "src": src,
        "dst": (src + torch.randint(1, 1000 if is_local else buses, (lines,))) % buses,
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
    torch.set_num_threads(1)
    penalties = {"by hand": by_hand} | {
        name: pgnn_dsl.loads(LAW, backend=name) for name in ("torch", "fused")
    }
    small, large = SIZES
    print(f"| Buses joined | Back end | {small:,} lines | {large:,} lines | Time ratio | Memory ratio |")
    print("|---" * 6 + "|")
    for joined, (name, penalty) in product(("near", "any"), penalties.items()):
        grids = {lines: grid(lines, joined == "near") for lines in SIZES}
        steps = {lines: partial(step, penalty, inputs) for lines, inputs in grids.items()}
        torch.testing.assert_close(steps[large](), step(by_hand, grids[large]))
        times = {
            lines: min(timeit.repeat(each, timer=time.process_time, number=1, repeat=30))
            for lines, each in steps.items()
        }
        peaks = {lines: peak_bytes(each) for lines, each in steps.items()}
        cells = [f"{1e3 * times[lines]:.2f} ms, {peaks[lines] / 1e6:.1f} MB" for lines in SIZES]
        ratios = [f"{each[large] / each[small]:.1f}" for each in (times, peaks)]
        print(f"| {' | '.join([joined, name, *cells, *ratios])} |")


if __name__ == "__main__":
    main()
