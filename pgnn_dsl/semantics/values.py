"""A checked expression with its unit, and how two of them are brought to one unit."""

from dataclasses import dataclass, field, replace
from fractions import Fraction

from sympy import Expr

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.diagnostic import Fault, Label
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.expressions import Condition, add, multiply, number
from pgnn_dsl.semantics.units import ONE, Unit


@dataclass(frozen=True)
class Value:
    """`unit` is None where an input without one has a part in the value.

    `points` counts the temperatures that were added to make it: 1 for a temperature or an average of them,
    0 for a difference, None for anything else and for kelvins that could be either.
    """

    expr: Expr
    span: Span = field(compare=False)
    unit: Unit | None = ONE
    points: Fraction | None = None
    is_literal: bool = False

    @property
    def is_condition(self) -> bool:
        return isinstance(self.expr, Condition)

    @property
    def is_bare_number(self) -> bool:
        return self.expr.is_Number and self.unit == ONE

    @property
    def fits_any_unit(self) -> bool:
        return self.is_literal and self.unit == ONE and self.expr == 0

    @property
    def on_scale(self) -> bool:
        """Whether it is counted from an arbitrary zero, as °C and °F are."""
        return self.unit is not None and self.unit.zero != 0

    def at(self, span: Span) -> "Value":
        return replace(self, span=span)

    def as_difference(self) -> "Value":
        if self.unit is None or not self.unit.has_temperature:
            return self
        return replace(self, unit=self.unit.difference, points=Fraction(0))

    def label(self) -> Label:
        if self.is_bare_number:
            return Label(self.span, "a bare number")
        if self.on_scale and self.points != 1:
            return Label(self.span, f"{self.points} × a temperature in {self.unit}")
        if self.points is not None and self.unit and len(self.unit.dimensions) == 1:
            return Label(self.span, f"a temperature{'' if self.points else ' difference'} in {self.unit}")
        return Label(self.span, "a pure number" if self.unit == ONE else f"in {self.unit}")


def declared(expr: Expr, span: Span, unit: Unit | None) -> Value:
    """An input or a constant. Its kelvins are a temperature; `delta_degC` and `degC/m` hold a difference."""
    if unit is None or not unit.has_temperature:
        return Value(expr, span, unit)
    if unit.zero or (len(unit.dimensions) == 1 and unit.dimensions[0][1] == 1 and not _names_a_scale(unit)):
        return Value(expr, span, unit, Fraction(1))
    return Value(expr, span, unit, Fraction(0) if _names_a_scale(unit) else None)


def literal(expr: Expr, span: Span, unit: Unit) -> Value:
    value = declared(expr, span, unit)
    return replace(value, is_literal=True, points=None if value.points and not unit.zero else value.points)


def _names_a_scale(unit: Unit) -> bool:
    marks = ("delta", "Δ", "°C", "°F", "degC", "degF", "_C", "_F", "elsius", "ahrenheit")
    return any(mark in name for name, _ in unit.names for mark in marks)


def check_compatible(left: Value, right: Value) -> None:
    assert left.unit and right.unit
    bare, other = (left, right) if left.is_bare_number else (right, left)
    assert other.unit
    if bare.is_bare_number and (other.unit.dimensions or other.unit.is_scaled_number):
        hint = f"give the number its unit: `{bare.span.text} [{other.unit}]`"
        raise mismatch(Code.UNIT_MISMATCH, f"a bare number meets a value in {other.unit}", left, right, hint)
    if left.unit.dimensions != right.unit.dimensions:
        hint = f"they differ by a factor in {right.unit * left.unit**-1}"
        raise mismatch(Code.UNIT_MISMATCH, f"{right.unit} does not convert to {left.unit}", left, right, hint)
    if _mixes_cycles_and_angles(left.unit, right.unit):
        message = f"{left.unit} and {right.unit} may or may not differ by 2π"
        raise mismatch(Code.AMBIGUOUS_UNIT, message, left, right, "use one of the two, or `1/s`, for both")


def _mixes_cycles_and_angles(*units: Unit) -> bool:
    """Pint takes a hertz for one radian per second, and an rpm for 2π per minute."""
    in_hertz = [any(name.endswith(("Hz", "hertz")) for name, _ in unit.names) for unit in units]
    in_turns = [any(name in ("rpm", "rps", "turn", "cycle") for name, _ in unit.names) for unit in units]
    return any(in_hertz) and any(in_turns) and in_hertz != in_turns


def mismatch(code: Code, message: str, left: Value, right: Value, hint: str) -> Fault:
    labels = dict.fromkeys(value.label() for value in (left, right))
    is_ordered = left.span.source is right.span.source and left.span.start <= right.span.start
    place = left.span.through(right.span) if is_ordered and left.span.line == right.span.line else right.span
    return Fault(code, message, place, hint, *labels)


def rescale(expr: Expr, old: Unit, new: Unit, points: Fraction | int = 0) -> Expr:
    offset = points * (old.zero - new.zero) / new.scale
    return add(multiply(number(old.scale / new.scale), expr), number(offset))


def convert(value: Value, target: Value) -> Expr:
    """The value in the unit of `target`, with which it is compared."""
    if value.unit is None or target.unit is None:
        return value.expr
    if value.fits_any_unit:
        if target.on_scale and target.points not in (1, -1):
            raise _scale_mismatch(target, value)
        return value.expr
    check_compatible(target, value)
    if not value.on_scale and not target.on_scale:
        return rescale(value.expr, value.unit, target.unit)
    return rescale(value.expr, value.unit, target.unit, _shared_points(target, value))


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
    hint = "write a difference as a literal in `[K]` or declare it `delta_degC`; `to(T, [K])` gives kelvins"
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
    known = (value.points for value in (target, *values) if value.points is not None)
    return exprs, replace(target, points=next(known, None), is_literal=False)
