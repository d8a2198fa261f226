"""Refuses two values whose units do not go together, and says why."""

import math
import re
from fractions import Fraction
from itertools import pairwise

from sympy import Add

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.semantics.expressions import Position
from pgnn_dsl.semantics.numbers import fraction
from pgnn_dsl.semantics.units import ONE, PERCENT, Unit
from pgnn_dsl.semantics.values import Value

# Valid units that are often typed for another.
_MISTAKEN = {
    "C": "`C` is the coulomb; Celsius is `degC`",
    "F": "`F` is the farad; Fahrenheit is `degF`",
    "c": "`c` is the speed of light; Celsius is `degC`",
    "k": "`k` is Boltzmann's constant; the kelvin is `K`",
    "R": "`R` is the gas constant; Rankine is `degR`",
    "ms": "`ms` is the millisecond; metres per second are `m s-1`",
    "pa": "`pa` is the picoyear; the pascal is `Pa`",
    "kt": "`kt` is the knot; a thousand tonnes are `kilotonne`",
    "Sv": "`Sv` is the sievert; an ocean's transport is in `sverdrup`",
    "G": "`G` is the gauss of the Gaussian system; in SI write `1e-4 T`",
    "lb": "`lb` is a mass; the force is `lbf`",
}
_SUBSTANCE = re.compile(r"(?:\w?g|t|\w?mol) ([CNPKS])\b")  # As in `kg N/ha`.


def mismatch(code: Code, message: str, left: Value, right: Value, hint: str) -> Fault:
    labels = dict.fromkeys(value.label() for value in (left, right))
    is_ordered = left.span.source is right.span.source and left.span.start <= right.span.start
    place = left.span.through(right.span) if is_ordered and left.span.line == right.span.line else right.span
    return Fault(code, message, place, hint, *labels)


def check_compatible(left: Value, right: Value) -> None:
    assert left.unit and right.unit
    if left.unit == right.unit:
        return
    check_not_scaled_by_hand(left, right.unit)
    check_not_scaled_by_hand(right, left.unit)
    bare, other = (left, right.unit) if left.lacks_unit else (right, left.unit)
    if bare.lacks_unit and (other.dimensions or other.is_scaled_number):
        hint = _unit_for(bare, other)
        raise mismatch(Code.UNIT_MISMATCH, f"a bare number meets a value in {other}", left, right, hint)
    if left.unit.dimensions != right.unit.dimensions:
        found, wanted = ("a pure number" if unit == ONE else unit for unit in (right.unit, left.unit))
        message = f"{found} does not convert to {wanted}"
        raise mismatch(Code.UNIT_MISMATCH, message, left, right, _likely_cause(left, right))
    if _may_miss_two_pi(left.unit, right.unit) or _may_miss_two_pi(right.unit, left.unit):
        message = f"{left.unit} and {right.unit} may or may not differ by 2π"
        hint = "write angular speeds in `rad/s` or `rpm`, and frequencies in `Hz` or `1/min`"
        raise mismatch(Code.AMBIGUOUS_UNIT, message, left, right, hint)


def _unit_for(bare: Value, other: Unit) -> str:
    """The neighbour's unit is not always the one meant: the 1 of `1 + rate` is not 1 %."""
    text = bare.span.text if bare.is_literal else "..."
    if other.is_scaled_number:
        return f"write `{text} [1]` for the pure number, or `{text} [{other}]` for that many {other}"
    if other.zero and bare.expr.is_Number and _near(abs(fraction(bare.expr)), other.zero / other.scale):
        return "remove the offset: `to(T, [K])` counts from absolute zero"
    return f"give the number its unit: `{text} [{other}]`"


def _likely_cause(left: Value, right: Value) -> str:
    assert left.unit and right.unit
    for value in (left, right):
        if value.unit == ONE and isinstance(value.expr, Position) and value.expr.label.indices:
            return f"`{value.span.text}` counts points; the position of one is `coord(...)`"
    if any(power.denominator > 3 for value in (left.unit, right.unit) for _, power in value.names):
        return "a fitted formula names the units that it was fitted in: `def f(x: kg) -> m = 2.5 * x^0.44`"
    slips = [_MISTAKEN[name] for name, _ in left.unit.names + right.unit.names if name in _MISTAKEN]
    for unit in (left.unit, right.unit):
        if substance := _SUBSTANCE.match(str(unit)):
            slips = [f"`{substance[1]}` is read as a unit; leave the substance out"]
    return "; ".join([f"they differ by a factor in {right.unit.per(left.unit)}", *slips[:1]])


def _may_miss_two_pi(turning: Unit, other: Unit) -> bool:
    """To Pint an rpm is 2π per minute, which is right beside rad/s or v/r and wrong beside a frequency."""
    if not turning.is_written_with("rpm", "rps", "turn", "turns", "revolution", "revolutions"):
        return False
    in_hertz = [any(name.endswith(("Hz", "hertz")) for name, _ in unit.names) for unit in (turning, other)]
    is_per_time = other.spelling is not None and all(power < 0 for _, power in other.names)
    return (in_hertz[1] and not in_hertz[0]) or (is_per_time and turning.dimensions == (("[time]", -1),))


def check_not_scaled_by_hand(value: Value, target: Unit) -> None:
    """`RH / 100` and `angle * pi / 180` would be converted a second time."""
    if not value.multipliers or not value.unit or value.unit.dimensions != target.dimensions:
        return
    factor = value.unit.scale / target.scale
    has_percent = any(unit.is_written_with(*PERCENT) for unit in (value.unit, target))
    is_habit = _near(max(factor, 1 / factor), Fraction(100) if has_percent else Fraction(180 / math.pi))
    written = [*value.multipliers, *(first * second for first, second in pairwise(value.multipliers))]
    if is_habit and any(_near(each, factor) for each in written):
        message = f"`{value.span.text}` converts by hand what the units convert already"
        hint = "remove the factor; if it is no conversion, give it the unit `[1]`"
        raise Fault(Code.CONVERTED_TWICE, message, value.span, hint, value.label())


def check_percentage_is_not_lost(value: Value) -> None:
    """For a factor of something unchecked, where nothing would ever turn 5 % into 0.05."""
    if value.expr.is_Number and value.unit and value.unit.is_percent:
        message = f"`{value.span.text}` is a percentage of something that has no unit"
        hint = "write it as a fraction, or give the inputs units; that of a pure number is `1`"
        raise Fault(Code.AMBIGUOUS_UNIT, message, value.span, hint, value.label())


def check_not_shifted_by_hand(value: Value, target: Unit) -> None:
    """`T + 273.15 [K]` is a far hotter temperature, not the same one in kelvins."""
    assert value.unit
    shift = (value.unit.zero - target.zero) / value.unit.scale
    terms = value.expr.args if isinstance(value.expr, Add) else ()
    if abs(shift) > 200 and any(each.is_Number and _near(Fraction(each.p, each.q), shift) for each in terms):
        message = f"`{value.span.text}` converts by hand what the units convert already"
        raise Fault(Code.CONVERTED_TWICE, message, value.span, "remove the offset", value.label())


def _near(written: Fraction, exact: Fraction) -> bool:
    return abs(written - exact) * 1000 < abs(exact)
