"""An input's gaps, and its values outside the declared range."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pgnn_dsl.data.units import Conversion
from pgnn_dsl.diagnostics.diagnostic import counted
from pgnn_dsl.semantics.program import Input

_MOST_KEPT = 50
_MOST_SHOWN = 5
_FILL = re.compile(r"-?9{2,}(\.9+)?|-32768|-?32767|.*e\+[2-9]\d")


@dataclass(frozen=True)
class Survey:
    title: str  # The data's name for it.
    bounds: str = ""
    count: int = 0
    gaps: int = 0
    outside: int = 0
    commonest: Counter[str] = field(default_factory=Counter)  # Of the values outside, as the file has them.
    first: str = ""  # The place of one.

    @classmethod
    def of(
        cls,
        source: Input,
        title: str,
        values: np.ndarray,
        conversion: Conversion,
        place: Callable[[int], str],
    ) -> Survey:
        """`values` are in the declared unit, and `place` names a position in them."""
        found = cls(title, _bounds(source), values.size, int(np.count_nonzero(np.isnan(values))))
        if source.low is None and source.high is None:
            return found
        low, high = (
            (-np.inf if source.low is None else source.low),
            (np.inf if source.high is None else source.high),
        )
        positions = np.flatnonzero((values < low) | (values > high))
        if not len(positions):
            return found
        distinct, counts = np.unique(values.flat[positions], return_counts=True)
        kept = np.lexsort([-abs(distinct), -counts])[:_MOST_KEPT]
        commonest = Counter(
            {
                f"{value:.6g}": int(n)
                for value, n in zip(conversion.undo(distinct[kept]), counts[kept], strict=True)
            }
        )
        return replace(found, outside=len(positions), commonest=commonest, first=place(int(positions[0])))

    def __add__(self, other: Survey) -> Survey:
        return replace(
            self,
            count=self.count + other.count,
            gaps=self.gaps + other.gaps,
            outside=self.outside + other.outside,
            commonest=Counter(dict((self.commonest + other.commonest).most_common(_MOST_KEPT))),
            first=self.first or other.first,
        )

    @cached_property
    def fill(self) -> str | None:
        """A value outside the range that is by custom a mark for a gap."""
        return next((value for value in self.commonest if _FILL.fullmatch(value)), None)

    def text(self) -> str:
        if not self.outside:
            return ""
        shown = [value + f" ({n:,} times)" * (n > 1) for value, n in self.commonest.most_common(_MOST_SHOWN)]
        more = ", ..." * (len(self.commonest) > _MOST_SHOWN)
        return (
            f"{self.title!r} has {counted(self.outside, 'value')} {self.bounds}: "
            f"{', '.join(shown)}{more}{f'; the first at {self.first}' * bool(self.first)}."
            + f" If {self.fill} marks a gap, pass --missing={self.fill}."
            * bool(self.fill)
        )


def _bounds(source: Input) -> str:
    unit = f" {source.unit}" if source.unit and source.unit.names else ""
    if source.low is not None and source.high is not None:
        return f"outside the declared {source.low:g} to {source.high:g}{unit}"
    side, bound = ("above", source.high) if source.low is None else ("below", source.low)
    return "" if bound is None else f"{side} the declared {bound:g}{unit}"
