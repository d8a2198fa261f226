"""A file's text, and places in it."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

_LINE_BREAK = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")


class Source:
    """Text with one kind of line break. `path` is None for text that came from no file."""

    def __init__(self, text: str, name: str = "<text>", path: Path | None = None) -> None:
        self.text = _LINE_BREAK.sub("\n", text.removeprefix("\ufeff"))
        self.name = name
        self.path = path

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def locate(self, offset: int) -> tuple[int, int]:
        """Line and column, both from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        start = self._line_starts[number - 1]
        end = self.text.find("\n", start)
        return self.text[start:] if end < 0 else self.text[start:end]


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.locate(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.locate(self.start)[1]

    @property
    def text(self) -> str:
        """The text on one line, short enough to quote in a message."""
        text = " ".join(self.source.text[self.start : min(self.end, self.start + 200)].split())
        return text if len(text) <= 60 else text[:59] + "…"

    def contains(self, inner: "Span") -> bool:
        return self.source is inner.source and self.start <= inner.start and inner.end <= self.end

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end) if last.source is self.source else self

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"
