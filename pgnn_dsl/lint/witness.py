"""Seeks a point of the declared ranges at which an operation is computed, and has no value."""

import math
from collections.abc import Callable
from itertools import product

from sympy import Expr

from pgnn_dsl.lint.intervals import Interval
from pgnn_dsl.lint.probe import Point, Probe
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import TRUE
from pgnn_dsl.semantics.subscripts import Access

_MOST_VARIABLES = 4
_HALVINGS = 60
_ROUNDING = 1e-9


class Search:
    def __init__(self, probe: Probe, range_of: Callable[[Access], Interval]) -> None:
        self._probe, self._range_of = probe, range_of

    def outside(self, operation: Expr, guard: Expr) -> Point | None:
        value = self._probe.value
        for point in self._candidates(operation, guard):
            operands = [value(arg, point) for arg in operation.args]
            if not any(map(math.isnan, operands)) and _is_undefined(operation.label, *operands):
                return point
        return None

    def zero(self, division: Expr, guard: Expr) -> Point | None:
        divisor = division.args[0]
        found = [(self._probe.value(divisor, point), point) for point in self._candidates(divisor, guard)]
        for value, point in found:
            if value == 0:
                return point
        below, above = ([point for value, point in found if sign * value > 0] for sign in (-1, 1))
        # Halving comes next to a root, not onto it, so it cannot tell whether a guard cuts the root out.
        return self._root(divisor, below[0], above[0]) if below and above and guard == TRUE else None

    def _root(self, divisor: Expr, below: Point, above: Point) -> Point | None:
        value = self._probe.value
        rise = value(divisor, above) - value(divisor, below)
        for _ in range(_HALVINGS):
            middle = {access: (below[access] + above[access]) / 2 for access in below}
            below, above = (middle, above) if value(divisor, middle) < 0 else (below, middle)
        is_continuous = value(divisor, above) - value(divisor, below) < _ROUNDING * rise
        return above if is_continuous else None

    def _candidates(self, expr: Expr, guard: Expr) -> list[Point]:
        """Corners, middles and zeros of the ranges that the guard lets through."""
        variables, guarding = self._probe.variables(expr), self._probe.variables(guard)
        if not variables or guarding is None or len(variables) > _MOST_VARIABLES:
            return []
        # Data may tie a guard on other inputs to these, and one point of an input to the next.
        if not set(guarding) <= set(variables) or len({each.name for each in variables}) < len(variables):
            return []
        values = product(*(_landmarks(self._range_of(each)) for each in variables))
        points = (dict(zip(variables, each, strict=True)) for each in values)
        return [point for point in points if self._probe.value(guard, point) == 1]


def _landmarks(bounds: Interval) -> list[float]:
    low, high = bounds
    found = (low, high, (low + high) / 2, min(max(0.0, low), high) if math.isfinite(low) else low)
    return list(dict.fromkeys(each for each in found if math.isfinite(each)))


def _is_undefined(name: str, first: float, *others: float) -> bool:
    builtin = BUILTINS[name]
    if 0 < abs(first - min(max(first, builtin.domain[0]), builtin.domain[1])) < _ROUNDING:
        return False
    try:
        builtin.on_floats(first, *others)
    except OverflowError:
        return False
    except ValueError:
        return True
    return False
