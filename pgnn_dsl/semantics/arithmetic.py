"""Arithmetic and built-in functions on values: their unit rules."""

from dataclasses import replace
from fractions import Fraction

from sympy import Expr, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.builtins import BUILTINS, UnitRule
from pgnn_dsl.semantics.conversion import check_true_zero, in_common_unit, pure_number, rescale
from pgnn_dsl.semantics.expressions import Apply, add, integer_power, multiply, negate
from pgnn_dsl.semantics.mismatches import check_compatible, check_percentage_is_not_lost
from pgnn_dsl.semantics.numbers import apply, bounded, fold, fraction, raised
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.semantics.values import Value
from pgnn_dsl.syntax import limits
from pgnn_dsl.syntax.literals import outside_float64

_MULTIPLIERS = 8


def negative(value: Value, span: Span) -> Value:
    return replace(value, expr=negate(value.expr), span=span, points=value.points and -value.points)


def total(operands: list[Value], operators: tuple[str, ...], span: Span) -> Value:
    """The sum, in the unit of its first term or, if it is a temperature, on that temperature's scale."""
    signs = _signs(operators)
    terms = [
        each if sign > 0 else negative(each, each.span) for each, sign in zip(operands, signs, strict=True)
    ]
    checked = [term for term in terms if term.unit and not term.fits_any_unit]
    for term in checked[1:]:
        check_compatible(checked[0], term)
    counted = [term.points for term in checked if term.points is not None]
    points = sum(counted, Fraction(0)) if counted else None
    temperatures = sorted((term for term in checked if term.points), key=lambda term: not term.on_scale)
    unit = next((term.unit for term in (temperatures if points else checked) if term.unit), ONE)
    expr = fold(add, [rescale(term, unit, term.points or 0) for term in terms], span)
    if any(term.unit is None for term in terms):
        return Value(expr, span, None)
    if not points or not unit.zero:
        return Value(expr, span, unit.difference, points)
    doubtful = (
        term.span if term.points is None and not term.is_literal and sign == -points else term.subtracted
        for term, sign in zip(terms, signs, strict=True)
    )
    return Value(expr, span, unit, points, subtracted=next(filter(None, doubtful), None))


def product(factors: list[Value], operators: tuple[str, ...], span: Span) -> Value:
    signed = list(zip(factors, _signs(operators), strict=True))
    for factor, sign in signed:
        if sign < 0 and factor.expr == 0:
            raise _division_by_zero(factor.span)
    expr = fold(multiply, [bounded(integer_power(each.expr, sign), span) for each, sign in signed], span)
    bare = [integer_power(each.expr, sign) for each, sign in signed if each.is_bare_number]
    coefficient = fraction(fold(multiply, bare, span))
    if any(factor.unit is None for factor in factors):
        for factor in (factor for factor, sign in signed if sign > 0):
            check_percentage_is_not_lost(factor)
        return Value(expr, span, None)
    inner = [each**sign for factor, sign in signed for each in factor.multipliers if each]
    multipliers = (*map(fraction, bare), *inner)[:_MULTIPLIERS] if len(bare) < len(factors) else ()
    varying = [(factor, sign) for factor, sign in signed if not factor.is_bare_number]
    if len(varying) == 1 and varying[0][1] == 1:  # So that temperatures can be averaged.
        only = varying[0][0]
        points = only.points and fraction(bounded(S(only.points * coefficient), span))
        scaled = Value(expr, span, only.unit, points, multipliers=multipliers)
        return scaled.as_difference() if points == 0 else scaled
    unit = ONE
    for factor, sign in varying:
        unit = _times_unit_of(unit, factor, Fraction(sign), span)
    return Value(
        expr, span, unit, _kind(unit, [each for each, sign in varying if sign > 0]), False, multipliers
    )


def power(base: Value, exponent: Value, span: Span) -> Value:
    if exponent.is_literal and exponent.unit and exponent.unit.dimensions:
        hint = (
            f"a unit belongs to the number before it; for the whole power write `... * 1 [{exponent.unit}]`"
        )
        raise Fault(Code.UNIT_MISMATCH, "an exponent cannot have a unit", exponent.span, hint)
    raised_to = pure_number(exponent)
    if not raised_to.is_Number:
        unit = ONE if base.unit and exponent.unit else None
        return Value(Apply("pow", pure_number(base), raised_to), span, unit)
    exact = fraction(raised_to)
    if abs(exact) > limits.EXPONENT:
        message = f"the exponent is past {limits.EXPONENT}"
        raise Fault(Code.LIMIT, message, exponent.span, "write so steep a power with `exp` and `log`")
    if base.expr == 0 and exact < 0:
        raise _division_by_zero(base.span)
    unit = base.unit and _times_unit_of(ONE, base, exact.limit_denominator(10**6), span)
    return Value(raised(base.expr, raised_to, span), span, unit, _kind(unit, [base]))


def builtin(name: str, arguments: list[Value], span: Span) -> Value:
    rule = BUILTINS[name].unit_rule
    if name == "pow":
        return power(arguments[0], arguments[1], span)
    if rule is UnitRule.ROOT:
        return power(arguments[0], Value(S.Half, span), span)
    pure = ONE if all(argument.unit for argument in arguments) else None
    if rule is UnitRule.NUMBER:
        return Value(apply(name, [*map(pure_number, arguments)], span), span, pure)
    if rule is not UnitRule.CHOOSE:
        for argument in arguments:
            check_true_zero(argument)
    exprs, common = in_common_unit(arguments)
    if rule is UnitRule.RATIO:
        return Value(apply(name, exprs, span), span, pure)
    while BUILTINS[name].folds and len(exprs) > 2:  # In pairs, so that many arguments make no deep tree.
        pairs = [exprs[start : start + 2] for start in range(0, len(exprs), 2)]
        exprs = [apply(name, pair, span) if len(pair) == 2 else pair[0] for pair in pairs]
    return replace(common, expr=apply(name, exprs, span), span=span)


def times_unit(expr: Expr, like: Value, unit: Unit | None, exponent: int, span: Span) -> Value:
    """`expr`, in the unit of `like` times a power of another: a derivative, a sum or an integral."""
    if like.unit is None or unit is None:
        return Value(expr, span, None)
    combined = _times_unit_of(like.unit, Value(expr, span, unit.difference), Fraction(exponent), span)
    return Value(expr, span, combined, _kind(combined, [like]) if like.points == 0 else None)


def _signs(operators: tuple[str, ...]) -> list[int]:
    return [1, *(-1 if operator in "-/" else 1 for operator in operators)]


def _kind(unit: Unit | None, factors: list[Value]) -> Fraction | None:
    """A product of temperature differences is a difference again, and one of temperatures a temperature."""
    kinds = {bool(factor.points) for factor in factors if factor.points is not None}
    return Fraction(kinds.pop()) if unit and unit.has_temperature and len(kinds) == 1 else None


def _times_unit_of(unit: Unit, factor: Value, exponent: Fraction, span: Span) -> Unit:
    assert factor.unit
    check_true_zero(factor)
    try:
        return unit * factor.unit**exponent
    except OverflowError:
        raise outside_float64(span) from None


def _division_by_zero(divisor: Span) -> Fault:
    return Fault(Code.BAD_CONSTANT, "division by zero", divisor, "this is 0 whatever the inputs are")
