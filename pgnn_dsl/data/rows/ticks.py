"""The distinct values in an axis's column, their order, and the steps between them."""

from fractions import Fraction
from functools import cached_property

import numpy as np
import pandas as pd

from pgnn_dsl.data.rows.levels import ABSENT, NUMBER, with_absent
from pgnn_dsl.data.values import distinct_cells, quantities
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.semantics.program import Axis
from pgnn_dsl.semantics.units import ONE

_MONTH = Fraction(2_629_800)  # Seconds, as the units count it: a twelfth of 365.25 days.
_SAME = 1e-6  # Of a step: 0.1 + 0.2 is the point 0.3.
_NEAR = 0.01  # Of a step: thirds that were written as 0.333 and 0.667 are a step apart.


class Ticks:
    """`codes` numbers each row's value in order, or is ABSENT for an empty cell. `labels` are as written."""

    def __init__(self, column: pd.Series, axis: Axis) -> None:
        self.axis = axis
        codes, written, values, self._why_unordered = distinct_cells(column)
        ranks, ordered = pd.factorize(values, sort=True)
        self._values = pd.Series(ordered, name=column.name)
        if axis.step is not None and not self._why_unordered:
            is_new = np.diff(self._counted(), prepend=-np.inf) > _SAME
            ranks, self._values = with_absent(is_new.cumsum() - 1)[ranks], self._values[is_new]
        self.codes = with_absent(ranks)[codes]
        first_spelling = np.zeros(len(self._values) + 1, np.intp)
        first_spelling[ranks[::-1]] = np.arange(len(ranks))[::-1]
        self.labels = written.take(first_spelling[:-1]).to_numpy()

    def __len__(self) -> int:
        return len(self.labels)

    def require_order(self) -> None:
        if self._why_unordered:
            raise InputError(f"the laws need the order of `{self.axis.name}`: {self._why_unordered}")

    @cached_property
    def steps(self) -> np.ndarray:
        """Each value's coordinate on a stepped axis, in steps; then a 0, for ABSENT to pick."""
        self.require_order()
        counted = self._counted()
        whole = np.rint(counted)
        return np.append(np.where(abs(counted - whole) < _SAME, whole, counted), 0)

    @cached_property
    def period(self) -> int:
        """The points of a periodic axis: from the table's first to its last."""
        return int(np.rint(self.steps[len(self) - 1] - self.steps[0])) + 1

    def stepped(self, codes: np.ndarray, by: np.ndarray | int) -> np.ndarray:
        """The codes of the values that lie exactly `by` steps on."""
        if isinstance(by, int) and len(codes) > len(self):
            return with_absent(self.stepped(np.arange(len(self)), by))[codes]
        if not len(self):
            return np.full(len(codes), ABSENT)
        steps, target = self.steps[:-1], self.steps[codes] + by
        if self.axis.periodic:
            target = (target - steps[0] + 0.5) % self.period + steps[0] - 0.5
        # In a record that is denser than its step, a row nearby must not stand in for an absent one.
        near = max(_SAME, min(_NEAR, np.diff(steps).min(initial=1) / 4))
        found = np.searchsorted(steps, target - near).clip(max=len(self) - 1)
        return np.where((abs(steps[found] - target) <= near) & (codes != ABSENT), found, ABSENT).astype(
            NUMBER
        )

    def _counted(self) -> np.ndarray:
        step = self.axis.step
        unit = None if self.axis.unit == ONE else self.axis.unit  # A bare step fits all.
        assert step is not None
        numbers = quantities(self._values, unit).astype(float)
        months = step * unit.scale / _MONTH if unit and self._values.dtype.kind == "M" else None
        if months and months.denominator == 1:
            calendar = (12 * self._values.dt.year + self._values.dt.month).to_numpy()
            return (calendar - calendar[:1]) / int(months)
        return numbers / float(step)
