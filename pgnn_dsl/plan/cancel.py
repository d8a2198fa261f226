"""Cancels the terms that two sides share, before rounding can bury the rest beneath them.

In `1000*(1 - a) - 1000*(1 - b)` the brackets are opened, because the thousands cancel. Where nothing
cancels an expression stays as it was written: opening `k*(x - 300)` would only lose digits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from sympy import Add, Expr, Mul, Pow, S

from pgnn_dsl.semantics.expressions import Compare, add, integer_power, multiply, number, subtract, transform
from pgnn_dsl.semantics.numbers import fraction

_NEARLY = Fraction(1, 16)  # Terms cancel if at most this share of the largest is left.
_DEEPEST = 6
_MOST_TERMS = 64  # Of a bracket that is looked into, at all its depths.
_MODERATE = 10**6


@dataclass(frozen=True)
class _Term:
    coefficient: Fraction
    factors: tuple[Expr, ...]
    grouped: Expr | None = None  # Their product, with the brackets that were written.

    @cached_property
    def monomial(self) -> frozenset:
        return frozenset(Counter(self.factors).items())

    @property
    def product(self) -> Expr:
        return multiply(*self.factors) if self.grouped is None else self.grouped

    def to_expr(self) -> Expr:
        if not self.coefficient or not 1 / _MODERATE < abs(self.coefficient) < _MODERATE:
            # It may be what keeps the product within range, so it comes first.
            return multiply(number(self.coefficient), *self.factors)
        return multiply(number(self.coefficient), self.product)


def cancel(expr: Expr) -> Expr:
    return transform(expr, _cancel_part)


def _cancel_part(part: Expr) -> Expr:
    if isinstance(part, Add):
        terms = [_term(arg) for arg in part.args]
        return add(*(term.to_expr() for term in _cancelled(terms) or terms))
    if isinstance(part, Compare) and not all(arg.is_Atom or not arg.args for arg in part.args):
        left = _cancelled([_term(arg) for arg in Add.make_args(subtract(*part.args))])
        return Compare(part.label, add(*(term.to_expr() for term in left)), S.Zero) if left else part
    return _term(part).to_expr() if isinstance(part, Mul) else part


def _term(expr: Expr) -> _Term:
    if expr.is_Number:
        return _Term(fraction(expr), ())
    if isinstance(expr, Pow) and expr.exp == -1 and isinstance(expr.base, Mul):
        below = _term(expr.base)
        if below.coefficient:
            return _Term(1 / below.coefficient, (integer_power(below.product, -1),))
    if not isinstance(expr, Mul):
        return _Term(Fraction(1), (expr,))
    coefficient, terms = Fraction(1), [_term(arg) for arg in expr.args]
    for inner in terms:
        merged = coefficient * inner.coefficient
        if merged and not 1e-300 < abs(merged) < 1e300:
            return _Term(Fraction(1), (expr,))
        coefficient = merged if merged.denominator.bit_length() < 2400 else Fraction(float(merged))
    factors = tuple(factor for inner in terms for factor in inner.factors)
    return _Term(coefficient, factors, multiply(*(inner.product for inner in terms)))


def _cancelled(terms: list[_Term]) -> list[_Term] | None:
    """None if nothing cancels."""
    uses = Counter(factor for term in terms for factor in set(term.factors))
    coefficients: dict[frozenset, list[Fraction]] = defaultdict(list)
    for term in terms:
        for inner in _within(term, uses):
            coefficients[inner.monomial].append(inner.coefficient)
    cancelling = {
        monomial
        for monomial, found in coefficients.items()
        if abs(sum(found, Fraction(0))) < _NEARLY * max(abs(each) for each in found)
    }
    if not cancelling:
        return None
    kept: list[_Term] = []
    totals: dict[frozenset, _Term] = {}
    for term in (inner for each in terms for inner in _opened(each, uses, cancelling)):
        if term.monomial not in cancelling:
            kept.append(term)
        else:
            so_far = totals[term.monomial].coefficient if term.monomial in totals else 0
            totals[term.monomial] = _Term(so_far + term.coefficient, term.factors)
    kept += [term for term in totals.values() if term.coefficient]
    # What cancels altogether still counts, times 0: it may hold a NaN or a gap.
    present = {factor for term in kept for factor in term.factors}
    lost = dict.fromkeys(
        factor for term in totals.values() for factor in term.factors if factor not in present
    )
    return kept + [_Term(Fraction(0), (factor,)) for factor in lost] or [_Term(Fraction(0), ())]


def _open(term: _Term, uses: Counter, depth: int) -> list[_Term] | None:
    """With its bracket multiplied out: its only one, or the only one that no other term has."""
    brackets = [factor for factor in term.factors if isinstance(factor, Add)]
    brackets = brackets if len(brackets) == 1 else [each for each in brackets if uses[each] < 2]
    if len(brackets) != 1 or depth == _DEEPEST or not term.coefficient:
        return None
    at = term.factors.index(brackets[0])
    before, after = term.factors[:at], term.factors[at + 1 :]
    if (depth or before or after) and len(brackets[0].args) > _MOST_TERMS // (1 + depth) ** 2:
        return None
    inner = map(_term, brackets[0].args)
    return [_Term(term.coefficient * each.coefficient, (*before, *each.factors, *after)) for each in inner]


def _within(term: _Term, uses: Counter, depth: int = 0) -> Iterator[_Term]:
    """The term, and all that opening it would give."""
    yield term
    for inner in _open(term, uses, depth) or ():
        yield from _within(inner, uses, depth + 1)


def _opened(term: _Term, uses: Counter, cancelling: set[frozenset], depth: int = 0) -> Iterator[_Term]:
    if term.monomial in cancelling or not any(
        each.monomial in cancelling for each in _within(term, uses, depth)
    ):
        yield term
        return
    for inner in _open(term, uses, depth) or ():
        yield from _opened(inner, uses, cancelling, depth + 1)
