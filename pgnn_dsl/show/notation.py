"""How mathematics is written down in plain text. latex.py overrides each piece."""

import textwrap
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import ClassVar

from pgnn_dsl.semantics.units import Unit

_RAISED = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_UNIT_SIGNS = {"degC": "°C", "degF": "°F"}


class Notation:
    # Each {} is an operand. A function that is not listed is written as a call.
    forms: ClassVar[Mapping[str, str]] = {
        "()": "({})",
        "call": "{}({})",
        "subscript": "{}[{}]",
        "label": "{}_{}",
        "quantity": "{} {}",
        "/": "{} / {}",
        "if": "{0} if {1}, else {2}",
        "to": "({} in {})",
        "reduction": "{}_{{{}}} {}",
        "integral": "∫_{{{}}} {} {}",
        "differential": "d{}",
        "aside": "   [{}]",
        "inline": "{}",
    }
    functions: ClassVar[Mapping[str, str]] = {
        "abs": "|{}|",
        "floor": "⌊{}⌋",
        "log": "ln({})",
        "relu": "max(0, {})",
        "sqrt": "√({})",
    }
    signs: ClassVar[Mapping[str, str]] = {
        "-": "−",
        "*": "·",
        "==": "=",
        "!=": "≠",
        "<=": "≤",
        ">=": "≥",
        "sum": "Σ",
        "prod": "Π",
    }
    stacks_fractions = False
    line_width = 96

    def form(self, name: str, *operands: str) -> str:
        return self.forms[name].format(*operands)

    def sign(self, name: str) -> str:
        return self.signs.get(name, name)

    def name(self, text: str) -> str:
        return text

    def upright(self, text: str) -> str:
        return text

    def power(self, base: str, exponent: str, is_simple: bool = True) -> str:
        raised = exponent.translate(_RAISED)
        if all(new != old for new, old in zip(raised, exponent, strict=True)):
            return base + raised
        return f"{base}^{exponent if is_simple else self.form('()', exponent)}"

    def derivative(self, operand: str, is_simple: bool, variable: str, order: str | None) -> str:
        above, below = (self.power(each, order) if order else each for each in ("∂", variable))
        return f"{above}{operand if is_simple else self.form('()', operand)}/∂{below}"

    def number(self, value: float | Fraction) -> str:
        digits, _, exponent = f"{float(value):.15g}".partition("e")
        digits = digits.replace("-", self.sign("-"))
        if not exponent:
            return digits
        power = self.power("10", self.number(int(exponent)))
        return power if digits == "1" else f"{digits} {self.sign('×')} {power}"

    def unit(self, unit: Unit | None) -> str:
        """Nothing for a pure number, or if the unit is unknown."""
        powers = dict(unit.names if unit else ())
        if "K" in powers:  # Beside kelvins, degrees are differences, and cancel them.
            powers["K"] += powers.pop("degC", 0) + powers.pop("delta_degC", 0)
        factors = []
        for name, power in ((name, power) for name, power in powers.items() if power):
            written = self.upright(_UNIT_SIGNS.get(name, name))
            exponent = str(power).replace("-", self.sign("-"))
            factors.append(written if power == 1 else self.power(written, exponent, power.denominator == 1))
        return self.sign(" ").join(factors)

    def quantity(self, value: float | Fraction, unit: Unit | None) -> str:
        written = self.unit(unit)
        return self.form("quantity", self.number(value), written) if written else self.number(value)

    def width(self, formula: str) -> int:
        return len(formula)

    def lines(self, pieces: Sequence[str]) -> list[str]:
        """An equation that may be broken between its pieces, in lines that fit."""
        lines = [pieces[0]]
        for piece in pieces[1:]:
            if self.width(lines[-1]) + self.width(piece) < self.line_width:
                lines[-1] += f" {piece}"
            else:
                lines.append(piece)
        return lines

    def equation(self, pieces: Sequence[str]) -> str:
        return "      " + "\n          ".join(self.lines(pieces))

    def sentence(self, text: str) -> str:
        return textwrap.indent(textwrap.fill(text, 106, break_long_words=False), "  ")

    def listing(self, items: Sequence[str]) -> str:
        return "\n".join(f"  {item}" for item in items)

    def section(self, title: str, paragraphs: Sequence[str]) -> str:
        return f"{title}\n" + "\n\n".join(paragraphs)
