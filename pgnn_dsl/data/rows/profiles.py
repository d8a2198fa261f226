"""Moving along a profile: the rows that differ in one axis only."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgnn_dsl.data.rows.levels import ABSENT, NUMBER, Level
from pgnn_dsl.data.rows.ticks import Ticks


@dataclass(frozen=True)
class Cursor:
    """Points of a level whose last axis is that of `ticks`, so that the points of a profile are adjacent."""

    level: Level
    ticks: Ticks
    points: np.ndarray

    @cached_property
    def parents(self) -> np.ndarray:
        return self.level.parent[self.points]

    @cached_property
    def codes(self) -> np.ndarray:
        return self.level.code[self.points]

    @property
    def starts(self) -> np.ndarray:
        return self.level.starts[self.parents]

    @property
    def stops(self) -> np.ndarray:
        """At most `starts` for an absent point."""
        return self.level.starts[self.parents + 1]

    @property
    def first_codes(self) -> np.ndarray:
        """A periodic axis with a step starts at the same place in every profile."""
        return np.where(self.points == ABSENT, ABSENT, 0) if self._is_ring else self.level.code[self.starts]

    @property
    def rank(self) -> np.ndarray:
        """The rows from the start of the profile; on a stepped axis, the steps."""
        self.ticks.require_order()
        if self.ticks.axis.step is None:
            return self.points - self.starts
        return self._steps_to(self.codes)

    @property
    def size(self) -> np.ndarray:
        if self.ticks.axis.step is None:
            return (self.stops - self.starts).clip(min=0)
        if self._is_ring:
            return np.full(len(self.points), self.ticks.period)
        return self._steps_to(self.level.code[self.stops - 1]) + 1

    def moved(self, by: np.ndarray | int) -> Cursor:
        """By whole rows."""
        self.ticks.require_order()
        if self.ticks.axis.periodic:
            points = self.starts + (self.rank.astype(np.int64) + by) % self.size.clip(min=1)
            return replace(self, points=np.where(self.points == ABSENT, ABSENT, points))
        if isinstance(by, int) and abs(by) == 1:
            is_edge = np.zeros(len(self.level) + 1, bool)
            is_edge[self.level.starts - (by > 0)] = is_edge[ABSENT] = True
            points = self.points + by
            points[is_edge[self.points]] = ABSENT
            return replace(self, points=points)
        points = self.points + np.clip(by, -len(self.level), len(self.level)).astype(NUMBER)
        points.clip(ABSENT, len(self.level), out=points)
        points[(self.level.parent[points] != self.parents) | (self.points == ABSENT)] = ABSENT
        return replace(self, points=points)

    @property
    def _is_ring(self) -> bool:
        return self.ticks.axis.periodic and self.ticks.axis.step is not None

    def _steps_to(self, codes: np.ndarray) -> np.ndarray:
        return np.rint(self.ticks.steps[codes] - self.ticks.steps[self.first_codes]).astype(np.int64)
