"""Times several functions side by side."""

import statistics
import time


def side_by_side(functions, seconds=0.1, rounds=7):
    """The median time of one call of each, in seconds. They take turns, so that drift hits all alike."""
    repeats = {}
    for name, function in functions.items():
        function()
        function()
        repeats[name] = max(1, int(seconds / rounds / _once(function, 1)))
    times = {name: [] for name in functions}
    for _ in range(rounds):
        for name, function in functions.items():
            function()
            times[name].append(_once(function, repeats[name]))
    return {name: statistics.median(found) for name, found in times.items()}


def _once(function, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        function()
    return (time.perf_counter() - start) / repeats
