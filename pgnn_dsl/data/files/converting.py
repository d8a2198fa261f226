"""Writes a table in another format than it came in."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from pgnn_dsl.data.cells import CellError
from pgnn_dsl.data.files.opening import TableFile, format_of
from pgnn_dsl.data.files.workbook import write_workbook
from pgnn_dsl.data.values import typed
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.diagnostics.extras import require

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def convert(file: TableFile, output: Path, changes: Mapping[str, pd.Series]) -> None:
    """With other values in some cells of some columns."""
    frame = file.read(file.header, as_text=file.header)
    for name in frame.columns:
        frame[name] = _values(frame[name], file.decimal, changes.get(name))
    match format_of(output):
        case "xlsx":
            write_workbook(output, frame)
        case "Parquet":
            require("pyarrow", "files", "writing Parquet")
            mixed = [name for name in frame if pd.api.types.infer_dtype(frame[name]).startswith("mixed")]
            frame.astype(dict.fromkeys(mixed, "string")).to_parquet(output, index=False)
        case "text":
            escaped = frame.rename(columns=_as_text).apply(
                lambda each: each.map(_as_text) if each.dtype.kind == "O" else each
            )
            escaped.to_csv(output, sep="\t" if output.suffix.lower() == ".tsv" else ",", index=False)
        case other:
            raise InputError(f"a table cannot be written as {other}; use CSV, TSV, xlsx or Parquet")


def _values(column: pd.Series, decimal: str | None, changed: pd.Series | None) -> pd.Series:
    if changed is not None:
        column = typed(column, decimal).astype(changed.dtype)
        column[changed.index] = changed
    # Codes such as 007, and long serial numbers, would not survive as numbers.
    elif column.dtype.kind == "O" and not column.astype(str).str.fullmatch(r"0\d+|\d{16,}").any():
        with suppress(CellError):
            found = typed(column, decimal)
            return (
                found
                if found.dtype.kind in "fM"
                and not column.astype(str).str.contains("(?i)true|false|yes|no").any()
                else column
            )
    return column


def _as_text(cell: object) -> object:
    """A spreadsheet that opens a CSV file would run such text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
