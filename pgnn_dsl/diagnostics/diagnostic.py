"""One fault in a file, as data."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import Literal

from pgnn_dsl.diagnostics.codes import Code
from pgnn_dsl.diagnostics.source import Span


@dataclass(frozen=True)
class Label:
    span: Span
    text: str


@dataclass(frozen=True)
class Diagnostic:
    code: Code
    message: str
    span: Span
    hint: str
    labels: tuple[Label, ...] = ()
    severity: Literal["error", "warning"] = "error"

    @property
    def file(self) -> str:
        return self.span.source.name

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column

    def to_dict(self) -> dict[str, str | int]:
        fields = ("code", "severity", "message", "file", "line", "column", "hint")
        return {field: getattr(self, field) for field in fields}


class Fault(Exception):
    """Abandons the construct being checked; whoever catches it records the diagnostic and goes on."""

    def __init__(self, code: Code, message: str, span: Span, hint: str, *labels: Label) -> None:
        self.diagnostic = Diagnostic(code, message, span, hint, labels)


def warning(code: Code, message: str, span: Span, hint: str, *labels: Label) -> Diagnostic:
    return Diagnostic(code, message, span, hint, labels, "warning")


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A hint that offers the nearest known word."""
    # Comparing words is slow: bounded, so that a file of unknown names is still checked in linear time.
    by_folded = {name.casefold(): name for name in islice(known, 300) if len(name) < 60}
    nearest = get_close_matches(word[:60].casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[nearest[0]]}`?" if nearest else otherwise


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
