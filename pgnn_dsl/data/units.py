"""Units that data states for itself, in a header or an attribute, and conversion from them."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import S

from pgnn_dsl.diagnostics.diagnostic import Fault
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.source import Source, Span
from pgnn_dsl.semantics.unit_names import resolve_unit
from pgnn_dsl.semantics.units import Unit
from pgnn_dsl.semantics.values import declared
from pgnn_dsl.syntax import nodes
from pgnn_dsl.syntax.parser import parse

_LONGEST = 100
_SCALE = re.compile(r"(?i)(?:deg(?:rees?)?\.?|[°ºo˚])?[ _]*(c|f|k|celsius|fahrenheit|kelvin)")
_SCALES = {"c": "degC", "f": "degF", "k": "K"}
_DAY = 86_400


@dataclass(frozen=True)
class Conversion:
    scale: Fraction = Fraction(1)
    offset: Fraction = Fraction(0)

    def __bool__(self) -> bool:
        return self.scale != 1 or self.offset != 0

    def apply(self, values: Any) -> Any:
        return self._changed(values, self.scale, self.offset)

    def undo(self, values: Any) -> Any:
        return self._changed(values, 1 / self.scale, -self.offset / self.scale)

    def _changed(self, values: Any, scale: Fraction, offset: Fraction) -> Any:
        """Rounded once, to the precision that the values had: a report's tolerance follows from that."""
        if not self:
            return values
        exact = values.astype(float) * float(scale) + float(offset)
        return exact.astype(values.dtype) if values.dtype.kind == "f" else exact


def conversion(stated: str | None, wanted: Unit | None, what: str) -> Conversion:
    """From the unit that the data called `what` states. Where either side has none, nothing is converted."""
    stated = (stated or "").strip()
    if not stated or wanted is None or stated == str(wanted):
        return Conversion()
    # Beside a temperature, `C` is no coulomb and `F` no farad.
    scale = _SCALE.fullmatch(stated.replace("℃", "C").replace("℉", "F")) if wanted.has_temperature else None
    found = parse_unit(_SCALES[scale[1][0].lower()] if scale else "1" if stated == "-" else stated)
    if found is None:
        raise InputError(
            f"{what} states the unit `{stated}`, which is unknown; the laws need {wanted}: "
            "write the unit as a .pgc file would, or remove it"
        )
    is_point = _is_temperature(wanted)
    if found.dimensions != wanted.dimensions or (wanted.zero and not _is_temperature(found)):
        raise InputError(f"{what} is in {stated}, which does not convert to {wanted}")
    offset = (found.zero - wanted.zero) / wanted.scale if is_point else Fraction(0)
    return Conversion(found.scale / wanted.scale, offset)


def durations_in(durations: np.ndarray, unit: Unit | None, what: str) -> np.ndarray:
    """Timedeltas as numbers. Without a unit, whole days count as days."""
    seconds = durations / np.timedelta64(1, "s")
    if unit is None and np.nansum(seconds % _DAY):
        raise InputError(
            f"{what} holds times, and the laws do not say what to count them in; "
            "give the step or the coordinate a unit, as in `step 1 [h]` or `var time[t]: h`"
        )
    if unit is not None and not is_time(unit):
        raise InputError(f"{what} holds times, which do not convert to {unit}")
    return seconds / float(unit.scale if unit else _DAY)


def is_time(unit: Unit | None) -> bool:
    return unit is not None and unit.dimensions == (("[time]", 1),)


def _is_temperature(unit: Unit) -> bool:
    """As opposed to a difference of two, or any other quantity."""
    return declared(S.One, Span(Source(""), 0, 0), unit).points == 1


@lru_cache(maxsize=256)
def parse_unit(text: str) -> Unit | None:
    if len(text) > _LONGEST or "#" in text:
        return None
    statements, errors = parse(Source(f"var x: {text}"))
    match statements:
        case [nodes.Var(unit=nodes.Unit() as written, options=())] if not errors:
            try:
                return resolve_unit(written)
            except Fault:
                return None
    return None
