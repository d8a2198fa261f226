"""The arrays behind a report: each instance's violation, and the input that it is drawn beside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgnn_dsl.reports.labels import as_label

Places = Mapping[str, np.ndarray]  # Each point's label along each axis; they broadcast to one shape.


@dataclass(frozen=True)
class Instances:
    """Arrays of one shape, to which `places` broadcast."""

    violation: np.ndarray  # 0 where there is no instance.
    is_instance: np.ndarray
    is_violated: np.ndarray
    places: Places
    is_sample: bool = False  # Of data too large to hold: its worst instances, and others spread evenly.

    def place(self, position: int) -> dict[str, Any]:
        """Of the point at this position of the flattened arrays."""
        places = _picked(self.places, self.violation.shape, np.array([position]))
        return {axis: as_label(labels[0]) for axis, labels in places.items()}

    def worst(self, count: int) -> np.ndarray:
        """The positions of violated instances: NaNs, then the largest first; of equals, the earliest."""
        positions = np.flatnonzero(self.is_violated)
        sizes = self.violation.flat[positions]
        sizes = -np.where(np.isnan(sizes), np.inf, sizes.clip(max=np.finfo(sizes.dtype).max))
        if len(positions) > count > 0:
            is_near = sizes <= np.partition(sizes, count - 1)[count - 1]
            positions, sizes = positions[is_near], sizes[is_near]
        return positions[np.argsort(sizes, kind="stable")[:count]]

    def sample(self, count: int, worst: int) -> Instances:
        """Up to `count` violated instances and as many of all, and the `worst` ones; flat, and in order."""
        spread = (_spread(np.flatnonzero(flags), count) for flags in (self.is_violated, self.is_instance))
        largest = (
            [self.violation.argmax()] if self.violation.any() else []
        )  # It may lie within the tolerance.
        return self.take(np.unique(np.concatenate([self.worst(worst), np.array(largest, int), *spread])))

    def take(self, positions: np.ndarray) -> Instances:
        return Instances(
            self.violation.flat[positions],
            self.is_instance.flat[positions],
            self.is_violated.flat[positions],
            _picked(self.places, self.violation.shape, positions),
            is_sample=True,
        )

    @staticmethod
    def joined(samples: Sequence[Instances]) -> Instances:
        """Samples whose places are integers, as one that is in the order of its places."""
        whole = Instances(
            np.concatenate([each.violation for each in samples]),
            np.concatenate([each.is_instance for each in samples]),
            np.concatenate([each.is_violated for each in samples]),
            {axis: np.concatenate([each.places[axis] for each in samples]) for axis in samples[0].places},
        )
        order = np.lexsort([np.arange(len(whole.violation)), *reversed([*whole.places.values()])])
        return whole.take(order)


@dataclass(frozen=True)
class Field:
    """The input that shows best what a constraint is about, such as the temperatures of a lake."""

    name: str
    unit: str
    values: np.ndarray
    places: Places

    @property
    def along(self) -> str:
        """The axis of its profiles."""
        return list(self.places)[-1]

    def through(self, place: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """The labels and the values of the profile through a place."""
        positions = np.flatnonzero(is_at(self.places, place, self.values.shape))
        return _picked(self.places, self.values.shape, positions)[self.along], self.values.flat[positions]


def is_at(places: Places, place: Mapping[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    found = np.ones((), bool)
    for axis, label in place.items():
        found = found & (places[axis] == np.array(label, places[axis].dtype))
    return np.broadcast_to(found, shape)


def relabelled(holder: Any, labels: Mapping[str, np.ndarray]) -> Any:
    """Instances or a Field whose places count points, with these labels for the points of some axes."""
    places = {axis: labels[axis][at] if axis in labels else at for axis, at in holder.places.items()}
    return replace(holder, places=places)


def _picked(places: Places, shape: tuple[int, ...], positions: np.ndarray) -> dict[str, np.ndarray]:
    at = np.unravel_index(positions, shape) if shape else ()
    return {axis: np.broadcast_to(labels, shape)[at] for axis, labels in places.items()}


def _spread(positions: np.ndarray, count: int) -> np.ndarray:
    if len(positions) <= count:
        return positions
    # At random: a fixed stride would draw stripes on a grid.
    return positions[[0, -1, *np.random.default_rng(0).choice(len(positions), count, replace=False)]]
