"""The two loops over chains that NumPy cannot do in linear time."""

import numpy as np

from pgnn_dsl.runtime.projection.solvers.compiling import compiled
from pgnn_dsl.runtime.projection.system import Array


def walk(sources: Array, targets: Array, count: int) -> tuple[Array, Array]:
    """The variables along disjoint paths of these links, and the link that leaves each; -1 at a path's end.

    Links that branch off, or close a loop, are left out.
    """
    links = np.arange(len(sources))
    arriving, leaving = np.full((2, count), -1)
    arriving[targets] = links
    links = links[arriving[targets] == links]
    leaving[sources[links]] = links
    is_first = leaving >= 0
    is_first[targets[leaving[leaving >= 0]]] = False
    order = np.empty(count, dtype=np.int64)
    order = order[: _follow(np.flatnonzero(is_first), leaving, targets, order)]
    return order, leaving[order]


@compiled
def _follow(firsts: Array, leaving: Array, targets: Array, order: Array) -> int:
    length = 0
    for variable in firsts:
        while variable >= 0:
            order[length] = variable
            length += 1
            variable = targets[leaving[variable]] if leaving[variable] >= 0 else -1
    return length


def pool(values: Array, weights: Array, is_last: Array) -> Array:
    """The nearest values that never fall along each chain."""
    means, ends = np.empty(len(values)), np.empty(len(values), dtype=np.int64)
    count = _pool(values, weights, is_last, means, np.empty(len(values)), ends)
    return np.repeat(means[:count], np.diff(ends[:count], prepend=-1))


@compiled
def _pool(values: Array, weights: Array, is_last: Array, means: Array, totals: Array, ends: Array) -> int:
    count = first = 0
    for k in range(len(values)):
        mean, total = values[k], weights[k]
        while count > first and means[count - 1] > mean:
            count -= 1
            total += totals[count]
            mean += (means[count] - mean) * (totals[count] / total)
        means[count], totals[count], ends[count] = mean, total, k
        count += 1
        if is_last[k]:
            first = count
    return count
