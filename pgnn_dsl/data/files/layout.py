"""Finding the table in a text file: its separator, its header and its rows."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import NamedTuple

from pgnn_dsl.data.cells import GAPS
from pgnn_dsl.data.names import fold, split_unit
from pgnn_dsl.data.numbers import decimal_mark
from pgnn_dsl.diagnostics.errors import InputError

# Commas and spaces come last because they also occur inside numbers and dates.
_SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str | None  # None where the first rows prove neither mark
    header: list[str]
    rows: dict[int, str]  # each data row's text, by the line on which it starts


class Record(NamedTuple):
    line: int
    text: str
    cells: list[str]

    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def find_layout(lines: list[str], wanted: Sequence[str]) -> Layout:
    """`wanted` names columns that the caller expects; they tell a header from a title above it."""
    separator = _find_separator(lines)
    sample = _sample(lines, separator)
    if not sample:
        raise InputError("the file is empty")
    header = find_header(_without_lone_marks(sample) if separator == " " else sample, wanted)
    names = [" ".join(cell.lstrip("#").split()) for cell in header.cells]
    while not names[-1] and len(names) > 1:
        names.pop()

    rows = {}
    for record in _records(lines, separator):
        if record.line <= header.line or record.text == header.text:
            continue
        if len(record.cells) != len(names) or record.text.startswith("#"):
            if _is_comment(record):
                continue
            _check_width(record, len(names))
        rows[record.line] = record.text
    if not rows:
        raise InputError(f"there are no rows under the header on line {header.line}")
    cells = (cell for record in sample if record.line in rows for cell in record.filled())
    return Layout(separator, decimal_mark(cells), names, rows)


def _without_lone_marks(sample: list[Record]) -> list[Record]:
    """numpy.savetxt writes a header as `# t x y`, where the mark heads no column."""
    width = _width(sample)
    return [
        each._replace(cells=each.cells[1:]) if each.cells[0] == "#" and len(each.cells) == width + 1 else each
        for each in sample
    ]


def _width(sample: list[Record]) -> int:
    # Counted from the end, so that the table wins a tie with a title.
    return mode(len(record.cells) for record in reversed(sample))


def _records(lines: list[str], separator: str) -> Iterator[Record]:
    """The records that are neither blank nor decoration. A quoted cell may span lines."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not _is_decoration(cells):
                yield Record(start + 1, "\n".join(lines[start : reader.line_num]), cells)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {start + 1}: {error}; is a quotation mark left open?") from None


def _is_decoration(cells: list[str]) -> bool:
    """A row of dashes under a header, or the fence around a table copied from Markdown."""
    return cells[0].startswith("```") or (len(cells) > 1 and not any(cell.strip("-= ") for cell in cells))


def _sample(lines: list[str], separator: str) -> list[Record]:
    return list(islice(_records(lines[: 10 * SAMPLE_ROWS], separator), SAMPLE_ROWS))


def _find_separator(lines: list[str]) -> str:
    lines = [line for line in lines[: 10 * SAMPLE_ROWS] if not line.startswith("#")]
    for separator in _SEPARATORS:
        widths = [len(record.cells) for record in _sample(lines, separator)]
        split = sum(width > 1 for width in widths)
        if split > 1 and 2 * split > len(widths):
            # In a single column, the comma of 1,5 or the space in a date splits all rows but the header.
            if separator in ", " and widths[0] == 1 and not _has_names(_sample(lines, separator)):
                return "\t"
            return separator
    return ","


def _has_names(sample: list[Record]) -> bool:
    return any(sum(map(_is_word, record.filled())) > 1 for record in sample)


def find_header(sample: list[Record], wanted: Sequence[str]) -> Record:
    """Of the rows down to the first full row of values, the one that looks most like the columns' names."""
    width = _width(sample)
    full = mode(len(record.filled()) for record in reversed(sample))
    candidates = []
    for record in sample:
        candidates.append(record)
        filled = record.filled()
        if len(record.cells) == width and len(filled) >= full and not all(map(_is_word, filled)):
            break

    folded = {fold(split_unit(name)[0]) for name in wanted}

    def likeness(record: Record) -> tuple[int, bool, int]:
        filled = record.filled()
        words = sum(map(_is_word, filled))
        fits = words > 0 and len(filled) <= width <= len(record.cells) + 1
        return len(folded.intersection(fold(split_unit(cell)[0]) for cell in filled)), fits, words

    header = max(candidates, key=likeness)
    if not any(likeness(header)):
        raise InputError(f"line {header.line} holds values; add a row above it that names the columns")
    return header


def _is_word(cell: str) -> bool:
    return cell.lstrip("# ")[:1].isalpha() and cell not in GAPS


def _is_comment(record: Record) -> bool:
    first = record.cells[0]
    return first.startswith("#") and first not in GAPS and not first[1:2].isalnum()


def _check_width(record: Record, width: int) -> None:
    # pandas would pad a short row, and a cell missing from its middle would shift the rest unnoticed.
    if len(record.cells) < width or any(map(str.strip, record.cells[width:])):
        raise InputError(
            f"line {record.line} has {len(record.cells)} cells where the header has {width}: "
            f"{record.text[:80]!r}; give every row one cell for each column"
        )


def named_columns(header: list[str]) -> dict[str, int]:
    """Positions by name. A column without a name holds row numbers or nothing, and is left out."""
    return {name: at for at, name in enumerate(header) if name and not name.startswith("Unnamed: ")}


def require_distinct(header: list[str], names: Sequence[str]) -> None:
    for name, count in Counter(header).items():
        if count > 1 and name in names:
            raise InputError(f"{count} columns are named {name!r}; rename or remove all but one")
