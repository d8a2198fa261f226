"""Bounds on an expression from bounds on what it reads. A point is an interval of no width."""

import math
from collections.abc import Callable, Iterable
from itertools import product
from typing import NamedTuple

from sympy import Add, Expr, Mul, Pow

from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import COMPARISONS, Apply, Branch, Compare, Logic, Read, Reduce
from pgnn_dsl.semantics.program import Program
from pgnn_dsl.semantics.subscripts import Access


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    @property
    def width(self) -> float:
        return self.high - self.low


ANYTHING = Interval(-math.inf, math.inf)
NO, MAYBE, YES = Interval(0, 0), Interval(0, 1), Interval(1, 1)


def declared_range(program: Program, access: Access) -> Interval:
    if access.by:
        return ANYTHING
    source = program.variables[access.name]
    return Interval(
        -math.inf if source.low is None else source.low, math.inf if source.high is None else source.high
    )


def hull(values: Iterable[float]) -> Interval:
    found = list(values)
    return ANYTHING if any(map(math.isnan, found)) else Interval(min(found), max(found))


class Intervals:
    """Holds every value that an expression takes where it is defined; ANYTHING if nothing is known."""

    def __init__(self, range_of: Callable[[Access], Interval]) -> None:
        self._range_of = range_of
        self._known: dict[Expr, Interval] = {}

    @property
    def work(self) -> int:
        return len(self._known)

    def of(self, expr: Expr) -> Interval:
        found = self._known.get(expr)
        if found is None:
            found = self._known[expr] = self._compute(expr)
        return found

    def _compute(self, expr: Expr) -> Interval:
        if expr.is_Number:
            return hull([expr.p / expr.q])
        if isinstance(expr, Read):
            return self._range_of(expr.label)
        inner = [self.of(arg) for arg in expr.args]
        match expr:
            case Add():
                return total(inner)
            case Mul():
                return _product(inner)
            case Pow():
                return _power(inner[0], int(expr.exp))
            case Apply(name):
                return _builtin(name, inner)
            case Branch():
                return (
                    inner[1] if inner[0] == YES else inner[2] if inner[0] == NO else hull(inner[1] + inner[2])
                )
            case Reduce((kind, _)):
                return _reduction(kind, inner[0])
            case Compare(operator):
                return _comparison(operator, *inner)
            case Logic(operator):
                return _logic(operator, inner)
        return ANYTHING


def total(terms: list[Interval]) -> Interval:
    return hull([sum(term.low for term in terms), sum(term.high for term in terms)])


def times(first: Interval, second: Interval) -> Interval:
    # An infinite end is never reached, so 0 times it is 0.
    return hull(a * b if a and b else 0.0 for a in first for b in second)


def _product(factors: list[Interval]) -> Interval:
    result = YES
    for factor in factors:
        result = times(result, factor)
    return result


def _power(base: Interval, exponent: int) -> Interval:
    has_zero = base.low <= 0 <= base.high
    if exponent < 0 and has_zero:
        return Interval(0, math.inf) if exponent % 2 == 0 or base.low == 0 < base.high else ANYTHING
    try:
        return hull(float(each) ** exponent for each in (*base, *[0] * has_zero))
    except OverflowError:
        return ANYTHING


def _builtin(name: str, arguments: list[Interval]) -> Interval:
    builtin, (first, *others) = BUILTINS[name], arguments
    if builtin.image and not all(each.is_point for each in arguments):
        return Interval(*builtin.image)
    if name == "pow" and first.low < 0 and (not others[0].is_point or others[0].low % 1 == 0):
        return ANYTHING  # A whole exponent takes a negative base.
    low, high = max(first.low, builtin.domain[0]), min(first.high, builtin.domain[1])
    if low > high:
        return ANYTHING
    firsts = (low, high, *(turn for turn in builtin.turns if low < turn < high))
    try:
        return hull(float(builtin.on_floats(*corner)) for corner in product(firsts, *others))
    except (ValueError, OverflowError):
        return ANYTHING


def _reduction(kind: str, body: Interval) -> Interval:
    if kind == "sum":
        return times(body, Interval(0, math.inf))
    if kind == "prod":
        return Interval(0, math.inf) if body.low >= 0 else ANYTHING
    return body


def _comparison(operator: str, left: Interval, right: Interval) -> Interval:
    low, high = left.low - right.high, left.high - right.low
    if not low <= high:
        return MAYBE
    return hull(COMPARISONS[operator](gap, 0) for gap in (low, high, min(max(0, low), high)))


def _logic(operator: str, operands: list[Interval]) -> Interval:
    if operator == "is":
        return MAYBE
    if operator == "not":
        return Interval(1 - operands[0].high, 1 - operands[0].low)
    holds = all if operator == "and" else any
    return Interval(holds(each.low for each in operands), holds(each.high for each in operands))
