"""Excel workbooks."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pgnn_dsl.data.files.layout import SAMPLE_ROWS, Record, find_header, named_columns, require_distinct
from pgnn_dsl.data.names import find_names, match_names, quoted
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.extras import require

_MOST_ROWS = 1_048_575


class Workbook:
    """One sheet: the one that is named, or the one whose header has most of the wanted names."""

    decimal = None

    def __init__(self, path: Path, wanted: Sequence[str], sheet: str | None) -> None:
        self._openpyxl, self._path = require("openpyxl", "files", "reading a workbook"), path
        # The warnings are about styles and validation rules, which do not bear on the values.
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
            names = list(map(str, book.sheet_names))
            names = names if sheet is None else [match_names([sheet], names, "sheet")[sheet]]
            headers = {name: _header(_cells(book, name, SAMPLE_ROWS), wanted) for name in names}
            self._sheet, header = _chosen({name: each for name, each in headers.items() if each}, wanted)
            self._rows = _cells(book, self._sheet).loc[header.line + 1 :]
        self._names = [" ".join(cell.split()) for cell in header.cells]
        self._positions = named_columns(self._names)
        self.header = list(self._positions)

    def read(self, columns: Sequence[str], as_text: Collection[str] = ()) -> pd.DataFrame:
        require_distinct(self._names, columns)
        return pd.DataFrame({name: self._rows[self._positions[name]] for name in columns})

    def write(self, path: Path, changes: Mapping[str, pd.Series]) -> None:
        with warnings.catch_warnings(action="ignore"):
            book = self._openpyxl.load_workbook(self._path, rich_text=True)
        for column, values in changes.items():
            for row, value in zip(values.index, values.tolist(), strict=True):
                book[self._sheet].cell(row, self._positions[column] + 1).value = value
        for sheet in book.worksheets:
            _keep_digits(sheet)
        book.save(path)


def write_workbook(path: Path, frame: pd.DataFrame) -> None:
    """A new one, in which text stays text, even if it starts with `=`."""
    openpyxl = require("openpyxl", "files", "writing a workbook")
    if len(frame) > _MOST_ROWS:
        raise InputError(
            f"a sheet holds {_MOST_ROWS:,} rows, and the table has {len(frame):,}; write Parquet"
        )
    book = openpyxl.Workbook()
    cells = frame.astype(object).where(frame.notna(), None)
    try:
        for row in (list(frame.columns), *cells.itertuples(index=False, name=None)):
            book.active.append(row)
        for cell in (cell for row in book.active.iter_rows() for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
        _keep_digits(book.active)
        book.save(path)
    except (openpyxl.utils.exceptions.IllegalCharacterError, TypeError, ValueError) as error:
        raise InputError(f"a workbook cannot hold this table: {str(error)!r}; write Parquet") from None


def _keep_digits(sheet: Any) -> None:
    """openpyxl writes 16 digits of a float, which needs up to 17. A number's text is written as it is."""
    for cell in (cell for row in sheet.iter_rows() for cell in row if isinstance(cell.value, float)):
        if float(f"{cell.value:.16g}") != cell.value:
            cell.value, cell.data_type = repr(float(cell.value)), "n"


def _cells(book: pd.ExcelFile, sheet: str, count: int | None = None) -> pd.DataFrame:
    """The rows that are not blank, under their numbers in the sheet."""
    cells = book.parse(sheet, header=None, dtype=object, nrows=count, keep_default_na=False, na_values=[""])
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row")).dropna(how="all")


def _header(cells: pd.DataFrame, wanted: Sequence[str]) -> Record | None:
    records = [
        Record(row, "", ["" if pd.isna(cell) else str(cell) for cell in each])
        for row, *each in cells.itertuples()
    ]
    try:
        return find_header(records, wanted) if len(records) > 1 else None
    except InputError:
        return None


def _chosen(headers: dict[str, Record], wanted: Sequence[str]) -> tuple[str, Record]:
    if not headers:
        raise InputError("no sheet has rows of values under a row that names the columns")
    scores = {name: len(find_names(wanted, set(header.filled()))) for name, header in headers.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(f"the sheets {quoted(best)} could each be meant; choose one with --sheet")
    return best[0], headers[best[0]]
