"""Arithmetic and built-in functions on values: their unit rules, and exact folding of constants."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from sympy import Expr, S

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.builtins import BUILTINS, UnitRule
from pgnn_dsl.semantics.expressions import Apply, add, integer_power, multiply, negate, number
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.semantics.values import Value, check_compatible, in_common_unit, rescale
from pgnn_dsl.syntax import limits
from pgnn_dsl.syntax.literals import outside_float64

_EXACT_BITS = (
    2400  # Holds every float64 exactly. Longer constants are rounded, or each product would double them.
)


def fraction(constant: Expr) -> Fraction:
    return Fraction(constant.p, constant.q)


def bounded(expr: Expr, span: Span) -> Expr:
    if not expr.is_Number or expr == 0:
        return expr
    try:
        rounded = expr.p / expr.q
    except OverflowError:
        rounded = 0
    if not rounded:
        raise outside_float64(span)
    return expr if expr.p.bit_length() + expr.q.bit_length() < _EXACT_BITS else number(rounded)


def negative(value: Value, span: Span) -> Value:
    return replace(value, expr=negate(value.expr), span=span, points=value.points and -value.points)


def total(terms: list[Value], span: Span) -> Value:
    """The sum, in the unit of its first term."""
    checked = [term for term in terms if term.unit and not term.fits_any_unit]
    if not checked:
        unit = ONE if all(term.unit for term in terms) else None
        return Value(add(*(term.expr for term in terms)), span, unit)
    for term in checked[1:]:
        check_compatible(checked[0], term)
    counted = [term.points for term in checked if term.points is not None]
    points = sum(counted, Fraction(0)) if counted else None
    leads = [term for term in checked if term.on_scale] if points not in (0, 1) else []
    unit = next(
        term.unit for term in (*leads, *(term for term in checked if term.points), *checked) if term.unit
    )
    exprs = [
        rescale(term.expr, term.unit, unit, term.points or 0)
        if term.unit and term.unit != unit
        else term.expr
        for term in terms
        if not term.fits_any_unit
    ]
    if any(term.unit is None for term in terms):
        return Value(add(*exprs), span, None)
    expr = _fold(add, exprs, span)
    return Value(expr, span, unit if points else unit.difference, points)


def product(factors: list[Value], operators: tuple[str, ...], span: Span) -> Value:
    signs = [1, *(-1 if operator == "/" else 1 for operator in operators)]
    for factor, sign in zip(factors, signs, strict=True):
        if sign < 0 and factor.expr == 0:
            raise Fault(
                Code.BAD_CONSTANT, "division by zero", factor.span, "this is 0 whatever the inputs are"
            )
    powers = [integer_power(factor.expr, sign) for factor, sign in zip(factors, signs, strict=True)]
    expr = _fold(multiply, powers, span)
    coefficient = _fold(multiply, [power for power in powers if power.is_Number], span)
    if any(factor.unit is None for factor in factors):
        return Value(expr, span, None)
    varying = [pair for pair in zip(factors, signs, strict=True) if not pair[0].is_bare_number]
    if len(varying) == 1 and varying[0][1] == 1:
        only = varying[0][0]
        if only.expr.is_Number:
            coefficient = multiply(
                *(power for power, factor in zip(powers, factors, strict=True) if factor is not only)
            )
        scaled = Value(expr, span, only.unit, only.points and only.points * fraction(coefficient))
        return scaled.as_difference() if scaled.points == 0 else scaled
    unit = ONE
    for factor, sign in varying:
        unit = _combined(unit, needs_true_zero(factor), Fraction(sign), span)
    return _computed(expr, span, unit, [factor for factor, sign in varying if sign > 0])


def power(base: Value, exponent: Value, span: Span) -> Value:
    raised_to = pure_number(exponent)
    if not raised_to.is_Number:
        unit = ONE if base.unit and exponent.unit else None
        return Value(Apply("pow", pure_number(base), raised_to), span, unit)
    exact = fraction(raised_to)
    if abs(exact) > limits.EXPONENT:
        message = f"the exponent is past {limits.EXPONENT}"
        raise Fault(Code.LIMIT, message, exponent.span, "write so steep a power with `exp` and `log`")
    unit = base.unit and _combined(ONE, needs_true_zero(base), exact.limit_denominator(10**6), span)
    if base.expr == 0 and exact < 0:
        raise Fault(Code.BAD_CONSTANT, "division by zero", span, "the base is 0 whatever the inputs are")
    if exact.denominator == 1:
        expr = bounded(integer_power(base.expr, int(exact)), span)
    elif raised_to == S.Half:
        expr = _apply("sqrt", [base.expr], span)
    else:
        expr = _apply("pow", [base.expr, raised_to], span)
    return _computed(expr, span, unit, [base])


def builtin(name: str, arguments: list[Value], span: Span) -> Value:
    rule = BUILTINS[name].unit_rule
    if name == "pow":
        return power(arguments[0], arguments[1], span)
    if rule is UnitRule.ROOT:
        return power(arguments[0], Value(S.Half, span), span)
    is_checked = all(argument.unit for argument in arguments)
    if rule is UnitRule.NUMBER:
        return Value(_apply(name, [*map(pure_number, arguments)], span), span, ONE if is_checked else None)
    if rule is not UnitRule.CHOOSE:
        for argument in arguments:
            needs_true_zero(argument)
    exprs, common = in_common_unit(arguments)
    if rule is UnitRule.RATIO:
        return Value(_apply(name, exprs, span), span, ONE if is_checked else None)
    while BUILTINS[name].folds and len(exprs) > 2:  # In pairs, so that many arguments make no deep tree.
        pairs = [exprs[start : start + 2] for start in range(0, len(exprs), 2)]
        exprs = [_apply(name, pair, span) if len(pair) == 2 else pair[0] for pair in pairs]
    return replace(common, expr=_apply(name, exprs, span), span=span)


def pure_number(value: Value) -> Expr:
    if value.unit is None or value.unit == ONE:
        return value.expr
    if value.unit.dimensions:
        hint = f"divide it by a reference, as in `{value.span.text} / 1 [{value.unit}]`"
        if value.on_scale:
            hint = f"use `to({value.span.text}, [K]) / 1 [K]`, or a formula: `def f(T: {value.unit}) = ...`"
        message = f"a pure number is needed here, not a value in {value.unit}"
        raise Fault(Code.UNIT_MISMATCH, message, value.span, hint, value.label())
    return rescale(value.expr, value.unit, ONE)


def needs_true_zero(value: Value) -> Unit | None:
    """The value's unit, for an operation whose result would depend on where a temperature scale starts."""
    if value.on_scale:
        name = value.span.text
        hint = f"write `to({name}, [K])` for the absolute temperature, or `{name} - 0 [{value.unit}]` for degrees above 0"
        message = f"`{name}` is a point on the {value.unit} scale, whose zero is arbitrary"
        raise Fault(Code.TEMPERATURE_SCALE, message, value.span, hint, value.label())
    return value.unit


def _computed(expr: Expr, span: Span, unit: Unit | None, factors: list[Value]) -> Value:
    """A product of temperature differences is a difference again, and one of temperatures a temperature."""
    kinds = {bool(factor.points) for factor in factors if factor.points is not None}
    is_known = unit is not None and unit.has_temperature and len(kinds) == 1
    return Value(expr, span, unit, Fraction(kinds.pop()) if is_known else None)


def _combined(unit: Unit, factor: Unit | None, exponent: Fraction, span: Span) -> Unit:
    assert factor
    try:
        return unit * factor**exponent
    except OverflowError:
        raise outside_float64(span) from None


def _fold(operation: Callable[..., Expr], operands: list[Expr], span: Span) -> Expr:
    """Constants are combined one at a time, so that each step is held within float64."""
    if not all(operand.is_Number for operand in operands):
        return operation(*operands)
    result = operation()
    for operand in operands:
        result = bounded(operation(result, operand), span)
    return result


def _apply(name: str, arguments: list[Expr], span: Span) -> Expr:
    if not all(argument.is_Number for argument in arguments):
        return Apply(name, *arguments)
    try:
        result = BUILTINS[name].on_floats(*map(fraction, arguments))
    except OverflowError:
        raise outside_float64(span) from None
    except ValueError:
        hint = "the argument is outside the function's domain whatever the inputs are"
        raise Fault(Code.BAD_CONSTANT, f"`{span.text}` is undefined", span, hint) from None
    if math.isinf(result):
        raise outside_float64(span)
    return number(result)
