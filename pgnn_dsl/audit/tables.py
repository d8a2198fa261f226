"""Audits a long table."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pgnn_dsl.audit.laws import Laws
from pgnn_dsl.audit.request import Audit, Change, Request, changes_between
from pgnn_dsl.audit.survey import Survey
from pgnn_dsl.data.cells import is_missing
from pgnn_dsl.data.files.converting import convert
from pgnn_dsl.data.files.opening import TableFile, format_of, reading
from pgnn_dsl.data.matching import Columns, find_columns, read_inputs, require_all
from pgnn_dsl.data.rows.batches import Batch
from pgnn_dsl.data.rows.table import Table
from pgnn_dsl.data.units import Conversion
from pgnn_dsl.data.values import column_conversion, distinct_cells, typed
from pgnn_dsl.diagnostics.diagnostic import counted
from pgnn_dsl.diagnostics.errors import InputError
from pgnn_dsl.syntax.limits import deep_recursion

if TYPE_CHECKING:
    from pgnn_dsl.runtime.rows.module import Rows


def audit_table(laws: Laws, path: Path, file: TableFile, request: Request) -> Audit:
    columns = find_columns(laws.program, file.header, request.columns, request.by)
    inputs = read_inputs(laws.program)
    missing = [each.name for each in inputs if each.name not in columns.inputs]
    require_all(missing, file.header, columns.used, "column")

    def indexed() -> Batch:
        with reading(path):
            frame = file.read(columns.used)
        if frame.empty:
            raise InputError("there are no rows under the header")
        cleaned = {name: _cleaned(frame[name], file, columns, request) for name in columns.used}
        return Batch.whole(Table(laws.program, pd.DataFrame(cleaned, copy=False), columns))

    # Loading torch takes as long as indexing ten million rows, and NumPy lets both go on at once.
    with deep_recursion(), ThreadPoolExecutor(1) as pool:
        indexing, module = pool.submit(indexed), laws.module
        from pgnn_dsl.runtime.rows.module import Rows

        rows = Rows(module, indexing.result())
    table, report = rows.whole.table, rows.report()

    notes = [f"Read {len(table):,} rows" + _roles(columns) + ".", *_left_out(table)]
    for name, each in rows.whole.indexed.items():
        if not report[name].count:
            why = "its `where` holds nowhere" if each.block.count else table.why_no_instance()
            notes.append(f"`{name}` could not be checked: {why}.")
    surveys = []
    for source in inputs:
        column = table.frame[columns.inputs[source.name]]
        conversion = column_conversion(column, source.unit) if column.dtype.kind not in "Mm" else Conversion()
        surveys.append(
            Survey.of(source, str(column.name), table.values[source.name], conversion, table.row_name)
        )
        if conversion:
            notes.append(f"Converted {column.name!r} to {source.unit}.")
    return Audit(report, notes, surveys, partial(_write_repair, rows, path, file))


def _cleaned(column: pd.Series, file: TableFile, columns: Columns, request: Request) -> pd.Series:
    if column.name in columns.inputs.values():
        column = typed(column, file.decimal)
    elif column.dtype.kind == "O" and not getattr(column.dtype, "ordered", False):
        # Places are told alike, however the file spells them.
        codes, _, values, why_unordered = distinct_cells(column, file.decimal)
        column = (
            column
            if why_unordered
            else pd.Series(values.array.take(codes, allow_fill=True), column.index, name=column.name)
        )
    if request.missing and column.dtype.kind in "iuf":
        return column.mask(is_missing(column.to_numpy(float, na_value=np.nan), request.missing))
    return column


def _roles(columns: Columns) -> str:
    roles = [
        f"{name} is {column!r}" for name, column in (columns.axes | columns.inputs).items() if name != column
    ]
    roles += [f"each {column!r} stands alone" for column in columns.groups.values()]
    return f": {', '.join(roles)}" * bool(roles)


def _left_out(table: Table) -> list[str]:
    notes = []
    for column, is_gap in table.gaps.items():
        readers = [
            f"`{each.name}`"
            for each in table.program.constraints
            if column in (*table.columns.keys.values(), *map(table.columns.inputs.get, each.reads))
        ]
        count = int(is_gap.sum())
        scope = f" of {', '.join(readers)}" * (len(readers) < len(table.program.constraints))
        notes.append(
            f"Left {counted(count, 'row')} out{scope} because {column!r} is empty or missing; "
            f"the first is {table.row_name(int(is_gap.argmax()))}."
        )
    return notes


def _write_repair(
    rows: "Rows", path: Path, file: TableFile, output: Path, adjust: Sequence[str]
) -> dict[str, Change]:
    table, changes, summary = rows.whole.table, {}, {}
    for name, projected in rows.project(adjust=adjust).items():
        column = table.frame[table.columns.inputs[name]]
        if column.name in table.columns.keys.values() or column.dtype.kind in "Mm":
            raise InputError(f"{column.name!r} says where or when a row lies, and cannot be adjusted")
        new = projected.detach().numpy()
        is_changed, summary[name] = changes_between(table.values[name], new)
        values = column_conversion(column, table.program.inputs[name].unit).undo(new[is_changed])
        changes[str(column.name)] = pd.Series(values, column.index[is_changed])
    if format_of(output) == format_of(path):
        file.write(output, changes)
    else:
        convert(file, output, changes)
    return summary
