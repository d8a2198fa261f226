"""The rows of a table as a sorted tree: its dates, the depths of each date, and so on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

ABSENT = -1  # As an index it picks the last element, which `with_absent` adds: what is absent stays so.


def with_absent(values: np.ndarray) -> np.ndarray:
    return np.append(values, ABSENT)


class Level:
    """The distinct combinations of some axes, called points and numbered in sorted order.

    A point's key is made of its parent's number and its own code, so it cannot overflow however many axes
    there are.
    """

    def __init__(self, row_keys: np.ndarray, parents: int, radix: int) -> None:
        self._parents, self._radix, self._row_keys = parents, max(radix, 1), row_keys
        self.keys, self.first_row = distinct(row_keys, parents * radix)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def of_row(self) -> np.ndarray:
        if self._parents * self._radix == len(self):
            return self._row_keys
        return numbered(self._row_keys, self._parents * self._radix)

    @cached_property
    def starts(self) -> np.ndarray:
        """The points of parent p run from starts[p] to starts[p + 1]."""
        return np.searchsorted(self.keys, np.arange(self._parents + 1) * self._radix)

    @cached_property
    def parent(self) -> np.ndarray:
        return with_absent(np.repeat(np.arange(self._parents), np.diff(self.starts)))

    @cached_property
    def code(self) -> np.ndarray:
        return with_absent(self.keys - self.parent[:-1] * self._radix)

    def find(self, parents: np.ndarray, codes: np.ndarray) -> np.ndarray:
        keys = parents * self._radix + codes
        is_known = (parents != ABSENT) & (codes != ABSENT)
        if self._parents * self._radix == len(self):
            return np.where(is_known, keys, ABSENT)
        found = np.searchsorted(self.keys, keys)
        return np.where(is_known & (with_absent(self.keys)[found] == keys), found, ABSENT)


class Levels:
    """Of the rows of a table that are present, which `rows` lists."""

    def __init__(
        self, codes: Mapping[str, np.ndarray], sizes: Mapping[str, int], present: np.ndarray
    ) -> None:
        self.rows = np.flatnonzero(present)
        self._is_whole = len(self.rows) == len(present)
        self._codes = {axis: each if self._is_whole else each[self.rows] for axis, each in codes.items()}
        self._sizes = sizes
        self._levels: dict[tuple[str, ...], Level] = {}

    def __getitem__(self, axes: tuple[str, ...]) -> Level:
        if axes not in self._levels:
            if not axes:
                level = Level(np.zeros(len(self.rows), np.int64), 1, min(1, len(self.rows)))
            elif len(axes) == 1:
                level = Level(self._codes[axes[0]], 1, self._sizes[axes[0]])
            else:
                above, radix = self[axes[:-1]], self._sizes[axes[-1]]
                level = Level(above.of_row * radix + self._codes[axes[-1]], len(above), radix)
            self._levels[axes] = level
        return self._levels[axes]

    def find(self, codes: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        """The points with these codes, in the level that has the axes in this order."""
        axes, points = tuple(codes), np.full(count, 0 if len(self.rows) else ABSENT)
        for depth, axis in enumerate(axes, 1):
            points = self[axes[:depth]].find(points, codes[axis])
        return points

    def rows_of(self, level: Level, points: np.ndarray) -> np.ndarray:
        """The first row of the table at each point."""
        return with_absent(level.first_row if self._is_whole else self.rows[level.first_row])[points]


def distinct(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct keys, all below `bound`, and where each first stands."""
    count = len(keys)
    if bound <= 2 * count:
        first = np.full(bound, ABSENT)
        first[keys[::-1]] = np.arange(count - 1, -1, -1)
        found = np.flatnonzero(first != ABSENT)
        return found, first if len(found) == bound else first[found]
    keys, order = _sorted(keys, bound)
    is_new = _is_new(keys)
    return (keys, order) if is_new.all() else (keys[is_new], order[is_new])


def numbered(keys: np.ndarray, bound: int) -> np.ndarray:
    """Each key's place among the sorted distinct ones."""
    if bound <= 2 * len(keys):
        is_used = np.zeros(bound, bool)
        is_used[keys] = True
        return (is_used.cumsum() - 1)[keys]
    ordered, order = _sorted(keys, bound)
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = _is_new(ordered).cumsum() - 1
    return numbers


def classes(columns: Sequence[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """For integer columns: a number that equal rows share, and the first row with each number."""
    numbers, bound = np.zeros(count, np.int64), 1
    for column in columns if count else ():
        low = int(column.min())
        radix = int(column.max()) - low + 1
        numbers = numbered(numbers * radix + (column - low), bound * radix)
        bound = int(numbers.max()) + 1
    return numbers, distinct(numbers, bound)[1]


def ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members of many ranges, and the range that each belongs to."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    skipped = starts - (lengths.cumsum() - lengths)
    members = np.arange(len(owners))
    return members + skipped[owners] if skipped.any() else members, owners


def _sorted(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys in order and their stable argsort. Sorting with the positions packed in is faster."""
    bits = len(keys).bit_length()
    if bound.bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


def _is_new(ordered: np.ndarray) -> np.ndarray:
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return is_new
