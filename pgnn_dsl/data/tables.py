"""`read_table`: a CSV or TSV file as a DataFrame."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from pgnn_dsl.data.cells import filled_text
from pgnn_dsl.data.dates import DateError, parse_dates
from pgnn_dsl.data.files.text import TextFile
from pgnn_dsl.data.names import match_names, split_unit
from pgnn_dsl.data.numbers import parse_numbers
from pgnn_dsl.data.units import parse_unit
from pgnn_dsl.data.values import column_conversion, typed
from pgnn_dsl.diagnostics.errors import InputError


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str] = (),
    *,
    numbers: Sequence[str] = (),
    dates: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    keep_others: bool = True,
) -> pd.DataFrame:
    """Read a delimited text file into a frame whose index is each row's line in the file.

    The columns named in `columns`, `numbers` and `dates` must exist, in any letter case, and come back
    under the names given here. Those in `numbers` and `dates` must hold nothing else but gaps. Any other
    column becomes numbers or dates if most of its cells are, and otherwise text. The other columns of the
    file are returned too, unless `keep_others` is false.

    A header such as `depth (ft)` is converted to the unit that `units` has for `depth`. Without one the
    column must be asked for in full.

    Raises `InputError`, with the line and the column, for whatever is unreadable or ambiguous.
    """
    wanted = [*columns, *numbers, *dates]
    try:
        file = TextFile(Path(path), wanted)
        asked = {column: name for name, column in match_names(wanted, file.header).items()}
        kept = [column for column in file.header if keep_others or column in asked]
        table = file.read(kept, as_text=[column for column, name in asked.items() if name in dates])
        for column in kept:
            name, cells = asked.get(column), table[column]
            if name in dates:
                table[column] = parse_dates(filled_text(cells))
                continue
            if name in numbers:
                is_plain = pd.api.types.is_any_real_numeric_dtype(cells)
                cells = (cells if is_plain else parse_numbers(filled_text(cells), file.decimal)).astype(float)
            else:
                cells = _inferred(cells, file.decimal, is_required=name is not None)
            table[column] = cells if name is None else _converted(cells, name, (units or {}).get(name))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return table.rename(columns=asked)


def _inferred(cells: pd.Series, decimal: str | None, is_required: bool) -> pd.Series:
    try:
        return typed(cells, decimal)
    except DateError:
        # As text, dates would sort in the wrong order: only a column that nobody asked for may stay so.
        if is_required:
            raise
        return filled_text(cells)


def _converted(cells: pd.Series, name: str, unit: str | None) -> pd.Series:
    if not split_unit(str(cells.name))[1] or cells.dtype.kind not in "iuf":
        return cells
    if unit is None and not split_unit(name)[1]:
        raise InputError(f"the column {cells.name!r} states a unit, and none is known for {name!r}")
    wanted = None if unit is None else parse_unit(unit)
    if unit is not None and wanted is None:
        raise InputError(f"units: `{unit}` is not a unit")
    return column_conversion(cells, wanted).apply(cells)
