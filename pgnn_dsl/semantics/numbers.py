"""Constants are exact while they are short, and always within the range of float64."""

import math
from collections.abc import Callable
from fractions import Fraction

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.semantics.expressions import Apply, integer_power, number
from pgnn_dsl.syntax.literals import outside_float64

_EXACT_BITS = 2400  # Holds every float64. Longer constants are rounded, or each product would double them.


def fraction(constant: Expr) -> Fraction:
    return Fraction(constant.p, constant.q)


def bounded(expr: Expr, place: Span) -> Expr:
    if not expr.is_Number or not expr.p:
        return expr
    try:
        rounded = expr.p / expr.q
    except OverflowError:
        rounded = 0
    if not rounded:
        raise outside_float64(place)
    return expr if _bits(expr) < _EXACT_BITS else number(rounded)


def fold(operation: Callable[..., Expr], operands: list[Expr], place: Span) -> Expr:
    """Constants are combined one at a time, so that each step is held within float64."""
    if not all(operand.is_Number for operand in operands):
        return operation(*operands)
    result = operation()
    for operand in operands:
        result = bounded(operation(result, operand), place)
    return result


def raised(base: Expr, exponent: Expr, place: Span) -> Expr:
    is_long = base.is_Number and _bits(base) * abs(exponent.p) > _EXACT_BITS
    if exponent.is_Integer and not is_long:
        return bounded(integer_power(base, int(exponent)), place)
    result = apply(*(("sqrt", [base]) if 2 * exponent == 1 else ("pow", [base, exponent])), place)
    if result == 0 and base != 0:
        raise outside_float64(place)
    return result


def apply(name: str, arguments: list[Expr], place: Span) -> Expr:
    if not all(argument.is_Number for argument in arguments):
        return Apply(name, *arguments)
    try:
        result = BUILTINS[name].on_floats(*map(fraction, arguments))
    except OverflowError:
        raise outside_float64(place) from None
    except ValueError:
        hint = "the argument is outside the function's domain whatever the inputs are"
        raise Fault(Code.BAD_CONSTANT, f"`{place.text}` is undefined", place, hint) from None
    if math.isinf(result):
        raise outside_float64(place)
    return number(result)


def _bits(constant: Expr) -> int:
    return constant.p.bit_length() + constant.q.bit_length()
