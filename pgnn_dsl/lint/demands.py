"""What a constraint demands, as bounds on linear combinations, so that `2*x <= y` meets `y - 2*x <= -1`."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

from sympy import Add, Expr, Mul

from pgnn_dsl.lint.intervals import Interval, Intervals, times, total
from pgnn_dsl.semantics.expressions import Apply, free_indices, integer_power, multiply, substitute
from pgnn_dsl.semantics.numbers import fraction
from pgnn_dsl.semantics.program import Constraint
from pgnn_dsl.semantics.subscripts import Subscript

Terms = tuple[tuple[Expr, Fraction], ...]
_LONGEST_BITS = 500


@dataclass(frozen=True)
class Demand:
    """low ≤ Σ coefficient × term ≤ high. Reports allow `slack` more on either side."""

    terms: Terms
    low: float
    high: float
    slack: float

    def values(self, intervals: Intervals) -> Interval:
        return total([times(intervals.of(term), Interval(float(c), float(c))) for term, c in self.terms])

    def excludes(self, values: Interval, slack: float = 0) -> bool:
        """By more than rounding could explain."""
        gaps = (values.low, self.high), (self.low, values.high)
        return any(a - b > self.slack + slack + 1e-9 * (abs(a) + abs(b)) for a, b in gaps)


def demands(constraint: Constraint) -> list[Demand]:
    """It holds where all of them do."""
    terms, constant = _linear(without_serials(constraint.residual))
    tol = constraint.tol or 0
    if constraint.is_equality:
        return [_demand(terms, constant, tol, is_equality=True)]
    if len(terms) == 1:  # A chain is a `max`, and `within` an `abs`.
        ((term, coefficient),) = terms.items()
        if isinstance(term, Apply) and term.label in ("max", "abs") and coefficient > 0:
            signed = [(arg, 1) for arg in term.args] + [(term.args[0], -1)] * (term.label == "abs")
            sides = (_linear(arg, sign * coefficient) for arg, sign in signed)
            return [_demand(inner, offset + constant, tol) for inner, offset in sides]
    return [_demand(terms, constant, tol)]


def without_serials(expr: Expr) -> Expr:
    """So that the `d` of one constraint is the `d` of another."""
    indices = [index for index in free_indices(expr) if index.serial]
    return substitute(expr, {index: Subscript.of(replace(index, serial=0)) for index in indices})


def _demand(terms: dict[Expr, Fraction], constant: Fraction, tol: float, is_equality: bool = False) -> Demand:
    """Σ + constant ≤ 0, or = 0, scaled so that a term chosen by its hash alone has the coefficient 1."""
    ordered = sorted(terms.items(), key=lambda term: hash(term[0]))
    lead = ordered[0][1] if ordered else Fraction(1)
    bound = float(-constant / lead)
    low, high = (bound, bound) if is_equality else (-math.inf, bound) if lead > 0 else (bound, math.inf)
    return Demand(tuple((term, c / lead) for term, c in ordered), low, high, tol / abs(lead))


def _linear(expr: Expr, factor: Fraction = Fraction(1)) -> tuple[dict[Expr, Fraction], Fraction]:
    """Raises OverflowError where the coefficients grow too long to be worth keeping exact."""
    terms: dict[Expr, Fraction] = defaultdict(Fraction)
    constant = Fraction(0)
    pending = [(expr, factor)]
    while pending:
        part, coefficient = pending.pop()
        coefficient, factors = _factors(part, coefficient)
        if not factors:
            constant = _short(constant + coefficient)
        elif len(factors) == 1 and isinstance(factors[0], Add):
            pending += [(arg, coefficient) for arg in factors[0].args]
        else:
            term = _monomial(factors)
            terms[term] = _short(terms[term] + coefficient)
    return {term: coefficient for term, coefficient in terms.items() if coefficient}, constant


def _factors(expr: Expr, coefficient: Fraction) -> tuple[Fraction, list[Expr]]:
    factors, pending = [], [expr]
    while pending:
        part = pending.pop()
        if isinstance(part, Mul):
            pending += part.args
        elif part.is_Number:
            coefficient = _short(coefficient * fraction(part))
        else:
            factors.append(part)
    return coefficient, factors


def _monomial(factors: list[Expr]) -> Expr:
    if len(factors) == 1:
        return factors[0]
    return multiply(*sorted((integer_power(*pair) for pair in Counter(factors).items()), key=hash))


def _short(number: Fraction) -> Fraction:
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > _LONGEST_BITS:
        raise OverflowError
    return number
