"""Numbers with decimal commas, grouped digits or typographic signs."""

import re
from collections.abc import Iterable

import pandas as pd

from pgnn_dsl.data.cells import CellError, sample_of

_OTHER_MARK = {".": ",", ",": "."}
_DIGIT_SPACER = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


def _spelling(decimal: str) -> re.Pattern[str]:
    point, group = re.escape(decimal), re.escape(_OTHER_MARK[decimal])
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return re.compile(rf"(?i)[-+]?(?:(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:e[-+]?[0-9]+)?|inf)")


_SPELLINGS = {decimal: _spelling(decimal) for decimal in _OTHER_MARK}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells prove, if any does: `1,5` proves a comma, `1,500` proves nothing."""
    lead_of_point = sum(
        bool(_SPELLINGS["."].fullmatch(cell)) - bool(_SPELLINGS[","].fullmatch(cell)) for cell in cells
    )
    return None if lead_of_point == 0 else "." if lead_of_point > 0 else ","


def mostly_numbers(cells: pd.Series) -> bool:
    sample = _plain(sample_of(cells))
    return bool((sample.str.fullmatch(_SPELLINGS["."]) | sample.str.fullmatch(_SPELLINGS[","])).mean() > 0.5)


def parse_numbers(cells: pd.Series, file_decimal: str | None) -> pd.Series:
    """Read the filled cells of a column that pandas' own parser left as text."""
    text = _plain(cells)
    proven = decimal_mark(text.unique()) or file_decimal
    decimal = proven or "."
    unreadable = ~text.str.fullmatch(_SPELLINGS[decimal])
    if unreadable.any():
        advice = "correct it, leave the cell empty, or remove the row if it holds units or notes"
        raise CellError(cells, unreadable, f"is not a number like 12{decimal}5; {advice}")
    marked = text.str.contains("[.,]")
    if not proven and marked.any():
        raise CellError(
            cells,
            marked,
            "may hold a decimal mark or a thousands separator; "
            "save the table with commas between columns, decimal points and no thousands separators",
        )
    return text.str.replace(_OTHER_MARK[decimal], "").str.replace(decimal, ".").astype(float)


def _plain(cells: pd.Series) -> pd.Series:
    return cells.str.replace("[−–]", "-", regex=True).str.replace(_DIGIT_SPACER, "", regex=True)
