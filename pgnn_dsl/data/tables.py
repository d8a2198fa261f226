"""Reading CSV and TSV files as people save them."""

import io
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import chardet
import pandas as pd

from pgnn_dsl.data.cells import GAPS, CellError, filled_text
from pgnn_dsl.data.dates import mostly_dates, parse_dates
from pgnn_dsl.data.layout import Layout, find_layout
from pgnn_dsl.data.names import fold, match_names
from pgnn_dsl.data.numbers import mostly_numbers, parse_numbers
from pgnn_dsl.diagnostics.errors import InputError

# A table has too few letters to tell one legacy encoding from another, so only one is admitted.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str] = (),
    *,
    numbers: Sequence[str] = (),
    dates: Sequence[str] = (),
    keep_others: bool = True,
) -> pd.DataFrame:
    """Read a delimited text file into a frame whose index is each row's line in the file.

    The columns named in `columns`, `numbers` and `dates` must exist, in any letter case, and come back
    under the names given here. Those in `numbers` and `dates` must hold nothing else but gaps. Any other
    column becomes numbers or dates if most of its cells are, and otherwise text. The other columns of the
    file are returned too, unless `keep_others` is false.

    Raises `InputError`, with the line and the column, for whatever is unreadable or ambiguous.
    """
    wanted = [*columns, *numbers, *dates]
    try:
        layout = find_layout(_read_text(Path(path)), wanted)
        header = _named_columns(layout.header)
        renamed = {column: name for name, column in match_names(wanted, list(header.values())).items()}
        if stated := [column for column, name in renamed.items() if fold(column) != fold(name)]:
            raise InputError(f"the column {stated[0]!r} states a unit")
        kept = {i: renamed.get(name, name) for i, name in header.items() if keep_others or name in renamed}
        table = _parse(layout, kept, as_text=dates)
        for name in table.columns:
            if name in dates:
                table[name] = parse_dates(filled_text(table[name]))
            elif name in numbers:
                table[name] = _as_numbers(table[name], layout.decimal).astype(float)
            else:
                table[name] = _infer(table[name], layout.decimal, required=name in columns)
    except (InputError, CellError, pd.errors.ParserError) as error:
        raise InputError(f"{path}: {error}") from None
    return table


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not a text file; save the table as CSV")
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not {encoding} text; save the table as CSV in UTF-8") from None


def _named_columns(header: list[str]) -> dict[int, str]:
    """Names by position. A column without a name holds row numbers or nothing, and is left out."""
    named = {i: name for i, name in enumerate(header) if name and not name.startswith("Unnamed: ")}
    for name, count in Counter(named.values()).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; rename or remove all but one")
    return named


def _parse(layout: Layout, names: dict[int, str], as_text: Sequence[str]) -> pd.DataFrame:
    # Where semicolons separate the columns, a point may group thousands: leave it to `parse_numbers`.
    decimal = layout.decimal or ("," if layout.separator == ";" else ".")
    table = pd.read_csv(
        io.BytesIO("\n".join(layout.rows.values()).encode()),
        sep=layout.separator,
        decimal=decimal,
        header=None,
        usecols=list(names),
        dtype={i: str for i, name in names.items() if name in as_text},
        skipinitialspace=True,
        keep_default_na=False,
        na_values=list(GAPS),
        low_memory=False,
    )
    return table.rename(columns=names).set_axis(pd.Index(list(layout.rows), name="line"))


def _as_numbers(column: pd.Series, decimal: str | None) -> pd.Series:
    if pd.api.types.is_any_real_numeric_dtype(column):
        return column
    return parse_numbers(filled_text(column), decimal)


def _infer(column: pd.Series, decimal: str | None, required: bool) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = filled_text(column)
    truth = text.str.lower().map({"true": 1.0, "false": 0.0})
    if truth.notna().all():
        return truth
    if mostly_numbers(text):
        return parse_numbers(text, decimal)
    if mostly_dates(text):
        try:
            return parse_dates(text)
        except CellError:
            # As text, dates would sort in the wrong order: only a column that nobody asked for may stay so.
            if required:
                raise
    return text
