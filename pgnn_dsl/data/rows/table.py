"""A DataFrame as a program sees it: where each row lies, what it holds, and whether it is present."""

from collections.abc import Collection, Iterable
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from pgnn_dsl.data.matching import Columns
from pgnn_dsl.data.rows.levels import ABSENT, MOST_ROWS, NUMBER, Levels
from pgnn_dsl.data.rows.ticks import Ticks
from pgnn_dsl.data.values import input_values
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.labels import label_text
from pgnn_dsl.semantics.program import Axis, Program


class Table:
    def __init__(self, program: Program, frame: pd.DataFrame, columns: Columns) -> None:
        self.program, self.frame, self.columns = program, frame, columns
        if len(frame) > MOST_ROWS:
            raise InputError(f"the table has {len(frame):,} rows, and the limit is {MOST_ROWS:,}")
        # Messages call a row by its label, unless labels repeat.
        self.index = (
            frame.index if frame.index.nlevels == 1 and frame.index.is_unique else pd.RangeIndex(len(frame))
        )
        if repeated := set(frame.columns[frame.columns.duplicated()]).intersection(columns.used):
            raise InputError(f"several columns are named {min(repeated)!r}; rename or remove all but one")
        cells = {name: frame[name].set_axis(self.index) for name in columns.used}
        self.ticks = {
            name: Ticks(cells[column], program.axes[name] if name in columns.axes else Axis(name))
            for name, column in columns.keys.items()
        }
        self.values = {
            name: input_values(cells[column], program.inputs[name]) for name, column in columns.inputs.items()
        }
        gaps = {columns.keys[name]: ticks.codes == ABSENT for name, ticks in self.ticks.items()}
        gaps |= {columns.inputs[name]: np.isnan(values) for name, values in self.values.items()}
        self.gaps = {column: is_gap for column, is_gap in gaps.items() if is_gap.any()}
        self.rows = np.arange(len(frame), dtype=NUMBER)
        self._levels: dict[frozenset[str], Levels] = {}
        self._first_rows: dict[tuple, np.ndarray] = {}
        self.noun = "line" if self.index.name == "line" else "row"

    def __len__(self) -> int:
        return len(self.frame)

    def levels(self, reads: Iterable[str]) -> Levels:
        """Of the rows that have a place, and a value for each of these inputs that is a column."""
        needed = [*self.columns.keys.values(), *(self.columns.inputs.get(name) for name in reads)]
        gappy = frozenset(self.gaps).intersection(needed)
        if gappy not in self._levels:
            absent = reduce(or_, (self.gaps[column] for column in gappy), np.zeros(len(self), bool))
            present = ~absent if gappy else slice(None)
            codes = {name: ticks.codes[present] for name, ticks in self.ticks.items()}
            levels = Levels(self.rows[present], codes, {name: len(each) for name, each in self.ticks.items()})
            if self.columns.axes:
                self._refuse_duplicates(levels)
            self._levels[gappy] = levels
        return self._levels[gappy]

    def in_order(self, axes: Collection[str]) -> tuple[str, ...]:
        """These axes and the groups, in the table's order."""
        return tuple(name for name in self.ticks if name in axes or name in self.columns.groups)

    def first_rows(self, levels: Levels, axes: Collection[str]) -> np.ndarray | None:
        """For each row the first that shares these axes with it; None if no two do."""
        key = levels, self.in_order(axes)
        level = levels[key[1]]
        if key not in self._first_rows and len(level) < len(levels.rows):
            self._first_rows[key] = self.rows.copy()
            self._first_rows[key][levels.rows] = level.first_row[level.of_row]
        return self._first_rows.get(key)

    def row_name(self, row: int) -> str:
        return f"{self.noun} {label_text(self.index[row])}"

    def pair(self, first: int, second: int, axes: Collection[str]) -> str:
        """Names two rows, and the place that they share."""
        ticks = {self.columns.keys[name]: self.ticks[name] for name in self.in_order(axes)}
        place = ", ".join(
            f"{name}={label_text(each.labels[each.codes[first]])}" for name, each in ticks.items()
        )
        rows = f"{self.noun}s {label_text(self.index[first])} and {label_text(self.index[second])}"
        return f"{rows}, both at {place}," if place else rows

    def why_no_instance(self) -> str:
        gaps = [f"{column!r} is empty in {is_gap.sum():,}" for column, is_gap in self.gaps.items()]
        stepped = [name for name, ticks in self.ticks.items() if ticks.axis.step is not None]
        return (
            f"none of the {len(self):,} rows has the values and the neighbours that it reads"
            + f" ({', '.join(gaps)})" * bool(gaps)
            + "".join(f"; along `{name}` a neighbour is exactly one step away" for name in stepped)
        )

    def _refuse_duplicates(self, levels: Levels) -> None:
        firsts = self.first_rows(levels, self.columns.axes)
        if firsts is None:
            return
        later = np.flatnonzero(firsts != self.rows)
        rows = [firsts[later[0]], later[0]]
        shown = self.frame.iloc[rows, :12].set_axis(self.index[rows].rename(None)).map(label_text)
        others = f" ({len(later):,} rows repeat a point)" * (len(later) > 1)
        raise InputError(
            f"{self.pair(rows[0], rows[1], self.columns.axes)} are one point{others}:\n"
            f"{shown.to_string(max_colwidth=30)}\n"
            "Keep one row for each point or, if another column such as a site tells them apart, "
            "group by it: --by NAME in an audit, by=[NAME] in Python"
        )


def with_text_header(frame: pd.DataFrame) -> pd.DataFrame:
    """With the named levels of its index as columns, too."""
    if not len(frame):
        raise InputError("the table has no rows")
    frame = (
        frame.rename(columns=str)
        if frame.columns.nlevels == 1
        else frame.set_axis(frame.columns.map(str), axis=1)
    )
    named = {at: str(name) for at, name in enumerate(frame.index.names) if name is not None}
    return frame.assign(
        **{name: frame.index.get_level_values(at) for at, name in named.items() if name not in frame}
    )
