"""A diagnostic as a person reads it: place, source line, carets and hint."""

import unicodedata
from collections.abc import Sequence

from pgnn_dsl.diagnostics.diagnostic import Diagnostic, Label
from pgnn_dsl.diagnostics.source import Span

_LONGEST_LINE = 140
_CONTEXT = 50


def render_all(diagnostics: Sequence[Diagnostic]) -> str:
    return "\n\n".join(map(render, diagnostics))


def render(diagnostic: Diagnostic) -> str:
    place, labels = diagnostic.span, diagnostic.labels
    if not any(place.contains(label.span) for label in labels):
        labels = (Label(place, ""), *labels)
    gutter = max(len(str(label.span.line)) for label in labels) + 2
    lines = [f"{place}: {diagnostic.severity}[{diagnostic.code}]: {diagnostic.message}"]
    source, shown = place.source, None
    for label in labels:
        if not label.span.source.text:
            continue
        if label.span.source is not source:
            source = label.span.source
            lines.append(f"{'':{gutter}} in {source.name}:")
        text, carets = _excerpt(label.span)
        if (source, label.span.line, text) != shown:
            shown = (source, label.span.line, text)
            lines.append(f"{label.span.line:{gutter}} | {text}".rstrip())
        lines.append(f"{'':{gutter}} | {carets} {label.text}".rstrip())
    lines.append(f"{'':{gutter}} = hint: {diagnostic.hint}")
    return "\n".join(map(printable, lines))


def _excerpt(span: Span) -> tuple[str, str]:
    """The span's first line, cut to a window around it if long, and the carets that go beneath."""
    line, start = span.source.line(span.line), span.column - 1
    if len(line) > _LONGEST_LINE and start > _CONTEXT:
        line, start = "…" + line[start - _CONTEXT :], _CONTEXT + 1
    if len(line) > _LONGEST_LINE:
        line = line[:_LONGEST_LINE] + "…"
    marked = line[start : start + span.end - span.start]
    return line, " " * _width(line[:start]) + "^" * max(1, _width(marked))


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
    )


def printable(text: str) -> str:
    """A file's control characters must not reach the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "�" for char in text)
