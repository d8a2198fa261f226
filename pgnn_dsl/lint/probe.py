"""Evaluates expressions at chosen points, until a fixed amount of work is spent."""

import math
from collections.abc import Mapping

from sympy import Expr

from pgnn_dsl.lint.intervals import Interval, Intervals
from pgnn_dsl.semantics.expressions import Extern, Position, Read, Reduce, parts
from pgnn_dsl.semantics.subscripts import Access

Point = Mapping[Access, float]
_BUDGET = 60_000  # Parts looked at: under a second's work, and the same on every machine.


class Exhausted(Exception): ...


class Probe:
    def __init__(self) -> None:
        self._left = _BUDGET

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise Exhausted

    def variables(self, *exprs: Expr) -> list[Access] | None:
        """The elements that they read, or None if their value depends on anything else."""
        found = list(parts(*exprs))
        self.spend(len(found))
        if any(isinstance(part, Extern | Position | Reduce) for part in found):
            return None
        return [part.label for part in found if isinstance(part, Read)]

    def value(self, expr: Expr, point: Point) -> float:
        """NaN where it is undefined. A condition is 1 or 0."""
        intervals = Intervals(lambda access: Interval(point[access], point[access]))
        found = intervals.of(expr)
        self.spend(intervals.work)
        return found.low if found.is_point and math.isfinite(found.low) else math.nan
