"""A checked expression with its unit."""

from dataclasses import dataclass, field, replace
from fractions import Fraction

from sympy import Expr

from pgnn_dsl.diagnostics.diagnostic import Label
from pgnn_dsl.diagnostics.source import Span
from pgnn_dsl.semantics.expressions import Condition
from pgnn_dsl.semantics.units import ONE, TEMPERATURE, Unit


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
    is_literal: bool = False  # Written out as a number, or a choice between such.
    multipliers: tuple[Fraction, ...] = ()  # The bare numbers in it, if it is a product.
    subtracted: Span | None = None  # Kelvins that could be either, and were taken off it as a difference.

    @property
    def is_condition(self) -> bool:
        return isinstance(self.expr, Condition)

    @property
    def is_bare_number(self) -> bool:
        return self.expr.is_Number and self.unit == ONE

    @property
    def lacks_unit(self) -> bool:
        """As `2` and `2 if ice else 3` do. A ratio of lengths has one: it is a pure number."""
        return (self.is_literal or self.expr.is_Number) and self.unit == ONE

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
        return replace(self, unit=self.unit.difference, points=Fraction(0), subtracted=None)

    def label(self) -> Label:
        if self.lacks_unit:
            return Label(self.span, "a bare number")
        if self.on_scale and self.points != 1:
            return Label(self.span, f"{self.points} × a temperature in {self.unit}")
        if self.points is not None and self.unit and self.unit.dimensions == TEMPERATURE:
            return Label(self.span, f"a temperature{'' if self.points else ' difference'} in {self.unit}")
        return Label(self.span, "a pure number" if self.unit == ONE else f"in {self.unit}")


def declared(expr: Expr, span: Span, unit: Unit | None) -> Value:
    """An input or a constant. Its kelvins are a temperature; `delta_degC` and `K/km` hold a difference."""
    if unit is None or not unit.has_temperature:
        return Value(expr, span, unit)
    if unit.is_interval or unit.is_temperature_rate:
        return Value(expr, span, unit, Fraction(0))
    return Value(expr, span, unit, Fraction(1) if unit.dimensions == TEMPERATURE else None)


def literal(expr: Expr, span: Span, unit: Unit) -> Value:
    value = declared(expr, span, unit)
    return replace(value, is_literal=True, points=None if value.points and not unit.zero else value.points)
