"""What the readers of numbers and of dates have in common."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pgnn_dsl.diagnostics.errors import InputError

_GAP_WORDS = ("NA", "N/A", "NaN", "NaT", "NULL", "None", "#N/A", "<NA>", "-", "--", "–", "—", ".", "?")
GAPS = frozenset({"", *_GAP_WORDS, *map(str.lower, _GAP_WORDS), *map(str.upper, _GAP_WORDS)})


class CellError(InputError):
    """A fault in one column, shown at the first of its cells that `faulty` marks."""

    def __init__(self, cells: pd.Series, faulty: pd.Series, problem: str) -> None:
        place = f"{cells.index.name or 'row'} {faulty.idxmax()}, column {cells.name!r}"
        super().__init__(f"{place}: {str(cells[faulty].iloc[0])[:80]!r} {problem}")


def sample_of(cells: pd.Series) -> pd.Series:
    """At most 1,000 evenly spread cells: enough to tell what a column holds."""
    return cells.iloc[:: len(cells) // 1000 + 1]


def filled_text(column: pd.Series) -> pd.Series:
    """The cells that are not gaps, as text without the spaces around it."""
    text = column.dropna().astype(str).str.strip()
    return text[~text.isin(GAPS)]


def is_missing(values: np.ndarray, marks: Sequence[float]) -> np.ndarray:
    """Where values are one of these marks for a gap. 9.96921e+36, netCDF's own, is so in any precision."""
    return np.logical_or.reduce(
        [np.isclose(values, mark, 5e-6 * (abs(mark) > 1e19) + 1e-7, 0) for mark in marks]
    )
