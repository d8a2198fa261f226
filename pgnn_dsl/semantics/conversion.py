"""Brings values to one unit, and keeps temperatures apart from their differences."""

from dataclasses import replace
from fractions import Fraction

from sympy import Dummy, Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.semantics.expressions import add, multiply, number
from pgnn_dsl.semantics.mismatches import (
    check_compatible,
    check_not_scaled_by_hand,
    check_not_shifted_by_hand,
    mismatch,
)
from pgnn_dsl.semantics.numbers import bounded
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.units import ONE, Unit
from pgnn_dsl.semantics.values import Value, declared
from pgnn_dsl.syntax import nodes

ANY = Dummy()  # The expression of a value that stands only for its unit.


def rescale(value: Value, new: Unit, points: Fraction | int = 0) -> Expr:
    old, place = value.unit, value.span
    if old is None or old == new:
        return value.expr
    factor, offset = old.scale / new.scale, points * (old.zero - new.zero) / new.scale
    scaled = multiply(bounded(number(factor), place), value.expr)
    return bounded(add(scaled, bounded(number(offset), place)), place)


def convert(value: Value, target: Value) -> Expr:
    """The value in the unit of `target`, with which it is compared."""
    if value.unit is None or target.unit is None:
        return value.expr
    _check_subtraction(value, target)
    _check_subtraction(target, value)
    if value.fits_any_unit:
        if target.on_scale and target.points not in (1, -1):
            raise _scale_mismatch(target, value)
        return value.expr
    check_compatible(target, value)
    points = _shared_points(target, value) if value.on_scale or target.on_scale else 0
    if points:
        check_not_shifted_by_hand(value, target.unit)
        check_not_shifted_by_hand(target, value.unit)
    return rescale(value, target.unit, points)


def _check_subtraction(value: Value, other: Value) -> None:
    """`T - x = 0` would set T to x degrees Celsius, where `T = x` sets it to x kelvins."""
    if value.subtracted and other.is_literal and not other.on_scale:
        name = value.subtracted.text
        hint = (
            f"for a temperature write `to({name}, [{value.unit}])`; for a difference, compare with °C or °F"
        )
        message = f"`{name}` could be a temperature or a difference here"
        raise Fault(Code.TEMPERATURE_SCALE, message, value.subtracted, hint)


def _shared_points(left: Value, right: Value) -> Fraction | int:
    """How many temperatures both sides of a comparison stand for, where one is in °C or °F."""
    if left.points == right.points:
        return left.points or 0
    for scaled, other in ((left, right), (right, left)):
        if scaled.on_scale and scaled.points == 1 and not other.on_scale:
            if other.points == 0 and scaled.is_literal:
                return 0
            if other.points or (other.points is None and (other.is_literal or not scaled.is_literal)):
                return 1
            if other.points is None:
                message = f"`{scaled.span.text}` could be a temperature or a difference here"
                raise mismatch(Code.TEMPERATURE_SCALE, message, left, right, "write it in `[K]`")
    raise _scale_mismatch(left, right)


def _scale_mismatch(left: Value, right: Value) -> Fault:
    message = "a temperature can only be compared with another temperature"
    hint = "write a difference as a number in `[K]`, or declare it `delta_degC`; `to(T, [K])` gives kelvins"
    return mismatch(Code.TEMPERATURE_SCALE, message, left, right, hint)


def in_common_unit(values: list[Value], lead: int = 0) -> tuple[list[Expr], Value]:
    """Values that are compared, in the unit of the leading one; and a value that carries this unit."""
    in_order = [values[lead], *values]
    target = next((value for value in in_order if value.unit and not value.fits_any_unit), values[lead])
    if target.is_literal and target.on_scale and any(value.points == 0 for value in values):
        target = target.as_difference()
    exprs = [value.expr if value is target else convert(value, target) for value in values]
    if any(value.unit is None for value in values):
        return exprs, Value(target.expr, target.span, None)
    points = next((value.points for value in (target, *values) if value.points is not None), None)
    return exprs, replace(target, points=points, is_literal=all(value.is_literal for value in values))


def named_unit(written: nodes.Unit) -> Value:
    return declared(ANY, written.span, resolve_unit(written))


def in_unit(value: Value, written: nodes.Unit) -> Value:
    """The value converted to a unit that the file names. Kelvins stay the kind that they were."""
    target = named_unit(written)
    if value.points == 0 and target.on_scale and not value.is_literal:
        message = f"`{value.span.text}` is a temperature difference, and {target.unit} is a scale"
        raise Fault(Code.TEMPERATURE_SCALE, message, value.span, "use `delta_degC` or `K`", target.label())
    keeps_kind = target.points and not target.on_scale and value.unit and not value.is_literal
    points = value.points if keeps_kind else target.points
    return replace(target, expr=convert(value, target), span=value.span, points=points)


def measured_in(value: Value, like: Value) -> Value:
    """A setting, in the unit of what it is set on. A bare number is taken to be in that unit already."""
    target = Value(ANY, like.span, like.unit, like.points)
    return replace(target, expr=value.expr if value.lacks_unit else convert(value, target), span=value.span)


def pure_number(value: Value) -> Expr:
    if value.unit and value.unit.dimensions:
        text = value.span.text
        hint = f"divide it by a reference, as in `({text}) / 1 [{value.unit}]`"
        if value.on_scale:
            hint = f"use `to({text}, [K]) / 1 [K]`, or a formula: `def f(T: {value.unit}) = ...`"
        message = f"a pure number is needed here, not a value in {value.unit}"
        raise Fault(Code.UNIT_MISMATCH, message, value.span, hint, value.label())
    check_not_scaled_by_hand(value, ONE)
    return rescale(value, ONE)


def check_true_zero(value: Value) -> None:
    """For an operation whose result would depend on where a temperature scale starts."""
    if value.on_scale:
        name, unit = value.span.text, value.unit
        hint = f"write `to({name}, [K])` to count from absolute zero, or `{name} - 0 [{unit}]` from 0 {unit}"
        if value.is_literal:
            hint = "write it in `[K]`, as a difference or counted from absolute zero"
        message = f"`{name}` is a point on the {unit} scale, whose zero is arbitrary"
        raise Fault(Code.TEMPERATURE_SCALE, message, value.span, hint, value.label())
