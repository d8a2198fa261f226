"""What a builder returns, and the pieces that builders share."""

from dataclasses import dataclass, field

import numpy as np
import torch


@dataclass(frozen=True)
class Case:
    """Inputs in float64 that obey a file, and for each constraint the replacements that break it."""

    inputs: dict
    breaks: dict[str, dict]
    constants: dict[str, float] = field(default_factory=dict)


def generator():
    return np.random.default_rng(0)


def points(size, *ranges):
    """One differentiable coordinate for each (low, high); the first two points are the corners."""
    rng = generator()
    return [
        torch.tensor([low, high, *rng.uniform(low, high, size - 2)], dtype=torch.float64, requires_grad=True)
        for low, high in ranges
    ]


def nudged(values, place, by):
    result = values.copy()
    result[place] += by
    return result


def replaced(values, place, value):
    result = values.copy()
    result[place] = value
    return result


def meshed_ring(size):
    """The two ends of each edge of a ring with a chord from every other node."""
    ring, chords = np.arange(size), np.arange(0, size, 2)
    return np.concatenate([ring, chords]), np.concatenate([ring + 1, chords + 5]) % size
