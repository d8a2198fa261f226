"""The points that some indices run over in a table, and the rows that subscripts lead to from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pgnn_dsl.data.rows.levels import ABSENT, Levels, ranges
from pgnn_dsl.data.rows.profiles import Cursor
from pgnn_dsl.data.rows.table import Table
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.subscripts import Index, Point, Size, Subscript

# A subscript for some of the table's axes. It stands in for the axes that an input lacks, so that in
# `(T[t, d+1] - T[t, d]) / (depth[d+1] - depth[d])` both `d+1` are the next depth of that date.
Context = Mapping[str, Subscript]

MOST_POINTS = 50_000_000  # Unless the table itself is longer.


@dataclass
class Points:
    table: Table
    levels: Levels
    count: int = 1
    values: dict[Index, np.ndarray] = field(default_factory=dict)  # A code, or a plain range's integer.
    profiles: dict[Index, Context] = field(default_factory=dict)  # What stays equal as an index moves.
    _found: dict[frozenset, Cursor] = field(default_factory=dict)  # By the subscripts that lead there.

    def take(self, chosen: np.ndarray) -> Points:
        values = {index: each[chosen] for index, each in self.values.items()}
        return Points(self.table, self.levels, len(chosen), values, dict(self.profiles))

    def bind(self, indices: Iterable[Index], context: Context) -> tuple[Points, np.ndarray]:
        """For each point, the rows present in its context; and where those of each point start."""
        points, starts = self, np.arange(self.count + 1)
        known = dict(context)
        for index in indices:
            others = {axis: each for axis, each in known.items() if axis != index.axis}
            points, lengths = points._extended(index, others)
            starts = np.append(0, lengths.cumsum())[starts]
            if index.axis:
                for earlier in (each for each in points.profiles if each not in self.profiles):
                    points.profiles[earlier] = {index.axis: Subscript.of(index), **points.profiles[earlier]}
                points.profiles[index] = others
                known.setdefault(index.axis, Subscript.of(index))
        return points, starts

    def _extended(self, index: Index, others: Context) -> tuple[Points, np.ndarray]:
        if index.axis is None:
            start, stop = index.window
            starts, stops = np.full(self.count, start or 0), np.full(self.count, stop)
        else:
            profile = self._profile(index.axis, others)
            starts, stops = profile.starts, profile.stops
        lengths = (stops - starts).clip(min=0)
        if (total := lengths.sum(dtype=float)) > max(MOST_POINTS, 4 * len(self.table)):
            raise InputError(
                f"`{index.name}` would run over {total:,.0f} points of this table, and the limit is "
                f"{MOST_POINTS:,}; compare each row with its neighbours, not with all others"
            )
        members = ranges(starts, lengths)
        values = {each: np.repeat(own, lengths) for each, own in self.values.items()} | {index: members}
        points = Points(self.table, self.levels, len(members), values, dict(self.profiles))
        if index.axis is not None:
            cursor = points._found[_key(others, Subscript.of(index))] = replace(profile, points=members)
            points.values[index] = cursor.codes
        return points, lengths

    def rows(self, axes: Iterable[str], context: Context) -> np.ndarray:
        """The first row that has the context's place on these axes, or ABSENT."""
        axes = self.table.in_order(set(axes))
        moving = [context[axis] for axis in axes if not context[axis].lone_atom]
        key = frozenset(context[axis] for axis in axes)
        if len(moving) == 1 and (own := own_index(moving[0])) and moving[0].terms == ((own, 1),):
            # One shift along a profile, which is the usual case, needs no search.
            if (
                key == _key(self.profiles[own], moving[0])
                and self.table.ticks[str(own.axis)].axis.step is None
            ):
                moved = self.cursor(own).moved(moving[0].offset)
                return moved.level.first_row[moved.points]
        elif (cursor := self._found.get(key)) is not None:
            return cursor.level.first_row[cursor.points]
        codes = {axis: self.codes(axis, context) for axis in axes}
        return self.levels[axes].first_row[self.levels.find(codes, self.count)]

    def codes(self, axis: str, context: Context) -> np.ndarray:
        """Where the context's subscript for this axis leads, or ABSENT."""
        subscript, ticks = context[axis], self.table.ticks[axis]
        own = own_index(subscript)
        if own is not None and subscript.lone_atom:
            return self.values[own]
        ticks.require_order()
        # From the index if there is one, and else from the start of the profile.
        rest = Subscript.combine(None, [(subscript, 1), *([(Subscript.of(own), -1)] if own else [])])
        by = self.integers(rest, context) if rest.terms else rest.offset
        if ticks.axis.step is not None:
            return ticks.stepped(self.values[own] if own else self._profile(axis, context).first_codes, by)
        return (self.cursor(own) if own else self._profile(axis, context)).moved(by).codes

    def integers(self, subscript: Subscript, context: Context) -> np.ndarray:
        """Its value, where an index counts from the start of its profile."""
        total = np.full(self.count, subscript.offset)
        for atom, coefficient in subscript.terms:
            match atom:
                case Index(axis=None):
                    total += np.int64(coefficient) * self.values[atom]
                case Index():
                    total += np.int64(coefficient) * self.cursor(atom).rank
                case Size(axis):
                    total += np.int64(coefficient) * self._profile(axis, context).size
                case Point(axis, position):
                    total += coefficient * (
                        position + (self._profile(axis, context).size if position < 0 else 0)
                    )
        return total

    def cursor(self, index: Index) -> Cursor:
        assert index.axis
        key = _key(self.profiles[index], Subscript.of(index))
        if key not in self._found or self._found[key].ticks is not self.table.ticks[index.axis]:
            profile = self._profile(index.axis, self.profiles[index])
            self._found[key] = replace(
                profile, points=profile.level.find(profile.parents, self.values[index])
            )
        return self._found[key]

    def _profile(self, axis: str, context: Context) -> Cursor:
        """At the first row along `axis` of those that the context's other subscripts select."""
        order = list(self.table.ticks)
        # Of two fixed points, as in `T[0, 0]`, the earlier axis is settled first.
        others = {
            other: context[other]
            for other in order
            if other in context and other != axis
            if own_index(context[other]) or order.index(other) < order.index(axis)
        }
        parents = self.levels.find({other: self.codes(other, others) for other in others}, self.count)
        level = self.levels[(*others, axis)]
        return Cursor(
            level, self.table.ticks[axis], np.where(parents == ABSENT, ABSENT, level.starts[parents])
        )


def own_index(subscript: Subscript) -> Index | None:
    """The outermost of its indices that runs along its own axis."""
    own = [index for index in subscript.indices if index.axis == subscript.axis]
    return min(own, key=lambda index: index.depth, default=None)


def _key(others: Context, subscript: Subscript) -> frozenset:
    return frozenset([*(each for axis, each in others.items() if axis != subscript.axis), subscript])
