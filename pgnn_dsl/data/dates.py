"""Dates in their usual spellings. The order of day and month is proved by the column, never assumed."""

import re

import pandas as pd

from pgnn_dsl.data.cells import CellError, sample_of

_ADVICE = "write dates as YYYY-MM-DD"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_STAMP = re.compile(
    r"(?i)^(?P<day>.*?)(?:(?:,?\s+|T)"
    r"(?P<clock>(?:[01]?\d|2[0-4]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?)\s*(?P<half>[ap]m)?"
    r"\s*(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_WEEKDAY_OR_ORDINAL = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b"

# Formats are matched after every separator has become one space.
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %d %y")
_FORMATS_BY_ORDER = (
    ("%d %m %Y", "%d %m %y", "%d %b %y"),
    ("%m %d %Y", "%m %d %y", "%d %b %y"),
    ("%y %m %d",),
)


class DateError(CellError): ...


def mostly_dates(cells: pd.Series) -> bool:
    words = _words(_parts(sample_of(cells))["day"])
    return bool(_read(words, sum(_FORMATS_BY_ORDER, _PLAIN_FORMATS)).notna().mean() > 0.5)


def parse_dates(cells: pd.Series) -> pd.Series:
    """Read the filled cells of a column as timestamps without a zone."""
    if cells.str.fullmatch(_ISO_DAY + r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?").all():
        stamps = pd.to_datetime(cells, format="ISO8601", errors="coerce")
    else:
        parts = _parts(cells)
        stamps = _days(parts["day"].rename(str(cells.name))) + _times_of_day(parts)
    if stamps.isna().any():
        raise DateError(cells, stamps.isna(), f"is not a date; {_ADVICE}")
    return stamps.dt.as_unit("us")


def _parts(cells: pd.Series) -> pd.DataFrame:
    return cells.str.replace(r"\s+", " ", regex=True).str.extract(_STAMP)


def _words(days: pd.Series) -> pd.Series:
    """Year, month and day in the order written, with one space between them and months cut to 3 letters."""
    return (
        days.str.replace(_WEEKDAY_OR_ORDINAL, "", regex=True)
        .str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True)
        .str.replace(r"([A-Za-z]{3})[A-Za-z]*", r" \1 ", regex=True)
        .str.replace(r"[-/.,\s]+", " ", regex=True)
        .str.strip()
    )


def _days(cells: pd.Series) -> pd.Series:
    # Each spelling is parsed once: a long table has few distinct days.
    distinct = cells.drop_duplicates()
    serial = distinct.str.fullmatch(r"\d{5}(?:[.,]\d+)?")
    if serial.any():
        raise DateError(distinct, serial, f"looks like a spreadsheet's count of days; {_ADVICE}")
    words = _words(distinct)
    readings = [_read(words, _PLAIN_FORMATS + formats) for formats in _FORMATS_BY_ORDER]
    days, *rivals = sorted(readings, key=lambda reading: reading.isna().sum())
    if days.isna().any():
        raise DateError(distinct, days.isna(), f"is not a date, or not in the order of the others; {_ADVICE}")
    for rival in rivals:
        differs = rival != days
        if rival.notna().all() and differs.any():
            one, other = days[differs].iloc[0], rival[differs].iloc[0]
            raise DateError(distinct, differs, f"may be {one:%Y-%m-%d} or {other:%Y-%m-%d}; {_ADVICE}")
    # Two-digit years are read as 1969 to 2068, which would put a record from 1965 in the future.
    unsure = (days > pd.Timestamp.now()) & ~words.str.contains(r"\d{4}")
    if unsure.any():
        raise DateError(distinct, unsure, f"does not say its century; {_ADVICE}")
    return cells.map(pd.Series(days.to_numpy(), index=distinct))


def _read(words: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    first, *others = (pd.to_datetime(words, format=format_, errors="coerce") for format_ in formats)
    for other in others:
        first = first.dt.as_unit("us").fillna(other)
    return first


def _times_of_day(parts: pd.DataFrame) -> pd.Series:
    clock = parts["clock"].fillna("0:00").str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    time = pd.to_timedelta(clock, errors="coerce")
    noon = pd.Timedelta(hours=12)
    half = parts["half"].fillna("").str.lower()
    time = time.mask((half == "am") & (time >= noon), time - noon)
    time = time.mask((half == "pm") & (time < noon), time + noon)

    offset = parts["hours"].astype(float).fillna(0) * 60 + parts["minutes"].astype(float).fillna(0)
    offset = offset.where(parts["sign"] != "-", -offset)
    # One zone for all rows keeps intervals right; the easternmost keeps every midnight on its own day.
    return time + pd.to_timedelta(offset.max() - offset, unit="min")
