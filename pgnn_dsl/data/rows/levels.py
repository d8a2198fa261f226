"""The rows of a table as a sorted tree: its dates, the depths of each date, and so on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

ABSENT = -1  # As an index it picks the last element, which `with_absent` adds: what is absent stays so.
NUMBER = np.int32  # Of rows, points and codes. The time that indexing takes is mostly that of moving memory.
MOST_ROWS = 500_000_000


def with_absent(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, [ABSENT]], dtype=NUMBER, casting="unsafe")


class Level:
    """The distinct combinations of some axes, called points and numbered in sorted order.

    A point's key is made of its parent's number and its own code, so it cannot overflow however many axes
    there are. `row_parents` and `row_codes` have these for each of `rows`.
    """

    def __init__(
        self, rows: np.ndarray, row_parents: Any, parents: int, row_codes: np.ndarray, radix: int
    ) -> None:
        self._row_parents, self._parents, self._row_codes, self._radix = (
            row_parents,
            parents,
            row_codes,
            max(radix, 1),
        )
        self.keys, firsts = distinct(self._keys(row_parents, row_codes), parents * self._radix)
        self.first_row = with_absent(rows[firsts] if len(rows) and rows[-1] >= len(rows) else firsts)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def of_row(self) -> np.ndarray:
        if self._parents == 1 and self._is_full:
            return self._row_codes
        return numbered(self._keys(self._row_parents, self._row_codes), self._parents * self._radix)

    @cached_property
    def starts(self) -> np.ndarray:
        """The points of parent p run from starts[p] to starts[p + 1]."""
        return np.searchsorted(self.keys, np.arange(self._parents + 1) * self._radix).astype(NUMBER)

    @cached_property
    def parent(self) -> np.ndarray:
        return np.repeat(with_absent(np.arange(self._parents)), np.append(np.diff(self.starts), 1))

    @cached_property
    def code(self) -> np.ndarray:
        codes = np.full(len(self) + 1, ABSENT, NUMBER)
        np.remainder(self.keys, self._radix, out=codes[:-1], casting="unsafe")
        return codes

    def find(self, parents: np.ndarray, codes: np.ndarray) -> np.ndarray:
        keys = self._keys(parents, codes)
        found = keys if self._is_full else np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        is_absent = (parents == ABSENT) | (codes == ABSENT)
        if len(self) and not self._is_full:
            is_absent |= self.keys[found] != keys
        found[is_absent] = ABSENT
        return found.astype(NUMBER)

    @property
    def _is_full(self) -> bool:
        return self._parents * self._radix == len(self)

    def _keys(self, parents: Any, codes: np.ndarray) -> np.ndarray:
        keys = np.multiply(parents, self._radix, out=np.empty(len(codes), np.int64), dtype=np.int64)
        keys += codes
        return keys


class Levels:
    """Of the rows of a table that are present, which `rows` lists."""

    def __init__(self, rows: np.ndarray, codes: Mapping[str, np.ndarray], sizes: Mapping[str, int]) -> None:
        self.rows, self._codes, self._sizes = rows, codes, sizes
        self._levels: dict[tuple[str, ...], Level] = {}

    def __getitem__(self, axes: tuple[str, ...]) -> Level:
        if axes not in self._levels:
            above = self[axes[:-1]] if len(axes) > 1 else None
            row_parents, parents = (0, 1) if above is None else (above.of_row, len(above))
            codes, radix = (
                (self._codes[axes[-1]], self._sizes[axes[-1]]) if axes else (np.zeros_like(self.rows), 1)
            )
            self._levels[axes] = Level(self.rows, row_parents, parents, codes, radix)
        return self._levels[axes]

    def find(self, codes: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        """The points with these codes, in the level that has the axes in this order."""
        axes, points = tuple(codes), np.full(count, 0 if len(self.rows) else ABSENT, NUMBER)
        for depth, axis in enumerate(axes, 1):
            points = self[axes[:depth]].find(points, codes[axis])
        return points


def distinct(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct keys, all below `bound`, and where each first stands. `keys` is used up."""
    if bound <= 2 * len(keys):
        first = np.full(bound, ABSENT, NUMBER)
        first[keys[::-1]] = np.arange(len(keys) - 1, -1, -1, dtype=NUMBER)
        is_used = first != ABSENT
        return np.flatnonzero(is_used), first[is_used]
    order = _sort(keys, bound)
    is_new = _is_new(keys)
    return (keys, order) if is_new.all() else (keys[is_new], order[is_new])


def numbered(keys: np.ndarray, bound: int) -> np.ndarray:
    """Each key's place among the sorted distinct ones. `keys` is used up."""
    if bound <= 2 * len(keys):
        is_used = np.zeros(bound, bool)
        is_used[keys] = True
        return (is_used.cumsum(dtype=NUMBER) - 1)[keys]
    numbers, order = np.empty(len(keys), NUMBER), _sort(keys, bound)
    numbers[order] = _is_new(keys).cumsum(dtype=NUMBER) - 1
    return numbers


def classes(columns: Sequence[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """For integer columns: a number that equal rows share, and the first row with each number."""
    numbers, bound = np.zeros(count, NUMBER), 1
    for column in columns if count else ():
        low = int(column.min())
        radix = int(column.max()) - low + 1
        numbers = numbered(numbers.astype(np.int64) * radix + column - low, bound * radix)
        bound = int(numbers.max()) + 1
    return numbers, distinct(numbers.astype(np.int64), bound)[1]


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The members of many ranges, one after the other."""
    members, skipped = np.arange(lengths.sum(), dtype=NUMBER), starts - (lengths.cumsum() - lengths)
    return members + np.repeat(skipped.astype(NUMBER), lengths) if skipped.any() else members


def _sort(keys: np.ndarray, bound: int) -> np.ndarray:
    """Sorts in place, and returns the stable argsort. Packing positions into the keys is the fastest way."""
    order, bits = np.arange(len(keys), dtype=NUMBER), len(keys).bit_length()
    if (keys[1:] >= keys[:-1]).all():
        return order
    if bound.bit_length() + bits > 63:
        order[:] = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    keys <<= bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, (1 << bits) - 1, out=order, casting="unsafe")
    keys >>= bits
    return order


def _is_new(ordered: np.ndarray) -> np.ndarray:
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return is_new
