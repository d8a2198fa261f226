"""A column of any type, as the numbers that the laws read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pgnn_dsl.data.cells import CellError, filled_text, sample_of
from pgnn_dsl.data.dates import DateError, mostly_dates, parse_dates
from pgnn_dsl.data.names import split_unit
from pgnn_dsl.data.numbers import mostly_numbers, parse_numbers
from pgnn_dsl.data.units import Conversion, conversion, durations_in, is_time
from pgnn_dsl.semantics.program import Input
from pgnn_dsl.semantics.units import Unit

_ORDERED = "biufMm"  # The kinds of dtype that hold numbers or times.
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def typed(column: pd.Series, decimal: str | None = None) -> pd.Series:
    """Numbers or dates if most cells are, and otherwise text. The index must tell the cells apart."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind in _ORDERED:
        return column
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "datetime"):
        return pd.to_datetime(column, utc=any(getattr(cell, "tzinfo", None) for cell in sample_of(column)))
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return column.mask(column.isna(), np.nan).astype(float)
    text = filled_text(column)
    if (
        sample_of(text).str.lower().isin(_TRUTH).all()
        and (truth := text.str.lower().map(_TRUTH)).notna().all()
    ):
        text = truth.astype(float)
    elif mostly_numbers(text):
        text = parse_numbers(text, decimal)
    elif mostly_dates(text):
        text = parse_dates(text)
    return text.reindex(column.index)


class Distinct(NamedTuple):
    codes: np.ndarray  # For each cell, which of the distinct ones it is; -1 if it is empty.
    written: pd.Series
    values: pd.Series  # As numbers or dates, or else as text.
    why_unordered: str | None = None


def distinct_cells(column: pd.Series, decimal: str | None = None) -> Distinct:
    """Of a column that says where rows lie. Each spelling is read once, however often it stands there."""
    codes, distinct = pd.factorize(column)
    written = pd.Series(distinct, name=column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        written = written.astype(column.dtype.categories.dtype)
    if written.dtype.kind in _ORDERED:
        return Distinct(codes, written, written)
    if getattr(column.dtype, "ordered", False):
        return Distinct(codes, written, pd.Series(pd.Categorical(distinct).codes, name=column.name))
    # Codes are given in order of appearance, so each first stands where their running maximum rises.
    written.index = column.index[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))]
    try:
        values = typed(written, decimal)
    except DateError:
        raise  # As text, two spellings of one day would be two days.
    except CellError as error:
        return Distinct(codes, written, filled_text(written).reindex(written.index), str(error))
    if values.dtype.kind in _ORDERED:
        return Distinct(codes, written, values)
    advice = "is text; use numbers or dates, or in pandas an ordered Categorical"
    # An accent may be stored in its letter or after it.
    return Distinct(
        codes, written, values.str.normalize("NFC"), str(CellError(written, values.notna(), advice))
    )


def column_conversion(column: pd.Series, unit: Unit | None) -> Conversion:
    return conversion(split_unit(str(column.name))[1], unit, f"the column {column.name!r}")


def quantities(column: pd.Series, unit: Unit | None) -> np.ndarray:
    """A typed column in this unit, with NaN for its gaps. Dates count from the earliest."""
    if _holds_compact_dates(column, unit):
        column = pd.to_datetime(column.astype("Int64").astype(str), format="%Y%m%d", errors="coerce")
    if column.dtype.kind == "M":
        # Local midnights are a day apart, also when the clocks change between them.
        days = column.dt.tz_localize(None)
        column = days if (days.dropna() == days.dropna().dt.normalize()).all() else column
        column = column - column.min()
    if column.dtype.kind == "m":
        return durations_in(column.to_numpy(), unit, f"the column {column.name!r}")
    if column.dtype.kind not in "biuf":
        raise CellError(column, column.notna(), "is not a number")
    if isinstance(column.dtype, np.dtype):
        values = column.to_numpy()
    else:
        values = column.to_numpy(np.float32 if column.dtype.name[:7] == "Float32" else float, na_value=np.nan)
    return column_conversion(column, unit).apply(values)


def input_values(column: pd.Series, source: Input) -> np.ndarray:
    column = typed(column)
    values = quantities(column, source.unit)
    if source.kind == "bool" and (faulty := column.notna() & ~np.isin(values, (0, 1))).any():
        raise CellError(column, faulty, f"is neither true nor false, and `{source.name}` is a bool")
    return values


def _holds_compact_dates(column: pd.Series, unit: Unit | None) -> bool:
    """As a number, 20100401 would be 70 days after 20100331."""
    if not is_time(unit) or column.dtype.kind not in "iuf" or split_unit(str(column.name))[1]:
        return False
    days = column.dropna()
    if days.empty or not days.between(18000101, 22001231).all() or (days % 1).any():
        return False
    return bool(pd.to_datetime(days.astype(int).astype(str), format="%Y%m%d", errors="coerce").notna().all())
