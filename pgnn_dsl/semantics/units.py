"""Units and their algebra."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction

Powers = tuple[tuple[str, Fraction], ...]
TEMPERATURE = (("[temperature]", 1),)
PERCENT = ("%", "percent", "pct")


@dataclass(frozen=True)
class Unit:
    """x of this unit is `x * scale + zero` in base units. Only temperature scales have a `zero`."""

    dimensions: Powers = ()
    scale: Fraction = Fraction(1)
    zero: Fraction = Fraction(0)
    names: Powers = ()
    spelling: str | None = None  # As the file wrote it; None for a unit that was computed.
    # Its degrees are differences: delta_degC, degC/m.
    is_interval: bool = field(default=False, compare=False)

    def __mul__(self, other: Unit) -> Unit:
        if ONE in (self, other):
            return other if self == ONE else self
        dimensions = tuple(sorted(_merged(self.dimensions + other.dimensions)))
        scale, names = _bounded(self.scale * other.scale), _merged(self.names + other.names)
        return Unit(dimensions, scale, names=names, is_interval=self.is_interval or other.is_interval)

    def __pow__(self, exponent: Fraction | int) -> Unit:
        if self == ONE or exponent == 1:
            return self
        rounded = float(self.scale) ** float(exponent)
        if not rounded:
            raise OverflowError
        is_exact = exponent.denominator == 1 and -20 < exponent < 20
        scale = self.scale ** int(exponent) if is_exact else Fraction(f"{rounded:.15g}")
        dimensions, names = (
            _merged((name, power * exponent) for name, power in powers)
            for powers in (self.dimensions, self.names)
        )
        return Unit(dimensions, _bounded(scale), names=names, is_interval=self.is_interval)

    @property
    def difference(self) -> Unit:
        """The unit of the distance between two points of this one."""
        if not self.zero:
            return self
        return replace(self, zero=Fraction(0), spelling=f"delta_{self.names[0][0]}", is_interval=True)

    @property
    def has_temperature(self) -> bool:
        return any(name == "[temperature]" for name, _ in self.dimensions)

    @property
    def is_temperature_rate(self) -> bool:
        """Such as K/km and K/day, whose kelvins can only be a difference."""
        return len(self.names) > 1 and [name for name, power in self.names if power > 0] == ["K"]

    @property
    def is_scaled_number(self) -> bool:
        """Such as % or deg, beside which a bare number could mean two things. km/m, computed, is not."""
        return not self.dimensions and self.scale != 1 and (self.spelling is not None or len(self.names) == 1)

    @property
    def is_percent(self) -> bool:
        return not self.dimensions and self.is_written_with(*PERCENT)

    def is_written_with(self, *names: str) -> bool:
        return any(name in names for name, _ in self.names)

    def per(self, other: Unit) -> str:
        return _spelled(_merged((*self.names, *((name, -power) for name, power in other.names))))

    def __str__(self) -> str:
        return _spelled(self.names) if self.spelling is None else self.spelling


ONE = Unit()


def _merged(powers: Iterable[tuple[str, Fraction]]) -> Powers:
    total: dict[str, Fraction] = {}
    for name, power in powers:
        total[name] = total.get(name, Fraction(0)) + power
    return tuple((name, power) for name, power in total.items() if power)


def _bounded(scale: Fraction) -> Fraction:
    """Raises OverflowError outside float64, and keeps the digits of an exact scale from growing."""
    rounded = float(scale)
    if not rounded or math.isinf(1 / rounded):
        raise OverflowError
    return scale if scale.numerator.bit_length() < 1200 else Fraction(rounded)


def _spelled(names: Powers) -> str:
    above = " ".join(_raised(name, power) for name, power in names if power > 0) or "1"
    below = " ".join(_raised(name, -power) for name, power in names if power < 0)
    return f"{above}/({below})" if " " in below else f"{above}/{below}".removesuffix("/")


def _raised(name: str, power: Fraction) -> str:
    return name if power == 1 else f"{name}^{power}" if power.denominator == 1 else f"{name}^({power})"
