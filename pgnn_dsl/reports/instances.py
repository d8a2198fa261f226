"""The arrays behind a report: each instance's violation, and the input that it is drawn beside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgnn_dsl.diagnostics.labels import as_label

Places = Mapping[str, np.ndarray]  # Each point's integer along each axis; they broadcast to one shape.
Labels = Mapping[str, np.ndarray]  # For some axes, what each integer stands for: a date, a depth, a name.

_MOST_SEARCHED = 1000


@dataclass(frozen=True)
class Instances:
    """Arrays of one shape, to which `places` broadcast."""

    violation: np.ndarray  # 0 where there is no instance.
    is_instance: np.ndarray
    is_violated: np.ndarray
    places: Places
    labels: Labels = field(default_factory=dict)
    is_sample: bool = False  # Of data too large to hold: its worst instances, and others spread evenly.

    def labelled(self, axis: str, points: Any) -> Any:
        return self.labels[axis][points] if axis in self.labels else points

    def place(self, position: int) -> dict[str, Any]:
        """Of the point at this position of the flattened arrays."""
        places = _picked(self.places, self.violation.shape, np.array([position]))
        return {axis: as_label(self.labelled(axis, points[0])) for axis, points in places.items()}

    def worst(self, count: int) -> np.ndarray:
        """The positions of violated instances: NaNs, then the largest first; of equals, the earliest."""
        positions = np.flatnonzero(self.is_violated)
        sizes = self.violation.flat[positions]
        sizes = -np.where(np.isnan(sizes), np.inf, sizes.clip(max=np.finfo(sizes.dtype).max))
        if len(positions) > count > 0:
            is_near = sizes <= np.partition(sizes, count - 1)[count - 1]
            positions, sizes = positions[is_near], sizes[is_near]
        return positions[np.argsort(sizes, kind="stable")[:count]]

    def worst_profiles(self, across: Sequence[str], count: int = 3) -> list[dict[str, int]]:
        """The places on these axes that hold the largest violations; none if it lacks one of the axes."""
        if not set(across) <= set(self.places):
            return []
        worst = self.take(self.worst(_MOST_SEARCHED))
        found = {tuple(int(worst.places[a][k]) for a in across): None for k in range(worst.violation.size)}
        return [dict(zip(across, points, strict=True)) for points in list(found)[:count]]

    def sample(self, count: int, worst: int) -> Instances:
        """Up to `count` violated instances and as many of all, and the `worst` ones; flat, and in order."""
        spread = (_spread(np.flatnonzero(flags), count) for flags in (self.is_violated, self.is_instance))
        largest = np.array([self.violation.argmax()])  # It may lie within the tolerance.
        return self.take(np.unique(np.concatenate([self.worst(worst), largest, *spread])))

    def take(self, positions: np.ndarray) -> Instances:
        return replace(
            self,
            violation=self.violation.flat[positions],
            is_instance=self.is_instance.flat[positions],
            is_violated=self.is_violated.flat[positions],
            places=_picked(self.places, self.violation.shape, positions),
            is_sample=True,
        )

    @staticmethod
    def joined(parts: Sequence[Instances], places: Places) -> Instances:
        """One after the other along their last dimension."""
        return Instances(
            np.concatenate([each.violation for each in parts], -1),
            np.concatenate([each.is_instance for each in parts], -1),
            np.concatenate([each.is_violated for each in parts], -1),
            places,
        )


@dataclass(frozen=True)
class Field:
    """The input that shows best what a constraint is about, such as the temperatures of a lake."""

    name: str
    unit: str
    values: np.ndarray
    places: Places  # Its profiles run along the last.

    def through(self, place: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray]:
        """The points and the finite values of the profile through a place."""
        positions = np.flatnonzero(is_at(self.places, place, self.values.shape))
        *_, points = _picked(self.places, self.values.shape, positions).values()
        values = self.values.flat[positions]
        is_drawn = np.isfinite(values) & (points >= 0)  # A table's row may lack its place.
        return points[is_drawn], values[is_drawn]


def is_at(places: Places, place: Mapping[str, int], shape: tuple[int, ...]) -> np.ndarray:
    found = np.ones((), bool)
    for axis, point in place.items():
        found = found & (places[axis] == point)
    return np.broadcast_to(found, shape)


def grid_places(points: Mapping[str, range]) -> dict[str, np.ndarray]:
    """Of arrays with one dimension for each of these."""
    return dict(
        zip(points, np.ix_(*(np.arange(each.start, each.stop) for each in points.values())), strict=True)
    )


def _picked(places: Places, shape: tuple[int, ...], positions: np.ndarray) -> dict[str, np.ndarray]:
    at = np.unravel_index(positions, shape) if shape else ()
    return {axis: np.broadcast_to(points, shape)[at] for axis, points in places.items()}


def _spread(positions: np.ndarray, count: int) -> np.ndarray:
    if len(positions) <= count:
        return positions
    # At random: a fixed stride would draw stripes on a grid.
    return positions[[0, -1, *np.random.default_rng(0).choice(len(positions), count, replace=False)]]
