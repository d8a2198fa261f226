"""What a benchmark case is, and the helpers that hand-written losses share."""

from collections.abc import Callable
from typing import NamedTuple

import torch

SIZES = ("small", "medium", "large")


class Case(NamedTuple):
    """`by_hand` takes the inputs and `valid`: None, or the mask of the first trained one."""

    name: str
    trained: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]  # The arguments of `inputs` for each size.
    inputs: Callable
    by_hand: Callable


CASES = {}


def case(trained, shapes, inputs):
    def register(by_hand):
        CASES[by_hand.__name__] = Case(by_hand.__name__, tuple(trained.split()), shapes, inputs, by_hand)
        return by_hand

    return register


def rand(*shape, low=0.0, high=1.0):
    return low + (high - low) * torch.rand(shape, dtype=torch.float64)


def rising(count):
    return rand(count, low=0.5, high=1.5).cumsum(0)


def edges(count, nodes):
    """Mostly between near neighbours, as in a mesh or a grid."""
    first = torch.randint(nodes, (count,)).sort().values
    return first, (first + torch.randint(1, min(nodes, 30), (count,))) % nodes


def mean(penalties, valid=None, kept=lambda valid: valid):
    if valid is None:
        return penalties.mean()
    keep = kept(valid)
    return (penalties * keep).sum() / keep.sum().clamp(min=1)


def mse(residuals, valid=None, kept=lambda valid: valid):
    return mean(residuals.square(), valid, kept)


def between(low, value, high):
    return (low - value).maximum(value - high).relu()


def pairs(valid, dim=-1):
    length = valid.shape[dim] - 1
    return valid.narrow(dim, 0, length) & valid.narrow(dim, 1, length)


def triples(valid, dim=-1):
    return pairs(pairs(valid, dim), dim)


def second_derivative(values, positions):
    """Along the last dimension, on uneven points."""
    return (values.diff() / positions.diff()).diff() * (2 / (positions[2:] - positions[:-2]))


def rho(T):
    return 1000 * (1 - (T + 288.9414) * (T - 3.9863) ** 2 / (508929.2 * (T + 68.12963)))
