"""CSV and TSV files, as people save them."""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import chardet
import pandas as pd

from pgnn_dsl.data.cells import GAPS
from pgnn_dsl.data.files.layout import find_layout, named_columns, require_distinct
from pgnn_dsl.diagnostics.errors import InputError

# A table has too few letters to tell one legacy encoding from another, so only one is admitted.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_LINE_END = re.compile(r"(\r\n|\r|\n)")


class TextFile:
    """Rows go by the line on which they start."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        content = path.read_bytes()
        encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)[
            "encoding"
        ]
        if encoding is None:
            raise InputError("this is not a text file; save the table as CSV")
        try:
            pieces = _LINE_END.split(content.decode(encoding))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not {encoding} text; save the table as CSV in UTF-8") from None
        self._encoding, self._lines, self._ends = encoding, pieces[::2], [*pieces[1::2], ""]
        self._layout = find_layout(self._lines, wanted)
        self._positions = named_columns(self._layout.header)
        self.header = list(self._positions)
        self.decimal = self._layout.decimal
        # Where semicolons separate the columns, a point may group thousands: leave it to `parse_numbers`.
        self._mark = self.decimal or ("," if self._layout.separator == ";" else ".")

    def read(self, columns: Sequence[str], as_text: Collection[str] = ()) -> pd.DataFrame:
        """Plain numbers as numbers, and all else as text."""
        require_distinct(self._layout.header, columns)
        names = {self._positions[name]: name for name in columns}
        try:
            table = pd.read_csv(
                io.BytesIO("\n".join(self._layout.rows.values()).encode()),
                sep=self._layout.separator,
                decimal=self._mark,
                header=None,
                usecols=list(names),
                dtype={at: str for at, name in names.items() if name in as_text},
                skipinitialspace=True,
                keep_default_na=False,
                na_values=list(GAPS),
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(f"{error}; is a quotation mark left open?") from None
        return table.rename(columns=names).set_axis(pd.Index(list(self._layout.rows), name="line"))

    def write(self, path: Path, changes: Mapping[str, pd.Series]) -> None:
        """A copy that differs in these cells alone, byte for byte."""
        lines, separator = [*map(str.__add__, self._lines, self._ends)], re.escape(self._layout.separator)
        cell = re.compile(rf'( *)((?:"(?:[^"]|"")*")?[^{separator}\r\n]*){separator}?')
        for column, values in changes.items():
            for line, value in zip(values.index, values.tolist(), strict=True):
                span = slice(line - 1, line + self._layout.rows[line].count("\n"))
                record = "".join(lines[span])
                start, stop = [*cell.finditer(record)][self._positions[column]].span(2)
                number = repr(value).replace(".", self._mark)
                number = f'"{number}"' if self._layout.separator in number else number
                lines[span] = [record[:start] + number + record[stop:]] + [""] * (span.stop - line)
        path.write_bytes("".join(lines).encode(self._encoding))
